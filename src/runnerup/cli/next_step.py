"""What to do after `report` or `label`, with commands that can be pasted."""

from __future__ import annotations

import argparse
import math
import shlex
from typing import TYPE_CHECKING

from runnerup.cli.terminal import say
from runnerup.records.traces.sources import PHOENIX
from runnerup.selection import NO_TOOL
from runnerup.settings import variable
from runnerup.settings.model_kinds import LOCAL
from runnerup.support.words import count_of

if TYPE_CHECKING:
    from runnerup.report.build import Report
    from runnerup.report.figures.summary import Summary

PAGE = "report.html"
_TEACH = ("--teacher", "chat:gpt-4.1", "--output", "agent.json")
_REVIEW = ("--reviewer", "chat:gpt-4.1", "--output", "reviews.jsonl")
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


def check_command(report: Report, arguments: argparse.Namespace) -> str:
    """It sends the recorded steps again, to the same chat model, with other definitions."""
    name = next(iter(report.summary.chat_models), "")
    model = f"{'anthropic' if name.startswith('claude') else 'chat'}:{name}" if name else "MODEL"
    words = ["runnerup", "check", *arguments.sources, "--chat-model", model]
    return shlex.join([*words, "--tools", "tools.json"])


def capture_setting(arguments: argparse.Namespace) -> str:
    """Text reaches Phoenix only on exported spans, and `log` keeps it off those."""
    in_phoenix = any(source.startswith(PHOENIX) for source in arguments.sources)
    return f"{variable('capture_content')}={'true' if in_phoenix else 'log'}"


def show_next_step(report: Report, arguments: argparse.Namespace) -> None:
    sentence, *commands = _next_step(report, arguments)
    say(f"Next: {sentence}")
    for command in commands:
        say(f"  {command}", "bold")


def _next_step(report: Report, arguments: argparse.Namespace) -> list[str]:
    """One sentence, and its commands. Someone who gives labels has come for the verdict."""
    advice, coverage = report.recommendation, report.findings.coverage
    settings = [f"export {assignment}" for assignment in advice.assignments]
    page = f"open {arguments.html}" if arguments.html else f"add --html {PAGE} and open it"
    if advice.verdict == "gate":
        return ["run your agent with these settings:", *settings]
    if table := arguments.export_spot_check or arguments.export_labels or arguments.export_sample:
        fill_in = f"in {table}, put the right tool or {NO_TOOL} under `expected`, from the top"
        return [f"{fill_in} down. Then add --labels {table}."]
    if report.expected and (step := _toward_a_verdict(report, page)):
        return step
    if report.expected and settings:
        return ["go on observing:", *settings]
    if not report.has_text and (report.rows or report.findings.found):
        return [f"record with {capture_setting(arguments)}, so that calls can be examined."]
    if report.findings.found or report.shortlists.dropping:
        return [f"{page}, to read the conversations."]
    if is_unfitted(report.summary) and report.suspicious.rows:
        teach = command_on_same_decisions("fit", arguments, *_TEACH)
        return ["have the unfitted embedded model taught your tools:", teach]
    if coverage.writes_called and not coverage.writes_reviewed and not advice.unlabelled:
        review = shlex.join(["runnerup", "review", *arguments.sources, *_REVIEW])
        return ["have a strong model read the writes, where good agents err:", review]
    return _toward_a_verdict(report, page) or [f"{page}, for the runs and the figures."]


def _toward_a_verdict(report: Report, page: str) -> list[str]:
    advice, check = report.recommendation, report.recommendation.spot_check
    if check and check.to_label and (check.proposed or advice.labels_needed is None):
        return [f"{page}, to check {count_of(len(check.to_label), 'label')} that a model wrote."]
    if not advice.labels_needed:
        return []
    lacking, found = advice.labels_needed - advice.unlabelled, advice.trials[0].disagreements
    if lacking <= 0:
        return [f"{page}, to label {count_of(advice.labels_needed, 'disagreement')}."]
    if not found:
        return ["go on observing, since a verdict takes disagreements to label."]
    more = math.ceil(lacking * report.summary.conversations / found)
    more = round(more, 2 - len(str(more)))
    return [f"go on observing. A verdict takes about {count_of(more, 'more conversation')}."]
