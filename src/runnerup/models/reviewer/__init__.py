"""The reviewer: a model that reads one write, and says how much it doubts it."""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from runnerup.formats.fields import clip_middle, encodable, printable
from runnerup.http.addresses import read_variable
from runnerup.http.connections import HttpError
from runnerup.models import python
from runnerup.models.answers import invalid_reply, model_name, refusal, token_count, unit_number
from runnerup.models.chat import clients
from runnerup.models.chat.access import root_and_key
from runnerup.models.chat.clients.common import Client, Reply
from runnerup.models.hosted.errors import as_decision_errors
from runnerup.models.reviewer import question
from runnerup.selection import DecisionError, Review, Write
from runnerup.settings import REVIEWER_KEYS, Settings
from runnerup.settings.model_kinds import ModelSpec

WHAT_IS_SENT = "each write, with the instructions, tool definitions and conversation before it"
_REASON_CHARACTERS = 500
# Code that it shares with the decision model words its failures for that one.
_OWN_TERMS = {
    "decision model": "reviewer",
    "decision API": "reviewer",
    "decisions": "reviews",
    "no decision": "no review",
    "RUNNERUP_MODEL": "RUNNERUP_REVIEWER",
    "RUNNERUP_BASE_URL": "RUNNERUP_REVIEWER_URL",
    "RUNNERUP_API_KEY": REVIEWER_KEYS[0],
    "RUNNERUP_TIMEOUT": "RUNNERUP_REVIEW_TIMEOUT",
}


class ChatReviewer:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.provider = client.provider

    def __call__(self, write: Write, deadline: float) -> Review:
        with as_decision_errors():
            for prompt in question.prompts(write):
                try:
                    return read(self._client.complete(prompt, deadline))
                except HttpError as error:
                    if not error.is_too_long:
                        raise
            raise HttpError("413")


Reviewer = Callable[[Write, float], Review]
"""Answers by a deadline on the `time.monotonic` clock, or raises `DecisionError`."""


def read(reply: Reply) -> Review:
    if reply.is_refusal:
        raise refusal()
    if reply.is_cut_off:  # A doubt in it may be a draft, from the middle of its thinking.
        raise invalid_reply("was cut off by a limit on tokens")
    return replace(
        question.read(reply.text),
        model_name=reply.model_name,
        input_tokens=reply.input_tokens,
        output_tokens=reply.output_tokens,
    )


def _ask_function(function: Callable[..., object], write: Write, deadline: float) -> Review:
    review = python.answer_of(partial(function, write.step, write.call), deadline)
    if not isinstance(review, Review):
        raise invalid_reply(f"is a {type(review).__name__}, not a runnerup.Review")
    return review


def access(
    model: ModelSpec, settings: Settings, url_name: str = "RUNNERUP_REVIEWER_URL"
) -> tuple[str | None, str | None]:
    """A chat reviewer's address and key, where runnerup was given them."""
    key = next(filter(None, (read_variable(name, "api_key") for name in REVIEWER_KEYS)), None)
    url = settings.reviewer_url or read_variable("RUNNERUP_REVIEWER_URL", "base_url")
    return root_and_key(model, settings, url, key, (url_name, REVIEWER_KEYS[0]))


def load(model: ModelSpec, settings: Settings) -> Reviewer:
    if not model.is_chat:
        return partial(_ask_function, python.find(model.name))
    root, key = access(model, settings)
    with as_decision_errors():
        client = clients.connect(
            model, root, key, REVIEWER_KEYS[0], context_tokens=settings.max_input_tokens
        )
    return ChatReviewer(client)


def ask(reviewer: Reviewer, write: Write, timeout: float) -> Review:
    return checked(reviewer(write, time.monotonic() + timeout), write)


def checked(review: Review, write: Write) -> Review:
    """A review that is safe to act on, with its reason as one short line, or `DecisionError`."""
    reason = review.reason if isinstance(review.reason, str) else ""
    line = " ".join(printable(encodable(clip_middle(reason, _REASON_CHARACTERS))).split())
    return Review(
        unit_number(review.doubt),
        line,
        model_name=model_name(review.model_name, write.step),
        input_tokens=token_count(review.input_tokens),
        output_tokens=token_count(review.output_tokens),
    )


def destination(settings: Settings) -> str:
    if (model := settings.reviewer) is None:
        return "nothing; no reviewer is set"
    if not model.is_chat:
        return f"{WHAT_IS_SENT}, to your own {model.name}"
    try:
        return f"{WHAT_IS_SENT}, to {clients.route(model, access(model, settings)[0])}"
    except DecisionError as error:
        return f"nothing, because {error}"


def in_own_terms(error: DecisionError) -> str:
    """What went wrong, as it applies to the reviewer. A bad setting already has its own name."""
    if error.error_type == "setting":
        return str(error)
    return re.sub("|".join(_OWN_TERMS), lambda term: _OWN_TERMS[term[0]], str(error))
