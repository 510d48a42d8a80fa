"""Collecting the judge's votes, several at a time."""

import threading
from collections.abc import Iterator

from runnerup.analysis.common.files import Advance
from runnerup.analysis.common.frontend import Frontend
from runnerup.analysis.common.words import count_of
from runnerup.analysis.grading.grades import Grade
from runnerup.analysis.grading.judge import VOTES, Judge, NoAnswer
from runnerup.analysis.grading.planning import CAPTURE_HINT, Plan, Store

_FAILURES_IN_A_ROW = 10


def collect_votes(
    plan: Plan,
    judge: Judge,
    store: Store,
    concurrency: int,
    frontend: Frontend,
    warnings: list[str],
) -> bool:
    """Returns whether any run is left without its votes."""
    if plan.votes:
        calls = count_of(plan.votes, "call")
        frontend.tell(f"Sending runs' text to {judge.model} at {judge.host}, in {calls}.")
    with frontend.progress("Judging", plan.votes) as advance:
        voting = Voting(plan, judge, store, advance)
        voting.run(min(concurrency, len(plan.to_judge)))
    if plan.without_content:
        skipped = count_of(plan.without_content, "run")
        warnings.append(f"The judge skipped {skipped} with no text or no reply; {CAPTURE_HINT}.")
    if voting.failures:
        failed = count_of(len(voting.failures), "run")
        warnings.append(f"For {failed}, {voting.failures[0]}. Run this again to retry.")
    return bool(voting.failures)


class Voting:
    """Collects the missing votes, and saves each as it arrives."""

    def __init__(self, plan: Plan, judge: Judge, store: Store, advance: Advance) -> None:
        self.failures: list[NoAnswer] = []
        self.cast = 0
        self._judge, self._store, self._advance = judge, store, advance
        self._waiting: Iterator[tuple[Grade, str]] = iter(plan.to_judge)
        self._lock = threading.Lock()
        self._stopped = False
        self._error: Exception | None = None
        self._in_a_row = 0

    def run(self, concurrency: int) -> None:
        # Daemons, so that Ctrl-C need not wait for a slow judge.
        workers = [threading.Thread(target=self._work, daemon=True) for _ in range(concurrency)]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join()
        finally:
            with self._lock:
                self._stopped = True
        if self._error:
            raise self._error
        if self.failures and not self.cast:
            raise self.failures[0]

    def _work(self) -> None:
        try:
            while task := self._next():
                self._complete(*task)
        except Exception as error:
            self._error = self._error or error

    def _next(self) -> tuple[Grade, str] | None:
        with self._lock:
            return None if self._stopped or self._error else next(self._waiting, None)

    def _complete(self, grade: Grade, transcript: str) -> None:
        while len(grade.votes) < VOTES and not self._error:
            try:
                vote = self._judge.vote(transcript)
            except NoAnswer as failure:
                with self._lock:
                    self.failures.append(failure)
                    self._advance(VOTES - len(grade.votes))
                    self._in_a_row += 1
                    if self._in_a_row >= _FAILURES_IN_A_ROW:
                        raise
                return
            with self._lock:
                if self._stopped:
                    return
                grade.votes.append(vote)
                self._store.save([grade])
                self.cast += 1
                self._in_a_row = 0
                self._advance(1)
