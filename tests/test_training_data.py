"""The cases under `training/` are well formed, and what is held out stays so."""

from collections import Counter

import pytest

from training.cases import HELD_OUT, WRITTEN, held_out_cases, read_agents, written_cases

PARTS = ("training", "development", "test")


@pytest.fixture(scope="module")
def cases():
    return [case for part in PARTS for case in written_cases(part)]


def test_every_label_is_an_option(cases):
    every = cases + [c for path in HELD_OUT.glob("*.jsonl") for c in held_out_cases(path.stem)]

    assert [c.conversation for c in every if not set(c.right) <= set(c.step.options)] == []


def test_no_two_agents_share_a_name():
    names = Counter(agent["agent"] for path in WRITTEN.iterdir() for agent in read_agents(path))

    assert [name for name, count in names.items() if count > 1] == []


def test_a_quarter_of_the_cases_are_past_the_opening(cases):
    assert sum(not case.step.is_opening for case in cases) >= len(cases) / 4


def test_no_held_out_agent_has_the_tools_of_a_trained_one():
    trained, *held_out = (
        {tuple((tool.name, tool.description) for tool in c.step.tools) for c in written_cases(part)}
        for part in PARTS
    )

    assert trained.isdisjoint(set.union(*held_out))
