import pytest

from runnerup.launch import console
from runnerup.telemetry.emitter import listeners
from tests.conformance.drivers.sdks import OpenAIChat
from tests.support.shop import MESSAGE, SECOND_STEP, TOOLS


@pytest.fixture
def shown():
    lines = []
    listeners.append(
        lambda record: lines.extend(console.render(record, colour=False, unicode=True).splitlines())
    )
    yield lines
    listeners.pop()


@pytest.mark.parametrize(
    ("settings", "message", "ending", "bars"),
    [
        ({}, MESSAGE, "called search  observed", 3),
        ({"threshold": 0.9}, MESSAGE, "called search  observed", 0),
        ({"mode": "gate"}, MESSAGE, "called buy  forced", 0),
        ({"mode": "verify"}, MESSAGE, "called buy  redone, was search", 3),
        (
            {"mode": "verify"},
            SECOND_STEP,
            "called (none)  left alone, gate blocked (later_step)",
            3,
        ),
    ],
)
def test_one_line_and_bars_for_a_confident_disagreement(
    settings, message, ending, bars, chat, traced, shown
):
    traced.start(**settings)

    OpenAIChat(chat.url).run(message=message)

    traced.only()
    assert shown[0].endswith(f"picked buy (0.81)  {ending}")
    assert len(shown) == 1 + bars


def test_the_embedded_model_gets_no_bars_on_a_step_that_it_does_not_know(
    chat, traced, shown, encoder_files
):
    traced.start(model="local", threshold=0)
    asked = [{"role": "user", "content": "What is the status of my orders?"}]
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]

    for messages in (earlier + asked, asked):
        OpenAIChat(chat.url).send(model="m", messages=messages, tools=TOOLS)

    assert traced.values("agreed") == [False, False]
    assert [line.startswith("runnerup") for line in shown] == [True, True, False, False, False]
