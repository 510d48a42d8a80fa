"""Routing by structured output, and the middleware that shortlists tools."""

import asyncio
import json
from enum import Enum
from typing import Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import LLMToolSelectorMiddleware
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from runnerup.formats.mentions import said_of
from tests.support.scripted import script
from tests.support.shop import FUNCTIONS, MESSAGE

ASKED = {"messages": [("user", MESSAGE)]}
INSTRUCTIONS = "Pick search or buy.\n- buy: the customer has made up their mind"


class Route(BaseModel):
    reasoning: str
    step: Literal["search", "buy"] = Field(description="Use search for questions on products.")


class Desk(Enum):
    SEARCH = "search"
    BUY = "buy"


class ByEnum(BaseModel):
    step: Desk


class ByDict(TypedDict):
    step: Literal["search", "buy"]


class Person(BaseModel):
    reasoning: str
    name: str = ""
    step: Literal["search", "buy"]


class TwoChoices(BaseModel):
    step: Literal["search", "buy"]
    mood: Literal["calm", "cross"] = "calm"


@pytest.fixture
def model(chat):
    return ChatOpenAI(model="gpt-test", base_url=chat.url, api_key="test")


def graph_with(chooser, *, in_edge=False):
    def choose(state):
        chooser.invoke([("system", INSTRUCTIONS), *state["messages"]])
        return END if in_edge else {}

    async def choose_async(state):
        await chooser.ainvoke([("system", INSTRUCTIONS), *state["messages"]])
        return END if in_edge else {}

    graph, either = StateGraph(MessagesState), RunnableLambda(choose, choose_async)
    graph.add_node("triage", (lambda _: {}) if in_edge else either).add_edge(START, "triage")
    if in_edge:
        graph.add_conditional_edges("triage", either)
    return graph.compile()


RUNS = {
    "sync": lambda graph: graph.invoke(ASKED),
    "async": lambda graph: asyncio.run(graph.ainvoke(ASKED)),
    "streamed": lambda graph: list(graph.stream(ASKED, stream_mode="messages")),
}
OUTPUT = {"reasoning": "They ask.", "step": "search"}


@pytest.mark.parametrize(
    ("schema", "method", "how", "in_edge", "mode"),
    [
        (Route, "json_schema", "sync", False, "observe"),
        (Route, "function_calling", "async", True, "verify"),
        (Route, "json_mode", "streamed", False, "force"),
        (ByEnum, "json_schema", "async", False, "gate"),
        (ByEnum.model_json_schema(), "json_schema", "sync", True, "verify"),
        (ByDict, "function_calling", "streamed", False, "gate"),
    ],
)
def test_structured_output_that_routes(schema, method, how, in_edge, mode, model, chat, traced):
    name = getattr(schema, "__name__", "")
    script(chat, (name, OUTPUT) if method == "function_calling" else json.dumps(OUTPUT))
    graph = graph_with(model.with_structured_output(schema, method=method), in_edge=in_edge)
    RUNS[how](graph)
    traced.start(mode=mode, gate_required=True)

    RUNS[how](graph)

    untouched, observed = chat.requests
    assert observed.body == untouched.body
    span = traced.only()
    assert (span["point"], span["agent"], span["blocked_by"]) == ("router", "triage", "unsupported")
    assert (span["options"], span["called"], span["writes"]) == (("buy", "search"), ("search",), ())


def test_routes_are_described_by_the_schema_and_the_instructions(model, chat, decisions, traced):
    script(chat, json.dumps(OUTPUT))
    traced.start()

    graph_with(model.with_structured_output(Route)).invoke(ASKED)

    assert traced.only()["agreed"] is False
    choices = decisions.requests[0].json["questions"][0]["choices"]
    assert {each["value"]: each["description"] for each in choices} == {
        "search": "Use search for questions on products.",
        "buy": "- buy: the customer has made up their mind",
    }


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Choose one of: web, web_search, and docs.", {}),
        (
            "Use docs for our API, and web search for news.",
            {"docs": "Use docs for our API", "web_search": "and web search for news."},
        ),
        ("1. **web**: pages, but not docs", {"web": "**web**: pages, but not docs"}),
        ("Mind the cobwebs.", {}),
    ],
)
def test_what_is_said_of_each_route(text, said):
    found = said_of(["web", "web_search", "docs"], [text])
    assert {name: words for name, words in found.items() if words} == said


def test_other_structured_output_is_silent(model, chat, traced):
    script(chat, json.dumps(OUTPUT))
    traced.start(mode="force")

    for schema in (Person, TwoChoices):
        graph_with(model.with_structured_output(schema)).invoke(ASKED)
    model.with_structured_output(Route).invoke(MESSAGE)  # Outside a graph.

    assert (len(chat.requests), traced.spans()) == (3, [])


@pytest.mark.parametrize("how", ["sync", "async"])
def test_the_tool_selector_middleware(how, model, chat, traced):
    selector = LLMToolSelectorMiddleware(always_include=["check_orders"])
    agent = create_agent(model, FUNCTIONS, middleware=[selector], name="clerk")
    for _ in range(2):
        script(chat, json.dumps({"tools": ["search"]}), "Hello.")
        RUNS[how](agent)
        traced.start()

    bodies = [request.body for request in chat.requests]
    assert bodies[:2] == bodies[2:]
    shortlist, step = traced.selections()
    assert (shortlist["point"], shortlist["blocked_by"]) == ("shortlist", "unsupported")
    assert shortlist["options"] == ("buy", "search", "check_orders")
    assert shortlist["called"] == ("search", "check_orders")
    assert (step["point"], step["called"]) == ("tool", ("(none)",))
    is_named = "lc_agent_name" in (agent.config or {}).get("metadata", {})  # Not in LangChain 1.0.
    assert shortlist["agent"] == step["agent"] == ("clerk" if is_named else "model")
    assert shortlist["conversation"] == step["conversation"]
