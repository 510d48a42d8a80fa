"""What the report says with no browser: suspicious calls, headline figures and exports."""

import base64
import csv
import gzip
import os
import threading
from pathlib import Path

import pytest

from runnerup.records.traces import sources
from tests.support.decisions import line, span, write_log

HISTORY = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Where is my kite?"},
    {"role": "assistant", "tool_calls": [{"function": {"name": "orders", "arguments": "{}"}}]},
    {"role": "tool", "content": "Order 7 is late."},
    {"role": "user", "content": "Then scrap it."},
]
HISTORY_AS_TEXT = (
    "user: Where is my kite?\nassistant called orders {}\ntool: Order 7 is late.\n"
    "user: Then scrap it."
)


def exported(cli, source):
    assert cli("report", source, "--export-labels", "labels.csv") == 0
    with Path("labels.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def log(cli):
    spans = [
        span("buy", "search", 0.6, span_id="wrong"),
        span("(none)", "buy", 0.95, span_id="needless"),
        span("buy", "(none)", 0.9, span_id="missed"),
        span("buy", "(none)", 0.7, span_id="missed too"),
        span("buy", "search", 0.59, span_id="toss-up"),
        span("buy", "buy", span_id="agreed"),
        span("buy", ["search", "buy"]),
        span("buy", "search", outcome="forced"),
        span("buy", "invented"),
    ]
    return write_log(Path("log"), spans)


def test_suspicious_calls_are_ranked_and_grouped(cli, log):
    found = cli.json("report", log)

    ranked = [item["span_id"] for item in found["suspicious"]]
    assert ranked == ["needless", "missed", "missed too", "wrong"]
    first = found["suspicious"][0]
    assert first["called"] == ["buy"]
    assert first["choice"] == "(none)"
    assert first["called_probability"] == pytest.approx(0.01)
    summary = found["suspicious_summary"]
    assert summary["kinds"] == {"needless_call": 1, "missed_call": 2, "wrong_tool": 1}
    largest = {"kind": "missed_call", "called": "(none)", "choice": "buy", "count": 2}
    assert summary["groups"][0] == largest


def test_the_terminal_names_the_pair_and_says_how_many_were_really_wrong(cli, log):
    labels = "needless,(none)\nmissed,buy\nwrong,buy|search\ntoss-up,search\nagreed,buy"
    Path("labels").write_text(f"span_id,expected\n{labels}")

    assert cli("report", log, "--labels", "labels") == 0

    assert "4 of 7 calls look suspicious" in cli.out
    assert "2 called no tool instead of buy" in cli.out
    assert "runnerup check log --chat-model chat:chat --tools tools.json" in cli.out
    assert "67% (2 of 3) were really wrong, against 0% (0 of 2) of other calls" in cli.out


@pytest.mark.parametrize("model", ["local", "local:shop.json"])
def test_the_embedded_model_judges_only_opening_messages(cli, model):
    spans = [span(opening=True, span_id="first"), span(opening=False), span(opening=False, step=1)]
    Path("log").write_text(line(*spans).replace('"decider"', f'"{model}"'))

    found = cli.json("report", "log")

    assert [item["span_id"] for item in found["suspicious"]] == ["first"]
    assert found["suspicious_summary"]["unjudged"] == 2
    cli("report", "log")
    assert "could not judge 2 steps" in cli.out


def test_a_tool_that_writes_is_shown_and_weighed_apart(cli, monkeypatch):
    spans = [span("buy", message=f"Buy {n}", writes=["buy", "cancel"]) for n in range(20)]
    write_log(Path("log"), [*spans, span("buy", message="Do not buy", writes=["buy"])])
    labels = "".join(f"Buy {n},buy\n" for n in range(20))
    Path("labels").write_text(f"message,expected\n{labels}Do not buy,(none)")

    found = cli.json("report", "log", "--labels", "labels")

    advice, (buy,) = found["recommendation"], found["recommendation"]["writes"]
    assert found["writes"] == ["buy", "cancel"]
    assert (advice["verdict"], advice["left_out"]) == ("do_not_gate", {"writes": 21})
    cli("report", "log", "--labels", "labels")
    assert "Classed as writes: buy, cancel" in cli.out
    assert 'fixes 20 and causes 1 wrong write, on "Do not buy"' in cli.out
    assert (buy["tool"], buy["would_change"], buy["would_fix"]) == ("buy", 21, 20)
    assert [wrong["message"] for wrong in buy["wrong_writes"]] == ["Do not buy"]
    monkeypatch.setenv("RUNNERUP_ALLOW_FORCE", "buy")
    advice = cli.json("report", "log", "--labels", "labels")["recommendation"]
    assert (advice["verdict"], advice["variables"]["RUNNERUP_ALLOW_FORCE"]) == ("gate", "buy")


def test_a_log_that_lists_no_writes_is_classed_by_name(cli):
    found = cli.json("report", write_log(Path("log"), [span(point=None)]))

    assert found["writes"] == ["buy", "cancel", "orders"]


def test_a_call_far_down_a_long_list_of_tools_is_found(cli):
    options = [f"tool_{n}" for n in range(8)]
    odds = [0.3, 0.2, 0.16, 0.12, 0.1, 0.07, 0.04, 0.01]
    spans = [span("tool_0", tool, options=options, probabilities=odds) for tool in options[2::5]]

    (found,) = cli.json("report", write_log(Path("log"), spans))["suspicious"]

    assert found["called_probability"] == 0.01


def test_first_steps_and_later_steps_are_counted_apart(cli):
    spans = [span("buy", "buy"), span("buy", "search"), *(span("buy", "buy", step=1) for _ in "ab")]

    found = cli.json("report", write_log(Path("log"), spans))

    assert found["agreement"] == 0.75
    assert found["first_steps"] == {"compared": 2, "agreement": 0.5}
    assert found["later_steps"] == {"compared": 2, "agreement": 1}


def test_the_time_to_load_the_model_is_no_part_of_the_median(cli):
    waiting = [span(at=second) | {"endTimeUnixNano": str(5 * 10**9)} for second in (1, 2, 3)]

    found = cli.json("report", write_log(Path("log"), [*waiting, span(at=6)]))

    assert found["seconds"]["median"] == 0.02
    assert not found["seconds_may_include_loading"]
    cli("report", write_log(Path("log"), waiting), "--html", "report.html")
    assert "may include loading" in Path("report.html").read_text(encoding="utf-8")


def test_each_process_may_say_how_long_it_waited_for_the_model(cli):
    spans = [span(at=second, loading_seconds=0.015) for second in (1, 2, 3)]

    assert cli.json("report", write_log(Path("log"), spans))["seconds"]["p99"] == 0.005


def test_what_verify_mode_redid_and_what_that_cost(cli):
    verifying = {"mode": "verify", "arm": "gated"}
    thrown_away = {**verifying, "discarded_input_tokens": 900, "discarded_output_tokens": 100}
    spans = [
        span("buy", "buy", outcome="redone", first_called=["search"], **thrown_away),
        span("buy", "cancel", outcome="rejected", **thrown_away),
        *(span("buy", "buy", outcome="confirmed", **verifying) for _ in "ab"),
        span("buy", "buy", mode="verify", arm="control"),
        span("buy", "buy", mode="gate", outcome="rejected"),
    ]

    found = cli.json("report", write_log(Path("log"), spans))

    assert found["verify"] == {
        "calls": 4,
        "redone": 1,
        "redone_share": 0.25,
        "rejected": 1,
        "discarded_tokens": 2000,
    }
    assert found["confusion"] == {"buy": {"buy": 4, "search": 1, "cancel": 1}}
    assert found["suspicious"][0]["first_called"] == ["search"]
    cli("report", "log", "--html", "report.html")
    assert "2 extra chat requests and 2,000 discarded tokens" in cli.out
    assert "redid 1 of 4 calls (25%)" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_the_export_holds_the_history(cli, pack):
    in_base64 = base64.b64encode(b"\xfb\xff" * 4).decode()
    batch = line(span("buy", "buy", message="Hi"), span(message=HISTORY, span_id=in_base64))
    Path("log").write_bytes(pack(batch))

    (row,) = exported(cli, "log")

    assert row["history"] == HISTORY_AS_TEXT


def test_a_long_history_keeps_the_request_and_says_what_is_missing(cli):
    results = [{"role": "tool", "content": f"{n} " + "x" * 5000} for n in range(30)]

    (row,) = exported(cli, write_log(Path("log"), [span(message=[HISTORY[1], *results])]))

    assert row["history"].startswith("user: Where is my kite?\n[some messages are left out]\n")
    assert "tool: 29 " in row["history"]
    assert len(row["history"]) < 10_000


def test_text_that_a_huge_log_drops_is_read_again(cli, monkeypatch):
    monkeypatch.setattr(sources, "_TEXT_BUDGET", -1)

    (row,) = exported(cli, write_log(Path("log"), [span(message=HISTORY)]))

    assert row["message"] == "Then scrap it."


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_once_and_gives_the_latest_message(cli):
    os.mkfifo("pipe")
    spans = [span(message=HISTORY)]
    threading.Thread(target=write_log, args=(Path("pipe"), spans), daemon=True).start()

    (row,) = exported(cli, "pipe")

    assert row["history"] == "user: Then scrap it."


def test_an_export_of_0_1_is_replaced_only_while_untouched(cli):
    header = (
        "expected,message,decision_model_picked,chat_model_called,confidence,"
        "counts_for_verdict,step,span_id,trace_id"
    )
    log = write_log(Path("log"), [span()])
    Path("labels.csv").write_text(f"{header}\nbuy,Hi,buy,search,0.80,yes,0,aa,bb")
    assert "filled in" in cli.refusal("report", log, "--export-labels", "labels.csv")

    Path("labels.csv").write_text(f"{header}\n,Hi,buy,search,0.80,yes,0,aa,bb")
    assert "history" in exported(cli, log)[0]
