from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runnerup.rules import plan as gate
from runnerup.rules.plan import Trust
from runnerup.rules.ruling import Grounds, OwnReply, rule_on
from runnerup.selection import Arm, Message, Step, Tool, ToolCall
from runnerup.settings import Settings
from runnerup.settings.model_kinds import LOCAL, ModelSpec

TOOLS = (Tool("buy"), Tool("search"))
ASKED = (Message("system", "Sell."), Message("user", "Mugs?"))
SEARCHED = (*ASKED, Message("assistant", "", (ToolCall("search"),)), Message("tool", "One"))
GATE = Settings(mode="gate", model=ModelSpec("openai", "gpt-6-luna"))

shares = st.floats(0, 1)
options = st.sampled_from(["buy", "search", "(none)"])
COVERS = {"*": {"buy", "search"}, "B*": {"buy"}, "search": {"search"}, "other": set()}
patterns = st.lists(st.sampled_from(sorted(COVERS)), max_size=2).map(tuple)
any_settings = st.builds(
    Settings,
    mode=st.sampled_from(["verify", "gate", "force"]),
    threshold=shares,
    never_force=patterns,
    allow_force=patterns,
    force_no_tool=st.booleans(),
)
replies = st.none() | st.builds(OwnReply, st.sets(options), st.booleans())


@given(any_settings, options, shares, st.sets(options), replies)
def test_exactly_what_may_be_enforced_is(settings, choice, confidence, called, own):
    outcome = rule_on(Grounds(settings, None, {"buy"}, called), choice, confidence, own)

    never, allowed = (
        {tool for pattern in given for tool in COVERS[pattern]}
        for given in (settings.never_force, settings.allow_force)
    )
    may = ({"search"} | allowed) - never - called
    may |= {"(none)"} if settings.force_no_tool or settings.mode == "force" else set()
    is_sure = settings.mode == "force" or confidence >= settings.threshold
    is_replaceable = own is None or (own.ended_normally and choice not in own.called)
    assert (outcome == "forced") == (choice in may and is_sure and is_replaceable)


def test_the_first_reason_that_applies_is_given():
    plain = Grounds(GATE, None, writes={"buy"}, already_called={"search", "buy"})
    guarded = plain._replace(settings=replace(GATE, never_force=("*",), allow_force=("*",)))
    forcing = plain._replace(settings=replace(GATE, mode="force"), allows_no_tool=False)

    assert rule_on(plain._replace(blocked_by="unfitted"), "search", 0.1) == "blocked"
    assert rule_on(plain, "(none)", 0.69) == "below_threshold"
    assert rule_on(plain, "buy", 0.9, OwnReply({"buy"})) == "confirmed"
    assert rule_on(plain, "(none)", 0.7) == "no_tool"
    assert rule_on(forcing, "(none)", 0) == "no_tool"
    assert rule_on(guarded, "buy", 0.9) == "never_force"
    assert rule_on(plain, "buy", 0.9) == "writes"
    assert rule_on(plain, "search", 0.9) == "already_called"
    assert rule_on(plain._replace(can_enforce=False), "look", 0.9) == "blocked"
    assert rule_on(plain, "look", 0.9, OwnReply((), ended_normally=False)) == "observed"


@pytest.mark.parametrize(
    ("text", "is_opening"),
    [
        ("Hello,\n\nmy mug broke.\nAnn", True),
        ("\nCurrent Task: Buy a mug\n\nThis is the expected criteria for your final answer", True),
        ("\nCurrent Task: Buy a mug\nBought.\nThanks, that's all", False),
        ("\nCurrent Task: Sum up\n\nBegin!\n\nThis is the context you're working with:\nA", False),
        ("User: Buy a mug\nAssistant: Bought.\nUser: Thanks, that's all", False),
        ("So far: [{'role': 'assistant', 'content': 'Bought.'}] Thanks", False),
    ],
)
def test_a_history_folded_into_one_message_is_no_opening(text, is_opening):
    step = Step((Message("user", text),), TOOLS)

    blocker = gate.blocker_of(step, GATE, forcible=True, trust=Trust.OPENINGS)

    assert blocker == (None if is_opening else "unfitted")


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
    trust = Trust.OPENINGS if settings.model == LOCAL else Trust.ALWAYS

    assert gate.blocker_of(step, settings, forcible=forcible, trust=trust) == blocker


@given(st.text(), shares, shares)
def test_widening_a_rollout_keeps_its_conversations(conversation, one, other):
    arms = [gate.arm_of(conversation, replace(GATE, rollout=r)) for r in sorted((one, other))]

    assert arms != [Arm.GATED, Arm.CONTROL]


def test_the_sample_holds_both_arms_in_proportion():
    settings = replace(GATE, rollout=0.25, sample_rate=0.5)

    sampled = [c for c in map(str, range(4000)) if gate.is_sampled(c, settings)]

    gated = [c for c in sampled if gate.arm_of(c, settings) is Arm.GATED]
    assert (len(sampled), len(gated)) == pytest.approx((2000, 500), rel=0.1)
