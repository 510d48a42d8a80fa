import os
import signal

import pytest

from tests.support.small_app import CHAT

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

GEVENT = "from gevent import monkey; monkey.patch_all()\n"
THREE_CALLS = CHAT + "import os, signal, threading, time\nchat(); chat(); chat()\n"
WAIT = "print(flush=True); time.sleep(60)"
AS_UVICORN_DOES = """
import signal, threading, time
stopped = []
original = signal.signal(signal.SIGTERM, lambda *_: stopped.append(1))
from langchain_core.language_models.chat_models import chat
chat(); chat(); chat(); print(flush=True)
while not stopped: time.sleep(0.01)
signal.signal(signal.SIGTERM, original)
signal.raise_signal(signal.SIGTERM)
"""
PROGRAMS = {
    "no handler": THREE_CALLS + WAIT,
    "gevent": GEVENT + THREE_CALLS + WAIT,
    "raised again": AS_UVICORN_DOES,
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_spans_are_exported_and_the_process_dies_of_the_signal(program, small_app, otlp):
    with small_app.started(program, OTEL_EXPORTER_OTLP_ENDPOINT=otlp.url) as process:
        process.stdout.readline()
        process.terminate()

        assert process.wait(30) == -signal.SIGTERM

    assert len(otlp.spans) == 3


def test_a_handler_that_calls_the_one_before_it_goes_on(small_app):
    chaining = """
def handle(*arguments):
    if callable(previous): previous(*arguments)
    print("handled")
previous = signal.signal(signal.SIGTERM, handle)
signal.raise_signal(signal.SIGTERM)
print("alive")
"""
    done = small_app.run(THREE_CALLS + chaining)

    assert done.stdout.split() == ["handled", "alive"]
    assert done.returncode == 0


def test_a_handler_set_at_start_up_finds_the_default_action_and_stays(small_app):
    program = """
import signal
print(signal.signal(signal.SIGTERM, lambda *_: print("handled")).name)
chat()
signal.raise_signal(signal.SIGTERM)
"""
    done = small_app.run(CHAT + program)

    assert (done.stdout.split(), done.returncode) == (["SIG_DFL", "handled"], 0)


def test_raising_it_again_exports_with_no_launcher_too(small_app):
    in_code = "import runnerup; runnerup.instrument()"

    with small_app.started(in_code + AS_UVICORN_DOES, launcher=()) as process:
        process.stdout.readline()
        process.terminate()

        assert process.wait(30) == -signal.SIGTERM

    assert small_app.outcomes() == ["observed"] * 3


def test_an_ignored_signal_stays_ignored(small_app):
    ignore = "import signal; signal.signal(signal.SIGTERM, signal.SIG_IGN)\n"

    done = small_app.run(ignore + THREE_CALLS + "signal.raise_signal(signal.SIGTERM)")

    assert done.returncode == 0


def test_a_child_that_is_stopped_at_once_or_inside_c_dies(small_app):
    children = """
for pause in (0, 0, 0, 0, 0.1):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        sum(range(10**12))
    time.sleep(pause)
    os.kill(child, signal.SIGTERM)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    done = small_app.run(THREE_CALLS + children)

    assert done.stdout.split() == [str(-signal.SIGTERM)] * 5


def test_a_pools_workers_record_before_they_are_terminated(small_app):
    pool = """
import multiprocessing
with multiprocessing.get_context("fork").Pool(2) as pool:
    pool.map(chat, "abcd")
"""
    small_app.run(CHAT + pool)

    assert small_app.outcomes() == ["observed"] * 4
