"""The wrappers around a framework's tools, in which a write waits for its review."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any

from runnerup.runtime import engine, scope
from runnerup.runtime.adapter import Call, Method
from runnerup.runtime.holder import Holder, HoldPoint, Lookout
from runnerup.runtime.holds import Hold, Holds, seconds_left
from runnerup.runtime.intercept.patching import Patch
from runnerup.runtime.intercept.reviewing import holders
from runnerup.runtime.intercept.wrappers import as_function
from runnerup.support.diagnostics import Guard

_HOLDING = Guard("holding a write")


def _holds_in_force() -> Holds | None:
    active = engine.active
    if active is None or not active.holds or scope.is_off(active.settings):
        return None
    return active.holds


def _call_of(target: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call:
    return Call(args[0], args[1:], kwargs) if "." in target else Call(None, args, kwargs)


def _wrap_tool(original: Any, holder: Holder, point: HoldPoint) -> Method:
    """The tool is called outside every guard, and in one place, so it runs once or not at all."""
    holders[holder.framework] = holder
    function = as_function(original) if "." in point.target else original

    def claim(holds: Holds, run: Any) -> Hold | None:
        return holds.claim(run, holder.invocation()) if run else None

    def run_tool(*args: Any, **kwargs: Any) -> Any:
        if holds := _holds_in_force():
            with _HOLDING:
                call = _call_of(point.target, args, kwargs)
                if hold := claim(holds, point.read(call)):
                    if review := hold.review:
                        review[1].wait(seconds_left(review[1]))
                        holds.rule(hold)
                    if hold.objection:
                        return point.refuse(call, hold.objection)
        return function(*args, **kwargs)

    async def run_async_tool(*args: Any, **kwargs: Any) -> Any:
        if holds := _holds_in_force():
            with _HOLDING:
                call = _call_of(point.target, args, kwargs)
                run = point.read(call)
                if hold := claim(holds, await run if inspect.isawaitable(run) else run):
                    if review := hold.review:
                        await review[1].wait_async(seconds_left(review[1]))
                        holds.rule(hold)
                    if hold.objection:
                        return point.refuse(call, hold.objection)
        return await function(*args, **kwargs)

    return run_async_tool if inspect.iscoroutinefunction(original) else run_tool


def _wrap_lookout(original: Any, lookout: Lookout) -> Method:
    function = as_function(original) if "." in lookout.target else original

    def look(*args: Any, **kwargs: Any) -> Any:
        if holds := _holds_in_force():
            with _HOLDING:
                for run in lookout.read(_call_of(lookout.target, args, kwargs)):
                    holds.exempt(run)
        return function(*args, **kwargs)

    return look


def patches_of_holder(holder: Holder) -> Iterator[Patch]:
    for point in holder.points:
        make = partial(_wrap_tool, holder=holder, point=point)
        yield Patch(point.module, point.target, make, optional=True)
    for lookout in holder.lookouts:
        make = partial(_wrap_lookout, lookout=lookout)
        yield Patch(lookout.module, lookout.target, make, optional=True)
