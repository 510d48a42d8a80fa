"""Turning the files that people save into text."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runnerup.records.files.compressed import read_whole
from runnerup.selection import UsageError

JSON_START = re.compile(r'\s*(```\w*\s*)?(\[\s*)?\{\s*["}]')
# Left to judge how the text looks, charset_normalizer 3 misreads "€20", and rejects "It's £5".
_BY_VALIDITY: dict[str, Any] = {
    "steps": 1,
    "chunk_size": 1,
    "threshold": 100,
    "preemptive_behaviour": False,
}
_BYTE_ORDER_MARKS = (b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")


@dataclass(frozen=True, slots=True)
class Decoder:
    encoding: str | None = None
    """`--encoding`, for files with no byte-order mark."""
    warn: Callable[[str], object] = lambda _: None

    def _encoding_of(self, data: bytes) -> str:
        """Unicode wherever the bytes are valid as that, and otherwise Windows-1252."""
        from charset_normalizer import from_bytes

        if self.encoding and not data.startswith(_BYTE_ORDER_MARKS):
            return self.encoding
        unicode = json.detect_encoding(data).removesuffix("-sig")
        best = from_bytes(data, cp_isolation=[unicode, "cp1252"], **_BY_VALIDITY).best()
        return best.encoding if best else unicode

    def read(self, path: str | Path) -> str:
        data = read_whole(path)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise UsageError(f"{path} is a workbook; save it as CSV")
        encoding = self._encoding_of(data)
        try:
            text = data.decode(encoding).removeprefix("\ufeff")
        except UnicodeError:
            raise UsageError(f"{path} is not {encoding} text; name its --encoding") from None
        if encoding.startswith("utf") or encoding == self.encoding:
            return text
        if JSON_START.match(text):
            raise UsageError(f"{path} is JSON, but not UTF-8; save it so, or name its --encoding")
        self.warn(f"{path} is not Unicode, and was read as {encoding}. If not, give --encoding.")
        return text
