"""Failures, interruptions and second runs."""

import json
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from runnerup.trials.runner.agent import _text_of
from tests.trials.script import AGENTS, write_cases

UNRULY = f"{AGENTS}.unruly:answer"
HELLO = [("hello", "(none)")]


def calls():
    return Counter(Path("calls.txt").read_text().split())


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def hung_processes_are_gone():
    pids = ",".join(Path("pids.txt").read_text().split())
    states = subprocess.run(["ps", "-o", "stat=", "-p", pids], capture_output=True, text=True)
    return all(state.startswith("Z") for state in states.stdout.split())


def test_a_run_that_fails_counts_as_wrong_and_the_rest_go_on(experiment):
    messages = ["raise", "exit", "crash", "hang", "nothing", "stream", "hello", "hello"]
    cases = [*((message, "none") for message in messages), ("unlabelled", "")]
    report = experiment(UNRULY, "--timeout", "1.5", "--concurrency", "3", cases=cases)

    for arm in report["arms"].values():
        assert (arm["runs"], arm["errors"], arm["timeouts"], arm["empty_replies"]) == (9, 3, 1, 2)
        assert arm["first_tool_accuracy"] == 4 / 8
    saved = Path(report["results"]).read_text()
    for error in ("RuntimeError: out of stock", "SystemExit: 3", "status 7", "within 1.5 s"):
        assert saved.count(error) == 3
    assert "saw no chat call that offered tools" in experiment.stderr
    wait_until(hung_processes_are_gone)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("é".encode(), "é"),
        ([], ""),
        ([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": ""}], ""),
        ([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Hello!"}], "Hello!"),
        ([{"type": "kite"}], "[{'type': 'kite'}]"),
    ],
)
def test_a_reply_that_is_no_string_is_read_for_its_text(reply, text):
    assert _text_of(reply) == text


def test_a_message_with_half_an_emoji_is_not_run_again(cli):
    Path("cases").write_text(json.dumps({"message": "Hi \ud83d", "expected": ""}))
    Path("app.py").write_text("def answer(message): ...")
    for _ in range(2):
        cli.json(
            "experiment", "cases", "--agent=app:answer", "--repeats=1", "--concurrency=1", "--reuse"
        )
    assert "3 of 3 runs are already in" in cli.err


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_an_interrupted_experiment_loses_nothing_and_repeats_nothing(experiment, ending):
    cases = [(message, "(none)") for message in ("one", "two", "wait", "three")]
    write_cases(Path("cases.csv"), cases)
    command = ["experiment", "cases.csv", "--agent", UNRULY, "--concurrency", "1"]
    with subprocess.Popen([sys.executable, "-m", "runnerup", *command]) as first:
        try:
            wait_until(lambda: Path("pids.txt").exists() and Path("pids.txt").read_text())
            assert "another runnerup command" in experiment(UNRULY, cases=cases, status=2)
        finally:
            first.send_signal(ending)
    wait_until(hung_processes_are_gone)
    (results,) = Path().glob("experiment-*.jsonl")
    finished = results.read_text()
    results.write_text(f'{finished}{{"message": "wait", "co')
    Path("go").touch()

    report = experiment(UNRULY, "--reuse", cases=cases)

    assert "6 of 12 runs are already in" in experiment.stderr
    assert calls() == {"one": 3, "two": 3, "wait": 4, "three": 3}
    assert [arm["timed_runs"] for arm in report["arms"].values()] == [2, 2, 2]  # Two cold starts.
    assert [arm["first_tool_accuracy"] for arm in report["arms"].values()] == [1, 1, 1]
    assert results.read_text().startswith(finished)
    assert len([json.loads(line) for line in results.read_text().splitlines()]) == 1 + 12


def test_a_second_run_stops_until_it_is_told_to_reuse_or_restart(experiment):
    first = experiment(UNRULY, cases=HELLO)
    more = [("hello", "buy"), ("new", "")]
    assert "add --reuse" in experiment(UNRULY, cases=more, status=2)
    assert calls() == {"hello": 3}

    relabelled = experiment(UNRULY, "--reuse", cases=more)
    assert calls() == {"hello": 3, "new": 3}
    assert relabelled["arms"]["gate"]["first_tool_accuracy"] == 0

    experiment(UNRULY, "--restart", cases=HELLO)
    assert calls() == {"hello": 6, "new": 3}
    assert len(Path(f"{first['results']}.1").read_text().splitlines()) == 1 + 6


@pytest.mark.parametrize("change", ["threshold", "model_variables", "agent_code"])
def test_runs_under_other_conditions_are_never_mixed(experiment, monkeypatch, change):
    Path("prompt.py").write_text("REPLY = 'Hello!'")
    Path("app.py").write_text("import prompt\ndef answer(message): return prompt.REPLY")
    kept = experiment("app:answer", cases=HELLO)["results"]
    before = Path(kept).read_text()
    if change == "agent_code":
        Path("prompt.py").write_text("REPLY = 'Good morning!'")
    else:
        monkeypatch.setenv("RUNNERUP_THRESHOLD" if change == "threshold" else "CHAT_MODEL", "0.8")

    assert f"({change} was " in experiment("app:answer", "--results", kept, cases=HELLO, status=2)
    assert experiment("app:answer", cases=HELLO)["results"] != kept
    assert Path(kept).read_text() == before


@pytest.mark.parametrize(
    ("agent", "flags", "cause"),
    [
        ("app", [], "must be module:function"),
        ("nowhere.app:answer", [], "there is no module nowhere"),
        ("app.py:anser", [], "did you mean answer?"),
        ("app:shout", [], "a function that takes one message"),
        ("broken:answer", [], "raised KeyError: 'API_KEY' at "),
        ("app:answer", ["--results", "app.py", "--restart"], "is not part of an experiment's"),
        ("app:answer", ["--html", "cases.csv"], "would be overwritten"),
        ("app:answer", ["--timeout", "nan"], "is not a number of seconds"),
    ],
)
def test_a_mistake_is_one_line(experiment, agent, flags, cause):
    Path("app.py").write_text("def answer(message): ...\ndef shout(): ...")
    Path("broken.py").write_text("{}['API_KEY']")
    (line,) = experiment(agent, *flags, status=2).splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("THRESHOLD", "70", "a number from 0 to 1"), ("MODEL", "python:no:model", "no module no ")],
)
def test_a_bad_setting_stops_it_before_any_run(experiment, monkeypatch, name, value, cause):
    monkeypatch.setenv(f"RUNNERUP_{name}", value)
    assert cause in experiment(UNRULY, status=2)
    assert not Path("calls.txt").exists()
