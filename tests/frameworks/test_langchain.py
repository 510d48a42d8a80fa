import asyncio
import copy
import functools
import inspect
import operator
import pickle

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.language_models import BaseChatModel, FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_openai import custom_tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition

from tests.conformance.drivers.langchain import (
    LangChainAnthropic,
    LangChainBedrock,
    LangChainGemini,
    LangChainOpenAI,
    LangChainResponses,
    Query,
)
from tests.support.shop import FUNCTIONS, MESSAGE, TOOLS, buy, search
from tests.support.wires import FREE, OpenAIResponses

pytestmark = pytest.mark.filterwarnings("ignore:.*(beta|experimental|has been moved)")
INPUT = {"messages": [("user", MESSAGE)]}


@pytest.fixture
def model(chat):
    return LangChainOpenAI(chat.url).model


def hand_written_graph(model, tools):
    bound = model.bind_tools(tools)
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [bound.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode(tools))
    graph.add_edge(START, "model").add_edge("tools", "model")
    return graph.add_conditional_edges("model", tools_condition).compile()


def drain(stream):
    async def consume():
        return [item async for item in stream]

    return asyncio.run(consume())


WAYS = {
    "invoke": lambda runnable, given: runnable.invoke(given),
    "ainvoke": lambda runnable, given: asyncio.run(runnable.ainvoke(given)),
    "stream": lambda runnable, given: list(runnable.stream(given)),
    "astream": lambda runnable, given: drain(runnable.astream(given)),
    "batch": lambda runnable, given: runnable.batch([given]),
    "abatch": lambda runnable, given: asyncio.run(runnable.abatch([given])),
    "events": lambda runnable, given: drain(runnable.astream_events(given, version="v2")),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("build", [create_agent, create_react_agent, hand_written_graph])
def test_an_agent_is_forced_once_and_observed_after(build, way, model, chat, traced):
    traced.start(mode="gate")

    WAYS[way](build(model, FUNCTIONS), INPUT)

    assert chat.choices == ["buy", FREE]
    assert traced.values("called") == [("buy",), ("(none)",)]
    assert traced.values("step") == [0, 1]
    assert traced.values("blocked_by") == [None, "later_step"]
    assert len(set(traced.values("conversation"))) == 1


@pytest.mark.parametrize("way", WAYS)
def test_an_lcel_chain(way, model, chat, traced):
    traced.start(mode="gate")

    WAYS[way](ChatPromptTemplate([("user", "{text}")]) | model.bind_tools(TOOLS), {"text": MESSAGE})

    assert (chat.choices, traced.values("called")) == (["buy"], [("buy",)])


@pytest.mark.skipif(not hasattr(BaseChatModel, "_iter_v2_events"), reason="no v3 events")
def test_v3_events(model, chat, traced):
    traced.start(mode="gate")

    async def read():
        return await (await model.astream_events(MESSAGE, version="v3", tools=TOOLS))

    held = model.stream_events(MESSAGE, version="v3", tools=TOOLS)
    messages = [held.output, asyncio.run(read())]

    assert [message.tool_calls[0]["name"] for message in messages] == ["buy", "buy"]
    assert traced.values("called") == [("buy",), ("buy",)]


def test_several_prompts_are_each_observed_and_never_forced(model, chat, traced):
    traced.start(mode="force")

    model.generate([[HumanMessage("one")], [HumanMessage("two")]], tools=TOOLS)

    assert chat.choices == [FREE, FREE]
    assert traced.values("blocked_by") == ["unsupported", "unsupported"]
    assert traced.values("called") == [("search",), ("search",)]


def test_tools_and_choice_in_model_kwargs(chat, traced):
    traced.start(mode="gate")

    LangChainOpenAI(chat.url, model_kwargs={"tools": TOOLS}).model.invoke(MESSAGE)
    fixed = {"tools": TOOLS, "tool_choice": "none"}
    LangChainOpenAI(chat.url, model_kwargs=fixed).model.invoke(MESSAGE)

    assert (chat.choices, traced.values("outcome")) == (["buy", None], ["forced"])


def test_a_call_without_tools_gets_no_span(model, chat, decisions, traced):
    chat.pick = None
    traced.start(mode="force")

    assert model.invoke(MESSAGE).text == "".join(chunk.text for chunk in model.stream(MESSAGE))
    assert (traced.spans(), decisions.requests) == ([], [])


def test_a_model_that_cannot_stream_gives_one_span(chat, traced):
    traced.start(mode="gate")

    LangChainOpenAI(chat.url, disable_streaming=True).run("stream")

    assert traced.only()["called"] == ("buy",)


def test_anthropics_parallel_flag_is_kept(chat, traced):
    traced.start(mode="gate")

    LangChainAnthropic(chat.url).model.bind_tools(TOOLS, parallel_tool_calls=False).invoke(MESSAGE)

    expected = {"type": "tool", "name": "buy", "disable_parallel_tool_use": True}
    assert chat.requests[0].json["tool_choice"] == expected


THINKING = {"thinking": {"type": "enabled", "budget_tokens": 1024}}


@pytest.mark.parametrize(
    ("driver", "options", "bound"),
    [
        (LangChainAnthropic, THINKING, {}),
        (LangChainAnthropic, {"model": "claude-opus-5-5"}, {}),
        (LangChainOpenAI, {"model": "deepseek-v4-pro"}, {}),
        (LangChainOpenAI, {"model": "qwen3", "extra_body": {"enable_thinking": True}}, {}),
        (LangChainResponses, {}, {"tools": [*TOOLS, {"type": "web_search"}]}),
        (LangChainResponses, {}, {"previous_response_id": "resp_0"}),
        (LangChainResponses, {}, {"background": True}),
        (
            LangChainGemini,
            {"response_mime_type": "application/json"},
            {"response_schema": {"type": "object"}},
        ),
        (LangChainBedrock, {"model": "meta.llama3-1-70b-instruct-v1:0"}, {}),
        (LangChainBedrock, {"additional_model_request_fields": THINKING}, {}),
    ],
)
def test_requests_that_cannot_be_forced_are_observed(driver, options, bound, chat, traced):
    traced.start(mode="force")

    driver(chat.url, **options).model.bind_tools(**{"tools": TOOLS, **bound}).invoke(MESSAGE)

    assert (chat.choices, traced.only()["blocked_by"]) == ([FREE], "unsupported")


def test_an_unknown_class_is_observed(chat, traced):
    from langchain_ollama import ChatOllama

    traced.start(mode="force")

    ChatOllama(model="llama", base_url=chat.url).bind_tools(TOOLS).invoke(MESSAGE)

    selection = traced.only()
    assert (selection["blocked_by"], selection["called"]) == ("unsupported", ("search",))


def test_an_output_tool_strategy_keeps_its_result(model, chat, traced):
    chat.pick = "Query"
    traced.start(mode="force")

    result = create_agent(model, FUNCTIONS, response_format=ToolStrategy(Query)).invoke(INPUT)

    assert result["structured_response"] == Query(query="mug")
    assert traced.only()["blocked_by"] == "caller_choice"


def test_the_users_fallback_never_sees_a_refused_force(model, chat, traced):
    chat.refuses_forcing_with = 422
    traced.start(mode="gate")

    fallback = FakeListChatModel(responses=["fell back"])
    reply = model.bind_tools(TOOLS).with_fallbacks([fallback]).invoke(MESSAGE)

    assert reply.tool_calls[0]["name"] == "search"


def test_a_tool_result_in_a_user_message_opens_no_turn(chat, traced):
    traced.start(mode="gate")
    call = {"type": "tool_use", "id": "toolu_1", "name": "search", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "A mug"}
    history = [HumanMessage(MESSAGE), AIMessage([call]), HumanMessage([result])]

    LangChainAnthropic(chat.url).run(message=history)

    assert (traced.only()["step"], chat.choices) == (1, [FREE])


def test_history_reaches_the_decision_model_in_pairs(model, decisions, traced):
    traced.start()
    call = {"name": "search", "args": {"query": "mug"}, "id": "c1"}
    history = [("system", "Sell."), ("user", "Mugs?"), AIMessage("", tool_calls=[call])]

    model.bind_tools(TOOLS).invoke([*history, ToolMessage("One", tool_call_id="c1")])

    traced.only()
    *_, made, result = decisions.requests[0].json["input"]
    assert (made["name"], made["arguments"]) == ("search", '{"query": "mug"}')
    assert (result["call_id"], result["output"]) == (made["call_id"], "One")


def test_a_thread_id_names_the_conversation(model, traced):
    traced.start()
    agent = create_agent(model, FUNCTIONS)

    for text, thread in (("Hi", "a"), ("Mugs?", "a"), ("Hi", "b")):
        agent.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": thread}})

    first, second, third = traced.values("conversation")[::2]
    assert first == second != third


def test_a_call_made_while_reading_a_stream_gets_its_own_span(model, traced):
    traced.start()
    bound = model.bind_tools(TOOLS)

    stream = bound.stream(MESSAGE)
    next(stream)
    bound.invoke(MESSAGE)
    list(stream)

    assert len(traced.spans()) == 2


def test_patched_methods_pickle_copy_and_keep_their_kind(traced):
    traced.start()
    model = FakeListChatModel(responses=["hello"])

    for restored in (pickle.loads(pickle.dumps(model.stream)), copy.deepcopy(model.stream)):
        assert "".join(chunk.text for chunk in restored("hi")) == "hello"
    assert inspect.isgeneratorfunction(model.stream)
    assert inspect.isasyncgenfunction(model.astream)
    assert inspect.iscoroutinefunction(model.agenerate)


def test_a_reminder_added_to_each_request_does_not_make_the_gate_loop(model, chat, traced):
    traced.start(mode="gate")
    history = [HumanMessage(MESSAGE)]

    for _ in range(3):
        reply = model.bind_tools(TOOLS).invoke([*history, HumanMessage("Be brief.")])
        history += [reply, ToolMessage("Done", tool_call_id=reply.tool_calls[0]["id"])]

    assert chat.choices == ["buy", FREE, FREE]


def test_a_tool_that_the_conversation_withdraws_is_not_forced(chat, traced):
    traced.start(mode="gate")
    removal = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "buy"}}

    driver = LangChainAnthropic(chat.url, model="claude-opus-5")
    driver.run(message=[("user", MESSAGE), ("system", [removal])])

    assert (chat.choices, traced.only()["blocked_by"]) == ([FREE], "unsupported")


