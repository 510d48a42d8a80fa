"""Choosing which messages of a long conversation to keep."""

from collections.abc import Callable, Iterable, Sequence


def request_and_instructions(roles: Sequence[str]) -> list[int]:
    """The positions of the latest user message and of the first system message."""
    asked = [position for position, role in enumerate(roles) if role == "user"][-1:]
    return asked + [position for position, role in enumerate(roles) if role == "system"][:1]


def newest_within(
    budget: int, count: int, size_at: Callable[[int], int], first: Iterable[int]
) -> list[int]:
    """The positions that the budget allows, in order. Those in `first` go before the newest."""
    kept = []
    for position in dict.fromkeys([*first, *range(count - 1, -1, -1)]):
        budget -= size_at(position)
        if budget < 0:
            break
        kept.append(position)
    return sorted(kept)
