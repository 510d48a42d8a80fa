import csv
import json
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from runnerup.records.files.text import Decoder
from runnerup.records.labels.reading import read_labels
from tests.support import replays
from tests.support.chat_models import completion, prompt_of
from tests.support.decisions import span, write_log
from tests.support.loopback import Response
from tests.support.programs import environment


def rules(*actions):
    return json.dumps({"reason": "Because.", "actions": actions})


def said_in(request):
    return json.loads(prompt_of(request)[1].splitlines()[0])[-1]["content"]


def rows_of(path, **dialect):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines(), **dialect))


@pytest.fixture
def command(teacher):
    """For a log with six disagreements that count, and two decisions that do not."""
    spans = [span("buy", "search", message=f"kite {number}") for number in range(6)]
    spans += [span("buy", "buy", message="agreed"), span("buy", "search", 0.1, message="unsure")]
    write_log(Path("log"), spans)
    teacher.answer = lambda _: rules("buy")
    return ("label", "log", *teacher.flags, "--output", "labels.csv")


def test_it_labels_what_the_verdict_needs_in_the_verdicts_order(cli, teacher, command):
    cli("report", "log", "--export-labels", "export.csv")
    needed = [r["span_id"] for r in rows_of("export.csv") if r["counts_for_verdict"] == "yes"]

    assert cli(*command, "--limit", 4) == 0

    assert f"to chat:wise at {teacher.url}/chat/completions, in 4 calls" in cli.err
    assert [row["span_id"] for row in rows_of("labels.csv")] == needed[:4]
    assert cli.json(*command)["labelled"] == 2
    assert cli.json(*command, "--all")["calls"] == 2
    assert cli("report", "log", "--labels", "labels.csv") == 0
    assert "chat:wise" in cli.out


def test_stored_replies_are_reused_only_for_the_server_that_gave_them(cli, teacher, command):
    cli(*command)
    Path("labels.csv").unlink()
    assert cli.json(*command)["calls"] == 0
    assert "Reusing 6 answers from labels.csv.replies" in cli.err

    Path("labels.csv").unlink()
    teacher.answer = lambda _: rules("search")
    assert cli.json(*command, "--teacher-url", f"{teacher.url}/better")["calls"] == 6
    assert {row["expected"] for row in rows_of("labels.csv")} == {"search"}


def test_the_next_command_reports_on_the_same_decisions(cli, command):
    cli(*command, "--never-force", "cancel,orders", "--since", "2026-01-01", "--setup", "aaaa")
    words = shlex.split(cli.out.splitlines()[-1])

    assert {"cancel,orders", "--since", "aaaa"} <= set(words)
    assert cli.json(*words[1:])["labels"] == 6
    assert Path("report.html").exists()


def test_a_doubtful_log_is_named_before_anything_is_paid(cli, command):
    write_log(Path("log"), [span(message="a"), span(message="b", setup="bbbb2222")])
    Path("log").write_text(Path("log").read_text().replace('"decider"', '"local"'))

    cli(*command)

    before = cli.err.partition("Sending")[0]
    assert "mix 2 setups" in before
    assert "RUNNERUP_MODEL=local:FILE" in before


def test_the_teacher_sees_neither_pick(cli, teacher, command):
    for name, picks in {"a": ("buy", "search"), "b": ("cancel", "orders")}.items():
        write_log(Path("log"), [span(*picks, message="A kite")])
        cli(*command, "--output", name)

    first, second = teacher.requests
    assert first.body == second.body


@pytest.mark.parametrize("output", ["labels.csv", "labels.jsonl"])
def test_several_tools_no_tool_and_abstentions_are_recorded(output, cli, teacher, command):
    replies = [
        rules("buy", "search"),
        rules(),
        rules("reply_to_user"),
        'Sure!\n```json\n{"actions": "Cancel", "reason": "It was cut of',
        rules("buy", "steal"),
        Response(completion(None, refusal="No")),
    ]
    teacher.answer = lambda request: replies[int(said_in(request)[-1])]

    result = cli.json(*command, "--output", output)

    labels = read_labels(output)
    assert {label.message: label.expected for label in labels} == {
        "kite 0": "buy|search" if output.endswith("csv") else '["buy", "search"]',
        "kite 1": "",
        "kite 2": "(none)",
        "kite 3": "cancel",
    }
    assert {label.labeller for label in labels} == {"chat:wise"}
    assert (result["labelled"], result["abstained"]) == (3, 1)
    assert "For 1 call, chat:wise declined" in cli.err
    assert "For 1 call, chat:wise's reply is not the JSON" in cli.err
    assert cli.json(*command, "--output", output)["calls"] == 2


