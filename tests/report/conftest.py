import os
import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is missing")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A tab with no network. A script's error, or a request for anything, fails the test."""
    context = browser.new_context(offline=True)
    context.set_default_timeout(20_000)
    tab, problems = context.new_page(), []
    tab.on("request", lambda sent: sent.is_navigation_request() or problems.append(sent.url))
    tab.on("console", lambda message: problems.append(message.text))
    tab.on("pageerror", lambda error: problems.append(error))
    yield tab
    context.close()
    assert problems == []
