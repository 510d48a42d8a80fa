"""Turns cases into the tensors of one step of training."""

import random
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from runnerup.models.local.inputs import Text, tool_text
from runnerup.models.local.run import Run, outline
from training.cases import Case
from training.frozen import FrozenLayers, pack
from training.network import CALL_FLAGS, LAYOUT, SLOTS, TOOL_TOKENS, Packed

MENU_WEIGHTS = (0.7, 0.2, 0.15, 0.3)
"""In the loss: a case's own menu, part of it, other agents' tools, and its own among those."""
_ALIKE = 0.55
"""Another agent's tool whose topic is this near to a case's may well serve it too."""
_SERVES_ANYTHING = re.compile(r"\b(web|internet|online|google|engine|shell|bash|python|terminal)\b")


class Batch(NamedTuple):
    packed: Packed
    states: Tensor
    """The frozen layers' output, packed."""
    order: Tensor
    """Where each text's tokens are in the packed rows."""
    members: Tensor
    said: Tensor
    """Which of the texts are in a conversation."""
    tool_tokens: Tensor
    """The first texts are the tools, and these are their first tokens."""
    slots: Tensor
    flags: Tensor
    calls: Tensor
    offered: Tensor
    right: Tensor
    topics: Tensor
    """Each text's, before training."""


def make_batch(cases: Sequence[Case], frozen: FrozenLayers, draw: random.Random) -> Batch:
    """Each case is also asked with three other menus, which cost no encoding."""
    runs = [Run(case.step) for case in cases]
    distinct = {id(tool): tool for case in cases for tool in case.step.tools}
    described = {key: tool_text(tool) for key, tool in distinct.items()}
    tools = {text: outline(distinct[key]) for key, text in described.items()}
    said = [LAYOUT.texts_of(run.conversation) for run in runs]
    texts = list(dict.fromkeys([*tools, *(text for row in said for text in row if text)]))
    numbers = {text: number for number, text in enumerate(texts)}
    states, topics = zip(*frozen.of(texts), strict=True)
    topics = torch.stack(topics)

    slots = np.zeros((len(cases), SLOTS, len(texts)), np.float32)
    calls = np.zeros((len(cases), len(tools), CALL_FLAGS), np.float32)
    offered = np.zeros((len(MENU_WEIGHTS), len(cases), len(tools)), np.float32)
    right = np.zeros((len(offered), len(cases), len(tools) + 1), bool)
    outlines, menus = list(tools.values()), _Menus(list(tools), topics, draw)
    for row, (case, run) in enumerate(zip(cases, runs, strict=True)):
        for slot, text in enumerate(said[row]):
            if text:
                slots[row, slot, numbers[text]] = 1
        own = {tool.name: numbers[described[id(tool)]] for tool in case.step.tools}
        columns = {tool.name: number for number, tool in enumerate(outlines)} | own
        for flag, names in enumerate(LAYOUT.facts_of_tools(run, outlines)):
            calls[row, [columns[name] for name in names if name in columns], flag] = 1
        wanted = [own[name] for name in case.right if name]
        request = numbers[run.conversation.slots.request]
        for number, menu in enumerate(menus.of(case, list(own.values()), wanted, request)):
            offered[number, row, menu] = 1
            right[number, row, [column for column in wanted if column in menu] or -1] = True
        right[:, row, -1] |= None in case.right

    lengths = list(map(len, states))
    packed, order = pack([[0] * length for length in lengths], [text.kind for text in texts])
    rows = torch.zeros(packed.owners.numel(), LAYOUT.width)
    rows[order] = torch.cat(states).float()
    starts = [0, *accumulate(lengths)]
    tool_tokens = [
        [starts[tool] + n if n < lengths[tool] else -1 for n in range(TOOL_TOKENS)]
        for tool in range(len(tools))
    ]
    is_said = slots.any((0, 1))
    return Batch(
        packed,
        rows.unflatten(0, packed.owners.shape),
        order,
        (packed.owners.flatten()[order] == torch.arange(len(texts))[:, None]).float(),
        torch.from_numpy(is_said),
        torch.tensor(tool_tokens),
        torch.from_numpy(slots[..., is_said]),
        torch.tensor([LAYOUT.facts_of_step(run) for run in runs], dtype=torch.float32),
        *map(torch.from_numpy, (calls, offered, right)),
        topics,
    )


class _Menus:
    """Where a menu lacks the right tool, the answer is "no tool". So nothing else may serve."""

    def __init__(self, tools: list[Text], topics: Tensor, draw: random.Random) -> None:
        self._narrow = [n for n, t in enumerate(tools) if not _SERVES_ANYTHING.search(t[1].lower())]
        self._alike = (topics @ topics[: len(tools)].T > _ALIKE).numpy()
        self._draw = draw

    def of(self, case: Case, own: list[int], wanted: list[int], request: int) -> list[list[int]]:
        alike = self._alike[[request, *wanted]].any(0)
        strangers = [column for column in self._narrow if column not in own and not alike[column]]
        siblings = [column for column in self._narrow if column in own and column not in wanted]
        own = own or self._some(strangers, 8) or [0]
        part = self._with_or_without(wanted, siblings, 3)
        if case.unserved and self._draw.random() < 0.5:
            part = siblings
        foreign = self._with_or_without(wanted, strangers, 16)
        crowd = own + (strangers if wanted else self._some(strangers, 40))
        return [own, part or own, foreign or own, crowd]

    def _with_or_without(self, wanted: list[int], others: list[int], most: int) -> list[int]:
        kept = wanted if self._draw.random() < 0.6 else []
        return kept + (self._some(others, most) if not kept or self._draw.random() < 0.7 else [])

    def _some(self, columns: list[int], most: int) -> list[int]:
        """Small numbers are likelier."""
        return self._draw.sample(columns, min(len(columns), int((most + 1) ** self._draw.random())))
