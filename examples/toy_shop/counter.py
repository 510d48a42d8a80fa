"""The command line that both agents share: answer each argument, or a few sample messages."""

import sys
import time
from collections.abc import Callable

SAMPLES = ["Place a new order for a red kite", "Cancel my most recent order", "Good morning!"]


def serve(answer: Callable[[str], str]) -> None:
    for message in sys.argv[1:] or SAMPLES:
        print(f"\ncustomer: {message}\n", end="", flush=True)
        print(f"shop: {answer(message)}\n", end="", flush=True)
        if not sys.argv[1:]:
            time.sleep(1)  # Time to read it before the next customer.
