"""Runs one decision model in the background: loading, deadline, breaker and overload."""

from __future__ import annotations

# The loader's imports need this module, which cannot be imported once the interpreter is exiting.
import concurrent.futures.thread  # noqa: F401
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from runnerup import models
from runnerup.diagnostics import warn
from runnerup.models.answers import checked
from runnerup.runtime.breaker import Breaker
from runnerup.runtime.pool import Pool
from runnerup.selection import Decision, DecisionError, Outcome, Step
from runnerup.settings import Settings

_MAX_WAITING = 1024
_LONGEST_QUEUE_SECONDS = 10.0
_RELOAD_SECONDS = 60.0
_POLL_SECONDS = 0.05


class Answer(NamedTuple):
    result: Decision | DecisionError
    end_ns: int


class Pending:
    """A decision on its way. The first answer stands, be it the model's or a timeout."""

    __slots__ = ("asked_at", "future", "met_loading", "started_at", "timeout")

    def __init__(self, timeout: float, *, met_loading: bool) -> None:
        self.future: Future[Answer] = Future()
        self.timeout = timeout
        self.met_loading = met_loading
        self.asked_at = time.monotonic()
        self.started_at: float | None = None


class Decider:
    def __init__(self, settings: Settings) -> None:
        self.info = models.describe(settings.model)
        self._settings = settings
        self._pool = Pool(self.info.concurrency, _MAX_WAITING)
        self._breaker = Breaker()
        self._load_lock = threading.Lock()
        self._settle_lock = threading.Lock()
        self._loaded: models.Model | DecisionError | None = None
        self._loaded_at = 0.0

    @property
    def identity(self) -> str:
        return getattr(self._loaded, "identity", self.info.name)

    def ask(self, step: Step, timeout: float, *, urgent: bool) -> Pending:
        """Start a decision and return at once."""
        pending = Pending(timeout, met_loading=self._loaded is None and self.info.slow_to_load)
        if not self._breaker.allows():
            paused = "the decision model is paused after repeated failures or at its own request"
            self._settle(pending, DecisionError(paused, outcome=Outcome.CIRCUIT_OPEN))
        elif not self._pool.submit(partial(self._run, step, pending), urgent=urgent):
            self.expire(pending)
        return pending

    def answer(self, pending: Pending) -> Answer:
        """Wait for the answer. Loading does not count against its deadline."""
        while not pending.future.done():
            left = self._seconds_left(pending)
            if left <= 0:
                self.expire(pending)
            else:
                with suppress(TimeoutError):
                    pending.future.result(min(left, _POLL_SECONDS))
        return pending.future.result()

    def expire(self, pending: Pending) -> None:
        """Give up on a decision that has no answer yet."""
        if pending.started_at is not None:
            late = f"no decision within RUNNERUP_TIMEOUT ({pending.timeout:g} s)"
            overdue = max(0.0, -self._seconds_left(pending))
            self._settle(pending, DecisionError(late, outcome=Outcome.TIMEOUT), overdue)
        elif self._loaded is None:
            unloaded = "the decision model had not finished loading"
            self._settle(pending, DecisionError(unloaded, outcome=Outcome.TIMEOUT))
        else:
            busy = "more decisions are waiting than the model can take; lower RUNNERUP_SAMPLE_RATE"
            self._settle(pending, DecisionError(busy, outcome=Outcome.OVERLOADED))

    def _seconds_left(self, pending: Pending) -> float:
        if pending.started_at is not None:
            return pending.started_at + pending.timeout - time.monotonic()
        if self._loaded is None:
            return _POLL_SECONDS
        return max(pending.asked_at, self._loaded_at) + _LONGEST_QUEUE_SECONDS - time.monotonic()

    def _run(self, step: Step, pending: Pending) -> None:
        model = self._model()
        if isinstance(model, DecisionError):
            self._settle(pending, model)
        elif not pending.future.done():
            pending.started_at = time.monotonic()
            deadline = pending.started_at + pending.timeout
            result: Decision | DecisionError
            try:
                result = checked(model.decide(step, deadline), step)
            except Exception as error:
                result = _failure(error, "the decision model")
            if time.monotonic() > deadline:
                self.expire(pending)
            self._settle(pending, result)

    def _model(self) -> models.Model | DecisionError:
        with self._load_lock:
            failed = isinstance(self._loaded, DecisionError)
            if failed and time.monotonic() > self._loaded_at + _RELOAD_SECONDS:
                self._loaded = None
            if self._loaded is None:
                loaded: models.Model | DecisionError
                try:
                    loaded = models.load(self._settings)
                except Exception as error:
                    loaded = _failure(error, "loading the decision model")
                self._loaded_at, self._loaded = time.monotonic(), loaded
            return self._loaded

    def _settle(
        self, pending: Pending, result: Decision | DecisionError, overdue: float = 0.0
    ) -> None:
        failure = result if isinstance(result, DecisionError) else None
        with self._settle_lock:
            if pending.future.done():
                return
            # The breaker hears first, so that the call after this one already meets it.
            if failure is None or failure.outcome is Outcome.REFUSAL:
                self._breaker.succeeded()
            elif pending.started_at is not None:
                self._breaker.failed(failure.retry_after)
            pending.future.set_result(Answer(result, time.time_ns() - int(overdue * 1e9)))
        if failure and failure.outcome is not Outcome.REFUSAL:
            warn(f"decision {failure.error_type}", f"{failure}. Chat calls go on unchanged.")


def _failure(error: Exception, activity: str) -> DecisionError:
    if isinstance(error, DecisionError):
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)  # Its frames hold the conversation.
    # Another's message may quote the conversation, so only the type is kept.
    kind = type(error).__name__
    return DecisionError(f"{activity} raised {kind}", error_type=kind)
