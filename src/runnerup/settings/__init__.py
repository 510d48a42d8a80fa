"""Every setting, its default and its check."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, get_args, get_type_hints

from runnerup.selection import UsageError
from runnerup.settings import checks
from runnerup.settings.model_kinds import KINDS, LOCAL, ModelSpec
from runnerup.support.diagnostics import warn

Mode = Literal["off", "observe", "verify", "gate", "force"]
Capture = Literal["true", "false", "log"]
Encoder = Literal["english", "multilingual"]
PREFIX = "RUNNERUP_"
REVIEWER_KEYS = ("REVIEWER_API_KEY", f"{PREFIX}REVIEWER_API_KEY")
FEWEST_INPUT_TOKENS = 1024
FALLBACK = ". Using its default"
"""In a warning, this follows the mistake. A command that stops instead cuts the text here."""


class _DefaultTimeout(float):
    """One that the user did not set, so it follows the model, through an override too."""


@dataclass(frozen=True, slots=True)
class Settings:
    """Each field is a `RUNNERUP_` variable, with its check. Frozen, so that threads share it."""

    mode: Annotated[Mode, checks.one_of(*get_args(Mode))] = "observe"
    threshold: Annotated[float, checks.SHARE] = 0.7
    model: Annotated[ModelSpec, checks.MODEL] = LOCAL
    base_url: Annotated[str | None, checks.ADDRESS] = None
    api_key: Annotated[str | None, checks.KEY] = field(default=None, repr=False)
    timeout: Annotated[float, checks.SECONDS] = _DefaultTimeout()
    max_options: Annotated[int | None, checks.count_from(2)] = None
    max_input_tokens: Annotated[int | None, checks.count_from(FEWEST_INPUT_TOKENS)] = None
    never_force: Annotated[tuple[str, ...], checks.GLOBS] = ()
    allow_force: Annotated[tuple[str, ...], checks.GLOBS] = ()
    force_no_tool: Annotated[bool, checks.FLAG] = False
    gate_steps: Annotated[Literal["first", "all"], checks.one_of("first", "all")] = "first"
    gate_required: Annotated[bool, checks.FLAG] = False
    rollout: Annotated[float, checks.SHARE] = 1.0
    sample_rate: Annotated[float, checks.SHARE] = 1.0
    capture_content: Annotated[Capture, checks.one_of(*get_args(Capture))] = "false"
    log: Annotated[str | None, checks.FILE] = None
    encoder: Annotated[Encoder, checks.one_of(*get_args(Encoder))] = "english"
    encoder_dir: Annotated[str | None, checks.FOLDER] = None
    encoder_threads: Annotated[int, checks.count_from(1)] = 1
    reviewer: Annotated[ModelSpec | None, checks.REVIEWER] = None
    reviewer_url: Annotated[str | None, checks.ADDRESS] = None
    review: Annotated[Literal["observe", "hold"], checks.one_of("observe", "hold")] = "observe"
    review_threshold: Annotated[float, checks.SHARE] = 0.7
    review_timeout: Annotated[float, checks.SECONDS] = 30.0
    review_tools: Annotated[tuple[str, ...], checks.GLOBS] = ()

    def __post_init__(self) -> None:
        if isinstance(self.timeout, _DefaultTimeout):
            object.__setattr__(self, "timeout", _DefaultTimeout(KINDS[self.model.kind].timeout))

    @property
    def gating(self) -> bool:
        return self.mode not in ("off", "observe")

    @property
    def holding(self) -> bool:
        return self.reviewer is not None and self.review == "hold" and self.mode != "off"

    @property
    def threshold_in_force(self) -> float:
        return 0.0 if self.mode == "force" else self.threshold

    @property
    def model_key(self) -> tuple[object, ...]:
        """Settings with equal keys share one loaded decision model."""
        hosted = (self.base_url, self.api_key, self.max_options, self.max_input_tokens)
        return (self.model, *hosted, self.encoder, self.encoder_dir, self.encoder_threads)


CHECKS: Mapping[str, checks.Check] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Settings, include_extras=True).items()
}


def _parse(name: str, value: object, label: str) -> object:
    parse, allowed = CHECKS[name]
    try:
        return parse(value.strip() if isinstance(value, str) else value)
    except (ValueError, TypeError, OSError):  # A relative path needs a working directory.
        raise UsageError(f"{label}={_shown(name, value)} is not valid; use {allowed}") from None


def _shown(name: str, value: object) -> str:
    if name == "api_key":
        return "(hidden)"
    if name.endswith("_url"):
        return repr(without_secrets(str(value)))
    return repr(value)


def without_secrets(url: str) -> str:
    """An address without its password and query."""
    return re.sub(r"(?<=\?).*", "(hidden)", re.sub(r"(^\w+://|^).*@", r"\1(hidden)@", url))


def _is_unset(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _did_you_mean(name: str, spelled: Callable[[str], str]) -> str:
    close = difflib.get_close_matches(name.lower(), CHECKS, n=1)
    if close:
        return f"did you mean {spelled(close[0])}?"
    return f"the settings are {', '.join(map(spelled, CHECKS))}"


def variable(name: str) -> str:
    return PREFIX + name.upper()


def parse_keywords(keywords: Mapping[str, object]) -> dict[str, Any]:
    """Check settings given in code. A bad one raises `ValueError`; `None` means unset."""
    for name in keywords.keys() - CHECKS.keys():
        raise UsageError(f"{name!r} is not a setting; {_did_you_mean(name, str)}")
    return {n: _parse(n, value, n) for n, value in keywords.items() if not _is_unset(value)}


def _key_is_anothers(model: ModelSpec) -> bool:
    """With no address, `RUNNERUP_API_KEY` belongs to the provider that `RUNNERUP_MODEL` names."""
    if not (model.is_hosted and _is_unset(os.environ.get(variable("base_url")))):
        return False
    try:
        owner: ModelSpec = checks.MODEL.parse(os.environ.get(variable("model"), ""))
    except (ValueError, OSError):
        return False
    return owner.is_hosted and owner.key_owner != model.key_owner


def read_settings(**keywords: object) -> tuple[Settings, list[str]]:
    """The settings in force, and what is wrong with the environment. Keywords win."""
    values = parse_keywords(keywords)
    names = {variable(name): name for name in CHECKS}
    problems = []
    invalid = {}
    for label in sorted(label for label in os.environ if label.startswith(PREFIX)):
        name = names.get(label)
        if label in REVIEWER_KEYS:
            continue
        if name is None:
            hint = _did_you_mean(label.removeprefix(PREFIX), variable)
            problems.append(f"{label} is not a setting; {hint}")
        elif name not in values and not _is_unset(os.environ[label]):
            try:
                values[name] = _parse(name, os.environ[label], label)
            except UsageError as error:
                invalid[name] = f"{error}{FALLBACK}"
    settings = Settings(**values)
    if _is_unset(keywords.get("api_key")) and _key_is_anothers(settings.model):
        settings = replace(settings, api_key=None)
    if "base_url" in invalid and settings.model.is_hosted:
        # The default address is public, and this user meant their text to go somewhere else.
        settings = replace(settings, model=LOCAL)
        invalid["base_url"] += " and the embedded model"
    if "reviewer_url" in invalid and settings.reviewer and settings.reviewer.is_hosted:
        settings = replace(settings, reviewer=None)
        invalid["reviewer_url"] += " and no reviewer"
    if settings.review == "hold" and settings.reviewer is None and not invalid:
        problems.append("RUNNERUP_REVIEW=hold does nothing until RUNNERUP_REVIEWER names a model")
    ending = ", and only observing." if settings.gating or settings.holding else "."
    if invalid and settings.gating:
        settings = replace(settings, mode="observe")
    if invalid:
        settings = replace(settings, review="observe")
    return settings, [problem + ending for problem in invalid.values()] + problems


def load_settings(**keywords: object) -> Settings:
    """The settings in force, with one warning for each bad variable."""
    settings, problems = read_settings(**keywords)
    for problem in problems:
        warn(problem, problem, once=True)
    return settings
