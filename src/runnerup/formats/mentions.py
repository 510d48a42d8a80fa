"""What a prompt or a schema says of each of several named options."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

_CHARACTERS_READ = 20_000
_MOST_CHARACTERS = 600
_FEWEST_OTHER_WORDS = 2
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+|\n")
_CLAUSE_END = re.compile(r",\s+|\s+(?:and|or)\s+")
_ITEM = re.compile(r"\W*(?:\d+[.)]\W*)?(\w[\w -]*?)\W*?(?::|\s[-=\u2013\u2014]|\()")


def said_of(names: Iterable[str], texts: Iterable[str]) -> dict[str, str]:
    """For each name, the sentences or clauses that mention it and none of the others."""
    return _said_of(tuple(names), "\n".join(texts)[:_CHARACTERS_READ])


@lru_cache(maxsize=64)
def _said_of(names: tuple[str, ...], text: str) -> dict[str, str]:
    by_words = {words: name for name in names if (words := _words(name)).strip()}
    said: dict[str, list[str]] = {name: [] for name in names}
    for sentence in _SENTENCE_END.split(text):
        for words, passage in _passages(sentence.strip(), list(by_words)):
            said[by_words[words]].append(passage)
    return {name: " ".join(dict.fromkeys(found))[:_MOST_CHARACTERS] for name, found in said.items()}


def _passages(sentence: str, names: list[str]) -> Iterator[tuple[str, str]]:
    mentioned = _mentioned(sentence, names)
    item = _ITEM.match(sentence)
    if item and _words(item[1]) in mentioned:  # As in "- billing: invoices, but not support".
        yield _words(item[1]), sentence
    elif len(mentioned) == 1:
        yield mentioned[0], sentence
    elif mentioned:
        clauses = [
            (_mentioned(clause, mentioned), clause) for clause in _CLAUSE_END.split(sentence)
        ]
        about_one = [(found[0], clause) for found, clause in clauses if len(found) == 1]
        # Otherwise the sentence only lists them.
        others = (len(_words(clause).split()) - len(name.split()) for name, clause in about_one)
        if all(count >= _FEWEST_OTHER_WORDS for count in others):
            yield from about_one


def _mentioned(passage: str, names: list[str]) -> list[str]:
    words = _words(passage)
    found = [name for name in names if name in words]
    return [name for name in found if not any(name in other for other in found if other != name)]


def _words(text: str) -> str:
    """With a space on either side of each, so that `in` finds only whole words."""
    return " " + " ".join(re.findall(r"[^\W_]+", text.casefold())) + " "
