"""System One: TypeSafe's API, which vLLM, Ollama, llama.cpp and OpenRouter serve too."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from runnerup.http.addresses import Provider, hosted_by
from runnerup.models.hosted.api import Api, HostedModel
from runnerup.models.hosted.question import Limits, Question
from runnerup.models.hosted.shrinking import LETTERS
from runnerup.settings import Settings


def _write(question: Question) -> dict[str, Any]:
    return {"state": question.entries, "questions": question.keyed()}


API = Api(
    provider=Provider(
        public_root="https://api.typesafe.ai/v1",
        url_variable="TYPESAFE_BASE_URL",
        version="/v1",
        key_variables=("TYPESAFE_API_KEY",),
    ),
    path="/systemone",
    # Ollama's limit on a request, which also keeps within the 32k tokens that the others take.
    limits=Limits(options=255, request_bytes=64 * 1024),
    limits_vary=True,
    write=_write,
)
destination = API.destination


def load(settings: Settings) -> HostedModel:
    if hosted_by(API.url(settings)) == "ollama" and settings.max_options is None:
        settings = replace(settings, max_options=LETTERS)
    return HostedModel(API, settings)
