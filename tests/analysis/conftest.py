import json

import pytest

from runnerup.cli import main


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
