"""What every framework's hold must do."""

import asyncio
from contextlib import suppress

import pytest

import runnerup
from runnerup.rules.holding import is_objection
from tests.review.agents import SHOPS, PydanticAI
from tests.support.loopback import Response
from tests.support.reviewing import REASON

WRONG, RIGHT = ("buy", "wrong mug"), ("buy", "blue mug")


@pytest.fixture(params=SHOPS.values())
def shop(request, scripted, reviewed):
    reviewed.start(review="hold")
    return request.param(scripted.url)


@pytest.mark.parametrize("way", ["sync", "async", "stream"])
def test_a_doubted_write_is_held_and_its_correction_runs(shop, way, scripted, reviewed, caplog):
    scripted.script = [[WRONG], [RIGHT]]

    shop.run(way)

    objection, result = scripted.results
    assert shop.bought == ["blue mug"]
    assert is_objection(objection)
    assert REASON in objection
    assert "Bought: blue mug" in result
    assert reviewed.reviews("call_id", "outcome") == [("call_0_0", "held"), ("call_1_0", "passed")]
    assert not [record for record in caplog.records if record.name == "runnerup"]


def test_the_same_call_sent_again_runs(shop, scripted, reviewed):
    scripted.script = [[WRONG], [WRONG]]

    shop.run()

    assert shop.bought == ["wrong mug"]
    assert reviewed.reviews("outcome") == ["held", "insisted"]


def test_a_turn_has_two_holds_at_most_even_in_parallel(shop, scripted, reviewed):
    scripted.script = [
        [("buy", "wrong 1")],
        [("buy", "wrong 2"), RIGHT, ("buy", "wrong 3")],
        [WRONG],
    ]

    shop.run()

    assert len(shop.bought) == len(set(shop.bought)) == 3
    assert {"blue mug", "wrong mug"} < set(shop.bought)
    assert sum(map(is_objection, scripted.results)) == 2
    assert reviewed.reviews("outcome").count("held") == 2


def test_a_read_does_not_wait_for_the_write_beside_it(shop, scripted, reviewer):
    scripted.script = [[("search", "wrong mug"), WRONG]]
    reviewer.handler = lambda _: None if shop.searched.wait(10) else Response({}, 500)

    shop.run()

    assert shop.bought == []
    assert [question["call"]["name"] for question in reviewer.questions] == ["buy"]


def test_a_failing_or_late_reviewer_lets_the_write_run(shop, scripted, reviewer, reviewed):
    scripted.script = [[WRONG], [], [WRONG]]
    reviewer.handler = lambda _: Response({}, 500)
    shop.run()
    reviewer.open.clear()
    with runnerup.override(review_timeout=0.05):
        shop.run()

    assert shop.bought == ["wrong mug", "wrong mug"]
    assert reviewed.reviews("outcome") == ["error", "timeout"]


def test_a_run_that_is_cancelled_while_it_waits_writes_nothing(
    shop, scripted, reviewer, reviewed, monkeypatch
):
    monkeypatch.setattr("runnerup.runtime.recording.open_review._TOOL_WAKES_SECONDS", 0.05)
    scripted.script = [[RIGHT, ("search", "mug")]]
    reviewer.open.clear()

    async def cancel():
        task = asyncio.create_task(shop.run_async(shop.agent()))
        assert await asyncio.to_thread(shop.searched.wait, 10)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    reviewer.open.set()

    assert reviewed.reviews("outcome") == ["observed"]
    assert shop.bought == []


@pytest.mark.parametrize("direct", ["buy", "search"])
def test_a_write_is_not_held_where_the_run_ends_on_a_result(shop, direct, scripted, reviewed):
    if isinstance(shop, PydanticAI):  # Its way to end on a call is an output tool.
        from pydantic_ai import ToolOutput

        output = ToolOutput(lambda query: query, name="answer")
        scripted.script = [[WRONG, ("answer", "Done")]]
        shop.run(output_type=output, end_strategy="exhaustive")
    else:
        scripted.script = [[WRONG, ("search", "mug")]]
        shop.run(direct=direct)

    assert shop.bought == ["wrong mug"]
    assert reviewed.reviews("outcome") == ["observed"]


@pytest.mark.parametrize("settings", [{"review": "observe"}, {"rollout": 0}])
def test_observing_and_the_control_group_wait_for_nothing(
    shop, settings, scripted, reviewer, reviewed
):
    scripted.script = [[WRONG]]
    reviewer.open.clear()

    with runnerup.override(**settings):
        shop.run()
    reviewer.open.set()

    assert shop.bought == ["wrong mug"]
    assert reviewed.reviews("outcome", "doubt") == [("observed", 0.9)]
