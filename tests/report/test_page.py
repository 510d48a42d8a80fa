import json
from pathlib import Path

import pytest

from runnerup.records.grades import Grade, Vote
from runnerup.report.build import build_report
from runnerup.report.excerpts import Excerpts
from runnerup.report.page.listing import choose_listing
from runnerup.report.page.report_page import Commands, report_page
from runnerup.settings import Settings
from tests.report.conversations import calling
from tests.support.decisions import row, simulate, span, write_log

HOSTILE = (
    "</li></script><!--<script>document.title='ran'</script><img src=x onerror=alert(1)>"
    + "w" * 200
)


def page_of(report):
    commands = Commands("runnerup report log", "runnerup check log", "RUNNERUP_CAPTURE_CONTENT=log")
    return report_page(report, choose_listing(report), Excerpts(report.rows), commands)


def visit(page, report, folder):
    (path := folder / "report.html").write_text(page_of(report), encoding="utf-8")
    page.goto(path.as_uri())


@pytest.fixture(scope="module")
def report():
    rows, expected, grades = [], {}, {}
    for number, (tool, *pick) in enumerate(simulate(0, 200, lambda c: c, 0.6)):
        rows.append(one := row(*pick, message=f"request {number}.", arm="control"))
        expected[one.span_id] = (tool,)
        grades[one.span_id] = Grade(span_id=one.span_id, votes=[Vote(number % 2 == 0, "Why.")])
    return build_report(rows, expected, grades, Settings())


def test_findings_come_first_then_suspicious_calls_then_the_verdict(page, report, tmp_path):
    visit(page, report, tmp_path)

    assert page.inner_text("section >> nth=0").startswith("No mistakes found")
    assert page.inner_text("section >> nth=1").startswith(report.suspicious.headline)
    assert page.inner_text("section >> nth=2").startswith(report.recommendation.headline)
    assert page.locator("svg circle").count() > 20
    background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] * 1"
    assert page.evaluate(background) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) < 50


def test_runs_can_be_searched_and_filtered(page, report, tmp_path):
    visit(page, report, tmp_path)
    shown = page.locator("#runs > li:visible")

    assert shown.count() == 25
    page.click("text=Show more")
    assert shown.count() == 125
    page.fill("#runs-filters input", report.rows[17].span_id.upper())
    assert "request 17." in shown.inner_text()
    shown.locator("summary").click()
    bar = shown.locator(".bar").first
    filled = bar.locator("i").bounding_box()["width"] / bar.bounding_box()["width"]
    assert filled == pytest.approx(report.rows[17].probabilities[0], abs=0.01)
    page.click("a[data-tags=wrong_selection]")
    wrong = len(report.diagnoses["wrong_selection"])
    assert page.inner_text("#runs-filters output") == f"{wrong} of 200"


def test_a_suspicious_call_opens_to_its_conversation_and_arguments(page, cli):
    history = [
        {"role": "user", "content": "Where is my kite?"},
        calling("orders", '{"status": "open"}'),
        {"role": "tool", "content": "Order 7 is late."},
        {"role": "user", "content": "Then scrap it."},
    ]
    wrong = span("cancel", "buy", message=history, reply=calling("buy", '{"item": "kite"}'))
    log = write_log(Path("log"), [span("buy", "buy", message="Hi"), wrong])
    assert cli("report", log, "--html", "report.html") == 0
    page.goto(Path("report.html").resolve().as_uri())

    page.click(".group > summary:has-text('Called buy instead of cancel')")
    page.click(".group .step > summary")

    page.wait_for_selector(".message")
    assert [" ".join(text.split()) for text in page.locator(".message").all_inner_texts()] == [
        "User Where is my kite?",
        'Assistant orders {"status": "open"}',
        "Tool result Order 7 is late.",
        "User Then scrap it.",
        'Reply buy {"item": "kite"}',
    ]


def test_steps_in_traces_of_their_own_are_one_run(page, tmp_path):
    rows = [
        row("buy", "search", conversation="a"),
        row("orders", "orders", conversation="b"),
        row("buy", "buy", conversation="a", step=1),
        row("(none)", "(none)", conversation="a", step=2),
    ]
    visit(page, build_report(rows, {}, {}, Settings()), tmp_path)

    called = [
        run.locator("summary b").all_inner_texts() for run in page.locator("#runs > li").all()
    ]
    assert called == [["search", "buy", "no tool"], ["orders"]]


def test_hostile_text_stays_text_and_fits_a_phone(page, tmp_path):
    said = [{"role": role, "content": HOSTILE} for role in ("system", "user", "tool")]
    one = row(
        *(HOSTILE, "search", 1.0),
        message=said,
        reply=calling(HOSTILE, HOSTILE),
        span_id=f'"{HOSTILE}',
        trace_id=HOSTILE,
        outcome=HOSTILE,
    )
    grades = {one.span_id: Grade(span_id=one.span_id, votes=[Vote(False, HOSTILE)])}
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, build_report([one], {}, grades, Settings(), [HOSTILE]), tmp_path)

    for summary in (
        ".group > summary",
        ".group .step > summary",
        "#runs summary",
        ".system summary",
    ):
        page.locator(summary).first.click()
    assert page.locator(".group .message p").all_inner_texts() == [HOSTILE] * 3
    assert page.inner_text(".group .call").endswith(HOSTILE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.click("[data-action=start]")
    page.keyboard.press("1")
    assert HOSTILE in page.inner_text("[data-part=picks]")
    assert page.evaluate("labeller.scrollWidth") <= 340
    assert page.locator("script").count() == 2
    assert page.locator("img").count() == 0
    assert page.title().startswith("runnerup")


def test_the_page_stays_under_5_mb_whatever_the_text():
    def history(number):
        return [{"role": "user", "content": f"{number} {turn}" + "<" * 3000} for turn in range(5)]

    rows = [row(f"{n}" + "<" * 99, "buy", message=history(n)) for n in range(400)]

    page = page_of(build_report(rows, {}, {}, Settings()))

    assert 1_000_000 < len(page.encode()) < 5_000_000
    assert "of 400 decisions, drawn mostly" in page
    data = json.loads(page.partition('id="data">')[2].partition("</script>")[0])
    assert len(data["queues"][0]["spans"]) >= 10
