"""The one chat client, with a module for each kind of chat model.

Each has `connect(name, root, key, key_setting)` and `route(name, root)`.
"""

from importlib import import_module
from typing import Any

from runnerup.models.chat.clients import ollama
from runnerup.models.chat.clients.common import Client
from runnerup.settings.model_kinds import ModelSpec

_MODULES = {"chat": "completions", "anthropic": "anthropic", "litellm": "litellm"}


def _module_of(model: ModelSpec) -> Any:
    return import_module(f"{__name__}.{_MODULES[model.kind]}")


def connect(
    model: ModelSpec,
    root: str | None,
    key: str | None,
    key_setting: str,
    *,
    context_tokens: int | None = None,
) -> Client:
    """`root` and `key` are what the user gave runnerup. Without them, the provider's own count."""
    client: Client = _module_of(model).connect(model.name, root, key, key_setting)
    if client.provider == ollama.PROVIDER:
        return ollama.WithinContext(client, context_tokens or ollama.context_tokens())
    return client


def route(model: ModelSpec, root: str | None) -> str:
    """Where text goes, in words that hold no secret."""
    return str(_module_of(model).route(model.name, root))