def test_warming_a_cache_is_no_selection(chat, traced):
    traced.start(mode="gate")

    LangChainAnthropic(chat.url).bound().invoke(MESSAGE, max_tokens=0)

    assert (chat.choices, traced.spans()) == ([FREE], [])


@pytest.mark.parametrize("disable_streaming", [False, True])
@pytest.mark.parametrize("way", ["invoke", "ainvoke", "stream", "astream"])
def test_a_forced_call_finishes_as_a_free_one_does(way, disable_streaming, chat, traced):
    bound = LangChainOpenAI(chat.url, disable_streaming=disable_streaming).bound()
    traced.start(mode="gate")

    received = WAYS[way](bound, MESSAGE)

    reply = functools.reduce(operator.add, received) if "stream" in way else received
    assert (chat.choices, reply.response_metadata["finish_reason"]) == (["buy"], "tool_calls")


def test_a_forced_text_reply_still_finishes_with_stop(model, chat, decisions, traced):
    decisions.answer({None: 0.9}, confidence=0.9)
    traced.start(mode="force")

    reply = model.bind_tools(TOOLS).invoke(MESSAGE)

    assert (chat.choices, reply.response_metadata["finish_reason"]) == ([None], "stop")


def test_a_wrapped_model_is_not_written_out_as_the_name(chat, traced):
    class Wrapper(BaseChatModel):
        model: BaseChatModel
        _llm_type = "wrapper"

        def _generate(self, messages, stop=None, run_manager=None, **kwargs):
            return self.model._generate(messages, stop, **kwargs)

    traced.start()
    inner = LangChainOpenAI(chat.url, default_headers={"x-api-key": "secret"}).model

    Wrapper(model=inner).invoke(MESSAGE, tools=TOOLS)

    assert traced.only()["chat_model"] == "Wrapper"


@pytest.mark.parametrize(("pick", "kind"), [("buy", "custom"), ("search", "function")])
def test_a_free_form_tool_is_forced_as_one(pick, kind, chat, decisions, traced, monkeypatch):
    monkeypatch.setattr(OpenAIResponses, "choice", lambda _, body: body["tool_choice"]["name"])
    decisions.answer({pick: 0.9}, confidence=0.9)
    traced.start(mode="gate")

    LangChainResponses(chat.url).model.bind_tools([search, custom_tool(buy)]).invoke(MESSAGE)

    assert chat.requests[0].json["tool_choice"] == {"type": kind, "name": pick}


def test_a_choice_in_the_extra_body_outranks_ours(chat, traced):
    traced.start(mode="gate")

    for choice in ("none", "auto"):
        LangChainOpenAI(chat.url, extra_body={"tool_choice": choice}).run()

    assert (chat.choices, traced.only()["blocked_by"]) == ([None, FREE], "unsupported")
