"""What `runnerup doctor` finds out: would a program started from here record decisions?"""

from __future__ import annotations

import os
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, fields
from importlib import metadata
from importlib.util import find_spec
from typing import Any

from packaging.requirements import Requirement

from runnerup import models
from runnerup.doctor.destinations import destinations
from runnerup.doctor.finding import Finding
from runnerup.doctor.outputs import output_findings
from runnerup.frameworks import ADAPTERS
from runnerup.launch import is_disabled
from runnerup.launch.unseen import UNSEEN, Unseen
from runnerup.models.answers import SEE_DOCTOR, too_slow
from runnerup.models.local.familiarity import familiarity_with
from runnerup.runtime.deciding.pool import Pool
from runnerup.runtime.scope import own_work
from runnerup.selection import Decision, DecisionError, Message, Step, Tool, option_name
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
_GRACE_SECONDS = 5.0  # Past the timeout, so that a slow model's own time can be told.
_TRIAL = Step(
    (Message("user", "What is the weather like in Paris today?"),),
    (Tool("get_weather", "Get today's weather in a city."), Tool("send_email", "Send an email.")),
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
    findings: list[Finding]
    unseen: list[str]
    """Installed frameworks that runnerup cannot see into."""


def check_up() -> Checkup:
    settings, bad_variables = read_settings()
    frameworks = list(_frameworks())
    unseen = list(filter(_is_installed, UNSEEN))
    trial = _trial(settings)
    findings = [
        *(Finding("problem", problem) for problem in bad_variables),
        *_switched_off(settings),
        *_missing_frameworks(frameworks),
        *(Finding("note", each.explanation) for each in unseen),
        *output_findings(settings),
        *_idle_gate(settings),
    ]
    if "error" in trial:
        findings.append(Finding("problem", f"The trial decision failed: {trial['error']}."))
    ok = all(finding.level == "note" for finding in findings)
    names = [each.distribution for each in unseen]
    return Checkup(ok, _shown(settings), frameworks, destinations(settings), trial, findings, names)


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


def _trial(settings: Settings) -> dict[str, Any]:
    try:
        with own_work():
            model = models.load(settings)
    except Exception as error:
        return {"error": _explained(error)}
    start = time.monotonic()
    answer = _ask(model, settings.timeout)
    if not wait([answer], settings.timeout + _GRACE_SECONDS).done:
        return {"error": str(too_slow())}
    if failure := answer.exception():
        return {"error": _explained(failure)}
    decision = answer.result()
    seconds = round(time.monotonic() - start, 3)
    if seconds > settings.timeout:
        return {"error": f"it took {seconds} s, which is more than RUNNERUP_TIMEOUT"}
    return {
        "choice": option_name(decision.choice),
        "confidence": decision.confidence,
        "seconds": seconds,
    }


def _ask(model: models.Model, timeout: float) -> Future[Decision]:
    """On another thread, as in the application: a user's model may never return."""
    answer: Future[Decision] = Future()

    def decide() -> None:
        try:
            answer.set_result(models.ask(model, _TRIAL, timeout))
        except BaseException as error:
            answer.set_exception(error)

    Pool(1, 1).submit(decide, urgent=True)
    return answer


def _explained(error: BaseException) -> str:
    """A foreign exception's message may hold a key, so only the type and the place are told."""
    cause = error.__cause__ if isinstance(error, DecisionError) else error
    if cause is None:
        return str(error)
    is_ours = isinstance(error, DecisionError)
    told = str(error) if is_ours else f"the decision model raised {type(error).__name__}"
    told = told.removesuffix(SEE_DOCTOR)
    if isinstance(cause, ModuleNotFoundError):
        return f"{told} (there is no module {cause.name})"
    if isinstance(cause, SyntaxError):
        return f"{told} (at {cause.filename}:{cause.lineno})"
    places = [f"{at.filename}:{at.lineno}" for at in traceback.extract_tb(cause.__traceback__)]
    return f"{told} (at {places[-1]})" if places else told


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
