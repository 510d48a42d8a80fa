"""Labelling in the page, in a real browser."""

import csv
import json
import shlex
from pathlib import Path

import pytest

from tests.support.decisions import span, write_log

# The keys follow the tools' names: 1 is buy, 2 cancel, 3 orders and 4 search.
BUY, CANCEL, SEARCH = "1", "2", "4"


@pytest.fixture
def open_report(cli, page):
    def open_report(spans=None, *arguments):
        if spans:
            write_log(Path("log"), spans)
        assert cli("report", "log", "--html", "report.html", *arguments) == 0
        page.goto(Path("report.html").resolve().as_uri())
        page.click("[data-action=start]")

    return open_report


def disagreements(count, **more):
    return [span("buy", "search", 0.9, message=f"request {n}.", **more) for n in range(count)]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def save(page):
    with page.expect_download() as download:
        press(page, "s")
    download.value.save_as(path := Path(download.value.suggested_filename))
    return path


def saved_answers(page):
    return [json.loads(line)["expected"] for line in save(page).read_text().splitlines()]


def test_ten_steps_are_labelled_across_a_reload_and_the_report_reads_them(cli, page, open_report):
    open_report(disagreements(30))
    press(page, *[BUY, "Enter"] * 6)
    page.reload()
    page.click("text=Continue")
    assert page.inner_text("[data-part=count]") == "7 of 30"
    press(page, BUY, "Enter", BUY, "Enter", SEARCH, "Enter", "0")
    page.reload()
    page.click("text=Continue")

    labels = save(page)

    assert labels.name in page.inner_text("#label")
    found = cli.json("report", "log", "--labels", labels)
    assert found["warnings"] == []
    assert found["labels"] == 10
    trial = found["recommendation"]["trials"][0]
    assert trial["wins"] == 8
    assert trial["losses"] == 1
    assert found["suspicious_summary"]["wrong"] == 9


def test_a_spot_check_in_the_page_confirms_a_models_labels(cli, page, open_report):
    spans = disagreements(40)
    rows = "".join(f"{one['spanId']},buy,chat:teacher\n" for one in spans)
    Path("model.csv").write_text(f"span_id,expected,labeller\n{rows}")
    open_report(spans, "--labels", "model.csv")
    assert "A model wrote 40 of these labels" in cli.out
    assert page.inner_text("#labeller header p") == "Spot check 1 of 10"

    press(page, *[BUY, "Enter"] * 10)

    *words, download = shlex.split(page.inner_text("#labeller .command"))
    assert download == f"~/Downloads/{save(page)}"
    found = cli.json(*words[1:], Path(download).name)
    assert found["recommendation"]["verdict"] == "gate"
    assert found["suspicious_summary"]["model_labelled"] == 30


def test_steps_come_in_the_order_that_the_verdict_needs(page, open_report):
    open_report(disagreements(12), "--export-labels", "labels.csv")
    shown = []
    for _ in range(12):
        shown.append(page.inner_text("#labeller .user p"))
        press(page, "ArrowRight")

    with Path("labels.csv").open(encoding="utf-8-sig") as file:
        assert shown == [row["message"] for row in csv.DictReader(file)]
    assert "You have labelled 0 of 12" in page.inner_text("#labeller")


def test_nothing_tells_the_picks_until_the_step_is_answered(page, open_report):
    open_report([span("orders", "cancel", message="Hi")])
    other = page.inner_html("#labeller .work")
    open_report([span("search", "buy", message="Hi")])

    assert page.inner_html("#labeller .work") == other
    press(page, CANCEL)
    assert page.locator("[data-part=picks] p").all_inner_texts() == [
        "The chat model called buy ✗",
        "The decision model picked search ✗",
    ]
    press(page, "Backspace")
    assert page.inner_html("#labeller .work") == other


def test_enter_does_not_skip_a_step_and_an_answer_can_be_changed(page, open_report):
    open_report(disagreements(3))

    press(page, "Enter", BUY, "Enter", BUY, "ArrowLeft", CANCEL)

    assert saved_answers(page) == ["cancel", "buy"]


