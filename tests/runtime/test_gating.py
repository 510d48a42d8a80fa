"""When the gate waits, and what it learns."""

import asyncio
import threading
from dataclasses import replace

import pytest

from runnerup import models
from runnerup.settings.model_kinds import LOCAL
from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.support.loopback import Response
from tests.support.wires import FREE

ORDERS = "Look up the status of my orders"


@pytest.fixture
def driver(chat):
    return LangChainOpenAI(chat.url)


def test_the_gate_leaves_the_event_loop_free(driver, chat, decisions, traced):
    decisions.open.clear()
    traced.start(mode="gate")

    async def answer_from_the_same_loop():
        call = asyncio.create_task(driver.receive_async("async"))
        while not decisions.requests:
            await asyncio.sleep(0.005)
        assert not chat.requests
        decisions.open.set()
        await call

    asyncio.run(answer_from_the_same_loop())

    assert chat.choices == ["buy"]


@pytest.mark.parametrize(
    ("settings", "choice", "outcome", "arm"),
    [({"rollout": 0}, None, "observed", "control"), ({}, "required", "blocked", "gated")],
)
def test_the_gate_does_not_wait_where_it_cannot_act(
    settings, choice, outcome, arm, driver, decisions, traced
):
    decisions.open.clear()
    traced.start(mode="gate", **settings)

    driver.run(choice=choice)
    decisions.open.set()

    assert (traced.only()["outcome"], traced.only()["arm"]) == (outcome, arm)


def test_a_failed_decision_leaves_the_call_as_it_was(driver, chat, decisions, traced):
    decisions.handler = lambda request: Response({}, 500)
    traced.start(mode="force")

    assert driver.run() == (["search"], "")

    (span,) = traced.spans()
    assert (chat.choices, span.status.is_ok, span.attributes["error.type"]) == (
        [FREE],
        False,
        "500",
    )
    assert (traced.only()["outcome"], traced.only()["called"]) == ("error", ("search",))


def test_a_server_that_ignores_forcing_is_left_alone_after_three(driver, chat, traced, caplog):
    chat.obeys = False
    traced.start(mode="gate")

    for _ in range(4):
        driver.run()

    assert traced.values("outcome") == ["forced"] * 3 + ["blocked"]
    assert traced.values("agreed") == [False] * 4
    assert sum("ignored a forced" in message for message in caplog.messages) == 1


def test_nothing_is_learned_when_the_original_fails_too(driver, chat, traced):
    chat.fails_with = 400
    traced.start(mode="gate")
    with pytest.raises(Exception, match="Not accepted"):
        driver.run()
    chat.fails_with = None

    driver.run()

    assert traced.values("outcome") == ["rejected", "forced"]


def test_mode_off_asks_nothing(driver, decisions, traced):
    traced.start(mode="off")

    driver.run()

    assert (traced.spans(), decisions.requests) == ([], [])


def test_the_unfitted_model_forces_only_an_opening_message(encoder_files, driver, traced, caplog):
    traced.start(mode="gate", model="local", threshold=0.5)

    opening = driver.run(message=ORDERS)
    later = driver.run(message=[("user", "Hi"), ("assistant", "Hello"), ("user", ORDERS)])

    assert (opening[0], later[0]) == (["check_orders"], ["search"])
    assert traced.values("blocked_by") == [None, "unfitted"]
    assert traced.spans()[0].attributes["decision.system"] == "runnerup"
    assert sum("opening message" in message for message in caplog.messages) == 1


def test_a_decision_is_recorded_once_the_model_has_loaded(
    encoder_files, driver, chat, traced, monkeypatch
):
    may_load, load = threading.Event(), models.load
    monkeypatch.setattr(models, "load", lambda settings: may_load.wait(30) and load(settings))
    traced.start(mode="force", model="local", timeout=1)

    driver.run(message=ORDERS)
    may_load.set()

    selection = traced.only()
    assert (chat.choices, selection["outcome"]) == ([FREE], "loading")
    assert selection["choice"] == "check_orders"
    assert selection["loading_seconds"] > 0.9


def test_the_queue_left_by_loading_counts_as_loading(driver, decisions, traced, monkeypatch):
    may_load, load = threading.Event(), models.load
    slow = replace(models.describe(LOCAL), concurrency=1)
    monkeypatch.setattr(models, "describe", lambda spec: slow)
    monkeypatch.setattr(models, "load", lambda settings: may_load.wait(30) and load(settings))
    is_asked, respond = threading.Event(), decisions.respond
    decisions.respond = lambda request: is_asked.set() or respond(request)
    decisions.open.clear()
    traced.start()

    driver.run(), driver.run()
    may_load.set()
    assert is_asked.wait(30)
    driver.run()
    decisions.open.set()
    traced.spans()
    driver.run()

    assert [waited is not None for waited in traced.values("loading_seconds")] == [True] * 3 + [
        False
    ]
