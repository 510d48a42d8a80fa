"""Approvals, checkpoints and the other things that only some frameworks have."""

import asyncio

import pytest

import runnerup
from runnerup.rules.holding import OBJECTION_START, is_objection
from tests.review.agents import LangChain, LlamaIndex, OpenAIAgents, PydanticAI
from tests.support.shop import MESSAGE

WRONG = ("buy", "wrong mug")
THREAD = {"configurable": {"thread_id": "1"}}


@pytest.fixture(autouse=True)
def holding(reviewed, scripted):
    reviewed.start(review="hold")
    scripted.script = [[WRONG]]


@pytest.fixture
def graph(scripted):
    return LangChain(scripted.url)


def saver():
    from langgraph.checkpoint.memory import InMemorySaver

    return InMemorySaver()


def test_langchain_runs_what_a_person_approved(graph, reviewed):
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.types import Command

    agent = graph.agent(middleware=[HumanInTheLoopMiddleware({"buy": True})], checkpointer=saver())
    agent.invoke(graph.question, THREAD)
    agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)

    assert graph.bought == ["wrong mug"]
    assert reviewed.reviews("outcome") == ["observed"]


def test_a_resumed_graph_runs_the_paused_call_and_holds_later_ones(graph, scripted):
    scripted.script = [[WRONG], [("buy", "wrong cup")]]
    agent = graph.agent(checkpointer=saver())

    agent.invoke(graph.question, THREAD, interrupt_before=["tools"])
    agent.invoke(None, THREAD)

    assert graph.bought == ["wrong mug"]
    assert is_objection(scripted.results[-1])


def test_a_node_that_is_run_again_from_a_checkpoint_still_holds(graph, scripted, reviewed):
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Command, interrupt

    def search(query: str) -> str:
        """Search the catalogue, once a person allows it."""
        return interrupt("May I?")

    graph.functions[1] = search
    scripted.script = [[WRONG, ("search", "mug")]]
    model = graph.model().bind_tools(graph.tools())
    builder = StateGraph(MessagesState).add_edge(START, "model").add_edge("model", "tools")
    builder.add_node("model", lambda state: {"messages": model.invoke(state["messages"])})
    agent = builder.add_node("tools", ToolNode(graph.tools())).compile(saver())

    agent.invoke(graph.question, THREAD)
    *_, held, found = agent.invoke(Command(resume="Yes"), THREAD)["messages"]

    assert (held.status, found.content, graph.bought) == ("error", "Yes", [])
    assert reviewed.reviews("outcome") == ["held"]


def test_a_trimmed_history_gets_no_more_holds(graph, scripted):
    from langchain.agents.middleware import wrap_model_call

    @wrap_model_call
    def trim(request, handler):
        messages = request.messages
        return handler(request.override(messages=[messages[0], *messages[1:][-2:]]))

    scripted.script = [[("buy", f"wrong {number}")] for number in range(4)]

    graph.run("sync", middleware=[trim])

    assert graph.bought == ["wrong 2", "wrong 3"]


def test_a_read_whose_result_looks_like_an_objection_uses_up_no_hold(graph, scripted):
    scripted.script = [[("search", OBJECTION_START)] * 2, [WRONG]]

    graph.run("sync")

    assert graph.bought == []


def test_a_call_that_was_held_runs_when_the_user_has_confirmed_it(graph, scripted, reviewed):
    scripted.script = [[WRONG], [], [WRONG]]
    earlier = graph.run("sync")["messages"]
    reviewed.start(review="hold")  # As in another process, which remembers nothing.

    graph.agent().invoke({"messages": [*earlier, {"role": "user", "content": "Yes, that one"}]})

    assert graph.bought == ["wrong mug"]
    assert reviewed.reviews("outcome") == ["held", "insisted"]


def test_a_loop_of_ones_own_holds_even_after_the_review_was_recorded(graph, reviewed):
    buy, _ = tools = graph.tools()
    (call,) = graph.model().bind_tools(tools).invoke(MESSAGE).tool_calls
    runnerup.flush()

    assert is_objection(buy.invoke(call).content)
    assert reviewed.reviews("outcome") == ["observed", "held"]


def test_a_loop_that_runs_plain_functions_is_told_that_it_only_observes(graph, reviewed, caplog):
    buy, _ = tools = graph.tools()
    (call,) = graph.model().bind_tools(tools).invoke(MESSAGE).tool_calls

    assert buy.invoke(call["args"]) == "Bought: wrong mug"
    assert reviewed.reviews("outcome") == ["observed"]
    assert "only observed" in caplog.text


def test_an_edited_call_is_not_the_one_that_was_doubted(graph):
    buy, _ = tools = graph.tools()
    (call,) = graph.model().bind_tools(tools).invoke(MESSAGE).tool_calls

    assert buy.invoke({**call, "args": {"query": "cup"}}).content == "Bought: cup"


def test_conversations_whose_calls_share_an_id_never_get_each_others_reason(graph, scripted):
    scripted.script = [[WRONG], [("buy", "wrong cup")], [("buy", "wrong cup")]]
    scripted.call_id = lambda *_: "call_0"
    buy, _ = tools = graph.tools()
    calls = [graph.model().bind_tools(tools).invoke(text).tool_calls[0] for text in "ABC"]

    assert [buy.invoke(call).status for call in calls] == ["error", "success", "success"]


async def _when_buying(context, arguments, call_id):
    return "mug" in arguments["query"]


@pytest.mark.parametrize("needs_approval", [True, _when_buying])
def test_openai_agents_runs_what_a_person_approved(needs_approval, scripted, reviewed):
    shop = OpenAIAgents(scripted.url)
    agent = shop.agent(needs_approval=needs_approval)

    async def run():
        paused = await shop.run_async(agent)
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        await shop.run_async(agent, state)

    asyncio.run(run())

    assert shop.bought == ["wrong mug"]
    assert reviewed.reviews("outcome") == ["observed"]


def test_openai_agents_holds_a_call_that_needed_no_approval(scripted):
    scripted.script = [[("buy", "wrong cup")]]
    shop = OpenAIAgents(scripted.url)

    shop.run(needs_approval=_when_buying)

    assert shop.bought == []


def test_pydantic_ai_runs_what_a_person_approved(scripted, reviewed):
    from pydantic_ai import DeferredToolRequests, DeferredToolResults

    shop = PydanticAI(scripted.url)
    agent = shop.agent(requires_approval=True, output_type=[str, DeferredToolRequests])

    async def run():
        history = (await agent.run(MESSAGE)).all_messages()
        approval = DeferredToolResults(approvals={"call_0_0": True})
        await agent.run(message_history=history, deferred_tool_results=approval)

    asyncio.run(run())

    assert shop.bought == ["wrong mug"]
    assert reviewed.reviews("outcome") == ["observed"]


def test_pydantic_ai_holds_nothing_once_a_stream_has_given_the_answer(scripted):
    scripted.text = "I have bought it."
    shop = PydanticAI(scripted.url)

    assert shop.run("stream", end_strategy="exhaustive") == "I have bought it."
    assert shop.bought == ["wrong mug"]


def test_llama_index_streams_a_held_call_like_any_other(scripted):
    events = LlamaIndex(scripted.url).run("stream")

    call, result = (event for event in events if hasattr(event, "tool_id"))
    assert (call.tool_id, result.tool_output.is_error) == ("call_0_0", True)
