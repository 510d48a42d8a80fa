"""Made-up decisions, as rows and as log lines."""

import itertools
import json
import random

from runnerup.records.traces.rows import Row
from runnerup.support.hashing import short_hash
from runnerup.telemetry import names

TOOLS = ("search", "buy", "cancel", "orders")
_numbers = itertools.count()


def attributes(choice="buy", called="search", confidence=0.8, *, message=None, reply=None, **more):
    """Keywords are `tool_selection.` attributes. A `message` turns captured content on."""
    options = [choice, *(tool for tool in (*TOOLS, "(none)") if tool != choice)]
    top = (confidence * (len(options) - 1) + 1) / len(options)
    called = [called] if isinstance(called, str) else called
    values = {
        "options": options,
        "probabilities": [top] + [(1 - top) / (len(options) - 1)] * (len(options) - 1),
        "choice": choice,
        "confidence": confidence,
        "called": called,
        "outcome": "observed",
        "conversation": f"conversation {next(_numbers)}",
        "step": 0,
        "point": "tool",
        "setup": "aaaa1111",
        "chat_model": "chat",
        **more,
    }
    found = {f"tool_selection.{name}": value for name, value in values.items() if value is not None}
    found |= {names.MODEL_NAME: "decider", names.INPUT_TOKENS: 100}
    if message is not None:
        messages = [{"role": "user", "content": message}] if isinstance(message, str) else message
        tools = [{"type": "function", "function": {"name": tool}} for tool in TOOLS]
        calls = [{"function": {"name": tool, "arguments": "{}"}} for tool in called]
        reply = reply or {"role": "assistant", "content": "", "tool_calls": calls}
        found[names.INPUT_VALUE] = json.dumps({"messages": messages, "tools": tools})
        found[names.OUTPUT_VALUE] = json.dumps({"reply": reply})
    return found


def row(*pick, span_id=None, trace_id=None, **more):
    number = next(_numbers)
    return Row.from_attributes(
        attributes(*pick, **more),
        span_id=span_id or short_hash(f"span {number}"),
        trace_id=trace_id or short_hash(f"trace {number}") * 2,
        started=number,
        content=True,
    )


def _value(value):
    if isinstance(value, list):
        return {"arrayValue": {"values": [_value(item) for item in value]}}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"doubleValue" if isinstance(value, float) else "stringValue": value}


def span(*pick, span_id=None, trace_id=None, at=None, **more):
    number = next(_numbers)
    start = int((1_780_000_000 + number if at is None else at) * 1e9)
    return {
        "traceId": trace_id or short_hash(f"trace {number}") * 2,
        "spanId": span_id or short_hash(f"span {number}"),
        "name": "tool_selection",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + 20_000_000),
        "attributes": [
            {"key": k, "value": _value(v)} for k, v in attributes(*pick, **more).items()
        ],
    }


def line(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}) + "\n"


def write_log(path, spans):
    path.write_text("".join(map(line, spans)))
    return path


def simulate(seed, count, decider, chat):
    """Yields (expected, choice, called, confidence). `decider` maps confidence to accuracy."""
    chance = random.Random(seed)

    def pick(expected, accuracy):
        others = [tool for tool in TOOLS if tool != expected]
        return expected if chance.random() < accuracy else chance.choice(others)

    for _ in range(count):
        expected, confidence = chance.choice(TOOLS), chance.uniform(0.3, 1)
        yield expected, pick(expected, decider(confidence)), pick(expected, chat), confidence
