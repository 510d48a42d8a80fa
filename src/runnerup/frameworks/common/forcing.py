"""How each provider is forced, and which models and requests are known to refuse it."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from runnerup.formats.fields import get
from runnerup.runtime.adapter import Call, Forcing


@dataclass(frozen=True, slots=True, eq=False)
class Dialect:
    """One provider's spelling of `tool_choice`."""

    tool: Callable[[str], Any]
    none: Any
    """`None` where the provider has no way to say it."""
    refuses: tuple[str, ...] = ()
    """Request parameters beside which it refuses a forced choice."""

    def tool_choice(self, name: str | None, current: object = None) -> Any:
        if name is None:
            return dict(self.none) if isinstance(self.none, dict) else self.none
        choice = self.tool(name)
        serial = get(current, "disable_parallel_tool_use")
        return choice if serial is None else {**choice, "disable_parallel_tool_use": serial}


OPENAI_CHAT = Dialect(lambda name: {"type": "function", "function": {"name": name}}, "none")
OPENAI_RESPONSES = Dialect(lambda name: {"type": "function", "name": name}, "none")
ANTHROPIC = Dialect(lambda name: {"type": "tool", "name": name}, {"type": "none"})
BY_NAME = Dialect(str, "none")
"""For a framework that translates the choice itself."""
BEDROCK = Dialect(lambda name: {"tool": {"name": name}}, None)
GEMINI = Dialect(
    str, "none", refuses=("response_schema", "response_json_schema", "response_format")
)

# From the model profiles of Pydantic AI 2.82. A model that is missing here teaches us by refusing.
_ALWAYS_REFUSES = re.compile(
    r"(opus|sonnet)-5[.-][56](?!\d)|(fable|mythos)-5[.-][12](?!\d)"
    r"|deepseek-reasoner|moonshot|kimi|qwen-3-coder|gpt-oss|\bmuse-"
    # Bedrock's ids. Its API reference says that these makers' models take no named tool.
    r"|\b(meta|mistral|cohere|ai21|writer)\.[a-z]{4}",
    re.IGNORECASE,
)
_CLAUDE = re.compile(r"claude|anthropic|\b(opus|sonnet|haiku|fable|mythos)\b", re.IGNORECASE)
_REFUSES_WHILE_THINKING = re.compile(r"deepseek|qwen", re.IGNORECASE)
_THINKS_BY_DEFAULT = re.compile(
    r"(fable|mythos|opus|sonnet)-5(?!\d)|haiku-5[.-]5|mythos-preview|[:-]thinking\b"
    r"|deepseek-(v4|flash)|qwen-?3\.8-flash",
    re.IGNORECASE,
)
_THINKING = ("thinking", "thinking_dict", "enable_thinking", "reasoning", "reasoning_effort")
_NESTED = ("extra_body", "additional_model_request_fields", "chat_template_kwargs")


def forcing_of(
    dialect: Dialect,
    chat_model: str,
    parameters: Mapping[str, Any],
    apply: Callable[[str | None], Call],
    unknown_parts: Callable[[], Iterable[str]],
) -> Forcing:
    """For an SDK's request, which can be sent again even where it cannot be forced."""
    allows_tool = takes_a_force(dialect, chat_model, parameters)
    is_claude = dialect is ANTHROPIC or bool(_CLAUDE.search(chat_model))
    # Claude takes "none" even while it thinks.
    allows_none = dialect.none is not None and (allows_tool or is_claude)
    return Forcing(apply, unknown_parts, allows_none, allows_tool)


def takes_a_force(dialect: Dialect, chat_model: str, parameters: Mapping[str, Any]) -> bool:
    """False where the model is known to refuse a named tool."""
    if any(map(parameters.get, dialect.refuses)):
        return False
    always, by_default, while_thinking = _refusals_of(chat_model)
    if always:
        return False
    if while_thinking or dialect in (ANTHROPIC, BEDROCK) or _has_thinking_budget(parameters):
        thinking = asks_for_thinking(parameters)
        return not (by_default if thinking is None else thinking)
    return True


@lru_cache(maxsize=256)
def _refusals_of(chat_model: str) -> tuple[bool, ...]:
    """Whether it always refuses, whether it thinks by default, and whether it refuses then."""
    patterns = (_ALWAYS_REFUSES, _THINKS_BY_DEFAULT, _CLAUDE, _REFUSES_WHILE_THINKING)
    always, by_default, *families = (bool(pattern.search(chat_model)) for pattern in patterns)
    return always, by_default, any(families)


def _has_thinking_budget(parameters: Mapping[str, Any]) -> bool:
    """Anthropic's own parameter gives Claude away, whatever name a gateway has for it."""
    thinking = parameters.get("thinking") or get(parameters.get("extra_body"), "thinking")
    return bool(get(thinking, "budget_tokens")) or get(thinking, "type") == "adaptive"


def asks_for_thinking(parameters: object) -> bool | None:
    """Whether the request switches thinking on or off; `None` if it does not say."""
    switch = get(parameters, *_THINKING)
    if isinstance(switch, Mapping):
        switch = get(switch, "type", "enabled", "effort", "max_tokens")
    if switch is not None:
        return bool(switch) and switch not in ("disabled", "none")
    nested = (asks_for_thinking(inner) for name in _NESTED if (inner := get(parameters, name)))
    return next((answer for answer in nested if answer is not None), None)


class KnownClasses:
    """The dialects of a framework's model classes, each named as `package.Class`."""

    def __init__(self, dialects: Mapping[str, Dialect]) -> None:
        self._dialects = dialects
        self._find = lru_cache(maxsize=256)(self._nearest_known)

    def ancestor_of(self, model: Any) -> Any:
        return self._find(model.__class__)[0]

    def dialect_of(self, model: Any) -> Dialect | None:
        return self._find(model.__class__)[1]

    def _nearest_known(self, model_class: type) -> tuple[type | None, Dialect | None]:
        for ancestor in model_class.__mro__:
            for name, dialect in self._dialects.items():
                package, _, class_name = name.rpartition(".")
                in_package = f"{ancestor.__module__}.".startswith(f"{package}.")
                if in_package and ancestor.__name__ == class_name:
                    return ancestor, dialect
        return None, None
