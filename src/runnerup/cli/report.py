"""List the calls that look wrong, and say whether forcing confident picks would help.

It needs no labels to find suspicious calls. For a threshold, label a few dozen disagreements,
in the --html page or in an exported CSV, and give the file back with --labels.
"""

import argparse
from collections.abc import Callable, Sequence
from itertools import chain

from runnerup.cli import options
from runnerup.cli.next_step import command_on_same_decisions, show_after_report
from runnerup.cli.terminal import print_json, print_table, print_verdict, progress, say, warn
from runnerup.records.files.disk import refuse_overwriting, refuse_replacing_data, write_page
from runnerup.records.grades import DIAGNOSES, read_grades
from runnerup.records.traces.rows import Row
from runnerup.records.traces.sources import Reading, garbage_collection_paused, read_again
from runnerup.report import export
from runnerup.report.build import Report, build_report
from runnerup.report.excerpts import Excerpts
from runnerup.report.export import refuse_filled_in
from runnerup.report.figures.summary import Summary
from runnerup.report.findings.suspicious import KINDS, Suspicious
from runnerup.report.page.listing import choose_listing
from runnerup.report.page.report_page import report_page
from runnerup.support.words import clip, count_of, percent, probability

EXAMPLE = "runnerup report decisions.jsonl --labels labels.csv --html report.html"
_SHOWN = 3
_SUSPICIOUS_SHOWN = 5
_NAMES_WIDTH = 120


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_sources(parser)
    options.add_settings(parser)
    parser.add_argument("--grades", metavar="FILE", help="a file that `runnerup grade` wrote")
    parser.add_argument(
        "--html", metavar="FILE", help="write the full report as one page, to read and label in"
    )
    parser.add_argument(
        "--export-labels", metavar="FILE", help="write the disagreements as a CSV to fill in"
    )
    parser.add_argument(
        "--export-sample",
        metavar="FILE",
        help="write a random sample to label, to measure accuracy",
    )
    parser.add_argument(
        "--export-spot-check",
        metavar="FILE",
        help="write a few decisions to label, to check a model's labels",
    )
    options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    with garbage_collection_paused():
        _report(arguments)
    return 0


def _report(arguments: argparse.Namespace) -> None:
    exports = [arguments.export_labels, arguments.export_sample, arguments.export_spot_check]
    for path in filter(None, exports):
        refuse_filled_in(path)
    given = [*arguments.sources, *arguments.labels, *filter(None, [arguments.grades])]
    refuse_overwriting([arguments.html, *exports], given)
    refuse_replacing_data(arguments.html)
    settings = options.settings_of(arguments)
    grades = read_grades(arguments.grades) if arguments.grades else {}
    inputs = options.read_inputs(arguments, arguments.sources)
    report = build_report(
        inputs.rows,
        inputs.expected,
        inputs.grades | grades,
        settings,
        inputs.warnings,
        inputs.by_model,
    )
    written = _write_files(report, inputs.reading, arguments)
    if arguments.json:
        print_json(report.as_json())
    else:
        _show(report, arguments)
    for line in written:
        say(line, stderr=arguments.json)
    if not arguments.json:
        show_after_report(report, arguments)
    warn(report.warnings)


def _write_files(report: Report, reading: Reading, arguments: argparse.Namespace) -> list[str]:
    choosers: list[tuple[str | None, Callable[[Report], list[Row]]]] = [
        (arguments.export_spot_check, export.spot_check),
        (arguments.export_labels, export.disagreements),
        (arguments.export_sample, export.random_sample),
    ]
    tables = {path: choose(report) for path, choose in choosers if path}
    listing = choose_listing(report) if arguments.html else None
    shown = chain(
        listing.rows() if listing else (),
        *(rows[: export.MOST_WITH_HISTORY] for rows in tables.values()),
    )
    excerpts = Excerpts(read_again(arguments.sources, reading, shown, progress))
    written = []
    for path, rows in tables.items():
        export.export(path, rows, report, excerpts)
        written.append(f"Wrote {count_of(len(rows), 'decision')} to label to {path}.")
        if rows:
            written.append(
                "From the top down, put the right tool or (none) under `expected`. "
                f"Then add --labels {path}."
            )
        if any(row.message_key is None for row in rows):
            written.append("For the messages, record with RUNNERUP_CAPTURE_CONTENT=log.")
    if listing:
        grades = ("--grades", arguments.grades) if arguments.grades else ()
        again = command_on_same_decisions("report", arguments, *grades, "--html", arguments.html)
        page = report_page(report, listing, excerpts, again)
        write_page(arguments.html, page, quotes_users=any(row.message for row in report.rows))
        written.append(f"Wrote the full report to {arguments.html}.")
    return written


