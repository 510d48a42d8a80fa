"""The `openai` and `anthropic` SDKs: helpers, raw responses, and what a host's own loop needs."""

import asyncio
import copy
import gc
import json
from collections import deque

import pytest

import runnerup
from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.sdks import (
    ANTHROPIC_TOOLS,
    FLAT_TOOLS,
    Anthropic,
    OpenAIChat,
    OpenAIChatTraced,
    OpenAIResponses,
)
from tests.support.loopback import Response
from tests.support.shop import FUNCTIONS, MESSAGE, TOOLS
from tests.support.wires import FREE

openai = pytest.importorskip("openai")
anthropic = pytest.importorskip("anthropic")

ASKED = [{"role": "user", "content": MESSAGE}]
STRICT_TOOLS = [{**tool, "function": {**tool["function"], "strict": True}} for tool in TOOLS]
CHAT = {"model": "gpt-4.1", "messages": ASKED, "tools": STRICT_TOOLS}
RESPONSES = {"model": "gpt-4.1", "input": ASKED, "tools": FLAT_TOOLS}
CLAUDE = {"model": "claude-haiku-4-5", "max_tokens": 99, "messages": ASKED}
CLAUDE["tools"] = ANTHROPIC_TOOLS


@pytest.fixture
def gpt(chat):
    return OpenAIChat(chat.url)


@pytest.fixture
def claude(chat):
    return Anthropic(chat.url)


def finish_of(chunks):
    return [c.finish_reason for chunk in chunks for c in chunk.choices if c.finish_reason]


def streaming_response(completions, **keywords):
    with completions.with_streaming_response.create(**CHAT, **keywords) as response:
        return list(response.parse()) if keywords else [response.parse()]


def stream_helper(completions):
    with completions.stream(**CHAT) as stream:
        return [stream.get_final_completion()]


async def async_stream_helper(completions):
    async with completions.stream(**CHAT) as stream:
        return [await stream.get_final_completion()]


async def async_raw(completions):
    return [(await completions.with_raw_response.create(**CHAT)).parse()]


async def async_streaming_response(completions):
    async with completions.with_streaming_response.create(**CHAT, stream=True) as response:
        return [chunk async for chunk in await response.parse()]


WAYS = {
    "create": lambda c: [c.create(**CHAT)],
    "stream": lambda c: list(c.create(**CHAT, stream=True)),
    "parse": lambda c: [c.parse(**CHAT)],
    "raw": lambda c: [c.with_raw_response.create(**CHAT).parse()],
    "raw parse": lambda c: [c.with_raw_response.parse(**CHAT).parse()],
    "raw stream": lambda c: list(c.with_raw_response.create(**CHAT, stream=True).parse()),
    "streaming response": streaming_response,
    "streaming response, streamed": lambda c: streaming_response(c, stream=True),
    "stream helper": stream_helper,
    "async stream helper": async_stream_helper,
    "async raw": async_raw,
    "async streaming response": async_streaming_response,
}


def ask(way, driver):
    if asyncio.iscoroutinefunction(WAYS[way]):
        return asyncio.run(WAYS[way](driver.async_client.chat.completions))
    return WAYS[way](driver.client.chat.completions)


@pytest.mark.parametrize("way", WAYS)
def test_a_forced_call_still_ends_with_tool_calls(way, gpt, chat, traced):
    plain = ask(way, gpt)
    traced.start(mode="gate")

    forced = ask(way, gpt)

    assert finish_of(forced) == finish_of(plain) == ["tool_calls"]
    assert list(map(type, forced)) == list(map(type, plain))
    assert (chat.choices, traced.values("called")) == ([FREE, "buy"], [("buy",)])


@pytest.mark.parametrize("way", ["raw", "raw stream", "async streaming response", "stream helper"])
@pytest.mark.parametrize("we_are", ["outside", "inside"])
def test_either_order_with_openinference(way, we_are, gpt, traced):
    if we_are == "inside":
        traced.start(mode="gate")
    with OpenAIChatTraced.tracing(traced.provider):
        if we_are == "outside":
            traced.start(mode="gate")
        assert finish_of(ask(way, gpt)) == ["tool_calls"]
        runnerup.uninstrument()

    assert traced.values("called") == [("buy",)]


@pytest.mark.parametrize("way", ["create", "stream"])
def test_only_our_own_forcing_is_mended(way, gpt, chat, decisions, traced):
    named = {"tool_choice": {"type": "function", "function": {"name": "search"}}}
    traced.start(mode="force")
    result = gpt.send(**CHAT, **named, stream=way == "stream")
    assert finish_of(result if way == "stream" else [result]) == ["stop"]

    decisions.answer({None: 0.9}, confidence=0.9)
    assert finish_of(ask(way, gpt)) == ["stop"]
    assert chat.choices == ["search", None]


