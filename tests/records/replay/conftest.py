import pytest

from tests.support import replays
from tests.support.decisions import line


@pytest.fixture
def replay(cli, tmp_path):
    """Replays OTLP spans, or a file's whole content, to `.log`, and returns the summary."""

    class Replay:
        log = tmp_path / "replayed.jsonl"
        traces = tmp_path / "traces.jsonl"

        def arguments(self, traces, *more):
            data = "".join(map(line, traces)) if isinstance(traces, list) else traces
            self.traces.write_bytes(data.encode() if isinstance(data, str) else data)
            return ("replay", self.traces, "--output", self.log, "--model", replays.MODEL, *more)

        def __call__(self, traces, *more):
            return cli.json(*self.arguments(traces, *more))

        def refusal(self, traces, *more):
            return cli.refusal(*self.arguments(traces, *more))

        @property
        def rows(self):
            return replays.rows_of(self.log)

    return Replay()
