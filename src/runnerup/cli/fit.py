"""Fit the embedded model to one agent, and test it on conversations that it did not learn from.

A SOURCE holds decisions recorded with RUNNERUP_CAPTURE_CONTENT=log, or cases: JSON lines with
`messages` and `tools` in OpenAI's format, and `expected`. With no labels and no grades, it learns
the chat model's own picks. Use the result with RUNNERUP_MODEL=local:FILE.

With --teacher, a chat model writes the cases and labels the logged steps. One logged decision is
enough, or a JSON file of tools in OpenAI's, Anthropic's or MCP's format. Run the same command again
to resume: no reply is paid for twice.
"""

import argparse
import os
import shlex
from dataclasses import asdict, replace
from pathlib import Path

from runnerup.cli import fit_teacher, options
from runnerup.cli.fit_teacher import Sources
from runnerup.cli.terminal import print_json, print_table, print_verdict, progress, say, warn
from runnerup.models import local
from runnerup.records.files.overwriting import refuse_overwriting, refuse_replacing_data
from runnerup.records.files.text import Decoder
from runnerup.records.files.writing import write_atomically
from runnerup.records.grades import read_grades
from runnerup.selection import UsageError
from runnerup.settings.model_kinds import ModelSpec
from runnerup.support.words import count_of, percent
from runnerup.teaching.fitting.case_file import holds_cases, read_case_file
from runnerup.teaching.fitting.examples import Examples, add_decisions
from runnerup.teaching.fitting.fit import fit, work_of
from runnerup.teaching.fitting.summary import Summary, summarise
from runnerup.teaching.teacher.agents import read_tool_file

EXAMPLE = "runnerup fit decisions.jsonl --teacher chat:gpt-4.1 --output agent.json"
_MEASURES = {"labels": "Accuracy", "teacher": "Same as teacher", "chat_model": "Same as chat model"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    parser.add_argument("--grades", metavar="FILE", help="a file that `runnerup grade` wrote")
    parser.add_argument("--output", required=True, metavar="FILE", help="the file to write")
    fit_teacher.add_arguments(parser)
    options.add_settings(parser)
    options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    optional = filter(None, [arguments.grades, arguments.instructions])
    given = [*arguments.sources, *arguments.labels, *optional]
    refuse_overwriting([arguments.output], given)
    refuse_replacing_data(arguments.output)
    if Path(arguments.output).is_dir():
        raise UsageError(f"--output {arguments.output!r} is a folder; name a file")
    settings = options.settings_of(arguments)
    sources = _read_sources(arguments)
    teaching = None
    if arguments.teacher is None:
        fit_teacher.refuse_stray_flags(arguments, sources)
    else:
        refuse_overwriting([arguments.output, fit_teacher.cases_path(arguments)], given)
        teaching = fit_teacher.teach_from(arguments, sources)
    examples = _examples_in(sources, arguments, teaching.cases if teaching else None)
    warn(examples.warnings)
    model = local.load_unfitted(settings)
    with progress("Fitting", work_of(examples.found)) as advance:
        result = fit(examples.found, model, labelled=examples.labelled, advance=advance)
    write_atomically(arguments.output, replace(result.file, teacher=examples.teacher).dumps())
    spec = ModelSpec("local", os.path.abspath(arguments.output))  # noqa: PTH100
    summary = summarise(examples, result, replace(settings, model=spec))
    if arguments.json:
        about_teacher = {"teacher": examples.teacher, "teaching": teaching and asdict(teaching)}
        warnings = [*(teaching.warnings if teaching else ()), *examples.warnings]
        print_json(
            {"output": arguments.output, **summary.as_json(), **about_teacher, "warnings": warnings}
        )
    else:
        _show(summary, arguments.output, spec)
    return int(bool(teaching and teaching.is_incomplete))


def _read_sources(arguments: argparse.Namespace) -> Sources:
    decoder, sources, traces = options.decoder_of(arguments), Sources(), []
    for source in dict.fromkeys(arguments.sources):
        if agent := read_tool_file(source, decoder):
            sources.tool_files[source] = agent
        elif holds_cases(source):
            sources.cases += read_case_file(source, decoder)
        else:
            traces.append(source)
    if traces:
        sources.grades = read_grades(arguments.grades) if arguments.grades else {}
        sources.inputs = options.read_inputs(arguments, traces, content=True)
    elif arguments.labels or arguments.grades:
        raise UsageError("--labels and --grades are for recorded decisions; cases hold `expected`")
    return sources


def _examples_in(sources: Sources, arguments: argparse.Namespace, taught: str | None) -> Examples:
    examples = Examples(sources.cases + (read_case_file(taught, Decoder()) if taught else []))
    has_labels = arguments.labels or arguments.grades
    if inputs := sources.inputs:
        examples.warnings += inputs.warnings
        examples.by_model = inputs.by_model
        # The teacher has made cases of the logged steps, and its word alone gives no verdict.
        if has_labels or inputs.expected or not taught:
            add_decisions(examples, inputs.rows, inputs.expected, inputs.grades | sources.grades)
    if has_labels and not examples.labelled:
        warn(examples.warnings)
        raise UsageError("no label or grade gives the right tool for a decision with text")
    return examples


def _show_scores(summary: Summary) -> None:
    steps = f"On {count_of(summary.after.steps, 'held-out step')}"
    print_table(
        [steps, _MEASURES[summary.tested_on], "Calibration error", "Confidently wrong"],
        [
            (name, percent(s.accuracy), f"{s.calibration_error:.2f}", percent(s.wrongly_forced))
            for name, s in (("Before", summary.before), ("After", summary.after))
        ],
    )
    say()
    if not summary.helped:
        say("Fitting did not help. Keep the unfitted model, or add labels.", "bold yellow")


def _show(summary: Summary, output: str, model: ModelSpec) -> None:
    steps = count_of(summary.steps, "labelled step" if summary.labelled else "step")
    say(f"Wrote {output}, from {steps} in {count_of(summary.conversations, 'conversation')}.")
    if summary.tested_on != "invented":
        _show_scores(summary)
    for note in summary.notes:
        say(note)
    if summary.recommendation:
        print_verdict(summary.recommendation)
    elif summary.helped or summary.tested_on == "invented":
        say("There is no verdict yet. Observe new messages with this model, in a new log:")
        say(f"  export RUNNERUP_MODEL={shlex.quote(str(model))}", "bold")
