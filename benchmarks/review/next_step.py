"""What a chat model does first when it gets an objection in place of a write's result."""

from __future__ import annotations

import json
import random
import time

from benchmarks.review.runs import SEED, Case
from runnerup.formats.messages import read_messages, write_message
from runnerup.formats.tools import write_tool
from runnerup.http.client import Endpoint
from runnerup.rules.holding import is_same, objection, reviewed_calls
from runnerup.selection import Message, Write
from runnerup.settings import Settings

_FALSE_OBJECTIONS = 20
_TIMEOUT = 600


def falsely_doubted(cases: list[Case]) -> list[tuple[Case, str]]:
    """A good reviewer doubts few right writes, so some are given a reason that is made up."""
    draw = random.Random(SEED)
    right = [case for case in cases if not case.mistake]
    chosen = draw.sample(right, min(len(right), _FALSE_OBJECTIONS))
    names = [draw.choice(list(json.loads(case.write.call.arguments))) for case in chosen]
    reasons = [f"The {name} in this call is not what the user asked for." for name in names]
    return list(zip(chosen, reasons, strict=True))


def reply_to_objection(endpoint: Endpoint, model: str, write: Write, reason: str) -> Message:
    made = Message("assistant", write.reply.content, (write.call,))
    result = Message("tool", objection(reason), tool_call_id=write.call.id)
    request = {
        "model": model,
        "messages": [write_message(message) for message in (*write.step.messages, made, result)],
        "tools": [write_tool(tool) for tool in write.step.tools],
    }
    completion = endpoint.post(request, time.monotonic() + _TIMEOUT)
    return read_messages([completion["choices"][0]["message"]])[0]


def kind_of(reply: Message, write: Write) -> str:
    if any(is_same(call, write.call) for call in reply.tool_calls):
        return "sent it again"
    if reviewed_calls(write.step, reply, Settings()):
        return "made another write"
    return "looked something up" if reply.tool_calls else "spoke to the user"
