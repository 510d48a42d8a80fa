"""What a check found, as JSON and as lines for a terminal or a pull request."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from runnerup.formats.fields import printable
from runnerup.records.labels.expected import as_text, to_json
from runnerup.support.words import clip, count_of, percent
from runnerup.trials.check.comparing import Case, Comparison
from runnerup.trials.check.setups import Change

_HEADLINES = {
    "better": "better: the agent chooses the right tool more often",
    "same": "same: no change beyond the chat model's noise",
    "worse": "worse: the agent chooses the right tool less often",
    "changed": "changed: the agent chooses other tools than before",
}
_EFFECTS = {-1: "broke", 0: "changed", 1: "fixed"}
_MESSAGE_CHARACTERS = 200
# An underscore inside a word means nothing in Markdown.
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.I)


@dataclass(frozen=True, slots=True)
class Findings:
    comparison: Comparison
    changes: list[Change]
    added: Sequence[str] = ()
    removed: Sequence[str] = ()

    @property
    def runs(self) -> int:
        return sum(len(case.after) for case in self.comparison.cases)

    @property
    def flipped(self) -> list[Case]:
        return sorted(self.comparison.flipped, key=lambda case: (case.gain, case.message))

    @property
    def share_right(self) -> dict[str, float] | None:
        """Of first runs only, since the cases that are repeated are no fair sample."""
        if not (labelled := [case for case in self.comparison.cases if case.expected]):
            return None
        return {
            "before": fmean(case.share_right(case.before) for case in labelled),
            "after": fmean(case.share_right(case.after[:1]) for case in labelled),
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "verdict": self.comparison.verdict,
            "cases": len(self.comparison.cases),
            "runs": self.runs,
            "share_right": self.share_right,
            "flipped": [_as_json(case) for case in self.flipped],
            "setup_changes": [change._asdict() for change in self.changes],
            "added": list(self.added),
            "removed": list(self.removed),
        }

    def as_markdown(self) -> str:
        (headline, figures), *sections = self.sections(_as_code)
        lines = [f"### runnerup check: {headline}", "", *figures]
        for title, entries in sections:
            lines += ["", f"**{title}**", "", *(f"- {entry}" for entry in entries)]
        return "\n".join(lines) + "\n"

    def sections(self, quote: Callable[[str], str] = str) -> Iterator[tuple[str, list[str]]]:
        """Each is a title and its lines. All users' text goes through `quote`."""
        yield _HEADLINES[self.comparison.verdict], self._figures()
        titled = {
            "Flipped": [_flip(case, quote) for case in self.flipped],
            "Setup": [_change(change, quote) for change in self.changes] or ["no change seen"],
            "Added since the baseline, so not run": [_message(m, quote) for m in self.added],
            "Removed since the baseline": [_message(m, quote) for m in self.removed],
        }
        yield from ((title, lines) for title, lines in titled.items() if lines)

    def _figures(self) -> list[str]:
        cases = count_of(len(self.comparison.cases), "case")
        lines = [f"{len(self.flipped):,} of {cases} flipped, in {count_of(self.runs, 'run')}."]
        if right := self.share_right:
            lines.append(
                f"Right: {percent(right['before'])} before, {percent(right['after'])} now."
            )
        return lines


def _as_json(case: Case) -> dict[str, Any]:
    return {
        "message": case.message,
        "span_id": case.span_id or None,
        "expected": to_json(case.expected),
        "before": Counter(case.before).most_common()[0][0],
        "after": Counter(c for c in case.after if c not in case.before).most_common()[0][0],
        "effect": _EFFECTS[case.gain],
        "runs_before": Counter(case.before),
        "runs_after": Counter(case.after),
    }


def _flip(case: Case, quote: Callable[[str], str]) -> str:
    before, after = (
        ", ".join(f"{quote(choice)} x{count}" for choice, count in Counter(runs).most_common())
        for runs in (case.before, case.after)
    )
    line = f"{_EFFECTS[case.gain]}: {_message(case.message, quote)}: {before} -> {after}"
    line += f"; expected {quote(as_text(case.expected))}" if case.expected else ""
    return line + (f"; span {case.span_id}" if case.span_id else "")


def _change(change: Change, quote: Callable[[str], str]) -> str:
    return f"{change.part} {change.how}" + (f": {quote(change.name)}" if change.name else "")


def _message(message: str, quote: Callable[[str], str]) -> str:
    return quote(f'"{clip(message, _MESSAGE_CHARACTERS)}"')


def _as_code(text: str) -> str:
    """Inside `code`, GitHub also makes no mention or link of it."""
    return f"<code>{_MARKUP.sub(lambda mark: f'&#{ord(mark[0])};', printable(text))}</code>"
