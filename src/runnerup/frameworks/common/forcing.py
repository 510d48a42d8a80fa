"""How each provider is forced, and which models and requests are known to refuse it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from runnerup.formats.fields import get


@dataclass(frozen=True, slots=True)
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

_ALWAYS_REFUSES = re.compile(
    r"(opus|sonnet)-5[.-][56](?!\d)|(fable|mythos)-5[.-][12](?!\d)"
    r"|deepseek-reasoner|moonshot|kimi|qwen-?3-coder|gpt-oss",
    re.IGNORECASE,
)
_REFUSES_WHILE_THINKING = re.compile(r"claude|anthropic|deepseek|qwen", re.IGNORECASE)
_THINKS_BY_DEFAULT = re.compile(r"deepseek-v4", re.IGNORECASE)
_THINKING = ("thinking", "thinking_dict", "enable_thinking", "reasoning", "reasoning_effort")
_NESTED = ("extra_body", "additional_model_request_fields", "chat_template_kwargs")
# History or tools that the server holds, and that the decision model therefore never sees.
_HIDDEN_STATE = (
    "previous_response_id",
    "use_previous_response_id",
    "track_previous_responses",
    "conversation",
    "conversation_id",
    "prompt",
    # An Anthropic thread also fixes `tool_choice`: forcing its first request would break the next.
    "thread",
    "previous_message_id",
    "cached_content",
    "mcp_servers",
    "built_in_tools",
    "web_search_options",
)


def can_force(dialect: Dialect, chat_model: str, parameters: Mapping[str, Any]) -> bool:
    """False where forcing is known to fail, or where our view of the request is incomplete."""
    if any(map(parameters.get, _HIDDEN_STATE + dialect.refuses)):
        return False
    if parameters.get("background"):  # A queued request is refused too late for a resend.
        return False
    if _ALWAYS_REFUSES.search(chat_model):
        return False
    if dialect in (ANTHROPIC, BEDROCK) or _REFUSES_WHILE_THINKING.search(chat_model):
        thinking = asks_for_thinking(parameters)
        return not (_THINKS_BY_DEFAULT.search(chat_model) if thinking is None else thinking)
    return True


def asks_for_thinking(parameters: object) -> bool | None:
    """Whether the request switches thinking on or off; `None` if it does not say."""
    switch = get(parameters, *_THINKING)
    if isinstance(switch, Mapping):
        switch = get(switch, "type", "enabled", "effort", "max_tokens")
    if switch is not None:
        return bool(switch) and switch not in ("disabled", "none")
    nested = (asks_for_thinking(inner) for name in _NESTED if (inner := get(parameters, name)))
    return next((answer for answer in nested if answer is not None), None)


def by_ancestry(dialects: Mapping[str, Dialect]) -> Callable[[type], Dialect | None]:
    """Look a class up by its nearest known ancestor, each named as `package.Class`."""

    @lru_cache(maxsize=256)
    def dialect_of(model_class: type) -> Dialect | None:
        for ancestor in model_class.__mro__:
            for name, dialect in dialects.items():
                package, _, class_name = name.rpartition(".")
                in_package = f"{ancestor.__module__}.".startswith(f"{package}.")
                if in_package and ancestor.__name__ == class_name:
                    return dialect
        return None

    return dialect_of
