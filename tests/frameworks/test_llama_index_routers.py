"""Selectors, sub-questions and tool retrievers: LlamaIndex's choices outside a call with tools."""

import asyncio
import json

import pytest
from llama_index.core import MockEmbedding, Settings, SummaryIndex
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.llms import MockLLM
from llama_index.core.objects import ObjectIndex, ObjectRetriever
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.query_engine import (
    CustomQueryEngine,
    RouterQueryEngine,
    SubQuestionQueryEngine,
)
from llama_index.core.question_gen import LLMQuestionGenerator
from llama_index.core.retrievers import BaseRetriever, RouterRetriever
from llama_index.core.schema import NodeWithScore, TextNode
from llama_index.core.selectors import LLMMultiSelector, LLMSingleSelector, PydanticSingleSelector
from llama_index.core.tools import FunctionTool, QueryEngineTool, RetrieverTool

from examples.router import help_desk, stand_in
from tests.conformance.drivers.llama_index import LlamaIndexOpenAI
from tests.support.scripted import run, script
from tests.support.shop import FUNCTIONS, MESSAGE

ROUTES = {"search": "The catalogue", "buy": "How to pay", "returns": "Sending things back"}
both_ways = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


class Named(CustomQueryEngine):
    name: str

    def custom_query(self, query):
        return self.name


class Finding(BaseRetriever):
    def __init__(self, name):
        super().__init__()
        self._name = name

    def _retrieve(self, query_bundle):
        return [NodeWithScore(node=TextNode(text=self._name))]


class WithoutBuying(BaseNodePostprocessor):
    def _postprocess_nodes(self, nodes, query_bundle=None):
        return [node for node in nodes if node.metadata.get("name") != "buy"]


@pytest.fixture
def llm(chat, monkeypatch):
    monkeypatch.setattr(Settings, "_llm", MockLLM())
    monkeypatch.setattr(Settings, "_embed_model", MockEmbedding(embed_dim=2))
    return LlamaIndexOpenAI(chat.url).llm


def selects(*numbers):
    return json.dumps([{"choice": number, "reason": "It fits."} for number in numbers])


def engines():
    return [QueryEngineTool.from_defaults(Named(name=n), n, about) for n, about in ROUTES.items()]


def router(llm, kind=LLMSingleSelector):
    return RouterQueryEngine(kind.from_defaults(llm=llm), engines())


def ask(engine, is_async=False):
    return str(asyncio.run(engine.aquery(MESSAGE)) if is_async else engine.query(MESSAGE))


@both_ways
@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        (LLMSingleSelector, selects(1)),
        (PydanticSingleSelector, ("SingleSelection", {"index": 1, "reason": "It fits."})),
    ],
    ids=["text", "function"],
)
@pytest.mark.parametrize(
    ("mode", "outcome", "route", "requests"),
    [
        ("observe", "observed", "search", 1),
        ("gate", "forced", "buy", 0),
        ("verify", "redone", "buy", 1),
    ],
)
def test_a_router(mode, outcome, route, requests, kind, reply, is_async, llm, chat, traced):
    script(chat, reply)
    assert ask(router(llm, kind), is_async) == "search"
    untouched = chat.requests.pop().body
    traced.start(mode=mode, allow_force="")

    assert ask(router(llm, kind), is_async) == route

    assert [request.body for request in chat.requests] == [untouched] * requests
    span = traced.only()
    assert (span["point"], span["outcome"], span["called"]) == ("router", outcome, (route,))
    assert (set(span["options"]), span["writes"]) == (set(ROUTES), ())
    assert span.get("first_called") == (("search",) if mode == "verify" else None)
    assert "blocked_by" not in span


@both_ways
def test_a_router_of_retrievers(is_async, llm, chat, traced):
    tools = [
        RetrieverTool.from_defaults(Finding(n), name=n, description=d) for n, d in ROUTES.items()
    ]
    retriever = RouterRetriever(LLMSingleSelector.from_defaults(llm), tools)
    traced.start(mode="gate")

    (found,) = (
        asyncio.run(retriever.aretrieve(MESSAGE)) if is_async else retriever.retrieve(MESSAGE)
    )

    assert (found.text, chat.requests, traced.only()["outcome"]) == ("buy", [], "forced")


@pytest.mark.parametrize("mode", ["gate", "verify"])
@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({"threshold": 0.9}, "below_threshold"),
        ({"never_force": "buy"}, "never_force"),
        ({"rollout": 0}, "observed"),
    ],
)
def test_a_route_that_may_not_be_enforced_is_the_chat_models(
    mode, settings, outcome, llm, chat, traced
):
    script(chat, selects(1))
    traced.start(mode=mode, **settings)

    assert (ask(router(llm)), len(chat.requests)) == ("search", 1)
    assert traced.only()["outcome"] == outcome


def test_a_common_question_is_routed_every_time(llm, chat, traced):
    traced.start(mode="gate")
    engine = router(llm)

    assert [ask(engine) for _ in range(5)] == ["buy"] * 5
    assert chat.requests == []


@pytest.mark.parametrize("mode", ["gate", "verify"])
@pytest.mark.parametrize(
    ("own", "most", "result", "outcome"),
    [
        ((1, 3), None, [1, 0, 2], "redone"),
        ((1, 3), 2, [1, 0], "redone"),
        ((3, 2), None, [2, 1], "confirmed"),
    ],
)
def test_a_selector_of_several_keeps_its_others(
    mode, own, most, result, outcome, llm, chat, traced
):
    script(chat, selects(*own))
    traced.start(mode=mode)
    selector = LLMMultiSelector.from_defaults(llm, max_outputs=most)

    assert selector.select([tool.metadata for tool in engines()], MESSAGE).inds == result

    assert (traced.only()["outcome"], traced.only()["several"]) == (outcome, True)


