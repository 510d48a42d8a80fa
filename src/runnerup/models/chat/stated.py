"""Probabilities that a chat model states in words, where its server gives no logprobs."""

from __future__ import annotations

from dataclasses import replace

from runnerup.formats.fields import to_json
from runnerup.models.answers import invalid_reply, unit_number, unknown_option
from runnerup.models.chat.clients.common import Prompt, Reply
from runnerup.models.chat.replies import fields_in, without_thinking
from runnerup.models.hosted.question import Question, chat_instructions
from runnerup.selection import Decision

SOURCE = "stated"
_ANSWER = (
    "Reply with one JSON object and nothing else. Its keys are the names of the likeliest actions, "
    "five at most, and each value is the probability that this action is right, from 0 to 1."
)
_PERCENTAGES_ABOVE = 10


def prompt(question: Question) -> Prompt:
    actions = [{"name": name, "does": text} for name, text in question.descriptions.items()]
    return Prompt(chat_instructions(actions, _ANSWER), to_json(question.entries))


def read(reply: Reply, question: Question) -> Decision:
    if reply.is_cut_off:  # Any numbers in it may be from its thinking.
        raise invalid_reply("was cut off at its limit on tokens; try a model that thinks less")
    fields = fields_in(without_thinking(reply.text))
    given = {name: number for name, number in fields if type(number) in (int, float)}
    if not given.keys() <= question.options.keys():
        raise unknown_option()
    scale = 100 if max(given.values(), default=0) > _PERCENTAGES_ABOVE else 1
    given = {
        name: unit_number(max(min(number, 101), -101) / scale) for name, number in given.items()
    }
    total = sum(given.values())
    if not total:
        raise invalid_reply("states no probabilities")
    # What it left unsaid is spread evenly, so that one option at 0.4 does not become a certainty.
    unnamed = [name for name in question.options if name not in given] or question.options
    rest = max(1 - total, 0) / len(unnamed)
    decision = Decision.from_probabilities(
        {
            option: (given.get(name, 0.0) + rest * (name in unnamed)) / max(total, 1)
            for name, option in question.options.items()
        }
    )
    return replace(decision, probability_source=SOURCE)
