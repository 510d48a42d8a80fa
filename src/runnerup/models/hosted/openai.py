"""OpenAI's Decisions API."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from runnerup.http.addresses import OPENAI
from runnerup.models.hosted.api import Api
from runnerup.models.hosted.question import INSTRUCTIONS, NAME, Limits, Question
from runnerup.models.hosted.transcript import Entry


def _write(question: Question) -> dict[str, Any]:
    choices = [{"value": v, "description": d} for v, d in question.descriptions.items()]
    asked = {"type": "choice", "name": NAME, "instructions": INSTRUCTIONS, "choices": choices}
    return {"input": list(_items(question.conversation)), "questions": [asked]}


def _items(conversation: list[Entry]) -> Iterator[dict[str, str]]:
    for number, entry in enumerate(conversation):
        if entry.role != "tool":
            yield entry.as_json()
            continue
        call = {"call_id": f"call_{number}"}  # The host's own ids may be empty or repeated.
        yield {"type": "function_call", **call, "name": entry.tool, "arguments": entry.arguments}
        yield {"type": "function_call_output", **call, "output": entry.text}


API = Api(
    provider=OPENAI, path="/decisions", limits=Limits(255, request_bytes=512 * 1024), write=_write
)
load, destination = API.load, API.destination
