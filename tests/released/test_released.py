"""Files that a release wrote must open whole in every later one. Never edit or regenerate them.

Each folder holds what that release made of eight model-labelled toy-shop messages, with stand-ins
for the chat model and the judge. A release that changes a format adds a folder.
"""

import json
import shutil
from pathlib import Path

import pytest

import runnerup
from runnerup.cli import main
from runnerup.records.experiment_results import ResultsFile
from runnerup.selection import UsageError
from tests.support.judge import JudgeServer, says
from tests.support.programs import logged_spans

RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))
CONDITIONS = {
    "agent": "examples.toy_shop.langchain_agent:answer",
    "agent_code": "87c0b6a604437dc9",
    "model_variables": "e4a6a0577479b2b4",
    "model": "local",
    "model_identity": "local 25ea3f63bf0e758f",
    "threshold": 0.7,
    "never_force": [],
    "force_no_tool": False,
    "gate_steps": "first",
}


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name, autouse=True)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path, dirs_exist_ok=True))


def report(capsys, *arguments):
    assert main(["report", "decisions.jsonl", *arguments, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found["warnings"] == []
    return found


def test_the_log(capsys):
    found = report(capsys)

    assert (found["decisions"], found["conversations"]) == (15, 8)
    assert found["agreement"] == pytest.approx(13 / 15)
    assert found["blocked_by"] == {"later_step": 7}


def test_the_labels(capsys):
    accuracy = report(capsys, "--labels", "labels.csv")["accuracy"]

    assert (accuracy["labelled"], accuracy["pick_right"]) == (8, 0.75)


def test_the_grades(capsys):
    diagnoses = report(capsys, "--grades", "grades.jsonl")["diagnoses"]

    assert {kind: found["count"] for kind, found in diagnoses.items()} == {
        "wrong_selection": 1,
        "wrong_arguments_or_answer": 1,
        "other_path_or_wrong_label": 1,
        "correct": 5,
    }


def test_the_captured_content_can_be_fitted_on(capsys, encoder_files):
    command = ["fit", "decisions.jsonl", "--labels", "labels.csv", "--output", "new.json", "--json"]

    assert main(command) == 0

    assert json.loads(capsys.readouterr().out)["after"]["steps"] == 8


def test_the_fitted_model(encoder_files):
    tools = json.loads(logged_spans("decisions.jsonl")[0]["attributes"]["input.value"])["tools"]
    messages = [{"role": "user", "content": "I would like to purchase a teddy bear"}]

    decision = runnerup.decide(messages, tools, model="local:model.json")

    # Unfitted, this release picks `search_products` here.
    assert decision.choice == "buy_product"
    assert decision.confidence == pytest.approx(0.987, abs=0.02)


def test_the_experiments_results():
    with ResultsFile(Path("experiment.jsonl"), CONDITIONS) as saved:
        called = {task.arm: run.rows()[0].called for task, run in saved.results.items()}

    forced = ("buy_product",)
    assert called == {"baseline": ("check_orders",), "force": forced, "gate": forced}
    changed = ResultsFile(Path("experiment.jsonl"), CONDITIONS | {"threshold": 0.9})
    with pytest.raises(UsageError, match=r"threshold was 0\.7"), changed:
        pass


def test_grading_resumes_without_a_vote(cli):
    with JudgeServer(lambda _: says(True)) as judge:
        found = cli.json(
            "grade", "decisions.jsonl", "--judge", "stand-in", "--judge-url", judge.url
        )

    assert (found["judge"]["correct"], judge.requests) == (6, [])