def test_streams_and_raw_responses_are_the_sdks_own_objects(gpt, claude, traced):
    def shapes():
        made = [
            gpt.send(**CHAT, stream=True),
            gpt.client.chat.completions.with_raw_response.create(**CHAT),
            claude.send(**CLAUDE, stream=True),
            claude.client.messages.with_raw_response.create(**CLAUDE),
        ]
        assert made[0].response.status_code == made[1].status_code == 200
        return [(type(result), set(vars(result)) - {"_iterator"}) for result in made]

    plain = shapes()
    traced.start(mode="gate")

    assert shapes() == plain


def test_a_raw_response_that_is_never_parsed_is_still_read(gpt, traced):
    traced.start()

    raw = gpt.client.chat.completions.with_raw_response.create(**CHAT)

    assert traced.only()["called"] == ("search",)
    assert json.loads(raw.text)["id"] == "chat_1"


@pytest.mark.parametrize("stream", [False, True])
def test_a_streaming_raw_body_is_left_for_the_host(gpt, traced, stream):
    def lines():
        with gpt.client.chat.completions.with_streaming_response.create(
            **CHAT, stream=stream
        ) as response:
            assert not response.http_response.is_stream_consumed
            return list(response.iter_lines())

    plain = lines()
    traced.start()

    assert lines() == plain
    if not traced.spans():
        gc.collect()
    assert "called" not in traced.only()


def test_closing_a_stream_gives_the_span_while_the_host_still_holds_it(gpt, claude, traced):
    traced.start()

    with gpt.send(**CHAT, stream=True) as first:
        next(first)
    with gpt.client.chat.completions.stream(**CHAT) as second:
        next(second)
    with claude.client.messages.stream(**CLAUDE) as third:
        next(third)

    assert traced.values("called") == [None] * 3
    assert first.response.is_closed and third.response.is_closed


def test_a_dropped_stream_frees_its_connection_without_the_garbage_collector(gpt, traced):
    traced.start()
    gc.disable()
    try:
        stream = gpt.send(**CHAT, stream=True)
        response, _ = stream.response, next(stream)
        del stream
        assert response.is_closed
    finally:
        gc.enable()
    assert "called" not in traced.only()


def test_leaving_at_the_finish_reason_still_tells_what_was_called(gpt, traced):
    traced.start()

    with gpt.send(**CHAT, stream=True, stream_options={"include_usage": True}) as stream:
        next(chunk for chunk in stream if finish_of([chunk]))

    assert traced.only()["called"] == ("search",)


def test_the_other_helpers(gpt, claude, chat, traced):
    async def stream_async():
        async with claude.async_client.beta.messages.stream(**CLAUDE) as stream:
            return await stream.get_final_message()

    traced.start(mode="gate")

    with claude.client.messages.stream(**CLAUDE) as stream:
        messages = [stream.get_final_message(), asyncio.run(stream_async())]
    traced.start(mode="gate")  # Afresh, since one request is forced only three times.
    messages.append(claude.client.messages.parse(**CLAUDE))
    messages.append(claude.client.beta.messages.with_raw_response.create(**CLAUDE).parse())
    traced.start(mode="gate")
    with gpt.client.responses.stream(**RESPONSES) as stream:
        responses = [stream.get_final_response(), gpt.client.responses.parse(**RESPONSES)]

    assert [message.content[0].name for message in messages] == ["buy"] * 4
    assert [response.output[0].name for response in responses] == ["buy"] * 2
    assert traced.values("called") == [("buy",)] * 6


def test_azure(chat, traced):
    azure = openai.AzureOpenAI(azure_endpoint=chat.url, api_key="test", api_version="2026-01-01")
    traced.start(mode="gate")

    azure.chat.completions.create(**CHAT)

    assert (chat.choices, traced.only()["called"]) == (["buy"], ("buy",))


def test_a_thread_fixes_tool_choice_so_anthropics_tool_runner_is_observed(claude, chat, traced):
    tools = [anthropic.beta_tool(function) for function in FUNCTIONS]
    traced.start(mode="force")

    claude.client.beta.messages.tool_runner(**CLAUDE | {"tools": tools}).until_done()

    assert [request.json["thread"]["type"] for request in chat.requests] == ["create", "continue"]
    assert (chat.choices, traced.values("blocked_by")[0]) == ([FREE, FREE], "unsupported")


def test_a_reminder_after_each_result_does_not_make_the_gate_loop(gpt, chat, traced):
    messages = list(ASKED)
    traced.start(mode="gate")

    for _ in range(2):
        message = gpt.send(**CHAT | {"messages": messages}).choices[0].message
        result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "Done"}
        messages += [message, result, {"role": "user", "content": "Go on, or answer."}]

    assert (chat.choices, traced.values("outcome")) == (["buy", FREE], ["forced", "blocked"])


