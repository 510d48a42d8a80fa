"""What holds for the current thread or task: overridden settings, and who owns the chat call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from opentelemetry import context

from runnerup.settings import Settings

call_owner: ContextVar[Any] = ContextVar("runnerup_call_owner", default=False)
"""An outer layer owns this chat call, so the layers below it pass it on. The value is `True`,
or that layer's exchange if it wants the SDK below it to carry out the mode."""

expects_a_call: ContextVar[bool] = ContextVar("runnerup_expects_a_call", default=False)
"""The caller raises on a text reply, so "no tool" is not forced."""

Override = Mapping[str, Any]

overrides: ContextVar[tuple[Override, ...]] = ContextVar("runnerup_overrides", default=())
"""Those in force, outermost first."""


class set_flag:  # Named as a function, like `contextlib.suppress`.
    """Sets a flag for a block. Never hold one across a `yield`: the consumer would see it."""

    __slots__ = ("_flag", "_token", "_value")

    def __init__(self, flag: ContextVar[Any], value: object = True) -> None:
        self._value = value
        self._flag = flag

    def __enter__(self) -> None:
        self._token = self._flag.set(self._value)

    def __exit__(self, *_: object) -> None:
        try:  # noqa: SIM105 (this runs for every chunk, and `suppress` costs more)
            self._flag.reset(self._token)
        except ValueError:
            pass  # The garbage collector closed a suspended coroutine from another context.


def in_force(settings: Settings) -> Settings:
    if not (layers := overrides.get()):
        return settings
    values: dict[str, Any] = {}
    when_key_was_set: Override = {}
    for layer in layers:
        values |= layer
        if "api_key" in layer:
            when_key_was_set = values.copy()
    model = when_key_was_set.get("model", settings.model)
    if (
        model.is_hosted
        and not when_key_was_set.get("base_url", settings.base_url)
        and (values.get("model") or model).key_owner != model.key_owner
    ):
        values["api_key"] = None  # One provider's key must not go to another.
    return replace(settings, **values)


def is_off(settings: Settings) -> bool:
    mode = settings.mode
    for layer in overrides.get():
        mode = layer.get("mode", mode)
    return mode == "off"


def is_suppressed(current: context.Context) -> bool:
    return bool(current.get(context._SUPPRESS_INSTRUMENTATION_KEY))


@contextmanager
def own_work() -> Iterator[None]:
    """Around our decision and judge calls: neither we nor any other instrumentor traces them."""
    token = context.attach(context.set_value(context._SUPPRESS_INSTRUMENTATION_KEY, True))
    try:
        with set_flag(call_owner):
            yield
    finally:
        context.detach(token)
