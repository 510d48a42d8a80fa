import csv
import json
from pathlib import Path

import pytest
from phoenix.client import Client

from integrations.support import recipes
from integrations.support.processes import eventually, request
from tests.support.servers import DecisionServer

PROJECT = "toy-shop"
# Each message, with the decision model's answer. The first takes two chat calls.
CONVERSATIONS = [
    ("I want to buy the robot kit", {"buy_product": 0.84, "search_products": 0.1}, 0.81),
    ("Good morning!", {None: 0.58, "buy_product": 0.26}, 0.5),
]


@pytest.fixture(scope="module")
def spans(phoenix, shop):
    """What Phoenix holds after the recipe has run."""
    variables = recipes.exported(__file__, replacing={"http://127.0.0.1:6006": phoenix})
    with DecisionServer() as decisions:
        for message, probabilities, confidence in CONVERSATIONS:
            decisions.answer(probabilities, confidence)
            done = shop.run(
                *("opentelemetry-instrument", "python"),
                *("-m", "examples.toy_shop.langchain_agent", message),
                RUNNERUP_MODEL="openai:gpt-6-luna",
                RUNNERUP_BASE_URL=decisions.url,
                RUNNERUP_TIMEOUT=20,
                RUNNERUP_CAPTURE_CONTENT="true",
                **variables,
            )
            assert done.returncode == 0, done.stderr
            assert "Failed to export" not in done.stderr

    def once_all_are_in():
        if PROJECT not in [
            p["name"] for p in request("GET", f"{phoenix}/v1/projects").json()["data"]
        ]:
            return None
        held = Client(base_url=phoenix).spans.get_spans(project_identifier=PROJECT)
        return len(of_kind(held, "DECISION")) == len(of_kind(held, "LLM")) == 3 and held

    return eventually(once_all_are_in)


def of_kind(spans, kind):
    return [span for span in spans if span["span_kind"] == kind]


def test_each_decision_arrives_beside_its_llm_span(spans):
    def parents(kind):
        return {(span["context"]["trace_id"], span["parent_id"]) for span in of_kind(spans, kind)}

    assert parents("DECISION") == parents("LLM")
    purchase = min(of_kind(spans, "DECISION"), key=lambda span: span["start_time"])["attributes"]
    assert purchase["tool_selection.options"][:2] == ["buy_product", "search_products"]
    assert purchase["tool_selection.probabilities"][:2] == [0.84, 0.1]
    assert purchase["tool_selection.called"] == ["search_products"]
    assert "buy_product" in json.loads(purchase["output.value"]).values()


def test_the_recipes_filters_find_the_right_spans(spans, phoenix):
    confidence = {
        s["context"]["span_id"]: s["attributes"].get("tool_selection.confidence") for s in spans
    }
    (project,) = [
        p for p in request("GET", f"{phoenix}/v1/projects").json()["data"] if p["name"] == PROJECT
    ]
    # The query that Phoenix's own filter box sends.
    query = """query ($id: ID!, $filter: String) { node(id: $id) { ... on Project {
        spans(first: 100, filterCondition: $filter) { edges { node { spanId } } } } } }"""

    found = {}
    for block in recipes.blocks(__file__, "python"):
        title, condition = block.splitlines()
        body = {"query": query, "variables": {"id": project["id"], "filter": condition}}
        reply = request("POST", f"{phoenix}/graphql", json=body).json()
        assert "errors" not in reply, reply
        edges = reply["data"]["node"]["spans"]["edges"]
        found[title] = sorted(confidence[edge["node"]["spanId"]] for edge in edges)

    assert found == {
        "# Every decision": [0.5, 0.81, 0.81],
        "# Suspicious calls": [0.81, 0.81],
        "# Close calls": [0.5],
        "# The chat model almost called this tool": [0.5],
    }


def test_the_report_fetches_the_conversations_that_it_shows(spans, phoenix, cli, monkeypatch):
    monkeypatch.setenv("PHOENIX_ENDPOINT", phoenix)

    found = cli.json("report", f"phoenix:{PROJECT}", "--export-labels", "labels.csv")

    assert [call["called"] for call in found["suspicious"]] == [["(none)"], ["search_products"]]
    with Path("labels.csv").open(encoding="utf-8-sig", newline="") as file:
        history = {row["step"]: row["history"] for row in csv.DictReader(file)}
    assert history["0"] == "user: I want to buy the robot kit"
    assert "assistant called search_products" in history["1"]
