"""What to do after `report` or `label`, with commands that can be pasted."""

from __future__ import annotations

import argparse
import math
import shlex
from typing import TYPE_CHECKING

from runnerup.cli.terminal import say
from runnerup.settings.model_kinds import LOCAL
from runnerup.support.words import count_of

if TYPE_CHECKING:
    from runnerup.report.build import Report
    from runnerup.report.figures.summary import Summary

PAGE = "report.html"
_SELECTING = ("encoding", "since", "until", "setup", "never_force")


def command_on_same_decisions(verb: str, arguments: argparse.Namespace, *more: str) -> str:
    """It keeps every flag that changes which decisions count, or which labels they have."""
    words = ["runnerup", verb, *arguments.sources]
    for name in _SELECTING:
        if (value := getattr(arguments, name)) is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    words += ["--force-no-tool"] * bool(arguments.force_no_tool)
    for path in dict.fromkeys(arguments.labels):
        words += ["--labels", path]
    return shlex.join([*words, *more])


def is_unfitted(summary: Summary) -> bool:
    return all(setup.model == LOCAL.shown_name for setup in summary.setups) and bool(summary.setups)


def show_after_report(report: Report, arguments: argparse.Namespace) -> None:
    advice, check = report.recommendation, report.recommendation.spot_check
    page = f"open {arguments.html}" if arguments.html else f"add --html {PAGE} and open it"
    if not any(row.message for row in report.rows):
        _show("To read the messages or use a teacher, record with RUNNERUP_CAPTURE_CONTENT=log.")
    elif is_unfitted(report.summary) and advice.verdict != "gate" and not report.expected:
        teach = ("--teacher", "chat:gpt-4.1", "--output", "agent.json")
        _show(
            "Before you label any, have the unfitted embedded model taught your tools:",
            command_on_same_decisions("fit", arguments, *teach),
        )
        return
    if check and check.to_label and (check.proposed or advice.labels_needed is None):
        if not arguments.export_spot_check:
            _show(
                f"{'Next: check' if check.proposed else 'You may check'} "
                f"{count_of(len(check.to_label), 'decision')}: {page}, "
                "or add --export-spot-check FILE.csv for a spreadsheet."
            )
    elif advice.labels_needed:
        if advice.unlabelled and not arguments.export_labels:
            _show(
                f"To label, use `runnerup label`, or {page}, "
                "or add --export-labels FILE.csv for a spreadsheet."
            )
        lacking = advice.labels_needed - advice.unlabelled
        if lacking > 0 and advice.trials and (found := advice.trials[0].disagreements):
            more = math.ceil(lacking * report.summary.conversations / found)
            more = round(more, 2 - len(str(more)))
            _show(f"At this rate, a verdict takes about {count_of(more, 'more conversation')}.")


def _show(sentence: str, *commands: str) -> None:
    say(sentence)
    for command in commands:
        say(f"  {command}", "bold")
