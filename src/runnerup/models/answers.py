"""Checking what a decision model answered before anything acts on it."""

from __future__ import annotations

import re
from dataclasses import replace
from numbers import Real
from typing import Any

from runnerup.selection import Decision, DecisionError, Outcome, Step

SEE_DOCTOR = "; `runnerup doctor` shows where"
_SOURCES = ("logprobs", "stated")
_ROUNDING = 1e-6
_MODEL_NAME = re.compile(r"[\w.:/@+~-]{1,128}", re.ASCII)


def invalid_reply(problem: str) -> DecisionError:
    return DecisionError(f"the decision model's reply {problem}", error_type="invalid_reply")


def too_slow() -> DecisionError:
    late = "no decision came in time; raise RUNNERUP_TIMEOUT, or use a quicker model"
    return DecisionError(late, outcome=Outcome.TIMEOUT)


def refusal() -> DecisionError:
    return DecisionError("the decision model refused to answer", outcome=Outcome.REFUSAL)


def raised(error: BaseException, activity: str) -> DecisionError:
    """A foreign exception's message may quote the conversation, so only the type is kept."""
    kind = type(error).__name__
    return DecisionError(f"{activity} raised {kind}{SEE_DOCTOR}", error_type=kind)


def checked(decision: Decision, step: Step) -> Decision:
    """The decision with plain floats, most probable first, or `DecisionError`."""
    options = set(step.options)
    if not decision.probabilities.keys() <= options or decision.choice not in options:
        raise unknown_option()
    if decision.choice not in decision.probabilities:
        raise invalid_reply("gives no probability for its own pick")
    ranked = sorted(
        ((option, unit_number(p)) for option, p in decision.probabilities.items()),
        key=lambda pair: (-pair[1], pair[0] != decision.choice),
    )
    source = decision.probability_source
    return replace(
        decision,
        confidence=unit_number(decision.confidence),
        probabilities=dict(ranked),
        model_name=model_name(decision.model_name, step),
        input_tokens=token_count(decision.input_tokens),
        output_tokens=token_count(decision.output_tokens),
        probability_source=source if source in _SOURCES else None,
    )


def unknown_option() -> DecisionError:
    return invalid_reply("names an option that was not offered")


def model_name(name: object, step: Step) -> str | None:
    """It goes on the span, so it must look like a name and be no echo of the conversation."""
    if not (isinstance(name, str) and _MODEL_NAME.fullmatch(name)):
        return None
    return None if any(name in message.content for message in step.messages) else name


def token_count(count: object) -> int | None:
    return count if type(count) is int and 0 <= count < 2**31 else None


def unit_number(value: object) -> float:
    number: Any = value
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and -_ROUNDING <= number <= 1 + _ROUNDING:
        return min(max(float(number), 0.0), 1.0)
    raise invalid_reply("holds a probability or confidence that is not a number from 0 to 1")
