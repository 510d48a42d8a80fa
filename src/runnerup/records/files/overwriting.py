"""Refusing an output that would take the place of something the user needs."""

from __future__ import annotations

import re
from pathlib import Path

from runnerup.records.files.compressed import start_of
from runnerup.selection import UsageError

_START_BYTES = 1 << 16
_DATA = re.compile(r'\W*(resourceSpans|runnerup_grade|runnerup_experiment)"|.*\bexpected\b', re.I)
# Below a title or in indented JSON, `expected` must be a whole column or key.
_LABELS = re.compile(r'(^|[,;|\t\r{]) *"?expected"? *([,;|\t\r:]|$)', re.I | re.M)


def refuse_overwriting(outputs: list[str | None], inputs: list[str]) -> None:
    """Stop a command from writing over one of its inputs, or two outputs to one file."""
    taken = {Path(name).resolve() for name in inputs}
    for output in filter(None, outputs):
        if Path(output).resolve() in taken:
            raise UsageError(f"{output} is named twice, and would be overwritten; use another name")
        taken.add(Path(output).resolve())


def refuse_replacing_data(output: str | None) -> None:
    """With its file name forgotten, `--html *.jsonl` takes the first log for the output."""
    start = start_of(output, _START_BYTES).lstrip() if output else ""
    if _DATA.match(start) or (_LABELS.search(start) and not start.startswith("<")):
        raise UsageError(
            f"{output} holds decisions, labels or results, and would be overwritten; "
            "use another name"
        )
