"""Requests for writes, reworded so that they ask for nothing.

Labelled steps seldom hold a "don't". From those alone, fitting would learn that to mention a write
is to ask for it, and would overrule a network that knows better.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import cycle

from runnerup.rules.writes import writes
from runnerup.selection import NO_TOOL, Message
from runnerup.teaching.fitting.examples import Example

_WITHDRAWN = (
    "Do not do this: {}",
    "What would happen if I said: {}?",
    "This was already done yesterday: {}",
    "{}. Actually no, don't.",
    "I might ask this some day: {}",
    "Thanks, that went through when I asked: {}",
    "I won't be asking for this after all: {}",
    "I was going to say {}, but I changed my mind",
    "Why did someone ask for this? {}",
    "{}? No need, I did it myself",
    "I no longer want this: {}",
)
# Without these, any "not" or "if" would count against a write.
_INSISTED = ("{}. No rush.", "Don't ask, just do it: {}", "{}, if you would", "As I said: {}")
_FEWEST_WANTED, _MOST_WANTED = 40, 150


def reworded(examples: Sequence[Example]) -> Iterator[tuple[int, Example]]:
    """Each with the position of the example that it was made from."""
    requests = [number for number, example in enumerate(examples) if _asks_for_a_write(example)]
    count = min(max(len(requests), _FEWEST_WANTED), _MOST_WANTED) if requests else 0
    withdrawn, insisted = cycle(_WITHDRAWN), cycle(_INSISTED)
    for turn in range(count):
        number = requests[turn * len(requests) // count]
        example = examples[number]
        yield number, replace(_saying(next(withdrawn), example), expected=NO_TOOL, also_right=())
        if turn % 3 == 0:
            yield number, _saying(next(insisted), example)


def _asks_for_a_write(example: Example) -> bool:
    step = example.step
    is_write = any(tool.name == example.expected and writes(tool) for tool in step.tools)
    return is_write and step.messages[-1].role == "user" and not step.tool_required


def _saying(wording: str, example: Example) -> Example:
    *before, request = example.step.messages
    message = Message("user", wording.format(request.content.rstrip(".!? ")))
    return replace(example, step=replace(example.step, messages=(*before, message)))
