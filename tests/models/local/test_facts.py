"""The plain facts of a run. Fitted files depend on these staying as they are."""

import json

import pytest

from runnerup.models.local.facts import STEP_FACTS, TOOL_FACTS
from runnerup.models.local.run import Run, outline
from runnerup.selection import Message, Step, Tool, ToolCall


def needing(name, *arguments):
    return Tool(name, "", {"properties": dict.fromkeys(arguments, True), "required": arguments})


TOOLS = (
    needing("find_owner", "email"),
    needing("getOwner", "ownerId"),
    needing("get_pet", "pet_id"),
    needing("list_vets"),
)


def run_of(request, *calls):
    messages = [Message("user", request)]
    for name, arguments, result in calls:
        call = ToolCall(name, json.dumps(arguments))
        messages += [Message("assistant", "", (call,)), Message("tool", result)]
    return Run(Step(tuple(messages), TOOLS))


def tools_that(fact, run):
    return list(TOOL_FACTS[fact](run, list(map(outline, TOOLS))))


FOUND = ("find_owner", {"email": "jo@example.com"}, "ow_731")
OWNER = ("getOwner", {"ownerId": "ow_731"}, '{"since": "2021-04-01", "pets": ["P12", "P13"]}')


def pet(number):
    return ("get_pet", {"pet_id": number}, "A healthy cat")


def test_a_result_supplies_the_tool_that_needs_its_id():
    assert tools_that("newly_supplied", run_of("Are my pets well?", FOUND)) == ["getOwner"]
    assert tools_that("newly_supplied", run_of("Are my pets well?", FOUND, OWNER)) == ["get_pet"]


def test_a_tool_has_an_id_to_try_until_it_has_had_them_all():
    calls = (FOUND, OWNER, pet("P12"))

    assert tools_that("has_id_to_try", run_of("Are my pets well?", *calls)) == ["get_pet"]
    assert tools_that("has_id_to_try", run_of("Are my pets well?", *calls, pet("P13"))) == []


def test_a_call_recorded_without_arguments_may_have_used_any_earlier_id():
    run = run_of("Are my pets well?", FOUND, OWNER, ("get_pet", {}, "A healthy cat"))

    assert tools_that("has_id_to_try", run) == []


def test_a_tool_lacks_an_id_until_someone_gives_one():
    assert tools_that("lacks_id", run_of("How is my cat?")) == ["getOwner", "get_pet"]
    assert tools_that("lacks_id", run_of("How is my cat?", FOUND)) == ["get_pet"]
    assert tools_that("lacks_id", run_of("How is P12?")) == []


@pytest.mark.parametrize(
    ("fact", "true_of", "false_of"),
    [
        ("result_is_error", "Error: no such pet", '{"error": null, "name": "Tib"}'),
        ("result_is_empty", '{"pets": []}', '{"pets": ["P12"]}'),
        ("result_is_only_ids", "P12", "P12 is a healthy cat"),
        ("result_has_unused_id", "See P13", "P12 weighed 4.25 on 2024-03-01"),
    ],
)
def test_facts_of_a_result(fact, true_of, false_of):
    runs = [run_of("Hi", ("get_pet", {"pet_id": "P12"}, text)) for text in (true_of, false_of)]

    assert list(map(STEP_FACTS[fact], runs)) == [True, False]
