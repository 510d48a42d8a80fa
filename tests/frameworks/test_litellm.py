import asyncio
import inspect
import pickle

import pytest

import runnerup
from tests.conformance.drivers.langchain import Query
from tests.conformance.drivers.litellm import LiteLLMOpenAI
from tests.support.shop import MESSAGE, TOOLS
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
