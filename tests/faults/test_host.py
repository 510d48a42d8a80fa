"""Hosts whose tracing, threads, event loop or framework are not as we would like."""

import logging
import threading

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import SpanProcessor

import runnerup
from runnerup import models
from runnerup.runtime.intercept.patching import Patch
from runnerup.runtime.recording import open_record, recorder
from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.support.loopback import Response
from tests.support.metrics import counts
from tests.support.shop import MESSAGE, TOOLS
from tests.support.wires import FREE

UNCHANGED = (["search"], "")


def fail(*_, **__):
    raise OSError(MESSAGE)


@pytest.mark.parametrize("hook", ["on_start", "on_end"])
@pytest.mark.parametrize(("mode", "called"), [("observe", "search"), ("gate", "buy")])
def test_a_broken_span_processor(hook, mode, called, driver, traced, caplog):
    # In place of the SDK's own, which from some version on catches such errors itself.
    traced.provider._active_span_processor = type("Broken", (SpanProcessor,), {hook: fail})()
    traced.start(mode=mode)

    assert driver.run() == driver.run("async") == ([called], "")

    assert runnerup.flush()
    (warning,) = caplog.messages
    assert f"raised OSError at {__file__}" in warning
    assert "mug" not in warning


def test_a_hung_exporter_drops_decisions_and_leaves_the_gate_working(driver, traced):
    hung, released, metrics = threading.Event(), threading.Event(), InMemoryMetricReader()
    export = traced.exporter.export
    traced.exporter.export = lambda spans: hung.set() or (released.wait(30) and export(spans))
    traced.start(
        {"max_backlog": 1},
        mode="gate",
        meter_provider=MeterProvider([metrics], shutdown_on_exit=False),
    )

    results = [driver.run(), hung.wait(30) and driver.run(), driver.run()]
    with runnerup.override(mode="observe"):
        assert driver.run() == UNCHANGED
    released.set()

    assert (results, len(traced.spans())) == ([(["buy"], "")] * 3, 2)
    assert counts(metrics, "skipped", "reason") == {"overloaded": 2}


def test_overload_drops_decisions_and_says_so(driver, decisions, traced, monkeypatch):
    one_at_a_time = models.ModelInfo("openai", "m", concurrency=1, slow_to_load=False)
    monkeypatch.setattr(models, "describe", lambda spec: one_at_a_time)
    busy, released = threading.Event(), threading.Event()
    respond = decisions.respond
    decisions.respond = lambda request: busy.set() or (released.wait(30) and respond(request))
    traced.start({"max_waiting": 1})

    assert [driver.run(), busy.wait(30) and driver.run(), driver.run()] == [UNCHANGED] * 3
    released.set()

    assert traced.values("outcome") == ["observed", "observed", "overloaded"]


def test_no_thread_can_be_started(driver, traced, monkeypatch):
    """As at a process limit, and at exit from Python 3.12 on."""
    start = threading.Thread.start

    def refuse_ours(thread):
        if thread.name.startswith("runnerup"):
            raise RuntimeError("can't create new thread at interpreter shutdown")
        start(thread)

    traced.start(mode="gate")
    with monkeypatch.context() as limited:
        limited.setattr(threading.Thread, "start", refuse_ours)
        limited.setattr(open_record, "recorder", recorder.Recorder())
        assert driver.run() == UNCHANGED

    assert driver.run()[0] == ["buy"]
    assert traced.values("outcome") == ["forced"]


@pytest.mark.parametrize(("answers", "sent"), [(True, "buy"), (False, FREE)])
def test_the_gate_waits_under_trio(answers, sent, chat, decisions, traced):
    trio = pytest.importorskip("trio")
    from openai import AsyncOpenAI

    decisions.open.clear()
    traced.start(mode="gate", timeout=20 if answers else 0.05)

    async def answer_from_the_same_loop():
        while answers and not decisions.open.is_set():
            await trio.sleep(0.002)
            if decisions.requests:
                decisions.open.set()

    async def ask():
        async with AsyncOpenAI(base_url=chat.url, api_key="test") as client:
            asked = [{"role": "user", "content": MESSAGE}]
            await client.chat.completions.create(model="gpt-4.1", messages=asked, tools=TOOLS)

    async def main():
        async with trio.open_nursery() as tasks:
            tasks.start_soon(ask)
            tasks.start_soon(answer_from_the_same_loop)

    trio.run(main)

    assert (chat.choices, traced.only()["outcome"]) == ([sent], "forced" if answers else "timeout")


