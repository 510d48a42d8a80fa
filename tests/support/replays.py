"""Made-up LLM spans, a decision model that costs nothing, and what a log says of each call."""

import itertools
import json

from runnerup import Decision
from runnerup.records.traces.sources import read_sources
from runnerup.support.hashing import short_hash
from tests.support import shop

MODEL = "python:tests.support.replays:prefer_first"
OTHER_MODEL = "python:tests.support.replays:prefer_last"
START = 1_780_000_000 * 10**9
_numbers = itertools.count()


def _prefer(favourite, options):
    rest = 0.1 / (len(options) - 1)
    return Decision.from_probabilities({o: 0.9 if o == favourite else rest for o in options})


def prefer_first(step):
    return _prefer(step.options[0], step.options)


def prefer_last(step):
    return _prefer(step.options[-1], step.options)


def rows_of(log):
    return read_sources([str(log)], content=True).rows


def calls_in(log):
    """What a replay must have in common with live observation, oldest first."""
    return [
        {
            "options": row.content.step.options,
            "tools": row.content.step.tools,
            "step": row.step,
            "called": row.called,
            "conversation": row.conversation,
            "messages": [
                (message.role, message.content, [call.name for call in message.tool_calls])
                for message in row.content.step.messages
            ],
        }
        for row in rows_of(log)
    ]


def openinference(message=shop.MESSAGE, called="search", tools=shop.TOOLS):
    call = "llm.output_messages.0.message.tool_calls.0.tool_call.function.name"
    return {
        "openinference.span.kind": "LLM",
        "llm.model_name": "chat",
        **{f"llm.tools.{n}.tool.json_schema": json.dumps(tool) for n, tool in enumerate(tools)},
        "llm.input_messages.0.message.role": "user",
        "llm.input_messages.0.message.content": message,
        "llm.output_messages.0.message.role": "assistant",
        call: called,
    }


def genai(message=shop.MESSAGE, called="search", encode=json.dumps):
    asked = {"role": "user", "parts": [{"type": "text", "content": message}]}
    reply = {"role": "assistant", "parts": [{"type": "tool_call", "name": called}]}
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "chat",
        "gen_ai.tool.definitions": encode([tool["function"] for tool in shop.TOOLS]),
        "gen_ai.input.messages": encode([asked]),
        "gen_ai.output.messages": encode([reply]),
    }


def pairs(attributes):
    return [{"key": key, "value": _any_value(value)} for key, value in attributes.items()]


def _any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_any_value(item) for item in value]}}
    return {"stringValue": value}


def llm_span(attributes=None, *, at=None, seconds=1, **fields):
    """In OTLP's JSON. `at` is in seconds; without it, no two spans overlap."""
    number = next(_numbers)
    start = START + int((10 * number if at is None else at) * 10**9)
    return {
        "traceId": short_hash(f"trace {number}", 16),
        "spanId": short_hash(f"llm span {number}"),
        "name": "chat",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(start + int(seconds * 10**9)),
        "attributes": pairs(openinference() if attributes is None else attributes),
        **fields,
    }
