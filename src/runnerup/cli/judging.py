"""Collecting the judge's votes with a notice and a progress bar, for `grade` and `experiment`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from runnerup.cli.terminal import progress, say

if TYPE_CHECKING:
    from runnerup.analysis.grading import Plan, Store
    from runnerup.analysis.judge import Judge


def collect_votes(
    plan: Plan, judge: Judge, store: Store, concurrency: int, warnings: list[str]
) -> bool:
    """Returns whether any run is left without its votes."""
    from runnerup.analysis.grading import CAPTURE_HINT, Voting
    from runnerup.analysis.words import count_of

    if plan.votes:
        calls = count_of(plan.votes, "call")
        say(f"Sending runs' text to {judge.model} at {judge.host}, in {calls}.", stderr=True)
    with progress("Judging", plan.votes) as advance:
        voting = Voting(plan, judge, store, advance)
        voting.run(min(concurrency, len(plan.to_judge)))
    if plan.without_content:
        skipped = count_of(plan.without_content, "run")
        warnings.append(f"The judge skipped {skipped} with no text or no reply; {CAPTURE_HINT}.")
    if voting.failures:
        failed = count_of(len(voting.failures), "run")
        warnings.append(f"For {failed}, {voting.failures[0]}. Run this again to retry.")
    return bool(voting.failures)
