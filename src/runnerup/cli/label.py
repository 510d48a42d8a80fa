"""Have a chat model label the decisions that the verdict needs, in the verdict's order.

The teacher sees each conversation and its tools, but neither model's pick. It may accept several
tools, or abstain. The decisions must be recorded with RUNNERUP_CAPTURE_CONTENT=log. Run the same
command again to resume: no label is paid for twice. Give the result to `runnerup report --labels`.
"""

import argparse

from runnerup.cli import options
from runnerup.cli.next_step import PAGE, command_on_same_decisions, is_unfitted
from runnerup.cli.terminal import print_json, say, warn
from runnerup.records.files.overwriting import refuse_overwriting
from runnerup.report.figures.cautions import cautions
from runnerup.report.figures.summary import summarise
from runnerup.report.verdict.units import choose_units
from runnerup.selection import UsageError
from runnerup.support.words import count_of
from runnerup.teaching.grading.planning import CAPTURE_HINT
from runnerup.teaching.teacher.label_file import LabelFile, in_labelling_order, label

EXAMPLE = "runnerup label decisions.jsonl --teacher chat:gpt-4.1 --output labels.csv"
_USUAL_LIMIT = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    options.add_teacher(parser, required=True)
    parser.add_argument(
        "--output", required=True, metavar="FILE", help="CSV, or JSON lines if it ends in .jsonl"
    )
    parser.add_argument(
        "--limit",
        type=options.positive,
        default=_USUAL_LIMIT,
        metavar="N",
        help=f"label at most the first N decisions (default: {_USUAL_LIMIT})",
    )
    parser.add_argument(
        "--all", action="store_true", help="go on to the decisions that the verdict does not need"
    )
    options.add_settings(parser)
    options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    refuse_overwriting([arguments.output], arguments.sources)
    settings = options.settings_of(arguments)
    teacher = options.teacher_of(arguments)
    output = LabelFile(arguments.output, teacher.name, options.decoder_of(arguments))
    inputs = options.read_inputs(arguments, arguments.sources, content=True)
    units = choose_units(inputs.rows, settings)
    wanted = in_labelling_order(inputs.rows, units, every=arguments.all)
    readable = [row for row in wanted if row.content and row.content.step.tools]
    if wanted and not readable:
        raise UsageError(
            f"the teacher needs each decision's text, which is missing; {CAPTURE_HINT}"
        )
    summary = summarise(inputs.rows)
    warnings = [*cautions(summary), *inputs.warnings]
    if is_unfitted(summary):
        warnings.append(
            "The unfitted embedded model made these decisions. To test a fitted one, set "
            "RUNNERUP_MODEL=local:FILE and observe again, in a new log."
        )
    if lacking := len(wanted) - len(readable):
        warnings.append(f"Left out {count_of(lacking, 'decision')} with no text.")
    if beyond := len(readable[arguments.limit :]):
        warnings.append(f"Left out {count_of(beyond, 'decision')} past --limit.")
    warn(warnings)  # While there is time to stop paying for labels.
    done = output.span_ids.union(inputs.expected)
    rows = [row for row in readable[: arguments.limit] if row.span_id not in done]
    labels = []
    if rows:
        with teacher.replies:
            labels = label(teacher, rows, output)
    abstained = sum(not answer.expected for answer in labels)
    result = {
        "output": arguments.output,
        "labeller": teacher.name,
        "wanted": len(wanted),
        "labelled": len(labels) - abstained,
        "abstained": abstained,
        "calls": teacher.calls,
        "warnings": warnings + teacher.warnings,
    }
    warn(teacher.warnings)
    if arguments.json:
        print_json(result)
    elif wanted:
        _show(arguments, len(labels) - abstained, abstained)
    else:
        say("The verdict needs no labels: the models never disagree where a gate would act.")
        say("`runnerup report` says why. To label the other decisions, add --all.")
    return int(teacher.is_incomplete)


def _show(arguments: argparse.Namespace, labelled: int, abstained: int) -> None:
    unsure = f" The teacher abstained on {abstained:,} more." if abstained else ""
    say(f"Added {count_of(labelled, 'label')} to {arguments.output}.{unsure}")
    say("A model wrote them, so the report will ask you to check a few:")
    added = () if arguments.output in arguments.labels else ("--labels", arguments.output)
    say(f"  {command_on_same_decisions('report', arguments, *added, '--html', PAGE)}", "bold")
