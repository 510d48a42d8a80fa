"""Observe the toy shop on its labelled messages, report on it, and photograph the page.

    python benchmarks/report/picture.py docs/images/report.png

Run it from the repository's root. Needs Playwright, and Chromium on the path.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

LABELS = "examples/toy_shop/messages.csv"

if __name__ == "__main__":
    (picture,) = sys.argv[1:]
    runnerup = [sys.executable, "-m", "runnerup"]
    agent = [sys.executable, "-m", "examples.toy_shop.langchain_agent"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        log, report = Path(folder, "decisions.jsonl"), Path(folder, "report.html")
        subprocess.run(
            [*runnerup, "run", "--quiet", *agent, "--all"],
            env={**os.environ, "RUNNERUP_LOG": str(log), "RUNNERUP_CAPTURE_CONTENT": "log"},
            stdout=subprocess.DEVNULL,
            check=True,
        )
        # The page quotes its command, so that holds no temporary path.
        shutil.copy(LABELS, Path(folder, "labels.csv"))
        flags = ["--labels", "labels.csv", "--html", report.name]
        subprocess.run([*runnerup, "report", log.name, *flags], cwd=folder, check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1080, "height": 800})
        page.goto(report.as_uri())
        page.locator(".group > summary").nth(1).click()
        page.locator(".group[open] .step > summary").first.click()
        page.wait_for_selector(".opened")
        page.mouse.move(0, 0)
        last = page.locator(".figures").bounding_box()
        area = {"x": 0, "y": 0, "width": 1080, "height": last["y"] + last["height"] + 12}
        page.screenshot(path=picture, full_page=True, clip=area)
