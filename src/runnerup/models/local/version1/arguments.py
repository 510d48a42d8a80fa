"""Which kinds of value a tool requires, and which kinds a text supplies."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from runnerup.models.local.version1.words import Array, spaced, split

KINDS = ("identifier", "email", "address", "number", "date", "name", "choice", "other")
"""An address is a URL or a path, and a name is a person's, a place's or a title."""
IDENTIFIER, CHOICE = KINDS.index("identifier"), KINDS.index("choice")
EXACT = slice(0, KINDS.index("number"))
"""The kinds that cannot be guessed, or said in other words."""
LOOSE = slice(EXACT.stop, CHOICE)

_NUMBER_WORDS = (
    "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|fifteen|twenty|thirty|forty|"
    "fifty|hundred|thousand|million|half|dozen|couple|single"
)
_DATE_WORDS = (
    r"today|tonight|tomorrow|yesterday|now|noon|midnight|morning|afternoon|evening|week(?:end)?|"
    r"month|year|(?:mon|tues|wednes|thurs|fri|satur|sun)day|jan(?:uary)?|feb(?:ruary)?|march|"
    r"april|may|june|july|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_IDENTIFIER = re.compile(r"\b(?:[^\W\d]*\d\w*|[A-Z]{5,8}|[a-zA-Z]+_\w+)\b")
_VALUES = {
    "identifier": _IDENTIFIER,
    "email": re.compile(r"\w@\w"),
    "address": re.compile(r"://|\w\.[a-z]{2,4}\b|\w?/\w"),
    "number": re.compile(rf"\d[\d.,]*|\b(?i:{_NUMBER_WORDS})\b"),
    "date": re.compile(
        rf"\d(?:[:/-]\d|st|nd|rd|th| ?[ap]\.?m)|\b(?i:{_DATE_WORDS}|at \d|\d{{4}})\b"
    ),
    "name": re.compile(
        rf"(?<=[\w,] )(?!I\b|(?i:{_DATE_WORDS})\b)[A-Z]\w+|(?<!\w)['\"]\w|"
        rf"\b(?:in|near) (?!(?:the|my|an?|\w+ing|{_DATE_WORDS})\b)[a-z]"
    ),
}
_STATED_IDENTIFIER = re.compile(
    r"(?i:id|number|code|key|reference)\b(?:\W{1,4}|\W+is\W+)[\w-]{0,40}\d"
)
_LAST_WORDS = {
    word: kind
    for kind, words in {
        "identifier": "id ids number no code reference ref sku uuid token key zip phone password",
        "email": "email",
        "address": "url uri link path domain",
        "date": "date time day datetime",
        "name": "name city location destination origin country state airport area recipient",
        "free": "query question text message prompt input content body summary description "
        "thought comment keyword keywords topic expression command q request",
    }.items()
    for word in words.split()
}
_NUMERIC_TYPES = ("integer", "number", "float")


class Required(NamedTuple):
    counts: Array
    """By kind."""
    choices: list[str]
    """The values allowed, over all arguments that list them."""
    identifiers: list[str]
    """The names of the arguments that are identifiers."""


def required_by(schema: Mapping[str, Any]) -> Required:
    counts = np.zeros(len(KINDS))
    choices: list[str] = []
    identifiers = []
    properties, required = schema.get("properties"), schema.get("required")
    for name in required if isinstance(required, list | tuple) else ():
        found = properties.get(str(name)) if isinstance(properties, Mapping) else None
        definition = found if isinstance(found, Mapping) else {}
        kind = _kind_of(str(name), definition)
        if kind in KINDS:
            counts[KINDS.index(kind)] += 1
        if kind == "choice":
            choices += map(str, definition["enum"])
        if kind == "identifier":
            identifiers.append(str(name))
    return Required(counts, choices, identifiers)


def _kind_of(name: str, definition: Mapping[str, Any]) -> str:
    words = split(spaced(name)) or [""]
    if "default" in definition or definition.get("type") == "boolean":
        return "free"
    if isinstance(definition.get("enum"), list | tuple):
        return "choice"
    if "email" in words[:1]:
        return "email"
    if words[-1] in _LAST_WORDS and words not in (["number"], ["code"]):
        return _LAST_WORDS[words[-1]]
    if words[0] in ("city", "where", "location"):
        return "name"
    if definition.get("type") in _NUMERIC_TYPES or words[0] in ("number", "num", "amount"):
        return "number"
    return "other"


def supplied_by_user(text: str) -> Array:
    """How many values of each kind a user's message seems to hold."""
    return np.array(
        [len(_VALUES[kind].findall(text)) if kind in _VALUES else 0.0 for kind in KINDS]
    )


def identifiers_in_result(text: str) -> int:
    return len(_IDENTIFIER.findall(text))


def identifiers_in_instructions(text: str) -> int:
    """Only those given with a label, as in "customer id: 17": instructions are full of numbers."""
    return len(_STATED_IDENTIFIER.findall(text))
