"""What `report` prints: the answer, on one screen. The rest is in the page."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from runnerup.cli.terminal import console, say
from runnerup.report.build import Report
from runnerup.report.excerpts import Excerpt, Excerpts
from runnerup.report.findings.finding import KINDS, Finding
from runnerup.report.findings.findings import Findings
from runnerup.report.findings.suspicious import Suspicious
from runnerup.selection import NO_TOOL
from runnerup.support.words import clip, count_of

_NAMED, _PAIRS_NAMED, _WRITES_NAMED = 3, 2, 30
_WHY_CHARACTERS = 300


def show_findings(findings: Findings, excerpts: Excerpts) -> None:
    say(findings.headline, "bold")
    if findings.found:
        gravest = findings.found[0]
        say(f"Gravest: {gravest.title}, in trace {gravest.trace_id}")
        say(clip(gravest.why, _WHY_CHARACTERS))
        for line in _conversation(gravest, excerpts.of(gravest.shown_by)):
            _say_in_one_line(line, "bold" if line.startswith(">") else "")
    for kind, (name, _) in KINDS.items():
        if tools := Counter(f.tool for f in findings.found if f.kind == kind):
            fates = Counter(f.outcome for f in findings.found if f.kind == kind)
            acted = ", ".join(f"{fates[f]:,} {f}" for f in ("held", "insisted") if fates[f])
            say(f"{count_of(tools.total(), name)}{acted and f' ({acted})'}: {_commonest(tools)}")
    if findings.not_examined:
        say(findings.not_examined, "dim")


def show_choices(report: Report, check_command: str) -> None:
    if report.rows:
        _show_suspicious(report.suspicious, check_command)
    if report.shortlists.count:
        dropped = Counter({tool: len(rows) for tool, rows in report.shortlists.by_tool.items()})
        say(report.shortlists.headline + (f": {_commonest(dropped)}" if dropped else "."))
    if len(report.choosers) > 1:
        counts = (
            f"{each.agent or 'unnamed'} ({each.point}) {each.flagged:,} of {each.decisions:,}"
            for each in sorted(report.choosers, key=lambda each: -each.flagged)
        )
        say(f"By agent: {_first_few(list(counts), _NAMED)}")
    for figures in (report.routers, report.verify):
        if figures:
            say(figures.as_text())
    if report.summary.writes:
        say(f"Classed as writes: {_first_few(report.summary.writes, _WRITES_NAMED)}")


def _show_suspicious(suspicious: Suspicious, check_command: str) -> None:
    unjudged = count_of(suspicious.unjudged, "step")
    blind = f"; the decision model could not judge {unjudged}" if suspicious.unjudged else ""
    say(suspicious.headline + blind, "bold")
    for group in suspicious.groups[:_PAIRS_NAMED]:
        called, choice = ("no tool" if t == NO_TOOL else t for t in (group.called, group.choice))
        pair, example = f"  {group.count:,} called {called} instead of {choice}", group.rows[0]
        if example.message:
            _say_in_one_line(f"{pair}: “{example.message}”")
        else:
            say(f"{pair}, as in trace {example.trace_id}")
    if any(group.is_of_tools for group in suspicious.groups[:_PAIRS_NAMED]):
        say(f"  To test new descriptions, saved as a JSON list of tools: {check_command}", "dim")
    if suspicious.against_labels:
        say(suspicious.against_labels)


def _conversation(finding: Finding, excerpt: Excerpt) -> Iterator[str]:
    """What the user last said, the call, and what followed it."""
    messages = [message for message in (*excerpt.history, excerpt.reply) if message]
    calling = (at for at, m in enumerate(messages) if any(map(finding.is_about, m.tool_calls)))
    position = max(calling, default=len(messages))
    if said := Excerpt(tuple(messages[:position])).user_text:
        yield f"  user: {said}"
    yield f"> {finding.tool} {finding.arguments}"
    results = [message for message in messages[position:] if message.role == "tool"]
    if own := next((m for m in results if m.tool_call_id in ("", finding.call_id)), None):
        yield f"  result: {own.content}"
    if results and excerpt.reply and excerpt.reply.content:
        yield f"  assistant: {excerpt.reply.content}"


def _commonest(counts: Counter[str]) -> str:
    return _first_few([f"{name} ({count:,})" for name, count in counts.most_common()], _NAMED)


def _first_few(items: list[str], most: int) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")


def _say_in_one_line(text: str, style: str = "") -> None:
    say(clip(text, console().width), style)
