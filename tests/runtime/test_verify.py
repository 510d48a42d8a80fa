"""What verify mode holds back, repeats and leaves alone."""

import json
import threading

import pytest

from runnerup.telemetry import emitter
from tests.conformance.drivers.langchain import LangChainAnthropic, LangChainOpenAI, Query
from tests.conformance.drivers.litellm import LiteLLMOpenAI
from tests.conformance.drivers.pydantic_ai import PydanticAIChat
from tests.conformance.drivers.sdks import FLAT_TOOLS, Anthropic, OpenAIChat, OpenAIResponses
from tests.support import failures
from tests.support.loopback import Response
from tests.support.shop import FUNCTIONS, MESSAGE
from tests.support.wires import FREE

THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}


def send(driver, **more):
    return driver.summarise([driver.send(**driver.keywords(MESSAGE, None) | more)])


@pytest.mark.parametrize(
    ("settings", "pick", "outcome"),
    [
        ({"threshold": 0.9}, "search", "below_threshold"),
        ({"never_force": "buy"}, "search", "never_force"),
        ({"never_force": "buy"}, "buy", "confirmed"),
        ({"rollout": 0}, "search", "observed"),
    ],
)
def test_the_gates_settings_apply(settings, pick, outcome, chat, traced):
    chat.pick = pick
    traced.start(mode="verify", **settings)

    assert OpenAIChat(chat.url).run() == ([pick], "")

    assert chat.choices == [FREE]
    assert traced.only()["outcome"] == outcome


def test_a_late_decision_leaves_the_reply_alone(chat, decisions, traced):
    decisions.open.clear()
    traced.start(mode="verify", timeout=0.05)

    assert OpenAIChat(chat.url).run("stream") == (["search"], "")

    assert traced.only()["outcome"] == "timeout"


@pytest.mark.parametrize("driver_class", [OpenAIChat, OpenAIResponses, Anthropic, LangChainOpenAI])
@pytest.mark.parametrize(("pick", "threshold"), [("buy", 0.7), (None, 0.9)])
def test_chunks_flow_once_no_confident_pick_can_be_contradicted(
    driver_class, pick, threshold, chat, traced
):
    received_one, respond, waits = threading.Event(), chat.respond, []

    def stall_before_the_end(request):
        *early, last_but_one, last = respond(request).body
        yield from early
        waits.append(received_one.wait(10))
        yield from (last_but_one, last)

    chat.pick = pick
    chat.respond = lambda sent: Response(stall_before_the_end(sent), 200, "text/event-stream")
    traced.start(mode="verify", threshold=threshold)

    for _ in driver_class(chat.url).stream(MESSAGE, None):
        received_one.set()

    assert waits == [True]


def test_both_attempts_tokens_are_counted(chat, traced, monkeypatch):
    records = []
    monkeypatch.setattr(emitter, "listeners", [records.append])
    traced.start(mode="verify")

    LangChainOpenAI(chat.url).run()

    assert traced.only()["discarded_input_tokens"] == 20
    assert traced.only()["discarded_output_tokens"] == 5
    assert records[0].chat_input_tokens == 40


def test_a_second_reply_that_ran_out_of_tokens_is_not_used(chat, traced):
    def cut_short(wire, request):
        reply = wire.reply(request, "buy")
        reply.body["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = '{"que'
        return reply

    failures.spoil_forced(chat, cut_short)
    traced.start(mode="verify")

    assert OpenAIChat(chat.url).run() == (["search"], "")


def test_callbacks_events_and_checkpoints_never_show_the_discarded_reply(chat, traced):
    from langchain.agents import create_agent
    from langchain_core.callbacks import BaseCallbackHandler
    from langgraph.checkpoint.memory import InMemorySaver

    seen = []

    class Spy(BaseCallbackHandler):
        def on_llm_new_token(self, token, **details):
            seen.append(details["chunk"])

        def on_llm_end(self, response, **_):
            seen.append(response)

    agent = create_agent(LangChainOpenAI(chat.url).model, FUNCTIONS, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}, "callbacks": [Spy()]}
    traced.start(mode="verify")

    seen.extend(agent.stream({"messages": MESSAGE}, config, stream_mode=["messages", "updates"]))
    seen.extend(agent.get_state_history(config))

    assert traced.values("outcome") == ["redone", "blocked"]
    assert "buy" in repr(seen)
    assert "search" not in repr(seen)


def test_litellm_with_callbacks_is_gated_beforehand(chat, traced, monkeypatch):
    litellm = pytest.importorskip("litellm")
    monkeypatch.setattr(litellm, "success_callback", [lambda *_: None])
    traced.start(mode="verify")

    LiteLLMOpenAI(chat.url).run()

    assert chat.choices == ["buy"]
    assert traced.only()["outcome"] == "forced"


@pytest.mark.parametrize(("second", "outcome"), [("buy", "redone"), ("check_orders", "rejected")])
def test_a_model_that_cannot_be_forced_is_asked_again(second, outcome, chat, traced):
    picks, respond = iter(["search", second]), chat.respond
    chat.respond = lambda request: setattr(chat, "pick", next(picks)) or respond(request)
    traced.start(mode="verify")

    called, _ = send(Anthropic(chat.url), **THINKING)

    assert chat.requests[0].body == chat.requests[1].body
    assert called == (["buy"] if outcome == "redone" else ["search"])
    assert traced.only()["outcome"] == outcome


