"""Say what the decisions show, and whether forcing confident picks would beat the chat model.

With no labels it shows where the two models disagree. Export those decisions, fill in the
right tool for a few dozen, and give the file back with --labels to get a threshold.
"""

import argparse

from runnerup.analysis.common.files import (
    refuse_overwriting,
    refuse_replacing_data,
    write_atomically,
)
from runnerup.analysis.common.words import clip, count_of, percent
from runnerup.analysis.grading.grades import DIAGNOSES, read_grades
from runnerup.analysis.report import export
from runnerup.analysis.report.build import Report, build_report
from runnerup.analysis.report.export import refuse_filled_in
from runnerup.analysis.report.page import report_page
from runnerup.analysis.report.summary import Summary
from runnerup.analysis.traces.sources import garbage_collection_paused
from runnerup.cli import options
from runnerup.cli.terminal import print_json, print_table, print_verdict, say, warn

EXAMPLE = "runnerup report decisions.jsonl --labels labels.csv --html report.html"
_SHOWN = 3
_NAMES_WIDTH = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    options.add_settings(parser)
    parser.add_argument("--grades", metavar="FILE", help="a file that `runnerup grade` wrote")
    parser.add_argument("--html", metavar="FILE", help="write the full report as one page")
    parser.add_argument(
        "--export-labels", metavar="FILE", help="write the disagreements as a CSV to fill in"
    )
    parser.add_argument(
        "--export-sample", metavar="FILE", help="the same for a random sample, to measure accuracy"
    )
    options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    with garbage_collection_paused():
        _report(arguments)
    return 0


def _report(arguments: argparse.Namespace) -> None:
    exports = [arguments.export_labels, arguments.export_sample]
    for path in filter(None, exports):
        refuse_filled_in(path)
    given = [*arguments.sources, *arguments.labels, *filter(None, [arguments.grades])]
    refuse_overwriting([arguments.html, *exports], given)
    refuse_replacing_data(arguments.html)
    settings = options.settings_of(arguments)
    grades = read_grades(arguments.grades) if arguments.grades else {}
    inputs = options.read_inputs(arguments, arguments.sources)
    report = build_report(
        inputs.rows, inputs.expected, inputs.grades | grades, settings, inputs.warnings
    )
    written = _write_files(report, arguments)
    if arguments.json:
        print_json(report.as_json())
    else:
        _show(report, arguments)
    for line in written:
        say(line, stderr=arguments.json)
    warn(report.warnings)


def _write_files(report: Report, arguments: argparse.Namespace) -> list[str]:
    written = []
    for path, choose in (
        (arguments.export_labels, export.disagreements),
        (arguments.export_sample, export.random_sample),
    ):
        if path:
            export.export(path, rows := choose(report), report)
            written.append(f"Wrote {count_of(len(rows), 'decision')} to label to {path}.")
            if rows:
                written.append(
                    "From the top down, put the right tool or (none) under `expected`. "
                    f"Then add --labels {path}."
                )
            if any(row.message_key is None for row in rows):
                written.append("For the messages, record with RUNNERUP_CAPTURE_CONTENT=log.")
    if arguments.html:
        write_atomically(arguments.html, report_page(report))
        written.append(f"Wrote the full report to {arguments.html}.")
    return written


def _show(report: Report, arguments: argparse.Namespace) -> None:
    advice = report.recommendation
    print_verdict(advice)
    if advice.verdict == "need_more_labels" and advice.unlabelled and not arguments.export_labels:
        say("To get the disagreements as a spreadsheet, add --export-labels FILE.csv.")
    say()
    _show_facts(report.summary)
    if accuracy := report.accuracy:
        say(
            f"From {count_of(accuracy.labelled, 'label')}: the decision model's pick is right in "
            f"{percent(accuracy.pick_right)}, the first tool called in "
            f"{percent(accuracy.call_right)}. Calibration error {accuracy.calibration_error:.2f}."
        )
    elif report.expected:
        say("Accuracy needs labels on a random sample, agreements too: see --export-sample.")
    _show_bands(report)
    _show_examples(report.summary)
    _show_grades(report)
    say()


def _show_facts(summary: Summary) -> None:
    counts = (
        count_of(summary.decisions, "decision"),
        count_of(summary.conversations, "conversation"),
    )
    outcomes = ", ".join(f"{count:,} {name}" for name, count in summary.outcomes.items())
    say(f"{counts[0]} in {counts[1]}: {outcomes}.")
    if summary.compared:
        say(f"The models agree on {percent(summary.agreement)} of {summary.compared:,} free picks.")
    if summary.forced:
        say(f"Of {summary.forced:,} forced picks, {percent(summary.forces_obeyed)} were obeyed.")
    if summary.seconds:
        median, p95 = (f"{1000 * summary.seconds[name]:,.0f} ms" for name in ("median", "p95"))
        tokens = f", and all used {summary.tokens:,} tokens" if summary.tokens else ""
        say(f"The median decision took {median} (p95 {p95}){tokens}.")
    for what, tools in (("picked", summary.never_picked), ("called", summary.never_called)):
        if tools:
            say(f"Never {what}: {clip(', '.join(tools), _NAMES_WIDTH)}")


def _show_bands(report: Report) -> None:
    agreement = report.summary.agreement_by_band
    failures = report.accuracy.failure_by_band if report.accuracy else []
    columns = {
        "Decisions": {band.low: f"{band.decisions:,}" for band in agreement},
        "Agree": {band.low: percent(band.share) for band in agreement},
        "Labels": {band.low: f"{band.labelled:,}" for band in failures},
        "Pick wrong": {band.low: percent(band.pick_wrong) for band in failures},
        "Call wrong": {band.low: percent(band.call_wrong) for band in failures},
        "Judged wrong": {band.low: percent(band.share) for band in report.judge_failure_by_band},
    }
    columns = {title: cells for title, cells in columns.items() if cells}
    print_table(
        ["Confidence", *columns],
        (
            [f"{low:.1f} to {low + 0.1:.1f}", *(cells.get(low, "") for cells in columns.values())]
            for low in sorted(set[float]().union(*columns.values()), reverse=True)
        ),
    )


def _show_examples(summary: Summary) -> None:
    print_table(
        ["Picked", "But called", "Example trace", "Times"],
        (
            [pair.choice, pair.called, pair.examples[0].trace_id, f"{pair.count:,}"]
            for pair in summary.confused_pairs[:_SHOWN]
        ),
        left=3,
    )
    print_table(
        ["Closest call", "Runner-up", "Message or trace", "Margin"],
        (
            [*row.options[:2], clip(row.message or row.trace_id, 32), f"{row.margin:.2f}"]
            for row in summary.closest_calls[:_SHOWN]
        ),
        left=3,
    )


def _show_grades(report: Report) -> None:
    print_table(
        ["Arm", "Conversations", "Forced", "Steps a run", "First tool right", "Judged right"],
        (
            [
                name,
                f"{arm.conversations:,}",
                percent(arm.forced),
                f"{arm.steps_a_run or 0:.2f}",
                percent(arm.call_right),
                percent(arm.judge_correct),
            ]
            for name, arm in report.arms.items()
        ),
    )
    print_table(
        ["Diagnosis", "Runs"],
        ([DIAGNOSES[kind], f"{len(rows):,}"] for kind, rows in report.diagnoses.items()),
    )
