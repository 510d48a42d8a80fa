"""Ends a run at its first choice, before the application has seen any of the reply.

Nothing is raised, since an application can catch anything: `end` does not return.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NoReturn

from runnerup.formats.fields import get, is_a
from runnerup.formats.reply import Reply
from runnerup.frameworks.common.provider_tools import provider_tools
from runnerup.instrumentor import RunnerupInstrumentor
from runnerup.runtime.adapter import Call, ChatRequest, Method, PatchPoint
from runnerup.runtime.delivery.results import Delivery, Entered, Sink
from runnerup.runtime.exchange import Attempt
from runnerup.runtime.handoffs import with_handoffs_as_options
from runnerup.runtime.intercept import wrappers
from runnerup.runtime.intercept.calls import Sending
from runnerup.runtime.scope import call_owner
from runnerup.selection import NO_TOOL, Point, Step
from runnerup.settings import Settings
from runnerup.trials.runner.agent import describe
from runnerup.trials.runner.choices import Ending, choice_of, setup_of

_STRUCTURED = object()
"""As `call_owner`: a framework says that it asks for structured output, and the SDK checks that."""


class _Unheard:
    def read(self, item: object) -> None: ...

    def finish(self) -> None: ...

    def abandon(self) -> None: ...


class Stopper:
    """Takes every chat call in the process, on any thread."""

    def __init__(self, end: Callable[[Ending], NoReturn]) -> None:
        self._end = end
        self._failure = ""

    def install(self) -> None:
        """For good: the agent's own settings cannot switch it off."""
        instrumentor = RunnerupInstrumentor()
        instrumentor.instrument(mode="off")
        vars(instrumentor).update(instrument=lambda **_: None, uninstrument=lambda **_: None)
        wrappers.takes_every_call = self.take

    def run(self, answer: Callable[[], object]) -> NoReturn:
        self._failure = ""
        try:
            answer()
        except BaseException as error:
            self._failure = describe(error)
        self._end(
            Ending("failed", self._failure) if self._failure else Ending("never_asked", NO_TOOL)
        )

    def take(self, point: PatchPoint, original: Method, call: Call) -> Sending | None:
        try:
            if hosted := provider_tools(call):
                self._end(Ending("refused", ", ".join(hosted)))
            if call_owner.get() is True:
                return None
            if point.offers_tools(call):
                return self._stop_at_choice(point, original, call)
        except Exception as error:
            self._end(Ending("failed", describe(error)))
        return self._note_failure(point, original, call) if point.sends_request else None

    async def _note_failure(
        self, point: PatchPoint, original: Method, call: Call
    ) -> tuple[Attempt, Sink]:
        """An agent that apologises for an outage has not chosen "no tool"."""
        attempt = await Attempt(replace(point, delivery=Delivery), call).send(original, False)
        if attempt.error:
            self._failure = describe(attempt.error)
            if _is_an_outage(attempt.error):  # What the agent does instead is not its usual way.
                self._end(Ending("failed", self._failure))
        return attempt, _Unheard()

    async def _stop_at_choice(
        self, point: PatchPoint, original: Method, call: Call
    ) -> tuple[Attempt, Sink]:
        attempt = Attempt(point, call)
        try:
            if point.prepare:
                call.prepared = await point.prepare(call)
            request = point.read_request(call)
            if request is None and not point.sends_request:
                await attempt.send(original, _STRUCTURED)
            elif request and _is_no_choice(request):
                await attempt.send(original)
            else:
                request = request or ChatRequest(Step((), ()))
                if request.place.point == Point.TOOL:
                    request = with_handoffs_as_options(request, Settings())
                attempt.reply = request.new_reply()
                await _read_choice(attempt, point, original, call)
                if not attempt.error:
                    self._end_if_chosen(request, attempt.reply)
            if attempt.error:  # The application would fall back on another model, or on a tool.
                raise attempt.error
        except BaseException as error:
            self._end(Ending("failed", describe(error)))
        return attempt, _Unheard()

    def _end_if_chosen(self, request: ChatRequest, reply: Reply) -> None:
        message = reply.message()
        if message is None and not reply.is_declined:
            self._end(Ending("failed", "the chat model's reply was empty or cut off"))
        called = [call.name for call in message.tool_calls] if message else []
        if called or (request.step.tools and not request.is_fixed):
            setup = setup_of(request.step, request.chat_model)
            self._end(Ending("fixed" if request.is_fixed else "chose", choice_of(called), setup))


def _is_an_outage(error: Exception) -> bool:
    """As opposed to an error that the agent may expect, such as a file that is not there."""
    status = get(error, "status_code", "code")
    is_overloaded = isinstance(status, int) and (status == 429 or status >= 500)
    return is_overloaded or is_a(error, "APIConnectionError")


def _is_no_choice(request: ChatRequest) -> bool:
    """A shortlist only narrows the choice to come, and nobody runs the schema of an answer."""
    offers_no_choice = request.is_fixed or len(request.step.tools) < 2
    is_schema = call_owner.get() is _STRUCTURED and offers_no_choice
    return is_schema or request.place.point == Point.SHORTLIST


async def _read_choice(attempt: Attempt, point: PatchPoint, original: Method, call: Call) -> None:
    if point.claims is None:  # A sub-question has its route already, and the method would run it.
        point.read_reply(call, None, attempt.reply)
        return
    await attempt.send(original)
    await attempt.look_ahead(until=lambda _: False)
    if isinstance(attempt.delivery, Entered):
        stream = await attempt.delivery.__aenter__()
        async for _ in stream:
            pass
        point.read_reply(call, stream, attempt.reply)