def test_a_langgraph_interrupt_pauses_and_resumes(driver, chat, traced):
    from langchain.agents import create_agent
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    def buy(query: str) -> str:
        """Buy a product."""
        return interrupt("Are you sure?")

    agent = create_agent(driver.model, [buy], checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    traced.start(mode="gate")

    paused = agent.invoke({"messages": MESSAGE}, thread)
    resumed = agent.invoke(Command(resume="Yes"), thread)

    assert paused["__interrupt__"][0].value == "Are you sure?"
    assert [message.text for message in resumed["messages"][-2:]] == ["Yes", "Happy to help."]
    assert traced.values("outcome") == ["forced", "blocked"]


def test_an_interrupt_from_inside_the_chat_call_is_no_refusal(driver, traced, monkeypatch):
    from langgraph.errors import GraphInterrupt

    attempts = []

    def interrupted(*_, **keywords):
        attempts.append(keywords)
        raise GraphInterrupt

    monkeypatch.setattr(type(driver.model), "_generate", interrupted)
    traced.start(mode="gate")

    with pytest.raises(GraphInterrupt):
        driver.run()

    assert (len(attempts), traced.spans()[0].status.is_ok) == (1, True)


def test_a_framework_without_one_of_our_patch_points(chat, traced, monkeypatch, caplog):
    from langchain_core.language_models import BaseChatModel

    driver = LangChainOpenAI(chat.url)
    missing = Patch(BaseChatModel.__module__, "BaseChatModel.renamed", fail)
    monkeypatch.setattr(
        "runnerup.instrumentor._PATCHES", (missing, *runnerup.instrumentor._PATCHES)
    )
    traced.start()

    assert (driver.run(), traced.only()["outcome"]) == (UNCHANGED, "observed")
    (warning,) = caplog.messages
    assert "has no BaseChatModel.renamed" in warning


def test_a_model_that_failed_to_load_is_tried_again_with_nobody_waiting(
    driver, traced, monkeypatch
):
    may_load, load = threading.Event(), models.load
    monkeypatch.setattr(
        models,
        "load",
        lambda settings: may_load.wait(30) and load(settings) if traced.now else fail(),
    )
    traced.start(mode="gate")
    driver.run()
    traced.now += 61

    assert driver.run() == UNCHANGED
    may_load.set()

    assert traced.values("outcome") == ["error", "error"]
    assert any(driver.run()[0] == ["buy"] for _ in range(100))


def test_a_load_that_drags_on_stops_holding_the_gate(driver, traced, monkeypatch):
    may_load, load = threading.Event(), models.load
    slow = models.ModelInfo("openai", "m", concurrency=1, slow_to_load=True)
    monkeypatch.setattr(models, "describe", lambda spec: slow)
    monkeypatch.setattr(models, "load", lambda settings: may_load.wait(30) and load(settings))
    traced.start({"usual_load_seconds": -3600}, mode="gate", timeout=3600)

    assert driver.run() == UNCHANGED
    may_load.set()

    assert (traced.only()["outcome"], traced.only()["choice"]) == ("loading", "buy")


@pytest.mark.parametrize("mode", ["observe", "gate"])
def test_a_logging_filter_that_raises(mode, driver, decisions, traced, tmp_path, monkeypatch):
    monkeypatch.setattr(logging.getLogger("runnerup"), "filters", [fail])
    monkeypatch.setenv("RUNNERUP_MODLE", "misspelt")
    decisions.handler = lambda _: Response({}, 500)
    traced.start(mode=mode, log=tmp_path)

    assert [driver.run(), driver.run()] == [UNCHANGED] * 2

    assert traced.values("outcome") == ["error"] * 2


@pytest.mark.parametrize("leave", [runnerup.uninstrument, runnerup.instrument])
def test_a_provider_that_was_left_gets_its_decisions_before_it_shuts_down(
    leave, driver, decisions, traced, monkeypatch
):
    drain = recorder.recorder.drain
    monkeypatch.setattr(recorder.recorder, "drain", lambda: decisions.open.set() or drain())
    decisions.open.clear()
    traced.start()
    driver.run()

    leave()
    traced.provider.shutdown()

    assert traced.only()["choice"] == "buy"
