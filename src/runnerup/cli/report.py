"""Show the calls that went wrong, and say whether forcing confident picks would help.

Finding mistakes takes captured text, or reviews, and no labels. For a threshold, label a few dozen
disagreements, in the --html page or in an exported CSV, and give the file back with --labels.
"""

import argparse
from collections.abc import Callable, Iterable
from itertools import chain

from runnerup.cli import options
from runnerup.cli.next_step import (
    capture_setting,
    check_command,
    command_on_same_decisions,
    show_next_step,
)
from runnerup.cli.report_answer import show_choices, show_findings
from runnerup.cli.terminal import print_json, print_verdict, progress, say, warn
from runnerup.records.files.overwriting import refuse_overwriting, refuse_replacing_data
from runnerup.records.files.writing import write_atomically
from runnerup.records.grades import read_grades
from runnerup.records.traces.reviews import ReviewRow
from runnerup.records.traces.rows import Row
from runnerup.records.traces.sources import Reading, garbage_collection_paused, read_again
from runnerup.report import export
from runnerup.report.build import Report, build_report
from runnerup.report.excerpts import Excerpts
from runnerup.report.export import refuse_filled_in
from runnerup.report.findings.examiner import Examiner
from runnerup.report.page.listing import Listing, choose_listing
from runnerup.report.page.report_page import Commands, report_page
from runnerup.support.words import count_of

EXAMPLE = "runnerup report decisions.jsonl --labels labels.csv --html report.html"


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
    report, reading = _read(arguments)
    tables = _tables_to_export(report, arguments)
    listing = choose_listing(report) if arguments.html else None
    gravest = [] if arguments.json else report.findings.found[:1]
    shown: Iterable[Row | ReviewRow] = chain(
        (finding.shown_by for finding in gravest),
        listing.rows() if listing else (),
        *(rows[: export.MOST_WITH_HISTORY] for rows in tables.values()),
    )
    excerpts = Excerpts(read_again(arguments.sources, reading, shown, progress))
    written = [_export(path, rows, report, excerpts) for path, rows in tables.items()]
    if listing:
        written.append(_write_page(report, listing, excerpts, arguments))
    if arguments.json:
        print_json(report.as_json())
    else:
        _show(report, excerpts, arguments)
    for line in written:
        say(line, stderr=arguments.json)
    if not arguments.json:
        show_next_step(report, arguments)
    warn(report.warnings)


def _read(arguments: argparse.Namespace) -> tuple[Report, Reading]:
    settings = options.settings_of(arguments)
    grades = read_grades(arguments.grades) if arguments.grades else {}
    examiner = Examiner(settings.review_threshold)
    inputs = options.read_inputs(arguments, arguments.sources, with_reviews=True, examine=examiner)
    report = build_report(
        inputs.rows,
        inputs.expected,
        inputs.grades | grades,
        settings,
        inputs.warnings,
        inputs.by_model,
        examiner.findings(inputs.rows, inputs.reading.reviews),
        inputs.shortlists,
    )
    return report, inputs.reading


def _tables_to_export(report: Report, arguments: argparse.Namespace) -> dict[str, list[Row]]:
    choosers: list[tuple[str | None, Callable[[Report], list[Row]]]] = [
        (arguments.export_spot_check, export.spot_check),
        (arguments.export_labels, export.disagreements),
        (arguments.export_sample, export.random_sample),
    ]
    return {path: choose(report) for path, choose in choosers if path}


def _export(path: str, rows: list[Row], report: Report, excerpts: Excerpts) -> str:
    export.export(path, rows, report, excerpts)
    lacking = sum(row.message_key is None for row in rows)
    blind = f" No text was captured for {lacking:,}." if lacking else ""
    return f"Wrote {count_of(len(rows), 'decision')} to label to {path}.{blind}"


def _write_page(
    report: Report, listing: Listing, excerpts: Excerpts, arguments: argparse.Namespace
) -> str:
    grades = ("--grades", arguments.grades) if arguments.grades else ()
    commands = Commands(
        again=command_on_same_decisions("report", arguments, *grades, "--html", arguments.html),
        check=check_command(report, arguments),
        capture=capture_setting(arguments),
    )
    page = report_page(report, listing, excerpts, commands)
    # A finding may quote a reviewer's reason, even where the conversation is hidden.
    write_atomically(arguments.html, page, private=report.has_text or bool(report.findings.found))
    return f"Wrote the full report to {arguments.html}."


def _show(report: Report, excerpts: Excerpts, arguments: argparse.Namespace) -> None:
    show_findings(report.findings, excerpts)
    say()
    if report.choosers:
        show_choices(report, check_command(report, arguments))
        say()
    if report.rows:
        print_verdict(report.recommendation, in_brief=True)
        say()