@pytest.mark.parametrize("mode", ["gate", "verify"])
def test_an_applications_own_selector_is_only_observed(mode, llm, chat, traced):
    class Permitted(LLMSingleSelector):
        def _select(self, choices, query):
            return super()._select(choices[:1], query)

    script(chat, selects(1))
    traced.start(mode=mode)

    assert ask(router(llm, Permitted)) == "search"
    assert traced.only()["blocked_by"] == "unsupported"


def test_the_example(decisions, traced, monkeypatch):
    monkeypatch.setattr(stand_in, "SECONDS", 0)
    decisions.answer({"returns": 0.9}, confidence=0.9)

    with stand_in.slow_chat_server() as server:
        engine = help_desk.help_desk(server.url)
        free = str(engine.query("Can I get a refund?"))
        traced.start(mode="gate")
        gated = str(engine.query("Can I get a refund?"))

    assert (free, gated, server.calls) == (help_desk.PAGES["returns"][1], free, 1)


def test_choices_without_names_are_numbered(llm, decisions, traced):
    decisions.answer({"choice_2": 0.9}, confidence=0.9)
    traced.start(mode="gate")

    assert LLMSingleSelector.from_defaults(llm).select(["Paying", "Goods"], MESSAGE).ind == 1
    assert traced.only()["options"] == ("choice_2", "choice_1")


@both_ways
def test_each_sub_question_is_a_route_and_hides_no_choice_below_it(is_async, llm, chat, traced):
    asked = [("What mugs are there?", "search"), ("Can it go back?", "inner")]
    items = [{"sub_question": question, "tool_name": tool} for question, tool in asked]
    script(chat, json.dumps(items))
    tools = [*engines(), QueryEngineTool.from_defaults(router(llm), "inner", "Anything else")]
    generator = LLMQuestionGenerator.from_defaults(llm)
    engine = SubQuestionQueryEngine.from_defaults(
        tools, None, generator, verbose=False, use_async=False
    )
    traced.start(mode="gate")

    assert "Response: search" in ask(engine, is_async)

    assert traced.values("point") == ["router"] * 3
    assert sorted(
        (s["called"], s["outcome"], s.get("blocked_by")) for s in traced.selections()
    ) == [
        (("buy",), "forced", None),
        (("inner",), "blocked", "unsupported"),
        (("search",), "blocked", "unsupported"),
    ]


def tool_retriever():
    tools = [FunctionTool.from_defaults(function) for function in FUNCTIONS]
    return ObjectIndex.from_objects(tools, index_cls=SummaryIndex).as_retriever([WithoutBuying()])


@both_ways
def test_a_tool_retriever_is_observed_without_waiting(is_async, llm, decisions, traced):
    retriever = tool_retriever()
    decisions.open.clear()
    traced.start(mode="force")

    kept = asyncio.run(retriever.aretrieve(MESSAGE)) if is_async else retriever.retrieve(MESSAGE)

    decisions.open.set()
    span = traced.only()
    assert span["called"] == tuple(t.metadata.name for t in kept) == ("search", "check_orders")
    assert span["options"] == ("buy", "search", "check_orders")
    assert (span["point"], span["blocked_by"]) == ("shortlist", "unsupported")
    assert "agreed" not in span


@pytest.mark.parametrize("in_workflow", [False, True])
def test_an_agents_shortlist_is_what_it_finally_got(in_workflow, llm, chat, traced):
    class OnlyTheFirst(ObjectRetriever):
        async def aretrieve(self, query):
            return (await super().aretrieve(query))[:1]

    usual = tool_retriever()
    retriever = OnlyTheFirst(usual.retriever, usual.object_node_mapping)
    agent = FunctionAgent(name="clerk", llm=llm, tool_retriever=retriever)
    script(chat, "Hello.")
    traced.start()

    run(lambda: (AgentWorkflow([agent]) if in_workflow else agent).run(MESSAGE))

    assert [(s["point"], s["agent"], s["called"]) for s in traced.selections()] == [
        ("shortlist", "clerk", ("search",)),
        ("tool", "clerk", ("(none)",)),
    ]


def test_an_index_of_other_things_is_no_shortlist(llm, traced):
    index = ObjectIndex.from_objects(["mugs", "plates"], index_cls=SummaryIndex)
    traced.start()

    assert index.as_retriever().retrieve(MESSAGE) == ["mugs", "plates"]
    assert traced.spans() == []


@both_ways
def test_observing_sub_questions_changes_no_request(is_async, llm, chat, traced):
    script(chat, json.dumps([{"sub_question": "What mugs are there?", "tool_name": "search"}]))
    generator = LLMQuestionGenerator.from_defaults(llm)
    engine = SubQuestionQueryEngine.from_defaults(engines(), None, generator, use_async=False)
    untouched = ask(engine, is_async)
    traced.start()

    assert ask(engine, is_async) == untouched

    before, after = chat.requests
    assert (after.body, traced.only()["called"]) == (before.body, ("search",))


def test_observing_a_shortlist_changes_no_request(llm, chat, traced):
    agent = FunctionAgent(llm=llm, tool_retriever=tool_retriever())
    script(chat, "Hello.")
    run(lambda: agent.run(MESSAGE))
    traced.start()

    run(lambda: agent.run(MESSAGE))

    before, after = chat.requests
    assert (after.body, traced.values("point")) == (before.body, ["shortlist", "tool"])
