"""Verify mode, for every adapter."""

import asyncio
import threading

import pytest

from tests.faults.test_every_adapter import cancel_when
from tests.support import failures
from tests.support.wires import FREE

FAILURES = {
    "400": failures.status(400),
    "429": failures.status(429),
    "500": failures.status(500),
    "empty": failures.empty,
    "disobedient": failures.disobedient,
    "hung up": failures.hung_up,
    "cut before the end": failures.cut_before_the_end,
}


def test_the_request_leaves_before_the_decision_and_agreement_changes_nothing(
    driver, style, chat, decisions, traced
):
    chat.pick = "buy"
    plain = driver.run(style)
    decisions.open.clear()
    respond = chat.respond
    chat.respond = lambda request: decisions.open.set() or respond(request)
    traced.start(mode="verify")

    assert driver.run(style) == plain

    assert chat.choices == [FREE, FREE]
    assert chat.requests[-1].body == chat.requests[-2].body
    assert traced.only()["outcome"] == "confirmed"
    assert traced.only()["framework"] == driver.framework
    assert "blocked_by" not in traced.only()


@pytest.mark.forcing
def test_a_confident_disagreement_is_redone(driver, style, chat, traced):
    traced.start(mode="verify")

    assert driver.run(style) == (["buy"], "")

    selection = traced.only()
    assert chat.choices == [FREE, "buy"]
    assert selection["outcome"] == "redone"
    assert selection["called"] == ("buy",)
    assert selection["first_called"] == ("search",)
    assert selection["called_probability"] == 0.1


def test_a_needless_call_is_stopped_where_the_provider_can_be_told(driver, chat, decisions, traced):
    decisions.answer({None: 0.9}, confidence=0.87)
    traced.start(mode="verify", force_no_tool=True)

    result = driver.run()

    if driver.can_force_none:
        assert result == ([], "Happy to help.")
        assert traced.only()["outcome"] == "redone"
    else:
        assert result == (["search"], "")
        assert None not in chat.choices


@pytest.mark.forcing
def test_the_first_reply_stands_whichever_way_the_second_fails(driver, style, chat, traced):
    usual = chat.respond
    for name, failure in FAILURES.items():
        chat.respond = usual
        chat.requests.clear()
        failures.spoil_forced(chat, failure)
        traced.start(mode="verify")

        assert driver.run(style) == (["search"], ""), name

        assert chat.choices[:2] == [FREE, "buy"]
        assert traced.values("outcome")[-1] == "rejected", name
        assert traced.values("called")[-1] == ("search",)


def test_the_first_attempts_error_is_the_applications(driver, style, chat, traced):
    chat.fails_with = 400
    traced.start(mode="verify")

    with pytest.raises(Exception, match="Not accepted"):
        driver.run(style)

    assert chat.choices == [FREE]
    assert "called" not in traced.only()


@pytest.mark.parametrize("style", ["async", "async_stream"])
@pytest.mark.forcing
def test_cancelled_during_the_second_attempt(driver, style, chat, traced):
    may_answer = threading.Event()
    failures.spoil_forced(chat, lambda wire, sent: may_answer.wait(30) and wire.reply(sent, "buy"))
    traced.start(mode="verify")

    async def cancel():
        try:
            await cancel_when(lambda: "buy" in chat.choices, driver.receive_async(style))
        finally:
            may_answer.set()

    asyncio.run(cancel())

    assert chat.choices == [FREE, "buy"]
    assert "called" not in traced.only()
