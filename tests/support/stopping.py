"""A fixture that stops a function at its first choice, as a check does."""

from contextlib import suppress

import pytest

import runnerup
from runnerup.runtime.intercept import wrappers
from runnerup.trials.runner.stopping import Stopper


class Ended(BaseException):
    """In place of the end of the process."""


@pytest.fixture
def first_ending(monkeypatch):
    """Runs a function as a check does. Gives the ending, and what the function got hold of."""
    endings, received = [], []

    def end(ending):
        endings.append(ending)
        raise Ended

    def check(function):
        with suppress(Ended):
            stopper.run(lambda: received.append(function()))
        return endings[0], received

    stopper = Stopper(end)
    runnerup.instrument(mode="off")
    monkeypatch.setattr(wrappers, "takes_every_call", stopper.take)
    return check
