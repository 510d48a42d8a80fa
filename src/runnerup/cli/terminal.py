"""Printing for the commands: users' text stays text, and long work shows its progress."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from runnerup.formats.fields import printable
from runnerup.support.frontend import Frontend

if TYPE_CHECKING:
    from rich.console import Console

    from runnerup.report.verdict.recommendation import Recommendation

_GAP, _NARROWEST = 2, 16
_VERDICT_STYLES = {
    "gate": "bold green",
    "do_not_gate": "bold red",
    "need_more_labels": "bold yellow",
}


def plain(text: object) -> str:
    """One line with no escape codes, in characters that standard output can encode."""
    line = printable(str(text))
    encoding = sys.stdout.encoding or "utf-8"
    return line.encode(encoding, errors="replace").decode(encoding)


def console(*, stderr: bool = False) -> Console:
    """A console that reads no markup or emoji codes. Pass users' text through `plain` too."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: object = "", style: str = "", *, stderr: bool = False) -> None:
    """Print one line, which the terminal may wrap but a copy keeps whole."""
    console(stderr=stderr).print(plain(text), style=style, soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        say(f"runnerup: {warning}", "yellow", stderr=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    left: int = 1,
    clipped: int | None = None,
) -> None:
    """A table after an empty line. The first `left` columns are words, and the rest numbers.

    The column at `clipped` is cut to the room that the others leave, so that a row is one line.
    """
    from rich.cells import cell_len
    from rich.table import Table

    lines = [list(map(plain, row)) for row in rows]
    table = Table(box=None, pad_edge=False, header_style="bold")
    for position, title in enumerate(header):
        table.add_column(
            plain(title), justify="left" if position < left else "right", overflow="fold"
        )
    if clipped is not None:
        widths = [max(map(cell_len, cells)) for cells in zip(header, *lines, strict=True)]
        room = console().width - (sum(widths) - widths[clipped]) - _GAP * (len(widths) - 1)
        column = table.columns[clipped]
        column.max_width, column.no_wrap, column.overflow = max(room, _NARROWEST), True, "ellipsis"
    for line in lines:
        table.add_row(*line)
    if table.row_count:
        say()
        console().print(table)


def print_verdict(advice: Recommendation, *, in_brief: bool = False) -> None:
    """In brief, it leaves the finer points to the page, and the settings to the next step."""
    say(advice.headline, _VERDICT_STYLES[advice.verdict])
    for reason in advice.main_reasons if in_brief else advice.reasons:
        say(reason)
    for caveat in advice.caveats:
        say(caveat, "dim")
    if advice.variables and not in_brief:
        say()
        for assignment in advice.assignments:
            say(f"  export {assignment}", "bold")


@contextmanager
def progress(description: str, total: float | None) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. Yields a function to call with work done."""
    from rich.progress import Progress

    errors = console(stderr=True)
    with Progress(
        console=errors, transient=True, redirect_stdout=False, disable=not errors.is_terminal
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.advance(task, done)


FRONTEND = Frontend(lambda line: say(line, stderr=True), lambda line: warn([line]), progress)
