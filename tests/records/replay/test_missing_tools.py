"""Calls whose tools are on another span, or in a file, and what else GenAI spans may hold."""

import json

import pytest

from tests.support import shop
from tests.support.replays import genai, llm_span, openinference, pairs

TRACE, AGENT, BETWEEN = "0a" * 16, "1b" * 8, "2c" * 8
NAMES = {"gen_ai.agent.tools": json.dumps(["search", "buy"])}
USE = {"toolUse": {"toolUseId": "t", "name": "search", "input": {"q": "x"}}}
RESULT = {"toolResult": {"toolUseId": "t", "content": [{"text": "7"}]}}
EVENTS = {
    "gen_ai.user.message": {"content": json.dumps([{"text": "A mug"}])},
    "gen_ai.assistant.message": {"content": json.dumps([USE])},
    "gen_ai.tool.message": {"content": json.dumps([RESULT])},
    "gen_ai.choice": {"message": json.dumps([{"text": "Here"}]), "finish_reason": "end_turn"},
}


@pytest.fixture
def tools(tmp_path):
    (tmp_path / "tools.json").write_text(json.dumps({"tools": shop.TOOLS}), encoding="utf-8-sig")
    return ("--tools", tmp_path / "tools.json")


def strands(on_the_agent, between="execute_event_loop_cycle"):
    """Children first, as they are exported."""
    events = [{"name": name, "attributes": pairs(fields)} for name, fields in EVENTS.items()]
    operation = "gen_ai.operation.name"
    return [
        llm_span({operation: "chat"}, traceId=TRACE, parentSpanId=BETWEEN, events=events),
        llm_span({operation: between}, traceId=TRACE, spanId=BETWEEN, parentSpanId=AGENT),
        llm_span({operation: "invoke_agent", **on_the_agent}, traceId=TRACE, spanId=AGENT),
    ]


def test_strands_has_messages_in_events_and_tools_on_the_agents_span(replay):
    summary = replay(strands(NAMES | {"gen_ai.tool.definitions": json.dumps(shop.TOOLS)}))

    (row,) = replay.rows
    said = [(message.role, message.content) for message in row.content.step.messages]
    assert said == [("user", "A mug"), ("assistant", ""), ("tool", "7")]
    assert (row.step, row.called, len(row.content.step.tools)) == (1, ("(none)",), 3)
    assert summary["warnings"] == []


def test_names_alone_are_decided_on_with_a_warning(replay):
    assert "only the tools' names. Give their definitions" in replay(strands(NAMES))["warnings"][0]


def test_the_file_describes_the_tools_that_were_named_and_adds_no_other(replay, tools):
    assert replay(strands(NAMES), *tools)["warnings"] == []

    described = [(tool.name, tool.description) for tool in replay.rows[0].content.step.tools]
    assert described == [
        (t["function"]["name"], t["function"]["description"]) for t in shop.TOOLS[:2]
    ]


def test_a_chat_call_inside_a_tool_is_not_offered_the_agents_tools(replay):
    assert "no tools recorded" in replay.refusal(strands(NAMES, between="execute_tool"))


def test_a_trace_without_definitions_says_so_and_takes_them_from_a_file(replay, tools):
    spans = [llm_span(openinference(tools=[]))]
    assert "give them with --tools FILE" in replay.refusal(spans)

    replay(spans, *tools)

    assert replay.rows[0].content.step.options == ("search", "buy", "check_orders", None)
    assert "other --tools" in replay.refusal(spans)


def test_where_a_trace_records_tools_a_call_with_none_was_offered_none(replay, tools):
    summing_up = llm_span(openinference("Sum up", tools=[]), traceId=TRACE)

    summary = replay([summing_up, llm_span(traceId=TRACE)], *tools)

    assert (summary["decided"], summary["skipped"]["no_tools"]["spans"]) == (1, 1)


def test_a_providers_own_call_and_a_history_on_the_server_are_seen(replay):
    search = {"type": "server_tool_call", "id": "s", "name": "web_search"}
    recorded = {
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": [search]}]),
        "gen_ai.request.previous_response.id": "resp_1",
    }

    replay([llm_span(genai() | recorded)])

    assert (replay.rows[0].called, replay.rows[0].blocked_by) == (("web_search",), "unsupported")
