from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runnerup.rules import plan as gate
from runnerup.selection import Arm, Decision, Message, Step, Tool, ToolCall
from runnerup.settings import Settings
from runnerup.settings.model_kinds import LOCAL, ModelSpec

TOOLS = (Tool("buy"), Tool("search"))
ASKED = (Message("system", "Sell."), Message("user", "Mugs?"))
SEARCHED = (*ASKED, Message("assistant", "", (ToolCall("search"),)), Message("tool", "One"))
GATE = Settings(mode="gate", model=ModelSpec("openai", "gpt-6-luna"))

shares = st.floats(0, 1)


def rule(choice, confidence, settings, messages=ASKED, can_force_none=True):
    decision = Decision(choice, confidence, {choice: 1.0})
    return gate.rule_on(Step(messages, TOOLS), decision, settings, can_force_none=can_force_none)


@given(st.sampled_from(["buy", "search", None]), shares, shares, st.booleans(), st.booleans())
def test_the_gate_forces_exactly_what_it_may(choice, confidence, threshold, no_tool, later):
    settings = replace(GATE, threshold=threshold, force_no_tool=no_tool, never_force=("B*",))

    outcome = rule(choice, confidence, settings, SEARCHED if later else ASKED)

    allowed = {"buy": False, "search": not later, None: no_tool}[choice]
    assert (outcome == "forced") == (confidence >= threshold and allowed)


def test_the_first_reason_that_applies_is_given():
    guarded = replace(GATE, never_force=("search",))

    assert rule(None, 0.69, GATE) == "below_threshold"
    assert rule(None, 0.7, GATE) == "no_tool"
    assert rule(None, 0, replace(GATE, mode="force"), can_force_none=False) == "no_tool"
    assert rule("search", 0.9, guarded, SEARCHED) == "never_force"
    assert rule("search", 0.9, GATE, SEARCHED) == "already_called"
    assert rule("search", 0.9, GATE, (*SEARCHED, Message("user", "Again"))) == "forced"


@pytest.mark.parametrize(
    ("step", "changes", "forcible", "blocker"),
    [
        (Step(SEARCHED, TOOLS, tool_required=True), {}, False, "caller_choice"),
        (Step(SEARCHED, TOOLS), {}, False, "later_step"),
        (Step(SEARCHED, TOOLS), {"gate_steps": "all", "model": LOCAL}, False, "unsupported"),
        (Step((*SEARCHED, Message("user", "Be brief.")), TOOLS), {}, True, "unsupported"),
        (
            Step((*SEARCHED, Message("assistant", "One?"), Message("user", "Yes")), TOOLS),
            {"model": LOCAL},
            True,
            "unfitted",
        ),
        (Step((*ASKED, Message("tool", "One")), TOOLS), {}, True, "unsupported"),
        (Step(ASKED, TOOLS), {"model": LOCAL}, True, None),
        (Step(SEARCHED, TOOLS), {"gate_steps": "all"}, True, None),
    ],
)
def test_blockers(step, changes, forcible, blocker):
    settings = replace(GATE, **changes)
    unfitted = settings.model == LOCAL

    assert gate.blocker_of(step, settings, forcible=forcible, unfitted=unfitted) == blocker


@given(st.text(), shares, shares)
def test_widening_a_rollout_keeps_its_conversations(conversation, one, other):
    arms = [gate.arm_of(conversation, replace(GATE, rollout=r)) for r in sorted((one, other))]

    assert arms != [Arm.GATED, Arm.CONTROL]


def test_the_sample_holds_both_arms_in_proportion():
    settings = replace(GATE, rollout=0.25, sample_rate=0.5)

    sampled = [c for c in map(str, range(4000)) if gate.is_sampled(c, settings)]

    gated = [c for c in sampled if gate.arm_of(c, settings) is Arm.GATED]
    assert (len(sampled), len(gated)) == pytest.approx((2000, 500), rel=0.1)