def test_the_hosts_arguments_are_not_changed(gpt, claude, chat, traced):
    serial = {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}
    given = [CHAT | {"extra_body": {"tool_choice": "auto"}}, CLAUDE | serial]
    before = copy.deepcopy(given)
    traced.start(mode="gate")

    gpt.send(**given[0])
    claude.send(**given[1])

    assert (given, chat.choices) == (before, ["buy", "buy"])
    assert chat.requests[-1].json["tool_choice"]["disable_parallel_tool_use"] is True


def test_placeholders_are_unset(gpt, claude, chat, traced):
    traced.start(mode="gate")

    gpt.send(**CHAT, tool_choice=openai.NOT_GIVEN, web_search_options=openai.omit)
    claude.send(**CLAUDE, tool_choice=anthropic.omit, thinking=anthropic.NOT_GIVEN)
    gpt.send(**CHAT | {"tools": openai.omit})
    gpt.send(**CHAT, extra_body={"tools": openai.omit})

    assert (chat.choices, traced.values("outcome")) == (["buy", "buy", FREE, FREE], ["forced"] * 2)


def test_iterators_reach_the_provider_whole(claude, chat, traced):
    blocks = [{"type": "text", "text": MESSAGE}]
    traced.start(mode="gate")

    claude.send(**CLAUDE | {"messages": iter(ASKED)})
    claude.send(**CLAUDE | {"tools": iter(ANTHROPIC_TOOLS)})
    claude.send(**CLAUDE | {"messages": deque(ASKED)})
    claude.send(**CLAUDE | {"messages": [{"role": "user", "content": iter(blocks)}]})

    sent = [request.json for request in chat.requests]
    assert [body["messages"][0]["content"] for body in sent] == [MESSAGE] * 3 + [blocks]
    assert [body["tools"] for body in sent] == [ANTHROPIC_TOOLS] * 4
    assert chat.choices == [FREE, FREE, "buy", FREE]


@pytest.mark.parametrize(
    "change",
    [
        {"previous_response_id": "resp_0"},
        {"conversation": "conv_1"},
        {"prompt": {"id": "prompt_1"}},
        {"tools": [*FLAT_TOOLS, {"type": "web_search"}]},
        {"tools": [*FLAT_TOOLS, {"type": "custom", "name": "run_sql"}]},
        {"input": [{"type": "item_reference", "id": "msg_0"}, *ASKED]},
    ],
)
def test_what_the_server_holds_or_runs_is_only_observed(chat, traced, change):
    traced.start(mode="force")

    OpenAIResponses(chat.url).send(**RESPONSES | change)

    assert (chat.choices, traced.only()["blocked_by"]) == ([FREE], "unsupported")


def test_thinking_is_only_observed(claude, chat, traced):
    traced.start(mode="force")

    claude.send(**CLAUDE, thinking={"type": "adaptive"})

    assert (chat.choices, traced.only()["blocked_by"]) == ([FREE], "unsupported")


def test_tools_beside_a_response_format_are_still_a_choice(gpt, chat, decisions, traced):
    decisions.answer({None: 0.9}, confidence=0.9)
    traced.start(mode="force")

    completion = gpt.client.chat.completions.parse(**CHAT, response_format=Query)

    assert (completion.choices[0].message.parsed.query, chat.choices) == ("mug", [None])


def test_other_endpoints_are_left_alone(claude, chat, decisions, traced):
    chat.respond = lambda request: Response({"input_tokens": 3})
    traced.start(mode="force")

    claude.client.messages.count_tokens(model="claude", messages=ASKED, tools=ANTHROPIC_TOOLS)

    assert (traced.spans(), decisions.requests) == ([], [])


@pytest.mark.parametrize("body", [b"<html>", b"[]", b'{"choices": [null, {"message": 3}]}'])
def test_a_gateways_odd_reply_is_passed_on(gpt, chat, traced, body):
    chat.respond = lambda request: Response(body)
    traced.start(mode="gate")

    assert gpt.client.chat.completions.with_raw_response.create(**CHAT).content == body

    assert chat.choices == ["buy", FREE]
    assert traced.values("outcome") == ["rejected"]


def test_uninstrumenting_leaves_no_trace_on_the_client_class(traced):
    before = openai.OpenAI.request, "request" in vars(openai.OpenAI)

    traced.start()
    assert openai.OpenAI.request is not before[0]
    runnerup.uninstrument()

    assert (openai.OpenAI.request, "request" in vars(openai.OpenAI)) == before
