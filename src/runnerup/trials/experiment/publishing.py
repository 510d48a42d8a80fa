"""Each arm as a Phoenix experiment, with its runs, their grades and their traces."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from runnerup.records.annotations import CODE_CHECK, DIAGNOSIS, JUDGE, annotation_result
from runnerup.records.grades import DIAGNOSES, diagnose
from runnerup.records.labels.expected import as_text
from runnerup.records.traces.phoenix import Phoenix
from runnerup.selection import UsageError
from runnerup.support.frontend import Advance
from runnerup.support.hashing import short_hash
from runnerup.telemetry import names
from runnerup.trials.experiment.datasets import Dataset
from runnerup.trials.experiment.scores import Score
from runnerup.trials.experiment.summary import Summary

REPLY_CHECK = "reply"
_MARK = "runnerup_runs"


def publish(
    phoenix: Phoenix, dataset: Dataset, scores: Sequence[Score], summary: Summary, advance: Advance
) -> dict[str, str]:
    """Returns each arm's address. A second call adds only what is missing, and regrades."""
    examples = {
        (case.label.message, case.copy): example
        for case, example in zip(dataset.cases, dataset.example_ids, strict=True)
    }
    experiments = phoenix.client.experiments
    addresses = {}
    with phoenix.calling():
        for arm in summary.arms:
            runs = [score for score in scores if score.result.task.arm == arm]
            experiment = _experiment(phoenix, dataset, arm, runs, summary)
            logged = {
                (run["dataset_example_id"], run["repetition_number"]): run["id"]
                for run in experiments.get_experiment(experiment_id=experiment["id"])["task_runs"]
            }
            for score in runs:
                task = score.result.task
                example = examples[task.message, task.copy]
                run_id = logged.get((example, task.repeat + 1))
                run_id = run_id or _log_run(phoenix, experiment, example, score)
                for evaluation in _evaluations(score, summary.judge):
                    experiments.log_evaluation(experiment_run_id=run_id, **evaluation)
                advance(1)
            path = f"datasets/{dataset.id}/compare?experimentId={experiment['id']}"
            addresses[arm] = f"{phoenix.url}/{path}"
    return addresses


def _experiment(
    phoenix: Phoenix, dataset: Dataset, arm: str, runs: Sequence[Score], summary: Summary
) -> Any:
    mark = short_hash(dataset.version + "".join(sorted(run.result.trace_id for run in runs)))
    for existing in phoenix.client.experiments.list(dataset_id=dataset.id):
        if existing["metadata"].get(_MARK) == mark:
            return existing
    return phoenix.client.experiments.create(
        dataset_id=dataset.id,
        dataset_version_id=dataset.version,
        experiment_name=arm,
        experiment_description=f"runnerup's {arm} arm of {summary.conditions['agent']}",
        experiment_metadata={"arm": arm, _MARK: mark, **summary.conditions},
        repetitions=summary.repeats,
    )


def _log_run(phoenix: Phoenix, experiment: Any, example: str, score: Score) -> str:
    from phoenix.client.exceptions import SpanCreationError

    result = score.result
    # Ids are unique across Phoenix, and one run can be in several experiments.
    root = short_hash(experiment["id"] + result.trace_id)
    trace_id = root + short_hash(root)
    spans: list[Any] = list(_spans(score, trace_id, root))
    try:
        phoenix.client.spans.log_spans(project_identifier=experiment["project_name"], spans=spans)
    except SpanCreationError as error:
        if not error.total_duplicates:  # Those are from an upload that was interrupted here.
            raise UsageError(f"Phoenix at {phoenix.url} refused a trace: {error}") from None
    run = phoenix.client.experiments.log_run(
        experiment_id=experiment["id"],
        dataset_example_id=example,
        repetition_number=result.task.repeat + 1,
        output={"first_tool": score.first_tool, "calls": score.calls, "reply": result.reply},
        start_time=_moment(result.started),
        end_time=_moment(result.started + result.seconds),
        trace_id=trace_id,
        error=result.error or None,
    )
    return str(run["id"])


def _moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _spans(score: Score, trace_id: str, root: str) -> Iterator[dict[str, Any]]:
    def span(span_id: str, started: float, seconds: float, error: str) -> dict[str, Any]:
        return {
            "context": {"trace_id": trace_id, "span_id": span_id},
            "start_time": _moment(started).isoformat(),
            "end_time": _moment(started + seconds).isoformat(),
            "status_code": "ERROR" if error else "OK",
            "status_message": error,
        }

    result = score.result
    yield span(root, result.started, result.seconds, result.error) | {
        "name": result.task.arm,
        "span_kind": "AGENT",
        "attributes": {names.INPUT_VALUE: result.task.message, names.OUTPUT_VALUE: result.reply},
    }
    for selection in result.selections:
        span_id, attributes = short_hash(root + selection["span_id"]), selection["attributes"]
        error = attributes.get(names.ERROR_TYPE, "")
        yield span(span_id, selection["started"], selection["seconds"], error) | {
            "name": names.SPAN,
            "span_kind": names.DECISION_KIND,
            "parent_id": root,
            "attributes": attributes,
        }


def _evaluations(score: Score, judge: str | None) -> Iterator[dict[str, Any]]:
    def verdict(correct: bool, why: str) -> dict[str, Any]:
        return annotation_result(correct, score.result.error or why)

    yield {"name": REPLY_CHECK, "label": score.ending or "ok", "score": float(not score.ending)}
    if score.right is not None:
        why = f"Expected {as_text(score.expected)}; called {score.first_tool}."
        yield {"name": CODE_CHECK, **verdict(score.right, why)}
    if judge and score.judged_right is not None:
        why = score.grade.explanation if score.grade else ""
        yield {"name": JUDGE, "annotator_kind": "LLM", **verdict(score.judged_right, why)}
        if not score.failed and (kind := diagnose(score.right, score.judged_right)):
            yield {"name": DIAGNOSIS, "label": kind, "explanation": DIAGNOSES[kind]}
