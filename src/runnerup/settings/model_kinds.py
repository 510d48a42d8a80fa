"""The one registry of decision model kinds.

A kind's module is imported only when needed. It has `load(settings)`, and `destination(settings)`,
which says in words where the conversation goes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Kind:
    module: str
    """Under `runnerup.models`."""
    spelling: str
    name_pattern: str = r"(?s).+"
    name_is_path: bool = False
    is_hosted: bool = True
    """It is a server, reached with `RUNNERUP_BASE_URL` and `RUNNERUP_API_KEY`."""
    concurrency: int = 256
    system: str = ""
    """`decision.system` on the span, where that is not the kind's own name."""
    slow_to_load: bool = False
    timeout: float = 2.0
    """The default of `RUNNERUP_TIMEOUT`."""


def _chat(spelling: str, *, slow_to_load: bool = False) -> Kind:
    return Kind("chat", spelling, concurrency=32, slow_to_load=slow_to_load, timeout=15.0)


KINDS: Mapping[str, Kind] = {
    "local": Kind(
        "local",
        "local, local:PATH",
        r"(?s).*",
        name_is_path=True,
        is_hosted=False,
        concurrency=1,
        system="runnerup",
        slow_to_load=True,
    ),
    "openai": Kind("hosted.openai", "openai:NAME"),
    "typesafe": Kind("hosted.typesafe", "typesafe:NAME"),
    "google": Kind("hosted.google", "google:NAME"),
    "chat": _chat("chat:NAME"),
    "anthropic": _chat("anthropic:NAME"),
    "litellm": _chat("litellm:NAME", slow_to_load=True),
    "python": Kind(
        "python",
        "python:module:object",
        r"[\w.]+:[\w.]+",
        is_hosted=False,
        concurrency=32,
        slow_to_load=True,
    ),
}


@dataclass(frozen=True, slots=True)
class ModelSpec:
    """`RUNNERUP_MODEL`, split at its first colon."""

    kind: str
    name: str = ""

    @property
    def is_hosted(self) -> bool:
        return KINDS[self.kind].is_hosted

    @property
    def is_chat(self) -> bool:
        return KINDS[self.kind].module == "chat"

    @property
    def key_owner(self) -> str:
        """Models with different owners must not be sent each other's keys."""
        return str(self).partition("/")[0] if self.kind == "litellm" else self.kind

    @property
    def path(self) -> str:
        """The fitted file that it names, if any."""
        return self.name if KINDS[self.kind].name_is_path else ""

    @property
    def shown_name(self) -> str:
        """For spans, which must not give a folder away."""
        return f"{self.kind}:{Path(self.path).name}" if self.path else self.name or self.kind

    def __str__(self) -> str:
        return f"{self.kind}:{self.name}" if self.name else self.kind


LOCAL = ModelSpec("local")
