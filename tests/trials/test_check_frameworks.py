"""Under a check, runners, routers and a provider's own tools are stopped too."""

from typing import Literal

import pytest

from tests.support.scripted import run, script
from tests.support.shop import FUNCTIONS


def test_gemini_does_not_run_a_function_by_itself(first_ending, chat):
    from tests.conformance.drivers.google_genai import client_at

    ran = []

    def search(query: str) -> str:
        """Search."""
        ran.append(query)

    client = client_at(chat.url)
    ask = {"model": "gemini-2.5-flash", "contents": "mug", "config": {"tools": [search]}}

    ending, _ = first_ending(lambda: client.models.generate_content(**ask))

    assert (ending.text, ran) == ("search", [])


@pytest.mark.parametrize("runner", ["pydantic_ai", "openai_agents", "anthropic"])
def test_a_runner_that_calls_tools_by_itself_calls_none(first_ending, chat, runner):
    from tests.conformance.drivers import openai_agents, pydantic_ai, sdks

    ran = []

    def search(query: str) -> str:
        """Search."""
        ran.append(query)

    def answer():
        if runner == "pydantic_ai":
            agent = pydantic_ai.PydanticAIChat(chat.url).agent(tools=[search])
            return run(lambda: agent.run("mug"))
        if runner == "openai_agents":
            from agents import Runner, function_tool

            agent = openai_agents.AgentsResponses(chat.url).agent(tools=[function_tool(search)])
            return run(lambda: Runner.run(agent, "mug"))
        from anthropic import beta_tool

        asked = sdks.Anthropic(chat.url).keywords("mug", None) | {"tools": [beta_tool(search)]}
        client = sdks.Anthropic(chat.url).client
        return client.beta.messages.tool_runner(**asked, stream=True).until_done()

    ending, _ = first_ending(answer)

    assert (ending.kind, ending.text, ran) == ("chose", "search", [])


def _hosted_requests():
    from tests.conformance.drivers import google_genai, langchain, sdks

    said = [{"role": "user", "content": "mug"}]
    server = {"type": "url", "url": "http://127.0.0.1:1", "name": "shop"}
    return {
        "web_search": lambda url: sdks.OpenAIResponses(url).send(
            model="m", input="mug", tools=[*sdks.FLAT_TOOLS, {"type": "web_search"}]
        ),
        "web_search_options": lambda url: sdks.OpenAIChat(url).send(
            model="m", messages=said, web_search_options={}
        ),
        "mcp_servers": lambda url: sdks.Anthropic(url).send(
            model="m", max_tokens=9, messages=said, extra_body={"mcp_servers": [server]}
        ),
        "googleSearch": lambda url: (
            (client := google_genai.client_at(url))
            and client.models.generate_content(
                model="m", contents="mug", config={"tools": [{"google_search": {}}]}
            )
        ),
        "code_interpreter": lambda url: (
            langchain.LangChainResponses(url)
            .model.bind_tools([{"type": "code_interpreter", "container": {"type": "auto"}}])
            .invoke("mug")
        ),
    }


@pytest.mark.parametrize("kind", list(_hosted_requests()))
def test_a_request_with_a_providers_own_tool_is_not_sent(first_ending, chat, kind):
    ending, _ = first_ending(lambda: _hosted_requests()[kind](chat.url))

    assert (ending.kind, ending.text, chat.requests) == ("refused", kind, [])


def test_a_handoff_names_its_target(first_ending, chat):
    from tests.frameworks.test_handoffs import hands_to, workflow

    script(chat, hands_to("support"))

    ending, _ = first_ending(lambda: run(workflow(chat)))

    assert (ending.text, len(chat.requests)) == ("handoff:support", 1)


@pytest.mark.parametrize("asks_sub_questions", [False, True])
def test_a_route_is_a_choice_and_is_not_taken(first_ending, chat, asks_sub_questions):
    from llama_index.core import query_engine, question_gen, selectors, tools

    from tests.conformance.drivers.llama_index import LlamaIndexOpenAI

    class Untouched(query_engine.CustomQueryEngine):
        def custom_query(self, query):
            taken.append(query)

    llm, taken = LlamaIndexOpenAI(chat.url).llm, []
    routes = [tools.QueryEngineTool.from_defaults(Untouched(), name, name) for name in "ab"]
    if asks_sub_questions:
        script(chat, '{"items": [{"sub_question": "Why?", "tool_name": "b"}]}')
        asker = question_gen.LLMQuestionGenerator.from_defaults(llm)
        engine = query_engine.SubQuestionQueryEngine.from_defaults(
            routes, llm, asker, use_async=False
        )
    else:
        script(chat, '[{"choice": 2, "reason": "It fits."}]')
        selector = selectors.LLMSingleSelector.from_defaults(llm)
        engine = query_engine.RouterQueryEngine(selector, routes, llm)

    ending, _ = first_ending(lambda: engine.query("mug"))

    assert (ending.kind, ending.text, taken) == ("chose", "b", [])


def test_a_graphs_structured_route_is_a_choice(first_ending, chat):
    from langgraph.graph import StateGraph
    from pydantic import BaseModel

    from tests.conformance.drivers.langchain import LangChainOpenAI

    class Route(BaseModel):
        to: Literal["sales", "support"]

    router = LangChainOpenAI(chat.url).model.with_structured_output(Route)
    graph = StateGraph(dict).add_node("route", lambda _: router.invoke("mug"))
    script(chat, '{"to": "support"}')

    ending, _ = first_ending(lambda: graph.set_entry_point("route").compile().invoke({}))

    assert (ending.kind, ending.text) == ("chose", "support")


def test_a_shortlist_is_passed_on_the_way_to_the_choice(first_ending, chat):
    from langchain.agents import create_agent
    from langchain.agents.middleware import LLMToolSelectorMiddleware

    from tests.conformance.drivers.langchain import LangChainOpenAI

    model = LangChainOpenAI(chat.url).model
    agent = create_agent(model, FUNCTIONS, middleware=[LLMToolSelectorMiddleware()])
    script(chat, '{"tools": ["search", "buy"]}', ("buy", {"query": "mug"}))

    ending, _ = first_ending(lambda: agent.invoke({"messages": ["mug"]}))

    assert (ending.kind, ending.text, len(chat.requests)) == ("chose", "buy", 2)
