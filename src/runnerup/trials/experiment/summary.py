"""The arms side by side, the messages on which they differ, and the verdict."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Any

from runnerup.records.experiment_results import Conditions, Task
from runnerup.records.labels.expected import to_json
from runnerup.records.labels.matching import ModelLabel
from runnerup.records.traces.rows import Row
from runnerup.report.stats import quantile
from runnerup.report.verdict.recommendation import Recommendation, recommend
from runnerup.selection import Blocker, Outcome
from runnerup.settings import Settings, parse_keywords
from runnerup.support.words import clip, count_of
from runnerup.telemetry import names
from runnerup.trials.experiment.intervals import paired_difference
from runnerup.trials.experiment.scores import Score
from runnerup.trials.experiment.usage import has_prices, total
from runnerup.trials.runner.modes import BASELINE, MODES

_Measure = Callable[[Score], float | None]
_SHARES: Mapping[str, _Measure] = {
    "first_tool_accuracy": lambda score: score.right,
    "judge_accuracy": lambda score: score.judged_right,
    "empty_or_unfinished_share": lambda score: score.empty or score.unfinished,
}
_AMOUNTS: Mapping[str, _Measure] = {
    "mean_chat_tokens": lambda score: score.chat.tokens,
    "mean_decision_tokens": lambda score: score.decision.tokens,
    "mean_chat_cost": lambda score: score.chat.cost,
    "mean_decision_cost": lambda score: score.decision.cost,
    "mean_cost": lambda score: total([score.chat.cost, score.decision.cost]),
}
_AT_THRESHOLD = ("gate", "verify")
_SETTINGS = (
    "model",
    "threshold",
    "never_force",
    "allow_force",
    "force_no_tool",
    "gate_steps",
    "gate_required",
)


@dataclass(slots=True, kw_only=True)
class Summary:
    conditions: Conditions
    cases: int
    repeats: int
    chat_models: list[str]
    judge: str | None
    arms: dict[str, dict[str, Any]]
    differing: list[dict[str, Any]]
    recommendation: Recommendation
    warnings: list[str]

    @property
    def compared(self) -> list[str]:
        return [arm for arm in self.arms if arm != BASELINE]

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"recommendation": self.recommendation.as_json()}


def summarise(scores: Sequence[Score], conditions: Conditions, judge: str | None) -> Summary:
    by_arm: dict[str, list[Score]] = defaultdict(list)
    for score in scores:
        by_arm[score.result.task.arm].append(score)
    shares = {name: of for name, of in _SHARES.items() if judge or name != "judge_accuracy"}
    seconds = _timer(scores)
    arms = {arm: _figures(runs, shares, seconds) for arm, runs in by_arm.items()}
    measures = {**shares, "mean_seconds": seconds, **_AMOUNTS}
    for arm in arms.keys() - {BASELINE}:
        arms[arm]["versus_baseline"] = {
            name: _difference(by_arm[arm], by_arm[BASELINE], measure, of_shares=name in shares)
            for name, measure in measures.items()
            if arms[arm][name] is not None and arms[BASELINE][name] is not None
        }
    repeats = max(score.result.task.repeat for score in scores) + 1
    return Summary(
        conditions=conditions,
        cases=len(by_arm[BASELINE]) // repeats,
        repeats=repeats,
        chat_models=sorted({row.chat_model for score in scores for row in score.rows} - {""}),
        judge=judge,
        arms=arms,
        differing=_differing(scores),
        recommendation=_recommend(by_arm[BASELINE], conditions, list(arms)),
        warnings=_warnings(scores, arms, conditions["threshold"]),
    )


def _timer(scores: Sequence[Score]) -> _Measure:
    """A cold start would count against whichever arm it fell to.

    Its partners in the other arms are left out too, so that all are timed on the same messages.
    """

    def partners(score: Score) -> Task:
        return score.result.task._replace(arm=BASELINE)

    untimed = {partners(score) for score in scores if score.result.cold and not score.failed}
    if all(partners(score) in untimed for score in scores):
        untimed.clear()
    return lambda score: None if partners(score) in untimed else score.result.seconds


def _figures(
    runs: Sequence[Score], shares: Mapping[str, _Measure], timer: _Measure
) -> dict[str, Any]:
    statuses = Counter(score.result.status for score in runs)
    figures: dict[str, Any] = {"runs": len(runs), **dict.fromkeys(_SHARES)}
    for name, measure in shares.items():
        known = [value for value in map(measure, runs) if value is not None]
        figures[name] = fmean(known) if known else None
    for name, measure in _AMOUNTS.items():
        whole = total(map(measure, runs))
        figures[name] = None if whole is None else whole / len(runs)
    seconds = sorted(value for value in map(timer, runs) if value is not None)
    return figures | {
        "mean_seconds": fmean(seconds),
        "p95_seconds": quantile(seconds, 0.95),
        "timed_runs": len(seconds),
        "labelled_runs": sum(bool(score.expected) for score in runs),
        "empty_replies": sum(score.empty for score in runs),
        "unfinished_replies": sum(score.unfinished for score in runs),
        "errors": statuses["error"],
        "timeouts": statuses["timeout"],
        "forced_runs": sum(any(r.outcome == Outcome.FORCED for r in s.rows) for s in runs),
        "redone_runs": sum(any(map(_was_sent_twice, score.rows)) for score in runs),
        "mean_discarded_tokens": fmean(sum(r.discarded_tokens for r in s.rows) for s in runs),
        "outcomes": dict(Counter(str(row.outcome) for score in runs for row in score.rows)),
    }


def _was_sent_twice(row: Row) -> bool:
    return row.mode == "verify" and row.outcome in (Outcome.REDONE, Outcome.REJECTED)


def _difference(
    runs: Sequence[Score], baseline: Sequence[Score], measure: _Measure, *, of_shares: bool
) -> dict[str, Any] | None:
    pairs = (
        (run.result.task.message, measure(run), measure(base))
        for run, base in zip(runs, baseline, strict=True)
    )
    difference = paired_difference(
        (
            (message, value - base)
            for message, value, base in pairs
            if value is not None and base is not None
        ),
        of_shares=of_shares,
    )
    return asdict(difference) if difference else None


def _differing(scores: Iterable[Score]) -> list[dict[str, Any]]:
    """Messages whose arms differ in first tool, ending or judgement; the gate's losses first."""
    by_message: dict[str, dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        by_message[score.result.task.message][score.result.task.arm].append(score)
    listed = []
    for message, by_arm in by_message.items():
        tallies = [
            Counter((s.first_tool, s.ending, s.judged_right) for s in runs)
            for runs in by_arm.values()
        ]
        if any(tally != tallies[0] for tally in tallies):
            opening = next((s.opening for s in by_arm[BASELINE] if s.opening), None)
            right = {arm: sum(bool(s.right) for s in runs) for arm, runs in by_arm.items()}
            listed.append(
                {
                    "message": message,
                    "expected": to_json(max(s.expected for s in by_arm[BASELINE])),
                    "choice": opening.choice if opening else None,
                    "confidence": opening.confidence if opening and opening.choice else None,
                    "right": right,
                    "arms": {arm: list(map(_run, runs)) for arm, runs in by_arm.items()},
                }
            )
    return sorted(listed, key=_gates_losses_first)


def _gates_losses_first(entry: Mapping[str, Any]) -> tuple[int, ...]:
    gains = [entry["right"][arm] - entry["right"][BASELINE] for arm in reversed(entry["right"])]
    return tuple(0 if gain < 0 else 1 if gain else 2 for gain in gains)


def _run(score: Score) -> dict[str, Any]:
    return {
        "first_tool": score.first_tool,
        "right": score.right,
        "judge": score.grade.judge if score.grade else None,
        "ending": score.ending or None,
        "reply": score.result.error or score.result.reply,
    }


def _recommend(
    baseline: Sequence[Score], conditions: Conditions, arms: Sequence[str]
) -> Recommendation:
    stated = {name: conditions[name] for name in _SETTINGS if name in conditions}
    settings = Settings(**parse_keywords(stated))
    rows = [row for score in baseline if (row := score.opening)]
    cases = {row.span_id: score for score in baseline if (row := score.opening)}
    expected = {span_id: case.expected for span_id, case in cases.items() if case.expected}
    by_model = {s: ModelLabel(c.labeller, c.expected) for s, c in cases.items() if c.labeller}
    advice = recommend(rows, expected, settings, by_model=by_model)
    if (check := advice.spot_check) and check.proposed and check.to_label:
        listed = (f'"{clip(cases[s].result.task.message, 60)}"' for s in check.to_label)
        advice.reasons.append(
            f"Label these cases yourself, and empty their `labeller`: {', '.join(listed)}."
        )
    source = "This verdict comes from the baseline arm alone."
    if confident := [arm for arm in arms if arm in _AT_THRESHOLD]:
        source += (
            f" The {' and '.join(confident)} arm{'s' * (len(confident) > 1)} ran at the "
            f"configured threshold, {settings.threshold:g}."
        )
    advice.caveats.insert(0, source)
    return advice


def _overrides_its_arm(attributes: Mapping[str, Any], mode: str, threshold: float) -> bool:
    used_mode, used_threshold = attributes[names.MODE], attributes[names.THRESHOLD]
    return bool(used_mode != mode or (mode in _AT_THRESHOLD and used_threshold != threshold))


def _warnings(
    scores: Sequence[Score], arms: Mapping[str, Mapping[str, Any]], threshold: float
) -> list[str]:
    """What would make the table mean less than it seems to."""
    rows = [row for score in scores for row in score.rows]
    failed = [score for score in scores if score.failed]
    counted = {
        "{} saw no chat call that offered tools, so nothing could be forced; `runnerup doctor` "
        "lists the supported frameworks.": ("run", sum(not (s.rows or s.failed) for s in scores)),
        "{} failed or came too late, and so forced nothing; `runnerup doctor` tries one.": (
            "decision",
            sum(row.choice is None or row.outcome == Outcome.LOADING for row in rows),
        ),
        "For {}, the chat model could not be forced, or rejected or ignored the force, or "
        "answered it with nothing.": (
            "decision",
            sum(
                row.blocked_by == Blocker.UNSUPPORTED
                or row.outcome == Outcome.REJECTED
                or (row.outcome == Outcome.FORCED and row.agreed is False)
                for row in rows
            ),
        ),
        "For {}, the agent's own code set another mode or threshold than the arm's.": (
            "decision",
            sum(
                _overrides_its_arm(selection["attributes"], MODES[score.result.task.arm], threshold)
                for score in scores
                for selection in score.result.selections
            ),
        ),
    }
    warnings = [text.format(count_of(n, noun)) for text, (noun, n) in counted.items() if n]
    if failed:
        error, _ = Counter(score.result.error for score in failed).most_common(1)[0]
        warnings.append(f"{count_of(len(failed), 'run')} failed, most often with: {error}")
    openings = {(row.chat_model, row.setup) for score in scores if (row := score.opening)}
    if len(openings) > 1:
        warnings.append(
            "The runs did not all start with the same chat model and tools. If the agent "
            "changed between them, run again with --restart."
        )
    if not has_prices() and any(arm["mean_cost"] is None for arm in arms.values()):
        warnings.append("Costs need the price list: `pip install genai-prices`.")
    return warnings
