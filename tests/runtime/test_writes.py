"""No mode forces a write that its owner has not allowed."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import runnerup
from tests.conformance.drivers.sdks import OpenAIChat
from tests.support.wires import FREE


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    mode=st.sampled_from(["verify", "gate", "force"]),
    allowed=st.sampled_from(["", "search", "cancel_*", "buy", "*"]),
    never=st.sampled_from(["", "b*"]),
    threshold=st.floats(0, 0.5),
)
def test_on_the_wire(chat, traced, mode, allowed, never, threshold):
    before = len(chat.choices)
    traced.start(mode=mode, allow_force=allowed, never_force=never, threshold=threshold)

    OpenAIChat(chat.url).run()

    outcome = "never_force" if never else None if allowed in ("buy", "*") else "writes"
    span = traced.selections()[-1]
    assert ("buy" in chat.choices[before:]) == (outcome is None)
    assert span["outcome"] == (outcome or ("redone" if mode == "verify" else "forced"))
    assert span["writes"] == ("buy",)


@pytest.mark.parametrize(("name", "value"), [("NEVER_FORCE", "buy"), ("MODE", "observe")])
def test_a_variable_that_is_set_before_the_first_call_holds(chat, traced, monkeypatch, name, value):
    monkeypatch.setenv("RUNNERUP_MODE", "gate")
    runnerup.instrument(tracer_provider=traced.provider, **traced.defaults)
    monkeypatch.setenv(f"RUNNERUP_{name}", value)

    OpenAIChat(chat.url).run()

    assert chat.choices == [FREE]
    assert traced.only()["choice"] == "buy"
