"""Probabilities from the logprobs of a chat model's answer."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from runnerup.formats.fields import to_json
from runnerup.models.answers import invalid_reply
from runnerup.models.chat.clients.common import Options, Prompt, Reply, Token
from runnerup.models.chat.replies import without_thinking
from runnerup.models.hosted.question import Question, chat_instructions
from runnerup.selection import Decision

SOURCE = "logprobs"
_TELLING_LETTERS = 3
_DECORATION = " \t\r\n\"'`*[("
_NAME_GOES_ON = re.compile(r"\w|[.-]\w")


def _numbers(question: Question) -> dict[str, str]:
    """By name, the number to answer with; empty where names will do.

    Logprobs show one token of each answer that was not given, which cannot tell `get_order` from
    `get_user`. Numbers can, but small models lean to the first one, so names are preferred.
    """
    names = list(question.options)
    starts = {name[:_TELLING_LETTERS].casefold() for name in names}
    if len(starts) == len(names) and all(name.isascii() and name[0].isalpha() for name in names):
        return {}
    # All of one length, so that none is the start of another.
    first = next(10**power for power in range(9) if len(names) <= 9 * 10**power)
    return {name: str(number) for number, name in enumerate(names, first)}


def prompt(question: Question, options: Options) -> Prompt:
    numbers = _numbers(question)
    actions = [
        ({"number": int(numbers[name])} if numbers else {}) | {"name": name, "does": text}
        for name, text in question.descriptions.items()
    ]
    answer = f"Reply with the {'number' if numbers else 'name'} of one action and nothing else."
    content = f"{to_json(question.entries)}\n\nWhich action comes next? {answer}"
    return Prompt(chat_instructions(actions, answer), content, options)


def read(reply: Reply, question: Question) -> Decision:
    """Confidence is lowered by the share of probability that went to no option."""
    masses = _masses(_after_thinking(reply.tokens), _spellings(question))
    total = sum(masses.values())
    if not total:
        raise invalid_reply("does not begin with an option; try a stronger chat model")
    decision = Decision.from_probabilities(
        {option: masses.get(name, 0.0) / total for name, option in question.options.items()}
    )
    confidence = decision.confidence * min(total, 1)
    return replace(decision, confidence=confidence, probability_source=SOURCE)


def is_still_thinking(reply: Reply, question: Question) -> bool:
    """Whether it spent its few tokens on thinking. A template may open `<think>` in the prompt."""
    if not without_thinking(reply.text):
        return True
    return reply.is_cut_off and not _masses(_after_thinking(reply.tokens), _spellings(question))


def _spellings(question: Question) -> list[tuple[str, str]]:
    """Each way to write an option, with its name."""
    numbered = [(number, name) for name, number in _numbers(question).items()]
    return [(name, name) for name in question.options] + numbered


def _after_thinking(tokens: Sequence[Token]) -> Sequence[Token]:
    """Ollama gives logprobs for thinking too. Quotes and spaces before the answer also go."""
    start, said = 0, ""
    for position, token in enumerate(tokens, 1):
        said += token.text
        if not said.rpartition("</think>")[2].strip(_DECORATION):
            start = position
    return tokens[start:]


def _masses(tokens: Sequence[Token], spellings: Sequence[tuple[str, str]]) -> Mapping[str, float]:
    """Along the answer, each token not taken gives its probability to the names it starts."""

    def started_by(text: str) -> set[str]:
        text = text.lstrip(_DECORATION).casefold()
        return {name for spelling, name in spellings if _may_spell(text, spelling.casefold())}

    masses: dict[str, float] = {}

    def share(names: set[str], probability: float) -> None:
        for name in names:
            masses[name] = masses.get(name, 0.0) + probability / len(names)

    if not started_by("".join(token.text for token in tokens)):
        return {}
    said, reached = "", 1.0
    for token in tokens:
        for text, probability in token.probabilities.items():
            if text != token.text:
                share(started_by(said + text), reached * probability)
        said += token.text
        reached *= token.probabilities[token.text]
        if len(started_by(said)) == 1:
            break
    whole = {name for spelling, name in spellings if spelling == said.strip(_DECORATION)}
    share(whole or started_by(said), reached)
    return masses


def _may_spell(text: str, spelling: str) -> bool:
    if text.startswith(spelling):
        return not _NAME_GOES_ON.match(text, len(spelling))
    return bool(text) and spelling.startswith(text)
