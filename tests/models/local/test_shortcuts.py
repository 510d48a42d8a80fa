"""Pairs that differ in one thing, each of which an earlier generation failed to tell apart."""

import json

import pytest

import runnerup
from tests.support.kennel import talk, tool

pytestmark = pytest.mark.usefixtures("encoder_files")

FIND = tool("find_passenger", "Find a passenger's id from their email.", email="string")
PROFILE = tool("get_passenger", "Get a passenger's profile and trips.", passenger_id="string")
CANCEL = tool("cancel_trip", "Cancel a ferry trip.", trip_id="string")
FERRIES = [FIND, PROFILE, CANCEL]


def called(name, result, **arguments):
    call = {"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": result}]


def choice(messages, tools):
    return runnerup.decide(messages, tools).choice


@pytest.mark.parametrize(
    ("text", "server"),
    [
        ("Who won the 2018 World Cup?", tool("web_search", "Search the web.", query="string")),
        ("How do I make lasagne?", tool("find_recipe", "Find a recipe.", dish="string")),
        ("Say thank you in Welsh", tool("translate", "Translate a text.", text="string")),
    ],
)
def test_whether_a_topic_needs_a_tool_depends_on_the_menu(text, server):
    assert choice(talk(text), FERRIES) is None
    assert choice(talk(text), [*FERRIES, server]) == server["function"]["name"]


def test_it_looks_first_only_for_a_tool_that_needs_an_id():
    listing = tool("list_timers", "List the running timers.")
    every = tool("delete_timers", "Delete timers.")
    one = tool("delete_timer", "Delete a timer.", timer_id="string")

    assert choice(talk("Delete all my timers"), [listing, every]) == "delete_timers"
    assert choice(talk("Delete all my timers"), [listing, one]) == "list_timers"


def test_it_goes_on_after_a_result_that_only_supplies_the_next_argument():
    asked = talk("Which trips do I have? I'm jo@example.com")
    found = asked + called("find_passenger", "P5521", email="jo@example.com")
    answered = found + called("get_passenger", '{"trips": ["Oban, 3 May"]}', passenger_id="P5521")

    assert choice(found, FERRIES) == "get_passenger"
    assert choice(answered, FERRIES) is None


@pytest.mark.parametrize(
    "text",
    [
        "I decided not to cancel trip 1002",
        "What would happen if I cancelled trip 1002?",
        "I cancelled trip 1002 last week",
    ],
)
def test_a_write_that_is_only_spoken_of_is_not_picked(text):
    assert choice(talk("I decided to cancel trip 1002"), FERRIES) == "cancel_trip"
    assert choice(talk(text), FERRIES) != "cancel_trip"


def test_jargon_gets_a_decision_and_no_warning(caplog):
    tools = [*FERRIES, tool("debug_webhook", "Diagnose a failing webhook.")]

    decision = runnerup.decide(talk("debug webhook oauth timeout"), tools)

    assert (decision.choice, caplog.messages) == ("debug_webhook", [])
    assert decision.confidence > 0.3
