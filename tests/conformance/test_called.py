"""`called` is what the chat model chose, or absent, whichever adapter reads the reply."""

from contextlib import suppress

import pytest

from tests.conformance.drivers import DRIVERS
from tests.support import wires
from tests.support.rewriting import replacing, rewrite_replies

OUT_OF_TOKENS = (
    ('"stop"', '"length"'),
    ('"end_turn"', '"max_tokens"'),
    ('"STOP"', '"MAX_TOKENS"'),
    ('"completed"', '"incomplete", "incomplete_details": {"reason": "max_output_tokens"}'),
    ("response.completed", "response.incomplete"),
)
FILTERED = (
    ('"stop"', '"content_filter"'),
    ('"stop_reason": "end_turn"', '"stop_reason": "refusal"'),
    ('"end_turn"', '"content_filtered"'),
    ('"STOP"', '"SAFETY"'),
    *OUT_OF_TOKENS[-2:],
)


def speaking(*words):
    """Narrows the `driver` fixture to those with one of these words in their name."""
    chosen = [d for d in DRIVERS if d.__name__.endswith(words)]
    return pytest.mark.parametrize("driver", chosen, ids=lambda d: d.__name__, indirect=True)


WHOLE_AND_STREAMED = pytest.mark.parametrize("style", ["sync", "async", "async_stream"])
# Not the Agents SDK, which itself keeps only a name's last piece, and only the first choice.
CHAT_COMPLETIONS = speaking("OpenAI", "OpenAIChat", "PydanticAIChat")


@WHOLE_AND_STREAMED
def test_a_reply_that_is_cut_off_before_any_content(driver, style, chat, traced, monkeypatch):
    monkeypatch.setattr(wires, "TEXT", ("", ""))
    chat.pick, usual = None, chat.respond
    traced.start()

    for ending in (OUT_OF_TOKENS, FILTERED):
        chat.respond = usual
        rewrite_replies(chat, replacing(*ending))
        with suppress(Exception):  # Some frameworks raise on such a reply.
            driver.run(style)

    assert traced.values("called") == [None, None]
    assert traced.values("agreed") == [None, None]


@CHAT_COMPLETIONS
def test_words_that_run_out_of_tokens_are_still_a_reply(driver, chat, traced):
    chat.pick = None
    rewrite_replies(chat, replacing(*OUT_OF_TOKENS))
    traced.start()

    driver.run()

    assert traced.only()["called"] == ("(none)",)


@CHAT_COMPLETIONS
def test_a_name_that_is_streamed_in_pieces(driver, chat, traced):
    pieces = replacing(
        ('"name": "buy"', '"name": "b"'),
        ('{"arguments": "{', '{"name": "uy", "arguments": "{'),
    )
    rewrite_replies(chat, pieces)
    traced.start(mode="gate")

    driver.run("async_stream")

    assert traced.only()["called"] == ("buy",)


@CHAT_COMPLETIONS
def test_a_call_in_a_second_choice_is_no_reply_in_words(driver, chat, traced):
    def split(completion):
        (call,) = completion["choices"]
        words = {**call, "message": {"role": "assistant", "content": "One moment."}}
        return [{**completion, "choices": [words, {**call, "index": 1}]}]

    rewrite_replies(chat, split)
    traced.start()

    driver.run()

    drops_the_call = driver.framework in ("llama_index", "pydantic_ai")
    assert traced.only().get("called") == (None if drops_the_call else ("search",))


def with_a_search(event):
    action = {"type": "search", "query": "mug"}
    item = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": action}
    block = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
    kind = event.get("type", "")
    if "output_index" in event:
        event["output_index"] += 1
    elif "index" in event:
        event["index"] += 1
    elif kind == "response.created":
        at = {"output_index": 0, "item": item, "sequence_number": 0}
        return [event, *({"type": f"response.output_item.{w}", **at} for w in ("added", "done"))]
    elif kind == "message_start":
        start = {"type": "content_block_start", "index": 0, "content_block": block}
        return [event, start, {"type": "content_block_stop", "index": 0}]
    elif kind == "message":
        result = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
        event["content"][:0] = [block, result]
    elif output := event.get("response", event).get("output"):
        output.insert(0, item)
    return [event]


@WHOLE_AND_STREAMED
@speaking("Responses", "Anthropic")
def test_a_built_in_call_is_named(driver, style, chat, traced):
    chat.pick = None
    rewrite_replies(chat, with_a_search)
    traced.start()

    if driver.framework == "pydantic_ai":
        with_web_search(driver)

    driver.run(style)

    is_unlisted = type(driver).__name__ == "LiteLLMAnthropic" and "stream" not in style
    assert traced.only().get("called") == (None if is_unlisted else ("web_search",))


def with_web_search(driver):
    """Pydantic AI reads a built-in call only where the request offers that tool."""
    from pydantic_ai import WebSearchTool

    usual = driver.keywords

    def keywords(*arguments):
        given = usual(*arguments)
        given["model_request_parameters"].native_tools.append(WebSearchTool())
        return given

    driver.keywords = keywords


@speaking("Gemini", "GoogleGenAI")
def test_a_grounded_reply_is_not_taken_for_no_tool(driver, chat, traced):
    chat.pick = None
    grounding = '"groundingMetadata": {"webSearchQueries": ["mug"]}, "finishReason"'
    rewrite_replies(chat, replacing(('"finishReason"', grounding)))
    traced.start()

    driver.run()

    assert traced.only().get("called") in (None, ("web_search",))
