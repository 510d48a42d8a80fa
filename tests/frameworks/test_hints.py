"""What MCP servers and frameworks say of a tool decides whether it may be forced."""

import asyncio
import copy
import pickle

import pytest

from tests.conformance.drivers.langchain import (
    LangChainAnthropic,
    LangChainBedrock,
    LangChainGemini,
    LangChainOpenAI,
)
from tests.conformance.drivers.openai_agents import AgentsResponses
from tests.conformance.drivers.pydantic_ai import PydanticAIChat
from tests.support.shop import MESSAGE, buy, search
from tests.support.wires import FREE

ACTING = pytest.mark.parametrize("mode", ["gate", "verify"])


def bound(driver, metadata):
    from langchain_core.tools import StructuredTool

    return driver.model.bind_tools([search, StructuredTool.from_function(buy, metadata=metadata)])


@ACTING
@pytest.mark.parametrize(
    "kind", [LangChainOpenAI, LangChainAnthropic, LangChainGemini, LangChainBedrock]
)
def test_langchain_agents_tools_of_one_name_keep_their_own_hints(kind, mode, chat, traced):
    traced.start(mode=mode, allow_force=())
    driver = kind(chat.url)
    nested = {"mcp": {"tool": {"annotations": {"read_only_hint": True}}}}
    hints = [{"readOnlyHint": True}, {"readOnlyHint": False}, nested, None]
    models = [bound(driver, metadata).with_config(tags=["shop"]) for metadata in hints]

    for number, model in enumerate(models):
        model.invoke(f"{MESSAGE} {number}")

    enforced = "forced" if mode == "gate" else "redone"
    assert traced.values("outcome") == [enforced, "writes", enforced, "writes"]


def test_hinted_definitions_can_be_copied_and_pickled(chat, traced):
    traced.start(mode="gate", allow_force=())
    driver = LangChainOpenAI(chat.url)
    definitions = bound(driver, {"readOnlyHint": True}).kwargs["tools"]

    driver.model.invoke(MESSAGE, tools=copy.deepcopy(definitions))

    assert chat.choices == ["buy"]
    assert b"runnerup" not in pickle.dumps(definitions)


@ACTING
@pytest.mark.parametrize(("read_only", "choice"), [(True, "buy"), (False, FREE)])
def test_the_agents_sdks_mcp_tools(read_only, choice, mode, chat, traced):
    from agents.mcp import MCPServerStdio, MCPUtil
    from mcp.types import Tool

    listed = {"name": "buy", "inputSchema": {}, "annotations": {"readOnlyHint": read_only}}
    server = MCPServerStdio({"command": "never-started"})
    driver = AgentsResponses(chat.url)
    others = [tool for tool in driver.tools if tool.name != "buy"]
    driver.tools = [*others, MCPUtil.to_function_tool(Tool.model_validate(listed), server, False)]
    traced.start(mode=mode, allow_force=())

    driver.run()

    assert chat.choices[-1] == choice


@ACTING
@pytest.mark.parametrize(("read_only", "choice"), [(True, "buy"), (False, FREE)])
def test_pydantic_ais_annotations(read_only, choice, mode, chat, traced):
    from pydantic_ai.direct import model_request
    from pydantic_ai.tools import ToolAnnotations

    keywords = PydanticAIChat(chat.url).keywords(MESSAGE, None)
    for tool in keywords["model_request_parameters"].function_tools:
        tool.annotations = ToolAnnotations(read_only=read_only)
    traced.start(mode=mode, allow_force=())

    asyncio.run(model_request(**keywords))

    assert chat.choices[-1] == choice


def test_a_handoff_in_other_words_is_no_write_and_nesting_hides_nothing(chat, decisions, traced):
    import agents

    driver = AgentsResponses(chat.url)
    handoff = agents.handoff(
        driver.agent(), tool_name_override="send_on", tool_description_override="Send to sales"
    )
    chat.pick = None
    decisions.answer({"send_on": 0.9}, confidence=0.85)
    traced.start(mode="gate", allow_force=())

    nesting = agents.RunConfig(nest_handoff_history=True)
    asyncio.run(agents.Runner.run(driver.agent(handoffs=[handoff]), MESSAGE, run_config=nesting))

    assert chat.choices[0] == "send_on"
    assert traced.values("step") == [0, 1]
    assert len(set(traced.values("conversation"))) == 1
