"""What a host may do to any framework. The application gets what it gets without runnerup."""

import asyncio
import copy
import gc
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import reduce

import pytest
from opentelemetry import trace

from runnerup.frameworks import ADAPTERS
from tests.conformance.drivers import DRIVERS
from tests.conformance.drivers.base import Beside
from tests.support.shop import MESSAGE
from tests.support.wires import FREE

UNCHANGED = (["search"], "")
LAZY_STREAMS = ("langchain", "openai_agents", "pydantic_ai", "google_genai", "aiobotocore")
"""Here no call is made, and so no span, until the first chunk is asked for."""


def gated_call(driver):
    return "buy" if driver.can_force else "search"


async def until(condition):
    while not condition():
        await asyncio.sleep(0.002)


async def cancel_when(condition, work):
    task = asyncio.create_task(work)
    await asyncio.wait_for(until(lambda: condition() or task.done()), 30)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize("style", ["async", "async_stream"])
@pytest.mark.cancels
@pytest.mark.forcing
def test_cancelled_while_the_gate_waits(any_driver, style, chat, decisions, traced):
    decisions.open.clear()
    traced.start(mode="gate")

    asyncio.run(cancel_when(lambda: decisions.requests, any_driver.receive_async(style)))
    decisions.open.set()

    selection = traced.only()
    assert (chat.choices, selection["outcome"], "called" in selection) == ([], "observed", False)
    assert any_driver.run(style)[0] == ["buy"]


@pytest.mark.cancels
def test_cancelled_while_the_chat_model_answers(any_driver, chat, traced):
    may_answer, respond = threading.Event(), chat.respond
    chat.respond = lambda request: may_answer.wait(30) and respond(request)
    traced.start(mode="gate")

    async def cancel():
        try:
            await cancel_when(lambda: chat.requests, any_driver.receive_async("async"))
        finally:
            may_answer.set()

    asyncio.run(cancel())

    assert chat.choices == ["buy" if any_driver.can_force else FREE]
    assert traced.only()["outcome"] == ("forced" if any_driver.can_force else "blocked")
    assert "called" not in traced.only()


def test_threads_each_with_or_without_a_loop(any_driver, chat, traced):
    styles = ["sync", "async", "stream", "async_stream"]
    drivers = [type(any_driver)(chat.url) for _ in styles]
    traced.start(mode="gate")

    with ThreadPoolExecutor(len(styles)) as threads:
        results = list(threads.map(lambda d, style: d.run(style, message=style), drivers, styles))

    assert results == [([gated_call(any_driver)], "")] * 4
    assert traced.values("called") == [(gated_call(any_driver),)] * 4


def test_a_stream_that_is_never_read_does_not_hide_the_next_call(any_driver, traced):
    traced.start()

    unread = any_driver.stream(MESSAGE, None)

    assert any_driver.run() == UNCHANGED
    assert traced.values("called") == [("search",)]
    del unread
    gc.collect(1)
    assert traced.values("called")[1:] == [None] * (any_driver.framework not in LAZY_STREAMS)


@pytest.mark.parametrize(
    "driver_class", {d.framework: d for d in DRIVERS[::-1] if not issubclass(d, Beside)}.values()
)
def test_a_patched_function_can_still_be_copied_and_pickled(driver_class, chat, traced):
    """A bound method pickles as its object and its name, so the function is what we could break."""
    with driver_class.opened(chat.url) as driver:
        driver.run()
    traced.start(mode="gate")
    (adapter,) = (adapter for adapter in ADAPTERS if adapter.name == driver.framework)

    patched = [
        reduce(getattr, point.target.split("."), sys.modules[point.module])
        for point in adapter.points
        if point.module in sys.modules and not point.optional
    ]

    assert patched
    for function in patched:
        assert copy.deepcopy(function) is function
        assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.forcing
def test_a_hanging_decision_model(any_driver, chat, decisions, traced):
    decisions.open.clear()
    traced.start(mode="force", timeout=0.02)

    assert any_driver.run("stream") == any_driver.run("async") == UNCHANGED

    assert (chat.choices, traced.values("outcome")) == ([FREE] * 2, ["timeout"] * 2)


def test_with_no_sdk_the_gate_still_acts_and_observing_asks_nothing(any_driver, decisions, traced):
    traced.start(tracer_provider=trace.NoOpTracerProvider())
    assert (any_driver.run(), decisions.requests) == (UNCHANGED, [])

    traced.start(tracer_provider=trace.NoOpTracerProvider(), mode="gate")
    assert any_driver.run()[0] == [gated_call(any_driver)]
