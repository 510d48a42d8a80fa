import os
import signal

import pytest

from integrations.support.environments import prepare

# The stand-in servers, the cleaned variables and the check for swallowed errors apply here too.
from tests.conftest import *  # noqa: F403

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# So that a test run that is told to stop still stops its servers.
signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keeps each folder on one xdist worker, so that its server starts once."""
    for item in items:
        if item.nodeid.startswith("integrations/"):
            item.add_marker(pytest.mark.xdist_group(item.path.parent.name))


@pytest.fixture(scope="session")
def shop():
    """An application's environment: the toy shop, and what the recipes install beside it."""
    return prepare(
        "shop",
        *("--editable", ".[otlp]"),
        *("langchain", "langchain-openai", "openinference-instrumentation-langchain"),
        *("gunicorn", "opentelemetry-exporter-prometheus"),
    )
