"""From recorded calls to lines of the log. This is what a worker runs."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace

from opentelemetry.context import Context

from runnerup import models
from runnerup.formats.handoffs import is_target, tool_of, with_targets_named
from runnerup.formats.reply import with_answers_as_text
from runnerup.models.answers import checked
from runnerup.records.files.journal import resume_key
from runnerup.records.replay.output import STAMP
from runnerup.records.replay.recorded import Recorded
from runnerup.records.replay.store import Packed
from runnerup.records.traces.conventions.calls import ChatCall
from runnerup.rules.plan import Plan, is_sampled
from runnerup.runtime.adapter import ChatRequest
from runnerup.runtime.handoffs import step_to_decide
from runnerup.runtime.planning import plan_for
from runnerup.runtime.reply_tools import as_free_choice
from runnerup.runtime.scope import own_work
from runnerup.selection import (
    ANY_CHAT_CALL,
    Decision,
    DecisionError,
    Message,
    Outcome,
    Point,
    Step,
    Tool,
)
from runnerup.settings import Settings
from runnerup.support.hashing import short_hash
from runnerup.support.retrying import with_retries
from runnerup.telemetry import names
from runnerup.telemetry.attributes import span_attributes
from runnerup.telemetry.content import content_attributes
from runnerup.telemetry.log_file import log_line
from runnerup.telemetry.masks import Masks, read_masks
from runnerup.telemetry.record import Record, called_in

FRAMEWORK = "replay"
# The model's identity stands for the first two. The rest of these leave a decision as it is.
_NOT_IN_THE_STAMP = (
    *("model", "encoder_dir", "encoder_threads", "api_key", "timeout", "sample_rate", "log"),
    *("capture_content", "mode", "rollout", "never_force", "allow_force", "force_no_tool"),
)
_PASSING_ERRORS = ("408", "429", "500", "502", "503", "504", "529", "overloaded")


@dataclass(slots=True)
class Results:
    """What became of one batch."""

    lines: list[bytes] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    sampled_out: int = 0
    without_reply: int = 0


class Replayer:
    """One for each process. Several threads may call it, if its model allows that."""

    def __init__(self, settings: Settings, given_tools: tuple[Tool, ...] = ()) -> None:
        self.settings = settings
        self.stopping = threading.Event()
        self._model = models.load(settings)
        info = models.describe(settings.model)
        self.info = replace(info, provider=getattr(self._model, "provider", info.provider))
        self._masks = read_masks()
        self._with_text = settings.capture_content != "false"
        self._given_tools = given_tools

    @property
    def stamp(self) -> str:
        """Of all that shapes a line. Defaults are left out, so that a new setting changes none."""
        changed = {
            setting.name: value
            for setting in fields(Settings)
            if setting.name not in _NOT_IN_THE_STAMP
            and not setting.name.startswith("review")
            and (value := getattr(self.settings, setting.name)) != setting.default
        }
        plain = short_hash(f"{self._model.identity} {self._with_text}")
        if changed or self._given_tools or self._masks != Masks():
            return resume_key(plain, changed, self._masks, self._given_tools)
        return plain

    @property
    def decides_in_batches(self) -> bool:
        return hasattr(self._model, "decide_many")

    def replay(self, batch: Sequence[Packed]) -> Results:
        planned = [self._planned(packed) for packed in batch]
        sampled = [pair for pair in planned if is_sampled(pair[1].conversation, self.settings)]
        results = Results(sampled_out=len(planned) - len(sampled))
        with own_work():
            answers = self._decide([plan.step for _, plan in sampled])
        for (recorded, plan), (answer, took_ns) in zip(sampled, answers, strict=True):
            if isinstance(answer, DecisionError) and answer.outcome is not Outcome.REFUSAL:
                results.failures.append(str(answer))  # Not written, so that a rerun tries again.
            else:
                record = self._record(recorded, plan, answer, took_ns)
                results.lines.append(self._line(recorded, record))
                results.without_reply += record.reply is None
        return results

    def _planned(self, packed: Packed) -> tuple[Recorded, Plan]:
        recorded = packed.unpack()
        call = recorded.call
        place = call.earlier.place if call.earlier else ANY_CHAT_CALL
        if place.point == Point.TOOL:
            if call.step.tool_required and self.settings.gate_required:
                call = _as_free_choice(call)
            call = _with_handoffs_as_options(call, self.settings)
        return replace(recorded, call=call), plan_for(
            call.step,
            self.settings,
            framework=FRAMEWORK,
            chat_model=call.chat_model,
            conversation=recorded.conversation,
            forcible=call.forcible,
            place=place,
        )

    def _decide(self, steps: list[Step]) -> list[tuple[Decision | DecisionError, int]]:
        """Each answer, with the nanoseconds that it took."""
        if not (steps and (decide_many := getattr(self._model, "decide_many", None))):
            return [self._ask_with_retries(step) for step in steps]
        start = time.perf_counter_ns()
        decisions = decide_many(steps)
        share = (time.perf_counter_ns() - start) // len(steps)
        return [(checked(made, step), share) for made, step in zip(decisions, steps, strict=True)]

    def _ask_with_retries(self, step: Step) -> tuple[Decision | DecisionError, int]:
        start = 0

        def ask() -> Decision:
            nonlocal start
            start = time.perf_counter_ns()
            return models.ask(self._model, step, self.settings.timeout)

        answer: Decision | DecisionError
        try:
            answer = with_retries(ask, _will_pass, self.stopping)
        except DecisionError as error:
            answer = error
        return answer, time.perf_counter_ns() - start

    def _record(
        self, recorded: Recorded, plan: Plan, answer: Decision | DecisionError, took_ns: int
    ) -> Record:
        reply = recorded.call.reply
        # A reply that the gate forced or redid is not the chat model's own.
        if earlier := recorded.call.earlier:
            own = earlier.own_pick
            reply = reply if reply and own and _is_same_pick(reply, own) else own
        return Record(
            plan=plan,
            model=self.info,
            model_identity=self._model.identity,
            result=answer,
            mode_outcome=Outcome.OBSERVED,
            reply=reply,
            chat_input_tokens=None,
            chat_output_tokens=None,
            start_ns=recorded.start_ns,
            end_ns=recorded.start_ns + took_ns,
        )

    def _line(self, recorded: Recorded, record: Record) -> bytes:
        is_names_only = record.reply is not recorded.call.reply
        masks = replace(self._masks, reply=True) if is_names_only else self._masks
        attributes = span_attributes(record, Context(recorded.context))
        attributes |= content_attributes(record, masks, with_text=self._with_text)
        if earlier := recorded.call.earlier:  # Its log may have left out part of a long turn.
            attributes[names.STEP] = earlier.step_index
        own, parent = recorded.span_and_parent(recorded.decision_id)
        return log_line(record, attributes, own, parent, {**recorded.resource, STAMP: self.stamp})


def _will_pass(error: BaseException) -> bool:
    return isinstance(error, DecisionError) and error.error_type in _PASSING_ERRORS


def _is_same_pick(reply: Message, own: Message) -> bool:
    """A log from before handoffs were told apart names their tool alone."""
    called, logged = called_in(reply), called_in(own)
    if any(map(is_target, logged)):
        return called == logged
    return list(map(tool_of, called)) == list(map(tool_of, logged))


def _with_handoffs_as_options(call: ChatCall, settings: Settings) -> ChatCall:
    step = step_to_decide(call.step, settings)
    reply = call.reply and with_targets_named(call.reply, step.options)
    return call if step is call.step else replace(call, step=step, reply=reply)


def _as_free_choice(call: ChatCall) -> ChatCall:
    request = as_free_choice(ChatRequest(call.step, call.chat_model, endpoint=""))
    reply = call.reply and with_answers_as_text(call.reply, request.reply_tools)
    earlier = call.earlier
    if earlier and earlier.own_pick:
        earlier = replace(
            earlier, own_pick=with_answers_as_text(earlier.own_pick, request.reply_tools)
        )
    return replace(call, step=request.step, reply=reply, earlier=earlier)
