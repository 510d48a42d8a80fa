import os
import sys

import pytest

from runnerup.models.local.bundle import newest
from runnerup.models.local.files import fetch
from runnerup.selection import DecisionError
from tests.support.programs import run

FORKS = """
import os, signal, sys, threading, time, runnerup

def decide(text):
    tools = [{"name": "get_weather", "description": "Get the forecast."}]
    return runnerup.decide([{"role": "user", "content": text}], tools).choice

def fork():
    if os.fork() == 0:
        signal.alarm(100)
        print(decide("What is the weather forecast?"), flush=True)
        sys.exit()
    assert os.wait()[1] == 0

def keep_busy():
    while not done.is_set():
        decide(f"It is {time.time()}. " * 20)

done = threading.Event()
(worker := threading.Thread(target=keep_busy, daemon=True)).start()
while "numpy" not in sys.modules:
    time.sleep(0.001)
fork()  # While it loads.
decide("Hello")
fork()  # While it decides.
done.set()
worker.join()
"""

ENDS_WHILE_DECIDING = """
import atexit, threading, time

# Registered first, so it runs last. Another thread must still be able to decide then.
atexit.register(lambda: (decided.clear(), print(decided.wait(60))))
import runnerup

def keep_busy():
    while True:
        runnerup.decide([{"role": "user", "content": f"{time.time()} " * 20}], [{"name": "log"}])
        decided.set()

decided = threading.Event()
threading.Thread(target=keep_busy, daemon=True).start()
decided.wait()
"""


@pytest.fixture
def folder(encoder_files, tmp_path):
    for path in encoder_files:
        (tmp_path / path.name).symlink_to(path)
    return tmp_path


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("threads", [1, 2])
def test_it_survives_forks_offline_and_leaves_no_trace(folder, threads):
    home = folder / "home"
    home.mkdir()

    done = run(
        *(sys.executable, "-c", FORKS),
        RUNNERUP_ENCODER_DIR=folder,
        RUNNERUP_ENCODER_THREADS=threads,
        HF_HUB_OFFLINE=1,
        HOME=home,
        XDG_CACHE_HOME=home,
    )

    assert (done.returncode, done.stdout.split()) == (0, ["get_weather"] * 2), done.stderr
    # onnxruntime's telemetry would keep a device id there.
    assert list(home.iterdir()) == []


def test_a_program_that_ends_while_the_encoder_runs_exits_cleanly(encoder_files):
    done = run(sys.executable, "-c", ENDS_WHILE_DECIDING)

    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == ["True"]


def test_each_encoder_may_have_a_subfolder(encoder_files, tmp_path):
    (own := tmp_path / "all-MiniLM-L12-v2").mkdir()
    (tmp_path / "tokenizer.json").write_text("another encoder's")
    for path in encoder_files:
        (own / path.name).symlink_to(path)

    assert {path.parent for path in fetch(newest().base, str(tmp_path))} == {own}


@pytest.mark.parametrize("encoder", ["english", "multilingual"])
def test_what_ships_stays_under_ten_megabytes(encoder):
    assert newest(encoder).weights.stat().st_size < 10_000_000


@pytest.fixture(autouse=True)
def telemetry_is_not_inherited(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)


def test_a_folder_names_the_file_that_is_missing_or_altered(folder):
    (folder / "tokenizer.json").unlink()
    with pytest.raises(DecisionError, match=r"has no tokenizer\.json; fill .* `hf download "):
        fetch(newest().base, str(folder))

    (folder / "tokenizer.json").write_text("{}")
    with pytest.raises(DecisionError, match=r"tokenizer\.json has the wrong checksum"):
        fetch(newest().base, str(folder))


def test_loading_adds_no_hook_that_a_waiting_fork_would_miss(encoder_files):
    program = """
import os, runnerup
register = os.register_at_fork
os.register_at_fork = lambda **hooks: (print(hooks.get("before") or "", end=""), register(**hooks))
runnerup.decide([{"role": "user", "content": "Hi"}], [{"name": "search"}])
"""
    done = run("python", "-c", program)

    assert (done.returncode, done.stdout) == (0, "")
