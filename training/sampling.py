"""Chooses the cases of each step of training."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence

from runnerup.selection import Tool
from training.cases import Case
from training.variations import varied

MIX = {
    **dict.fromkeys(("commerce", "life", "services", "software", "work", "functions"), (4.5, 1)),
    "openings": (7, 1),
    "plain": (3, 1),
    "general": (10, 1),
    "developer": (7, 1),
    "catalogues": (4, 1),
    "desks": (4, 1),
    "pairs": (12, 1),
    "chains": (10, 1),
    "languages": (6, 2),
    "other_languages": (8, 1),
    "mcp_registry": (4, 1),
    "clinc": (6, 1),
    "banking77": (2, 1),
    "state_bench": (4, 1),
    "taskmaster": (1, 1),
    "nestful": (1.5, 2),
    "seal_tools": (2, 3),
    "toolbench": (1, 3),
    "glaive": (2, 4),
    "api_bank": (1.5, 2),
    "sgd": (1.5, 1),
    "star": (1.5, 1),
}
"""How often each source is drawn, and how many of its agents at once."""
_ALWAYS_ANSWER = ("sgd", "star", "glaive", "api_bank")
"""After a result, these nearly always answer. Real agents go on half the time, so few are kept."""
_ANSWERS_KEPT = 0.3
_DRAWS, _GROUP_CASES, _MOST_TOOLS, _FEWEST_SPARE_TOOLS = 4, 16, 16, 6


class Sampler:
    def __init__(self, cases: Sequence[Case]) -> None:
        self._agents = defaultdict(list)
        for agent in _grouped(cases, "source", "agent"):
            self._agents[agent[0].source].append(_grouped(agent, "conversation"))
        replies = {m.content for c in cases for m in c.step.messages[-2:] if m.role == "assistant"}
        self._prose = sorted(t for t in replies if t.endswith(".") and t.isascii() and len(t) < 99)

    def step(self, draw: random.Random) -> list[Case]:
        sources, cases = sorted(self._agents), []
        for source in draw.choices(sources, [MIX[name][0] for name in sources], k=_DRAWS):
            for conversations in draw.sample(self._agents[source], MIX[source][1]):
                group = _some_cases(conversations, draw)
                cases += varied(group, _some_tools(group, draw), self._prose, draw)
        return [case for case in cases if not _is_easy(case) or draw.random() < _ANSWERS_KEPT]


def _grouped(cases: Iterable[Case], *fields: str) -> list[list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[tuple(getattr(case, field) for field in fields)].append(case)
    return list(groups.values())


def _some_cases(conversations: list[list[Case]], draw: random.Random) -> list[Case]:
    """A conversation stays whole, since its cases share their texts."""
    group = []
    for conversation in draw.sample(conversations, len(conversations)):
        if len(group) < _GROUP_CASES - len(conversation) / 2 or not group:
            group += conversation
    return group


def _some_tools(group: list[Case], draw: random.Random) -> list[Tool]:
    needed = {name for case in group for name in case.right}
    spare = [tool.name for tool in group[0].step.tools if tool.name not in needed]
    count = min(len(spare), max(_MOST_TOOLS - len(needed), _FEWEST_SPARE_TOOLS))
    kept = needed.union(draw.sample(spare, count))
    return [tool for tool in group[0].step.tools if tool.name in kept]


def _is_easy(case: Case) -> bool:
    after_result = case.step.messages[-1].role == "tool"
    return case.source in _ALWAYS_ANSWER and after_result and case.right == (None,)
