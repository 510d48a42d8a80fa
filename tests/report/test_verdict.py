from collections import Counter

import pytest

from runnerup.records.traces.rows import Row
from runnerup.report.verdict.recommendation import recommend
from runnerup.report.verdict.units import choose_units
from runnerup.settings import Settings
from runnerup.support.hashing import short_hash
from tests.support.decisions import row, simulate

DEFAULTS = Settings()


def simulated(seed, count, decider, chat, repeats=1):
    rows, expected = [], {}
    for number, (tool, choice, called, confidence) in enumerate(
        simulate(seed, count, decider, chat)
    ):
        for repeat in range(repeats):
            span_id = short_hash(f"{seed} {number} {repeat}")
            rows.append(
                Row(
                    span_id=span_id,
                    conversation=span_id,
                    message_key=number,
                    choice=choice,
                    called=(called,),
                    confidence=confidence,
                )
            )
            expected[span_id] = (tool,)
    return rows, expected


def advise(rows, tool="buy", settings=DEFAULTS):
    return recommend(rows, {r.span_id: tuple(tool.split("|")) for r in rows}, settings)


@pytest.mark.parametrize("planted", [0.6, 0.75, 0.9])
@pytest.mark.parametrize("seed", range(3))
def test_a_planted_threshold_is_found(planted, seed):
    advice = recommend(
        *simulated(seed, 1500, lambda c: 0.98 if c >= planted else 0.4, 0.75), DEFAULTS
    )
    assert (advice.verdict, advice.threshold) == ("gate", planted)
    assert advice.assignments == ["RUNNERUP_MODE=gate", f"RUNNERUP_THRESHOLD={planted:.2f}"]


@pytest.mark.parametrize("seed", range(5))
def test_a_worse_decision_model_must_not_gate(seed):
    advice = recommend(*simulated(seed, 600, lambda _: 0.58, 0.8), DEFAULTS)
    assert (advice.verdict, advice.threshold) == ("do_not_gate", None)


@pytest.mark.parametrize("accuracy", [0.5, 0.95])
@pytest.mark.parametrize("logged", [12, 600])
def test_twelve_labels_are_too_few(accuracy, logged):
    for seed in range(10):
        rows, expected = simulated(seed, logged, lambda _: accuracy, 0.75)
        advice = recommend(rows, dict(list(expected.items())[:12]), DEFAULTS)
        assert (advice.verdict, advice.threshold) == ("need_more_labels", None)
        assert advice.labels_needed >= 10


def test_a_first_label_that_favours_forcing_does_not_raise_the_estimate():
    rows, expected = simulated(0, 600, lambda _: 0.95, 0.75)
    disagreements = choose_units(rows, DEFAULTS).to_label
    win = next(r for r in disagreements if r.choice in expected[r.span_id])

    before, after = (
        recommend(rows, given, DEFAULTS) for given in ({}, {win.span_id: (win.choice,)})
    )

    assert after.labels_needed <= before.labels_needed


@pytest.mark.parametrize("repeats", [1, 3])
def test_equal_models_gate_in_at_most_5_percent_of_trials(repeats):
    trials = (simulated(seed, 200, lambda _: 0.7, 0.7, repeats) for seed in range(300))
    assert Counter(recommend(*trial, DEFAULTS).verdict for trial in trials)["gate"] <= 15


@pytest.mark.parametrize("tie", [{"conversation": "one"}, {"message": "Buy it"}])
def test_repeats_count_once(tie):
    assert advise([row() for _ in range(20)]).verdict == "gate"
    advice = advise([row(**tie) for _ in range(20)])
    assert (advice.verdict, advice.units, advice.trials[0].wins) == ("need_more_labels", 1, 1)


def test_a_label_cannot_change_which_row_stands_for_a_conversation():
    rows = [
        row("buy", called, conversation=str(n)) for n in range(40) for called in ("buy", "search")
    ]
    chosen = choose_units(rows, DEFAULTS).to_label
    passed_over = {r.span_id: ("buy",) for r in rows if not r.agreed and r not in chosen}
    assert chosen and passed_over
    assert recommend(rows, passed_over, DEFAULTS).trials[0].wins == 0


