"""What could not be read as it was written, counted by source."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from runnerup.support.words import clip, count_of

MAX_LINE_MIB = 32
"""Parsing a line takes several times its size in memory."""


@dataclass(slots=True)
class Losses:
    unreadable: Counter[str] = field(default_factory=Counter)
    """Lines and spans that are damaged."""
    too_long: Counter[str] = field(default_factory=Counter)
    not_utf8: Counter[str] = field(default_factory=Counter)
    unknown: Counter[str] = field(default_factory=Counter)
    """Sound JSON values in a layout that no container knows."""
    first_unknown: dict[str, str] = field(default_factory=dict)

    def add_unknown(self, source: str, value: object) -> None:
        self.unknown[source] += 1
        what = f"has the keys {', '.join(value)}" if isinstance(value, dict) else "is no object"
        self.first_unknown.setdefault(source, clip(what, 200))

    @property
    def warnings(self) -> list[str]:
        return [
            *(
                f"Skipped {count_of(count, 'cut-off or unreadable line')} in {source}."
                for source, count in self.unreadable.items()
            ),
            *(
                f"Skipped {count_of(count, 'line')} of over {MAX_LINE_MIB} MiB in {source}."
                for source, count in self.too_long.items()
            ),
            *(
                f"{source} is not UTF-8 in {count_of(count, 'line')}, where some characters were "
                "lost. Save it as UTF-8."
                for source, count in self.not_utf8.items()
            ),
            *(
                f"Skipped {count_of(count, 'JSON value')} of an unknown layout in {source}; the "
                f"first {self.first_unknown[source]}."
                for source, count in self.unknown.items()
            ),
        ]
