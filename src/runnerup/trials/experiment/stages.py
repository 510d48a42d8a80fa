"""An experiment's stages: read the cases, run what is not yet saved, and judge the runs."""

from pathlib import Path

from runnerup.records.experiment_results import Result, ResultsFile, Task
from runnerup.records.files.text import Decoder
from runnerup.records.grades import GradeFile
from runnerup.records.labels.reading import read_cases
from runnerup.records.traces.phoenix import Phoenix
from runnerup.records.traces.sources import PHOENIX
from runnerup.selection import UsageError
from runnerup.support.frontend import Frontend
from runnerup.support.words import count_of
from runnerup.teaching.grading.judge import Judge
from runnerup.teaching.grading.planning import plan_grading
from runnerup.teaching.grading.voting import collect_votes
from runnerup.trials.experiment.datasets import Dataset, read_dataset, upload_cases
from runnerup.trials.experiment.plan import Case, cases_of
from runnerup.trials.experiment.scores import Score, add_grades
from runnerup.trials.runner.pool import WorkerPool

_FAILURES_SHOWN = 3


def read_cases_from(
    source: str, decoder: Decoder, *, to_phoenix: bool
) -> tuple[list[Case], tuple[Phoenix, Dataset] | None]:
    """Phoenix is met before the first run, so that a wrong address costs nothing."""
    if source.startswith(PHOENIX):
        phoenix = Phoenix()
        dataset = read_dataset(phoenix, source.removeprefix(PHOENIX))
        return dataset.cases, (phoenix, dataset) if to_phoenix else None
    cases = cases_of(read_cases(source, decoder))
    if not to_phoenix:
        return cases, None
    phoenix = Phoenix()
    return cases, (phoenix, upload_cases(phoenix, source, cases))


def run_missing(
    workers: WorkerPool, tasks: list[Task], saved: ResultsFile, frontend: Frontend, *, reuse: bool
) -> None:
    left = [task for task in tasks if task not in saved.results]
    if saved.earlier_runs:
        frontend.tell(f"The earlier runs are now in {saved.earlier_runs}.")
    if done := len(tasks) - len(left):
        found = f"{done:,} of {count_of(len(tasks), 'run')} are already in {saved.path}"
        if not reuse:  # A prompt in a file or a database may have changed, unseen.
            raise UsageError(
                f"{found}. If the agent and its prompts are unchanged, add --reuse to keep them; "
                "or add --restart to run everything again"
            )
        frontend.tell(f"{found}, and are not run again.")
    if not left:
        return
    culprit = "the force arm" if any(task.arm == "force" for task in left) else "forcing"
    frontend.warn(
        f"Calling {workers.agent} {count_of(len(left), 'time')}. Its tools will really run, "
        f"and {culprit} calls them even on a wrong pick. A tool that writes is forced only "
        f"if RUNNERUP_ALLOW_FORCE names it. Runs are saved in {saved.path}.",
    )
    failures: set[str] = set()
    with frontend.progress("Running", len(tasks)) as advance:

        def save(result: Result) -> None:
            saved.save(result)
            advance(1)
            if result.error and result.error not in failures and len(failures) < _FAILURES_SHOWN:
                failures.add(result.error)
                frontend.warn(f"a run failed, and the rest go on: {result.error}")

        advance(done)
        workers.run(left, save)


def judge_runs(
    scores: list[Score],
    judge: Judge,
    results: Path,
    concurrency: int,
    frontend: Frontend,
    warnings: list[str],
) -> bool:
    """Returns whether any run is left without its votes."""
    runs = [score.rows for score in scores if score.rows and not score.failed]
    if not runs:
        return False
    with GradeFile(f"{results}.grades") as store:
        plan = plan_grading(runs, {}, store.grades, judge)
        incomplete = collect_votes(plan, judge, store, concurrency, frontend, warnings)
    add_grades(scores, plan.grades)
    return incomplete
