import gc
import json
import logging
import os
import ssl

import pytest
from hypothesis import settings

import runnerup
from runnerup.cli import main
from runnerup.support import diagnostics
from tests.support.harness import Harness
from tests.support.servers import ChatServer, DecisionServer, OtlpServer
from tests.support.small_app import SmallApp
from tests.support.stopping import first_ending  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_OUTSIDE_SETTINGS = ("RUNNERUP_", "OTEL_", "OPENINFERENCE_", "PHOENIX_", "TOY_SHOP_", "LANGSMITH_")
_PROVIDERS = ("OPENAI_", "ANTHROPIC_", "TYPESAFE_", "GOOGLE_", "GEMINI_", "LANGCHAIN_")
for name in [name for name in os.environ if name.startswith(_OUTSIDE_SETTINGS + _PROVIDERS)]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"

# With every framework in one process a full collection takes seconds, so make them rare.
gc.set_threshold(20_000, 10, 100)


def pytest_sessionfinish():
    gc.freeze()  # pytest and Python each collect again on the way out.


@pytest.fixture(autouse=True)
def no_internal_errors():
    """Fails a test in which the guard swallowed an error. Clear the list to expect one."""
    swallowed = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = lambda record: swallowed.append(record.getMessage())
    diagnostics.logger.addHandler(handler)
    diagnostics._quiet_until.clear()
    yield swallowed
    runnerup.flush(30)
    runnerup.uninstrument()
    diagnostics.logger.removeHandler(handler)
    assert not swallowed, "\n".join(swallowed)


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    """Only a power cut would show the difference."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def chat(monkeypatch):
    # Every provider client loads the trust store, which takes longer than the test itself.
    for loader in ("load_verify_locations", "set_default_verify_paths"):
        monkeypatch.setattr(ssl.SSLContext, loader, lambda *_, **__: None)
    with ChatServer() as server:
        yield server


@pytest.fixture
def decisions():
    with DecisionServer() as server:
        yield server
        server.open.set()
        runnerup.flush(30)


@pytest.fixture(scope="session")
def encoder_files():
    """Ask for this in any test that uses the embedded model, so that it is downloaded first."""
    from runnerup.models.local.bundle import newest
    from runnerup.models.local.files import fetch

    return fetch(newest().base)


@pytest.fixture
def otlp():
    with OtlpServer() as server:
        yield server


@pytest.fixture
def small_app(tmp_path):
    return SmallApp(tmp_path)


@pytest.fixture
def traced(decisions):
    return Harness(decisions.url)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command in a folder of its own. `.out` and `.err` hold what the last one printed."""
    monkeypatch.chdir(tmp_path)

    class Cli:
        def __call__(self, *arguments):
            status = main([str(argument) for argument in arguments])
            self.out, self.err = capsys.readouterr()
            return status

        def json(self, *arguments):
            assert self(*arguments, "--json") == 0, self.err
            return json.loads(self.out)

        def refusal(self, *arguments):
            assert self(*arguments) == 2
            assert self.out == ""
            return self.err.splitlines()[-1]

    return Cli()
