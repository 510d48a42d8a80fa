"""A run keeps its `step` and its `conversation`, wherever its history is and however it is cut."""

import asyncio
import itertools
import json

import pytest

from runnerup.rules.plan import conversation_of
from runnerup.runtime import continuity
from runnerup.selection import Message, Step
from runnerup.support.hashing import short_hash
from tests.conformance.drivers.langchain import LangChainResponses
from tests.conformance.drivers.openai_agents import AgentsResponses
from tests.conformance.drivers.sdks import FLAT_TOOLS, Anthropic, OpenAIChat, OpenAIResponses
from tests.support import wires
from tests.support.rewriting import replacing, rewrite_replies
from tests.support.shop import FUNCTIONS, MESSAGE, TOOLS
from tests.support.wires import FREE

USERS = (MESSAGE, "Where is my order?")


@pytest.fixture
def three_steps(chat, monkeypatch):
    """Each run calls two tools and then replies. Every id is new."""
    numbers, usual = itertools.count(1), chat.respond
    for wire in (wires.OpenAIChat, wires.OpenAIResponses, wires.Anthropic):
        monkeypatch.setattr(wire, "has_result", lambda self, body: False)

    def respond(request):
        number = next(numbers)
        chat.pick = (None, "search", "check_orders")[number % 3]
        return usual(request)

    chat.respond = respond
    rewrite_replies(chat, lambda event: replacing(('_1"', f'_{len(chat.requests)}"'))(event))


def result_for(call_id):
    return [{"type": "function_call_output", "call_id": call_id, "output": "ok"}]


def by_previous_response(url, said):
    driver, previous = OpenAIResponses(url), {}
    for _ in range(3):
        *_, last = driver.send(model="m", input=said, tools=FLAT_TOOLS, stream=True, **previous)
        previous = {"previous_response_id": last.response.id}
        said = result_for(getattr(last.response.output[0], "call_id", ""))


def by_stored_conversation(url, said):
    driver, conversation = OpenAIResponses(url), short_hash(said)
    for _ in range(3):
        response = driver.send(model="m", input=said, tools=FLAT_TOOLS, conversation=conversation)
        said = result_for(getattr(response.output[0], "call_id", ""))


def by_agents(url, said):
    from agents import Runner

    asyncio.run(Runner.run(AgentsResponses(url).agent(), said, auto_previous_response_id=True))


def by_langchain(url, said):
    model, previous = LangChainResponses(url).bound(), {}
    for _ in range(3):
        reply = model.invoke(said, **previous)
        previous = {"previous_response_id": reply.response_metadata["id"]}
        said = [
            {"role": "tool", "content": "ok", "tool_call_id": c["id"]} for c in reply.tool_calls
        ]


def by_tool_runner(url, said, stream=False):
    from anthropic import beta_tool

    Anthropic(url).client.beta.messages.tool_runner(
        model="claude-haiku-4-5",
        max_tokens=99,
        tools=[beta_tool(function) for function in FUNCTIONS],
        messages=[{"role": "user", "content": said}],
        stream=stream,
    ).until_done()


def by_streamed_tool_runner(url, said):
    by_tool_runner(url, said, stream=True)


@pytest.mark.usefixtures("three_steps")
@pytest.mark.parametrize(
    "run",
    [
        *(by_previous_response, by_stored_conversation, by_agents, by_langchain),
        *(by_tool_runner, by_streamed_tool_runner),
    ],
)
def test_a_history_that_the_server_holds(run, chat, decisions, traced):
    traced.start(mode="gate", gate_steps="all", threshold=0.99)

    for said in USERS:
        run(chat.url, said)

    first, second = traced.values("conversation")[::3]
    assert traced.values("step") == [0, 1, 2] * 2
    assert traced.values("conversation") == [first] * 3 + [second] * 3
    assert first != second
    assert set(traced.values("blocked_by")[1:3]) == {"unsupported"}
    assert sum(MESSAGE in json.dumps(request.json) for request in decisions.requests) == 3
    assert chat.choices == [FREE] * 6


