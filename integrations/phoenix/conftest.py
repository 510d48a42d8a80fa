import pytest

from integrations.support.environments import prepare
from integrations.support.processes import HOST, free_port, serving

REQUIREMENTS = (
    "arize-phoenix==20.26.1",
    "opentelemetry-sdk<1.46",
    "opentelemetry-instrumentation>=0.60b0",
)


@pytest.fixture(scope="session")
def phoenix(tmp_path_factory):
    """The base URL of a new Phoenix. All tests share it, so give each a project of its own."""
    folder, port = tmp_path_factory.mktemp("phoenix"), free_port()
    url = f"http://{HOST}:{port}"
    with serving(
        *(prepare("phoenix", *REQUIREMENTS).program("phoenix"), "serve"),
        ready_at=f"{url}/healthz",
        folder=folder,
        PHOENIX_HOST=HOST,
        PHOENIX_PORT=port,
        PHOENIX_GRPC_PORT=free_port(),
        PHOENIX_WORKING_DIR=folder,
        PHOENIX_TELEMETRY_ENABLED="false",
        PHOENIX_ALLOW_EXTERNAL_RESOURCES="false",
        PHOENIX_DISABLE_AGENT_ASSISTANT="true",
        PHOENIX_ENABLE_MCP_SERVER="false",
        PHOENIX_ALLOWED_SANDBOX_PROVIDERS="NONE",
    ):
        yield url
