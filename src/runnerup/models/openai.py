"""OpenAI's Decisions API."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from runnerup.models.hosted import Api, HostedModel
from runnerup.models.question import INSTRUCTIONS, NAME, Limits, Question
from runnerup.models.transcript import Entry
from runnerup.settings import Settings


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
    public_root="https://api.openai.com/v1",
    path="/decisions",
    url_variable="OPENAI_BASE_URL",
    url_variable_has_version=True,
    key_variables=("OPENAI_API_KEY",),
    account_headers=(
        ("OpenAI-Organization", "OPENAI_ORG_ID"),
        ("OpenAI-Project", "OPENAI_PROJECT_ID"),
    ),
    limits=Limits(options=255, request_bytes=512 * 1024),
    write=_write,
)


def load(settings: Settings) -> HostedModel:
    return HostedModel(API, settings)
