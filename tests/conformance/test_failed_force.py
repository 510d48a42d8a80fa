"""However a forced request fails, the application gets the reply to its own."""

from contextlib import suppress

import pytest

from tests.support import failures
from tests.support.wires import FREE

pytestmark = pytest.mark.forcing

FAILURES = {
    "500": failures.status(500),
    "empty": failures.empty,
    "hung up": failures.hung_up,
    "cut after headers": failures.cut_after_headers,
}


def test_the_original_is_sent_whichever_way_the_force_fails(driver, style, chat, traced):
    usual = chat.respond
    for name, failure in FAILURES.items():
        chat.respond = usual
        chat.requests.clear()
        failures.spoil_forced(chat, failure)
        traced.start(mode="gate")

        assert driver.run(style) == (["search"], ""), name

        assert chat.choices[0] == "buy"
        assert chat.choices.count(FREE) == 1
        assert traced.values("outcome")[-1] == "rejected"
        assert traced.values("called")[-1] == ("search",)


@pytest.mark.parametrize("status", [429, 503])
def test_a_provider_that_is_down_gets_one_extra_request_at_most(driver, chat, traced, status):
    chat.fails_with = status
    traced.start(mode="gate")

    for _ in range(3):
        with pytest.raises(Exception, match="Not accepted"):
            driver.run()

    assert chat.choices == (["buy"] * 3 if status == 429 else ["buy", FREE, FREE, FREE])


@pytest.mark.parametrize("style", ["stream", "async_stream"])
def test_forced_streams_that_keep_breaking_off_pause_the_forcing(driver, style, chat, traced):
    failures.spoil_forced(chat, failures.cut_before_the_end)
    traced.start(mode="gate")

    for number in range(4):
        with suppress(Exception):
            driver.run(style, message=f"Buy mug {number}")

    assert 1 <= chat.choices.count("buy") <= 3  # Some clients make it look like a rejection.
    assert traced.values("outcome")[-1] == "blocked"
