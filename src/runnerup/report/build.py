"""Everything that `runnerup report` says, gathered once for the terminal, JSON and HTML."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import chain
from typing import Any

from runnerup.records.grades import DIAGNOSES, Grade, code_check
from runnerup.records.labels.expected import Expected
from runnerup.records.labels.matching import Matched, ModelLabel, with_targets
from runnerup.records.traces.rows import Row
from runnerup.report.figures.accuracy import Accuracy, measure, sample_of
from runnerup.report.figures.cautions import cautions
from runnerup.report.figures.choosers import Chooser, choosers_of
from runnerup.report.figures.rollout import ArmSummary, compare_arms
from runnerup.report.figures.routers import Routers, weigh_routers
from runnerup.report.figures.summary import Band, Summary, summarise
from runnerup.report.figures.verifying import Verified, summarise_verifying
from runnerup.report.findings.examiner import Examiner
from runnerup.report.findings.findings import Findings
from runnerup.report.findings.shortlists import Shortlists
from runnerup.report.findings.suspicious import Suspicious, find_suspicious
from runnerup.report.fitted_files import mark_taught
from runnerup.report.stats import band_of
from runnerup.report.verdict.recommendation import Recommendation, recommend
from runnerup.report.verdict.units import Units, choose_units
from runnerup.settings import Settings
from runnerup.support.words import count_of

VERSION = 1


@dataclass(frozen=True, slots=True)
class Report:
    findings: Findings
    suspicious: Suspicious
    shortlists: Shortlists
    routers: Routers | None
    choosers: list[Chooser]
    recommendation: Recommendation
    warnings: list[str]
    summary: Summary
    accuracy: Accuracy | None
    arms: dict[str, ArmSummary]
    verify: Verified | None
    judge_failure_by_band: list[Band]
    diagnoses: dict[str, list[Row]]
    rows: Sequence[Row]
    units: Units
    expected: Mapping[str, Expected]
    grades: Mapping[str, Grade]

    @property
    def has_text(self) -> bool:
        found_in = (finding.shown_by for finding in self.findings.found)
        shown = chain(self.rows, self.shortlists.dropping, found_in)
        has_messages = any(row.message_key is not None for row in shown)
        return has_messages or self.findings.coverage.steps_examined > 0

    def as_json(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            **self.findings.as_json(),
            **self.suspicious.as_json(),
            "shortlists": self.shortlists.as_json(),
            "routers": _plain(self.routers),
            "by_agent": _plain(self.choosers),
            "recommendation": self.recommendation.as_json(),
            "warnings": self.warnings,
            **_plain(self.summary),
            "labels": len(self.expected),
            "accuracy": _plain(self.accuracy),
            "arms": _plain(self.arms),
            "verify": _plain(self.verify),
            "judge_failure_by_band": _plain(self.judge_failure_by_band),
            "diagnoses": {
                kind: {"count": len(rows), "span_ids": [row.span_id for row in rows]}
                for kind, rows in self.diagnoses.items()
            },
        }


def build_report(
    rows: Sequence[Row],
    expected: Mapping[str, Expected],
    grades: Mapping[str, Grade],
    settings: Settings,
    warnings: Sequence[str] = (),
    by_model: Mapping[str, ModelLabel] | None = None,
    findings: Findings | None = None,
    shortlists: Sequence[Row] = (),
) -> Report:
    graded = [row for row in rows if row.span_id in grades] if grades else []
    # A grade remembers its label, but one given now wins, and the code check follows it.
    labels = Matched.of(expected, by_model or {})
    for row in graded:
        if (grade := grades[row.span_id]).expected:
            labels.add(grade.span_id, with_targets(grade.expected, row.offered), grade.labeller)
    expected = labels.expected
    if len(graded) < len(grades):
        warnings = [
            *warnings,
            f"No decision matches {count_of(len(grades) - len(graded), 'grade')}.",
        ]
    grades = {
        row.span_id: replace(
            grades[row.span_id], code=code_check(row.called, expected.get(row.span_id, ()))
        )
        for row in graded
    }
    summary = summarise(rows)
    mark_taught(rows, settings)
    units = choose_units(rows, settings)
    sample = sample_of(rows, expected, units)
    failures = Counter(
        (band_of(row.confidence), not verdict)
        for row in graded
        if row.choice and (verdict := grades[row.span_id].judge) is not None
    )
    diagnoses: dict[str, list[Row]] = {kind: [] for kind in DIAGNOSES}
    for row in graded:
        if kind := grades[row.span_id].diagnosis:
            diagnoses[kind].append(row)
    advice = recommend(rows, expected, settings, units, labels.by_model)
    findings = findings or Examiner(settings.review_threshold).findings(rows, ())
    suspicious, shortlisted = find_suspicious(rows, labels), Shortlists.of(shortlists)
    flagged = [*suspicious.rows, *shortlisted.dropping]
    return Report(
        findings=findings,
        suspicious=suspicious,
        shortlists=shortlisted,
        routers=weigh_routers(rows, expected, settings, advice.threshold or settings.threshold),
        choosers=choosers_of(rows, shortlists, flagged, Counter(f.agent for f in findings.found)),
        recommendation=advice,
        warnings=[*cautions(summary), *warnings],
        summary=summary,
        accuracy=measure(sample) if sample else None,
        arms=compare_arms(rows, sample, grades),
        verify=summarise_verifying(rows),
        judge_failure_by_band=Band.all_from(failures),
        diagnoses=diagnoses if any(diagnoses.values()) else {},
        rows=rows,
        units=units,
        expected=expected,
        grades=grades,
    )


def _plain(value: Any) -> Any:
    if isinstance(value, Row):
        kept = ("span_id", "trace_id", "choice", "confidence", "margin", "called", "message")
        probabilities = dict(zip(value.options, value.probabilities, strict=True))
        return {**{name: getattr(value, name) for name in kept}, "probabilities": probabilities}
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value
