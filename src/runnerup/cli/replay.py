"""Decide the chat calls in traces that you already have, and write an ordinary decision log.

It runs no agent. The log holds the conversations, readable by you alone, unless
RUNNERUP_CAPTURE_CONTENT=false. Run the same command again to resume.
"""

import argparse
import re
import shlex

from runnerup.cli import options
from runnerup.cli.next_step import PAGE
from runnerup.cli.terminal import FRONTEND, print_json, say, warn
from runnerup.records.files.overwriting import refuse_overwriting
from runnerup.records.replay.reading import Sources
from runnerup.records.replay.stages import Job, replay
from runnerup.records.replay.store import Shard
from runnerup.records.replay.summary import Summary
from runnerup.records.replay.workers import DEFAULT_THREADS
from runnerup.records.traces.containers import LAYOUTS
from runnerup.support.words import count_of

EXAMPLE = "runnerup replay traces.jsonl --output decisions.jsonl.xz"
_UNLESS_SET = {"capture_content": "log", "timeout": 60}  # No chat call is waiting.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help=f"phoenix:PROJECT, or a file, compressed or not: {LAYOUTS}",
    )
    parser.add_argument(
        "--output",
        required=True,
        metavar="LOG",
        help="the log to write or resume; a name that ends in .xz compresses it",
    )
    parser.add_argument(
        "--tools", metavar="FILE", help="the tools' definitions as JSON, for traces that lack them"
    )
    parser.add_argument("--model", help="the decision model (default: RUNNERUP_MODEL, or local)")
    options.add_time_range(parser)
    parser.add_argument(
        "--concurrency",
        type=options.positive,
        metavar="N",
        help="processes for the embedded model (default: one per core), or decisions at once for "
        f"another (default: {DEFAULT_THREADS})",
    )
    parser.add_argument(
        "--shard",
        type=_shard,
        default=Shard(),
        metavar="K/N",
        help="decide only the K-th of N parts, counted from 0; report on the N logs together",
    )
    parser.add_argument(
        "--write-back",
        action="store_true",
        help="also add the decision spans to the Phoenix project, beside their LLM spans",
    )
    options.add_json(parser)


def _shard(text: str) -> Shard:
    found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text.strip())
    if not found or int(found[1]) >= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not K/N with K below N, such as 0/4 to 3/4")
    return Shard(int(found[1]), int(found[2]))


def execute(arguments: argparse.Namespace) -> int:
    refuse_overwriting([arguments.output], [*arguments.sources, *filter(None, [arguments.tools])])
    job = Job(
        Sources(arguments.sources, arguments.since, arguments.until, arguments.tools),
        arguments.output,
        options.strict_settings(_UNLESS_SET, model=arguments.model, mode="observe"),
        arguments.shard,
        arguments.concurrency,
        arguments.write_back,
    )
    summary = replay(job, FRONTEND)
    warn(summary.found.warnings)
    if arguments.json:
        print_json(summary.as_json())
    else:
        _show(summary, job)
    return int(bool(summary.failed))


def _show(summary: Summary, job: Job) -> None:
    found = summary.found
    decided, read = count_of(summary.decided, "chat call"), count_of(found.spans, "span")
    say(f"Decided {decided} from {read}. The log is {summary.output}.", "bold")
    if job.shard.of > 1:
        say(f"This shard has {summary.in_shard:,} of {count_of(found.calls, 'call')}.")
    if summary.already_decided:
        say(f"It already held {count_of(summary.already_decided, 'decision')} from an earlier run.")
    if found.duplicates:
        say(f"Left out {count_of(found.duplicates, 'span')} that repeated another's call.")
    if summary.without_reply:
        calls = count_of(summary.without_reply, "call")
        say(f"For {calls}, the chat model's own pick is unknown (failed, hidden or forced).")
    for explanation in found.explanations:
        say(explanation)
    if job.write_back:
        say(f"Added {count_of(summary.written_back, 'decision span')} to Phoenix.")
    say()
    say(f"Next: runnerup report {shlex.quote(summary.output)} --html {PAGE}")
