import json

import pytest

from runnerup.cli import main
from tests.support.programs import ROOT
from tests.trials import script


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    """The chat server of the script, with the decision server set as the model."""
    with script.ScriptedChat() as chat, script.ScriptedDecisions() as decisions:
        for name, value in (decisions.variables | {"CHAT_URL": chat.url}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("PYTHONPATH", str(ROOT))
        monkeypatch.setenv("RUNNERUP_ALLOW_FORCE", "buy")
        monkeypatch.chdir(tmp_path)
        yield chat


@pytest.fixture
def experiment(scripted, tmp_path, capfd):
    """Runs the command on cases.csv. Gives its JSON, or its standard error if it must fail."""

    def run(agent, *flags, cases=None, status=0):
        script.write_cases(tmp_path / "cases.csv", cases)
        usual = ["--repeats", "1", "--concurrency", "1", "--json"]
        returned = main(["experiment", "cases.csv", "--agent", agent, *usual, *flags])
        out, run.stderr = capfd.readouterr()
        assert returned == status, run.stderr
        assert "Traceback" not in run.stderr
        assert "runnerup: internal" not in run.stderr
        return run.stderr if status else json.loads(out)

    return run
