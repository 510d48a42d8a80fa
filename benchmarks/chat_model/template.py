"""Between OpenAI's chat format and the text that SmolLM2 reads and writes."""

import json

CALL = "<tool_call>"
END_OF_CALL = "</tool_call>"

_TOOLS = """

You can call these functions:
<tools>{tools}</tools>

To call a function, answer in exactly this format, with no other text:
<tool_call>[{{"name": "function_name", "arguments": {{"argument": "value"}}}}]</tool_call>
If no function is needed, answer the user in plain words."""

_RESULT = "The function returned: {result}\nNow answer my message in plain words."


def _turn(role: str, text: str) -> str:
    return f"<|im_start|>{role}\n{text}<|im_end|>\n"


def _text(message: dict) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)


def instructions(body: dict) -> str:
    """The part of the prompt that all of an agent's conversations share."""
    text = "\n".join(_text(m) for m in body["messages"] if m["role"] in ("system", "developer"))
    if tools := body.get("tools"):
        text += _TOOLS.format(tools=json.dumps(tools))
    return _turn("system", text)


def conversation(body: dict) -> str:
    turns = []
    for message in body["messages"]:
        if calls := message.get("tool_calls"):
            functions = [call["function"] for call in calls]
            listed = [
                {"name": f["name"], "arguments": json.loads(f["arguments"])} for f in functions
            ]
            turns.append(_turn("assistant", CALL + json.dumps(listed) + END_OF_CALL))
        elif message["role"] == "tool":
            turns.append(_turn("user", _RESULT.format(result=_text(message))))
        elif message["role"] in ("user", "assistant"):
            turns.append(_turn(message["role"], _text(message)))
    return "".join(turns) + "<|im_start|>assistant\n"


def opening(tool_choice: object) -> str:
    """The words put in the model's mouth so that it obeys `tool_choice`."""
    match tool_choice:
        case {"function": {"name": name}}:
            return f'{CALL}[{{"name": "{name}", "arguments":'
        case "required":
            return f'{CALL}[{{"name": "'
    return ""


def read_reply(text: str, turn: int) -> dict:
    """The assistant's message. A call that is not valid JSON stays text, as other servers do."""
    words, _, rest = text.partition(CALL)
    try:
        listed, _ = json.JSONDecoder().raw_decode(rest.strip())
        calls = [
            {
                "id": f"call_{turn}_{position}",
                "type": "function",
                "function": {"name": c["name"], "arguments": json.dumps(c.get("arguments") or {})},
            }
            for position, c in enumerate(listed)
        ]
    except (ValueError, TypeError, KeyError):
        return {"role": "assistant", "content": text.strip()}
    if not calls:
        return {"role": "assistant", "content": words.strip()}
    return {"role": "assistant", "content": words.strip() or None, "tool_calls": calls}
