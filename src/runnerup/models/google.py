"""The Gemini API's decisions."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import to_json
from runnerup.models.hosted import Api, HostedModel
from runnerup.models.question import Limits, Question
from runnerup.settings import Settings


def _write(question: Question) -> dict[str, Any]:
    # It takes no turns, only text. In JSON, no message can pass for another speaker's.
    text = to_json([entry.as_json() for entry in question.conversation])
    return {"input": text, "questions": question.keyed()}


API = Api(
    public_root="https://generativelanguage.googleapis.com/v1",
    path="/decisions",
    url_variable="GOOGLE_GEMINI_BASE_URL",
    url_variable_has_version=False,
    key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    key_header=lambda key: {"x-goog-api-key": key},
    limits=Limits(options=255, request_bytes=512 * 1024),
    write=_write,
)


def load(settings: Settings) -> HostedModel:
    return HostedModel(API, settings)
