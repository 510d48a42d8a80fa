"""A chat call's token counts, in each provider's and framework's spelling."""

from __future__ import annotations

from typing import NamedTuple

from runnerup.formats.fields import get


class Tokens(NamedTuple):
    input: int | None
    """Those read from a prompt cache, or written to one, included."""
    output: int | None
    cache_read: int
    cache_write: int


def read_usage(usage: object) -> Tokens:
    output = get(usage, "output_tokens", "completion_tokens")
    prompt = get(usage, "prompt_tokens")
    read, written = get(usage, "cache_read_input_tokens"), get(usage, "cache_creation_input_tokens")
    if read or written:
        # Anthropic's `input_tokens` leaves these out. A gateway's `prompt_tokens` holds them.
        read, written = read or 0, written or 0
        whole = prompt or (get(usage, "input_tokens") or 0) + read + written
        return Tokens(whole, output, read, written)
    if by_kind := get(usage, "input_token_details"):  # LangChain, which may prefix a service tier.
        read = sum(n or 0 for kind, n in by_kind.items() if kind.endswith("cache_read"))
        written = sum(n or 0 for kind, n in by_kind.items() if kind.startswith("ephemeral_"))
        written = written or sum(n or 0 for k, n in by_kind.items() if k.endswith("cache_creation"))
    else:
        details = get(usage, "prompt_tokens_details", "input_tokens_details") or usage
        read = get(details, "cached_tokens", "cache_read_tokens")
        written = get(details, "cache_write_tokens")
    return Tokens(get(usage, "input_tokens") or prompt, output, read or 0, written or 0)
