"""An id or address, in an accepted write, that appears nowhere earlier."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from urllib.parse import unquote

from runnerup.records.traces.spans import decoded
from runnerup.report.findings.exchanges import Exchange, Suspect, quoted
from runnerup.selection import Step

_EMAIL = re.compile(r"[\w.+-]{1,64}@[\w-]+(\.[\w-]+)+")
_STREET = re.compile(r"\d+ [^\W\d]{3}")
_ID_SHAPE = re.compile(r"#?[A-Za-z][A-Za-z_-]*(?!(19|20)\d\d$)\d{4,}")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID_WORDS = {"id", "ids", "uuid", "sku", "iban", "account", "phone"}
# The caller makes these up, and is meant to.
_CHOSEN_WORDS = {
    *("idempotency", "request", "correlation", "trace", "client", "external", "nonce", "key"),
    *("name", "title", "branch", "tag", "label", "slug", "password", "color", "colour", "file"),
    *("filename", "path", "content", "text", "body", "subject", "description", "message", "note"),
}
_MAKING = {"create", "new", "insert", "register", "upsert"}
_SHORTEST_ID, _SHORTEST_NUMBER, _LONGEST_VALUE = 4, 3, 500


def find(step: Step, newest: Sequence[Exchange]) -> Iterator[Suspect]:
    for exchange in newest:
        if not exchange.is_accepted_write:
            continue
        tool = _words(exchange.call.name)
        values = [
            (name, value)
            for name, given in _leaves(exchange.arguments)
            for value in _identifiers(_words(name), given, tool)
        ]
        if not values or not _shows_all_that_was_seen(step):
            continue
        earlier = _text_before(step, exchange.position)
        if unseen := next((pair for pair in values if not _appears(pair[1], earlier)), None):
            name, value = unseen
            why = f"The argument {quoted(name)} has {quoted(value)}, which appears nowhere earlier."
            yield Suspect(exchange, why)


def _leaves(value: object, name: str = "argument") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    elif type(value) in (str, int):
        yield name, str(value).strip()


def _identifiers(name: list[str], value: str, tool: list[str]) -> list[str]:
    """The ids and addresses in one argument, which must have come from somewhere."""
    if len(value) > _LONGEST_VALUE:
        return []
    parts = [part for part in re.split(r"[,;]\s*", value) if part]
    if all(map(_EMAIL.fullmatch, parts)):
        return parts
    if {"address", "street"}.intersection(name) and (street := _STREET.match(value)):
        return [street[0] + re.split(r"\W", value[street.end() :])[0]]
    names_what_it_makes = _MAKING.intersection(tool) and set(name) - {"id"} <= set(tool)
    if not name or names_what_it_makes or _CHOSEN_WORDS.intersection((name[0], name[-1])):
        return []
    is_named_so = name[-1] in _ID_WORDS or (name[-1] == "number" and len(name) > 1)
    return [
        part
        for part in parts
        if _ID_SHAPE.fullmatch(part)
        or (is_named_so and len(part) >= _SHORTEST_ID and re.fullmatch(r"\S*\d\S*", part))
    ]


def _shows_all_that_was_seen(step: Step) -> bool:
    """A message with no text held a picture or a file, which is not captured."""
    said = [message.content for message in step.messages if message.role == "user"]
    return bool(said) and all(said)


def _text_before(step: Step, position: int) -> str:
    texts = [f"{tool.description} {tool.parameters}" for tool in step.tools]
    for message in step.messages[:position]:
        for text in (message.content, *(call.arguments for call in message.tool_calls)):
            texts += [unquote(text), str(decoded(text)) if "\\u" in text else ""]
    return "\n".join(texts)


def _appears(value: str, earlier: str) -> bool:
    """Spelled in any way: a user's "order 7512" is the source of `ORD-7512`."""
    if value in earlier or _letters_and_digits(value) in _letters_and_digits(earlier):
        return True
    if _EMAIL.fullmatch(value) or _STREET.match(value):
        return False
    digits = re.sub(r"\D", "", value)
    if value.startswith("+"):  # A telephone number, perhaps given without its country.
        return digits[-7:] in re.sub(r"\D", "", earlier)
    number = digits.lstrip("0")
    return len(digits) >= _SHORTEST_NUMBER and bool(
        number and re.search(rf"(?<![\d.])0*{number}(?!\d)", earlier)
    )


def _letters_and_digits(text: str) -> str:
    return re.sub(r"[\W_]+", "", text).casefold()


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]
