"""Run a Python program with runnerup switched on, and show each decision on standard error.

RUNNERUP_LOG=FILE also saves the decisions, and OTEL_EXPORTER_OTLP_ENDPOINT exports them.
The program keeps its own input, output, signals and exit status.
"""

import argparse
import os
import shutil
import signal
import subprocess
import sys

from runnerup import launch
from runnerup.models.local import fetch_files
from runnerup.selection import DecisionError, UsageError
from runnerup.settings import read_settings

EXAMPLE = "RUNNERUP_LOG=decisions.jsonl runnerup run python app.py"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [-h] [--quiet] COMMAND [ARGUMENT ...]"
    parser.add_argument("-q", "--quiet", action="store_true", help="show no decisions or summary")
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, metavar="COMMAND", help="the program and its arguments"
    )


def execute(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise UsageError("name a program to run, as in `runnerup run python app.py`")
    program = shutil.which(command[0])
    if program is None:
        hint = f"; try `runnerup run python {command[0]}`" if command[0].endswith(".py") else ""
        raise UsageError(f"{command[0]} is not a program that can be run{hint}")
    settings, _ = read_settings()  # The program itself warns of bad variables.
    if settings.mode != "off" and not launch.is_disabled():
        try:
            fetch_files(settings)  # A short program would end before its own download did.
        except DecisionError as problem:
            print(f"runnerup: {problem}. The program runs all the same.", file=sys.stderr)
    environment = launch.child_environment(quiet=arguments.quiet)
    if os.name != "nt":
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execve(program, command, environment)
    # Windows has no exec, and its console sends Ctrl-C to the child by itself.
    signal.signal(signal.SIGINT, lambda *_: None)
    return subprocess.call([program, *command[1:]], env=environment)
