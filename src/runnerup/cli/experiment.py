"""Run each message through your agent in three arms, and compare them.

  baseline  the chat model picks, as it does today
  force     the decision model's pick is always forced
  gate      the pick is forced at RUNNERUP_THRESHOLD or above

The agent's tools really run. Each run is saved as it ends: run the same command to resume.
"""

from __future__ import annotations

import argparse
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from runnerup.cli import options
from runnerup.cli.terminal import print_json, print_table, print_verdict, progress, say, warn

if TYPE_CHECKING:
    from runnerup.analysis.experiment.crew import Crew
    from runnerup.analysis.experiment.datasets import Dataset
    from runnerup.analysis.experiment.plan import Case, Task
    from runnerup.analysis.experiment.results import Result, ResultsFile
    from runnerup.analysis.experiment.scores import Score
    from runnerup.analysis.experiment.summary import Summary
    from runnerup.analysis.judge import Judge
    from runnerup.analysis.phoenix import Phoenix

SUMMARY = "compare an agent as shipped, always forced and gated"
EXAMPLE = "runnerup experiment cases.csv --agent app.agent:answer --html experiment.html"
_MESSAGES_SHOWN = 10
_FAILURES_SHOWN = 3
_LONGEST_TIMEOUT = 86_400


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "cases",
        metavar="CASES",
        help="CSV or JSON lines with message and expected, or phoenix:DATASET",
    )
    parser.add_argument(
        "--agent",
        required=True,
        metavar="MODULE:FUNCTION",
        help="a plain or async function that takes a message and returns the reply",
    )
    for name, default, meaning in (
        ("--repeats", 3, "runs of each message in each arm"),
        ("--concurrency", 4, "runs at once, each in a process of its own"),
    ):
        explained = f"{meaning} (default: {default})"
        parser.add_argument(
            name, type=options.positive, default=default, metavar="N", help=explained
        )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=120.0,
        metavar="SECONDS",
        help="for one run, which then counts as wrong (default: 120)",
    )
    parser.add_argument(
        "--results", metavar="FILE", help="where runs are saved (default: experiment-HASH.jsonl)"
    )
    parser.add_argument(
        "--restart", action="store_true", help="set the saved runs aside, and run everything again"
    )
    options.add_judge(parser)
    parser.add_argument(
        "--phoenix", action="store_true", help="send the cases, runs and grades to Phoenix"
    )
    parser.add_argument("--html", metavar="FILE", help="also write one self-contained page")
    options.add_json(parser)


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) <= _LONGEST_TIMEOUT:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not seconds above 0, and at most a day")


def execute(arguments: argparse.Namespace) -> int:
    from runnerup.analysis.experiment.crew import Crew
    from runnerup.analysis.experiment.display import html_page
    from runnerup.analysis.experiment.plan import schedule
    from runnerup.analysis.experiment.publishing import publish
    from runnerup.analysis.experiment.results import ResultsFile, default_path
    from runnerup.analysis.experiment.scores import score_runs
    from runnerup.analysis.experiment.summary import summarise
    from runnerup.analysis.files import refuse_overwriting, refuse_replacing_data, write_atomically

    refuse_overwriting([arguments.results, arguments.html], [arguments.cases])
    refuse_replacing_data(arguments.html)
    judge = options.judge_of(arguments)
    crew = Crew(arguments.agent, cache(lambda warning: warn([warning])))
    cases, destination = _read_cases(arguments)
    with crew:
        path = Path(arguments.results or default_path(crew.conditions))
        with ResultsFile(path, crew.conditions, restart=arguments.restart) as saved:
            _run(crew, schedule(cases, arguments.repeats), saved, arguments)
    scores = score_runs(cases, arguments.repeats, saved.results, content=judge is not None)
    warnings: list[str] = []
    incomplete = judge is not None and _grade(scores, judge, path, arguments.concurrency, warnings)
    summary = summarise(scores, crew.conditions, judge.model if judge else None)
    summary.warnings += warnings
    warn(summary.warnings)
    if not arguments.json:
        _show(summary)
    if arguments.html:
        write_atomically(arguments.html, html_page(summary))
    addresses = {}
    if destination:
        with progress("Sending to Phoenix", len(scores)) as advance:
            addresses = publish(*destination, scores, summary, advance)
    if arguments.json:
        print_json(summary.as_json() | {"results": str(path), "phoenix": addresses or None})
    else:
        say()
        for name, place in {"Runs": path, "Page": arguments.html, **addresses}.items():
            if place:
                say(f"{name}: {place}", "dim")
    return int(incomplete)


