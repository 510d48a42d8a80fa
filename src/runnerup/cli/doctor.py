"""Check the configuration, and explain why there may be no decisions.

Run it with the application's own environment variables. It asks the decision model, and any
reviewer, one made-up question, and shows no key. The exit status is 1 if it finds a problem.
"""

import argparse
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import asdict

from runnerup.cli.options import add_json
from runnerup.cli.terminal import print_json, say
from runnerup.doctor.checkup import UNCHECKED_CAUSES, Checkup, Framework, check_up

EXAMPLE = "RUNNERUP_LOG=decisions.jsonl runnerup doctor"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def execute(arguments: argparse.Namespace) -> int:
    with redirect_stdout(sys.stderr):  # A user's model may print.
        checkup = check_up()
    if arguments.json:
        print_json(asdict(checkup) | {"other_causes": UNCHECKED_CAUSES})
    else:
        _print(checkup, UNCHECKED_CAUSES)
    return 0 if checkup.ok else 1


def _print(checkup: Checkup, other_causes: tuple[str, ...]) -> None:
    _section("Settings", checkup.settings)
    _section("Frameworks", {found.name: _version(found) for found in checkup.frameworks})
    _section("Where text goes", checkup.text_goes_to)
    _section("Trial decision", checkup.trial)
    if checkup.trial_review:
        _section("Trial review", checkup.trial_review)
    say("If you still see no decisions", "bold")
    for cause in other_causes:
        say(f"  - {cause}")
    say()
    for finding in checkup.findings:
        say(f"{finding.level}: {finding.message}", "yellow" if finding.level == "note" else "red")
    if checkup.ok and checkup.unseen:
        say(f"runnerup works, but not for {', '.join(checkup.unseen)}.", "bold yellow")
    elif checkup.ok:
        say("No problem found.", "bold green")


def _section(title: str, rows: Mapping[str, object]) -> None:
    say(title, "bold")
    width = max(map(len, rows))
    for name, value in rows.items():
        if value is None:
            value = "(not set)"
        elif isinstance(value, float | bool):
            value = f"{value:.4g}" if isinstance(value, float) else str(value).lower()
        say(f"  {name:{width}}  {value}")
    say()


def _version(found: Framework) -> str:
    needs = f" (needs {found.minimum} or later)" if found.minimum else ""
    return found.version + needs if found.version else "not installed"