def test_several_tools_can_be_right(cli, page, open_report):
    open_report(disagreements(1))

    press(page, "m", BUY, CANCEL, SEARCH, CANCEL)
    assert page.inner_text("[data-part=picks]") == ""
    press(page, "Enter")

    assert saved_answers(page) == [["buy", "search"]]
    assert cli.json("report", "log", "--labels", save(page))["suspicious_summary"]["wrong"] == 0


def test_one_of_many_tools_is_found_by_typing(page, open_report):
    tools = ["buy", "search", *(f"sum_{n}" for n in range(20))]
    open_report(disagreements(1, options=tools, probabilities=[0.79] + [0.01] * 21))

    page.keyboard.type("/sum_17")
    press(page, "Enter")

    assert saved_answers(page) == ["sum_17"]


def test_a_later_page_asks_for_the_rest_under_another_file_name(cli, page, open_report):
    open_report(disagreements(5))
    press(page, BUY, "Enter", BUY)
    first = save(page)
    open_report(None, "--labels", first)
    assert page.inner_text("[data-part=count]") == "1 of 3"
    press(page, SEARCH)

    second = save(page)

    assert cli.json("report", "log", "--labels", first, "--labels", second)["labels"] == 3


def test_undo_brings_back_the_answer_before(page, open_report):
    open_report(disagreements(3))
    press(page, BUY, CANCEL, "Enter", SEARCH, "Enter")

    press(page, "Backspace", "Backspace")

    assert page.inner_text("[data-part=count]") == "1 of 3"
    assert saved_answers(page) == ["buy"]
    page.reload()
    page.click("text=Continue")
    press(page, "ArrowLeft", "Backspace")
    assert saved_answers(page) == ["buy"]


def test_a_second_save_has_a_new_name_which_the_command_gives(cli, page, open_report):
    open_report(disagreements(3))
    press(page, BUY, "Enter")
    first = save(page)
    page.reload()
    page.click("text=Continue")
    press(page, BUY)

    second = save(page)

    assert first != second
    assert page.text_content("#label .command").endswith(f"/{second}")
    assert cli.json("report", "log", "--labels", second)["labels"] == 2


def test_a_double_click_skips_no_step(page, open_report):
    open_report(disagreements(3))
    press(page, BUY)

    page.dblclick("[data-action=next]")

    assert page.inner_text("[data-part=count]") == "2 of 3"


@pytest.mark.parametrize("size", [(360, 640), (740, 360), (1280, 600)])
@pytest.mark.parametrize("count", [7, 30])
def test_no_tool_is_stuck_under_the_footer(size, count, page, open_report):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    tools = ["buy", "search", *(f"tool_{n:02}" for n in range(count))]
    open_report(disagreements(1, options=tools, probabilities=[0.69] + [0.01] * (count + 1)))

    page.locator(".option").nth(3).hover()
    page.mouse.wheel(0, 5000)

    page.wait_for_function(
        """() => document.querySelector(".option:last-child").getBoundingClientRect().bottom
            <= document.querySelector("#labeller > footer").getBoundingClientRect().top"""
    )


def test_the_browsers_back_closes_the_dialog_and_stays_in_the_page(page, open_report):
    open_report(disagreements(2))
    address = page.url

    page.go_back()

    page.wait_for_selector("#labeller", state="hidden")
    assert page.url == address
    page.click("[data-action=start]")
    page.click("[data-action=close]")
    page.wait_for_function("() => history.state === null")


def test_labelling_works_where_the_browser_stores_nothing(page, open_report):
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw 'no' }})")
    open_report(disagreements(2))

    press(page, BUY)

    assert "cannot remember" in page.inner_text("#labeller")
    assert saved_answers(page) == ["buy"]


def test_a_step_with_no_text_names_its_trace(page, open_report):
    open_report([span(trace_id="ab" * 16)])

    assert "ab" * 16 in page.inner_text("[data-part=history]")
