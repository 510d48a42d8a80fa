"""Checking what a decision model answered before anything acts on it."""

from __future__ import annotations

from dataclasses import replace
from numbers import Real

from runnerup.selection import Decision, DecisionError, Outcome, Step

_ROUNDING = 1e-6


def invalid_reply(problem: str) -> DecisionError:
    return DecisionError(f"the decision model's reply {problem}", error_type="invalid_reply")


def too_slow() -> DecisionError:
    return DecisionError("no decision within RUNNERUP_TIMEOUT", outcome=Outcome.TIMEOUT)


def checked(decision: Decision, step: Step) -> Decision:
    """The decision with plain floats, most probable first, or `DecisionError`."""
    options = set(step.options)
    if not decision.probabilities.keys() <= options or decision.choice not in options:
        raise invalid_reply("names an option that was not offered")
    if decision.choice not in decision.probabilities:
        raise invalid_reply("gives no probability for its own pick")
    ranked = sorted(
        ((option, unit_number(p)) for option, p in decision.probabilities.items()),
        key=lambda pair: (-pair[1], pair[0] != decision.choice),
    )
    return replace(
        decision, confidence=unit_number(decision.confidence), probabilities=dict(ranked)
    )


def unit_number(value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if -_ROUNDING <= number <= 1 + _ROUNDING:
            return min(max(number, 0.0), 1.0)
    raise invalid_reply("holds a probability or confidence that is not a number from 0 to 1")
