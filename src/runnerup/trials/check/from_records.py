"""A check that sends recorded steps again, with another model, tools or instructions."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runnerup.formats.handoffs import is_target, with_handoffs_spelled_out, with_targets_named
from runnerup.formats.reply import renamed
from runnerup.formats.resending import can_resend, made_portable
from runnerup.records.labels.expected import Expected
from runnerup.records.labels.matching import match_labels
from runnerup.records.labels.reading import Label
from runnerup.records.replay.reading import Calls
from runnerup.records.replay.recorded import Recorded
from runnerup.records.traces.conventions.calls import ChatCall
from runnerup.records.traces.rows import Row, message_key
from runnerup.selection import Message, Point, Step, Tool, UsageError
from runnerup.support.frontend import Frontend
from runnerup.support.hashing import short_hash
from runnerup.teaching.asking.batch import Batch
from runnerup.teaching.asking.chat import NoAnswer, OfflineChat
from runnerup.trials.check import setups
from runnerup.trials.check.comparing import MOST_RUNS, Case, compare
from runnerup.trials.check.findings import Findings
from runnerup.trials.runner.choices import choice_of, setup_of


@dataclass(frozen=True, slots=True)
class Edit:
    """What replaces each step's own."""

    tools: tuple[Tool, ...] = ()
    instructions: str | None = None

    def of(self, step: Step) -> Step:
        if self.instructions is not None:
            said = (message for message in step.messages if message.role != "system")
            step = replace(step, messages=(Message("system", self.instructions), *said))
        return replace(step, tools=self.tools or step.tools)

    def is_for(self, step: Step) -> bool:
        """Steps that offer none of its tools are another agent's."""
        names = {tool.name for tool in self.tools}
        return not names or any(tool.name in names for tool in step.tools)


def choose_steps(
    calls: Calls, edit: Edit, labels: Sequence[Label] | None, most: int, frontend: Frontend
) -> dict[Case, Recorded]:
    """At random, and the same ones each time. With labels, only those that have one."""
    expected = {} if labels is None else _expected(calls, edit, labels, frontend)
    usable = (
        recorded
        for recorded in calls
        if _is_usable(recorded.call, edit) and (labels is None or recorded.decision_id in expected)
    )
    chosen = heapq.nsmallest(most, usable, key=lambda recorded: short_hash(recorded.decision_id))
    if not chosen:
        needs = ["its whole conversation", "the tools' definitions", "the chat model's own reply"]
        needs += ["a tool that --tools names"] * bool(edit.tools) + ["a label"] * (
            labels is not None
        )
        raise UsageError(f"no recorded step can be sent again; one needs {', '.join(needs)}")
    return {_case(r, expected.get(r.decision_id, ())): r for r in chosen}


def _is_usable(call: ChatCall, edit: Edit) -> bool:
    """A log's routers and handoff targets are our reading of a request, and not the request."""
    if call.earlier and call.earlier.place.point != Point.TOOL:
        return False
    tools = edit.tools or call.step.tools
    are_defined = any(tool.description or tool.parameters for tool in tools)
    if not are_defined or any(is_target(tool.name) for tool in tools):
        return False
    return bool(_own_reply(call)) and edit.is_for(call.step) and can_resend(call.step)


def _case(recorded: Recorded, expected: Expected) -> Case:
    call = recorded.call
    chosen = [_choice_in(reply, call.step)] if (reply := _own_reply(call)) else []
    return Case(call.step.user_text, chosen, expected, span_id=recorded.decision_id)


def _own_reply(call: ChatCall) -> Message | None:
    """As opposed to one that the gate forced."""
    return call.earlier.own_pick if call.earlier else call.reply


def _choice_in(reply: Message, step: Step) -> str:
    named = with_targets_named(reply, with_handoffs_spelled_out(step).options)
    return choice_of(call.name for call in named.tool_calls)


def _options_in(*steps: Step) -> frozenset[str]:
    return frozenset(t.name for step in steps for t in with_handoffs_spelled_out(step).tools)


def _expected(
    calls: Calls, edit: Edit, labels: Sequence[Label], frontend: Frontend
) -> dict[str, Expected]:
    rows = [
        Row(
            span_id=recorded.decision_id,
            trace_id=recorded.trace_id,
            step=recorded.call.step.index,
            offered=_options_in(recorded.call.step, edit.of(recorded.call.step)),
            message_key=message_key(recorded.call.step.user_text),
        )
        for recorded in calls
    ]
    matched = match_labels(labels, rows)
    for warning in matched.warnings:
        frontend.warn(warning)
    return matched.expected


def check_steps(
    steps: dict[Case, Recorded], edit: Edit, chat: OfflineChat, concurrency: int, frontend: Frontend
) -> Findings:
    edited = {case: edit.of(recorded.call.step) for case, recorded in steps.items()}
    frontend.tell(chat.notice("recorded conversations", list(edited.values())))
    frontend.tell(f"A step whose choice differs is sent up to {MOST_RUNS - 1} more times.")

    def ask(case: Case) -> str:
        step, own_names = made_portable(edited[case])
        try:
            reply = chat.ask(step)
        except NoAnswer as failure:  # Unlike a grade, a verdict cannot do without it.
            raise UsageError(f"no verdict: {failure}, on span {case.span_id}") from None
        if not (reply.calls or reply.text.strip() or reply.is_refusal) and reply.is_cut_off:
            raise UsageError(f"no verdict: the reply on span {case.span_id} was cut off")
        return _choice_in(renamed(Message("assistant", "", reply.calls), own_names), edited[case])

    def run(cases: Sequence[Case]) -> None:
        with frontend.progress("Sending", len(cases)) as advance:
            batch = Batch[Case, str](ask, lambda case, choice: case.after.append(choice), advance)
            batch.run([(case, 1) for case in cases], concurrency)

    run(list(steps))
    before = setups.merged(setup_of(r.call.step, r.call.chat_model) for r in steps.values())
    after = setups.merged(setup_of(step, chat.model.name) for step in edited.values())
    return Findings(compare(list(steps), run), setups.changes(before, after))
