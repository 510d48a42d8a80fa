"""Every adapter's writes are reviewed, once, whichever layers lie below it."""

import json

import pytest

from runnerup.rules.holding import OBJECTION_START
from tests.conformance.drivers import DRIVERS
from tests.review.agents import SHOPS
from tests.support.reviewing import ReviewerServer, saying
from tests.support.shop import MESSAGE
from tests.support.wires import ARGUMENTS


def test_a_write_gets_one_review_and_waits_for_none(driver, style, chat, traced):
    chat.pick = "buy"
    with ReviewerServer() as reviewer:
        reviewer.open.clear()
        traced.start(reviewer="chat:strong", reviewer_url=reviewer.url)

        assert driver.run(style) == (["buy"], "")
        reviewer.open.set()
        traced.spans()

    (question,) = reviewer.questions
    assert question["call"] == {"name": "buy", "arguments": ARGUMENTS}
    assert MESSAGE in json.dumps(question["conversation"])
    (span,) = (s for s in traced.exporter.get_finished_spans() if s.name == "tool_review")
    assert span.attributes["tool_review.framework"] == driver.framework


@pytest.mark.parametrize("way", ["async", "stream"])
@pytest.mark.parametrize("kind", [kind for kind in DRIVERS if kind.framework in SHOPS])
def test_a_write_is_held_whichever_provider_names_the_call(kind, way, chat, traced):
    chat.pick = "buy"
    with ReviewerServer() as reviewer, kind.opened(chat.url) as driver:
        reviewer.handler = lambda _: saying('{"doubt": 1}')
        traced.start(reviewer="chat:strong", reviewer_url=reviewer.url, review="hold")
        shop = SHOPS[kind.framework](chat.url, getattr(driver, "model", None) or driver.llm)

        shop.run(way)

    assert shop.bought == []
    assert OBJECTION_START.encode() in chat.requests[-1].body
