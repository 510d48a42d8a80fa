"""Files that 0.2.0 wrote must open whole in every later release. Never edit or regenerate them.

They come from five toy-shop messages, with stand-ins for the chat model, the teacher and the judge.
The "v" in the folder's name keeps it from `test_released.py`, whose figures are 0.1.0's.
"""

import json
import os
import shutil
from pathlib import Path

import pytest

import runnerup
from runnerup.cli import main
from runnerup.models.local.fitted_file import read_fitted
from runnerup.records.experiment_results import ResultsFile
from runnerup.records.labels.reading import read_labels
from runnerup.selection import UsageError
from runnerup.teaching.asking.chat import OfflineChat
from runnerup.teaching.asking.replies import ReplyFile
from runnerup.teaching.teacher.cases import refuse_edited
from tests.support.chat_models import QuestionServer
from tests.support.programs import logged_spans

STAND_IN = "python:stand_in:decide"
CONDITIONS = {
    "agent": "examples.toy_shop.langchain_agent:answer",
    "agent_code": "87c0b6a604437dc9",
    "model_variables": "e4a6a0577479b2b4",
    "model": "local",
    "model_identity": "local 50ad320760068d6a",
    "threshold": 0.5,
    "never_force": [],
    "force_no_tool": False,
    "gate_steps": "first",
}


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    monkeypatch.chdir(
        shutil.copytree(Path(__file__).with_name("v0.2.0"), tmp_path, dirs_exist_ok=True)
    )


@pytest.fixture
def unasked():
    """The address of a chat model that must get no request."""
    with QuestionServer() as server:
        yield server.url
    assert server.requests == []


