"""Rollout, sampling, later steps, `override` and the metrics."""

import asyncio

import pytest
from openinference.instrumentation import using_session
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import runnerup
from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.support.loopback import Response
from tests.support.metrics import counts, points
from tests.support.shop import FUNCTIONS, MESSAGE
from tests.support.wires import FREE


@pytest.fixture
def driver(chat):
    return LangChainOpenAI(chat.url)


@pytest.fixture
def metrics(traced):
    reader = InMemoryMetricReader()
    traced.defaults["meter_provider"] = MeterProvider([reader], shutdown_on_exit=False)
    return reader


def converse(driver, sessions, message):
    for session in range(sessions):
        with using_session(f"session {session}"):
            driver.run(message=message)


def test_a_conversation_stays_in_its_arm(driver, chat, traced):
    traced.start(mode="gate", rollout=0.5)

    converse(driver, 6, "One")
    converse(driver, 6, "Two")

    arms = traced.values("arm")
    assert (arms[:6] == arms[6:], set(arms)) == (True, {"gated", "control"})
    assert chat.choices == ["buy" if arm == "gated" else FREE for arm in arms]


def test_sampling_saves_decisions_and_never_changes_the_gate(driver, decisions, traced, metrics):
    traced.start(sample_rate=0.5)

    converse(driver, 6, MESSAGE)

    sampled = len(traced.spans())
    assert 0 < sampled == len(decisions.requests) < 6
    assert counts(metrics, "skipped", "reason") == {"sample_rate": 6 - sampled}
    with runnerup.override(mode="gate", sample_rate=0):
        assert driver.run()[0] == ["buy"]


def test_gating_every_step_cannot_loop(driver, chat, decisions, traced):
    from langchain.agents import create_agent

    picks = iter(["search", "buy", "search"])

    def pick_in_turn(request):
        decisions.answer({next(picks): 0.99}, confidence=0.99)
        return Response(decisions.reply_to(request))

    decisions.handler = pick_in_turn
    traced.start(mode="gate", gate_steps="all")

    result = create_agent(driver.model, FUNCTIONS).invoke({"messages": MESSAGE})

    assert (chat.choices, result["messages"][-1].text) == (
        ["search", "buy", FREE],
        "Happy to help.",
    )
    assert traced.values("outcome") == ["forced", "forced", "already_called"]


def test_an_override_holds_for_its_own_task_alone(driver, traced):
    traced.start(mode="gate")

    async def ask(**settings):
        with runnerup.override(**settings), runnerup.override(timeout=30):
            await asyncio.sleep(0)
            return driver.summarise(await driver.receive_async("async"))[0]

    async def together():
        return await asyncio.gather(ask(mode="off"), ask(), ask(never_force="b*"))

    assert asyncio.run(together()) == [["search"], ["buy"], ["search"]]
    assert sorted(traced.values("outcome")) == ["forced", "never_force"]


def test_the_metrics(driver, decisions, traced, metrics):
    traced.start(mode="gate")
    driver.run()
    driver.run(choice="search")
    with runnerup.override(mode="observe"):
        driver.run()
    assert runnerup.flush()
    decisions.handler = lambda request: Response({}, 429, headers={"Retry-After": "60"})
    driver.run(), driver.run()

    names = ("framework", "mode", "outcome", "agreed")
    assert [(dict(p.attributes), p.value) for p in points(metrics, "decisions")] == [
        (dict(zip(names, ("langchain", *labels), strict=True)), 1)
        for labels in [
            ("gate", "forced", "true"),
            ("observe", "observed", "false"),
            ("gate", "error", "unknown"),
            ("gate", "circuit_open", "unknown"),
        ]
    ]
    assert counts(metrics, "skipped", "reason") == {"fixed_choice": 1}
    assert counts(metrics, "tokens", "type") == {"input": 240, "output": 2}
    (duration,), (confidence,) = points(metrics, "duration"), points(metrics, "confidence")
    assert (duration.count, confidence.sum) == (3, pytest.approx(1.62))