def _read_cases(arguments: argparse.Namespace) -> tuple[list[Case], tuple[Phoenix, Dataset] | None]:
    """Phoenix is met before the first run, so that a wrong address costs nothing."""
    from runnerup.analysis.experiment.datasets import read_dataset, upload_cases
    from runnerup.analysis.experiment.plan import cases_of
    from runnerup.analysis.labels import read_cases
    from runnerup.analysis.phoenix import Phoenix
    from runnerup.analysis.sources import PHOENIX

    if arguments.cases.startswith(PHOENIX):
        phoenix = Phoenix()
        dataset = read_dataset(phoenix, arguments.cases.removeprefix(PHOENIX))
        return dataset.cases, (phoenix, dataset) if arguments.phoenix else None
    cases = cases_of(read_cases(arguments.cases))
    if not arguments.phoenix:
        return cases, None
    phoenix = Phoenix()
    return cases, (phoenix, upload_cases(phoenix, arguments.cases, cases))


def _run(crew: Crew, tasks: list[Task], saved: ResultsFile, arguments: argparse.Namespace) -> None:
    from runnerup.analysis.words import count_of

    left = [task for task in tasks if task not in saved.results]
    if saved.set_aside:
        say(f"The earlier runs are now in {saved.set_aside}.", stderr=True)
    if done := len(tasks) - len(left):
        found = f"{done:,} of {count_of(len(tasks), 'run')} are already in {saved.path}"
        say(f"{found}, and are not run again. To start afresh, add --restart.", stderr=True)
    if not left:
        return
    say(
        f"Calling {arguments.agent} {count_of(len(left), 'time')}. Its tools will really run, "
        "and the force arm calls them even on a wrong pick. RUNNERUP_NEVER_FORCE names tools "
        f"that must not be forced. Runs are saved in {saved.path}.",
        "yellow",
        stderr=True,
    )
    failures: set[str] = set()
    with progress("Running", len(tasks)) as advance:

        def save(result: Result) -> None:
            saved.save(result)
            advance(1)
            if result.error and result.error not in failures and len(failures) < _FAILURES_SHOWN:
                failures.add(result.error)
                warn([f"a run failed, and the rest go on: {result.error}"])

        advance(done)
        crew.run(left, save, concurrency=arguments.concurrency, timeout=arguments.timeout)


def _grade(
    scores: list[Score], judge: Judge, results: Path, concurrency: int, warnings: list[str]
) -> bool:
    """Returns whether any run is left without its votes."""
    from runnerup.analysis.experiment.scores import add_grades
    from runnerup.analysis.grades import GradeFile
    from runnerup.analysis.grading import plan_grading
    from runnerup.cli.judging import collect_votes

    runs = [score.rows for score in scores if score.rows and not score.failed]
    if not runs:
        return False
    store = GradeFile(f"{results}.grades")
    try:
        plan = plan_grading(runs, {}, store.grades, judge)
        incomplete = collect_votes(plan, judge, store, concurrency, warnings)
    finally:
        store.close()
    add_grades(scores, plan.grades)
    return incomplete


def _show(summary: Summary) -> None:
    from runnerup.analysis.experiment import display
    from runnerup.analysis.experiment.plan import ARMS
    from runnerup.analysis.words import clip, count_of

    say(display.subject(summary), "bold")
    print_table(["", *ARMS], display.figures(summary))
    print_table(["Change (95% interval)", *ARMS[1:]], display.differences(summary))
    say()
    say(f"The arms differ on {count_of(len(summary.differing), 'message')}", "bold")
    for entry in summary.differing[:_MESSAGES_SHOWN]:
        say(f'  "{clip(entry["message"], 80)}" (expected: {entry["expected"] or "not labelled"})')
        told = (f"{arm}: {display.what_happened(runs)}" for arm, runs in entry["arms"].items())
        say(f"      {'; '.join(told)}", "dim")
    if len(summary.differing) > _MESSAGES_SHOWN:
        say(
            f"  and {len(summary.differing) - _MESSAGES_SHOWN:,} more, which --html and --json list"
        )
    say()
    print_verdict(summary.recommendation)
