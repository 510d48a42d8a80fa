import json
from pathlib import Path

import pytest

from tests.support.loopback import Response
from tests.support.reviewing import REASON, saying
from tests.support.shop import MESSAGE, TOOLS


def calling(name, query):
    function = {"name": name, "arguments": json.dumps({"query": query})}
    return [
        {"role": "assistant", "tool_calls": [{"id": query, "function": function}]},
        {"role": "tool", "tool_call_id": query, "content": f"result of {query}"},
    ]


@pytest.fixture
def review(cli, reviewer):
    calls = [*calling("search", "mug"), *calling("buy", "wrong mug"), *calling("buy", "cup")]
    run = {"messages": [{"role": "user", "content": MESSAGE}, *calls], "tools": TOOLS}
    Path("runs.jsonl").write_text(json.dumps(run))
    model = ("--reviewer", "chat:strong", "--reviewer-url", f"{reviewer.url}/v1")
    return ("review", "runs.jsonl", *model, "--output", "reviews.jsonl")


def test_it_says_what_it_will_send_and_the_report_lists_what_is_doubted(cli, review, reviewer):
    summary = cli.json(*review)

    assert (summary["writes"], summary["doubted"], summary["input_tokens"]) == (2, 1, 1400)
    assert f"{reviewer.url}/v1/chat/completions: 2 calls, about " in cli.err
    (first,) = (q for q in reviewer.questions if q["call"]["arguments"]["query"] == "wrong mug")
    assert "result of mug" in json.dumps(first)
    assert not any(later in json.dumps(first) for later in ("result of wrong", "cup"))
    assert Path("reviews.jsonl").stat().st_mode & 0o077 == 0
    (finding,) = cli.json("report", "reviews.jsonl")["findings"]
    assert (finding["kind"], finding["tool"]) == ("doubted_write", "buy")


@pytest.mark.parametrize(
    "failure",
    [saying("It looks fine."), saying('Perhaps {"doubt": 1}, but', "length"), Response({}, 400)],
)
def test_a_rerun_asks_only_for_what_got_no_review(failure, cli, review, reviewer):
    reviewer.handler = lambda request: b"cup" in request.body and failure
    assert cli(*review) == 1
    assert "No review for 1 write" in cli.err
    reviewer.handler = None

    second, third = cli.json(*review), cli.json(*review)

    assert [(s["reviewed"], s["already_reviewed"]) for s in (second, third)] == [(1, 1), (0, 2)]
    assert (len(reviewer.requests), third["doubted"]) == (3, 1)


def test_another_reviewers_log_is_left_alone(cli, review):
    cli(*review)
    before = Path("reviews.jsonl").read_bytes()

    assert "use another name" in cli.refusal(*review, "--reviewer", "chat:other")
    assert Path("reviews.jsonl").read_bytes() == before


def test_with_capture_off_the_log_holds_no_text(cli, review, monkeypatch):
    monkeypatch.setenv("RUNNERUP_CAPTURE_CONTENT", "false")

    assert cli.json(*review)["doubted"] == 1
    assert not any(text in Path("reviews.jsonl").read_text() for text in (REASON, "take the blue"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--reviewer", "local"), "use chat:NAME"),
        (("--reviewer", ""), "--reviewer or RUNNERUP_REVIEWER"),
        (("--reviewer", "python:nowhere:review"), "no module nowhere"),
        (("--reviewer-url", ""), "--reviewer-url is empty"),
        (("--output", "runs.jsonl"), "runs.jsonl"),
    ],
)
def test_a_mistake_is_named_before_anything_is_sent(arguments, cause, cli, review, reviewer):
    assert cause in cli.refusal(*review, *arguments)
    assert reviewer.requests == []


def test_doctor_says_where_text_goes_and_tries_the_reviewer(cli, reviewer, decisions, monkeypatch):
    settings = {"MODEL": "openai:a", "BASE_URL": decisions.url, "LOG": "log", "REVIEWER": "chat:b"}
    for name, value in {**settings, "REVIEWER_URL": f"{reviewer.url}/v1"}.items():
        monkeypatch.setenv(f"RUNNERUP_{name}", value)

    checkup = cli.json("doctor")
    reviewer.handler = lambda _: Response({}, 404)

    assert reviewer.url in checkup["text_goes_to"]["reviewer"]
    assert checkup["trial_review"]["doubt"] == 0.1
    assert cli("doctor") == 1
    assert "check the name in RUNNERUP_REVIEWER" in cli.out
