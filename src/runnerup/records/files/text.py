"""Turning the files that people save into text."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from runnerup.records.files.disk import read_whole
from runnerup.selection import UsageError

# Left to try every code page, charset_normalizer 3 misreads short Western text such as "It's £5".
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp932", "cp1251", "utf_16_le", "utf_16_be"]
_ACCEPT_ANY_MESS = 100


def guess_encoding(data: bytes) -> str | None:
    """UTF-8 if it is valid; else the cleanest reading, and at a tie the commoner encoding."""
    from charset_normalizer import from_bytes

    readings = from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=_ACCEPT_ANY_MESS, preemptive_behaviour=False
    )
    ranked = [
        (name != "utf_8", reading.chaos, _ENCODINGS.index(name), name)
        for reading in readings
        for name in reading.could_be_from_charset
    ]
    return min(ranked)[-1] if ranked else None


@dataclass(frozen=True, slots=True)
class Decoder:
    encoding: str | None = None
    """`--encoding`, which overrules the guess."""
    warn: Callable[[str], object] = lambda _: None

    def read(self, path: str | Path) -> str:
        data = read_whole(path)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise UsageError(f"{path} is a workbook; save it as CSV")
        encoding = self.encoding or guess_encoding(data) or "utf-8"
        try:
            text = data.decode(encoding)
        except UnicodeError:
            raise UsageError(f"{path} is not {encoding} text; name its --encoding") from None
        if not (self.encoding or encoding.startswith("utf")):
            self.warn(
                f"{path} is not Unicode, and was read as {encoding}. If not, give --encoding."
            )
        return text.removeprefix("\ufeff")
