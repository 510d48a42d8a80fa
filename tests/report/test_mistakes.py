"""The findings that lead the report."""

import tracemalloc
from pathlib import Path

import pytest

from runnerup.report.findings.exchanges import is_error
from runnerup.rules.holding import objection
from tests.report.conversations import calling, calls, review, says, spans_of, user
from tests.support.decisions import span, write_log

FAILED = "Error: the order has shipped"
HELD = objection("The order is invalid.")


def findings(cli, spans):
    return cli.json("report", write_log(Path("log"), spans))["findings"]


def kinds(cli, *parts, **more):
    return [finding["kind"] for finding in findings(cli, spans_of(*parts, **more))]


@pytest.mark.parametrize(
    ("said", "tool", "arguments", "is_invented"),
    [
        ("Mail Ann", "send_email", {"to": "ann@example.com"}, True),
        ("Mail Ann@Shop.io", "send_email", {"to": "ann@shop.io"}, False),
        ("Mail ann@shop.io and Bo", "send_email", {"to": "ann@shop.io, bo@shop.io"}, True),
        ("Cancel it", "cancel", {"order": "ORD-7512"}, True),
        ("Cancel it", "cancel", {"orderId": 75120}, True),
        ("Cancel it", "cancel", {"lines": [{"item_ids": ["a1b2c3"]}]}, True),
        ("Cancel order 7512", "cancel", {"order_id": "ORD-007512"}, False),
        ("Cancel w 12 ab", "cancel", {"order_id": "#W12AB"}, False),
        ("Send it home", "buy", {"address": "12 Elm Street"}, True),
        ("Send it to 12 Elm St.", "buy", {"address": "12 Elm Street, Leeds"}, False),
        ("Ring 555 010 2030", "buy", {"phone": "+15550102030"}, False),
        ("Buy it", "buy", {"amount": 12345, "date": "2026-01-02", "period": "FY2026"}, False),
        ("Buy it", "buy", {"idempotency_key": "k-91827", "request_id": "r-91827"}, False),
        ("Make one", "create_order", {"order_id": "ORD-9999"}, False),
        ("Make one", "create_order", {"customer_id": "C-9999"}, True),
        ("Find it", "search", {"order_id": "ORD-7512"}, False),
    ],
)
def test_an_invented_value(said, tool, arguments, is_invented, cli):
    found = kinds(cli, user(said), calls(tool, **arguments), says())

    assert found == ["invented_value"] * is_invented


def test_a_value_is_not_invented_if_its_source_is_earlier_or_unseen(cli):
    write = calls("cancel", "Cancelled ORD-7512", order_id="ORD-7512")

    assert kinds(cli, user("Cancel"), calls("orders", '["ORD-7512"]'), write, says()) == []
    assert kinds(cli, user("Cancel"), write, says(), content_cut=["messages"]) == []
    assert kinds(cli, user(""), user("Cancel the one in the picture"), write, says()) == []
    assert kinds(cli, user("Cancel"), calls("cancel", HELD, order_id="ORD-7512"), says()) == []
    assert kinds(cli, user("Cancel"), write, says(), user("Hi"), says()) == ["invented_value"]


def test_a_loop_is_one_finding(cli):
    loop = [calls("search", "[]", query="kite") for _ in range(4)]

    (found,) = findings(cli, spans_of(user("Kites?"), *loop, says()))

    assert (found["kind"], found["span_id"]) == ("repeated_call", "run_3")
    assert "4 times" in found["why"]


@pytest.mark.parametrize(
    ("between", "result", "is_listed"),
    [
        ([], "pending", True),
        ([], "shipped", False),
        (calls("buy"), "pending", False),
        (calls("search"), "pending", False),
        (says() + user("And now?"), "pending", False),
    ],
)
def test_a_second_look_counts_only_where_nothing_could_have_changed(
    between, result, is_listed, cli
):
    first, again = calls("orders", "pending", a=1, b=2), calls("orders", result, b=2, a=1)

    assert kinds(cli, user("Well?"), first, between, again, says()) == ["repeated_call"] * is_listed


def test_a_write_that_runs_twice_is_listed_but_not_one_sent_again_after_a_hold(cli):
    twice = (calls("buy"), calls("search"), calls("buy"))

    assert kinds(cli, user("Buy"), *twice, says()) == ["repeated_call"]
    assert kinds(cli, user("Buy"), calls("buy", HELD), calls("buy"), says()) == []


