"""JSON lines that are written as work is done, so that an interrupted command can resume."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, TypeVar

from runnerup.formats.fields import to_json
from runnerup.selection import UsageError

Item = TypeVar("Item")


def lines_of(values: Iterable[object]) -> bytes:
    return "".join(f"{to_json(value)}\n" for value in values).encode()


def append(file: IO[bytes], values: Iterable[object]) -> None:
    """Returns once the lines are on disk."""
    file.write(lines_of(values))
    file.flush()
    os.fsync(file.fileno())


def read_lines(
    text: str, parse: Callable[[Any], Item], first_key: str, path: object, what: str
) -> Iterator[Item]:
    """Skips a last line of ours that a crash cut off. Any other bad line is not `what`."""
    lines, opening = text.split("\n"), f'{{"{first_key}"'
    for number, line in enumerate(map(str.strip, lines), 1):
        try:
            if line:
                yield parse(json.loads(line))
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
        except (ValueError, LookupError, TypeError):
            if number < len(lines) or not _is_cut_off(line, opening):
                raise UsageError(f"{path} line {number} is not {what}") from None


def _is_cut_off(line: str, opening: str) -> bool:
    """A line that holds a whole object was edited, and to skip it would lose it."""
    try:
        json.JSONDecoder().raw_decode(line)
    except ValueError:
        return opening.startswith(line[: len(opening)])
    return False
