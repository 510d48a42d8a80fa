"""The arguments that several commands share, and reading what they name."""

from __future__ import annotations

import argparse
import os
import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from runnerup.cli.terminal import FRONTEND, progress, warn
from runnerup.records.files.text import Decoder
from runnerup.selection import UsageError
from runnerup.settings import FALLBACK, Settings, read_settings, variable

if TYPE_CHECKING:
    from runnerup.records.inputs import Inputs
    from runnerup.teaching.grading.judge import Judge
    from runnerup.teaching.teacher.teacher import Teacher

_SPELLINGS = "Write chat:NAME, anthropic:NAME or litellm:NAME"
_LONGEST_TIMEOUT = 86_400
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print only one JSON object")


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a file of OTLP JSON lines, gzipped or not, or phoenix:PROJECT",
    )
    parser.add_argument(
        "--labels",
        action="append",
        default=[],
        metavar="FILE",
        help="CSV or JSON lines: expected, and span_id, trace_id or message; may be repeated",
    )
    add_encoding(parser)
    add_time_range(parser)
    parser.add_argument(
        "--setup", metavar="HASH", help="only the setup whose hash starts with this"
    )


def add_time_range(parser: argparse._ActionsContainer) -> None:
    parser.add_argument(
        "--since",
        type=_time,
        metavar="TIME",
        help="the start, such as 24h, 7d or 2026-03-01T09:00 (UTC)",
    )
    parser.add_argument("--until", type=_time, metavar="TIME", help="the end, written the same way")


def add_encoding(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", type=_encoding, help="the encoding of label or case files, such as cp1251"
    )


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{name!r} is not a text encoding") from None
    return name


def decoder_of(arguments: argparse.Namespace) -> Decoder:
    return Decoder(arguments.encoding, FRONTEND.warn)


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--never-force",
        metavar="GLOBS",
        help="assume these tools are never forced (default: RUNNERUP_NEVER_FORCE)",
    )
    parser.add_argument(
        "--force-no-tool",
        action="store_const",
        const=True,
        help='assume "no tool" is forced too (default: RUNNERUP_FORCE_NO_TOOL)',
    )


def add_judge(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--judge",
        metavar="MODEL",
        help=f"have this chat model judge each run; it is sent the text. {_SPELLINGS}",
    )
    parser.add_argument(
        "--judge-url",
        metavar="URL",
        help="its API root, with the key in JUDGE_API_KEY (default: the provider's)",
    )


def judge_of(arguments: argparse.Namespace) -> Judge | None:
    from runnerup.teaching.grading.judge import Judge

    if arguments.judge_url and not arguments.judge:
        raise UsageError("--judge-url needs --judge MODEL")
    return Judge(arguments.judge, arguments.judge_url) if arguments.judge else None


def add_concurrency(parser: argparse.ArgumentParser, role: str) -> None:
    parser.add_argument(
        "--concurrency",
        type=positive,
        default=8,
        metavar="N",
        help=f"{role} calls at once (default: 8)",
    )


def add_teacher(parser: argparse.ArgumentParser, *, required: bool = False) -> None:
    parser.add_argument(
        "--teacher",
        required=required,
        metavar="MODEL",
        help=f"the chat model to ask; it is sent the text. {_SPELLINGS}",
    )
    parser.add_argument(
        "--teacher-url",
        metavar="URL",
        help="its API root, with the key in TEACHER_API_KEY (default: the provider's)",
    )
    add_concurrency(parser, "teacher")


def teacher_of(arguments: argparse.Namespace) -> Teacher:
    from runnerup.teaching.asking.replies import ReplyFile
    from runnerup.teaching.teacher.teacher import Teacher, connect

    chat = connect(arguments.teacher, arguments.teacher_url)
    return Teacher(chat, ReplyFile(arguments.output, chat), arguments.concurrency, FRONTEND)


def positive(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of 1 or more")
    return int(text)


def seconds(text: str) -> float:
    try:
        if 0 < float(text) <= _LONGEST_TIMEOUT:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a number of seconds above 0 and at most a day"
    )


def _time(text: str) -> datetime:
    try:
        if ago := re.fullmatch(r"(\d+) ?([mhdw])", text.strip().lower()):
            return datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])})
        moment = datetime.fromisoformat(text.strip())
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a time; write 30m, 24h, 7d, 2026-03-01 or 2026-03-01T09:00+01:00"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def settings_of(arguments: argparse.Namespace) -> Settings:
    settings, problems = read_settings(
        never_force=arguments.never_force, force_no_tool=arguments.force_no_tool
    )
    warn(problems)
    return settings


def strict_settings(defaults: dict[str, object], **given: object) -> Settings:
    """`defaults` count where no variable is set. Hours of work on a bad one would be no help."""
    unset = {n: v for n, v in defaults.items() if not os.environ.get(variable(n), "").strip()}
    settings, problems = read_settings(**unset, **given)
    for problem in problems:
        if FALLBACK in problem:
            raise UsageError(problem.partition(FALLBACK)[0])
    warn(problems)
    return settings


def read_inputs(arguments: argparse.Namespace, sources: list[str], **reading: Any) -> Inputs:
    """Read these sources with the labels, time range and setup that `add_sources` asked for."""
    from runnerup.records import inputs

    return inputs.read_inputs(
        sources,
        arguments.labels,
        decoder_of(arguments),
        progress,
        since=arguments.since,
        until=arguments.until,
        setup=arguments.setup,
        **reading,
    )
