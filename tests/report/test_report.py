import csv
import gzip
from pathlib import Path

import pytest

from runnerup.support.hashing import short_hash
from tests.support.decisions import simulate, span, write_log
from tests.support.programs import run


@pytest.fixture
def truth(cli):
    """Writes log.jsonl, where forcing helps from 0.7. Returns the right tool by message."""
    cases = list(simulate(1, 800, lambda confidence: 0.97 if confidence >= 0.7 else 0.4, 0.75))
    spans = [  # The ids decide which rows are drawn, so they must not depend on earlier tests.
        span(*case[1:], message=f"={number}+1", span_id=short_hash(f"case {number}"))
        for number, case in enumerate(cases)
    ]
    write_log(Path("log.jsonl"), spans)
    return {f"'={number}+1": case[0] for number, case in enumerate(cases)}


def fill_in(name, truth, count=None):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows[:count]:
        row["expected"] = truth[row["message"]]
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=";")
        writer.writeheader()
        writer.writerows(rows)
    return rows


def test_from_observing_through_a_spreadsheet_to_a_threshold(cli, truth):
    before = cli.json("report", "log.jsonl", "--export-labels", "labels.csv")["recommendation"]
    assert (before["verdict"], before["threshold"]) == ("need_more_labels", None)
    assert (
        "Nothing is filled"
        in cli.json("report", "log.jsonl", "--labels", "labels.csv")["warnings"][0]
    )
    rows = fill_in("labels.csv", truth, 150)
    counts = [row["counts_for_verdict"] for row in rows]
    assert counts == sorted(counts, reverse=True)
    assert counts.count("yes") == before["unlabelled"]
    assert all(row["decision_model_picked"] != row["chat_model_called"] for row in rows)

    assert cli("report", "log.jsonl", "--labels", "labels.csv") == 0
    assert "\nGate at 0.70\n" in cli.out
    assert "export RUNNERUP_THRESHOLD=0.70" in cli.out
    assert "how they turned out" not in cli.out
    assert cli.json("report", "log.jsonl", "--labels", "labels.csv")["accuracy"] is None


def test_a_filled_in_file_is_never_overwritten(cli, truth):
    export = ("report", "log.jsonl", "--export-labels")
    assert cli(*export, "labels.csv") == cli(*export, "labels.csv") == 0
    rows = fill_in("labels.csv", truth, 1)
    Path("notes.txt").write_text("mine")
    saved = {path: path.read_bytes() for path in Path().iterdir()}
    assert "filled in" in cli.refusal(*export, "labels.csv")
    assert "not an export" in cli.refusal(*export, "notes.txt")
    assert "overwritten" in cli.refusal("report", "log.jsonl", "--html", "./log.jsonl")
    assert saved == {path: path.read_bytes() for path in Path().iterdir()}
    assert cli(*export, "more.csv", "--labels", "labels.csv") == 0
    assert [row["span_id"] for row in fill_in("more.csv", truth)] == [
        r["span_id"] for r in rows[1:]
    ]


@pytest.mark.parametrize(
    "command", [["report", "--html"], ["fit", "--output"], ["experiment", "--agent=a:b", "--html"]]
)
def test_data_is_not_taken_for_an_output_whose_name_was_forgotten(cli, command):
    log = write_log(Path("log"), [span()]).read_bytes()
    for data in (
        log,
        gzip.compress(log),
        "Message;Expected\nHi;buy".encode("utf-16"),
        b'{"runnerup_experiment": 1}',
        b"Week 12\r\n\r\nMessage, Expected\r\nHi, buy",
        b'[\n {\n  "message": "Hi",\n  "expected": "buy"\n }\n]',
    ):
        Path("mine").write_bytes(data)
        assert "would be overwritten" in cli.refusal(*command, "mine", "log")
        assert Path("mine").read_bytes() == data


def test_a_page_that_was_made_private_stays_private(cli):
    command = ("report", write_log(Path("log"), [span()]), "--html", "page")
    assert cli(*command) == 0
    Path("page").chmod(0o600)
    assert cli(*command) == 0
    assert Path("page").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("message", "is_private"),
    [("A kite", True), (None, False), ([{"role": "system", "content": "Pay Ann"}], True)],
)
def test_a_page_is_private_if_it_holds_conversations(message, is_private, cli):
    command = ("report", write_log(Path("log"), [span(message=message)]), "--html", "page")
    usual = Path("log").stat().st_mode & 0o777

    assert cli(*command) == 0

    assert Path("page").stat().st_mode & 0o777 == (0o600 if is_private else usual)
    Path("page").chmod(0o640)
    assert cli(*command) == 0
    assert Path("page").stat().st_mode & 0o777 == (0o600 if is_private else 0o640)


def test_labelled_disagreements_do_not_drag_the_samples_accuracy_down(cli, truth):
    cli("report", "log.jsonl", "--export-labels", "a.csv", "--export-sample", "b.csv")
    fill_in("a.csv", truth)
    assert len(fill_in("b.csv", truth)) == 100
    accuracy = cli.json("report", "log.jsonl", "--labels", "a.csv", "--labels", "b.csv")["accuracy"]
    assert accuracy["call_right"] == pytest.approx(0.75, abs=0.05)
    assert accuracy["pick_right"] == pytest.approx(0.64, abs=0.05)


