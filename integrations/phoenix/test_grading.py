"""The example's decisions in a real Phoenix: graded there, found by a filter, and reported."""

import json

import pytest

from integrations.support.processes import eventually, request
from runnerup.cli import main
from runnerup.records.traces import phoenix as reading
from runnerup.records.traces.sources import read_sources
from tests.support.judge import JudgeServer, says
from tests.support.programs import run

PROJECT = "toy shop/graded"
SOURCE = f"phoenix:{PROJECT}"
FILTER = """query ($filter: String!) { projects(first: 100) { edges { node { name
  spans(first: 100, filterCondition: $filter) { edges { node { input { value } } } } } } } }"""


@pytest.fixture
def cli(phoenix, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("PHOENIX_ENDPOINT", phoenix)
    monkeypatch.chdir(tmp_path)

    def cli(*arguments):
        status = main([*arguments, "--json"])
        out, err = capsys.readouterr()
        return json.loads(out) if status == 0 else {"error": err}

    return cli


def requests_where(phoenix, condition):
    body = {"query": FILTER, "variables": {"filter": condition}}
    projects = request("POST", f"{phoenix}/graphql", json=body).json()["data"]["projects"]["edges"]
    (spans,) = [p["node"]["spans"]["edges"] for p in projects if p["node"]["name"] == PROJECT]
    return [json.loads(s["node"]["input"]["value"])["messages"][-1]["content"] for s in spans]


def test_from_the_example_to_a_report(phoenix, cli, decisions, monkeypatch, tmp_path):
    decisions.answer({"buy_product": 0.9}, confidence=0.88)
    done = run(
        *("runnerup", "run", "python", "-m", "examples.toy_shop.langchain_agent"),
        *("I want to buy the robot kit", "Where are my orders?", "Good morning!"),
        OTEL_EXPORTER_OTLP_ENDPOINT=phoenix,
        OTEL_RESOURCE_ATTRIBUTES=f"openinference.project.name={PROJECT}",
        RUNNERUP_CAPTURE_CONTENT="true",
        RUNNERUP_MODEL="openai:gpt-6-luna",
        RUNNERUP_BASE_URL=decisions.url,
        RUNNERUP_TIMEOUT=60,
    )
    assert done.returncode == 0, done.stderr
    monkeypatch.setattr(reading, "_PAGE", 2)
    monkeypatch.setenv("RUNNERUP_ALLOW_FORCE", "buy_product")
    eventually(lambda: cli("report", SOURCE).get("decisions") == 5)
    assert cli("report", SOURCE, "--since", "1h")["decisions"] == 5
    assert "no decision" in cli("report", SOURCE, "--until", "1h")["error"]

    server = reading.Phoenix()
    rows = read_sources([SOURCE]).rows
    (purchase,) = [row for row in rows if "buy" in row.message and row.step == 0]
    server.client.spans.add_span_annotation(
        span_id=purchase.span_id, annotation_name="expected", label="buy_product", sync=True
    )
    (tmp_path / "labels.csv").write_text("message,expected\nWhere are my orders?,check_orders")
    with JudgeServer(lambda record: says("buy" not in record["request"])) as judge:
        grade = (
            "grade",
            SOURCE,
            "--labels",
            "labels.csv",
            "--judge",
            "j",
            "--judge-url",
            judge.url,
        )
        assert cli(*grade) == cli(*grade)
        assert len(judge.requests) == 9

    names = ["first_tool", "tool_judge", "diagnosis"]
    written = server.annotations(PROJECT, [row.span_id for row in rows], names)
    assert sorted((a["name"], a["annotator_kind"]) for a in written) == (
        [("diagnosis", "CODE")] * 2 + [("first_tool", "CODE")] * 2 + [("tool_judge", "LLM")] * 3
    )
    wrong = requests_where(phoenix, "annotations['diagnosis'].label == 'wrong_selection'")
    assert wrong == ["I want to buy the robot kit"]

    report = cli("report", SOURCE, "--html", "report.html")
    assert report["diagnoses"]["wrong_selection"]["span_ids"] == [purchase.span_id]
    trial = report["recommendation"]["trials"][0]
    assert (trial["wins"], trial["losses"]) == (1, 1)
    assert "I want to buy the robot kit" in (tmp_path / "report.html").read_text()

    server.client.spans.add_span_annotation(
        span_id=purchase.span_id, annotation_name="expected", label="search_products", sync=True
    )
    cli("grade", SOURCE)
    assert requests_where(phoenix, "annotations['diagnosis'].label == 'wrong_selection'") == []


def test_a_wrong_project_or_address_is_one_line(cli, monkeypatch):
    assert "did you mean default?" in cli("report", "phoenix:defualt")["error"]
    with JudgeServer(None) as closed:
        monkeypatch.setenv("PHOENIX_ENDPOINT", closed.url)
    assert "cannot be reached" in cli("report", SOURCE)["error"]