def _show(report: Report, arguments: argparse.Namespace) -> None:
    """The verdict comes last, where the terminal leaves it in view."""
    _show_suspicious(report.suspicious)
    if report.suspicious.rows and not arguments.html:
        say()
        say("To read their conversations, add --html FILE.html.")
    _show_details(report)
    say()
    print_verdict(report.recommendation)
    say()


def _show_details(report: Report) -> None:
    say()
    _show_facts(report.summary)
    if report.verify:
        say(report.verify.as_text())
    if accuracy := report.accuracy:
        say(
            f"From {count_of(accuracy.labelled, 'label')}: the decision model's pick is right "
            f"{percent(accuracy.pick_right)} of the time, and the first tool called "
            f"{percent(accuracy.call_right)}. "
            f"The calibration error is {accuracy.calibration_error:.2f}."
        )
    elif report.expected:
        say("Accuracy needs labels on a random sample, agreements too: see --export-sample.")
    _show_bands(report)
    _show_closest_calls(report.summary)
    _show_grades(report)


def _show_suspicious(suspicious: Suspicious) -> None:
    say(suspicious.headline, "bold")
    for sentence in suspicious.explanation:
        say(sentence)
    if kinds := [count_of(n, KINDS[kind].name) for kind, n in suspicious.kinds.items() if n]:
        say(f"By kind: {', '.join(kinds)}.")
    print_table(
        ["Called", "Instead of", "Kind", "Calls"],
        (
            [group.called, group.choice, KINDS[group.kind].name, f"{group.count:,}"]
            for group in suspicious.groups[:_SUSPICIOUS_SHOWN]
        ),
        left=3,
    )
    print_table(
        ["Least likely", "Instead of", "Message or trace", "Probability"],
        (
            [
                row.first_called[0],
                row.choice,
                row.message or row.trace_id,
                probability(row.called_probability or 0.0),
            ]
            for row in suspicious.rows[:_SUSPICIOUS_SHOWN]
        ),
        left=3,
        clipped=_message_column(suspicious.rows[:_SUSPICIOUS_SHOWN]),
    )


def _message_column(rows: Sequence[Row]) -> int | None:
    """It may be clipped unless it holds only trace ids, which are of use only whole."""
    return 2 if any(row.message for row in rows) else None


def _show_facts(summary: Summary) -> None:
    counts = (
        count_of(summary.decisions, "decision"),
        count_of(summary.conversations, "conversation"),
    )
    outcomes = ", ".join(f"{count:,} {name}" for name, count in summary.outcomes.items())
    say(f"{counts[0]} in {counts[1]}: {outcomes}.")
    parts = {"first step": summary.first_steps, "later step": summary.later_steps}
    if agreements := [
        f"{percent(steps.agreement)} of {count_of(steps.compared, noun)}"
        for noun, steps in parts.items()
        if steps.compared
    ]:
        say(f"The models agree on {' and '.join(agreements)}.")
    if summary.forced:
        say(f"Of {summary.forced:,} forced picks, {percent(summary.forces_obeyed)} were obeyed.")
    if summary.seconds:
        median, p95 = (f"{1000 * summary.seconds[name]:,.0f} ms" for name in ("median", "p95"))
        tokens = f", and all used {summary.tokens:,} tokens" if summary.tokens else ""
        loading = " That may include loading the model." * summary.seconds_may_include_loading
        say(f"The median decision took {median} (p95 {p95}){tokens}.{loading}")
    if summary.writes:
        say(f"Classed as writes: {', '.join(summary.writes)}")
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


def _show_closest_calls(summary: Summary) -> None:
    print_table(
        ["Closest call", "Runner-up", "Message or trace", "Margin"],
        (
            [*row.options[:2], row.message or row.trace_id, f"{row.margin:.2f}"]
            for row in summary.closest_calls[:_SHOWN]
        ),
        left=3,
        clipped=_message_column(summary.closest_calls[:_SHOWN]),
    )


def _show_grades(report: Report) -> None:
    print_table(
        ["Arm", "Conversations", "Forced", "Steps per run", "First tool right", "Judged right"],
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
