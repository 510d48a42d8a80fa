import pytest

import runnerup
from tests.support.reviewing import ReviewerServer, ScriptedChat


@pytest.fixture
def scripted(chat):
    with ScriptedChat() as server:
        yield server


@pytest.fixture
def reviewer():
    with ReviewerServer() as server:
        yield server
        server.open.set()
        runnerup.flush(30)


@pytest.fixture
def reviewed(traced, reviewer):
    traced.defaults |= {"reviewer": "chat:strong", "reviewer_url": f"{reviewer.url}/v1"}

    def reviews(*wanted):
        traced.spans()
        spans = [s for s in traced.exporter.get_finished_spans() if s.name == "tool_review"]
        values = [[span.attributes.get(f"tool_review.{name}") for name in wanted] for span in spans]
        return [tuple(v) if len(v) > 1 else v[0] for v in values] if wanted else spans

    traced.reviews = reviews
    return traced
