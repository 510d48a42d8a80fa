import os
import shutil

import pytest

from runnerup.analysis.grading.grades import Grade
from runnerup.analysis.grading.judge import Vote
from runnerup.analysis.report.build import build_report
from runnerup.analysis.report.page import report_page
from runnerup.settings import Settings
from tests.support.decisions import row, simulate

HOSTILE = "</li><script>document.title='ran'</script><img src=x onerror=alert(1)>" + "w" * 200


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is missing")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture(scope="module")
def report():
    rows, expected, grades = [row(HOSTILE, HOSTILE + "2", 1.0, message=HOSTILE)], {}, {}
    for number, (tool, *pick) in enumerate(simulate(0, 200, lambda c: c, 0.6)):
        rows.append(one := row(*pick, message=f"request {number}.", arm="control"))
        expected[one.span_id] = (tool,)
        grades[one.span_id] = Grade(span_id=one.span_id, votes=[Vote(number % 2 == 0, HOSTILE)])
    return build_report(rows, expected, grades, Settings(), [HOSTILE])


def test_the_page_in_a_browser(browser, report, tmp_path):
    (path := tmp_path / "report.html").write_text(report_page(report), encoding="utf-8")
    page = browser.new_page(offline=True)
    requests, problems = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", lambda error: problems.append(error))
    page.goto(path.as_uri())

    assert page.inner_text("section >> nth=0").startswith(report.recommendation.headline)
    assert page.locator("svg circle").count() > 20
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    shown = page.locator("#decisions > li:visible")
    assert HOSTILE in shown.first.inner_text()

    assert shown.count() == 25
    page.click("text=Show more")
    assert shown.count() == 125
    page.fill("input", report.rows[18].span_id.upper())
    assert "request 17." in shown.inner_text()
    bar = shown.locator(".bar").first
    filled = bar.locator("i").bounding_box()["width"] / bar.bounding_box()["width"]
    assert filled == pytest.approx(report.rows[18].probabilities[0], abs=0.01)
    page.click("a[data-tag=wrong_selection]")
    assert page.inner_text("output") == f"{len(report.diagnoses['wrong_selection'])} of 201"

    background = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0] * 1"
    assert page.evaluate(background) > 200
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) < 50
    page.set_viewport_size({"width": 340, "height": 700})
    page.click("summary")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert (requests, problems) == ([path.as_uri()], [])


def test_the_page_stays_under_5_mb_whatever_the_text():
    rows = [row(f"{n}" + "<" * 99, "&" * 200, message=f"{n}" + '"' * 999) for n in range(2500)]
    page = report_page(build_report(rows, {}, {}, Settings()))
    assert 1_000_000 < len(page.encode()) < 5_000_000
    assert "of 2,500, drawn mostly" in page
