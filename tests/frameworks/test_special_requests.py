"""Requests that offer tools but are no plain turn: cache warming, compaction, changed tools."""

import functools

import pytest

from tests.conformance.drivers.sdks import Anthropic, OpenAIChat, OpenAIResponses, as_blocks
from tests.frameworks.test_sdks import ASKED, CLAUDE, RESPONSES
from tests.support.rewriting import rewrite_replies
from tests.support.shop import SECOND_STEP, TOOLS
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


def test_what_the_user_says_beside_a_denied_call_opens_a_turn(chat, traced):
    asked, call, answer = as_blocks(SECOND_STEP)
    denial = {**answer["content"][0], "is_error": True}
    answer = {"role": "user", "content": [denial, {"type": "text", "text": "Buy nothing"}]}
    traced.start(mode="gate", gate_steps="all")

    send(Anthropic, chat.url, {"messages": [asked, call, answer]})

    assert traced.only()["step"] == 0
    assert chat.choices == [FREE]


def test_only_the_first_of_several_alternatives_counts(chat, traced):
    def add_another(completion):
        (call,) = completion["choices"]
        words = {"index": 0, "message": {"content": "Hello"}, "finish_reason": "stop"}
        return [{**completion, "choices": [words, {**call, "index": 1}]}]

    rewrite_replies(chat, add_another)
    traced.start()

    OpenAIChat(chat.url).send(model="m", messages=ASKED, tools=TOOLS, n=2)

    assert traced.only()["called"] == ("(none)",)


@pytest.mark.parametrize("kind", [OpenAIChat, Anthropic])
@pytest.mark.parametrize("is_first", [True, False])
def test_a_client_with_a_wrapper_of_its_own(kind, is_first, chat, traced, caplog):
    """As logfire's `instrument_openai(client)` puts on it."""
    driver = kind(chat.url)
    if not is_first:
        traced.start()
    driver.client.request = functools.partial(driver.client.request)
    traced.start()

    driver.run()
    driver.run()

    assert len(traced.spans()) == (0 if is_first else 2)
    assert caplog.text.count("Call runnerup.instrument() first") == is_first
