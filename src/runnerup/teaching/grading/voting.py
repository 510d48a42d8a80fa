"""Collecting the judge's votes."""

from runnerup.records.grades import Grade, Vote
from runnerup.support.frontend import Frontend
from runnerup.support.words import count_of
from runnerup.teaching.asking.batch import Batch
from runnerup.teaching.grading.judge import VOTES, Judge
from runnerup.teaching.grading.planning import CAPTURE_HINT, Plan, Store


def collect_votes(
    plan: Plan,
    judge: Judge,
    store: Store,
    concurrency: int,
    frontend: Frontend,
    warnings: list[str],
) -> bool:
    """Returns whether any run is left without its votes."""

    def keep(run: tuple[Grade, str], vote: Vote) -> None:
        run[0].votes.append(vote)
        store.save(run[0])

    if plan.votes:
        calls = count_of(plan.votes, "call")
        frontend.tell(f"Sending runs' text to {judge.model} at {judge.chat.route}, in {calls}.")
    with frontend.progress("Judging", plan.votes) as advance:
        batch = Batch(lambda run: judge.vote(run[1]), keep, advance)
        batch.run([(run, VOTES - len(run[0].votes)) for run in plan.to_judge], concurrency)
    has_voted = any(grade.votes and grade.judge_model == judge.model for grade in plan.grades)
    if batch.failures and not has_voted:
        raise batch.failures[0]
    if plan.without_content:
        skipped = count_of(plan.without_content, "run")
        warnings.append(f"The judge skipped {skipped} with no text or no reply; {CAPTURE_HINT}.")
    if batch.failures:
        failed = count_of(len(batch.failures), "run")
        warnings.append(f"For {failed}, {batch.failures[0]}. Run this again to retry.")
    return bool(batch.failures)
