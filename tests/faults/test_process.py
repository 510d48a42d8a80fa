"""Forks and exits, in programs of their own."""

import os

import pytest

from tests.support.loopback import LoopbackServer, Response
from tests.support.small_app import MODEL

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

START = """
import faulthandler, os, sys, threading, time
faulthandler.dump_traceback_later(100, exit=True)
import runnerup
from langchain_core.language_models.chat_models import chat
runnerup.instrument()

def in_a_child(work):
    if (child := os.fork()) == 0:
        import signal
        signal.alarm(30)
        work()
        os._exit(0 if runnerup.flush() else 1)
    assert os.waitpid(child, 0)[1] == 0
"""


@pytest.fixture
def outcomes_of(small_app):
    def run_program(program, *, before="", launcher=(), **variables):
        done = small_app.run(before + START + program, launcher=launcher, **variables)
        assert done.returncode == 0, done.stderr
        run_program.stderr = done.stderr
        return small_app.outcomes()

    return run_program


def test_exit_with_work_pending(outcomes_of):
    assert outcomes_of("for _ in range(5): chat()") == ["observed"] * 5


def test_a_chat_call_from_an_exit_handler(outcomes_of):
    program = "import atexit; atexit.register(chat); chat(); runnerup.flush()"

    assert outcomes_of(program) == ["observed"] * 2


def test_exit_with_a_model_that_never_answers(outcomes_of):
    program = "def hang(step): time.sleep(999)\nchat()"

    outcomes = outcomes_of(program, RUNNERUP_MODEL="python:__main__:hang", RUNNERUP_TIMEOUT=0.1)

    assert outcomes == ["timeout"]


def test_a_child_has_its_own_connections_and_leaves_the_parents_work(outcomes_of, decisions):
    program = "chat(); runnerup.flush(); in_a_child(chat); chat(); in_a_child(lambda: None)"

    outcomes = outcomes_of(program, RUNNERUP_MODEL="openai:m", RUNNERUP_BASE_URL=decisions.url)

    assert outcomes == ["observed"] * 3
    parent, child, parent_again = (request.client_port for request in decisions.requests)
    assert parent == parent_again != child


def test_fork_while_the_model_is_importing_what_the_child_needs(outcomes_of, tmp_path):
    slow = "import __main__, time; __main__.importing.set(); time.sleep(0.3)\n"
    (tmp_path / "model.py").write_text(slow + MODEL)
    program = """
importing = threading.Event()
chat()
importing.wait()
in_a_child(lambda: (__import__("model").decide, chat()))
"""
    assert outcomes_of(program) == ["observed"] * 2


def test_fork_while_a_span_processor_holds_its_lock(outcomes_of):
    program = """
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
lock, holding = threading.Lock(), threading.Event()
class Locking(SpanProcessor):
    def on_end(self, span):
        with lock:
            holding.set()
            time.sleep(0.1)
provider = TracerProvider()
provider.add_span_processor(Locking())
runnerup.instrument(provider)
chat()
holding.wait()
in_a_child(lambda: provider.get_tracer("app").start_span("own").end())
"""
    assert outcomes_of(program) == ["observed"]


@pytest.mark.parametrize("method", ["fork", "forkserver"])
def test_a_multiprocessing_child_records_before_it_leaves(method, outcomes_of, otlp):
    program = f"""
if __name__ == "__main__":
    import multiprocessing
    child = multiprocessing.get_context("{method}").Process(target=chat)
    child.start()
    child.join()
"""
    outcomes = outcomes_of(
        program, launcher=("runnerup", "run"), OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url
    )

    assert (outcomes, [span.name for span in otlp.spans]) == (["observed"], ["tool_selection"])
    assert [request.path for request in otlp.requests] == ["/v1/traces"]


def test_gevent_patching_after_we_were_imported(outcomes_of):
    pytest.importorskip("gevent")
    patch = "import runnerup, gevent.monkey; gevent.monkey.patch_all()"
    program = "gevent.joinall([gevent.spawn(chat) for _ in range(5)], raise_error=True)"

    assert outcomes_of(program, before=patch) == ["observed"] * 5


def test_a_model_that_cannot_be_downloaded(outcomes_of, tmp_path):
    class Hub(LoopbackServer):
        def respond(self, request):
            return Response({}, 404)

    with Hub() as hub:
        outcomes = outcomes_of(
            "chat(); runnerup.flush(60); chat()",
            RUNNERUP_MODEL="local",
            HF_ENDPOINT=hub.url,
            HF_HUB_CACHE=tmp_path / "empty",
            HF_HUB_OFFLINE=0,
            HF_HUB_DISABLE_TELEMETRY=1,
        )

    assert outcomes == ["error"] * 2
    assert outcomes_of.stderr.count("could not be downloaded") == 1


def test_runnerup_run_exports_metrics_when_asked(outcomes_of, otlp):
    outcomes_of(
        "chat()",
        launcher=("runnerup", "run"),
        OTEL_EXPORTER_OTLP_METRICS_ENDPOINT=f"{otlp.url}/v1/metrics",
    )

    (request,) = otlp.requests
    assert (request.path, b"tool_selection.decisions" in request.body) == ("/v1/metrics", True)


def test_fork_while_the_model_imports_a_module_with_fork_hooks(outcomes_of, tmp_path):
    hooks = """
import __main__, time
__main__.importing.set(); time.sleep(0.3)
import concurrent.futures.thread
"""
    (tmp_path / "model.py").write_text(hooks + MODEL)
    program = "importing = threading.Event(); chat(); importing.wait(); in_a_child(chat)"

    assert outcomes_of(program) == ["observed"] * 2


def test_a_burst_before_exit_keeps_a_record_of_every_call(outcomes_of):
    program = """
from runnerup.runtime.recording.recorder import recorder
def hang(step): time.sleep(999)
for _ in range(1500): chat()
recorder.drain(5)
os._exit(0)
"""
    outcomes = outcomes_of(program, RUNNERUP_MODEL="python:__main__:hang", RUNNERUP_TIMEOUT=900)

    assert len(outcomes) == 1500
    assert set(outcomes) == {"timeout", "overloaded"}


def test_records_that_time_runs_out_on_are_counted(outcomes_of):
    program = """
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from runnerup.runtime.recording.recorder import recorder
provider = TracerProvider()
provider.add_span_processor(type("Hung", (SpanProcessor,), {"on_end": lambda *_: time.sleep(99)})())
runnerup.instrument(provider)
for _ in range(7): chat()
recorder.drain(1)
"""
    outcomes_of(program)

    assert "not recorded: 7 of them" in outcomes_of.stderr
