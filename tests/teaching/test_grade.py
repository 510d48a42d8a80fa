import json
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from runnerup.http.client import Endpoint
from runnerup.records.annotations import filter_for_failures
from runnerup.records.grades import Grade, Vote, read_grades
from runnerup.runtime.scope import call_owner
from runnerup.teaching.grading.judge import read_vote
from tests.support.chat_models import QuestionServer
from tests.support.decisions import span, write_log
from tests.support.judge import JudgeServer, says
from tests.support.loopback import Response
from tests.support.programs import ROOT, environment

RUNS = {"good": "buy", "good detour": "search", "bad arguments": "buy", "bad pick": "cancel"}


@pytest.fixture
def judge(cli, monkeypatch):
    """Passes requests that start with "good". `.grade` is the command that uses it."""
    monkeypatch.setattr("runnerup.support.retrying._PAUSES", (0, 0))
    monkeypatch.delenv("JUDGE_API_KEY", raising=False)
    write_log(Path("log"), [span("buy", tool, message=text) for text, tool in RUNS.items()])
    Path("labels").write_text("message,expected\n" + "".join(f"{text},buy\n" for text in RUNS))
    with JudgeServer(lambda run: says(run["request"].startswith("good"))) as server:
        server.grade = ("grade", "log", "--judge", "wise", "--judge-url", f"{server.url}/v1")
        yield server


def test_two_graders_diagnose_each_run_and_the_report_lists_them(cli, judge):
    assert cli(*judge.grade, "--labels", "labels") == 0
    grades = read_grades("grades.jsonl")
    assert {(grade.called, grade.judge): grade.diagnosis for grade in grades.values()} == {
        ("buy", True): "correct",
        ("search", True): "other_path_or_wrong_label",
        ("buy", False): "wrong_arguments_or_answer",
        ("cancel", False): "wrong_selection",
    }
    report = cli.json("report", "log", "--grades", "grades.jsonl")
    assert report["diagnoses"] == {
        grade.diagnosis: {"count": 1, "span_ids": [span_id]} for span_id, grade in grades.items()
    }
    assert report["judge_failure_by_band"][0]["share"] == 0.5


def test_a_judge_of_the_same_name_at_another_address_votes_afresh(cli, judge):
    cli(*judge.grade)
    cli(*judge.grade, "--judge-url", f"{judge.url}/v2")
    assert len(judge.requests) == 2 * 3 * len(RUNS)


@pytest.mark.parametrize(
    ("code", "votes", "found"),
    [
        (False, [False], "annotations['diagnosis'].label == 'wrong_selection'"),
        (False, [], "annotations['first_tool'].label == 'incorrect'"),
        (None, [False], "annotations['tool_judge'].label == 'incorrect'"),
        (True, [True], None),
    ],
)
def test_the_suggested_phoenix_filter_finds_what_was_written(code, votes, found):
    grade = Grade(span_id="1", code=code, votes=list(map(Vote, votes)))
    assert filter_for_failures([grade]) == found


def test_the_judge_reads_the_whole_run_once(cli, judge):
    asked = [{"role": "system", "content": "Sell."}, {"role": "user", "content": "good kite"}]
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "buy", "arguments": "{1}"}}]}
    later = [*asked, call, {"role": "tool", "content": "Bought"}]
    reply = {"role": "assistant", "content": "Done"}
    steps = [
        span("buy", "buy", message=asked, conversation="c"),
        span("buy", "(none)", message=later, reply=reply, conversation="c", step=1),
    ]
    write_log(Path("log"), steps)
    assert cli.json(*judge.grade)["judge"]["correct"] == 1
    assert [request.path for request in judge.requests] == ["/v1/chat/completions"] * 3
    record = json.loads(judge.requests[0].json["messages"][1]["content"])
    assert (len(record["tools"]), record["earlier"][0]["text"]) == (4, "Sell.")
    assert record["run"][0]["calls"] == [{"tool": "buy", "arguments": "{1}"}]
    assert [message["text"] for message in record["run"]] == ["", "Bought", "Done"]
    assert list(read_grades("grades.jsonl")) == [steps[0]["spanId"]]


