"""Each chat provider's wire format: how it spells a forced choice, and how it replies."""

import json
import struct
import zlib

from tests.support.loopback import Response

TEXT = ("Happy ", "to help.")
ARGUMENTS = {"query": "mug"}
_ARGUMENT_PIECES = ('{"query": ', '"mug"}')
FREE = "(free)"


def _events(events, *, named=False, done=False):
    lines = [
        (f"event: {event['type']}\n" if named else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    pieces = [line.encode() for line in lines] + [b"data: [DONE]\n\n"] * done
    return Response(iter(pieces), content_type="text/event-stream")


def _fit_to_schema(body, tool):
    """The tool and the text to answer with, where the request may ask for JSON."""
    wanted = body.get("response_format") or (body.get("text") or {}).get("format") or {}
    if wanted.get("type") != "json_schema":
        return tool, TEXT
    return tool if body.get("tools") else None, _ARGUMENT_PIECES


class OpenAIChat:
    def choice(self, body):
        match body.get("tool_choice"):
            case {"type": "function", "function": {"name": name}}:
                return name
            case "none":
                return None
            case None | "auto" | "required":
                return FREE
        raise ValueError("bad tool_choice")

    def has_result(self, body):
        return body["messages"][-1]["role"] == "tool"

    def reply(self, request, tool):
        tool, text = _fit_to_schema(request.json, tool)
        head = {"id": "chat_1", "created": 1, "model": request.json["model"]}
        usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
        # OpenAI ends a named forced call with "stop".
        finish = "tool_calls" if tool and self.choice(request.json) == FREE else "stop"
        call = {"id": "call_1", "type": "function"}
        if not request.json.get("stream"):
            message = {"role": "assistant", "content": None if tool else "".join(text)}
            if tool:
                function = {"name": tool, "arguments": json.dumps(ARGUMENTS)}
                message["tool_calls"] = [{**call, "function": function}]
            choices = [{"index": 0, "message": message, "finish_reason": finish}]
            return Response(
                {**head, "object": "chat.completion", "choices": choices, "usage": usage}
            )
        deltas = [{"content": piece} for piece in text]
        if tool:
            pieces = [{**call, "function": {"name": tool, "arguments": ""}}]
            pieces += [{"function": {"arguments": piece}} for piece in _ARGUMENT_PIECES]
            deltas = [{"tool_calls": [{"index": 0, **piece}]} for piece in pieces]
        deltas[0]["role"] = "assistant"
        choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": finish})
        chunks = [{**head, "object": "chat.completion.chunk", "choices": [c]} for c in choices]
        if request.json.get("stream_options", {}).get("include_usage"):
            chunks.append({**chunks[-1], "choices": [], "usage": usage})
        return _events(chunks, done=True)


class OpenAIResponses:
    def choice(self, body):
        match body.get("tool_choice"):
            case {"type": "function", "name": name}:
                return name
            case "none":
                return None
            case None | "auto" | "required":
                return FREE
        raise ValueError("bad tool_choice")

    def has_result(self, body):
        items = body["input"]
        return isinstance(items, list) and items[-1].get("type") == "function_call_output"

    def reply(self, request, tool):
        tool, text = _fit_to_schema(request.json, tool)
        where = {"item_id": "item_1", "output_index": 0}
        if tool:
            item = {"type": "function_call", "call_id": "call_1", "name": tool, "arguments": ""}
            whole = {"arguments": "".join(_ARGUMENT_PIECES)}
            kind = "response.function_call_arguments"
            middle = [{"type": f"{kind}.delta", "delta": piece} for piece in _ARGUMENT_PIECES]
            middle.append({"type": f"{kind}.done", "name": tool, **whole})
        else:
            item = {"type": "message", "role": "assistant", "content": []}
            part = {"type": "output_text", "text": "", "annotations": []}
            whole = {"content": [{**part, "text": "".join(text)}]}
            where |= {"content_index": 0, "logprobs": []}
            middle = [{"type": "response.content_part.added", "part": part}]
            middle += [{"type": "response.output_text.delta", "delta": piece} for piece in text]
        item |= {"id": "item_1", "status": "in_progress"}
        done = {**item, **whole, "status": "completed"}
        response = {
            "id": "resp_1",
            "object": "response",
            "created_at": 1,
            "model": request.json["model"],
            "status": "completed",
            "output": [done],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": 20,
                "output_tokens": 5,
                "total_tokens": 25,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }
        if not request.json.get("stream"):
            return Response(response)
        opening = {**response, "output": [], "status": "in_progress"}
        events = [
            {"type": "response.created", "response": opening},
            {"type": "response.output_item.added", "output_index": 0, "item": item},
            *({**event, **where} for event in middle),
            {"type": "response.output_item.done", "output_index": 0, "item": done},
            {"type": "response.completed", "response": response},
        ]
        return _events([{**e, "sequence_number": n} for n, e in enumerate(events)], named=True)


class Anthropic:
    def choice(self, body):
        match body.get("tool_choice"):
            case {"type": "tool", "name": name}:
                return name
            case {"type": "none", **rest} if not rest:
                return None
            case None | {"type": "auto" | "any"}:
                return FREE
        raise ValueError("bad tool_choice")

    def has_result(self, body):
        return '"tool_result"' in json.dumps(body["messages"][-1])

    def reply(self, request, tool):
        if tool:
            block = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": {}}
            whole = {"input": ARGUMENTS}
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in _ARGUMENT_PIECES]
        else:
            block, whole = {"type": "text", "text": ""}, {"text": "".join(TEXT)}
            deltas = [{"type": "text_delta", "text": piece} for piece in TEXT]
        stop = {"stop_reason": "tool_use" if tool else "end_turn", "stop_sequence": None}
        usage = {"input_tokens": 20, "output_tokens": 5}
        message = {"id": "msg_1", "type": "message", "role": "assistant", "usage": usage}
        message["model"] = request.json["model"]
        if not request.json.get("stream"):
            return Response({**message, **stop, "content": [block | whole]})
        events = [
            {"type": "message_start", "message": {**message, "content": []}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
        return _events(events, named=True)


class Gemini:
    def choice(self, body):
        match body.get("toolConfig", {}).get("functionCallingConfig"):
            case {"mode": "ANY", "allowedFunctionNames": [name]}:
                return name
            case {"mode": "ANY", "allowed_function_names": [name]}:  # It takes either spelling.
                return name
            case {"mode": "NONE"}:
                return None
            case None | {"mode": "AUTO" | "ANY" | "VALIDATED"}:
                return FREE
        raise ValueError("bad toolConfig")

    def has_result(self, body):
        last = body["contents"][-1]["parts"][-1]
        return "functionResponse" in last or "function_response" in last

    def reply(self, request, tool):
        def chunk(parts, **end):
            usage = {"promptTokenCount": 20, "candidatesTokenCount": 5, "totalTokenCount": 25}
            candidate = {"content": {"role": "model", "parts": parts}, **end}
            return {"candidates": [candidate], "usageMetadata": usage}

        last = {"functionCall": {"name": tool, "args": ARGUMENTS}} if tool else {"text": TEXT[1]}
        if "stream" not in request.path:
            return Response(chunk([last if tool else {"text": "".join(TEXT)}], finishReason="STOP"))
        first = {"text": "" if tool else TEXT[0]}
        return _events([chunk([first]), chunk([last], finishReason="STOP")])


class GeminiInteractions:
    def choice(self, body):
        match body.get("generation_config", {}).get("tool_choice"):
            case {"allowed_tools": {"mode": "any", "tools": [name]}}:
                return name
            case "none":
                return None
            case None | "auto" | "any" | "validated":
                return FREE
        raise ValueError("bad tool_choice")

    def has_result(self, body):
        return isinstance(body["input"], list) and body["input"][-1]["type"] == "function_result"

    def reply(self, request, tool):
        if tool:
            step = {"type": "function_call", "id": "call_1", "name": tool, "arguments": {}}
            whole = {"arguments": ARGUMENTS}
            deltas = [{"type": "arguments_delta", "arguments": p} for p in _ARGUMENT_PIECES]
        else:
            step, whole = (
                {"type": "model_output"},
                {"content": [{"type": "text", "text": "".join(TEXT)}]},
            )
            deltas = [{"type": "text", "text": piece} for piece in TEXT]
        head = {"id": "interaction_1", "model": request.json["model"], "status": "in_progress"}
        usage = {"total_input_tokens": 20, "total_output_tokens": 5, "total_tokens": 25}
        ended = {**head, "status": "requires_action" if tool else "completed", "usage": usage}
        if not request.json.get("stream"):
            return Response({**ended, "steps": [step | whole]})
        events = [
            {"event_type": "interaction.created", "interaction": head},
            {"event_type": "step.start", "index": 0, "step": step},
            *({"event_type": "step.delta", "index": 0, "delta": delta} for delta in deltas),
            {"event_type": "step.stop", "index": 0},
            {"event_type": "interaction.completed", "interaction": ended},
        ]
        return _events(events, done=True)


class Bedrock:
    def choice(self, body):
        match body.get("toolConfig", {}).get("toolChoice"):
            case {"tool": {"name": name}}:
                return name
            case None | {"auto": {}} | {"any": {}}:
                return FREE
        raise ValueError("bad toolChoice")

    def has_result(self, body):
        return "toolResult" in body["messages"][-1]["content"][-1]

    def reply(self, request, tool):
        use = {"toolUseId": "tooluse_1", "name": tool}
        stop = {"stopReason": "tool_use" if tool else "end_turn"}
        usage = {"inputTokens": 20, "outputTokens": 5, "totalTokens": 25}
        metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
        if not request.path.endswith("-stream"):
            block = {"toolUse": {**use, "input": ARGUMENTS}} if tool else {"text": "".join(TEXT)}
            message = {"role": "assistant", "content": [block]}
            return Response({"output": {"message": message}, **stop, **metadata})
        at = {"contentBlockIndex": 0}
        events = [("messageStart", {"role": "assistant"})]
        deltas = [{"text": piece} for piece in TEXT]
        if tool:
            events.append(("contentBlockStart", {**at, "start": {"toolUse": use}}))
            deltas = [{"toolUse": {"input": piece}} for piece in _ARGUMENT_PIECES]
        events += [("contentBlockDelta", {**at, "delta": delta}) for delta in deltas]
        events += [("contentBlockStop", at), ("messageStop", stop), ("metadata", metadata)]
        frames = (self.frame(*event) for event in events)
        return Response(frames, content_type="application/vnd.amazon.eventstream")

    @staticmethod
    def frame(kind, event):
        headers = b"".join(
            bytes([len(name)]) + name + struct.pack(">BH", 7, len(value)) + value
            for name, value in ((b":event-type", kind.encode()), (b":message-type", b"event"))
        )
        payload = json.dumps(event).encode()
        prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
        frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
        return frame + struct.pack(">I", zlib.crc32(frame))


class Ollama:
    def choice(self, body):
        return FREE

    has_result = OpenAIChat.has_result

    def reply(self, request, tool):
        def chunk(text="", calls=(), **end):
            message = {"role": "assistant", "content": text, "tool_calls": list(calls)}
            return {"model": request.json["model"], "message": message, "done": False, **end}

        tool, text = (None, _ARGUMENT_PIECES) if request.json.get("format") else (tool, TEXT)
        calls = [{"function": {"name": tool, "arguments": ARGUMENTS}}] if tool else []
        end = {"done": True, "done_reason": "stop", "prompt_eval_count": 20, "eval_count": 5}
        if not request.json.get("stream"):
            return Response(chunk("" if tool else "".join(text), calls, **end))
        chunks = [chunk(), chunk(calls=calls)] if tool else [chunk(piece) for piece in text]
        lines = (f"{json.dumps(line)}\n".encode() for line in [*chunks, chunk(**end)])
        return Response(lines, content_type="application/x-ndjson")


BY_PATH = {
    "/chat/completions": OpenAIChat(),
    "/responses": OpenAIResponses(),
    "/messages": Anthropic(),
    "enerateContent": Gemini(),
    "/interactions": GeminiInteractions(),
    "/converse": Bedrock(),
    "/api/chat": Ollama(),
}


def wire_of(request):
    return next((wire for part, wire in BY_PATH.items() if part in request.path), None)
