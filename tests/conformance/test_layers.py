"""What must hold however frameworks, SDKs and other instrumentors stack."""

import asyncio

import pytest

import runnerup
from runnerup.telemetry import emitter
from tests.conformance.drivers import DRIVERS, sdks
from tests.conformance.drivers.base import Beside
from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.support.shop import MESSAGE
from tests.support.wires import FREE

TRACED = [driver for driver in DRIVERS if issubclass(driver, Beside)]


def kind_of(span):
    return span.attributes.get("openinference.span.kind")


@pytest.mark.parametrize("style", ["async", "async_stream"])
@pytest.mark.parametrize("we_start", ["first", "last"])
@pytest.mark.parametrize("traced_driver", TRACED, ids=lambda driver: driver.__name__)
def test_the_span_is_beside_the_llm_span(traced_driver, we_start, style, chat, traced):
    pytest.importorskip(traced_driver.needs)
    if we_start == "first":
        traced.start(mode="gate")
    with traced_driver.opened(chat.url, traced.provider) as driver:
        if we_start == "last":
            traced.start(mode="gate")
        with traced.provider.get_tracer("app").start_as_current_span("turn"):
            assert driver.run(style)[0] == ["buy"]
        runnerup.uninstrument()

    (ours,) = traced.spans()
    spans = traced.exporter.get_finished_spans()
    (theirs,) = [span for span in spans if kind_of(span) == "LLM"]
    assert ours.parent.span_id == theirs.parent.span_id
    assert [span for span in spans if kind_of(span) == "DECISION"] == [ours]


def test_the_chat_models_tokens_are_reported(driver, monkeypatch, traced):
    records = []
    monkeypatch.setattr(emitter, "listeners", [records.append])
    traced.start()

    driver.run("async")

    assert runnerup.flush(30)
    assert [(r.chat_input_tokens, r.chat_output_tokens) for r in records] == [(20, 5)]


def test_a_call_that_an_outer_layer_declines_is_not_taken_below(chat, decisions, traced):
    driver = LangChainOpenAI(chat.url)
    marked = {"ls_structured_output_format": {"schema": {"title": "Query"}}}
    traced.start(mode="force")

    driver.bound().invoke(MESSAGE, **marked)

    assert (chat.choices, traced.spans(), decisions.requests) == ([FREE], [], [])


def test_a_call_between_two_chunks_gets_its_own_decision(chat, traced):
    outer, inner = LangChainOpenAI(chat.url), sdks.OpenAIChat(chat.url)
    traced.start()

    async def main():
        stream = await outer.stream_async(MESSAGE, None)
        await anext(stream)
        await inner.call_async(MESSAGE, None)
        await asyncio.create_task(anext(stream))
        return [chunk async for chunk in stream]

    asyncio.run(main())

    assert traced.values("framework") == ["openai", "langchain"]


@pytest.fixture
def asks_a_chat_model(chat, monkeypatch):
    class Model:
        def decide(self, step):
            (name,), _ = sdks.OpenAIChat(chat.url).run()
            return runnerup.Decision.from_probabilities({o: float(o == name) for o in step.options})

    monkeypatch.setattr(sdks, "model", Model(), raising=False)
    return f"python:{sdks.__name__}:model"


def test_a_decision_models_own_call_is_neither_decided_nor_traced(asks_a_chat_model, chat, traced):
    with sdks.OpenAIChatTraced.opened(chat.url, traced.provider) as driver:
        traced.start(mode="gate", model=asks_a_chat_model)
        driver.run()
        runnerup.uninstrument()

    assert (chat.choices, traced.only()["choice"]) == ([FREE, "search"], "search")
    assert sorted(map(kind_of, traced.exporter.get_finished_spans())) == ["DECISION", "LLM"]
