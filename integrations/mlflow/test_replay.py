import pytest

from integrations.mlflow.conftest import OFFLINE
from integrations.support import replaying
from integrations.support.environments import prepare
from integrations.support.processes import request


@pytest.fixture
def experiment(url, tmp_path):
    created = request(
        "POST", f"{url}/api/2.0/mlflow/experiments/create", json={"name": tmp_path.name}
    )
    return created.json()["experiment_id"]


@pytest.fixture
def export(mlflow, url, experiment, tmp_path):
    def export():
        done = mlflow.run(
            *("mlflow", "traces", "search", "--experiment-id", experiment),
            *("--max-results", 500, "--output", "json"),
            cwd=tmp_path,
            MLFLOW_TRACKING_URI=url,
            **OFFLINE,
        )
        assert done.returncode == 0, done.stderr
        (tmp_path / "export.json").write_text(done.stdout)
        return tmp_path / "export.json"

    return export


def test_autologged_traces_replay_to_what_was_observed(url, experiment, export, cli, tmp_path):
    application = prepare(
        "mlflow-autolog",
        *("--editable", ".", "mlflow==3.18.2"),
        *("openai", "anthropic", "langchain", "langchain-openai"),
    )
    live = replaying.observe(
        *(application, tmp_path, "-m", "integrations.mlflow.autolog_agent"),
        MLFLOW_TRACKING_URI=url,
        MLFLOW_EXPERIMENT_ID=experiment,
        **OFFLINE,
    )

    _, replayed = replaying.replay(cli, export())

    assert len(live) == 16
    # MLflow 3.18 does not record the reply of an Anthropic stream.
    assert replayed == [*live[:-1], live[-1] | {"called": ()}]


@pytest.mark.parametrize(
    "instrumentor",
    [
        "openinference.instrumentation.langchain:LangChainInstrumentor",
        "opentelemetry.instrumentation.langchain:LangchainInstrumentor",
    ],
)
def test_spans_sent_over_otlp_replay_too(instrumentor, url, experiment, export, cli, tmp_path):
    environment = replaying.THIS_ENVIRONMENT
    live, traces = replaying.trace(environment, tmp_path, "langchain", [instrumentor])
    headers = {"Content-Type": "application/x-protobuf", "x-mlflow-experiment-id": experiment}
    request("POST", f"{url}/v1/traces", body=replaying.as_protobuf(traces), headers=headers)

    assert len(live) == 4
    assert replaying.replay(cli, export())[1] == live
