"""Requests that offer tools but are no plain turn: cache warming, compaction, changed tools."""

import pytest

from tests.conformance.drivers.sdks import Anthropic, OpenAIResponses
from tests.frameworks.test_sdks import ASKED, CLAUDE, RESPONSES
from tests.support.wires import FREE

WITHDRAWN = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "buy"}}
ADDED = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "x"}}}
COMPACTED = {"type": "compaction", "content": "So far", "tool_changes": [WITHDRAWN]}
MORE_TOOLS = {"type": "additional_tools", "role": "developer", "tools": []}


def send(driver, url, change):
    if driver is Anthropic:
        return driver(url).client.beta.messages.create(**CLAUDE | change)
    return driver(url).send(**RESPONSES | change)


@pytest.mark.parametrize(
    ("driver", "change"),
    [
        (Anthropic, {"max_tokens": 0}),
        (Anthropic, {"extra_body": {"compaction": {"type": "summarize"}}}),
        (OpenAIResponses, {"extra_body": {"prompt_cache_options": {"prewarm": True}}}),
        (OpenAIResponses, {"input": [*ASKED, {"type": "compaction_trigger"}]}),
    ],
)
def test_a_request_for_no_reply_gets_no_decision(driver, change, chat, decisions, traced):
    traced.start(mode="force")

    send(driver, chat.url, change)

    assert (chat.choices, traced.spans(), decisions.requests) == ([FREE], [], [])


@pytest.mark.parametrize(
    ("driver", "change"),
    [
        (Anthropic, {"messages": [*ASKED, {"role": "system", "content": [WITHDRAWN]}]}),
        (Anthropic, {"messages": [*ASKED, {"role": "system", "content": [ADDED]}]}),
        (Anthropic, {"messages": [{"role": "assistant", "content": [COMPACTED]}, *ASKED]}),
        (OpenAIResponses, {"input": [MORE_TOOLS, *ASKED]}),
        (OpenAIResponses, {"input": [{"id": "msg_0"}, *ASKED]}),
    ],
)
def test_a_history_that_changes_tools_or_refers_on_is_observed(driver, change, chat, traced):
    traced.start(mode="force")

    send(driver, chat.url, change)

    assert (chat.choices, traced.only()["blocked_by"]) == ([FREE], "unsupported")


@pytest.mark.parametrize(("cited", "choice"), [(True, FREE), (False, "buy")])
def test_a_document_is_forced_over_unless_it_is_to_be_cited(cited, choice, chat, traced):
    source = {"type": "text", "media_type": "text/plain", "data": "Mugs cost 4."}
    document = {"type": "document", "source": source, "citations": {"enabled": cited}}
    traced.start(mode="force")

    send(Anthropic, chat.url, {"messages": [{"role": "user", "content": [document]}, *ASKED]})

    assert chat.choices == [choice]