@pytest.mark.usefixtures("three_steps")
def test_a_run_is_sampled_whole_or_not_at_all(chat, traced):
    traced.start(sample_rate=0.5)

    for number in range(8):
        by_previous_response(chat.url, f"Request {number}")

    steps = traced.values("step")
    assert 0 < len(steps) < 24
    assert steps == [0, 1, 2] * (len(steps) // 3)


def test_a_follow_up_stays_in_its_conversation_and_opens_a_turn(chat, traced):
    driver = OpenAIResponses(chat.url)
    traced.start(capture_content=True)

    first = driver.send(model="m", input=MESSAGE, tools=FLAT_TOOLS)
    driver.send(model="m", input="Yes", tools=FLAT_TOOLS, previous_response_id=first.id)

    assert traced.values("step") == [0, 0]
    assert traced.values("conversation") == [short_hash(MESSAGE)] * 2


def test_runs_that_began_in_another_process_share_no_conversation(chat, traced):
    driver = OpenAIResponses(chat.url)
    traced.start()

    for previous in ("resp_a", "resp_b"):
        said = result_for("call_0")
        driver.send(model="m", input=said, tools=FLAT_TOOLS, previous_response_id=previous)

    assert len(set(traced.values("conversation"))) == 2


@pytest.mark.usefixtures("three_steps")
def test_old_turns_are_forgotten(chat, traced, monkeypatch):
    monkeypatch.setattr(continuity, "_MAX_BYTES", 600)
    driver = OpenAIResponses(chat.url)
    traced.start()

    replies = [driver.send(model="m", input=said, tools=FLAT_TOOLS) for said in USERS]
    driver.send(model="m", input="Yes", tools=FLAT_TOOLS, previous_response_id=replies[0].id)

    assert len(set(traced.values("conversation"))) == 3


CUTS = {
    "a window": lambda history: history[-2:],
    "a summary": lambda history: [{"role": "user", "content": f"{len(history)}"}, *history[-2:]],
    "no user": lambda history: [{**history[0], "role": "system"}, *history[1:]],
}


@pytest.mark.usefixtures("three_steps")
@pytest.mark.parametrize("name", CUTS)
def test_a_history_that_loses_the_users_words(name, chat, traced):
    driver = OpenAIChat(chat.url)
    traced.start()

    for said in USERS:
        history = [{"role": "user", "content": said}]
        for step in range(3):
            sent = CUTS[name](history) if step or name == "no user" else history
            reply = driver.send(model="m", messages=sent, tools=TOOLS).choices[0].message
            results = [
                {"role": "tool", "content": "ok", "tool_call_id": call.id}
                for call in reply.tool_calls or ()
            ]
            history = [*history, reply.to_dict(), *results]

    first, second = traced.values("conversation")[::3]
    assert traced.values("conversation") == [first] * 3 + [second] * 3
    assert first != second


def test_call_ids_that_repeat_do_not_join_two_users(chat, traced):
    driver = OpenAIChat(chat.url)
    traced.start(capture_content=True)
    histories = [[{"role": "user", "content": said}] for said in USERS]

    for history in histories:
        reply = driver.send(model="m", messages=history, tools=TOOLS).choices[0].message
        history += [reply.to_dict(), {"role": "tool", "content": "ok", "tool_call_id": "call_1"}]
    for history in histories:
        driver.send(model="m", messages=history, tools=TOOLS)

    assert traced.values("conversation") == [short_hash(said) for said in USERS] * 2


def test_an_ordinary_conversation_is_still_named_by_its_opening():
    roles = ("system", "assistant", "user", "assistant", "user")
    step = Step(tuple(Message(role, f"text {n}") for n, role in enumerate(roles)), ())

    assert conversation_of(step) == short_hash("text 1\ntext 2")
