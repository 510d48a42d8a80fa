"""A program in a process of its own, with a framework and a decision model that start at once."""

import subprocess
import sys
from contextlib import contextmanager

from runnerup.launch import child_environment
from tests.support.programs import environment, logged_spans, run

# These faults lie below the adapters, and importing a real framework would take most of the time.
FRAMEWORK = """
from types import SimpleNamespace

class BaseChatModel:
    def generate(self, messages, **keywords):
        return SimpleNamespace(generations=[], keywords=keywords)
    agenerate = stream = astream = generate

def chat(text="A mug"):
    tools = [{"name": "buy"}]
    asked = [[SimpleNamespace(type="human", content=text)]]
    assert BaseChatModel().generate(asked, tools=tools).keywords == {"tools": tools}
"""
MODEL = """
import runnerup, time
def decide(step):
    time.sleep(0.05)
    return runnerup.Decision.from_probabilities({"buy": 0.9, None: 0.1})
"""


CHAT = "from langchain_core.language_models.chat_models import chat\n"
LAUNCHER = ("runnerup", "run", "--quiet")


class SmallApp:
    def __init__(self, folder):
        self.folder = folder
        self.log = folder / "log.jsonl"
        package = folder / "langchain_core" / "language_models"
        package.mkdir(parents=True)
        (package.parent / "__init__.py").touch()
        (package / "chat_models.py").write_text(FRAMEWORK)
        (folder / "model.py").write_text(MODEL)
        self._variables = {
            "RUNNERUP_LOG": self.log,
            "RUNNERUP_MODEL": "python:model:decide",
            "RUNNERUP_TIMEOUT": 20,
        }

    def _prepare(self, program, launcher, variables):
        """With `launcher=None`, what `runnerup run --quiet` would start, in half the time."""
        (self.folder / "app.py").write_text(program)
        launched = child_environment(quiet=True) if launcher is None else {}
        launched.pop("PATH", None)
        return [*(launcher or ()), sys.executable, "app.py"], launched | self._variables | variables

    def run(self, program, *, launcher=None, **variables):
        command, variables = self._prepare(program, launcher, variables)
        done = run(*command, cwd=self.folder, **variables)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    @contextmanager
    def started(self, program, *, launcher=None, **variables):
        """The running process, whose output is a pipe."""
        command, variables = self._prepare(program, launcher, variables)
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=environment(**variables),
            stdout=subprocess.PIPE,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def outcomes(self):
        return [span["attributes"]["tool_selection.outcome"] for span in logged_spans(self.log)]