def test_eight_straight_wins_pass_and_seven_do_not():
    assert advise([row() for _ in range(7)]).verdict == "need_more_labels"
    assert advise([row() for _ in range(8)]).threshold == 0.8


def test_unlabelled_disagreements_are_not_taken_for_ties():
    rows = [row(confidence=0.99) for _ in range(50)] + [row("buy", "buy") for _ in range(2000)]
    assert recommend(rows, {}, DEFAULTS).verdict == "need_more_labels"
    assert recommend(rows[50:], {}, DEFAULTS).verdict == "do_not_gate"


def test_a_sample_of_the_disagreements_can_rule_forcing_out_but_a_handful_cannot():
    rows = [row(confidence=0.99) for _ in range(200)]
    asked = choose_units(rows, DEFAULTS).to_label
    for count, verdict in ((12, "need_more_labels"), (20, "do_not_gate")):
        losses = {r.span_id: ("search",) for r in asked[:count]}
        assert recommend(rows, losses, DEFAULTS).verdict == verdict


def test_labels_out_of_the_exported_order_get_a_caveat():
    rows = [row() for _ in range(40)]
    asked = choose_units(rows, DEFAULTS).to_label
    for labelled, warned in ((asked[:10], False), (asked[5:15], True)):
        advice = recommend(rows, {r.span_id: ("buy",) for r in labelled}, DEFAULTS)
        assert advice.verdict == "gate"
        assert any("how they turned out" in caveat for caveat in advice.caveats) == warned


@pytest.mark.parametrize(
    ("choice", "more", "settings", "cause"),
    [
        ("buy", {"blocked_by": "unsupported"}, Settings(never_force=("b*",)), "cannot be forced"),
        ("buy", {"blocked_by": "unfitted"}, DEFAULTS, "runnerup fit"),
        ("buy", {}, Settings(never_force=("B*",)), "RUNNERUP_NEVER_FORCE"),
        ("(none)", {}, Settings(mode="force"), "RUNNERUP_FORCE_NO_TOOL"),
    ],
)
def test_where_no_gate_could_act_the_verdict_says_why(choice, more, settings, cause):
    advice = advise([row(choice, **more) for _ in range(20)], choice, settings)
    assert advice.verdict == "do_not_gate"
    assert cause in advice.reasons[0]


def test_the_settings_that_the_verdict_assumed_are_among_its_variables():
    settings = Settings(force_no_tool=True, never_force=("cancel*", "pay"))
    advice = advise([row("(none)", step=1) for _ in range(20)], "(none)", settings)
    assert advice.assignments[2:] == [
        "RUNNERUP_NEVER_FORCE='cancel*,pay'",
        "RUNNERUP_FORCE_NO_TOOL=true",
        "RUNNERUP_GATE_STEPS=all",
    ]


def test_a_running_gate_hides_the_evidence_and_is_not_told_to_stop():
    forced = [row("buy", "buy", 0.9, outcome="forced") for _ in range(400)]
    unsure = [row("buy", "buy", 0.4, outcome="below_threshold") for _ in range(400)]
    for rows in (forced, forced + unsure):
        advice = advise(rows)
        assert advice.verdict == "need_more_labels"
        assert "RUNNERUP_ROLLOUT" in advice.caveats[0]


def test_a_pick_among_parallel_calls_is_no_win():
    assert advise([row("buy", ["search", "buy"]) for _ in range(20)]).trials[0].wins == 0


@pytest.mark.parametrize(
    ("label", "score"), [("buy|search", (0, 0)), ("buy|orders", (1, 0)), ("orders|search", (0, 1))]
)
def test_a_label_that_accepts_both_picks_is_a_tie(label, score):
    trial = advise([row("buy", "search")], label).trials[0]
    assert (trial.wins, trial.losses) == score


