"""Grade each run with a code check, an LLM judge or both, and say why runs failed.

The code check needs labels: the first tool really called must be the expected one.
The judge needs captured content. It reads each run three times, and the majority counts.
Run the same command again to resume: no vote is paid for twice.
"""

import argparse
from contextlib import closing
from typing import Any

from runnerup.cli import options
from runnerup.cli.terminal import FRONTEND, print_json, print_table, say, warn
from runnerup.records.annotations import PhoenixGrades, filter_for_failures
from runnerup.records.files.overwriting import refuse_overwriting
from runnerup.records.grades import DIAGNOSES, Grade, GradeFile
from runnerup.records.traces.runs import runs_of
from runnerup.records.traces.sources import PHOENIX
from runnerup.selection import UsageError
from runnerup.support.words import count_of
from runnerup.teaching.grading.planning import plan_grading, save_code_checks, tally
from runnerup.teaching.grading.voting import collect_votes

EXAMPLE = "runnerup grade decisions.jsonl --labels labels.csv --judge gpt-4.1-mini"
_DEFAULT_OUTPUT = "grades.jsonl"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    options.add_judge(parser)
    parser.add_argument(
        "--limit", type=options.positive, metavar="N", help="judge only N runs, chosen at random"
    )
    options.add_concurrency(parser, "judge")
    parser.add_argument(
        "--output",
        metavar="FILE",
        help=f"where grades go (default: {_DEFAULT_OUTPUT}, or Phoenix if every SOURCE is there)",
    )
    options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    to_phoenix = all(source.startswith(PHOENIX) for source in arguments.sources)
    path = arguments.output or (None if to_phoenix else _DEFAULT_OUTPUT)
    refuse_overwriting([path], arguments.sources + arguments.labels)
    judge = options.judge_of(arguments)
    inputs = options.read_inputs(arguments, arguments.sources, content=judge is not None)
    if not (judge or inputs.expected):
        causes = ["give --labels FILE for the code check, or --judge MODEL.", *inputs.warnings]
        raise UsageError(f"nothing to grade with: {' '.join(causes)}")
    runs = runs_of(inputs.rows)
    warnings, failed = list(inputs.warnings), False
    with GradeFile(path) if path else closing(PhoenixGrades(inputs.grades)) as store:
        earlier = inputs.grades | store.grades
        plan = plan_grading(runs, inputs.expected, earlier, judge, arguments.limit, inputs.by_model)
        save_code_checks(plan, store)
        if judge:
            failed = collect_votes(plan, judge, store, arguments.concurrency, FRONTEND, warnings)
    grades = [store.grades[g.span_id] for g in plan.grades if g.span_id in store.grades]
    result = {"runs": len(runs), **tally(grades), "output": path or "phoenix", "warnings": warnings}
    warn(warnings)
    if arguments.json:
        print_json(result)
    else:
        _show(result, grades, path)
    return int(failed)


def _show(result: dict[str, Any], grades: list[Grade], path: str | None) -> None:
    say(f"Read {count_of(result['runs'], 'run')}. Grades are in {path or 'Phoenix'}.", "bold")
    graders = {"Code check": result["code"], "Judge": result["judge"]}
    print_table(
        ["Grader", "Correct", "Incorrect", "Undecided"],
        (
            [name, counts["correct"], counts["incorrect"], counts.get("undecided", "")]
            for name, counts in graders.items()
            if any(counts.values())
        ),
    )
    if any(result["diagnoses"].values()):
        counts = result["diagnoses"].items()
        print_table(["Diagnosis", "Runs"], ([DIAGNOSES[kind], count] for kind, count in counts))
    say()
    if result["unreadable_votes"]:
        say(f"{count_of(result['unreadable_votes'], 'vote')} could not be read, and did not count.")
    if path:
        say(f"To list the runs, add --grades {path} --html report.html to `runnerup report`.")
    elif phoenix_filter := filter_for_failures(grades):
        say(f"In Phoenix, try the filter {phoenix_filter}")
