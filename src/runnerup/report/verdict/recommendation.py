"""A verdict in words, with the variables that carry it out."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from runnerup.records.labels.expected import Expected
from runnerup.records.labels.matching import Matched, ModelLabel
from runnerup.records.traces.rows import Row
from runnerup.report.verdict import wording
from runnerup.report.verdict.model_variables import name_the_model
from runnerup.report.verdict.units import Units, choose_units
from runnerup.report.verdict.weighing import Verdict, weigh
from runnerup.settings import Settings, variable


@dataclass(slots=True, kw_only=True)
class Recommendation(Verdict):
    headline: str = ""
    reasons: list[str] = field(default_factory=list)
    """The evidence, in sentences."""
    caveats: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, verdict: Verdict, variables: Mapping[str, str]) -> Recommendation:
        return cls(
            **{each.name: getattr(verdict, each.name) for each in fields(Verdict)},
            headline=wording.headline(verdict),
            reasons=list(wording.reasons(verdict)),
            caveats=list(wording.caveats(verdict)),
            variables=dict(variables),
        )

    @property
    def main_reasons(self) -> list[str]:
        return list(wording.reasons(self, in_brief=True))

    @property
    def assignments(self) -> list[str]:
        return [f"{name}={shlex.quote(value)}" for name, value in self.variables.items()]

    def as_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "threshold": self.threshold, **asdict(self)}


def recommend(
    rows: Sequence[Row],
    expected: Mapping[str, Expected],
    settings: Settings,
    units: Units | None = None,
    by_model: Mapping[str, ModelLabel] | None = None,
) -> Recommendation:
    """`expected` gives the right tools by span id, and `by_model` says which a model wrote.

    Pass `units` if they are chosen already.
    """
    units = units or choose_units(rows, settings)
    verdict = weigh(rows, units, Matched.of(expected, by_model or {}), settings)
    chosen = _settings_for(verdict, units, settings)
    advice = Recommendation.of(verdict, {variable(name): value for name, value in chosen if value})
    if verdict.mode:
        variables, caveats = name_the_model(rows, settings)
        advice.variables |= variables
        advice.caveats[:0] = caveats
    return advice


def _settings_for(verdict: Verdict, units: Units, assumed: Settings) -> Iterator[tuple[str, str]]:
    if verdict.verdict == "do_not_gate":
        yield "mode", "observe"
    if verdict.mode:
        yield "mode", verdict.mode
        yield "threshold", f"{verdict.threshold:.2f}"
        yield "never_force", ",".join(assumed.never_force)
        yield "allow_force", ",".join(assumed.allow_force)
        yield "force_no_tool", "true" if assumed.force_no_tool else ""
        yield "gate_required", "true" if assumed.gate_required else ""
        yield "gate_steps", "all" if any(row.step for row in units.rows) else ""
