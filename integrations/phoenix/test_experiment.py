"""`runnerup experiment` with a real Phoenix: datasets in and out, experiments, grades, traces."""

import json
from collections import Counter

import pytest
from phoenix.client import Client

from integrations.support.processes import eventually
from tests.support.judge import JudgeServer
from tests.support.programs import run
from tests.trials import script

LANGCHAIN = f"{script.AGENTS}.with_langchain:answer"


@pytest.fixture
def experiment(phoenix, tmp_path):
    with script.ScriptedChat() as chat, script.ScriptedDecisions() as decisions:
        variables = decisions.variables | {"CHAT_URL": chat.url, "PHOENIX_ENDPOINT": phoenix}
        variables["RUNNERUP_ALLOW_FORCE"] = "buy"
        usual = ["--agent", LANGCHAIN, "--concurrency", 1, "--results", tmp_path / "runs", "--json"]
        yield lambda *arguments: run("runnerup", "experiment", *arguments, *usual, **variables)


def test_each_arm_becomes_an_experiment_once(phoenix, experiment, tmp_path):
    client = Client(base_url=phoenix)
    arguments = [script.write_cases(tmp_path / "scripted.csv"), "--repeats", 1, "--phoenix"]
    first = experiment(*arguments)
    assert first.returncode == 0, first.stderr
    with JudgeServer(script.passes_any_call) as judge:
        second = experiment(*arguments, "--reuse", "--judge", "judge", "--judge-url", judge.url)
    assert second.returncode == 0, second.stderr
    assert json.loads(first.stdout)["phoenix"] == json.loads(second.stdout)["phoenix"]

    (dataset,) = [d for d in client.datasets.list() if d["name"].startswith("scripted-")]
    assert dataset["example_count"] == 12
    experiments = client.experiments.list(dataset_id=dataset["id"])
    assert sorted(found["name"] for found in experiments) == ["baseline", "force", "gate"]
    known = {"baseline": (6, 11, 12, 23), "force": (9, 11, 11, 23), "gate": (8, 11, 12, 23)}
    for found in experiments:
        *scores, decisions = known[found["name"]]
        ran = client.experiments.get_experiment(experiment_id=found["id"])
        totals = Counter()
        for evaluation in ran["evaluation_runs"]:
            totals[evaluation.name] += evaluation.result["score"] or 0
        assert [totals[name] for name in ("first_tool", "tool_judge", "reply")] == scores

        def all_spans(project=found["project_name"], count=12 + decisions):
            spans = client.spans.get_spans(project_identifier=project)
            return len(spans) >= count and spans

        spans = eventually(all_spans)
        assert Counter(span["span_kind"] for span in spans) == {"AGENT": 12, "DECISION": decisions}
        traces = {span["context"]["trace_id"] for span in spans}
        assert sorted(task_run["trace_id"] for task_run in ran["task_runs"]) == sorted(traces)


def test_cases_come_from_a_dataset(phoenix, experiment):
    client = Client(base_url=phoenix)
    messages = [message for message, line in script.LINES.items() if line.chat == "search"]
    dataset = client.datasets.create_dataset(
        name="support questions",
        inputs=[{"question": message} for message in messages],
        outputs=[{"expected": "buy", "note": "unused"} for _ in messages],
    )
    misspelt = experiment("phoenix:support question")
    assert misspelt.returncode == 2
    assert "did you mean support questions?" in misspelt.stderr

    done = experiment("phoenix:support questions", "--repeats", 2, "--phoenix")
    assert done.returncode == 0, done.stderr
    arms = json.loads(done.stdout)["arms"].values()
    assert [arm["first_tool_accuracy"] for arm in arms] == [0, 1, 0.6]
    experiments = client.experiments.list(dataset_id=dataset.id)
    assert [found["successful_run_count"] for found in experiments] == [10, 10, 10]
