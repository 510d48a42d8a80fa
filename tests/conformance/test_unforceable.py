"""Where the provider has no `tool_choice`, the gate only observes, and verify mode asks again."""

import asyncio
import threading

import pytest

from tests.conformance.test_verify import FAILURES
from tests.faults.test_every_adapter import cancel_when
from tests.support import failures

pytestmark = pytest.mark.forcing(is_possible=False)


def test_the_gate_neither_waits_nor_changes_the_request(driver, style, chat, decisions, traced):
    driver.run(style)
    decisions.open.clear()
    traced.start(mode="force")

    assert driver.run(style) == (["search"], "")

    decisions.open.set()
    before, after = chat.requests
    assert after.body == before.body
    assert traced.only()["blocked_by"] == "unsupported"


def test_a_second_reply_that_agrees_is_the_applications(driver, style, chat, traced):
    failures.spoil_second(chat, lambda wire, request: wire.reply(request, "buy"))
    traced.start(mode="verify")

    assert driver.run(style) == (["buy"], "")

    first, second = chat.requests
    assert second.body == first.body
    assert traced.only()["outcome"] == "redone"
    assert traced.only()["first_called"] == ("search",)


def test_the_first_reply_stands_whichever_way_the_second_fails(driver, style, chat, traced):
    usual = chat.respond
    for name, failure in FAILURES.items():
        chat.respond = usual
        chat.requests.clear()
        failures.spoil_second(chat, failure)
        traced.start(mode="verify")

        assert driver.run(style) == (["search"], ""), name

        assert len(chat.requests) == 2
        assert traced.values("outcome")[-1] == "rejected", name


def test_a_hanging_decision_model(driver, style, chat, decisions, traced):
    decisions.open.clear()
    traced.start(mode="verify", timeout=0.02)

    assert driver.run(style) == (["search"], "")

    assert len(chat.requests) == 1
    assert traced.only()["outcome"] == "timeout"


@pytest.mark.parametrize("style", ["async", "async_stream"])
def test_cancelled_during_the_second_attempt(driver, style, chat, traced):
    may_answer = threading.Event()
    failures.spoil_second(chat, lambda wire, sent: may_answer.wait(30) and wire.reply(sent, "buy"))
    traced.start(mode="verify")

    async def cancel():
        try:
            await cancel_when(lambda: len(chat.requests) == 2, driver.receive_async(style))
        finally:
            may_answer.set()

    asyncio.run(cancel())

    assert "called" not in traced.only()
    assert traced.only()["first_called"] == ("search",)
