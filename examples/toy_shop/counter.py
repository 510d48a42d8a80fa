"""The command line that both agents share: answer each argument, or a few sample messages."""

import sys
from collections.abc import Callable

SAMPLES = ["I want to buy the robot kit", "Where are my orders?", "Good morning!"]


def serve(answer: Callable[[str], str]) -> None:
    for message in sys.argv[1:] or SAMPLES:
        print(f"\ncustomer: {message}\n", end="", flush=True)
        print(f"shop: {answer(message)}\n", end="", flush=True)
