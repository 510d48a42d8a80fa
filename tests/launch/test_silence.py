import sys

import pytest

from tests.support.small_app import CHAT, LAUNCHER

IN_A_SUBPROCESS = (
    f"import subprocess, sys; subprocess.run([sys.executable, '-c', {CHAT + 'chat()'!r}])"
)


@pytest.mark.parametrize(
    ("program", "variables", "reason"),
    [
        ("pass", {}, "no supported framework"),
        (CHAT, {}, "through langchain-core offered tools"),
        (CHAT + "import dspy", {}, "cannot see into dspy"),
        (CHAT + "chat()", {"RUNNERUP_SAMPLE_RATE": 0}, "RUNNERUP_SAMPLE_RATE"),
        (CHAT + "chat()", {"OTEL_TRACES_SAMPLER": "always_off"}, "sampler"),
        ("import os, sys; os.fork() and os.wait()", {}, "no supported framework"),
    ],
)
def test_one_line_gives_the_likely_reason(program, variables, reason, small_app):
    (small_app.folder / "dspy.py").touch()

    (line,) = small_app.run(program, **variables).stderr.splitlines()

    assert reason in line


@pytest.mark.parametrize(
    ("program", "variables"),
    [(CHAT + "chat()", {}), (IN_A_SUBPROCESS, {}), (CHAT + "chat()", {"RUNNERUP_MODE": "off"})],
)
def test_nothing_is_said_or_left_behind_otherwise(program, variables, small_app, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()

    done = small_app.run(program, TMPDIR=temporary, **variables)

    assert done.stderr == ""
    assert list(temporary.iterdir()) == []


def test_a_shells_helper_script_says_nothing(small_app):
    shell = (*LAUNCHER, "sh", "-c", f'{sys.executable} -c pass; "$0" "$1"; true')

    assert small_app.run(CHAT + "chat()", launcher=shell).stderr == ""
