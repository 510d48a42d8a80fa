"""Fit the embedded model to one agent, and test it on conversations that it did not learn from.

A SOURCE holds decisions recorded with RUNNERUP_CAPTURE_CONTENT=log, or cases: JSON lines with
`messages` and `tools` in OpenAI's format, and `expected`. With no labels and no grades, it learns
the chat model's own picks. Use the result with RUNNERUP_MODEL=local:FILE.
"""

import argparse
import os
import shlex
from dataclasses import asdict, replace
from pathlib import Path

from runnerup.analysis.common.files import (
    refuse_overwriting,
    refuse_replacing_data,
    write_atomically,
)
from runnerup.analysis.common.words import count_of, percent
from runnerup.analysis.fitting.examples import (
    Examples,
    add_decisions,
    holds_cases,
    read_case_file,
)
from runnerup.analysis.fitting.fit import fit, work_of
from runnerup.analysis.fitting.summary import Summary, summarise
from runnerup.analysis.grading.grades import read_grades
from runnerup.cli import options
from runnerup.cli.terminal import print_json, print_table, print_verdict, progress, say, warn
from runnerup.model_kinds import LOCAL, ModelSpec
from runnerup.models import local
from runnerup.selection import UsageError

EXAMPLE = "runnerup fit decisions.jsonl --labels labels.csv --output agent.json"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    parser.add_argument("--grades", metavar="FILE", help="a file that `runnerup grade` wrote")
    parser.add_argument("--output", required=True, metavar="FILE", help="the file to write")
    options.add_settings(parser)
    options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    given = [*arguments.sources, *arguments.labels, *filter(None, [arguments.grades])]
    refuse_overwriting([arguments.output], given)
    refuse_replacing_data(arguments.output)
    if Path(arguments.output).is_dir():
        raise UsageError(f"--output {arguments.output!r} is a folder; name a file")
    settings = options.settings_of(arguments)
    examples = _read_examples(arguments)
    warn(examples.warnings)
    model = local.load(replace(settings, model=LOCAL))
    with progress("Fitting", work_of(examples.found)) as advance:
        result = fit(examples.found, model, labelled=examples.labelled, advance=advance)
    write_atomically(arguments.output, result.file.dumps())
    spec = ModelSpec("local", os.path.abspath(arguments.output))  # noqa: PTH100
    summary = summarise(examples, result, replace(settings, model=spec))
    if arguments.json:
        print_json({"output": arguments.output, **asdict(summary), "warnings": examples.warnings})
    else:
        _show(summary, arguments.output, spec)
    return 0


def _read_examples(arguments: argparse.Namespace) -> Examples:
    decoder = options.decoder_of(arguments)
    case_files = dict.fromkeys(filter(holds_cases, arguments.sources))
    examples = Examples([case for path in case_files for case in read_case_file(path, decoder)])
    has_rulings = arguments.labels or arguments.grades
    if traces := [source for source in arguments.sources if source not in case_files]:
        grades = read_grades(arguments.grades) if arguments.grades else {}
        inputs = options.read_inputs(arguments, traces, content=True)
        examples.warnings += inputs.warnings
        add_decisions(examples, inputs.rows, inputs.expected, inputs.grades | grades)
    elif has_rulings:
        raise UsageError("--labels and --grades are for recorded decisions; cases hold `expected`")
    if has_rulings and not examples.labelled:
        warn(examples.warnings)
        raise UsageError("no label or grade gives the right tool for a decision with text")
    return examples


def _show(summary: Summary, output: str, model: ModelSpec) -> None:
    steps = count_of(summary.after.steps, "labelled step" if summary.labelled else "step")
    say(f"Wrote {output}, from {steps} in {count_of(summary.conversations, 'conversation')}.")
    measure = "Accuracy" if summary.labelled else "Same as chat model"
    print_table(
        ["On held-out conversations", measure, "Calibration error", "Confidently wrong"],
        [
            (name, percent(s.accuracy), f"{s.calibration_error:.2f}", percent(s.wrongly_forced))
            for name, s in (("Before", summary.before), ("After", summary.after))
        ],
    )
    say()
    if not summary.helped:
        say("Fitting did not help. Keep the unfitted model, or add labels.", "bold yellow")
    for note in summary.notes:
        say(note)
    if summary.recommendation:
        print_verdict(summary.recommendation)
    else:
        say("The chat model's picks are unknown here, so there is no verdict on gating.")
        say("Observe with this model, then ask `runnerup report`:")
        say(f"  export RUNNERUP_MODEL={shlex.quote(str(model))}", "bold")
