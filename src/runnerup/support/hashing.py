"""The hash behind conversation, setup and run ids. Files store them, so it must not change."""

import hashlib


def short_hash(text: str, size: int = 8) -> str:
    """`size` bytes, in hexadecimal."""
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()
