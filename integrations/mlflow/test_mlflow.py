import pytest

from integrations.support import recipes
from integrations.support.environments import prepare
from integrations.support.processes import HOST, free_port, serving

OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


@pytest.fixture(scope="module")
def mlflow():
    return prepare("mlflow", "mlflow==3.18.2")


@pytest.fixture
def url(mlflow, tmp_path):
    port = free_port()
    with serving(
        *(mlflow.program("mlflow"), "server", "--host", HOST, "--port", port, "--workers", 1),
        *("--backend-store-uri", "sqlite:///mlflow.db"),
        ready_at=f"http://{HOST}:{port}/health",
        folder=tmp_path,
        **mlflow.variables(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", **OFFLINE),
    ):
        yield f"http://{HOST}:{port}"


def test_mlflows_client_reads_the_decisions_back(mlflow, url, shop, decisions, tmp_path):
    decisions.answer({"buy_product": 0.84, "search_products": 0.1}, confidence=0.81)
    done = shop.run(
        *("runnerup", "run", "python"),
        *("-m", "examples.toy_shop.langchain_agent", "I want to buy the robot kit"),
        RUNNERUP_MODEL="openai:gpt-6-luna",
        RUNNERUP_BASE_URL=decisions.url,
        RUNNERUP_TIMEOUT=20,
        OTEL_EXPORTER_OTLP_TIMEOUT=60,
        **recipes.exported(__file__, replacing={"http://127.0.0.1:5000": url}),
    )
    assert done.returncode == 0, done.stderr

    (reader,) = recipes.blocks(__file__, "python")
    read = mlflow.run("python", "-c", reader, cwd=tmp_path, MLFLOW_TRACKING_URI=url, **OFFLINE)

    assert sorted(read.stdout.splitlines()) == [
        "buy_product 0.81 search_products ['(none)']",
        "buy_product 0.81 search_products ['search_products']",
    ], done.stderr + read.stderr
