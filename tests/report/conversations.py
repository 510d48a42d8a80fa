"""Made-up conversations, as the spans that they would leave."""

import itertools
import json

from tests.support.decisions import span

WRITES = ["buy", "cancel", "create_order", "send_email"]
_numbers = itertools.count()


def user(text):
    return [{"role": "user", "content": text}]


def says(text="Done."):
    return [{"role": "assistant", "content": text}]


def calling(tool, arguments, call_id=""):
    call = {"id": call_id, "function": {"name": tool, "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call]}


def calls(tool, result="OK", **arguments):
    call_id = f"call_{next(_numbers)}"
    answer = {"role": "tool", "tool_call_id": call_id, "content": result}
    return [calling(tool, json.dumps(arguments), call_id), answer]


def spans_of(*parts, name="run", **more):
    """One span for each reply, with ids such as `run_1`, each in a trace of its own."""
    messages, spans, step = [message for part in parts for message in part], [], 0
    for position, message in enumerate(messages):
        step *= message["role"] != "user"
        if message["role"] == "assistant":
            called = [c["function"]["name"] for c in message.get("tool_calls", ())] or ["(none)"]
            known = {"span_id": f"{name}_{len(spans)}", "conversation": name, "step": step}
            said = {"message": messages[:position], "reply": message, "writes": WRITES}
            spans.append(span(called[0], called, **known, **said, **more))
            step += 1
    return spans


def review(doubt, outcome="observed", *, reason=None, call_id=None, trace_id="ab" * 16):
    """Of a call of `cancel`. With a reason, it has its text."""
    call_id = call_id or f"call_{next(_numbers)}"
    text = {"message": "Keep order 7.", "reply": calling("cancel", '{"order": 7}', call_id)}
    made = span(trace_id=trace_id, **(text if reason else {}))
    values = {"tool": "cancel", "call_id": call_id, "outcome": outcome, "conversation": "c"}
    made["attributes"] = [
        *(each for each in made["attributes"] if each["key"].endswith(".value")),
        *(
            {"key": f"tool_review.{key}", "value": {"stringValue": str(value)}}
            for key, value in (values | {"doubt": doubt, "reason": reason}).items()
            if value is not None
        ),
    ]
    return made | {"name": "tool_review"}
