"""The command line that both agents share: answer each argument, or a few sample messages.

With `--all`, they answer every message in messages.csv, and print only how many.
"""

import csv
import sys
import time
from collections.abc import Callable
from pathlib import Path

SAMPLES = ["Place a new order for a red kite", "Cancel my most recent order", "Good morning!"]


def serve(answer: Callable[[str], str]) -> None:
    if sys.argv[1:] == ["--all"]:
        with Path(__file__).with_name("messages.csv").open(encoding="utf-8", newline="") as file:
            replies = [answer(row["message"]) for row in csv.DictReader(file)]
        print(f"Answered {len(replies)} messages.")
        return
    for message in sys.argv[1:] or SAMPLES:
        print(f"\ncustomer: {message}\n", end="", flush=True)
        print(f"shop: {answer(message)}\n", end="", flush=True)
        if not sys.argv[1:]:
            time.sleep(1)  # Time to read it before the next customer.
