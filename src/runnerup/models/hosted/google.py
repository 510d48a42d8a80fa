"""The Gemini API's decisions."""

from __future__ import annotations

from typing import Any

from runnerup.formats.fields import to_json
from runnerup.http.addresses import Provider
from runnerup.models.hosted.api import Api
from runnerup.models.hosted.question import Limits, Question


def _write(question: Question) -> dict[str, Any]:
    # It takes no turns, only text.
    return {"input": to_json(question.entries), "questions": question.keyed()}


API = Api(
    provider=Provider(
        public_root="https://generativelanguage.googleapis.com/v1beta",
        url_variable="GOOGLE_GEMINI_BASE_URL",
        version="/v1beta",
        key_variables=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        key_header=lambda key: {"x-goog-api-key": key},
    ),
    path="/decisions",
    limits=Limits(options=255, request_bytes=512 * 1024),
    write=_write,
)
load, destination = API.load, API.destination
