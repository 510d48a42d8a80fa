"""What `runnerup doctor` finds out: would a program started from here record decisions?"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, fields
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from packaging.requirements import Requirement

from runnerup.doctor.destinations import destinations
from runnerup.doctor.finding import Finding
from runnerup.doctor.outputs import output_findings
from runnerup.doctor.trials import try_decision, try_review
from runnerup.frameworks import ADAPTERS
from runnerup.launch import is_disabled
from runnerup.launch.unseen import UNSEEN, Unseen
from runnerup.models.local.familiarity import familiarity_with
from runnerup.settings import Settings, read_settings, variable, without_secrets

UNCHECKED_CAUSES = (
    "Start the program with `runnerup run` or `opentelemetry-instrument`, or call "
    "runnerup.instrument(), in this same Python environment.",
    "A chat call gets no decision if it offers no tools, or if its tool is already fixed: a named "
    "tool_choice, none, or structured output.",
    "Keywords of instrument(), override() and suppress_tracing() outrank what is shown here.",
    "A process that is killed or frozen loses its latest decisions; call runnerup.flush() first.",
    "Look for warnings from the logger `runnerup`, such as a framework's missing method.",
)


@dataclass(frozen=True, slots=True)
class Framework:
    name: str
    version: str | None
    minimum: str | None
    supported: bool


@dataclass(frozen=True, slots=True)
class Checkup:
    ok: bool
    settings: dict[str, Any]
    frameworks: list[Framework]
    text_goes_to: dict[str, str]
    trial: dict[str, Any]
    trial_review: dict[str, Any] | None
    findings: list[Finding]
    unseen: list[str]
    """Installed frameworks that runnerup cannot see into."""


def check_up() -> Checkup:
    settings, bad_variables = read_settings()
    frameworks = list(_frameworks())
    unseen = list(filter(_is_installed, UNSEEN))
    trial, trial_review = try_decision(settings), try_review(settings)
    findings = [
        *(Finding("problem", problem) for problem in bad_variables),
        *_switched_off(settings),
        *_missing_frameworks(frameworks),
        *(Finding("note", each.explanation) for each in unseen),
        *output_findings(settings),
        *_idle_gate(settings),
    ]
    for kind, tried in ("decision", trial), ("review", trial_review):
        if tried and "error" in tried:
            findings.append(Finding("problem", f"The trial {kind} failed: {tried['error']}."))
    ok = all(finding.level == "note" for finding in findings)
    names = [each.distribution for each in unseen]
    shown, places = _shown(settings), destinations(settings)
    return Checkup(ok, shown, frameworks, places, trial, trial_review, findings, names)


def _shown(settings: Settings) -> dict[str, Any]:
    values = {field.name: getattr(settings, field.name) for field in fields(settings)}
    values["model"] = str(settings.model)
    values["reviewer"] = settings.reviewer and str(settings.reviewer)
    values["reviewer_url"] = settings.reviewer_url and without_secrets(settings.reviewer_url)
    values |= {name: ",".join(v) or None for name, v in values.items() if isinstance(v, tuple)}
    values["api_key"] = settings.api_key and "(hidden)"
    values["base_url"] = settings.base_url and without_secrets(settings.base_url)
    return {variable(name): value for name, value in values.items()}


def _frameworks() -> Iterator[Framework]:
    """From the packages' metadata: importing a framework is slow, and some go online."""
    declared = {r.name: r.specifier for r in map(Requirement, metadata.requires("runnerup") or ())}
    for name in dict.fromkeys(adapter.distribution for adapter in ADAPTERS):
        needed = declared.get(name)
        minimum = next((s.version for s in needed or () if s.operator == ">="), None)
        try:
            version = metadata.version(name)
        except metadata.PackageNotFoundError:
            yield Framework(name, None, minimum, supported=False)
        else:
            supported = not needed or needed.contains(version, prereleases=True)
            yield Framework(name, version, minimum, supported)


def _is_installed(unseen: Unseen) -> bool:
    try:
        return bool(metadata.version(unseen.distribution))
    except metadata.PackageNotFoundError:
        return find_spec(unseen.module) is not None


def _variable_in_lower_case(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _switched_off(settings: Settings) -> Iterator[Finding]:
    if settings.mode == "off":
        yield Finding("problem", "RUNNERUP_MODE is off; set it to observe.")
    if is_disabled():
        yield Finding("problem", "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS switches runnerup off.")
    if settings.sample_rate < 1:
        share = f"{settings.sample_rate:.4g}"
        yield Finding(
            "note" if settings.sample_rate or settings.gating else "problem",
            f"RUNNERUP_SAMPLE_RATE is {share}: only that share of conversations is observed.",
        )
    if _variable_in_lower_case("OTEL_SDK_DISABLED") == "true":
        level: Any = "note" if settings.log else "problem"
        yield Finding(level, "OTEL_SDK_DISABLED is true, so no span is exported.")
    sampler = _variable_in_lower_case("OTEL_TRACES_SAMPLER")
    if sampler and not sampler.endswith("always_on"):
        is_zero = _variable_in_lower_case("OTEL_TRACES_SAMPLER_ARG") in ("0", "0.0")
        yield Finding(
            "problem" if sampler.endswith("always_off") or is_zero else "note",
            f"OTEL_TRACES_SAMPLER is {sampler}: a trace that it drops is not observed.",
        )


def _missing_frameworks(frameworks: list[Framework]) -> Iterator[Finding]:
    level: Any = "note" if any(framework.supported for framework in frameworks) else "problem"
    for old in (f for f in frameworks if f.version and not f.supported):
        yield Finding(level, f"{old.name} {old.version} is too old; upgrade to {old.minimum}.")
    if not any(framework.version for framework in frameworks):
        advice = "Install runnerup in the application's own environment."
        yield Finding("problem", f"No supported framework is installed here. {advice}")


def _idle_gate(settings: Settings) -> Iterator[Finding]:
    if settings.gating and settings.rollout == 0:
        yield Finding("note", "RUNNERUP_ROLLOUT is 0, so the gate acts on no conversation.")
    if warning := settings.gating and familiarity_with(settings.model, None).warning:
        yield Finding("note", warning)
