"""The part of `runnerup fit` that `--teacher` adds."""

from __future__ import annotations

import argparse
from dataclasses import dataclass, field, replace

from runnerup.cli import options
from runnerup.cli.terminal import FRONTEND, warn
from runnerup.records.grades import Grade
from runnerup.records.inputs import Inputs
from runnerup.report.fitted_files import cases_beside
from runnerup.selection import UsageError
from runnerup.support.words import count_of
from runnerup.teaching.fitting.examples import Example
from runnerup.teaching.grading.planning import CAPTURE_HINT
from runnerup.teaching.teacher.agents import Agent, agents_in
from runnerup.teaching.teacher.teach import TaughtCases, steps_to_label, teach
from runnerup.teaching.teacher.writing import USUAL_OPENINGS

_USUAL_LIMIT = 200
_FLAGS = ("teacher_url", "instructions", "examples", "limit", "cases")


@dataclass(slots=True)
class Sources:
    """What the SOURCEs of `fit` hold."""

    tool_files: dict[str, Agent] = field(default_factory=dict)
    cases: list[Example] = field(default_factory=list)
    inputs: Inputs | None = None
    grades: dict[str, Grade] = field(default_factory=dict)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_teacher(parser)
    parser.add_argument(
        "--instructions", metavar="FILE", help="the agent's system prompt, for a file of tools"
    )
    parser.add_argument(
        "--examples",
        type=options.positive,
        metavar="N",
        help=f"opening messages to write per tool (default: {USUAL_OPENINGS}, fewer past 20 tools)",
    )
    parser.add_argument(
        "--limit",
        type=options.positive,
        metavar="N",
        help=f"have the teacher label N random logged steps (default: {_USUAL_LIMIT})",
    )
    parser.add_argument(
        "--cases", metavar="FILE", help="where the teacher's cases go (default: beside --output)"
    )


def refuse_stray_flags(arguments: argparse.Namespace, sources: Sources) -> None:
    for path in sources.tool_files:
        raise UsageError(f"{path} holds tools but no examples; add --teacher MODEL to write some")
    for flag in filter(vars(arguments).get, _FLAGS):
        raise UsageError(f"--{flag.replace('_', '-')} needs --teacher MODEL")


def cases_path(arguments: argparse.Namespace) -> str:
    return str(arguments.cases or cases_beside(arguments.output))


def teach_from(arguments: argparse.Namespace, sources: Sources) -> TaughtCases:
    teacher = options.teacher_of(arguments)
    rows, labelled = (sources.inputs.rows, sources.inputs.expected) if sources.inputs else ([], {})
    steps = [case.step for case in sources.cases]
    steps += [row.content.step for row in rows if row.content and row.content.step.tools]
    agents = [*sources.tool_files.values(), *agents_in(steps)]
    if not agents:
        raise UsageError(f"the teacher needs the tools' definitions; {CAPTURE_HINT}")
    if arguments.instructions:
        instructions = options.decoder_of(arguments).read(arguments.instructions).strip()
        agents = [replace(agent, instructions=instructions) for agent in agents]
    unlabelled = [row for row in rows if row.span_id not in labelled]
    logged = steps_to_label(unlabelled, arguments.limit or _USUAL_LIMIT)
    with teacher.replies:
        taught = teach(teacher, agents, logged, arguments.examples, cases_path(arguments))
    warn(taught.warnings)
    FRONTEND.tell(
        f"Saved {count_of(sum(taught.kinds.values()), 'case')} in {taught.cases}, "
        "which you can edit and fit again."
    )
    return taught