def test_a_server_that_stops_loses_no_label(cli, teacher, command):
    teacher.answer = lambda _: 401 if len(teacher.requests) == 4 else rules("buy")

    assert "check TEACHER_API_KEY" in cli.refusal(*command, "--concurrency", 1)

    assert len(rows_of("labels.csv")) == 3
    assert cli.json(*command)["calls"] == 3


@pytest.mark.parametrize("model", ["chat:wise", "anthropic:wise", "litellm:openai/wise"])
@pytest.mark.parametrize(
    ("status", "said"), [(429, "insufficient_quota"), (400, "Your credit balance is too low")]
)
def test_an_empty_account_is_named_and_not_retried(cli, teacher, command, model, status, said):
    teacher.answer = lambda _: Response({"error": {"message": f"{said}: kite"}}, status)

    problem = cli.refusal(*command, "--teacher", model, "--concurrency", 1)

    assert problem.endswith("the account has run out of credit")
    assert "kite" not in cli.err
    assert len(teacher.requests) == 1


@pytest.mark.parametrize(("kind", "provider"), [("chat", "OPENAI"), ("anthropic", "ANTHROPIC")])
def test_a_refused_key_is_named_by_its_variable(cli, teacher, command, monkeypatch, kind, provider):
    monkeypatch.setenv(f"{provider}_BASE_URL", teacher.url)
    monkeypatch.setenv(f"{provider}_API_KEY", "expired")
    teacher.answer = lambda _: 401

    problem = cli.refusal("label", "log", "--teacher", f"{kind}:wise", "--output", "labels.csv")

    assert problem.endswith(f"check {provider}_API_KEY")


def test_labelling_that_was_killed_resumes(cli, teacher, command):
    def answer(_):
        if len(teacher.requests) == 3:
            process.send_signal(signal.SIGKILL)
            process.wait(60)
        return rules("buy")

    teacher.answer = answer
    process = subprocess.Popen(["runnerup", *command, "--concurrency", "1"], env=environment())
    process.wait(120)
    with Path("labels.csv.replies").open("a") as replies:
        replies.write('{"runnerup_reply": 1, "ke')

    result = cli.json(*command)

    assert (result["labelled"], result["calls"]) == (6, 4)
    assert cli.json(*command)["calls"] == 0


def test_one_rejected_conversation_stops_no_other(cli, teacher, command):
    teacher.answer = lambda request: 400 if said_in(request) == "kite 2" else rules("buy")

    assert cli(*command) == 1

    assert "For 1 call, the teacher" in cli.err
    assert len(rows_of("labels.csv")) == 5


def test_a_persons_edits_stay(cli, teacher, command):
    cli(*command, "--limit", 1)
    (first,) = rows_of("labels.csv")
    edited = f"expected;labeller;span_id;note\ncancel;;{first['span_id']};mine\n"
    Path("labels.csv").write_text(edited)

    cli(*command)

    kept, *added = rows_of("labels.csv", delimiter=";")
    assert (kept["expected"], kept["labeller"], kept["note"]) == ("cancel", "", "mine")
    assert [row["expected"] for row in added] == ["buy"] * 5


def test_resuming_keeps_notes_in_columns_with_no_heading(cli, command):
    assert cli(*command, "--limit", 1) == 0
    header, row = Path("labels.csv").read_text("utf-8-sig").splitlines()
    Path("labels.csv").write_text(f"{header},,\n{row},Ask Kim,By Friday\n")

    assert cli(*command) == 0

    assert f"{row},Ask Kim,By Friday" in Path("labels.csv").read_text("utf-8-sig").splitlines()


@pytest.mark.parametrize(
    ("edited", "encoding", "flags"),
    [
        ("Kim's review,March\n\nExpected,Labeller,Span ID\ncancel,,{}\n\n", "utf-8", ()),
        ("sep=;\r\nspan_id;My Note;labeller;expected\r\n{}; café ;;cancel", "utf-8-sig", ()),
        ("Révision\r\nexpected\tlabeller\tspan_id\r\ncancel\t\t{}\r\n", "utf-16", ()),
        ("Przegląd\nexpected,labeller,span_id\ncancel,,{}\n", "cp1250", ("--encoding", "cp1250")),
        ('{{"Expected": "cancel", "labeller": "", "spanId": "{}", "My Note": 1}}', "utf-8", ()),
        ("```csv\nTitle\nexpected,labeller,span_id\ncancel,,{}\n```\n", "utf-8", ()),
    ],
)
def test_resuming_only_adds_to_the_file(edited, encoding, flags, cli, command):
    cli(*command, "--limit", 1)
    edited = edited.format(rows_of("labels.csv")[0]["span_id"])
    Path("labels.csv").write_bytes(edited.encode(encoding))

    assert cli.json(*command, *flags, "--limit", 3)["labelled"] == 2
    assert cli.json(*command, *flags)["labelled"] == 3

    text = Path("labels.csv").read_bytes().decode("utf-16" if encoding == "utf-16" else "utf-8-sig")
    assert text.startswith(edited.removesuffix("```\n"))
    labels = read_labels("labels.csv", Decoder(encoding))
    assert [label.expected for label in labels] == ["cancel"] + ["buy"] * 5


