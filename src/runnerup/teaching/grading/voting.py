"""Collecting the judge's votes."""

from runnerup.models.chat.clients.common import Prompt
from runnerup.records.grades import Grade, Vote
from runnerup.support.frontend import Frontend
from runnerup.support.words import count_of
from runnerup.teaching.asking.batch import Batch
from runnerup.teaching.grading.judge import VOTES, Judge, read_vote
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

    def keep(run: tuple[Grade, Prompt], vote: Vote) -> None:
        run[0].votes.append(vote)
        store.save(run[0])

    tasks = [(run, VOTES - len(run[0].votes)) for run in plan.to_judge]
    if prompts := [prompt for (_, prompt), times in tasks for _ in range(times)]:
        frontend.tell(judge.chat.notice("runs' text", prompts))
    with frontend.progress("Judging", len(prompts)) as advance:
        batch = Batch(lambda run: read_vote(judge.chat.ask(run[1]).text), keep, advance)
        batch.run(tasks, concurrency)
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
