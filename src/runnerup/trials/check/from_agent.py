"""A check of the user's own code against a baseline."""

from __future__ import annotations

import json
import random
import unicodedata
from collections.abc import Sequence

from runnerup.formats.fields import encodable
from runnerup.records.experiment_results import Result, Task
from runnerup.records.labels.matching import tools_named
from runnerup.records.labels.reading import Label
from runnerup.selection import UsageError
from runnerup.support.frontend import Frontend
from runnerup.support.words import clip, count_of
from runnerup.trials.check import setups
from runnerup.trials.check.baseline import Baseline
from runnerup.trials.check.comparing import BASELINE_RUNS, Case, compare
from runnerup.trials.check.findings import Findings
from runnerup.trials.runner.choices import AND, TOOL, Ending
from runnerup.trials.runner.pool import WorkerPool

_FAILURES_IN_A_ROW = 5
_RUNS_BEFORE_A_CHOICE = 5
_NEVER_ASKED = (
    "the agent made no chat call that offers tools, through a framework or SDK that runnerup "
    "supports, in its own process. If it made one another way, its tools have run"
)


def _key(message: str) -> str:
    """The same whichever system or editor saved the cases."""
    return " ".join(unicodedata.normalize("NFC", encodable(message)).split())


class Agent:
    """The first choices of the agent that these workers run."""

    def __init__(self, workers: WorkerPool, labels: Sequence[Label], frontend: Frontend) -> None:
        self._workers, self._frontend = workers, frontend
        self._labels: dict[str, Label] = {}
        for label in sorted(labels, key=lambda label: not label.expected):
            self._labels.setdefault(_key(label.message), label)
        self._setups: dict[str, dict[str, str]] = {}
        self._unasked = self._failures = 0

    def record(self) -> Baseline:
        cases = [Case(message, []) for message in self._labels]
        self._frontend.tell(f"Running {count_of(len(cases), 'case')} {BASELINE_RUNS} times each.")
        self._run(cases)
        self._label(cases, {})  # A wrong name is better found now.
        self._run(cases * (BASELINE_RUNS - 1))
        return Baseline(self._setup, {case.message: case.after for case in cases})

    def check(self, baseline: Baseline) -> Findings:
        before = {_key(message): runs for message, runs in baseline.choices.items()}
        cases = [Case(message, before[message]) for message in self._labels if message in before]
        if not cases:
            raise UsageError("the baseline has none of these cases; write it anew with --update")
        self._run(cases)
        self._label(cases, baseline.setup)
        return Findings(
            compare(cases, self._run),
            setups.changes(baseline.setup, self._setup),
            added=sorted(self._labels.keys() - before),
            removed=sorted(before.keys() - self._labels),
        )

    @property
    def _setup(self) -> setups.Setup:
        return setups.merged(self._setups.values())

    def _label(self, cases: Sequence[Case], earlier: setups.Setup) -> None:
        tools = {part.removeprefix(TOOL) for part in earlier | self._setup if part.startswith(TOOL)}
        tools |= {name for case in cases for c in case.before + case.after for name in c.split(AND)}
        for case in cases:
            label = self._labels[case.message]
            case.expected = tools_named(label, tools) if label.expected else ()

    def _run(self, cases: Sequence[Case]) -> None:
        """Add a run to each. One that fails is tried once more."""
        # Shuffled, so that the first few are not all small talk.
        order = random.Random(0).sample(list(enumerate(cases)), len(cases))
        left = {Task(self._labels[case.message].message, 0, "", n): case for n, case in order}
        failed: set[Task] = set()
        with self._frontend.progress("Running", len(left)) as advance:

            def save(result: Result) -> None:
                ending = _ending_of(result)
                if ending.kind == "failed":
                    self._note_failure(left[result.task], ending, is_second=result.task in failed)
                    failed.add(result.task)
                else:
                    self._keep(left.pop(result.task), ending)
                    advance(1)

            while left:
                self._workers.run(left, save)
        if not self._setups:
            raise UsageError(_NEVER_ASKED)

    def _note_failure(self, case: Case, ending: Ending, *, is_second: bool) -> None:
        self._failures += 1
        if is_second or self._failures >= _FAILURES_IN_A_ROW:
            raise UsageError(
                f'no verdict: the run on "{clip(case.message, 60)}" failed: {ending.text}'
            )

    def _keep(self, case: Case, ending: Ending) -> None:
        if ending.kind == "refused":
            raise UsageError(
                f"a request was not sent, since the provider itself would run {ending.text}, and "
                "a check must run no tool; leave that out of the agent that you check"
            )
        if ending.kind == "fixed":
            self._frontend.warn(
                f"a request named {ending.text} itself. Its run ended there, since that tool "
                "would have run next, so any later choice is not checked."
            )
        if ending.setup:
            self._setups.setdefault(case.message, ending.setup)
        self._unasked += not self._setups
        if self._unasked >= _RUNS_BEFORE_A_CHOICE and not self._setups:
            raise UsageError(_NEVER_ASKED)
        self._failures = 0
        case.after.append(ending.text)


def _ending_of(result: Result) -> Ending:
    if result.reply:
        return Ending(*json.loads(result.reply))
    return Ending("failed", result.error or "the agent's process ended")
