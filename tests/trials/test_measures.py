"""Intervals, unfinished replies, prices, labels and the stored format."""

import json
import random
from collections import Counter

import pytest
from scipy import stats

from runnerup.records.experiment_results import ResultsFile
from runnerup.records.labels.reading import Label
from runnerup.selection import UsageError
from runnerup.trials.experiment.intervals import paired_difference, t_quantile
from runnerup.trials.experiment.plan import DEFAULT_ARMS, cases_of, schedule
from runnerup.trials.experiment.replies import is_unfinished
from runnerup.trials.experiment.scores import score_runs
from runnerup.trials.experiment.usage import chat_usage


@pytest.mark.parametrize("freedom", [1, 2, 9, 99, 10_000])
def test_the_t_quantile_is_scipys(freedom):
    assert t_quantile(freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=2e-3)


def test_repeats_of_a_message_do_not_narrow_the_interval():
    values = [0.3, -0.1, 1.2, 0.4, 0.0, 2.5]
    known = stats.ttest_1samp(values, 0).confidence_interval()
    for repeats in (1, 10):
        found = paired_difference(list(enumerate(values)) * repeats, of_shares=False)
        assert (found.low, found.high) == pytest.approx(known, abs=1e-3)


@pytest.mark.parametrize(("wins", "losses"), [(0.05, 0.0), (0.2, 0.1), (0.3, 0.3)])
def test_the_interval_of_a_share_covers_the_truth(wins, losses):
    draw, covered = random.Random(1), 0
    for _ in range(500):
        changes = draw.choices([1, -1, 0], [wins, losses, 1 - wins - losses], k=30)
        found = paired_difference(list(enumerate(changes)) * 3, of_shares=True)
        covered += found.low <= wins - losses <= found.high
    assert covered / 500 >= 0.94


@pytest.mark.parametrize(
    ("reply", "unfinished"),
    [
        ("Sure! Let me look that up for you.", True),
        ("I\N{RIGHT SINGLE QUOTATION MARK}ll go ahead and cancel your most recent order.", True),
        ("Checking your orders now...", True),
        ("One moment, please.", True),
        ('<tool_call>[{"name": "buy"', True),
        ("Let me check. Order 1002 has shipped.", False),
        ("Give me the order number and I'll look it up.", False),
        ("Which one do you mean? I'll order it straight away.", False),
        ("Your order is placed. We will email a receipt.", False),
        ("Let me know if there is anything else.", False),
        ("", False),
    ],
)
def test_unfinished_replies(reply, unfinished):
    assert is_unfinished(reply) is unfinished


def test_a_messages_arms_run_together_and_none_always_leads():
    tasks = schedule(cases_of(Label(message=str(n), expected="") for n in range(100)), 3)
    groups = [tasks[start : start + 3] for start in range(0, len(tasks), 3)]
    assert len(set(tasks)) == 900
    assert all(len({task.message for task in group}) == 1 for group in groups)
    assert min(Counter(group[0].arm for group in groups)[arm] for arm in DEFAULT_ARMS) > 80


def test_one_message_cannot_expect_two_tools():
    with pytest.raises(UsageError, match="says search where a label says buy"):
        cases_of([Label(message="hi", expected="buy"), Label(message="hi", expected="search")])


def first_version(path, chat_model="gpt-4.1-mini", version=1):
    """Results as the first release stores them, which every later one must read."""
    attributes = {
        "decision.system": "runnerup",
        "tool_selection.options": ["buy", "(none)"],
        "tool_selection.probabilities": [0.9, 0.1],
        "tool_selection.choice": "buy",
        "tool_selection.confidence": 0.8,
        "tool_selection.called": ["buy"],
        "tool_selection.chat_model": chat_model,
    }
    selection = {"span_id": "1", "started": 1.0, "seconds": 0.1, "attributes": attributes}
    selection |= {"chat_input_tokens": 1000, "chat_output_tokens": 100}
    run = {"message": "hi", "copy": 0, "repeat": 0, "trace_id": "2", "started": 1.0, "seconds": 2}
    run |= {"status": "ok", "cold": False, "reply": "Done", "error": "", "selections": [selection]}
    lines = [
        {"runnerup_experiment": version, "conditions": {}},
        *(run | {"arm": a} for a in DEFAULT_ARMS),
    ]
    path.write_text("\n".join(map(json.dumps, lines)))
    with ResultsFile(path, {}) as saved:
        return saved.results


def scored(results, expected):
    cases = cases_of([Label(message="hi", expected=expected, place="cases.csv row 2")])
    return score_runs(cases, 1, results, content=False)[0]


@pytest.mark.parametrize(("model", "cost"), [("openai/gpt-4.1-mini", 0.00056), ("homemade", None)])
def test_stored_runs_are_scored_and_priced(tmp_path, model, cost):
    score = scored(first_version(tmp_path / "runs", model), "BUY")
    assert score.right
    assert (score.chat, score.decision) == ((1100, cost), (0, 0))


def test_a_misspelt_label_names_its_row(tmp_path):
    with pytest.raises(UsageError, match=r"row 2: no tool is named 'buyy'; did you mean buy\?"):
        scored(first_version(tmp_path / "runs"), "buyy")


def test_results_of_a_newer_release_are_refused(tmp_path):
    with pytest.raises(UsageError, match="newer runnerup"):
        first_version(tmp_path / "runs", version=2)


def test_cached_tokens_have_their_own_prices():
    def cost(**cached):
        attributes = {"tool_selection.called": ["buy"]}
        attributes["tool_selection.chat_model"] = "claude-haiku-4-5"
        tokens = {"chat_input_tokens": 20_000, "chat_output_tokens": 0}
        return chat_usage([{"attributes": attributes, **tokens, **cached}]).cost

    assert cost(chat_cache_read_tokens=20_000) == pytest.approx(0.1 * cost())
    assert cost(chat_cache_write_tokens=20_000) == pytest.approx(1.25 * cost())
    assert cost(chat_cache_read_tokens=30_000) is None


@pytest.mark.parametrize(("name", "value"), [("gate_required", True), ("allow_force", ["buy"])])
def test_results_that_never_stated_a_setting_resume_only_without_it(tmp_path, name, value):
    first_version(tmp_path / "runs")
    with (
        pytest.raises(UsageError, match=f"{name} was"),
        ResultsFile(tmp_path / "runs", {name: value}),
    ):
        pass


def test_any_listed_tool_is_right(tmp_path):
    assert scored(first_version(tmp_path / "runs"), "none|BUY").right
