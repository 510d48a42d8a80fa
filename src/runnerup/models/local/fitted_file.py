"""The file that `runnerup fit` writes: JSON with numbers and tool names, and no user text.

The gate reads it on the host's thread, so this module imports no numpy.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from runnerup.selection import DecisionError, Tool
from runnerup.support.hashing import short_hash

VERSION = 2
_MARK = "runnerup_fitted"
_LARGEST_BYTES = 64 << 20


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

    def knows(self, tool: Tool) -> bool:
        seen = self.tools.get(tool.name)
        return seen is not None and fingerprint(tool.description) in seen

    @property
    def checksum(self) -> str:
        fields = [self.labelled, list(self.tools.items()), self.phases, self.other_languages]
        header = json.dumps([*fields, self.encoder, self.method] if self.method else fields)
        return hashlib.sha256(header.encode() + self.weights).hexdigest()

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
            "weights": base64.b64encode(self.weights).decode(),
        }
        return json.dumps(stored, indent=1) + "\n"


@lru_cache(maxsize=4096)
def fingerprint(description: str) -> str:
    """Changes with the wording, but not with the layout."""
    return short_hash(" ".join(description.split()), size=6)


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