def report(capsys, *arguments):
    assert main(["report", *arguments, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["warnings"] == []
    return found


def test_the_log(capsys):
    found = report(capsys, "decisions.jsonl")

    assert (found["decisions"], found["conversations"]) == (9, 5)
    assert found["agreement"] == pytest.approx(7 / 9)
    assert found["suspicious"][0]["message"] == "Place a new order for a red kite"


def test_the_log_of_verify_mode(capsys):
    found = report(capsys, "verified.jsonl")

    assert found["outcomes"] == {"redone": 1, "confirmed": 1, "blocked": 2}
    assert found["suspicious"][0]["first_called"] == ["check_orders"]
    assert found["suspicious"][0]["called"] == ["buy_product"]


def test_the_teachers_labels(capsys):
    found = report(capsys, "decisions.jsonl", "--labels", "labels.csv")
    labels = read_labels("labels.csv")

    assert found["labels"] == 8
    assert {label.labeller for label in labels} == {"chat:stand-in"}
    assert [label.expected for label in labels].count("") == 1
    # The teacher accepts two tools for the teddy bear, and the chat model called the second.
    assert found["suspicious_summary"]["others"] == {"labelled": 3, "wrong": 0}


def test_the_grades(capsys):
    diagnoses = report(capsys, "decisions.jsonl", "--grades", "grades.jsonl")["diagnoses"]

    assert {kind: found["count"] for kind, found in diagnoses.items()} == {
        "wrong_selection": 1,
        "wrong_arguments_or_answer": 2,
        "other_path_or_wrong_label": 0,
        "correct": 1,
    }


@pytest.mark.parametrize(
    ("source", "steps"),
    [(["decisions.jsonl", "--labels", "labels.csv"], 8), (["model.cases.jsonl"], 34)],
    ids=["captured content", "the teacher's cases"],
)
def test_what_can_be_fitted_on(source, steps, capsys, encoder_files):
    assert main(["fit", *source, "--output", "new.json", "--json"]) == 0

    assert json.loads(capsys.readouterr().out)["after"]["steps"] == steps


@pytest.mark.parametrize(("output", "count"), [("labels.csv", 9), ("model.json", 22)])
def test_the_teachers_replies(output, count, unasked):
    with ReplyFile(output, OfflineChat("teacher", "stand-in", unasked)) as replies:
        assert sum(bool(replies.get(key)) for key, _ in replies.texts) == count


def test_the_teachers_cases_are_known_to_be_unedited(unasked):
    chat = OfflineChat("teacher", "stand-in", unasked)
    with ReplyFile("model.json", chat) as its_own, ReplyFile("labels.csv", chat) as another:
        refuse_edited("model.cases.jsonl", its_own)
        with pytest.raises(UsageError, match="has been edited"):
            refuse_edited("model.cases.jsonl", another)


def test_labelling_resumes_from_the_labels_and_from_the_replies(cli, unasked):
    stored = Path("labels.jsonl").read_text()
    teacher = ("--teacher", "chat:stand-in", "--teacher-url", unasked)
    command = ("label", "replayed.jsonl", *teacher, "--output", "labels.jsonl", "--all")

    assert cli.json(*command)["labelled"] == 0
    Path("labels.jsonl").unlink()
    assert cli.json(*command)["labelled"] == 9
    assert sorted(Path("labels.jsonl").read_text().splitlines()) == sorted(stored.splitlines())


def test_grading_resumes(cli, unasked):
    found = cli.json("grade", "decisions.jsonl", "--judge", "stand-in", "--judge-url", unasked)

    assert found["diagnoses"]["wrong_arguments_or_answer"] == 2


def test_a_replays_log_opens_and_resumes(cli, monkeypatch):
    monkeypatch.syspath_prepend(".")
    stored = Path("replayed.jsonl").read_bytes()

    found = cli.json("replay", "decisions.jsonl", "--output", "replayed.jsonl", "--model", STAND_IN)

    assert (found["already_decided"], Path("replayed.jsonl").read_bytes()) == (9, stored)
    assert cli.json("report", "replayed.jsonl")["decisions"] == 9


@pytest.mark.parametrize(
    ("name", "log", "rows"),
    [("to-label", "decisions", 2), ("sample", "decisions", 5), ("spot-check", "replayed", 5)],
)
def test_an_export_can_be_filled_in_or_replaced(name, log, rows, cli):
    blank = Path(f"{name}.csv").read_text("utf-8-sig")
    Path("filled.csv").write_text(blank.replace('\n"",', '\n"buy_product",'), "utf-8")

    assert cli.json("report", f"{log}.jsonl", "--labels", "filled.csv")["labels"] == rows
    assert cli("report", f"{log}.jsonl", "--export-sample", f"{name}.csv") == 0


def test_the_fitted_model(encoder_files):
    tools = json.loads(logged_spans("decisions.jsonl")[0]["attributes"]["input.value"])["tools"]
    messages = [{"role": "user", "content": "Do you sell wooden train sets?"}]

    decision = runnerup.decide(messages, tools, model="local:model.json")

    assert decision.choice == "search_products"
    # Unfitted, this release gives 0.87.
    assert decision.confidence == pytest.approx(0.993, abs=0.02)
    assert read_fitted("model.json").teacher == "chat:stand-in"


def test_the_experiments_results():
    with ResultsFile(Path("experiment.jsonl"), CONDITIONS) as saved:
        first = {task.arm: run.rows()[0] for task, run in saved.results.items()}

    assert {arm: (row.outcome, *row.called) for arm, row in first.items()} == {
        "baseline": ("observed", "check_orders"),
        "force": ("forced", "buy_product"),
        "gate": ("forced", "buy_product"),
        "verify": ("redone", "buy_product"),
    }


def test_an_experiment_finds_its_runs_and_their_grades(cli, unasked, monkeypatch):
    for name in os.environ:
        if "MODEL" in name.upper().split("_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RUNNERUP_MODEL", STAND_IN)
    monkeypatch.setenv("CHAT_URL", unasked)
    command = ("experiment", "cases.csv", "--agent", "stand_in:answer", "--repeats", 1)

    assert "3 of 3 runs are already in" in cli.refusal(*command)
    arms = cli.json(*command, "--reuse", "--judge", "stand-in", "--judge-url", unasked)["arms"]

    assert [arm["first_tool_accuracy"] for arm in arms.values()] == [0, 1, 1]
    assert [arm["judge_accuracy"] for arm in arms.values()] == [1, 1, 1]
