"""Chooses the cases of each step of training, and varies them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runnerup.selection import Message, Tool
from training.cases import Case

PUBLIC_MIX = {
    "sgd": (3, 1),
    "star": (2, 1),
    "api_bank": (2, 1),
    "glaive": (3, 3),
    "seal_tools": (2, 2),
    "toolbench": (1, 2),
    "clinc": (4, 1),
    "banking77": (2, 1),
}
"""How often each set is drawn, and how many of its dialogues or sets of openings at once."""
_SEEN_TWICE = ("openings", "plain")
"""Most files are terser than real users are. These are not, and other languages are scarce."""
_WRITTEN_GROUPS, _GROUP_CASES, _MOST_TOOLS, _PUBLIC_DRAWS = 2, 22, 14, 2
_PASTED, _GREETED, _NO_SCHEMA, _NAME_ONLY = 0.02, 0.03, 0.1, 0.04
_GREETINGS = (("Hi", "Hello! How can I help?"), ("hello there", "Hi, what can I do for you today?"))
_HEADINGS = ("", "", "Context:\n", "Here is my note. ", "Forwarded message:\n", "Background: ")


def steps(
    written: Sequence[Case], public: Sequence[Case], draw: random.Random
) -> Iterator[list[Case]]:
    """Endless. Each step has parts of two written agents, and a few public conversations."""
    by_source = defaultdict(list)
    for agent in _grouped(public, "source", "agent"):
        only_openings = all(case.step.is_opening for case in agent)
        by_source[agent[0].source] += [agent] if only_openings else _grouped(agent, "conversation")
    agents = _grouped(written, "agent")
    agents += [a for a in agents if a[0].source in _SEEN_TWICE or a[0].language != "en"]
    prose = [m.content for c in written for m in c.step.messages[-2:] if m.role == "assistant"]
    prose = [text for text in prose if text.endswith(".") and text.isascii()]
    while True:
        groups = [group for agent in agents for group in _split(agent, draw)]
        draw.shuffle(groups)
        while len(groups) >= _WRITTEN_GROUPS:
            cases = [c for _ in range(_WRITTEN_GROUPS) for c in _varied(groups.pop(), prose, draw)]
            weights = [weight for weight, _ in PUBLIC_MIX.values()]
            for source in draw.choices(list(PUBLIC_MIX), weights, k=_PUBLIC_DRAWS):
                for conversation in draw.sample(by_source[source], PUBLIC_MIX[source][1]):
                    cases += conversation[:12]
            yield cases


def _grouped(cases: Sequence[Case], *fields: str) -> list[list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[tuple(getattr(case, field) for field in fields)].append(case)
    return list(groups.values())


def _split(agent: list[Case], draw: random.Random) -> list[list[Case]]:
    """A conversation stays whole, since its cases share their texts."""
    conversations = _grouped(agent, "conversation")
    draw.shuffle(conversations)
    groups = [[] for _ in range(max(1, round(len(agent) / _GROUP_CASES)))]
    for conversation in sorted(conversations, key=len, reverse=True):
        min(groups, key=len).extend(conversation)
    return groups


def _varied(group: list[Case], prose: list[str], draw: random.Random) -> list[Case]:
    tools = list(group[0].step.tools)
    needed = {name for case in group for name in case.right}
    spare = [tool for tool in tools if tool.name not in needed]
    dropped = draw.sample(spare, min(max(len(spare) - 3, 0), max(len(tools) - _MOST_TOOLS, 0)))
    tools = [tool for tool in tools if tool not in dropped]
    chance = draw.random()
    if chance < _NAME_ONLY:
        tools = [Tool(tool.name) for tool in tools]
    elif chance < _NAME_ONLY + _NO_SCHEMA:
        tools = [Tool(tool.name, tool.description) for tool in tools]
    varied = []
    for case in group:
        messages, chance = case.step.messages, draw.random()
        if case.step.is_opening and chance < _PASTED:
            messages = (Message("user", _with_context(case, tools, prose, draw)),)
        elif case.step.is_opening and chance < _PASTED + _GREETED:
            user, reply = draw.choice(_GREETINGS)
            messages = (Message("user", user), Message("assistant", reply), messages[-1])
        varied.append(case._replace(step=replace(case.step, messages=messages, tools=tuple(tools))))
    return varied


def _with_context(case: Case, tools: list[Tool], prose: list[str], draw: random.Random) -> str:
    """The request before or after a pasted text, which is often about another of the tools."""
    sentences = draw.sample(prose, draw.randint(4, 9))
    if draw.random() < 0.5:
        topic = draw.choice(tools).description.partition(" ")[2]
        sentences = [f"The {topic}" if draw.random() < 0.5 else text for text in sentences]
    context, request = draw.choice(_HEADINGS) + " ".join(sentences), case.step.user_text
    if draw.random() < 0.3:
        return f"{request}\n\n{context}"
    return context + draw.choice((" ", "\n\n", "\n\nQuestion: ")) + request
