"""The gate cannot loop, however a framework rewrites the history."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openinference.instrumentation import using_session

from runnerup.runtime.loop_guard import MOST_FORCES
from tests.conformance.drivers.openai_agents import AgentsChat
from tests.conformance.drivers.sdks import OpenAIChat
from tests.support.shop import MESSAGE, SECOND_STEP, TOOLS
from tests.support.wires import FREE, wire_of

numbers = itertools.count()


def user(text):
    return {"role": "user", "content": text}


def exchange(call):
    made = {"role": "assistant", "content": "", "tool_calls": [call.model_dump()]}
    return [made, {"role": "tool", "content": "Done", "tool_call_id": call.id}]


REWRITES = {
    "kept": lambda history, call: [*history, *exchange(call)],
    "summary and last call": lambda history, call: [
        user(f"So far: {next(numbers)}"),
        *exchange(call),
    ],
    "worker's report": lambda history, call: [*history, user(f"{call.function.name} is done")],
    "report after words": lambda history, call: [
        *history,
        {"role": "assistant", "content": "Delegating"},
        user("The worker is done"),
    ],
    "sliding window": lambda history, call: [
        *exchange(call),
        {"role": "assistant", "content": "Bought"},
        user(f"Not done, try again ({next(numbers)})"),
    ],
    "handoff": lambda history, call: [
        {"role": "system", "content": f"You are agent {next(numbers)}"},
        next(message for message in history if message["role"] == "user"),
    ],
    "dropped": lambda history, call: history,
}
# Nothing in such a history ties it to the run, so only a session can.
TOTAL_SUMMARY = {"summary alone": lambda history, call: [user(f"So far: {next(numbers)}")]}


class Agent:
    """A loop whose chat model, left alone, searches twice and then replies."""

    def __init__(self, chat):
        self.client = OpenAIChat(chat.url).client
        chat.respond = self.respond

    def respond(self, request):
        choice = wire_of(request).choice(request.json)
        if choice == FREE:
            choice = "search" if self.searches < 2 else None
        reply = wire_of(request).reply(request, choice)
        for call in reply.body["choices"][0]["message"].get("tool_calls", ()):
            call["id"] = f"call_{next(numbers)}"
        return reply

    def run(self, history, rewrites):
        """The tools that ran."""
        ran, self.searches = [], 0
        for rewrite in itertools.islice(itertools.cycle(rewrites), 40):
            reply = self.client.chat.completions.create(model="m", messages=history, tools=TOOLS)
            if not (calls := reply.choices[0].message.tool_calls):
                return ran
            ran.append(calls[0].function.name)
            self.searches = ran.count("search")
            history = rewrite(history, calls[0])
        raise AssertionError(f"the run did not end: {ran}")


@pytest.fixture
def agent(chat):
    return Agent(chat)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data(), st.sampled_from(["gate", "verify"]), st.sampled_from([None, "session", "trace"]))
def test_a_run_that_ends_when_observed_ends_when_gated(agent, traced, data, mode, identity):
    known = REWRITES | (TOTAL_SUMMARY if identity == "session" else {})
    names = data.draw(st.lists(st.sampled_from(sorted(known)), min_size=1, max_size=3))
    rewrites = [known[name] for name in names]
    scope = {
        None: nullcontext,
        "session": lambda: using_session("s"),
        "trace": lambda: traced.provider.get_tracer("app").start_as_current_span("run"),
    }[identity]
    traced.start(mode=mode, gate_steps="all")

    with scope():
        ran = agent.run([user(MESSAGE)], rewrites)

    assert ran.count("search") == 2
    assert 1 <= ran.count("buy") <= MOST_FORCES


@pytest.mark.parametrize("name", ["kept", "summary and last call", "worker's report"])
def test_a_tool_runs_once_where_the_history_shows_that_the_run_goes_on(agent, traced, name):
    traced.start(mode="gate", gate_steps="all")

    assert agent.run([user(MESSAGE)], [REWRITES[name]]) == ["buy", "search", "search"]


def test_a_call_in_an_earlier_turn_ties_a_sliding_window_to_its_conversation(agent, traced):
    traced.start(mode="gate")

    assert agent.run([user(MESSAGE)], [REWRITES["sliding window"]]).count("buy") == MOST_FORCES


@pytest.mark.parametrize("scope", [nullcontext, lambda: using_session("s")])
@pytest.mark.parametrize(("tool", "forces"), [("buy", MOST_FORCES), ("check_orders", 5)])
def test_an_answer_restarts_the_count_only_for_a_read(
    agent, decisions, traced, scope, tool, forces
):
    decisions.answer({tool: 0.9}, confidence=0.9)
    traced.start(mode="gate")
    history, first_calls = [], []

    with scope():
        for _ in range(5):
            history.append(user(MESSAGE))
            first_calls.append(agent.run(history, [REWRITES["kept"]])[0])
            history += [*SECOND_STEP[1:], {"role": "assistant", "content": "Bought"}]

    assert first_calls == [tool] * forces + ["search"] * (5 - forces)


@pytest.mark.parametrize("mode", ["gate", "verify"])
def test_one_request_sent_many_times_at_once_is_forced_three_times(chat, traced, mode):
    driver = OpenAIChat(chat.url)
    traced.start(mode=mode)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda _: driver.run(), range(8)))

    assert chat.choices.count("buy") == MOST_FORCES


def test_strangers_under_one_span_or_with_one_greeting_are_each_forced(chat, traced):
    driver = OpenAIChat(chat.url)
    greeting = [user("Hi"), {"role": "assistant", "content": "Hello"}]
    traced.start(mode="gate")

    with traced.provider.get_tracer("app").start_as_current_span("batch"):
        for before, number in itertools.product([[], greeting], range(5)):
            driver.send(model="m", messages=[*before, user(f"Mug {number}")], tools=TOOLS)

    assert chat.choices == ["buy"] * 10


def test_a_workers_reply_does_not_free_its_supervisors_tool(chat, traced):
    driver = OpenAIChat(chat.url)
    traced.start(mode="gate")

    with using_session("s"):
        driver.run()
        driver.send(model="m", messages=SECOND_STEP, tools=TOOLS[:1])
        driver.send(model="m", messages=[user(MESSAGE), user("Bought it")], tools=TOOLS)

    assert traced.values("outcome") == ["forced", "blocked", "already_called"]


def test_the_memory_fades(chat, traced):
    driver = OpenAIChat(chat.url)
    traced.start(mode="gate")
    for _ in range(MOST_FORCES + 1):
        driver.run()
    traced.now += 901

    driver.run()

    assert traced.values("outcome")[-3:] == ["forced", "already_called", "forced"]


def test_handoffs_that_drop_the_history_are_forced_once_per_run(chat, decisions, traced):
    agents = pytest.importorskip("agents")
    from agents.extensions.handoff_filters import remove_all_tools

    desk = AgentsChat(chat.url).agent(name="Desk")
    desk.handoffs = [agents.handoff(desk, input_filter=remove_all_tools)]
    decisions.answer({"transfer_to_desk": 0.9}, confidence=0.9)
    chat.pick = None
    traced.start(mode="gate")

    for _ in range(2):
        asyncio.run(agents.Runner.run(desk, MESSAGE))

    assert chat.choices == ["transfer_to_desk", FREE] * 2


def test_an_application_that_stops_reading_at_the_call_is_forced_once(chat, traced):
    driver = OpenAIChat(chat.url)
    traced.start(mode="gate")

    for history in ([user(MESSAGE)], [user(MESSAGE), user("Bought it")]):
        with driver.send(model="m", messages=history, tools=TOOLS, stream=True) as stream:
            next(stream)

    assert chat.choices == ["buy", FREE]


def test_a_supervisor_that_keeps_its_state_in_its_instructions_ends(chat, traced):
    driver = OpenAIChat(chat.url)
    traced.start(mode="gate")

    for number in range(MOST_FORCES + 1):
        state = {"role": "system", "content": f"Workers so far: {number}"}
        driver.send(model="m", messages=[state, user(MESSAGE)], tools=TOOLS)
        driver.send(model="m", messages=SECOND_STEP, tools=TOOLS[:1])

    assert chat.choices.count("buy") == MOST_FORCES


def test_users_who_open_alike_are_each_forced(chat, traced):
    driver = OpenAIChat(chat.url)
    traced.start(mode="gate")

    for name in ("Ann", "Bo"):
        instructions = {"role": "system", "content": f"The customer is {name}"}
        driver.send(model="m", messages=[instructions, user(MESSAGE)], tools=TOOLS)

    assert chat.choices == ["buy", "buy"]
