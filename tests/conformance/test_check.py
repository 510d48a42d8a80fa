"""Under a check, every framework and SDK is stopped before the application has the reply."""

from contextlib import suppress

import pytest

from tests.conformance.drivers import DRIVERS


@pytest.mark.parametrize(("pick", "choice"), [("buy", "buy"), (None, "(none)")])
def test_not_one_chunk_is_handed_over(first_ending, chat, driver, style, pick, choice):
    chat.pick = pick

    ending, received = first_ending(lambda: driver.run(style, first_chunk_only=True))

    assert (ending.kind, ending.text, received) == ("chose", choice, [])
    assert {"tool buy", "tool search", "instructions", "model"} < ending.setup.keys()


def test_an_outage_is_not_handed_over_either(first_ending, chat, driver, style):
    chat.fails_with = 400

    def falls_back():
        with suppress(Exception):
            driver.run(style)

    ending, received = first_ending(falls_back)

    assert (ending.kind, received) == ("failed", [])


@pytest.mark.forcing
def test_a_tool_that_the_caller_names_does_not_run(first_ending, driver):
    ending, received = first_ending(lambda: driver.run(driver.styles[0], choice="buy"))

    assert (ending.kind, ending.text, received) == ("fixed", "buy", [])


# A bare SDK's schema looks like any tool.
FRAMEWORKS = ("langchain", "llama_index", "pydantic_ai", "openai_agents")


@pytest.mark.parametrize("driver", [d for d in DRIVERS if d.framework in FRAMEWORKS], indirect=True)
def test_a_frameworks_structured_output_is_no_choice(first_ending, chat, driver):
    chat.pick = "Query"

    ending, received = first_ending(driver.structured)

    assert (ending.kind, [answer.query for answer in received]) == ("never_asked", ["mug"])
