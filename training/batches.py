"""Turns cases into the tensors of one step of training."""

import random
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from runnerup.models.local.inputs import (
    Text,
    clip,
    read_conversation,
    tool_text,
)
from training.cases import Case
from training.network import CALL_FLAGS, LAYOUT, SLOTS, TOOL_TOKENS, Packed

MENU_WEIGHTS = (1.0, 0.25, 0.25)
"""In the loss: a case's own menu, a few of its own tools, and tools of other agents."""
_SHORTEST_ROW, _ROWS_MULTIPLE = 64, 16


class Batch(NamedTuple):
    packed: Packed
    order: Tensor
    """Where each text's tokens are in the packed rows."""
    members: Tensor
    tools: Tensor
    tool_tokens: Tensor
    slots: Tensor
    flags: Tensor
    calls: Tensor
    offered: Tensor
    right: Tensor
    encoded: list[list[int]]


def make_batch(cases: Sequence[Case], tokenize, draw: random.Random) -> Batch:
    """Each case is also asked with two other menus, which cost no encoding."""
    conversations = [read_conversation(case.step) for case in cases]
    described = {id(tool): tool for case in cases for tool in case.step.tools}
    described = {key: tool_text(tool) for key, tool in described.items()}
    numbers: dict[Text, int] = {}
    menus = [
        {t.name: numbers.setdefault(described[id(t)], len(numbers)) for t in case.step.tools}
        for case in cases
    ]
    tools = len(numbers)
    filled = [
        (row, slot, numbers.setdefault(text, len(numbers)))
        for row, conversation in enumerate(conversations)
        for slot, text in enumerate(LAYOUT.texts_of(conversation))
        if text
    ]
    slots = np.zeros((len(cases), SLOTS, len(numbers)), np.float32)
    slots[tuple(zip(*filled, strict=True))] = 1

    calls = np.zeros((len(cases), tools, CALL_FLAGS), np.float32)
    offered = np.zeros((len(MENU_WEIGHTS), len(cases), tools), np.float32)
    right = np.zeros((len(offered), len(cases), tools + 1), bool)
    for row, (case, menu) in enumerate(zip(cases, menus, strict=True)):
        for flag, names in enumerate(LAYOUT.facts_of_tools(conversations[row], case.step.tools)):
            calls[row, [menu[name] for name in names if name in menu], flag] = 1
        own, wanted = list(menu.values()), [menu[name] for name in case.right if name]
        for number, columns in enumerate(_menus(own, wanted, tools, draw)):
            offered[number, row, columns] = 1
            right[number, row, [column for column in wanted if column in columns] or -1] = True

    encoded = [clip(tokenize(text.content), text.kind) for text in numbers]
    packed, order = pack(encoded, [text.kind for text in numbers])
    starts = [0, *accumulate(map(len, encoded))]
    tool_tokens = [
        [starts[tool] + n if n < len(encoded[tool]) else -1 for n in range(TOOL_TOKENS)]
        for tool in range(tools)
    ]
    members = packed.owners.flatten()[order] == torch.arange(len(encoded))[:, None]
    return Batch(
        packed,
        order,
        members.float(),
        torch.arange(tools),
        torch.tensor(tool_tokens),
        torch.from_numpy(slots),
        torch.tensor([LAYOUT.facts_of_step(each) for each in conversations], dtype=torch.float32),
        *map(torch.from_numpy, (calls, offered, right)),
        encoded,
    )


def _menus(own: list[int], wanted: list[int], tools: int, draw: random.Random) -> list[list[int]]:
    """Where a menu lacks the right tool, the answer becomes "no tool"."""
    strangers = [column for column in range(tools) if column not in own]
    menus = [own or _some(strangers, 8, draw)]
    for others, most in (([c for c in own if c not in wanted], 3), (strangers, 16)):
        kept = wanted if draw.random() < 0.6 else []
        added = _some(others, most, draw) if not kept or draw.random() < 0.7 else []
        menus.append(kept + added or menus[0])
    return menus


def _some(columns: list[int], most: int, draw: random.Random) -> list[int]:
    """Small numbers are likelier."""
    return draw.sample(columns, min(len(columns), int((most + 1) ** draw.random())))


def pack(encoded: list[list[int]], kinds: list[int]) -> tuple[Packed, Tensor]:
    width = max(_SHORTEST_ROW, -(-max(map(len, encoded)) // _ROWS_MULTIPLE) * _ROWS_MULTIPLE)
    used: list[int] = []
    starts = {}
    for number in sorted(range(len(encoded)), key=lambda n: -len(encoded[n])):
        size = len(encoded[number])
        row = next((n for n, taken in enumerate(used) if taken + size <= width), len(used))
        if row == len(used):
            used.append(0)
        starts[number] = row * width + used[row]
        used[row] += size
    table = np.zeros((len(Packed._fields), len(used) * width), np.int64)
    table[-1] = -1
    order = []
    for number, tokens in enumerate(encoded):
        places = range(starts[number], starts[number] + len(tokens))
        for field, value in enumerate((tokens, range(len(tokens)), kinds[number], number)):
            table[field, places.start : places.stop] = value
        order += places
    return Packed(*torch.from_numpy(table).unflatten(1, (-1, width))), torch.tensor(order)
