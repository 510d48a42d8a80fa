"""The `google-genai` SDK: automatic function calling, chats, and what must be left alone."""

import asyncio
from functools import partial

import pytest

from tests.conformance.drivers.google_genai import DECLARATIONS, Gemini, GeminiInteractions
from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.sdks import FLAT_TOOLS
from tests.support import failures
from tests.support.loopback import Response
from tests.support.shop import FUNCTIONS, MESSAGE, RESULT
from tests.support.wires import FREE

types = pytest.importorskip("google.genai.types")

CHAT = {"model": Gemini.chat_model, "config": {"tools": FUNCTIONS}}


@pytest.fixture
def gemini(chat):
    return Gemini(chat.url)


@pytest.fixture
def interactions(chat):
    with GeminiInteractions.opened(chat.url) as driver:
        yield driver


async def stream_async(client):
    chunks = await client.aio.chats.create(**CHAT).send_message_stream(MESSAGE)
    return [chunk async for chunk in chunks]


WAYS = {
    "sync": lambda client: [client.chats.create(**CHAT).send_message(MESSAGE)],
    "async": lambda client: [asyncio.run(client.aio.chats.create(**CHAT).send_message(MESSAGE))],
    "stream": lambda client: list(client.chats.create(**CHAT).send_message_stream(MESSAGE)),
    "async_stream": lambda client: asyncio.run(stream_async(client)),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("mode", "first_step"), [("gate", ["buy"]), ("verify", [FREE, "buy"])])
def test_each_request_of_automatic_function_calling(way, mode, first_step, gemini, chat, traced):
    traced.start(mode=mode)

    responses = WAYS[way](gemini.client)

    assert responses[-1].text.endswith("to help.")
    assert chat.choices == [*first_step, FREE]
    assert b"Bought: mug" in chat.requests[-1].body
    assert b"Found: mug" not in chat.requests[-1].body
    assert traced.values("step") == [0, 1]
    assert traced.values("called") == [("buy",), ("(none)",)]


def test_the_rest_of_the_tool_config_is_kept(gemini, chat, traced):
    config = types.GenerateContentConfig(
        tools=[{"function_declarations": DECLARATIONS}],
        tool_config={
            "function_calling_config": {"mode": "AUTO"},
            "retrieval_config": {"lat_lng": {"latitude": 1, "longitude": 2}},
        },
    )
    before = config.model_copy(deep=True)
    traced.start(mode="gate")

    gemini.client.models.generate_content(model=gemini.chat_model, contents=MESSAGE, config=config)

    assert chat.choices == ["buy"]
    assert set(chat.requests[0].json["toolConfig"]) == {"functionCallingConfig", "retrievalConfig"}
    assert config == before


@pytest.mark.parametrize(
    "change",
    [
        {"cached_content": "cachedContents/1"},
        {"response_mime_type": "application/json", "response_schema": Query},
        {"tools": [{"function_declarations": DECLARATIONS}, {"google_search": {}}]},
        {"tools": [{"function_declarations": DECLARATIONS, "google_search": {}}]},
        {
            "http_options": {
                "extra_body": {"toolConfig": {"functionCallingConfig": {"mode": "AUTO"}}}
            }
        },
    ],
    ids=["cache", "schema", "built-in tool", "built-in tool beside functions", "extra_body"],
)
def test_what_is_only_observed(change, gemini, chat, traced):
    keywords = gemini.keywords(MESSAGE, None)
    keywords["config"] |= change
    traced.start(mode="gate")

    gemini.client.models.generate_content(**keywords)

    assert chat.choices == [FREE]
    assert traced.only()["blocked_by"] == "unsupported"


@pytest.mark.parametrize("style", ["sync", "async_stream"])
@pytest.mark.parametrize("per_call", [None, {"headers": {"x-shop": "1"}}])
def test_a_good_first_reply_does_not_wait_for_retries(per_call, style, gemini, chat, traced):
    from google import genai

    options = {"base_url": chat.url, "retry_options": {"attempts": 3, "initial_delay": 0.01}}
    gemini.client = genai.Client(api_key="test", http_options=options)
    gemini.keywords = partial(gemini.keywords, http_options=per_call)
    failures.spoil_forced(chat, failures.status(503))
    traced.start(mode="verify")

    assert gemini.run(style) == (["search"], "")

    first, second = chat.requests
    assert chat.choices == [FREE, "buy"]
    assert second.headers.get("x-shop") == first.headers.get("x-shop")


def test_a_filtered_reply_is_not_redone(gemini, chat, traced):
    filtered = {"content": {"role": "model", "parts": [{"text": "Sure"}]}, "finishReason": "SAFETY"}
    chat.respond = lambda request: Response({"candidates": [filtered]})
    traced.start(mode="verify")

    assert gemini.run() == ([], "Sure")

    assert chat.choices == [FREE]
    assert "called" not in traced.only()


def test_an_interaction_that_goes_on_from_the_servers_history(interactions, chat, traced):
    result = {"type": "function_result", "call_id": "call_0", "name": "search", "result": RESULT}
    keywords = interactions.keywords(MESSAGE, None) | {"previous_interaction_id": "interaction_0"}
    traced.start(mode="verify", gate_steps="all")

    interactions.send(**keywords)
    interactions.send(**keywords | {"input": [result]})

    assert chat.choices == [FREE, FREE]
    assert traced.values("step") == [0, 1]
    assert traced.values("blocked_by") == ["unsupported"] * 2


def test_an_interaction_made_of_the_sdks_own_models(interactions, chat, traced):
    from google.genai._gaos.models import CreateInteractionRequest

    body = interactions.keywords(MESSAGE, None) | {"input": [{"type": "text", "text": MESSAGE}]}
    request = CreateInteractionRequest(body=body)
    interactions.send(request=request)
    traced.start(mode="gate")

    interactions.send(request=request)

    plain, forced = (sent.json for sent in chat.requests)
    assert chat.choices == [FREE, "buy"]
    del forced["generation_config"]["tool_choice"]
    assert forced == plain
    assert request.body.generation_config.tool_choice is None


def test_a_raw_interaction_is_sent_once_and_as_it_is(interactions, chat, traced):
    traced.start(mode="gate")

    raw = interactions.client.interactions.with_raw_response.create(
        model=interactions.chat_model, input=MESSAGE, tools=FLAT_TOOLS
    )

    assert raw.parse().steps[0].name == "search"
    assert chat.choices == [FREE]
    assert traced.only()["blocked_by"] == "unsupported"
