"""Runs a decision model or reviewer in the background: loading, deadline, breaker, overload."""

from __future__ import annotations

# The loader's imports need this module, which cannot be imported once the interpreter is exiting.
import concurrent.futures.thread  # noqa: F401
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Generic, TypeVar

from runnerup import models
from runnerup.models.answers import raised, too_slow
from runnerup.runtime.deciding import preloading
from runnerup.runtime.deciding.breaker import Breaker
from runnerup.runtime.deciding.pending import Answer, Pending, Question, Result
from runnerup.runtime.deciding.pool import Pool
from runnerup.runtime.deciding.roles import Role
from runnerup.runtime.limits import Limits
from runnerup.selection import DecisionError, Outcome
from runnerup.settings.model_kinds import LOCAL
from runnerup.support.diagnostics import warn
from runnerup.support.forking import ForkGuard
from runnerup.support.greenlets import on_a_real_thread

T = TypeVar("T")

_LONGEST_QUEUE_SECONDS = 10.0
_POLL_SECONDS = 0.05
# These follow from a failure that has had its own warning, or are no fault at all.
_NOT_WARNED_OF = (Outcome.REFUSAL, Outcome.CIRCUIT_OPEN)


class Decider(Generic[Question, Result]):
    """Callers' threads ask, the pool's threads run the model, and the recorder awaits answers."""

    def __init__(self, role: Role[Question, Result], limits: Limits) -> None:
        self._limits = limits
        self.info = models.describe(role.model)
        self._role = role
        self._pool = Pool(self.info.concurrency, limits.max_waiting)
        self._breaker = Breaker(limits.clock)
        self._loading = ForkGuard(limits.usual_load_seconds)
        self._settle_lock = threading.Lock()
        self._last_behind_loading: Pending[Question, Result] | None = None
        self._loaded: Any = None
        """The model, or the `DecisionError` of loading it."""
        self._loaded_at = time.monotonic()
        self._tried_loading_at = limits.clock()
        self._first_asked_at: float | None = None
        self.is_preloading = False

    @property
    def identity(self) -> str:
        return getattr(self._loaded, "identity", self.info.name)

    def ask(self, question: Question, timeout: float, *, urgent: bool) -> Pending[Question, Result]:
        """Start a decision and return at once."""
        loaded = self._loaded
        if self._first_asked_at is None:
            self._first_asked_at = self._limits.clock()
        met_loading = loaded is None and self.info.slow_to_load
        pending: Pending[Question, Result] = Pending(question, timeout, met_loading=met_loading)
        ahead = self._last_behind_loading
        if ahead and ahead.started_at is None and ahead.answer is None:
            pending.is_behind_loading = True  # The queue that built up is still being worked off.
        self._last_behind_loading = pending if pending.is_behind_loading else None
        if isinstance(loaded, DecisionError):
            self._settle(pending, loaded)
            now = self._limits.clock()
            if now > self._tried_loading_at + self._limits.reload_seconds:
                self._tried_loading_at = now
                self._pool.submit(self._reload, urgent=False)
        elif not self._breaker.allows():
            paused = "the decision model is paused after repeated failures or at its own request"
            self._settle(pending, DecisionError(paused, outcome=Outcome.CIRCUIT_OPEN))
        elif not self._pool.submit(partial(self._run, pending), urgent=urgent):
            self._settle(pending, _overloaded())
        return pending

    def gate_seconds(self, pending: Pending[Question, Result]) -> float:
        """How much longer a gate may wait. A download that drags on must not slow every call."""
        waited = time.monotonic() - pending.asked_at
        if pending.met_loading and self._first_asked_at is not None:
            loading = self._limits.clock() - self._first_asked_at
            waited = max(waited, loading - self._limits.usual_load_seconds)
        return pending.timeout - waited

    def answer(self, pending: Pending[Question, Result]) -> Answer[Result]:
        """Wait for the answer. Loading does not count against its deadline."""
        while pending.answer is None:
            left = self._seconds_left(pending)
            if left <= 0:
                self.expire(pending)
            else:
                pending.wait(min(left, _POLL_SECONDS))
        return pending.answer

    def expire(self, pending: Pending[Question, Result]) -> None:
        """Give up on a decision that has no answer yet."""
        if pending.started_at is not None:
            self._settle(pending, too_slow(), overdue=max(0.0, -self._seconds_left(pending)))
        elif self._loaded is None:
            unloaded = "the decision model had not finished loading"
            self._settle(pending, DecisionError(unloaded, outcome=Outcome.TIMEOUT))
        else:
            self._settle(pending, _overloaded())

    def _seconds_left(self, pending: Pending[Question, Result]) -> float:
        if pending.started_at is not None:
            return pending.started_at + pending.timeout - time.monotonic()
        if self._loaded is None:
            return _POLL_SECONDS
        return max(pending.asked_at, self._loaded_at) + _LONGEST_QUEUE_SECONDS - time.monotonic()

    def _run(self, pending: Pending[Question, Result]) -> None:
        model = self.load()
        if isinstance(model, DecisionError):
            self._settle(pending, model)
        elif (question := pending.question) is None:
            self._settle(pending, _overloaded())
        else:
            pending.started_at = time.monotonic()
            result: Result | DecisionError
            try:
                result = self._work(partial(self._role.ask, model, question, pending.timeout))
            except BaseException as error:  # Signals go to the main thread: the model raised this.
                result = _failure(error, "the decision model")
            if time.monotonic() > pending.started_at + pending.timeout:
                self.expire(pending)
            self._settle(pending, result)

    def _work(self, work: Callable[[], T]) -> T:
        # Other kinds may hold gevent's sockets, which cannot move between threads.
        return on_a_real_thread(work) if self._role.model.kind == LOCAL.kind else work()

    def preload(self) -> None:
        """Start to load the model, and return at once."""
        self.is_preloading = True
        preloading.in_background(self._preload)

    def _preload(self) -> None:
        """A failure is not kept: the user's model may be one that the program has yet to define."""
        with self._loading:
            if self._loaded is None and not isinstance(loaded := self._load(), DecisionError):
                self._loaded = loaded
            self.is_preloading = False

    def load(self) -> Any:
        """Wait until the model has loaded, or has failed to."""
        if self._loaded is None:
            with self._loading:
                if self._loaded is None:
                    self._loaded = self._load()
        return self._loaded

    def _reload(self) -> None:
        """Until it works, the old failure stands, so that no chat call waits for the attempt."""
        with self._loading:
            if isinstance(self._loaded, DecisionError):
                self._loaded = self._load()

    def _load(self) -> Any:
        try:
            model = self._work(self._role.load)
            self.info = replace(self.info, provider=getattr(model, "provider", self.info.provider))
            return model
        except BaseException as error:
            return _failure(error, "loading the decision model")
        finally:
            self._loaded_at, self._tried_loading_at = time.monotonic(), self._limits.clock()

    def _settle(
        self,
        pending: Pending[Question, Result],
        result: Result | DecisionError,
        overdue: float = 0.0,
    ) -> None:
        """The first answer stands, be it the model's or a timeout."""
        failure = None
        if isinstance(result, DecisionError):
            result = failure = self._explained(result)
        # Before the answer, since a program that waits only for that may then end.
        if failure and pending.answer is None and failure.outcome not in _NOT_WARNED_OF:
            role = self._role
            warn(f"{role.name} {failure.error_type}", f"{failure}. {role.after_a_failure}.")
        with self._settle_lock:
            if pending.answer is not None:
                return
            # The breaker hears first, so that the call after this one already meets it.
            if failure is None or failure.outcome is Outcome.REFUSAL:
                self._breaker.succeeded()
            elif pending.started_at is not None:
                self._breaker.failed(failure.retry_after)
            pending.settle(Answer(result, time.time_ns() - int(overdue * 1e9)))

    def _explained(self, error: DecisionError) -> DecisionError:
        return DecisionError(
            self._role.explain(error),
            outcome=error.outcome,
            error_type=error.error_type,
            retry_after=error.retry_after,
        )


def _overloaded() -> DecisionError:
    busy = "more decisions are waiting than the model can take; lower RUNNERUP_SAMPLE_RATE"
    return DecisionError(busy, outcome=Outcome.OVERLOADED)


def _failure(error: BaseException, activity: str) -> DecisionError:
    if isinstance(error, DecisionError):
        error.__context__ = error.__cause__ = None
        return error.with_traceback(None)  # Its frames hold the conversation.
    return raised(error, activity)
