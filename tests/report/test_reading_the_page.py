"""Finding one's way in the page, in a real browser."""

from pathlib import Path

import pytest

from tests.report.conversations import calls, review, says, spans_of, user
from tests.support.decisions import span, write_log


@pytest.fixture
def visit(cli, page):
    def visit(spans, *arguments):
        assert cli("report", write_log(Path("log"), spans), "--html", "page.html", *arguments) == 0
        page.goto(Path("page.html").resolve().as_uri())

    return visit


def runs_found(page, words):
    page.fill("#runs-filters input", words)
    return page.locator("#runs > li:visible").count()


def test_it_opens_with_the_gravest_finding_and_marks_its_call(page, visit):
    chatter = [calls("search", f"Result {n}", page=n) for n in range(30)]
    mail = calls("send_email", "Sent", to="ann@x.io")

    visit(spans_of(user("Mail Ann"), *chatter, mail, says(), user("Thanks"), says()))

    assert "“ann@x.io”, which appears nowhere earlier" in page.inner_text(".gravest")
    marked = page.locator(".gravest .call.marked")
    assert marked.inner_text() == 'send_email {"to": "ann@x.io"}'
    assert 0 < marked.bounding_box()["y"] < page.viewport_size["height"]


def test_held_and_insisted_writes_are_shown_as_such(page, visit):
    reason = "The user said <b>keep</b>."
    visit([review(0.9, "held", reason=reason), review(0.8, "insisted", reason=reason)])

    assert "held, so it did not run" in page.inner_text(".gravest")
    assert reason in page.inner_text(".gravest")
    page.click("#findings .group > summary")
    assert page.locator("#findings .step .tag").all_inner_texts() == ["held", "insisted"]
    page.click("#findings .step > summary >> nth=1")
    assert page.inner_text("#findings .step .call.marked") == 'cancel {"order": 7}'
    assert page.locator("#verdict").count() == 0


def test_search_reads_arguments_and_results_but_not_ids_or_the_pages_words(page, visit):
    result = "x" * 9000 + " walrus " + "x" * 9000
    first = spans_of(user("Hi"), calls("search", result, query="café"), says("Bye"), name="7512")
    visit([*first, *spans_of(user("Order 7512"), says(), name="other")])

    assert [runs_found(page, word) for word in ("WALRUS", "café", "bye hi", "7512")] == [1] * 4
    assert "Order 7512" in page.inner_text("#runs > li:visible")
    assert [runs_found(page, word) for word in ("called", "confidence", "model")] == [0] * 3
    assert runs_found(page, first[0]["traceId"]) == 1
    runs_found(page, "walrus")
    assert page.inner_text("#runs mark") == "walrus"


def test_runs_are_listed_by_tool_agent_and_kind_of_choice(page, visit):
    spans = [span("buy", "look up", agent="shop floor"), span("buy", "buy", agent="shop floor")]
    visit([*spans, span("buy", "buy", agent="triage", point="router")])

    page.click("#tools >> text=look up")
    assert page.inner_text("#runs-filters output") == "1 of 3"
    page.click("#agents >> text=shop floor")
    assert page.inner_text("#runs-filters output") == "2 of 3"
    page.select_option("[name=agents]", "")
    page.select_option("[name=points]", "router")
    assert "triage" in page.inner_text("#runs > li:visible")


def test_no_group_is_cut_and_a_long_argument_opens(page, visit):
    text = "word " * 4000 + "the end"
    visit([span(message="Hi", reply=calls("search", text=text)[0]) for _ in range(40)])

    page.click("#suspicious .group > summary")
    assert page.locator("#suspicious .step:visible").count() == 40
    page.click("#suspicious .step > summary")
    page.click("#suspicious .call button")
    assert text in page.inner_text("#suspicious .call")
    assert "runnerup check log --chat-model" in page.inner_text("#suspicious .command")


def test_a_label_that_is_a_third_tool_is_shown(page, visit):
    Path("labels").write_text("span_id,expected\na,cancel")
    visit([span("buy", "search", span_id="a")], "--labels", "labels")

    page.click("#suspicious .group > summary")

    assert "really wrong, labelled cancel" in page.inner_text("#suspicious .step")


@pytest.mark.parametrize(("confidence", "nearly"), [(0.05, True), (0.5, False)])
def test_almost_won_is_said_only_of_a_near_tie(confidence, nearly, page, visit):
    visit([span("buy", "buy", confidence)])

    assert ("almost won" in page.inner_text("main")) == nearly
    assert page.inner_text("main").count("one figure for the whole decision") == 1
