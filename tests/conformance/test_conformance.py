"""What every adapter must do, on real provider clients."""

import gc
import json
import re

import pytest

import runnerup
from tests.support.shop import MESSAGE, RESULT, SECOND_STEP
from tests.support.wires import ARGUMENTS, FREE


def without_date(error):
    """Bedrock's errors quote the response's headers."""
    return re.sub(r"'date': '[^']*'", "", str(error))


def test_observing_gives_one_span_and_changes_nothing(driver, style, chat, traced):
    plain = driver.run(style)
    traced.start(capture_content=True)

    assert driver.run(style) == plain == (["search"], "")

    before, after = chat.requests[-2:]
    assert (after.path, after.body) == (before.path, before.body)
    selection = traced.only()
    assert selection["options"] == ("buy", "search", "check_orders", "(none)")
    assert (selection["called"], selection["agreed"]) == (("search",), False)
    assert (selection["outcome"], selection["step"]) == ("observed", 0)
    assert selection["framework"] == driver.framework
    assert selection["chat_model"].endswith(driver.chat_model)
    assert selection.get("blocked_by") == (None if driver.can_force else "unsupported")
    attributes = traced.spans()[0].attributes
    assert json.loads(attributes["input.value"])["messages"] == [
        {"role": "user", "content": MESSAGE}
    ]
    (call,) = json.loads(attributes["output.value"])["reply"]["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == ARGUMENTS


def test_observing_does_not_wait_for_the_decision(driver, style, decisions, traced):
    decisions.open.clear()
    traced.start()

    assert driver.run(style) == (["search"], "")

    assert not runnerup.flush(0)
    decisions.open.set()
    assert traced.only()["choice"] == "buy"


@pytest.mark.forcing
def test_a_confident_pick_is_forced_and_nothing_else_changes(driver, style, chat, traced):
    driver.run(style)
    traced.start(mode="gate")

    assert driver.run(style) == (["buy"], "")

    assert chat.choices == [FREE, "buy"]
    before, after = (request.json for request in chat.requests[-2:])
    for body in (before, after):
        body.pop("tool_choice", None)
        body.get("generation_config", {}).pop("tool_choice", None)
        body["toolConfig"] = body.get("toolConfig", {}).get("tools")
    assert after == before
    selection = traced.only()
    assert (selection["outcome"], selection["agreed"]) == ("forced", True)


def test_the_step_after_a_result_is_step_1_and_is_not_forced(driver, chat, traced):
    traced.start(mode="gate", capture_content=True)

    assert driver.run(message=SECOND_STEP) == ([], "Happy to help.")

    assert chat.choices == [FREE]
    assert traced.only()["step"] == 1
    assert traced.only()["blocked_by"] == "later_step"
    assert traced.only()["called"] == ("(none)",)
    asked, called, result = json.loads(traced.spans()[0].attributes["input.value"])["messages"]
    assert asked == {"role": "user", "content": MESSAGE}
    assert called["tool_calls"][0]["function"]["name"] == "search"
    assert result["role"] == "tool"
    assert RESULT in result["content"]


@pytest.mark.forcing
def test_no_tool_is_forced_where_the_provider_can_say_it(driver, style, chat, decisions, traced):
    decisions.answer({None: 0.9}, confidence=0.87)
    traced.start(mode="gate", force_no_tool=True)

    result = driver.run(style)

    selection = traced.only()
    observed = (result, chat.choices, selection["outcome"], selection["called"])
    if driver.can_force_none:
        assert observed == (([], "Happy to help."), [None], "forced", ("(none)",))
    else:
        assert observed == ((["search"], ""), [FREE], "no_tool", ("search",))


@pytest.mark.parametrize(("threshold", "sent"), [(0.7, "buy"), (0.82, FREE)])
@pytest.mark.forcing
def test_the_gate_compares_confidence_and_not_probability(driver, chat, traced, threshold, sent):
    traced.start(mode="gate", threshold=threshold)

    driver.run()

    assert chat.choices == [sent]
    selection = traced.only()
    assert (selection["probabilities"][0], selection["confidence"]) == (0.84, 0.81)
    assert selection["outcome"] == ("below_threshold" if sent == FREE else "forced")


@pytest.mark.forcing
def test_an_unsure_pick_is_left_by_gate_and_taken_by_force(driver, chat, decisions, traced):
    decisions.answer({None: 0.58, "check_orders": 0.26}, confidence=0.5)
    chat.pick = "check_orders"
    traced.start(mode="gate")

    gated = driver.run(message="Cancel my most recent order")
    with runnerup.override(mode="force"):
        forced = driver.run(message="Cancel my most recent order")

    assert gated[0] == ["check_orders"]
    assert forced[0] == ([] if driver.can_force_none else ["check_orders"])
    last = "forced" if driver.can_force_none else "no_tool"
    assert traced.values("outcome") == ["below_threshold", last]
    assert traced.values("threshold") == [0.7, 0.0]


@pytest.mark.forcing
def test_a_refused_force_is_sent_again_and_remembered(driver, style, chat, traced):
    chat.refuses_forcing_with = 400
    driver.run(style)
    original = chat.requests[-1].body
    traced.start(mode="gate")

    assert driver.run(style) == driver.run(style) == (["search"], "")

    assert chat.choices == [FREE, "buy", FREE, FREE]
    assert chat.requests[-2].body == original
    assert traced.values("outcome") == ["rejected", "blocked"]
    assert traced.values("blocked_by") == [None, "unsupported"]


@pytest.mark.forcing
def test_the_callers_named_choice_is_left_alone(driver, chat, decisions, traced):
    traced.start(mode="force")

    assert driver.run(choice="check_orders")[0] == ["check_orders"]

    assert (chat.choices, traced.spans(), decisions.requests) == (["check_orders"], [], [])


@pytest.mark.forcing
def test_a_required_tool_is_observed_without_the_no_tool_option(driver, chat, traced):
    traced.start(mode="force")

    driver.run(choice="required")

    selection = traced.only()
    assert (chat.choices, selection["blocked_by"]) == ([FREE], "caller_choice")
    assert "(none)" not in selection["options"]


def test_structured_output_is_left_alone(driver, chat, decisions, traced):
    chat.pick = "Query"
    traced.start(mode="force")

    assert driver.structured().query == "mug"

    assert (traced.spans(), decisions.requests) == ([], [])


@pytest.mark.parametrize(("mode", "status"), [("observe", 400), ("gate", 400), ("gate", 403)])
def test_the_hosts_exception_is_unchanged(driver, style, chat, traced, mode, status):
    chat.fails_with = status
    with pytest.raises(Exception, match="Not accepted") as plain:
        driver.run(style)
    traced.start(mode=mode)

    with pytest.raises(plain.type) as instrumented:
        driver.run(style)

    assert without_date(instrumented.value) == without_date(plain.value)
    assert type(instrumented.value.__context__) is type(plain.value.__context__)
    assert len(chat.choices) == (
        3 if (mode, status, driver.can_force) == ("gate", 400, True) else 2
    )
    assert "called" not in traced.only()
    assert traced.spans()[0].status.is_ok


@pytest.fixture
def quick_collections():
    gc.freeze()  # So that a collection need not walk every framework's objects.
    yield
    gc.unfreeze()


@pytest.mark.usefixtures("quick_collections")
@pytest.mark.parametrize("style", ["stream", "async_stream"])
def test_leaving_a_stream_early_still_gives_the_span(driver, style, chat, traced):
    chat.pick = None
    plain = driver.run(style, first_chunk_only=True)
    gc.collect()  # Collected within the next request, a stream would deadlock httpcore's pool.
    traced.start()

    assert driver.run(style, first_chunk_only=True) == plain

    gc.collect()
    assert "called" not in traced.only()
    driver.run(style)
    assert traced.values("called") == [None, ("(none)",)]


def test_instrumenting_is_repeatable_in_any_order(driver, traced):
    counts = []
    for action in (traced.start, traced.start, *[runnerup.uninstrument] * 2, traced.start):
        action()
        driver.run()
        counts.append(len(traced.spans()))

    assert counts == [1, 2, 2, 2, 3]
