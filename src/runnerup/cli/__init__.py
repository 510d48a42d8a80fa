"""The `runnerup` command: one module per subcommand, which parses and prints and nothing else.

Each has `EXAMPLE`, `add_arguments(parser)` and `execute(arguments) -> int`. Only the chosen one
is imported.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from runnerup.formats.fields import printable
from runnerup.selection import DecisionError, UsageError
from runnerup.version import __version__

_COMMANDS = {
    "run": "run a program with runnerup on, and show its decisions",
    "doctor": "check the configuration, and explain why there may be no decisions",
    "replay": "decide the chat calls in traces that you already have",
    "review": "have a strong model read the writes in traces or logs",
    "report": "list suspicious calls, and say whether to gate",
    "label": "have a chat model label the decisions that the verdict needs",
    "grade": "grade runs with a code check and an LLM judge",
    "check": "say whether a change made the agent choose its tools worse",
    "experiment": "compare an agent's results with and without gating",
    "fit": "fit the embedded model to one agent",
}
_USAGE_ERROR, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = _Parser(
        prog="runnerup",
        description="See the tool that your agent almost called.",
        epilog="example: runnerup run python app.py",
    )
    parser.add_argument("--version", action="version", version=f"runnerup {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, formatter_class=argparse.RawDescriptionHelpFormatter
        )
        if name == chosen:
            module = import_module(f"{__name__}.{name}")
            command.description, command.epilog = module.__doc__, f"example:\n  {module.EXAMPLE}"
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    try:
        given = sys.argv[1:] if argv is None else argv
        arguments = _parser(given[0] if given else "").parse_args(given or ["--help"])
        status: int = arguments.execute(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (UsageError, DecisionError) as error:
        return _complain(str(error))
    except OSError as error:
        return _complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except KeyboardInterrupt:
        return _INTERRUPTED
    return status


def _complain(message: str) -> int:
    print(f"runnerup: {printable(message)}", file=sys.stderr)
    return _USAGE_ERROR
