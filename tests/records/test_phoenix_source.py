"""Decisions and reviews are read from a project as they are from a log."""

from contextlib import nullcontext
from urllib.parse import parse_qs, urlsplit

import pytest

from runnerup.records.traces.sources import read_again, read_sources, size_of
from runnerup.selection import UsageError
from runnerup.support.frontend import no_progress
from tests.support.decisions import line, span
from tests.support.loopback import LoopbackServer, Response
from tests.support.programs import logged_spans

pytest.importorskip("phoenix.client")


def test_a_projects_decisions_and_reviews(tmp_path, monkeypatch):
    (tmp_path / "log").write_text(line(span(message="A mug")))
    attributes = logged_spans(tmp_path / "log")[0]["attributes"]
    decision = {
        "name": "tool_selection",
        "context": {"trace_id": "0a" * 16, "span_id": "1b" * 8},
        "start_time": "1970-01-01T00:00:05+00:00",
        "end_time": "1970-01-01T00:00:05.25+00:00",
        "attributes": attributes,
    }
    review = decision | {
        "name": "tool_review",
        "context": {"trace_id": "0a" * 16, "span_id": "2c" * 8},
        "attributes": {"tool_review.outcome": "held", "tool_review.doubt": 0.9},
    }
    spans, projects = [decision, review, {"name": "tool_selection"}], [{"name": "shop", "id": "p"}]

    with LoopbackServer() as server:
        monkeypatch.setenv("PHOENIX_ENDPOINT", server.url)
        server.respond = lambda asked: Response(
            {"data": spans if "/p/" in asked.path else projects}
        )
        reading = read_sources(["phoenix:shop"], with_reviews=True)
        (again,) = read_again(
            ["phoenix:shop"], reading, reading.rows, lambda *_: nullcontext(no_progress)
        )

    (row,) = reading.rows
    assert (row.span_id, row.choice, row.started, row.seconds) == ("1b" * 8, "buy", 5, 0.25)
    assert (reading.reviews[0].doubt, reading.unreadable.total()) == (0.9, 1)
    assert (row.content, again.content.step.user_text) == (None, "A mug")
    query = parse_qs(urlsplit(server.requests[-1].path).query)
    assert (query["span_id"], query["name"]) == (["1b" * 8], ["tool_selection", "tool_review"])


def test_a_missing_file_beside_a_project_is_named_before_any_work():
    with pytest.raises(UsageError, match="absent: no such file"):
        size_of(["phoenix:shop", "absent"])
