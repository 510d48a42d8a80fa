import pytest

from runnerup.launch import console
from runnerup.telemetry.emitter import listeners
from tests.conformance.drivers.sdks import OpenAIChat
from tests.support.shop import MESSAGE, SECOND_STEP


@pytest.fixture
def shown():
    lines = []
    listeners.append(
        lambda record: lines.append(console.render(record, colour=False, unicode=True))
    )
    yield lines
    listeners.pop()


@pytest.mark.parametrize(
    ("message", "ending"),
    [
        (MESSAGE, "called buy  redone, was search"),
        (SECOND_STEP, "called (none)  left alone, gate blocked (later_step)"),
    ],
)
def test_the_first_line_says_what_became_of_the_call(chat, traced, shown, message, ending):
    traced.start(mode="verify")

    OpenAIChat(chat.url).run(message=message)

    traced.only()
    assert shown[0].splitlines()[0].endswith(ending)
