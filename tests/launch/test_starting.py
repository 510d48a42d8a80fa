"""What happens before the program's first line, and before its first request."""

import threading

import pytest

import runnerup
from runnerup import models
from runnerup.selection import DecisionError
from tests.conformance.drivers.langchain import LangChainOpenAI
from tests.support.loopback import LoopbackServer, Response
from tests.support.small_app import CHAT, LAUNCHER, MODEL

GEVENT = "from gevent import monkey; monkey.patch_all()\n"


def test_no_thread_or_http_library_precedes_the_first_line(small_app, otlp):
    program = """
import sys, threading
clients = {"urllib3", "requests", "httpx", "httpx2", "grpc"}
print(threading.active_count(), *clients.intersection(sys.modules))
"""
    done = small_app.run(
        program,
        RUNNERUP_MODE="gate",
        OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url,
        OTEL_METRICS_EXPORTER="otlp",
    )

    assert done.stdout == "1\n"


def test_a_gevent_program_can_use_tls_and_is_exported(small_app, otlp):
    tls = "import urllib3; urllib3.util.create_urllib3_context(); chat()"

    done = small_app.run(
        GEVENT + CHAT + tls, OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url, OTEL_METRICS_EXPORTER="otlp"
    )

    assert done.stderr == ""
    assert {request.path for request in otlp.requests} == {"/v1/traces", "/v1/metrics"}


def test_under_gevent_the_embedded_model_leaves_the_hub_alone(small_app):
    program = """
import runnerup, types
from runnerup import models
thread_id = monkey.get_original("_thread", "get_ident")
hub = thread_id()
def decide(step, deadline):
    print(thread_id() != hub)
    return runnerup.Decision.from_probabilities({"buy": 0.9, None: 0.1})
def load(settings):
    print(thread_id() != hub)
    return types.SimpleNamespace(decide=decide)
models.load = load
runnerup.instrument(model="local")
chat()
"""
    done = small_app.run(GEVENT + CHAT + program, launcher=())

    assert done.stdout.split() == ["True", "True"]
    assert small_app.outcomes() == ["observed"]


def test_the_program_runs_without_a_hub_that_is_down(small_app, tmp_path):
    class Hub(LoopbackServer):
        def respond(self, request):
            return Response({}, 503)

    with Hub() as hub:
        done = small_app.run(
            "print('started')",
            launcher=LAUNCHER,
            RUNNERUP_MODEL="local",
            HF_ENDPOINT=hub.url,
            HF_HOME=tmp_path / "empty",
            HF_HUB_CACHE=tmp_path / "empty",
            HF_HUB_OFFLINE=0,
            HF_HUB_DISABLE_TELEMETRY=1,
        )

    assert (done.stdout, len(hub.requests)) == ("started\n", 1)
    assert "could not be downloaded" in done.stderr


@pytest.mark.parametrize("mode", ["gate", "force", "verify"])
def test_a_mode_that_acts_loads_its_model_with_no_request(mode, traced, monkeypatch):
    loaded, load = threading.Event(), models.load
    monkeypatch.setattr(models, "load", lambda settings: loaded.set() or load(settings))

    traced.start(mode=mode)

    assert loaded.wait(30)


@pytest.mark.parametrize("fork", ["", "os.fork() and sys.exit(os.wait()[1])\n"])
def test_a_launched_gate_loads_once_a_framework_is_imported(fork, small_app):
    (small_app.folder / "model.py").write_text("import __main__; __main__.loaded.set()" + MODEL)
    before = """
import os, sys, threading
loaded = threading.Event()
print(loaded.wait(0.3), flush=True)
"""

    done = small_app.run(before + CHAT + fork + "print(loaded.wait(30))", RUNNERUP_MODE="gate")

    assert done.stdout.split() == ["False", "True"]


def test_a_model_that_could_not_load_beforehand_gates_the_first_request(chat, traced, monkeypatch):
    tried, load = threading.Event(), models.load

    def fail_once(settings):
        if not tried.is_set():
            tried.set()
            raise DecisionError("not defined yet")
        return load(settings)

    monkeypatch.setattr(models, "load", fail_once)
    runnerup.instrument(traced.provider, mode="gate", **traced.defaults)
    assert tried.wait(30)

    assert LangChainOpenAI(chat.url).run()[0] == ["buy"]