def test_nothing_is_paid_for_twice_or_lost(cli, judge):
    cli(*judge.grade, "--limit", 1)
    assert len(judge.requests) == 3
    cli(*judge.grade)
    assert cli.json("grade", "log", "--labels", "labels")["diagnoses"]["wrong_selection"] == 1
    saved = Path("grades.jsonl").read_text()
    Path("grades.jsonl").write_text(saved + saved[:30])
    assert cli(*judge.grade) == 0
    judge.answer = lambda _: 404
    assert "check --judge" in cli.refusal(*judge.grade, "--judge", "mistyped")
    assert Path("grades.jsonl").read_text() == saved
    assert [request.json["model"] for request in judge.requests].count("wise") == 12


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_grading_that_was_stopped_resumes_at_the_next_vote(cli, judge, stop):
    def answer(_):
        if len(judge.requests) == 5:
            process.send_signal(stop)
            process.wait(60)
        return says(True)

    judge.answer = answer
    command = ["runnerup", *judge.grade, "--concurrency", "1"]
    process = subprocess.Popen(command, env=environment(), stderr=subprocess.PIPE)
    assert b"Traceback" not in process.communicate(timeout=120)[1]
    assert cli.json(*judge.grade)["judge"]["correct"] == 4
    assert len(judge.requests) == 12 + 1


def test_runs_are_judged_at_once(cli, judge):
    together = threading.Barrier(4, timeout=30)
    judge.answer = lambda _: says(together.wait() >= 0)
    assert cli.json(*judge.grade, "--concurrency", 4)["judge"]["correct"] == 4


def test_the_majority_of_readable_votes_counts(cli, judge):
    replies = [[False, True, True], [None, None, False], [True, None, False], [None] * 3]
    votes = {text: iter(cast) for text, cast in zip(RUNS, replies, strict=True)}
    judge.answer = lambda run: "Hm" if (v := next(votes[run["request"]])) is None else says(v)
    graded = cli.json(*judge.grade)
    assert graded["judge"] == {"correct": 1, "incorrect": 1, "undecided": 2}
    assert graded["unreadable_votes"] == 6


@pytest.mark.parametrize(
    ("reply", "correct"),
    [
        ('```json\n{"verdict": "Incorrect", "explanation": "a {b}"}\n```', False),
        ('<think>{"verdict": "incorrect"}</think>Correct.', True),
        ('<think>Perhaps {"verdict": "correct"}, but', None),
        ('{"verdict": "incorrect", "calls": [{"verdict": "correct"}]}', False),
        ('{"verdict": "incorrect"} Or rather: {"review": {"verdict": "correct"}}', True),
        ("It was not correct.\n**Verdict:** incorrect", False),
        ("This is not correct", None),
        ('{"verdict": "correct or incorrect"}', None),
        ("", None),
    ],
)
def test_reading_a_vote(reply, correct):
    assert read_vote(reply).correct is correct


def test_a_busy_judge_is_retried_and_one_refused_run_stops_no_other(cli, judge):
    busy = iter([429, 503])
    judge.answer = lambda run: 400 if run["request"] == "good" else next(busy, says(True))
    assert cli(*judge.grade) == 1
    assert "For 1 run, the judge" in cli.err
    assert [len(grade.votes) for grade in read_grades("grades.jsonl").values()] == [3, 3, 3]


def test_a_run_that_is_refused_again_does_not_hide_the_others_grades(cli, judge):
    judge.answer = lambda run: 400 if run["request"] == "good" else says(True)
    cli(*judge.grade)

    assert cli(*judge.grade, "--json") == 1
    assert json.loads(cli.out)["judge"]["correct"] == 3


def test_runs_that_are_too_long_do_not_hold_up_those_after_them(cli, judge):
    write_log(Path("log"), [span(message=f"request {n}") for n in range(13)])
    working = judge.respond
    too_long = Response({"error": {"message": "This model's maximum context length is 8"}}, 400)
    judge.respond = lambda request: too_long if len(judge.requests) <= 12 else working(request)

    assert cli(*judge.grade, "--concurrency", 1) == 1
    assert "For 12 runs" in cli.err
    assert len(read_grades("grades.jsonl")) == 1


def test_a_failure_under_status_200_is_no_vote_and_is_asked_again(cli, judge):
    working = judge.respond
    failed = {"message": {"content": ""}, "finish_reason": "error"}
    judge.respond = lambda _: Response({"choices": [failed]})
    assert "did not reply" in cli.refusal(*judge.grade, "--limit", 1)

    judge.respond = working
    assert cli(*judge.grade, "--limit", 1) == 0
    (grade,) = read_grades("grades.jsonl").values()
    assert grade.judge is not None


def test_openais_key_goes_to_no_other_server(cli, judge, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "theirs")
    judge.answer = lambda _: 401
    assert "check JUDGE_API_KEY" in cli.refusal(*judge.grade, "--limit", 1)
    monkeypatch.setenv("OPENAI_BASE_URL", judge.url)
    cli(*judge.grade[:4], "--limit", 1)
    monkeypatch.setenv("JUDGE_API_KEY", "mine")
    cli(*judge.grade, "--limit", 1)
    keys = [request.headers.get("authorization") for request in judge.requests]
    assert keys == [None, "Bearer theirs", "Bearer mine"]