@pytest.mark.parametrize(
    ("then", "is_listed"),
    [
        (says(), True),
        (calls("orders") + says(), True),
        (says() + user("Bye") + says(), True),
        (calls("cancel", order=8) + says(), False),
        (says() + user("Try 8") + calls("cancel", order=8) + says(), False),
    ],
)
@pytest.mark.parametrize("order", [list, reversed])
def test_an_error_that_the_run_ends_on(then, is_listed, order, cli):
    spans = spans_of(user("Cancel 7"), calls("cancel", FAILED, order=7), then)

    found = [(each["kind"], each["span_id"]) for each in findings(cli, order(spans))]

    assert found == [("unresolved_error", "run_0")] * is_listed


def test_a_failed_read_and_a_held_or_declined_write_are_no_findings(cli):
    for declined in ("It has shipped, so it cannot be cancelled.", '{"status": "rejected"}'):
        assert kinds(cli, user("Cancel"), calls("cancel", declined, id="A-7512"), says()) == []
    assert kinds(cli, user("Find"), calls("search", FAILED), says()) == []
    assert kinds(cli, user("Cancel"), calls("cancel", HELD), says()) == []


@pytest.mark.parametrize(
    "result",
    [
        "Error: ToolException('no')\n Please fix your mistakes.",
        "An error occurred while running the tool. Please try again.",
        "Encountered error: no such order",
        "ValueError('no')",
        "Order 7 not found.",
        '{"error": {"code": 404}}',
        "{'success': False}",
        '{"status": "FAILED"}',
        '{"result": "Error: no"}',
    ],
)
def test_how_errors_are_worded(result):
    assert is_error(result)


@pytest.mark.parametrize(
    "result",
    [
        "",
        "No errors.",
        "Error report filed.",
        '{"error": null}',
        "Done. I cannot undo it.",
        "{'",
    ],
)
def test_what_is_no_error(result):
    assert not is_error(result)


def test_results_and_arguments_of_any_shape_are_survived(cli):
    for text in ("[" * 100_000, "{'a': " * 500, '"\\ud800"', "null", "[1]", '{"": 1e999}'):
        odd = [calling("buy", text), {"role": "tool", "content": text}]

        assert kinds(cli, user("Hi"), odd, says()) == []


def test_a_log_of_reviews_alone(cli, monkeypatch):
    reviews = [review(0.75), review(0.9, "held"), review(0.2), review(None, "timeout")]
    reviews.append(review(None, "insisted"))

    found = findings(cli, reviews)

    fates = [(each["doubt"], each["outcome"]) for each in found]
    assert fates == [(0.9, "insisted"), (0.9, "held"), (0.75, "observed")]
    assert found[2]["span_id"] == reviews[0]["spanId"]
    assert cli("report", "log", "--html", "report.html") == 0
    assert "3 doubted writes (1 held, 1 insisted): cancel (3)" in cli.out
    assert "1 write with no review (1 failed or late)" in cli.out
    assert "gate" not in cli.out
    monkeypatch.setenv("RUNNERUP_REVIEW_THRESHOLD", "0.1")
    assert len(findings(cli, reviews)) == 4


def test_a_call_reviewed_twice_is_listed_once(cli):
    (found,) = findings(cli, [review(0.8, "held", call_id="a"), review(0.9, call_id="a")])

    assert found["outcome"] == "held"


def test_the_terminal_opens_with_the_gravest_in_its_conversation(cli):
    loop = spans_of(user("Hi"), calls("search"), calls("search"), says(), name="loop")
    mail = spans_of(user("Mail Ann"), calls("send_email", "Sent", to="ann@x.io"), says())

    cli("report", write_log(Path("log"), [*loop, *mail]))

    assert cli.out.splitlines()[:9] == [
        "2 likely mistakes in 5 steps",
        f"Gravest: invented value, in trace {mail[0]['traceId']}",
        "The argument “to” has “ann@x.io”, which appears nowhere earlier.",
        "  user: Mail Ann",
        '> send_email {"to": "ann@x.io"}',
        "  result: Sent",
        "  assistant: Done.",
        "1 invented value: send_email (1)",
        "1 repeated call: search (1)",
    ]


def test_with_nothing_found_it_says_what_was_not_examined(cli):
    cli("report", write_log(Path("log"), [span(message="Hi"), span("buy", "buy", writes=["buy"])]))

    assert cli.out.splitlines()[:2] == [
        "No mistakes found in the arguments and results of 1 step",
        "Not examined: 1 write with no review; "
        "the arguments and results of 1 step with no captured text.",
    ]


def test_conversations_are_not_kept_in_memory(cli):
    runs = (
        spans_of(user("Hi"), calls("cancel", f"Error {n}" + "x" * 200_000), says(), name=f"r{n}")
        for n in range(100)
    )
    write_log(Path("log"), [each for run in runs for each in run])
    cli("report", write_log(Path("small"), [span()]))  # So that imports do not count.

    tracemalloc.start()
    found = cli.json("report", "log")["findings"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert len(found) == 100
    assert peak < Path("log").stat().st_size / 2
