"""Files that 0.2.0 wrote must open whole in every later release. Never edit or regenerate them.

They come from five toy-shop messages, with stand-ins for the chat model, the teacher and the judge.
The "v" in the folder's name keeps it from `test_released.py`, whose figures are 0.1.0's.
"""

import json
import shutil
from pathlib import Path

import pytest

import runnerup
from runnerup.cli import main
from runnerup.models.local.fitted_file import read_fitted
from runnerup.records.experiment_results import ResultsFile
from runnerup.records.labels.reading import read_labels
from runnerup.selection import UsageError
from runnerup.teaching.teacher.cases import refuse_edited
from runnerup.teaching.teacher.teacher import ReplyFile
from tests.support.programs import logged_spans


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("v0.2.0"), tmp_path / "files"))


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


@pytest.mark.parametrize(("output", "replies"), [("labels.csv", 9), ("model.json", 22)])
def test_the_teachers_replies(output, replies):
    assert sum(map(bool, ReplyFile(output).texts.values())) == replies


def test_the_teachers_cases_are_known_to_be_unedited():
    refuse_edited("model.cases.jsonl", ReplyFile("model.json"))

    with pytest.raises(UsageError, match="has been edited"):
        refuse_edited("model.cases.jsonl", ReplyFile("labels.csv"))


def test_the_fitted_model(encoder_files):
    tools = json.loads(logged_spans("decisions.jsonl")[0]["attributes"]["input.value"])["tools"]
    messages = [{"role": "user", "content": "Do you sell wooden train sets?"}]

    decision = runnerup.decide(messages, tools, model="local:model.json")

    assert decision.choice == "search_products"
    # Unfitted, this release gives 0.87.
    assert decision.confidence == pytest.approx(0.993, abs=0.02)
    assert read_fitted("model.json").teacher == "chat:stand-in"


def test_the_experiments_results():
    with ResultsFile(Path("experiment.jsonl"), conditions={}) as saved:
        first = {task.arm: run.rows()[0] for task, run in saved.results.items()}

    assert {arm: (row.outcome, *row.called) for arm, row in first.items()} == {
        "baseline": ("observed", "check_orders"),
        "force": ("forced", "buy_product"),
        "gate": ("forced", "buy_product"),
        "verify": ("redone", "buy_product"),
    }
