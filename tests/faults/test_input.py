"""Odd requests reach the chat model byte for byte, and still get a decision."""

import json

import pytest

from tests.support.shop import MESSAGE, SCHEMA, TOOLS


def tool(name, **more):
    return {"type": "function", "function": {"name": name, "parameters": SCHEMA, **more}}


PICTURE = [
    {"type": "text", "text": MESSAGE},
    {"type": "image_url", "image_url": {"url": "data:image/png;base64,PIXELS"}},
    {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:text/plain;base64,PIXELS"}},
]
MANY = [tool(f"tool_{number}", description="Does nothing") for number in range(997)]
INPUTS = {
    "one tool": ("Buy it", TOOLS[1:2], 2),
    "1,000 tools": ("Buy it", MANY + TOOLS, 255),
    "duplicate names": ("Buy it", TOOLS + TOOLS, 4),
    "non-ASCII names": ("Buy it", [tool("注文"), tool("réserver"), *TOOLS], 6),
    "no description": ("Buy it", [tool("buy"), tool("search", description=None)], 3),
    "10 MB": ("mug " * 2_500_000, TOOLS, 4),
    "images and files": (PICTURE, TOOLS, 4),
    "only an image": (PICTURE[1:2], TOOLS, 4),
}


@pytest.mark.parametrize("name", INPUTS)
def test_an_odd_input(name, driver, chat, decisions, traced):
    content, tools, options = INPUTS[name]
    bound, messages = driver.model.bind(tools=tools), [{"role": "user", "content": content}]
    plain = bound.invoke(messages)

    for mode in ("observe", "gate"):
        traced.start(mode=mode, capture_content=True)
        called = bound.invoke(messages).tool_calls
        is_forced = mode == "gate" and name != "only an image"
        assert called[0]["name"] == "buy" if is_forced else called == plain.tool_calls

    before, observed, gated = chat.requests
    assert observed.body == before.body
    assert {**gated.json, "tool_choice": None} == {**before.json, "tool_choice": None}
    assert [len(offered) for offered in traced.values("options")] == [options] * 2
    assert traced.values("left_out") == [746 if name == "1,000 tools" else None] * 2
    captured = traced.spans()[0].attributes["input.value"]
    for sent in (captured, decisions.requests[0].body.decode()):
        assert (len(sent) < 300_000, "PIXELS" in sent) == (True, False)


def test_a_long_captured_conversation_keeps_its_instructions_and_its_end(driver, traced):
    messages = [("system", "Rules"), ("user", "Request")]
    for number in range(50):
        call = {"id": f"c{number}", "name": "search", "args": {}}
        messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
        messages.append({"role": "tool", "content": "x" * 15_000, "tool_call_id": call["id"]})
    traced.start(capture_content=True)

    driver.run(message=messages)

    rules, request, *rest = json.loads(traced.spans()[0].attributes["input.value"])["messages"]
    assert (rules["content"], request["content"]) == ("Rules", "Request")
    assert [message["role"] for message in rest] == ["assistant", "tool"] * 14
    assert (rest[-1]["tool_call_id"], traced.only()["step"]) == ("c49", 50)
