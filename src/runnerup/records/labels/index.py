"""Finding the decisions that a label names, by an id or by a message."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence

from runnerup.records.labels.expected import names_in
from runnerup.records.labels.reading import KEYS, Label
from runnerup.records.traces.rows import Row, message_key
from runnerup.rules.plan import conversation_of
from runnerup.selection import Message, Point, Step, UsageError

_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?")
_WELL_FORMED = re.compile(r"\w{16}|\w{32}")


def key_of(label: Label) -> str:
    """The column that it is matched by."""
    return next((key for key in KEYS if getattr(label, key)), "")


def _conversation_opened_by(message: str) -> str:
    return conversation_of(Step((Message("user", message),), ()))


def _meant_by(label: Label, rows: list[Row]) -> list[Row]:
    """One message may be routed and then answered. A label is for the choice it could settle."""
    if len({row.point for row in rows}) < 2:
        return rows
    named = {name.casefold() for name in names_in(label.expected)}
    points = {row.point for row in rows if named.intersection(map(str.casefold, row.offered))}
    return [row for row in rows if row.point in (points or {Point.TOOL})]


class RowIndex:
    """Only the rows that some label names, since there may be a million others."""

    def __init__(self, labels: Sequence[Label], rows: Sequence[Row]) -> None:
        self._rows = rows
        self._numeric: dict[str, list[str]] = {}
        spans = {label.span_id for label in labels}
        traces = {label.trace_id for label in labels}
        messages = {label.message for label in labels if key_of(label) == "message"}
        keys, openings = (
            set(map(message_key, messages)),
            set(map(_conversation_opened_by, messages)),
        )
        self._found: dict[tuple[str, object], list[Row]] = defaultdict(list)
        for row in rows:
            if row.span_id in spans:
                self._found["span_id", row.span_id].append(row)
            if row.step > 0:
                continue
            if row.trace_id in traces:
                self._found["trace_id", row.trace_id].append(row)
            if row.message_key in keys:
                self._found["message", row.message_key].append(row)
            elif row.message_key is None and row.conversation in openings:
                self._found["opening", row.conversation].append(row)

    def find(self, label: Label) -> list[Row]:
        key = key_of(label)
        if key == "message":
            # With no text, a conversation's hash still gives its opening message away. Its later
            # turns share that hash, but only a replay also gets the same probabilities.
            turns = self._found["opening", _conversation_opened_by(label.message)]
            replays = [row for row in turns if row.probabilities == turns[0].probabilities]
            return _meant_by(label, self._found[key, message_key(label.message)] + replays)
        found = _meant_by(label, self._found[key, getattr(label, key)])
        if not found:
            self._refuse_mangled(label, key)
        key_of_message = message_key(label.message)
        return ([row for row in found if row.message_key == key_of_message] or found)[:1]

    def _refuse_mangled(self, label: Label, key: str) -> None:
        written = getattr(label, key)
        if not _NUMBER.fullmatch(written):
            return
        if key not in self._numeric:
            known = {getattr(row, key) for row in self._rows}
            self._numeric[key] = sorted(filter(_NUMBER.fullmatch, known))
        close = [known for known in self._numeric[key] if _may_become(known, written)]
        if written not in self._numeric[key] and (close or not _WELL_FORMED.fullmatch(written)):
            hint = f"did you mean {close[0]}? " if len(close) == 1 else ""
            raise UsageError(
                f"{label.place}: a spreadsheet seems to have turned the {key} into the number "
                f"{written}; {hint}Format that column as text, and copy the id in again"
            )


def _may_become(identifier: str, number: str) -> bool:
    """Whether a spreadsheet that read the id as a number could have saved it as this one."""
    if _WELL_FORMED.fullmatch(number):  # It keeps 15 digits, and pads with zeros.
        return number[0] != "0" and number == identifier[:15].ljust(len(identifier), "0")
    mantissa, exponent, _ = number.replace(",", ".").partition("e")
    tolerance = 10.0 ** -len(mantissa.partition(".")[2]) if exponent else 1e-14
    return math.isclose(float(identifier), float(number.replace(",", ".")), rel_tol=tolerance)
