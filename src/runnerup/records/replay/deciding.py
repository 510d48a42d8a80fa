"""From recorded calls to lines of the log. This is what a worker runs."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from opentelemetry.context import Context
from opentelemetry.trace import SpanContext

from runnerup import models
from runnerup.formats.reply import with_answers_as_text
from runnerup.models.answers import checked
from runnerup.records.replay.recorded import Recorded
from runnerup.records.replay.store import Packed
from runnerup.records.traces.conventions.calls import ChatCall
from runnerup.rules.plan import Plan, conversation_of, is_sampled
from runnerup.runtime.adapter import ChatRequest
from runnerup.runtime.planning import plan_for
from runnerup.runtime.reply_tools import as_free_choice
from runnerup.runtime.scope import own_work
from runnerup.selection import Decision, DecisionError, Outcome, Step
from runnerup.settings import Settings
from runnerup.support.hashing import short_hash
from runnerup.telemetry import names
from runnerup.telemetry.attributes import span_attributes
from runnerup.telemetry.content import content_attributes
from runnerup.telemetry.log_file import log_line
from runnerup.telemetry.masks import read_masks
from runnerup.telemetry.record import Record, called_in

FRAMEWORK = "replay"
STAMP = "runnerup.replay"
"""A resource attribute that hashes the model and the content setting, for resuming."""
_PAUSES = (1.0, 4.0, 15.0)
_LONGEST_PAUSE = 60.0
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

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.stopping = threading.Event()
        self._model = models.load(settings)
        info = models.describe(settings.model)
        self.info = replace(info, provider=getattr(self._model, "provider", info.provider))
        self._masks = read_masks()
        self._with_text = settings.capture_content != "false"
        self.stamp = short_hash(f"{self._model.identity} {self._with_text}")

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
        if packed.trace_session and names.SESSION_ID not in recorded.context:
            context = {**recorded.context, names.SESSION_ID: packed.trace_session}
            recorded = replace(recorded, context=context)
        call = recorded.call
        if call.step.tool_required and self.settings.gate_required:
            call = _as_free_choice(call)
            recorded = replace(recorded, call=call)
        conversation = conversation_of(call.step, recorded.context.get(names.SESSION_ID))
        return recorded, plan_for(
            call.step,
            self.settings,
            framework=FRAMEWORK,
            chat_model=call.chat_model,
            conversation=call.earlier.conversation if call.earlier else conversation,
            forcible=call.forcible,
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
        pauses = iter(_PAUSES)
        while True:
            start = time.perf_counter_ns()
            try:
                decision = models.ask(self._model, step, self.settings.timeout)
            except DecisionError as error:
                pause = next(pauses, None) if error.error_type in _PASSING_ERRORS else None
                if pause and error.retry_after is not None:
                    pause = min(error.retry_after, _LONGEST_PAUSE)
                if pause is None or self.stopping.wait(pause):
                    return error, time.perf_counter_ns() - start
            else:
                return decision, time.perf_counter_ns() - start

    def _record(
        self, recorded: Recorded, plan: Plan, answer: Decision | DecisionError, took_ns: int
    ) -> Record:
        reply = recorded.call.reply
        # A reply that the gate forced or redid is not the chat model's own.
        if earlier := recorded.call.earlier:
            own = earlier.own_pick
            reply = reply if reply and own and called_in(reply) == called_in(own) else own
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
        trace_id = int(recorded.trace_id, 16)
        return log_line(
            record,
            attributes,
            SpanContext(trace_id, int(recorded.decision_id, 16), is_remote=False),
            SpanContext(trace_id, int(recorded.parent_id or "0", 16), is_remote=False),
            {**recorded.resource, STAMP: self.stamp},
        )


def _as_free_choice(call: ChatCall) -> ChatCall:
    request = as_free_choice(ChatRequest(call.step, call.chat_model, endpoint=""))
    reply = call.reply and with_answers_as_text(call.reply, request.reply_tools)
    earlier = call.earlier
    if earlier and earlier.own_pick:
        earlier = replace(
            earlier, own_pick=with_answers_as_text(earlier.own_pick, request.reply_tools)
        )
    return replace(call, step=request.step, reply=reply, earlier=earlier)
