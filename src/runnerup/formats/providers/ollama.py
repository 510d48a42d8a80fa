"""Ollama's `/api/chat`: a response, and a stream's chunks. Its requests read as OpenAI's do."""

from __future__ import annotations

from runnerup.formats.fields import get, items
from runnerup.formats.messages import read_call
from runnerup.formats.reply import Reply


def read_reply(item: object, reply: Reply) -> None:
    reply.must_complete = True
    message = get(item, "message")
    reply.add_text(get(message, "content") or "")
    for call in map(read_call, items(get(message, "tool_calls"))):
        reply.add_call(None, call.name, call.arguments, call.id)
    if get(item, "done"):
        reply.complete = True
        reply.set_stop_reason(get(item, "done_reason"))
        read, written = get(item, "prompt_eval_count"), get(item, "eval_count")
        reply.set_usage({"input_tokens": read, "output_tokens": written})
