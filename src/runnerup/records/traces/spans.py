"""A span as any container holds it, before a convention makes sense of its attributes."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple, TypedDict, TypeVar

import msgspec

Item = TypeVar("Item")

MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
"""What reading a value of the wrong shape raises."""
_CONTENT_EVENT = "gen_ai.client.inference.operation.details"
_BASE64_ID_LENGTHS = (12, 24)
_EPOCH = datetime.fromtimestamp(0, UTC)
_ERROR = re.compile(r"2|(STATUS_CODE_)?ERROR")


class Event(NamedTuple):
    name: str
    attributes: dict[str, Any]


@dataclass(slots=True, kw_only=True)
class Span:
    name: str
    trace_id: str
    span_id: str
    parent_id: str = ""
    start_ns: int
    end_ns: int
    attributes: dict[str, Any]
    events: Sequence[Event] = ()
    dropped: int | None = None
    """How many attributes were left out at the SDK's limit; `None` if the container hides it."""
    failed: bool = False
    scope: str = ""
    """The instrumentor's name."""
    resource: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not self.span_id or not 0 <= self.start_ns <= self.end_ns < 2**63:
            raise ValueError("a span needs an id and a time")
        for event in self.events:
            if event.name == _CONTENT_EVENT:
                self.attributes = event.attributes | self.attributes


def each_readable(read: Callable[[Any], Item], listed: Iterable[Any]) -> Iterator[Item | None]:
    """`None` for one that cannot be read, so that it costs no other."""
    for item in listed:
        try:
            yield read(item)
        except MALFORMED:
            yield None


def read_id(identifier: str | None) -> str:
    """In lower-case hexadecimal, if it is an OpenTelemetry id."""
    if not identifier:
        return ""
    # Protobuf's own JSON mapping writes ids in base64.
    if len(identifier) in _BASE64_ID_LENGTHS and identifier.endswith("="):
        return base64.b64decode(identifier).hex()
    return identifier.lower().removeprefix("0x")


class Times(TypedDict):
    start_ns: int
    end_ns: int


def read_times(start: object, end: object) -> Times:
    """A span that has not ended lasts no time."""
    start_ns = _nanoseconds(start)
    return {"start_ns": start_ns, "end_ns": max(_nanoseconds(end or 0), start_ns)}


def _nanoseconds(time: Any) -> int:
    if not isinstance(time, str) or time.isdecimal():
        return int(time)
    moment = datetime.fromisoformat(time)
    since_epoch = moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH
    return since_epoch // timedelta(microseconds=1) * 1000


def is_error(status_code: object) -> bool:
    return bool(_ERROR.fullmatch(str(status_code)))


def parse_json(text: str | bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError):
        return json.loads(text)  # Slower, but takes the NaN and lone surrogates that Python writes.


def decoded(value: Any) -> Any:
    """The object or array that a value holds as JSON, even twice over. Otherwise the value."""
    while isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
        try:
            value = parse_json(value)
        except (ValueError, RecursionError):
            break
    return value


def object_in(value: object) -> dict[str, Any]:
    found = decoded(value)
    return found if isinstance(found, dict) else {}