def test_mistakes_are_named_before_anything_is_sent(cli, teacher, command):
    Path("mine.csv").write_text("message,expected\nkite,buy\n")
    Path("other.csv").write_text("span_id,expected,labeller\nabc,buy,chat:other\n")

    assert "not a teacher's labels" in cli.refusal(*command, "--output", "mine.csv")
    assert "labels of chat:other" in cli.refusal(*command, "--output", "other.csv")
    assert "named twice" in cli.refusal(*command, "--output", "log")
    assert "cannot write" in cli.refusal(*command, "--output", "log/labels.csv")
    assert "write chat:NAME" in cli.refusal(*command, "--teacher", "openai:gpt-4.1")
    write_log(Path("log"), [span()])
    assert "RUNNERUP_CAPTURE_CONTENT=log" in cli.refusal(*command)
    assert teacher.requests == []


@pytest.mark.parametrize(
    ("answer", "problem"),
    [
        ("I like kites", "try a stronger teacher"),
        (Response(b"<html>"), "did not reply with JSON"),
        (
            Response({"choices": [{"message": {"content": "Hm"}, "finish_reason": "length"}]}),
            "cut off at a limit on tokens",
        ),
        (Response({"error": {"code": "insufficient_quota"}}, 429), "run out of credit"),
    ],
)
def test_a_useless_teacher_gets_one_line(answer, problem, cli, teacher, command):
    teacher.answer = lambda _: answer

    assert problem in cli.refusal(*command)


@pytest.mark.parametrize(
    ("decision_model", "key"),
    [("local", "Bearer ours"), ("chat:small", "Bearer ours"), ("typesafe:jev", "Bearer theirs")],
)
def test_the_decision_models_address_and_key_serve_only_its_own_kind(
    decision_model, key, cli, teacher, command, monkeypatch
):
    monkeypatch.setenv("RUNNERUP_MODEL", decision_model)
    for prefix, value in {"RUNNERUP": "ours", "OPENAI": "theirs"}.items():
        monkeypatch.setenv(f"{prefix}_BASE_URL", f"{teacher.url}/{value}")
        monkeypatch.setenv(f"{prefix}_API_KEY", value)

    cli("label", "log", "--teacher", "wise", "--output", "labels.csv", "--limit", 1)

    (request,) = teacher.requests
    assert request.headers["authorization"] == key
    assert request.path == f"/{key.split()[1]}/chat/completions"


def test_the_teachers_key_never_goes_to_the_decision_models_address(
    cli, teacher, command, monkeypatch
):
    monkeypatch.setenv("RUNNERUP_MODEL", "chat:small")
    monkeypatch.setenv("RUNNERUP_BASE_URL", teacher.url)
    monkeypatch.setenv("TEACHER_API_KEY", "for-the-provider")

    problem = cli.refusal("label", "log", "--teacher", "wise", "--output", "labels.csv")

    assert "--teacher-url" in problem
    assert teacher.requests == []
    assert cli(*command, "--limit", 1) == 0
    assert teacher.requests[0].headers["authorization"] == "Bearer for-the-provider"


@pytest.mark.parametrize("empty", ["", " "])
@pytest.mark.parametrize(("verb", "role"), [("label", "teacher"), ("grade", "judge")])
def test_an_empty_address_is_not_taken_for_the_providers(
    verb, role, empty, cli, teacher, command, monkeypatch
):
    monkeypatch.setenv("OPENAI_BASE_URL", teacher.url)

    problem = cli.refusal(verb, "log", f"--{role}", "wise", f"--{role}-url", empty, "--output", "o")

    assert f"--{role}-url must be an address" in problem
    assert teacher.requests == []


def test_it_labels_a_replay_of_ordinary_traces(cli, teacher):
    write_log(Path("traces"), [replays.llm_span(replays.openinference("A kite", "buy"))])
    cli.json("replay", "traces", "--output", "log", "--model", replays.MODEL)
    teacher.answer = lambda _: rules("buy")

    assert cli("label", "log", *teacher.flags, "--output", "labels.csv") == 0

    assert said_in(teacher.requests[0]) == "A kite"
    assert [row["expected"] for row in rows_of("labels.csv")] == ["buy"]
