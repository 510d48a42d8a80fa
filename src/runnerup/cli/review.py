"""Have a strong model read each write in traces or logs, and say which ones it doubts.

The reviewer is sent the conversation up to each call. The log holds the conversations, readable by
you alone, unless RUNNERUP_CAPTURE_CONTENT=false. Run the same command again to resume.
"""

import argparse
import shlex
import sys
from contextlib import redirect_stdout
from dataclasses import asdict

from runnerup.cli import options
from runnerup.cli.next_step import PAGE
from runnerup.cli.terminal import FRONTEND, print_json, say, warn
from runnerup.records.files.overwriting import refuse_overwriting
from runnerup.records.replay.reading import Sources
from runnerup.selection import UsageError
from runnerup.settings import Settings
from runnerup.support.words import count_of
from runnerup.teaching.reviewing.reviewers import connect
from runnerup.teaching.reviewing.stages import Reviewing, Summary

EXAMPLE = "runnerup review traces.jsonl --reviewer anthropic:claude-opus-5-5 --output reviews.jsonl"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="whatever `replay` reads")
    parser.add_argument(
        "--reviewer",
        metavar="MODEL",
        help="chat:NAME, anthropic:NAME, litellm:NAME or python:MODULE:FUNCTION "
        "(default: RUNNERUP_REVIEWER)",
    )
    parser.add_argument(
        "--reviewer-url",
        metavar="URL",
        help="its API root, with the key in REVIEWER_API_KEY (default: RUNNERUP_REVIEWER_URL)",
    )
    parser.add_argument("--output", required=True, metavar="LOG", help="the log to write or resume")
    parser.add_argument(
        "--tools", metavar="FILE", help="the tools' definitions as JSON, for traces that lack them"
    )
    options.add_time_range(parser)
    options.add_concurrency(parser, "reviewer")
    options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    refuse_overwriting([arguments.output], [*arguments.sources, *filter(None, [arguments.tools])])
    if arguments.reviewer_url is not None and not arguments.reviewer_url.strip():
        # As from an unset shell variable. It must not send text to the provider.
        raise UsageError("--reviewer-url is empty; give an address, or leave it out")
    given = {"reviewer": arguments.reviewer, "reviewer_url": arguments.reviewer_url}
    settings = options.strict_settings({"capture_content": "log"}, **given)
    if settings.reviewer is None:
        raise UsageError("name the model that is to review, with --reviewer or RUNNERUP_REVIEWER")
    sources = Sources(arguments.sources, arguments.since, arguments.until, arguments.tools)
    with redirect_stdout(sys.stderr):  # A user's reviewer may print.
        reviewing = Reviewing(
            connect(settings.reviewer, settings), settings, arguments.output, FRONTEND
        )
        summary = reviewing.run(sources, arguments.concurrency)
    warn(summary.warnings)
    if arguments.json:
        print_json(asdict(summary))
    else:
        _show(summary, settings)
    return int(bool(summary.failed))


def _show(summary: Summary, settings: Settings) -> None:
    writes, calls = count_of(summary.writes, "write"), count_of(summary.calls, "chat call")
    say(
        f"Reviewed {summary.reviewed:,} of {writes} in {calls}. The log is {summary.output}.",
        "bold",
    )
    if summary.already_reviewed:
        say(f"It already held {count_of(summary.already_reviewed, 'review')} from an earlier run.")
    if summary.input_tokens:
        say(
            f"That took {summary.input_tokens:,} input and {summary.output_tokens:,} output tokens."
        )
    if summary.without_reply:
        say(f"For {count_of(summary.without_reply, 'call')}, the chat model's reply is unknown.")
    for explanation in summary.explanations:
        say(explanation)
    if not summary.writes:
        say("No tool that writes was called. RUNNERUP_REVIEW_TOOLS names the tools to review.")
    elif summary.reviewed or summary.already_reviewed:
        doubted = count_of(summary.doubted, "write")
        say(f"The reviewer doubts {doubted}, at {settings.review_threshold:g} or more.")
        say()
        say(f"Next: runnerup report {shlex.quote(summary.output)} --html {PAGE}")