def test_the_judges_address_keeps_its_query_and_a_malformed_one_is_named(cli, judge):
    for malformed in ("http://[::1/v1", f"{judge.url}x/v1"):
        assert "--judge-url must be" in cli.refusal(*judge.grade[:-1], malformed)

    assert cli(*judge.grade[:-1], f"{judge.url}/v1/?api-version=1", "--limit", 1) == 0

    assert {request.path for request in judge.requests} == {"/v1/chat/completions?api-version=1"}


def test_the_judges_calls_are_hidden_from_instrumentors(cli, judge, monkeypatch):
    from opentelemetry.instrumentation.utils import is_instrumentation_enabled

    seen, post = set(), Endpoint.post

    def spy(*arguments):
        seen.add((is_instrumentation_enabled(), call_owner.get()))
        return post(*arguments)

    monkeypatch.setattr(Endpoint, "post", spy)
    cli(*judge.grade)
    assert seen == {(False, True)}


def test_what_is_missing_is_named(cli, judge):
    assert "--labels FILE" in cli.refusal("grade", "log")
    Path("mine").write_text("precious")
    assert "not a runnerup grade" in cli.refusal(*judge.grade, "--output", "mine")
    Path("newer").write_text('{"runnerup_grade": 2}\n')
    assert "newer runnerup" in cli.refusal(*judge.grade, "--output", "newer")
    write_log(Path("log"), [span()])
    assert "RUNNERUP_CAPTURE_CONTENT=log" in cli.refusal(*judge.grade)
    assert (judge.requests, Path("mine").read_text()) == ([], "precious")


def test_votes_hold_whether_or_not_the_judge_is_spelled_with_chat(cli, judge):
    cli(*judge.grade, "--judge", "llama3:8b")
    cli(*judge.grade, "--judge", "chat:llama3:8b")

    assert [request.json["model"] for request in judge.requests] == ["llama3:8b"] * 12


def test_votes_stored_by_the_first_release_are_not_paid_for_again(cli, judge):
    released = ROOT / "tests/released/0.1.0"
    Path("grades.jsonl").write_bytes((released / "grades.jsonl").read_bytes())
    (name,) = {grade.judge_model for grade in read_grades("grades.jsonl").values()}

    assert cli("grade", released / "decisions.jsonl", *judge.grade[2:], "--judge", name) == 0

    assert judge.requests == []


@pytest.mark.parametrize("model", ["anthropic:wise", "litellm:anthropic/claude-wise"])
def test_claude_can_judge_and_a_rate_limit_is_waited_out(model, cli, judge):
    busy = iter([Response({}, 429, headers={"Retry-After-Ms": "1"})] * 4)
    with QuestionServer(lambda _: next(busy, says(True))) as claude:
        graded = cli.json("grade", "log", "--judge", model, "--judge-url", claude.url, "--limit", 1)

    assert graded["judge"]["correct"] == 1
    assert [request.path[-9:] for request in claude.requests] == ["/messages"] * 7


def test_a_long_wait_is_left_to_the_user(cli, judge):
    judge.respond = lambda _: Response({}, 429, headers={"Retry-After": "3600"})

    assert "a wait of 3600 s" in cli.refusal(*judge.grade, "--concurrency", 1)
    assert len(judge.requests) == 1


def saved_grades(judge, cli):
    judge.answer = lambda _: json.dumps({"verdict": "correct", "explanation": "Größe stimmt"})
    cli(*judge.grade)
    return Path("grades.jsonl").read_bytes()


def test_a_line_cut_inside_a_character_garbles_no_other(cli, judge):
    saved = saved_grades(judge, cli)
    Path("grades.jsonl").write_bytes(saved + saved[: saved.index("ö".encode()) + 1])

    assert cli(*judge.grade) == 0
    assert Path("grades.jsonl").read_bytes() == saved


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"\n", b"\r"), (b"\n", b" "), (b'"votes"', b'"notes"'), (b'"code": null', b'"code": "yes"')],
)
def test_an_edited_line_is_named_and_not_dropped_as_cut_off(cli, judge, old, new):
    first, second, *_ = saved_grades(judge, cli).splitlines(keepends=True)
    edited = (first + second if old == b"\n" else first).replace(old, new).rstrip()
    Path("grades.jsonl").write_bytes(edited)

    assert "line 1 is not a runnerup grade" in cli.refusal(*judge.grade)
    assert Path("grades.jsonl").read_bytes() == edited
