"""The committed file that says what the agent chose."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from runnerup.records.files.compressed import start_of
from runnerup.records.files.text import Decoder
from runnerup.records.files.writing import write_atomically
from runnerup.selection import UsageError
from runnerup.trials.check.setups import Setup

VERSION = 1
_MARK = "runnerup_baseline"
_START_BYTES = 1 << 20
_REMEDY = "run this command with --update on the code that you trust, and commit the file"


@dataclass(frozen=True, slots=True)
class Baseline:
    setup: Setup
    choices: dict[str, list[str]]
    """By message, one for each run."""


def read_baseline(path: str) -> Baseline:
    if not Path(path).exists():
        raise UsageError(f"there is no baseline at {path}; {_REMEDY}")
    text = Decoder().read(path)
    try:
        stored = json.loads(text)
        is_newer = stored[_MARK] > VERSION
        if not is_newer:
            setup = {part: list(map(str, values)) for part, values in stored["setup"].items()}
            return Baseline(setup, {m: _runs(counts) for m, counts in stored["cases"].items()})
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} line {error.lineno} is not valid JSON; {_REMEDY}") from None
    except (ValueError, TypeError, KeyError, AttributeError):
        raise UsageError(f"{path} is not a baseline; {_REMEDY}") from None
    raise UsageError(f"{path} was written by a newer runnerup; upgrade to read it")


def _runs(counts: dict[str, int]) -> list[str]:
    if min(counts.values()) < 1:
        raise ValueError
    return list(Counter(counts).elements())


def refuse_other_file(path: str) -> None:
    """A baseline that a merge has damaged may be replaced."""
    start = start_of(path, _START_BYTES)
    if start.strip() and f'"{_MARK}"' not in start:
        raise UsageError(f"{path} is not a baseline, and would be overwritten; use another name")


def write_baseline(path: str, baseline: Baseline) -> None:
    """One line for each part of the setup and for each case."""
    counts = {message: Counter(runs) for message, runs in baseline.choices.items()}
    sections = [f'"{_MARK}": {VERSION}']
    for name, entries in (("setup", baseline.setup), ("cases", counts)):
        lines = (f"    {_json(key)}: {_json(entries[key])}" for key in sorted(entries))
        sections.append(f'"{name}": {{\n' + ",\n".join(lines) + "\n  }")
    write_atomically(path, "{\n  " + ",\n  ".join(sections) + "\n}\n")


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
