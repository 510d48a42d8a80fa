"""Replay the toy shop's traces and three made-up runs, report on them, and photograph the page.

    python benchmarks/report/picture.py docs/images/report.png

Run it from the repository's root. Needs Playwright, and Chromium on the path.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from playwright.sync_api import sync_playwright

TRACES = Path("examples/toy_shop/traces.jsonl").resolve()
TOOLS = {
    "check_orders": "List the customer's orders.",
    "cancel_order": "Cancel an order.",
    "send_receipt": "Send the receipt of an order by email.",
}
LOOK_UP = ("check_orders", {}, "Order 1042: one red kite, shipped on Monday.")
RUNS = [
    (
        "Please send the receipt for the kite to my partner, Sam.",
        [LOOK_UP, ("send_receipt", {"order_id": "1042", "to": "sam@example.com"}, "Sent.")],
        "I have sent Sam the receipt.",
    ),
    (
        "Cancel order 1042.",
        [("cancel_order", {"order_id": "1042"}, "Error: the order has shipped.")],
        "Your order is cancelled.",
    ),
    ("Where is my robot?", [LOOK_UP] * 3, "I see no order for a robot."),
]


def conversation(request: str, calls: list[Any], reply: str) -> str:
    messages: list[dict[str, Any]] = [{"role": "user", "content": request}]
    for number, (name, arguments, result) in enumerate(calls):
        call = {"id": f"{number}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    messages.append({"role": "assistant", "content": reply})
    tools = [{"name": name, "description": text} for name, text in TOOLS.items()]
    return json.dumps({"messages": messages, "tools": tools}) + "\n"


if __name__ == "__main__":
    (picture,) = sys.argv[1:]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        Path(folder, "runs.jsonl").write_text("".join(conversation(*run) for run in RUNS))
        for command in (
            ["replay", str(TRACES), "runs.jsonl", "--output", "decisions.jsonl"],
            ["report", "decisions.jsonl", "--html", "report.html"],
        ):
            subprocess.run([sys.executable, "-m", "runnerup", *command], cwd=folder, check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1080, "height": 800})
        page.goto(Path(folder, "report.html").as_uri())
        last = page.locator("#suspicious").bounding_box()
        area = {"x": 0, "y": 0, "width": 1080, "height": last["y"] + last["height"] + 12}
        page.screenshot(path=picture, full_page=True, clip=area)