def test_a_pick_already_called_in_its_turn_is_left_out():
    rows = [row("buy", "buy", conversation="c"), row("buy", "(none)", conversation="c", step=1)]
    assert advise(rows).left_out == {"already_called": 1}


@pytest.mark.parametrize(("wins", "verdict"), [(4, "need_more_labels"), (8, "gate")])
def test_a_running_gates_unsure_picks_do_not_dilute_the_control_groups_gain(wins, verdict):
    control = [row("buy", "search" if n < wins else "buy", 0.9) for n in range(20)]
    control += [row("buy", "buy", 0.4) for _ in range(20)]
    gated = [row("buy", "buy", 0.9, outcome="forced") for _ in range(1000)]
    gated += [row("buy", "buy", 0.4, outcome="below_threshold") for _ in range(1000)]
    advice = advise(control + gated)
    assert (advice.verdict, advice.trials[0].gain) == (verdict, wins / 40)
    assert ("would force 50%" in advice.reasons[-1]) == (verdict == "gate")


def verified(wins, losses, confirmed):
    redone = {"mode": "verify", "outcome": "redone", "first_called": ["search"]}
    rows = [row("buy", "buy", **redone) for _ in range(wins)]
    rows += [row("cancel", "buy", mode="verify", outcome="rejected") for _ in range(losses)]
    return rows + [row("buy", "buy", mode="verify", outcome="confirmed") for _ in range(confirmed)]


def test_verify_mode_keeps_measuring_from_the_chat_models_own_pick():
    advice = advise(verified(20, 2, 78))
    assert (advice.trials[0].wins, advice.trials[0].losses, advice.units) == (20, 2, 100)
    assert advice.trials[0].gain == 0.18


@pytest.mark.parametrize(("forced_by", "sample"), [("gate", 10), ("verify", 0)])
def test_verified_calls_are_a_fair_sample_unless_verify_had_to_force_some(forced_by, sample):
    rows = [*verified(2, 0, 8), row("buy", "buy", mode=forced_by, outcome="forced")]
    assert len(choose_units(rows, DEFAULTS).representative) == sample


@pytest.mark.parametrize(
    ("seconds", "agreed", "mode", "break_even"),
    [(0.02, 90, "gate", "200 ms"), (0.6, 90, "verify", "6.0 s"), (0.6, 0, "gate", "600 ms")],
)
def test_the_quicker_mode_is_recommended(seconds, agreed, mode, break_even):
    rows = [row("buy", called) for called in ["search"] * 10 + ["buy"] * agreed]
    for each in rows:
        each.seconds = seconds
    advice = advise(rows)
    assert (advice.verdict, advice.mode) == ("gate", mode)
    assert advice.headline == f"{mode.capitalize()} at 0.80"
    assert advice.assignments == [f"RUNNERUP_MODE={mode}", "RUNNERUP_THRESHOLD=0.80"]
    assert advice.reasons[-1].endswith(f" {break_even}.")


@pytest.mark.parametrize(
    ("label", "count", "verdict", "variables"),
    [
        ("buy", 20, "gate", ["verify", "0.95"]),
        ("buy", 3, "need_more_labels", []),
        ("search", 40, "do_not_gate", ["observe"]),
    ],
)
def test_a_chat_model_that_cannot_be_forced_is_tested_for_verify(label, count, verdict, variables):
    advice = advise([row(blocked_by="unsupported", confidence=1) for _ in range(count)], label)
    assert (advice.verdict, advice.mode) == (verdict, "verify" if verdict == "gate" else None)
    assert "cannot be forced" in advice.reasons[0]
    assert list(advice.variables.values()) == variables


def test_calls_that_cannot_be_forced_are_no_evidence_for_those_that_can():
    rows = [row(blocked_by="unsupported") for _ in range(20)] + [row()]
    assert advise(rows).left_out == {"unsupported": 20}
