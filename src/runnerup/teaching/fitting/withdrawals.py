"""Requests for writes, reworded so that they ask for nothing.

Labelled steps seldom hold a "don't". From those alone, fitting would learn that to mention a write
is to ask for it, and would overrule a network that knows better.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from runnerup.rules.writes import writes
from runnerup.selection import NO_TOOL, Message
from runnerup.teaching.fitting.examples import Example

# Each withdrawal has a twin that still asks, so that only the difference between them is learned.
_WORDINGS = (
    ("Do not do this: {}", "Do this: {}"),
    ("What would happen if I said: {}?", "What I said was: {}"),
    ("This was already done yesterday: {}", "This is due today: {}"),
    ("{}. Actually no, don't.", "{}. Actually yes, do."),
    ("I might ask this some day: {}", "I ask this now, if you would: {}"),
    ("Thanks, that went through when I asked: {}", "Thanks, and put this through: {}"),
    ("I won't be asking for this after all: {}", "I'll be asking for this after all: {}"),
    ("I was going to say {}, but I changed my mind", "I changed my mind, so {}"),
    ("Why did someone ask for this? {}", "Can someone do this? {}"),
    ("{}? No need, I did it myself", "{}. No rush."),
    ("I no longer want this: {}", "Don't ask, I want this: {}"),
    ("Forget about this: {}", "Don't forget this: {}"),
    ("Finished: {}", "Next: {}"),
)
_FEWEST_PAIRS, _MOST_PAIRS = 52, 150


def reworded(examples: Sequence[Example]) -> Iterator[tuple[int, Example]]:
    """Each with the position of the example that it was made from."""
    requests = [number for number, example in enumerate(examples) if _asks_for_a_write(example)]
    count = min(max(len(requests), _FEWEST_PAIRS), _MOST_PAIRS) if requests else 0
    for turn in range(count):
        number = requests[turn * len(requests) // count]
        withdrawn, kept = (_saying(w, examples[number]) for w in _WORDINGS[turn % len(_WORDINGS)])
        yield number, replace(withdrawn, expected=NO_TOOL, also_right=())
        yield number, kept


def _asks_for_a_write(example: Example) -> bool:
    step = example.step
    is_write = any(tool.name == example.expected and writes(tool) for tool in step.tools)
    return is_write and step.messages[-1].role == "user" and not step.tool_required


def _saying(wording: str, example: Example) -> Example:
    *before, request = example.step.messages
    message = Message("user", wording.format(request.content.rstrip(".!? ")))
    return replace(example, step=replace(example.step, messages=(*before, message)))
