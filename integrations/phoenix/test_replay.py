import json

import pytest
from phoenix.client import Client

from integrations.support import replaying
from integrations.support.processes import eventually, request
from tests.support import replays, shop
from tests.support.decisions import line

OPENAI = "openinference.instrumentation.openai:OpenAIInstrumentor"
LANGCHAIN = "openinference.instrumentation.langchain:LangChainInstrumentor"
OPENLLMETRY = "opentelemetry.instrumentation.langchain:LangchainInstrumentor"


@pytest.fixture
def project(phoenix, tmp_path, monkeypatch):
    monkeypatch.setenv("PHOENIX_ENDPOINT", phoenix)

    class Project:
        name = tmp_path.name
        source = f"phoenix:{name}"

        def spans(self):
            projects = request("GET", f"{phoenix}/v1/projects").json()["data"]
            if self.name not in [project["name"] for project in projects]:
                return []
            return Client(base_url=phoenix).spans.get_spans(project_identifier=self.name)

        def upload(self, traces):
            headers = {"Content-Type": "application/x-protobuf", "x-project-name": self.name}
            body = replaying.as_protobuf(traces)
            request("POST", f"{phoenix}/v1/traces", body=body, headers=headers)
            count = traces.read_text().count('"spanId"')
            eventually(lambda: len(self.spans()) == count)

        def record(self, client, *instrumentors):
            environment = replaying.THIS_ENVIRONMENT
            live, traces = replaying.trace(environment, tmp_path, client, instrumentors)
            self.upload(traces)
            return live

    return Project()


@pytest.mark.parametrize(
    "run",
    [("openai_responses", OPENAI), ("langchain", OPENLLMETRY), ("langchain", LANGCHAIN, OPENAI)],
)
def test_a_project_replays_to_what_was_observed(run, project, cli):
    live = project.record(*run)

    assert len(live) == 4
    assert replaying.replay(cli, project.source)[1] == live


def test_decisions_are_written_back_once_beside_their_calls_with_no_text(project, cli):
    project.record("langchain", LANGCHAIN)
    replaying.replay(cli, project.source)

    summary, _ = replaying.replay(cli, project.source, "--write-back")

    def of_kind(kind):
        return [span for span in project.spans() if span["span_kind"] == kind]

    def places(spans):
        return {
            (s["context"]["trace_id"], s["parent_id"] or s["context"]["span_id"]) for s in spans
        }

    eventually(lambda: len(of_kind("DECISION")) == 4)
    assert summary["written_back"] == 4
    assert places(of_kind("DECISION")) == places(of_kind("LLM"))
    assert "blue mug" not in json.dumps(of_kind("DECISION"))
    assert "Happy to help" not in json.dumps(of_kind("DECISION"))
    assert cli.json("report", project.source)["decisions"] == 4
    again, _ = replaying.replay(cli, project.source, "--write-back")
    assert again["already_decided"] == 4
    assert again["decided"] == again["written_back"] == 0


def test_a_list_of_tools_that_the_sdk_cut_is_skipped(project, cli, tmp_path):
    """Phoenix does not keep the number of dropped attributes."""
    tools = shop.TOOLS + [{"name": f"tool_{n}"} for n in range(150)]
    whole = replays.openinference(tools=[])
    cut = dict(list((whole | replays.openinference(tools=tools)).items())[:128])
    span = replays.llm_span(cut, traceId="A" * 21 + "Q==", spanId="A" * 10 + "E=")
    (tmp_path / "cut.jsonl").write_text(line(span))
    project.upload(tmp_path / "cut.jsonl")

    refusal = cli.refusal("replay", project.source, "--output=log", "--model", replays.MODEL)

    assert "limit of 128 attributes" in refusal
