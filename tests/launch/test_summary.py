import sys

import pytest

from tests.support.small_app import CHAT, LAUNCHER

LOUD = ("runnerup", "run")


def in_a_subprocess(program):
    return f"import subprocess, sys; subprocess.run([sys.executable, '-c', {program!r}])\n"


@pytest.mark.parametrize(
    ("program", "variables", "reason"),
    [
        (CHAT, {}, "through langchain-core offered tools"),
        (in_a_subprocess(CHAT + "import dspy"), {}, "cannot see into dspy"),
        (CHAT + "chat()", {"RUNNERUP_SAMPLE_RATE": 0}, "RUNNERUP_SAMPLE_RATE"),
        (CHAT + "chat()", {"OTEL_TRACES_SAMPLER": "always_off"}, "sampler"),
        ("import os, sys; os.fork() and os.wait()", {}, "no supported framework"),
    ],
)
def test_one_line_gives_the_likely_reason_for_no_decision(program, variables, reason, small_app):
    (small_app.folder / "dspy.py").touch()
    launcher = LAUNCHER if "no supported" in reason else None

    (line,) = small_app.run(program, launcher=launcher, **variables).stderr.splitlines()

    assert reason in line


@pytest.mark.parametrize(
    ("program", "variables"),
    [(in_a_subprocess(CHAT + "chat()"), {}), (CHAT + "chat()", {"RUNNERUP_MODE": "off"})],
)
def test_nothing_is_said_or_left_behind_otherwise(program, variables, small_app, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()

    done = small_app.run(program, launcher=LAUNCHER, TMPDIR=temporary, **variables)

    assert done.stderr == ""
    assert list(temporary.iterdir()) == []


def test_a_shells_helper_script_says_nothing(small_app):
    shell = (*LAUNCHER, "sh", "-c", f'{sys.executable} -c pass; "$0" "$1"; true')

    assert small_app.run(CHAT + "chat()", launcher=shell).stderr == ""


def test_one_summary_counts_every_process(small_app):
    replying = f"""{CHAT}
from types import SimpleNamespace as Object
from langchain_core.language_models import chat_models
reply = Object(message=Object(type="ai", content="No", tool_calls=[]), generation_info=None)
chat_models.SimpleNamespace = lambda **fields: Object(**fields | {{"generations": [[reply]]}})
chat()
"""
    done = small_app.run(in_a_subprocess(replying) + CHAT + "chat()", launcher=LOUD)

    assert done.stderr.splitlines()[4:] == [
        "runnerup: 2 decisions, 1 confident disagreement.",
        f"Next: runnerup report {small_app.log}",
    ]


@pytest.mark.parametrize(
    ("variables", "advice"),
    [({"RUNNERUP_LOG": ""}, "RUNNERUP_LOG="), ({"RUNNERUP_MODEL": "python:model:typo"}, "doctor")],
)
def test_the_next_step_where_there_is_nothing_to_report_on(variables, advice, small_app):
    done = small_app.run(CHAT + "chat()", launcher=LOUD, **variables)

    assert advice in done.stderr.splitlines()[-1]
