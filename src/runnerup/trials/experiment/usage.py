"""A run's tokens, and their price in genai-prices' bundled list. `None` means unknown."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from runnerup.records.experiment_results import Selection
from runnerup.telemetry import names


class Usage(NamedTuple):
    tokens: float | None
    cost: float | None
    """In US dollars."""


class _Call(NamedTuple):
    model: str
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


def has_prices() -> bool:
    return find_spec("genai_prices") is not None


def total(values: Iterable[float | None]) -> float | None:
    listed = list(values)
    known = [value for value in listed if value is not None]
    return sum(known) if len(known) == len(listed) else None


def chat_usage(selections: Iterable[Selection]) -> Usage:
    """A chat call that failed is taken to have cost nothing."""
    return _usage(
        _Call(
            selection["attributes"].get(names.CHAT_MODEL, ""),
            selection["chat_input_tokens"],
            selection["chat_output_tokens"],
            selection.get("chat_cache_read_tokens", 0),
            selection.get("chat_cache_write_tokens", 0),
        )
        for selection in selections
        if names.CALLED in selection["attributes"]
    )


def decision_usage(selections: Iterable[Selection]) -> Usage:
    """The embedded model is free, and so is a Python one that reports no tokens."""
    calls = []
    for attributes in (selection["attributes"] for selection in selections):
        system, tokens = attributes[names.SYSTEM], attributes.get(names.INPUT_TOKENS)
        is_free = system == "runnerup" or (system == "python" and tokens is None)
        if names.CHOICE in attributes and not is_free:
            model = attributes[names.MODEL_NAME]
            calls.append(_Call(model, tokens, attributes.get(names.OUTPUT_TOKENS)))
    return _usage(calls)


def _usage(calls: Iterable[_Call]) -> Usage:
    listed = list(calls)
    if any(call.input_tokens is None for call in listed):
        return Usage(None, None)
    tokens = sum((call.input_tokens or 0) + (call.output_tokens or 0) for call in listed)
    return Usage(tokens, total(map(_price, listed)))


@cache
def _price(call: _Call) -> float | None:
    if not has_prices():
        return None
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=call.input_tokens,
        output_tokens=call.output_tokens,
        cache_read_tokens=call.cache_read_tokens,
        cache_write_tokens=call.cache_write_tokens,
    )
    # Routers and Gemini's client put a prefix before the name.
    for name in (call.model, call.model.rpartition("/")[2]):
        try:
            return float(genai_prices.calc_price(usage, name).total_price)
        except LookupError:
            continue
        except ValueError:  # A gateway has counted more cached tokens than input tokens.
            break
    return None