def test_accuracy_figures_on_a_log_small_enough_to_count_by_hand(cli):
    picks = [("buy", "buy", 0.875)] * 3 + [("search", "buy", 0.875), ("search", "search", 0.25)]
    write_log(Path("log"), [span(*pick, message="Hi") for pick in picks])
    Path("labels").write_text("message,expected\nHi,buy")
    accuracy = cli.json("report", "log", "--labels", "labels")["accuracy"]
    assert (accuracy["pick_right"], accuracy["call_right"]) == (0.6, 0.8)
    bands = [tuple(band.values()) for band in accuracy["failure_by_band"]]
    assert bands == [(0.2, 0.3, 1, 1, 1), (0.8, 0.9, 4, 0.25, 0)]
    assert tuple(accuracy["coverage"][-1].values()) == (0.85, 4, 0.8, 0.75, 1)
    assert accuracy["calibration_error"] == pytest.approx(0.8 * (0.9 - 0.75) + 0.2 * 0.4)


def test_what_it_says_with_no_labels(cli):
    spans = [
        span("buy", "search", 0.9, trace_id="ab" * 16, arm="control"),
        span("buy", "search", 0.7, arm="control"),
        span("search", "search", 0.7, arm="control"),
        span("cancel", "(none)", 0.1, arm="gated", outcome="below_threshold"),
        span("buy", "buy", arm="gated", outcome="forced"),
        span("buy", "search", arm="gated", outcome="forced"),
    ]
    found = cli.json("report", write_log(Path("log"), spans))
    assert (found["decisions"], found["agreement"], found["forces_obeyed"]) == (6, 0.25, 0.5)
    bands = [(band["low"], band["share"]) for band in found["agreement_by_band"]]
    assert bands == [(0.1, 0), (0.7, 0.5), (0.9, 0)]
    assert found["confusion"]["buy"] == {"search": 2}
    pair = found["confused_pairs"][0]
    assert (pair["choice"], pair["called"], pair["count"]) == ("buy", "search", 2)
    assert pair["examples"][0]["trace_id"] == "ab" * 16
    assert found["closest_calls"][0]["choice"] == "cancel"
    assert (found["never_picked"], found["never_called"]) == (["orders"], ["cancel", "orders"])
    assert found["outcomes"] == {"observed": 3, "forced": 2, "below_threshold": 1}
    assert (found["seconds"]["p95"], found["tokens"]) == (0.02, 600)
    assert [arm["forced"] for arm in found["arms"].values()] == [2 / 3, 0]


def test_mixed_setups_are_named_and_one_can_be_selected(cli):
    write_log(Path("log"), [span(), span(), span(setup="bbbb2222")])
    assert "bbbb2222 (decider, 1 decision)" in cli.json("report", "log")["warnings"][0]
    selected = cli.json("report", "log", "--setup", "bbbb")
    assert (selected["decisions"], selected["warnings"]) == (1, [])


def test_a_log_of_nothing_but_failures_is_reported(cli):
    failed = span(outcome="timeout")
    failed["attributes"] = [a for a in failed["attributes"] if a["key"].endswith("outcome")]
    assert cli("report", write_log(Path("log"), [failed]), "--html", "report.html") == 0
    assert "the decision model gave no decision" in cli.out


def test_users_text_stays_text_in_the_terminal(cli):
    said = "\x1b]0;x\x07[/b]\ud800"
    write_log(Path("log"), [span("[red]:bug:", message=said, writes=["\x1b[2J"])])
    assert cli("report", "log", "--html", "report.html", "--export-labels", "labels.csv") == 0
    assert "[red]:bug:" in cli.out
    assert "\x1b" not in cli.out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["shop"], "phoenix:NAME"),
        (["log", "--since", "yesterday"], "is not a time"),
        (["log", "--since", "2030-01-01"], "within --since"),
        (["log", "--labels", "gone.csv"], "gone.csv: No such file"),
        (["log", "--grades", "log"], "line 1 is not a runnerup grade"),
        (["log", "--grades", "cut.gz"], "damaged gzip"),
        (["log", "--html", "log/report.html"], "cannot write"),
        (["."], "Is a directory"),
    ],
)
def test_a_mistake_is_one_line(cli, arguments, cause):
    write_log(Path("log"), [span()])
    Path("cut.gz").write_bytes(gzip.compress(b"{}")[:-4])
    assert cause in cli.refusal("report", *arguments)


def test_the_log_of_a_real_agent_with_no_text_and_no_other_instrumentor(
    cli, decisions, tmp_path, monkeypatch
):
    monkeypatch.setenv("RUNNERUP_ALLOW_FORCE", "buy_product")
    decisions.answer({"buy_product": 0.9}, confidence=0.88)
    done = run(
        *("runnerup", "run", "python", "-m", "examples.toy_shop.langchain_agent"),
        *("I want to buy the robot kit", "Where are my orders?", "Good morning!"),
        RUNNERUP_LOG=tmp_path / "log",
        RUNNERUP_MODEL="openai:gpt-6-luna",
        RUNNERUP_BASE_URL=decisions.url,
        RUNNERUP_TIMEOUT=60,
    )
    assert done.returncode == 0
    Path("labels").write_text("message,expected\nI want to buy the robot kit,buy_product")
    trial = cli.json("report", "log", "--labels", "labels")["recommendation"]["trials"][0]
    assert (trial["disagreements"], trial["wins"]) == (3, 1)
    graded = cli.json("grade", "log", "--labels", "labels")
    assert (graded["runs"], graded["code"]) == (3, {"correct": 0, "incorrect": 1})
