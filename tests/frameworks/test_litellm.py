import asyncio
import inspect
import pickle

import pytest

import runnerup
from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.litellm import LiteLLMOpenAI, LiteLLMResponses
from tests.support.shop import MESSAGE, SCHEMA, TOOLS
from tests.support.wires import FREE

ASKED = [{"role": "user", "content": MESSAGE}]


@pytest.fixture
def litellm():
    return pytest.importorskip("litellm")  # Slow, so only in a worker that runs these tests.


@pytest.fixture
def driver(litellm, chat):
    return LiteLLMOpenAI(chat.url)


def test_a_name_imported_after_patching_follows_instrumenting(driver, traced):
    traced.start(mode="gate")
    from litellm import completion

    def called():
        reply = completion("anthropic/claude-haiku-4-5", ASKED, tools=TOOLS, **driver.options)
        return driver.summarise([reply])[0]

    assert pickle.loads(pickle.dumps(completion)) is completion
    assert "tool_choice" in inspect.signature(completion).parameters
    assert called() == ["buy"]
    runnerup.uninstrument()
    assert called() == ["search"]
    traced.start(mode="gate")
    assert called() == ["buy"]
    assert traced.values("framework") == ["litellm"] * 2


def test_a_stream_keeps_its_class_attributes_and_protocols(litellm, driver, traced):
    traced.start(mode="gate")

    with driver.stream(MESSAGE, None) as stream:
        assert isinstance(stream, litellm.CustomStreamWrapper)
        assert stream.model == "gpt-4.1"
        whole = litellm.stream_chunk_builder(list(stream))
    left = driver.stream(MESSAGE, None)
    next(left)
    left.close()

    assert whole.choices[0].finish_reason == "tool_calls"
    assert traced.values("called") == [("buy",), None]


def test_a_router_never_sees_a_refusal(litellm, driver, chat, traced):
    deployments = [
        {"model_name": name, "litellm_params": {"model": f"openai/{name}", **driver.options}}
        for name in ("gpt-4.1", "spare")
    ]
    router = litellm.Router(deployments, fallbacks=[{"gpt-4.1": ["spare"]}], num_retries=0)
    traced.start(mode="gate")

    chunks = list(router.completion("gpt-4.1", ASKED, tools=TOOLS, stream=True))
    assert driver.summarise(chunks)[0] == ["buy"]
    chat.refuses_forcing_with = 400
    asyncio.run(router.acompletion("gpt-4.1", ASKED, tools=TOOLS))

    assert traced.values("outcome") == ["forced", "rejected"]
    assert [request.json["model"] for request in chat.requests] == ["gpt-4.1"] * 3


@pytest.mark.parametrize(
    "change",
    [
        {"fallbacks": ["openai/spare"]},
        {"response_format": Query},
        {"model": "anthropic/claude-haiku-4-5", "reasoning_effort": "low"},
    ],
)
def test_what_litellm_would_do_behind_our_back_is_only_observed(driver, chat, traced, change):
    traced.start(mode="force")

    driver.send(**driver.keywords(MESSAGE, None) | change)

    assert (chat.choices, traced.only()["blocked_by"]) == ([FREE], "unsupported")


@pytest.mark.parametrize(
    "schema",
    [
        {"text_format": Query},
        {"text": {"format": {"type": "json_schema", "name": "Query", "schema": SCHEMA}}},
    ],
)
def test_responses_keeps_the_tool_that_litellm_forces_for_a_schema(litellm, chat, traced, schema):
    driver = LiteLLMResponses(chat.url)
    driver.chat_model = "anthropic/claude-3-haiku-20240307"
    traced.start(mode="force")

    driver.send(**driver.keywords(MESSAGE, None), **schema)

    assert (chat.choices, traced.only()["blocked_by"]) == (["json_tool_call"], "unsupported")


def test_a_router_is_not_forced_where_it_opens_the_stream_itself(litellm, driver, chat, traced):
    parameters = {"model": "gemini/gemini-2.5-flash", **driver.options}
    router = litellm.Router([{"model_name": "shop", "litellm_params": parameters}], num_retries=0)
    chat.refuses_forcing_with = 400
    traced.start(mode="gate")

    async def stream():
        return [c async for c in await router.acompletion("shop", ASKED, tools=TOOLS, stream=True)]

    list(router.completion("shop", ASKED, tools=TOOLS, stream=True))
    asyncio.run(stream())
    router.completion("shop", ASKED, tools=TOOLS)

    assert chat.choices == [FREE, FREE, "buy", FREE]


@pytest.mark.parametrize(
    ("name", "value"), [("model_fallbacks", ["openai/spare"]), ("num_retries", 2)]
)
def test_a_refusal_cannot_set_off_or_clear_a_global(
    litellm, driver, chat, traced, monkeypatch, name, value
):
    monkeypatch.setattr(litellm, name, value)
    chat.refuses_forcing_with = 400
    traced.start(mode="gate")

    driver.call(MESSAGE, None)

    assert (chat.choices, getattr(litellm, name)) == ([FREE], value)


def test_a_call_with_retries_is_forced(driver, chat, traced):
    keywords = driver.keywords(MESSAGE, None) | {"num_retries": 2}
    traced.start(mode="gate")

    driver.send(**keywords)

    assert chat.choices == ["buy"]


def test_a_model_list_gives_one_span_for_each_request(driver, chat, traced):
    parameters = {"model": "openai/gpt-4.1", **driver.options}
    deployments = [{"model_name": driver.chat_model, "litellm_params": parameters}]
    keywords = driver.keywords(MESSAGE, None) | {"model_list": deployments}
    traced.start(mode="gate")

    driver.send(**keywords)
    chat.refuses_forcing_with = 400
    asyncio.run(driver.send_async(**keywords))

    assert traced.values("outcome") == ["forced", "rejected"]
    assert chat.choices == ["buy", "buy", FREE]


@pytest.mark.parametrize(
    "mock",
    [
        {"mock_response": "Hello"},
        {"mock_tool_calls": [{"id": "1", "function": {"name": "search", "arguments": "{}"}}]},
    ],
)
def test_a_mocked_reply_does_not_count_against_the_model(driver, chat, traced, mock):
    traced.start(mode="gate")

    for _ in range(3):
        driver.send(**driver.keywords(MESSAGE, None), **mock)
    driver.call(MESSAGE, None)

    assert traced.values("outcome") == ["blocked"] * 3 + ["forced"]


@pytest.mark.parametrize("prefix", ["bedrock/", ""])
def test_no_tool_is_not_forced_on_bedrock(driver, chat, decisions, traced, prefix):
    driver.chat_model = f"{prefix}us.anthropic.claude-haiku-4-5-20251001-v1:0"
    driver.options |= {"aws_region_name": "us-east-1", "aws_bedrock_runtime_endpoint": chat.url}
    decisions.answer({None: 0.95}, confidence=0.95)
    traced.start(mode="force")

    driver.call(MESSAGE, None)

    assert (chat.choices, traced.only()["outcome"]) == ([FREE], "no_tool")
