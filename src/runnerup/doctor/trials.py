"""One made-up question for the decision model, and one for the reviewer."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any

from runnerup.models.answers import SEE_DOCTOR, too_slow
from runnerup.runtime.deciding import roles
from runnerup.runtime.deciding.pending import Question, Result
from runnerup.runtime.deciding.pool import Pool
from runnerup.runtime.scope import own_work
from runnerup.selection import DecisionError, Message, Step, Tool, ToolCall, Write, option_name
from runnerup.settings import Settings

_GRACE_SECONDS = 5.0  # Past the timeout, so that a slow model's own time can be told.
_TRIAL = Step(
    (Message("user", "What is the weather like in Paris today?"),),
    (Tool("get_weather", "Get today's weather in a city."), Tool("send_email", "Send an email.")),
)
_WRITE = Write(_TRIAL, Message("assistant", tool_calls=(ToolCall("send_email", "{}", "call_0"),)))


def try_decision(settings: Settings) -> dict[str, Any]:
    return _try(
        roles.deciding(settings),
        _TRIAL,
        settings.timeout,
        lambda decision: {
            "choice": option_name(decision.choice),
            "confidence": decision.confidence,
        },
    )


def try_review(settings: Settings) -> dict[str, Any] | None:
    if settings.reviewer is None:
        return None
    role = roles.reviewing(settings.reviewer, settings)
    return _try(role, _WRITE, settings.review_timeout, lambda review: {"doubt": review.doubt})


def _try(
    role: roles.Role[Question, Result],
    question: Question,
    timeout: float,
    show: Callable[[Result], dict[str, Any]],
) -> dict[str, Any]:
    def failed(problem: str) -> dict[str, Any]:
        return {"error": role.explain(DecisionError(problem))}

    try:
        with own_work():
            model = role.load()
    except Exception as error:
        is_a_setting = isinstance(error, DecisionError) and error.error_type == "setting"
        return {"error": str(error)} if is_a_setting else failed(_explained(error))
    start = time.monotonic()
    answer = _on_another_thread(lambda: role.ask(model, question, timeout))
    if not wait([answer], timeout + _GRACE_SECONDS).done:
        return failed(str(too_slow()))
    if failure := answer.exception():
        return failed(_explained(failure))
    seconds = round(time.monotonic() - start, 3)
    if seconds > timeout:
        return failed(f"it took {seconds} s, which is more than RUNNERUP_TIMEOUT")
    return {**show(answer.result()), "seconds": seconds}


def _on_another_thread(ask: Callable[[], Result]) -> Future[Result]:
    """As in the application: a user's model may never return."""
    answer: Future[Result] = Future()

    def run() -> None:
        try:
            answer.set_result(ask())
        except BaseException as error:
            answer.set_exception(error)

    Pool(1, 1).submit(run, urgent=True)
    return answer


def _explained(error: BaseException) -> str:
    """A foreign exception's message may hold a key, so only the type and the place are told."""
    cause = error.__cause__ if isinstance(error, DecisionError) else error
    if cause is None:
        return str(error)
    is_ours = isinstance(error, DecisionError)
    told = str(error) if is_ours else f"the decision model raised {type(error).__name__}"
    told = told.removesuffix(SEE_DOCTOR)
    if isinstance(cause, ModuleNotFoundError):
        return f"{told} (there is no module {cause.name})"
    if isinstance(cause, SyntaxError):
        return f"{told} (at {cause.filename}:{cause.lineno})"
    places = [f"{at.filename}:{at.lineno}" for at in traceback.extract_tb(cause.__traceback__)]
    return f"{told} (at {places[-1]})" if places else told
