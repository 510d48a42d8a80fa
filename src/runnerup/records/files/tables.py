"""CSV and JSON lines, read as people save them and written so that a spreadsheet keeps them."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runnerup.formats.fields import to_json
from runnerup.records.files.compressed import read_whole
from runnerup.records.files.text import JSON_START, Decoder
from runnerup.selection import UsageError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20']|[\t\r]")
_NUMBER_LIKE_ID = re.compile(r"(?=.{16})\d+(e\d+)?")
_FENCED = re.compile(r"\s*```\w*(.*)```\s*", re.DOTALL)  # As copied from a chat.
_decode_at = json.JSONDecoder().raw_decode


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a table, under column names in lower case."""

    place: str
    """For messages, as in `labels.csv row 7`."""
    cells: dict[str, Any]

    def text(self, column: str) -> str:
        value = self.cells.get(column)
        return "" if value is None else str(value).strip()


@dataclass(frozen=True, slots=True)
class _Header:
    columns: list[str]
    delimiter: str
    rows_below: Iterator[tuple[int, list[str]]]


def read_table(
    path: str | Path, needs: Sequence[Sequence[str]], decoder: Decoder | None = None
) -> list[Entry]:
    """The rows of a file that has, for each group in `needs`, at least one of its columns."""
    _, text, _ = _split_off_wrapping((decoder or Decoder()).read(path))
    if not text.strip():
        raise UsageError(f"{path} is empty")
    if JSON_START.match(text):
        entries = list(_json_entries(path, text))
        found = _has(needs, {column for entry in entries for column in entry.cells})
    else:
        rows = _csv_entries(path, text, needs)
        entries, found = rows or [], rows is not None
    if not found:
        wanted = " and ".join(f"one named {' or '.join(group)}" for group in needs)
        raise UsageError(f"{path} lacks a column: it needs {wanted}")
    return entries


def with_rows_added(
    path: str, needs: Sequence[Sequence[str]], rows: Sequence[Mapping[str, Any]], decoder: Decoder
) -> bytes:
    """A file that `read_table` accepts, with all its text, and then `rows`.

    In a CSV they take the header's columns and delimiter. The result is Unicode, since a code page
    may lack their characters.
    """
    before, text, after = _split_off_wrapping(Decoder(decoder.encoding).read(path))
    encoding = "utf-8"
    newline = found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
    if not text.endswith(("\r", "\n")):
        text += newline
    if JSON_START.match(text):
        text += "".join(to_json(row) + newline for row in rows)
    elif header := _find_header(text, needs):
        cells = ([row.get(name, "") for name in header.columns] for row in rows)
        text += _csv_lines((map(_as_text, row) for row in cells), header.delimiter, newline)
        # Excel needs a byte-order mark, and splits at tabs only in UTF-16.
        encoding = "utf-16" if read_whole(path).startswith(b"\xff\xfe") else "utf-8-sig"
    return (before + text + after).encode(encoding, errors="backslashreplace")


def _as_text(cell: object) -> str:
    return cell if isinstance(cell, str) else to_json(cell)


def _split_off_wrapping(text: str) -> tuple[str, str, str]:
    """What comes before the table, the table, and what comes after it."""
    text = text.rstrip("\x1a").replace("\0", "")
    start, end = fenced.span(1) if (fenced := _FENCED.fullmatch(text)) else (0, len(text))
    return text[:start], text[start:end], text[end:]


def _column(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=I[dD]\b)", " ", name.replace("\ufeff", "").strip(" \"'"))
    return "_".join(spaced.lower().replace("-", " ").split())


def _has(needs: Sequence[Sequence[str]], columns: Iterable[str]) -> bool:
    return all(not set(group).isdisjoint(columns) for group in needs)


def _json_entries(path: str | Path, text: str) -> Iterator[Entry]:
    position, line = 0, 1
    value_start = re.compile(r"[^\s,\ufeff]")
    while start := value_start.search(text, position):
        line += text.count("\n", position, start.start())
        try:
            value, position = _decode_at(text, start.start())
        except (ValueError, RecursionError):
            raise UsageError(f"{path} line {line} is not valid JSON") from None
        for number, item in enumerate(value if isinstance(value, list) else [value], 1):
            place = f"{path} item {number}" if isinstance(value, list) else f"{path} line {line}"
            if not isinstance(item, dict):
                raise UsageError(f"{place} is not a JSON object")
            yield Entry(place, {_column(name): cell for name, cell in item.items()})
        line += text.count("\n", start.start(), position)


def _csv_entries(path: str | Path, text: str, needs: Sequence[Sequence[str]]) -> list[Entry] | None:
    if not (header := _find_header(text, needs)):
        return None
    for name in (name for group in needs for name in group if header.columns.count(name) > 1):
        raise UsageError(f"{path} has two columns named {name}; remove one")
    return list(_under(header.columns, header.rows_below, path, header.delimiter))


def _find_header(text: str, needs: Sequence[Sequence[str]]) -> _Header | None:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    for delimiter in _DELIMITERS:
        rows = _csv_rows(text, delimiter)
        for number, row in zip(range(1, _HEADER_WITHIN), rows, strict=False):
            if _has(needs, columns := [_column(cell) for cell in row]):
                return _Header(columns, delimiter, enumerate(rows, number + 1))
    return None


def _csv_rows(text: str, delimiter: str) -> Iterator[list[str]]:
    # The mark at the end shows a quote that was never closed, which swallows the rows after it.
    stream = io.StringIO(text + "\n\x1a", newline="")
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=True)


def _under(
    header: list[str], rows: Iterable[tuple[int, list[str]]], path: str | Path, delimiter: str
) -> Iterator[Entry]:
    for number, row in rows:
        place = f"{path} row {number}"
        if row == ["\x1a"] or not any(map(str.strip, row)) or list(map(_column, row)) == header:
            continue
        if row[-1].endswith("\n\x1a"):
            raise UsageError(f'{place} opens a quote (") that is never closed')
        if any(map(str.strip, row[len(header) :])):
            raise UsageError(
                f"{place} has more cells than the header; put quotes around text with {delimiter!r}"
            )
        yield Entry(place, dict(zip(header, map(_unguarded, row), strict=False)))


def _guarded(cell: str) -> str:
    """An apostrophe stops a spreadsheet from running a cell, or rounding an id as a number."""
    return f"'{cell}" if _FORMULA.match(cell) or _NUMBER_LIKE_ID.fullmatch(cell) else cell


def _unguarded(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _guarded(cell[1:]) == cell else cell


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    """A table with the byte-order mark that Excel needs to read it as UTF-8."""
    return (",".join(header) + "\r\n" + _csv_lines(rows)).encode(
        "utf-8-sig", errors="backslashreplace"
    )


def _csv_lines(rows: Iterable[Iterable[str]], delimiter: str = ",", newline: str = "\r\n") -> str:
    text = io.StringIO(newline="")
    # Every cell is quoted, so that none is split where the list separator is a semicolon.
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline, quoting=csv.QUOTE_ALL)
    writer.writerows(map(_guarded, row) for row in rows)
    return text.getvalue()
