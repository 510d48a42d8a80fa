"""Run each message through your agent in several arms, and compare them.

  baseline  the chat model picks, as it does today
  force     the decision model's pick is always forced
  gate      the pick is forced at RUNNERUP_THRESHOLD or above
  verify    a call that contradicts such a pick is redone (only with --arms)

The agent's tools really run. Each run is saved as it ends: to resume, add --reuse.
"""

import argparse
from functools import cache
from pathlib import Path

from runnerup.cli import options
from runnerup.cli.terminal import (
    FRONTEND,
    print_json,
    print_table,
    print_verdict,
    progress,
    say,
    warn,
)
from runnerup.records.experiment_results import ResultsFile, default_path
from runnerup.records.files.overwriting import refuse_overwriting, refuse_replacing_data
from runnerup.records.files.writing import write_atomically
from runnerup.records.labels.expected import as_text, from_json
from runnerup.support.words import clip, count_of
from runnerup.trials.experiment import display, stages
from runnerup.trials.experiment.display import html_page
from runnerup.trials.experiment.plan import DEFAULT_ARMS, arms_named, schedule
from runnerup.trials.experiment.publishing import publish
from runnerup.trials.experiment.scores import score_runs
from runnerup.trials.experiment.summary import Summary, summarise
from runnerup.trials.runner.pool import WorkerPool

EXAMPLE = "runnerup experiment cases.csv --agent app.agent:answer --html experiment.html"
_MESSAGES_SHOWN = 10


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
    parser.add_argument(
        "--arms",
        default=",".join(DEFAULT_ARMS),
        metavar="NAMES",
        help="comma-separated arms to run; the baseline always runs (default: %(default)s)",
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
        type=options.seconds,
        default=120.0,
        metavar="SECONDS",
        help="the limit for one run; a slower one counts as wrong (default: 120)",
    )
    parser.add_argument(
        "--results", metavar="FILE", help="where runs are saved (default: experiment-HASH.jsonl)"
    )
    earlier_runs = parser.add_mutually_exclusive_group()
    earlier_runs.add_argument(
        "--reuse", action="store_true", help="keep the saved runs, and make only the missing ones"
    )
    earlier_runs.add_argument(
        "--restart", action="store_true", help="set the saved runs aside, and run everything again"
    )
    options.add_encoding(parser)
    options.add_judge(parser)
    parser.add_argument(
        "--phoenix", action="store_true", help="send the cases, runs and grades to Phoenix"
    )
    parser.add_argument("--html", metavar="FILE", help="also write one self-contained page")
    options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    refuse_overwriting([arguments.results, arguments.html], [arguments.cases])
    refuse_replacing_data(arguments.html)
    arms = arms_named(arguments.arms)
    judge = options.judge_of(arguments)
    workers = WorkerPool(
        arguments.agent, arguments.concurrency, arguments.timeout, cache(FRONTEND.warn)
    )
    cases, destination = stages.read_cases_from(
        arguments.cases, options.decoder_of(arguments), to_phoenix=arguments.phoenix
    )
    with workers:
        path = Path(arguments.results or default_path(workers.conditions))
        with ResultsFile(path, workers.conditions, restart=arguments.restart) as saved:
            tasks = schedule(cases, arguments.repeats, arms)
            stages.run_missing(workers, tasks, saved, FRONTEND, reuse=arguments.reuse)
    scores = score_runs(cases, arguments.repeats, saved.results, arms, content=judge is not None)
    warnings: list[str] = []
    incomplete = judge is not None and stages.judge_runs(
        scores, judge, path, arguments.concurrency, FRONTEND, warnings
    )
    summary = summarise(scores, workers.conditions, judge.model if judge else None)
    summary.warnings += warnings
    warn(summary.warnings)
    if not arguments.json:
        _show(summary)
    if arguments.html:
        write_atomically(arguments.html, html_page(summary), private=True)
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


def _show(summary: Summary) -> None:
    say(display.subject(summary), "bold")
    print_table(["", *summary.arms], display.figures(summary))
    print_table(["Change (95% interval)", *summary.compared], display.differences(summary))
    say()
    say(f"The arms differ on {count_of(len(summary.differing), 'message')}", "bold")
    for entry in summary.differing[:_MESSAGES_SHOWN]:
        expected = as_text(from_json(entry["expected"])) or "not labelled"
        say(f'  "{clip(entry["message"], 80)}" (expected: {expected})')
        told = (f"{arm}: {display.what_happened(runs)}" for arm, runs in entry["arms"].items())
        say(f"      {'; '.join(told)}", "dim")
    if len(summary.differing) > _MESSAGES_SHOWN:
        say(
            f"  and {len(summary.differing) - _MESSAGES_SHOWN:,} more, which --html and --json list"
        )
    say()
    print_verdict(summary.recommendation)
