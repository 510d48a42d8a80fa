"""Say whether a change made your agent choose its tools worse. No tool runs.

  with --agent       run your code on each case, up to its first choice, against a baseline
  with --chat-model  send recorded steps again, changed, against what was called

The exit status is 0 for same or better, 1 for worse or changed, and 2 for an error.
"""

import argparse
from dataclasses import replace
from functools import cache

from runnerup.cli import options
from runnerup.cli.terminal import FRONTEND, print_json, progress, say, warn
from runnerup.records.files.overwriting import refuse_overwriting, refuse_replacing_data
from runnerup.records.files.writing import write_atomically
from runnerup.records.labels.reading import read_cases, read_labels
from runnerup.records.replay.reading import Sources, recorded_calls
from runnerup.selection import UsageError
from runnerup.support.words import count_of
from runnerup.teaching.asking.chat import OfflineChat
from runnerup.trials.check.baseline import read_baseline, refuse_other_file, write_baseline
from runnerup.trials.check.comparing import FAILING
from runnerup.trials.check.findings import Findings
from runnerup.trials.check.from_agent import Agent
from runnerup.trials.check.from_records import Edit, check_steps, choose_steps
from runnerup.trials.experiment.plan import cases_of
from runnerup.trials.runner.pool import WorkerPool

EXAMPLE = (
    "runnerup check cases.csv --agent app.agent:answer --baseline baseline.json\n"
    "  runnerup check traces.jsonl --chat-model chat:gpt-4.1-mini --tools tools.json"
)
_STEPS, _SECONDS = 100, 120.0
_FLAGS_OF_EACH_FORM = {
    "agent": ("baseline", "update", "timeout"),
    "chat_model": ("chat_model_url", "tools", "instructions", "labels", "sample", "since", "until"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="CASES|SOURCE",
        help="CSV or JSON lines with message and perhaps expected; or whatever `replay` reads",
    )
    form = parser.add_mutually_exclusive_group(required=True)
    form.add_argument(
        "--agent", metavar="MODULE:FUNCTION", help="a plain or async function that takes a message"
    )
    form.add_argument(
        "--chat-model",
        metavar="MODEL",
        help="it is sent the text. Write chat:NAME, anthropic:NAME or litellm:NAME",
    )
    add = parser.add_argument_group("with --agent").add_argument
    add("--baseline", metavar="FILE", help="the choices to compare with")
    add("--update", action="store_true", help="write the baseline, and compare nothing")
    add("--timeout", type=options.seconds, metavar="SECONDS", help="for one run (default: 120)")
    recorded = parser.add_argument_group("with --chat-model")
    add = recorded.add_argument
    add("--chat-model-url", metavar="URL", help="its API root, with the key in CHAT_MODEL_API_KEY")
    add("--tools", metavar="FILE", help="JSON: all of the agent's tools, in place of the recorded")
    add("--instructions", metavar="FILE", help="text, in place of the recorded system messages")
    add("--labels", action="append", metavar="FILE", help="compare with these, as in `report`")
    add("--sample", type=options.positive, metavar="N", help="steps to send (default: 100)")
    options.add_time_range(recorded)
    parser.add_argument(
        "--concurrency", type=options.positive, default=4, metavar="N", help="default: 4"
    )
    parser.add_argument("--markdown", metavar="FILE", help="also write it for a pull request")
    options.add_encoding(parser)
    options.add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    for form, flags in _FLAGS_OF_EACH_FORM.items():
        for flag in flags:
            if getattr(arguments, flag) and getattr(arguments, form) is None:
                raise UsageError(f"--{flag} goes with --{form}".replace("_", "-"))
    inputs = [
        *arguments.sources,
        *(arguments.labels or ()),
        arguments.tools,
        arguments.instructions,
    ]
    refuse_overwriting([arguments.baseline, arguments.markdown], list(filter(None, inputs)))
    refuse_replacing_data(arguments.markdown)
    findings = _check_records(arguments) if arguments.agent is None else _check_agent(arguments)
    if findings is None:
        return 0
    has_failed = findings.comparison.verdict in FAILING
    if arguments.markdown:
        write_atomically(arguments.markdown, findings.as_markdown(), private=True)
    if arguments.json:
        print_json(findings.as_json())
    else:
        _show(findings, "bold red" if has_failed else "bold green")
        if arguments.agent and (findings.flipped or findings.added):
            say()
            say("To accept these choices as the baseline, run this again with --update.", "dim")
    return int(has_failed)


def _check_agent(arguments: argparse.Namespace) -> Findings | None:
    path = arguments.baseline
    if not path:
        raise UsageError("--agent needs --baseline FILE, which --update writes")
    decoder = options.decoder_of(arguments)
    labels = [
        c for name in arguments.sources for c in read_cases(name, decoder, needs_expected=False)
    ]
    cases_of(labels)  # Refuses two labels for one message.
    if arguments.update and not any(label.expected for label in labels):
        warn(["No case has an `expected` tool, so any change will fail, even one for the better."])
    earlier = None if arguments.update else read_baseline(path)
    refuse_other_file(path)
    frontend = replace(FRONTEND, warn=cache(FRONTEND.warn))
    timeout = arguments.timeout or _SECONDS
    with WorkerPool(
        arguments.agent, arguments.concurrency, timeout, frontend.warn, stops_at_choice=True
    ) as workers:
        agent = Agent(workers, labels, frontend)
        if earlier:
            return agent.check(earlier)
        baseline = agent.record()
    write_baseline(path, baseline)
    cases = len(baseline.choices)
    wavering = sum(len(set(runs)) > 1 for runs in baseline.choices.values())
    if arguments.json:
        print_json({"baseline": path, "cases": cases, "wavering": wavering})
    else:
        say(f"Wrote {count_of(cases, 'case')} to {path}, {wavering:,} of them wavering. Commit it.")
    return None


def _check_records(arguments: argparse.Namespace) -> Findings:
    chat = OfflineChat("chat-model", arguments.chat_model, arguments.chat_model_url)
    decoder = options.decoder_of(arguments)
    sources = Sources(arguments.sources, arguments.since, arguments.until, arguments.tools)
    edit = Edit(
        sources.tools, arguments.instructions and decoder.read(arguments.instructions).strip()
    )
    labels = arguments.labels and [
        x for name in arguments.labels for x in read_labels(name, decoder)
    ]
    with recorded_calls(sources, progress) as calls:
        warn([*calls.found.explanations, *calls.found.warnings])
        steps = choose_steps(calls, edit, labels, arguments.sample or _STEPS, FRONTEND)
        FRONTEND.tell(f"Took {len(steps):,} of {count_of(len(calls), 'recorded step')}.")
    return check_steps(steps, edit, chat, arguments.concurrency, FRONTEND)


def _show(findings: Findings, style: str) -> None:
    for position, (title, lines) in enumerate(findings.sections()):
        if position:
            say()
        say(title, "bold" if position else style)
        for line in lines:
            say(f"  {line}")
