"""The user's own model: `python:module:object` names an instance, a class or a function."""

from __future__ import annotations

import asyncio
import inspect
import os
import threading
import time
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any

from runnerup.models.answers import invalid_reply, raised, too_slow
from runnerup.selection import Decision, DecisionError, Outcome, Step
from runnerup.settings import Settings
from runnerup.support.importing import NotFound, import_object

# On our threads these end only the user's code, not the program.
_FAILURES = (Exception, SystemExit, asyncio.CancelledError)
_OWN_OUTCOMES = (Outcome.REFUSAL, Outcome.TIMEOUT, Outcome.OVERLOADED)
_loops: dict[int, asyncio.AbstractEventLoop] = {}


class PythonModel:
    def __init__(self, target: Any, name: str) -> None:
        self.identity = f"python:{name}"
        try:
            instance: Any = _instance_of(target) if isinstance(target, type) else target
        except _FAILURES as error:
            raise raised(error, f"making {name} with no arguments") from error
        self._decide: Callable[[Step], Any] = getattr(instance, "decide", instance)
        if not callable(self._decide):
            raise _not_found(f"{name} is not a function, and has no decide(step) method")

    def decide(self, step: Step, deadline: float) -> Decision:
        decision = answer_of(partial(self._decide, step), deadline)
        if not isinstance(decision, Decision):
            raise invalid_reply(f"is a {type(decision).__name__}, not a runnerup.Decision")
        return decision


def answer_of(ask: Callable[[], Any], deadline: float) -> Any:
    """What the user's plain or async code returns, or a `DecisionError` that holds no text."""
    try:
        answer = ask()
        return _await(answer, deadline) if inspect.isawaitable(answer) else answer
    except DecisionError as error:
        raise _without_text(error) from error
    except _FAILURES as error:
        raise raised(error, "the decision model") from error


@cache
def _instance_of(model_class: type) -> object:
    return model_class()


def _await(awaitable: Awaitable[Any], deadline: float) -> Any:
    async def awaited() -> Any:
        try:
            return await awaitable
        except BaseException as error:
            # Left to the loop, an exit would stop it, and a late error be logged with its message.
            return error

    future = asyncio.run_coroutine_threadsafe(awaited(), _running_loop())
    try:
        result = future.result(deadline - time.monotonic())
        if isinstance(result, BaseException):
            raise result
    except TimeoutError:
        future.cancel()
        raise too_slow() from None
    return result


def _running_loop() -> asyncio.AbstractEventLoop:
    """One loop per process, because an async client cannot move from loop to loop."""
    process = os.getpid()
    if process not in _loops:
        loop = asyncio.new_event_loop()
        threading.Thread(target=loop.run_forever, name="runnerup-model", daemon=True).start()
        if _loops.setdefault(process, loop) is not loop:
            loop.call_soon_threadsafe(loop.stop)
    return _loops[process]


def _without_text(error: DecisionError) -> DecisionError:
    """The user's message may quote the conversation, so only what it means is kept."""
    outcome = Outcome(error.outcome) if error.outcome in _OWN_OUTCOMES else Outcome.ERROR
    wait = error.retry_after if isinstance(error.retry_after, int | float) else None
    return DecisionError(
        f"the decision model gave no decision ({outcome})", outcome=outcome, retry_after=wait
    )


def _not_found(problem: str) -> DecisionError:
    return DecisionError(f"{problem}; check RUNNERUP_MODEL", error_type="model_not_found")


def find(name: str) -> Any:
    module_name, _, path = name.partition(":")
    try:
        return import_object(module_name, path)
    except NotFound as missing:
        raise _not_found(str(missing)) from None
    except _FAILURES as error:
        raise raised(error, f"importing {module_name}") from error


def load(settings: Settings) -> PythonModel:
    return PythonModel(find(settings.model.name), settings.model.name)


def destination(settings: Settings) -> str:
    return f"the conversation and the tool definitions, to your own {settings.model.name}"
