"""The file that `runnerup fit` writes: JSON with numbers and tool names, and no user text.

The gate reads it on the host's thread, so this module imports no numpy.
"""

from __future__ import annotations

import base64
import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from runnerup.selection import DecisionError, Step, Tool
from runnerup.support.hashing import short_hash

VERSION = 3
_MARK = "runnerup_fitted"
_LARGEST_BYTES = 64 << 20
_WORD = re.compile(r"\w+")
_WORD_LIST, _WORD_DIGITS = "~", 4
_LEAST_OVERLAP = 0.7
_CHANCE_MATCHES = 1024
"""A message matches a mark by chance once in so many, so the marks give no text away."""


@dataclass(frozen=True, slots=True)
class FittedFile:
    labelled: bool
    """False where it learned the chat model's own picks."""
    tools: Mapping[str, list[str]]
    """Each tool's name, and the fingerprints of the descriptions that it was seen with."""
    phases: list[str]
    """The kinds of step that it saw enough of."""
    other_languages: bool
    """Whether it saw enough text that is not in English."""
    weights: bytes = field(repr=False)
    """Little-endian 16-bit floats, laid out as `fitted.Head` says."""
    teacher: str | None = None
    """The chat model that it learned from. It changes no answer, so it is not in the checksum."""
    encoder: str = ""
    method: str = ""
    """The encoder and the trained weights that it was fitted on. Both are empty in version 1."""

    unlearned: Sequence[str] | None = None
    """Tools that were on offer, but never the answer. Unknown before version 3."""
    marks: frozenset[int] = frozenset()
    """From `marks_of`, for the steps that it was fitted on."""

    def knows(self, tool: Tool) -> bool:
        return any(_is_alike(tool.description, seen) for seen in self.tools.get(tool.name, ()))

    def strange_tool_among(self, tools: Sequence[Tool]) -> Tool | None:
        """One that is new or rewritten. Requests for it would go to the tools that it knows."""
        for tool in tools:
            if tool.name in self.tools:
                if not self.knows(tool):
                    return tool
            elif self.unlearned is not None and tool.name not in self.unlearned:
                return tool
        return None if any(tool.name in self.tools for tool in tools) else next(iter(tools), None)

    def was_fitted_on(self, step: Step) -> bool:
        return bool(self.marks) and _mark(step) % _range_for(self.marks) in self.marks

    @property
    def checksum(self) -> str:
        fields: list[object] = [self.labelled, list(self.tools.items()), self.phases]
        fields += [self.other_languages, *([self.encoder, self.method] if self.method else ())]
        if self.unlearned is not None:
            fields += [self.unlearned, sorted(self.marks)]
        return hashlib.sha256(json.dumps(fields).encode() + self.weights).hexdigest()

    def dumps(self) -> str:
        stored = {
            _MARK: VERSION,
            "encoder": self.encoder,
            "method": self.method,
            "labelled": self.labelled,
            "phases": self.phases,
            "other_languages": self.other_languages,
            "teacher": self.teacher,
            "checksum": self.checksum,
            "tools": [{"name": name, "descriptions": seen} for name, seen in self.tools.items()],
            "unlearned": self.unlearned,
            "marks": " ".join(map(str, sorted(self.marks))),
            "weights": base64.b64encode(self.weights).decode(),
        }
        return json.dumps(stored, indent=1) + "\n"


@lru_cache(maxsize=4096)
def fingerprint(description: str) -> str:
    """A short hash of each word, from which a small edit can be told from a rewriting."""
    words = _WORD.findall(description.casefold())
    return _WORD_LIST + "".join(sorted({short_hash(word, _WORD_DIGITS // 2) for word in words}))


@lru_cache(maxsize=4096)
def _is_alike(description: str, seen: str) -> bool:
    if not seen.startswith(_WORD_LIST):  # Before version 3, one hash of the whole text.
        return seen == short_hash(" ".join(description.split()), size=6)
    now, then = (
        {words[n : n + _WORD_DIGITS] for n in range(1, len(words), _WORD_DIGITS)}
        for words in (fingerprint(description), seen)
    )
    return len(now & then) >= _LEAST_OVERLAP * len(now | then)


def marks_of(steps: Collection[Step]) -> frozenset[int]:
    """Few enough bits of each step's user messages that a match proves nothing of their words."""
    hashes = set(map(_mark, steps))
    span = _range_for(hashes)
    marks = {whole % span for whole in hashes}
    # The range follows from the count, so marks that collided are made up for beyond it.
    return frozenset([*marks, *range(span, span + len(hashes) - len(marks))])


def _range_for(marks: Collection[int]) -> int:
    return _CHANCE_MATCHES * len(marks)


def _mark(step: Step) -> int:
    said = " ".join(message.content for message in step.messages if message.role == "user")
    return int(short_hash(" ".join(said.casefold().split())), 16)


def read_fitted(path: str) -> FittedFile:
    try:
        if not Path(path).is_file():
            raise _unusable(path, "is not a file" if Path(path).exists() else "does not exist")
        with Path(path).open("rb") as file:
            stored = json.loads(file.read(_LARGEST_BYTES))
        if stored[_MARK] > VERSION:
            raise _unusable(path, "was written by a newer runnerup", "upgrade runnerup")
        return _checked(stored)
    except OSError as error:
        raise _unusable(path, f"cannot be read ({error.strerror})") from None
    except (ValueError, LookupError, TypeError, RecursionError):
        raise damaged(path) from None


def _checked(stored: Mapping[str, Any]) -> FittedFile:
    fitted = FittedFile(
        labelled=stored["labelled"] is True,
        tools={str(tool["name"]): list(map(str, tool["descriptions"])) for tool in stored["tools"]},
        phases=list(map(str, stored["phases"])),
        teacher=str(stored.get("teacher") or "") or None,
        other_languages=stored["other_languages"] is True,
        weights=base64.b64decode(stored["weights"], validate=True),
    )
    if stored[_MARK] > 1:
        fitted = replace(fitted, encoder=str(stored["encoder"]), method=str(stored["method"]))
    if stored[_MARK] > 2:
        marks = frozenset(map(int, str(stored["marks"]).split()))
        fitted = replace(fitted, unlearned=stored["unlearned"], marks=marks)
    if fitted.checksum != stored["checksum"]:
        raise ValueError
    return fitted


def damaged(path: str) -> DecisionError:
    return _unusable(path, "is damaged, or is some other kind of file")


def fitted_elsewhere(path: str) -> DecisionError:
    problem = "was fitted on another release's embedded model"
    return _unusable(path, problem, "use that release of runnerup, or fit again")


def _unusable(
    path: str, problem: str, remedy: str = "make one with `runnerup fit`"
) -> DecisionError:
    return DecisionError(f"the fitted model {path} {problem}; {remedy}", error_type="fitted_file")