def test_asking_again_stops_if_it_never_helps(chat, traced):
    driver = Anthropic(chat.url)
    traced.start(mode="verify")

    for _ in range(11):
        send(driver, **THINKING)

    assert traced.values("outcome") == ["rejected"] * 10 + ["blocked"]
    assert len(chat.requests) == 21


def test_at_temperature_0_it_neither_asks_again_nor_waits(chat, decisions, traced):
    decisions.open.clear()
    traced.start(mode="verify")

    send(OpenAIChat(chat.url), model="gpt-oss-120b", temperature=0)
    decisions.open.set()

    assert chat.choices == [FREE]
    assert traced.only()["blocked_by"] == "unsupported"


def test_a_thinking_claude_is_told_to_call_no_tool(chat, decisions, traced):
    decisions.answer({None: 0.9}, confidence=0.87)
    traced.start(mode="verify", force_no_tool=True)

    assert send(Anthropic(chat.url), **THINKING) == ([], "Happy to help.")

    assert chat.choices == [FREE, None]


def test_a_typed_result_is_not_lost_to_no_tool_while_claude_thinks(chat, decisions, traced):
    from langchain.agents import create_agent
    from langchain.agents.structured_output import ToolStrategy

    pytest.importorskip(LangChainAnthropic.needs)
    model = LangChainAnthropic(chat.url, **THINKING).model
    chat.pick = "Query"
    decisions.answer({None: 0.9}, confidence=0.87)
    traced.start(mode="verify", force_no_tool=True)

    agent = create_agent(model, FUNCTIONS, response_format=ToolStrategy(Query))

    assert agent.invoke({"messages": MESSAGE})["structured_response"] == Query(query="mug")


@pytest.mark.parametrize(
    "effects",
    [
        {"tools": [*FLAT_TOOLS, {"type": "web_search"}]},
        {"conversation": "conv_1"},
        {"previous_response_id": "resp_0"},
    ],
)
def test_a_call_with_effects_is_never_redone(effects, chat, traced):
    traced.start(mode="verify")

    send(OpenAIResponses(chat.url), **effects)

    assert chat.choices == [FREE]
    assert traced.only()["outcome"] == "blocked"


def test_a_model_that_uses_no_sdk_of_ours_is_only_observed(traced):
    from langchain_core.language_models import FakeListChatModel

    from tests.support.shop import TOOLS

    traced.start(mode="verify")

    FakeListChatModel(responses=["Hello"]).invoke(MESSAGE, tools=TOOLS)

    assert traced.only()["blocked_by"] == "unsupported"


def test_a_rate_limit_on_the_second_request_is_not_retried_and_pauses_redoing(chat, traced):
    failures.spoil_forced(chat, failures.status(429))
    driver = OpenAIChat(chat.url)
    driver.client = driver.client.with_options(max_retries=2)
    traced.start(mode="verify")

    driver.run(), driver.run()

    assert chat.choices == [FREE, "buy", FREE]


def test_pydantic_ais_output_tool_is_not_taken_away_by_no_tool(chat, decisions, traced):
    pytest.importorskip(PydanticAIChat.needs)
    chat.pick = "search"
    decisions.answer({None: 0.9}, confidence=0.87)
    traced.start(mode="verify", force_no_tool=True)

    PydanticAIChat(chat.url).agent(output_type=[Query, str]).run_sync(MESSAGE)

    assert None not in chat.choices
    assert traced.values("outcome")[0] == "no_tool"


def test_a_first_chunk_that_confirms_the_pick_is_passed_on_at_once(chat, traced):
    received, waits = threading.Event(), []
    call = {"index": 0, "id": "1", "function": {"name": "buy", "arguments": "{}"}}

    def events():
        yield f"data: {json.dumps({'choices': [{'delta': {'tool_calls': [call]}}]})}\n\n".encode()
        waits.append(received.wait(10))

    chat.respond = lambda _: Response(events(), 200, "text/event-stream")
    traced.start(mode="verify")

    for _ in OpenAIChat(chat.url).stream(MESSAGE, None):
        received.set()

    assert waits == [True]


def test_a_second_reply_that_claude_had_to_cut_short_is_not_used(chat, traced):
    def cut_short(wire, request):
        reply = wire.reply(request, "buy")
        reply.body["stop_reason"], reply.body["content"][0]["input"] = "max_tokens", {}
        return reply

    failures.spoil_forced(chat, cut_short)
    traced.start(mode="verify")

    assert Anthropic(chat.url).run() == (["search"], "")


def test_a_second_stream_that_just_stops_is_not_used(chat, traced):
    def stops(wire, request):
        return Response(iter(list(wire.reply(request, "buy").body)[:1]), 200, "text/event-stream")

    failures.spoil_forced(chat, stops)
    traced.start(mode="verify")

    assert OpenAIChat(chat.url).run("stream") == (["search"], "")


def test_a_safety_refusal_stands(chat, traced):
    message = {"role": "assistant", "content": None, "refusal": "I cannot help with that."}
    chat.respond = lambda _: Response({"choices": [{"message": message, "finish_reason": "stop"}]})
    traced.start(mode="verify")

    OpenAIChat(chat.url).run()

    assert chat.choices == [FREE]
