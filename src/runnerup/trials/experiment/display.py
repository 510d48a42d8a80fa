"""A summary in words and table cells, the same for the terminal and the HTML page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from runnerup.support.words import count_of, percent
from runnerup.trials.experiment.summary import Summary


def _dollars(amount: float) -> str:
    return f"{amount:.3f}" if amount == 0 or amount >= 0.1 else f"{amount:.6f}".removesuffix("0")


def _points(share: float) -> str:
    return f"{100 * share:+.1f}"


_Format = Callable[[float], str]
_FIGURES: Sequence[tuple[str, str, _Format]] = (
    ("runs", "Runs", "{:,}".format),
    ("forced_runs", "Runs with a forced call", "{:,}".format),
    ("redone_runs", "Runs with a second request", "{:,}".format),
    ("first_tool_accuracy", "First tool right", percent),
    ("judge_accuracy", "Judged right", percent),
    ("empty_replies", "Empty replies", "{:,}".format),
    ("unfinished_replies", "Unfinished replies", "{:,}".format),
    ("errors", "Errors", "{:,}".format),
    ("timeouts", "Timeouts", "{:,}".format),
    ("mean_seconds", "Seconds, mean", "{:.2f}".format),
    ("p95_seconds", "Seconds, p95", "{:.2f}".format),
    ("mean_chat_tokens", "Chat tokens per run", "{:,.0f}".format),
    ("mean_discarded_tokens", "Of those, thrown away", "{:,.0f}".format),
    ("mean_decision_tokens", "Decision tokens per run", "{:,.0f}".format),
    ("mean_chat_cost", "Chat dollars per run", _dollars),
    ("mean_decision_cost", "Decision dollars per run", _dollars),
)
_DIFFERENCES: Sequence[tuple[str, str, _Format]] = (
    ("first_tool_accuracy", "First tool right, points", _points),
    ("judge_accuracy", "Judged right, points", _points),
    ("empty_or_unfinished_share", "Empty or unfinished, points", _points),
    ("mean_seconds", "Seconds", "{:+.2f}".format),
    ("mean_chat_tokens", "Chat tokens", "{:+,.0f}".format),
    ("mean_cost", "Dollars per 1,000 runs", lambda cost: f"{1000 * cost:+,.3f}"),
)


def subject(summary: Summary) -> str:
    conditions = summary.conditions
    return (
        f"{conditions['agent']} on {count_of(summary.cases, 'case')}, "
        f"{count_of(summary.repeats, 'time')} per arm. "
        f"Chat model: {', '.join(summary.chat_models) or 'unknown'}. "
        f"Decision model: {conditions['model']}. Gate at {conditions['threshold']:g}."
    )


def figures(summary: Summary) -> list[list[str]]:
    """One row per figure: its title, then one cell per arm."""
    rows = []
    hidden = [] if summary.judge else ["judge_accuracy"]
    hidden += [] if "verify" in summary.arms else ["redone_runs", "mean_discarded_tokens"]
    for name, title, show in _FIGURES:
        values = [summary.arms[arm][name] for arm in summary.arms]
        if name not in hidden:
            rows.append([title, *("unknown" if value is None else show(value) for value in values)])
    return rows


def differences(summary: Summary) -> list[list[str]]:
    """The same for the arms' differences from the baseline."""
    rows = []
    for name, title, show in _DIFFERENCES:
        found = [summary.arms[arm]["versus_baseline"].get(name) for arm in summary.compared]
        if any(found):
            rows.append([title, *(_interval(difference, show) for difference in found)])
    return rows


def _interval(difference: Mapping[str, Any] | None, show: _Format) -> str:
    if difference is None:
        return "unknown"
    middle, low, high = (difference[name] for name in ("difference", "low", "high"))
    return show(middle) if low is None else f"{show(middle)} ({show(low)} to {show(high)})"


def what_happened(runs: Sequence[Mapping[str, Any]]) -> str:
    """One arm's runs of one message, as in `2x buy, 1x (none) [empty]`."""
    told: Counter[str] = Counter()
    for run in runs:
        remark = run["ending"] or ("judged wrong" if run["judge"] is False else "")
        told[f"{run['first_tool']} [{remark}]" if remark else run["first_tool"]] += 1
    if len(told) == 1:
        return next(iter(told))
    return ", ".join(f"{count}x {text}" for text, count in told.most_common())


def html_page(summary: Summary) -> str:
    from runnerup.report.page.rendering import render

    return render(
        "experiment.html",
        summary=summary,
        arms=tuple(summary.arms),
        subject=subject(summary),
        figures=figures(summary),
        differences=differences(summary),
        what_happened=what_happened,
    )
