"""Every setting, its default and its check."""

from __future__ import annotations

import difflib
import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args
from urllib.parse import urlsplit

from runnerup.selection import UsageError
from runnerup.settings.model_kinds import KINDS, LOCAL, ModelSpec
from runnerup.support.diagnostics import warn

Mode = Literal["off", "observe", "verify", "gate", "force"]
PREFIX = "RUNNERUP_"
REVIEWER_KEYS = ("REVIEWER_API_KEY", f"{PREFIX}REVIEWER_API_KEY")
FEWEST_INPUT_TOKENS = 1024
FALLBACK = ". Using its default"
"""In a warning, this follows the mistake. A command that stops instead cuts the text here."""


class _DefaultTimeout(float):
    """One that the user did not set, so it follows the model, through an override too."""


@dataclass(frozen=True, slots=True)
class Settings:
    """Each field is a `RUNNERUP_` variable. Frozen, so that every thread can share it."""

    mode: Mode = "observe"
    threshold: float = 0.7
    model: ModelSpec = LOCAL
    base_url: str | None = None
    api_key: str | None = field(default=None, repr=False)
    timeout: float = _DefaultTimeout()
    max_options: int | None = None
    max_input_tokens: int | None = None
    never_force: tuple[str, ...] = ()
    allow_force: tuple[str, ...] = ()
    force_no_tool: bool = False
    gate_steps: Literal["first", "all"] = "first"
    gate_required: bool = False
    rollout: float = 1.0
    sample_rate: float = 1.0
    capture_content: Literal["false", "true", "log"] = "false"
    log: str | None = None
    encoder: Literal["english", "multilingual"] = "english"
    encoder_dir: str | None = None
    encoder_threads: int = 1
    reviewer: ModelSpec | None = None
    reviewer_url: str | None = None
    review: Literal["observe", "hold"] = "observe"
    review_threshold: float = 0.7
    review_timeout: float = 30.0
    review_tools: tuple[str, ...] = ()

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


_BOOLEANS = dict.fromkeys(("true", "1", "yes", "on"), "true") | dict.fromkeys(
    ("false", "0", "no", "off"), "false"
)
_MAX_TIMEOUT = 3600


def _require(condition: object) -> None:
    if not condition:
        raise ValueError


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _word(*allowed: str) -> Callable[[object], str]:
    def parse(value: object) -> str:
        word = str(value).lower()
        if "true" in allowed:
            word = _BOOLEANS.get(word, word)
        _require(word in allowed)
        return word

    return parse


def _flag(value: object) -> bool:
    return _word("true", "false")(value) == "true"


def _number(lowest: float, highest: float) -> Callable[[object], float]:
    def parse(value: object) -> float:
        number = float(str(value))
        _require(lowest <= number <= highest)
        return number

    return parse


def _count(lowest: int) -> tuple[Callable[[object], int], str]:
    def parse(value: object) -> int:
        count = int(str(value))
        _require(count >= lowest)
        return count

    return parse, f"a whole number from {lowest}"


def _model(value: object) -> ModelSpec:
    kind, _, name = (part.strip() for part in _text(value).partition(":"))
    kind = kind.lower()
    _require(kind in KINDS and re.fullmatch(KINDS[kind].name_pattern, name))
    return ModelSpec(kind, _path(name) if name and KINDS[kind].name_is_path else name)


def _reviewer(value: object) -> ModelSpec:
    model = _model(value)
    _require(model.is_chat or model.kind == "python")
    return model


def _url(value: object) -> str:
    url = _text(value).rstrip("/")
    parts = urlsplit(url)
    _require(parts.scheme in ("http", "https") and parts.hostname and parts.port != 0)
    return url


def _key(value: object) -> str:
    key = _text(value)
    _require(key.isascii() and key.isprintable())
    return key


def _globs(value: Any) -> tuple[str, ...]:
    parts = value.split(",") if isinstance(value, str) else value
    return tuple(glob for part in parts if (glob := _text(part).strip()))


def _path(value: Any) -> str:
    # Made absolute now, because the host may change its directory later.
    return os.path.abspath(os.path.expanduser(_text(os.fspath(value))))  # noqa: PTH100, PTH111


_SPELLINGS = [kind.spelling for kind in KINDS.values()]
_SHARE = (_number(0, 1), "a number from 0 to 1")
_PATTERNS = (_globs, "comma-separated globs of tool names")
_ADDRESS = (_url, "an http or https address, such as http://localhost:11434/v1")
_SECONDS = (_number(math.ulp(0), _MAX_TIMEOUT), f"seconds above 0, at most {_MAX_TIMEOUT}")
CHECKS: Mapping[str, tuple[Callable[[Any], object], str]] = {
    "mode": (_word(*get_args(Mode)), f"one of {', '.join(get_args(Mode))}"),
    "threshold": _SHARE,
    "model": (_model, f"{', '.join(_SPELLINGS[:-1])} or {_SPELLINGS[-1]}"),
    "base_url": _ADDRESS,
    "api_key": (_key, "printable ASCII text"),
    "timeout": _SECONDS,
    "max_options": _count(2),
    "max_input_tokens": _count(FEWEST_INPUT_TOKENS),
    "never_force": _PATTERNS,
    "allow_force": _PATTERNS,
    "force_no_tool": (_flag, "true or false"),
    "gate_steps": (_word("first", "all"), "first or all"),
    "gate_required": (_flag, "true or false"),
    "rollout": _SHARE,
    "sample_rate": _SHARE,
    "capture_content": (_word("true", "false", "log"), "true, false or log"),
    "log": (_path, "a file's path"),
    "encoder": (_word("english", "multilingual"), "english or multilingual"),
    "encoder_dir": (_path, "a folder's path"),
    "encoder_threads": _count(1),
    "reviewer": (_reviewer, "chat:NAME, anthropic:NAME, litellm:NAME or python:module:function"),
    "reviewer_url": _ADDRESS,
    "review": (_word("observe", "hold"), "observe or hold"),
    "review_threshold": _SHARE,
    "review_timeout": _SECONDS,
    "review_tools": _PATTERNS,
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
        owner = _model(os.environ.get(variable("model"), ""))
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
