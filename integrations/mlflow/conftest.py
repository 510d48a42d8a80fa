import pytest

from integrations.support.environments import prepare
from integrations.support.processes import HOST, free_port, serving

OFFLINE = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}


@pytest.fixture(scope="session")
def mlflow():
    return prepare("mlflow", "mlflow==3.18.2")


@pytest.fixture(scope="session")
def url(mlflow, tmp_path_factory):
    """All tests share the server, so give each an experiment of its own."""
    port = free_port()
    with serving(
        *(mlflow.program("mlflow"), "server", "--host", HOST, "--port", port, "--workers", 1),
        *("--backend-store-uri", "sqlite:///mlflow.db"),
        ready_at=f"http://{HOST}:{port}/health",
        folder=tmp_path_factory.mktemp("mlflow"),
        **mlflow.variables(MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false", **OFFLINE),
    ):
        yield f"http://{HOST}:{port}"
