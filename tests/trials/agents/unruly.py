"""An agent with no framework, which does what each message says and notes it in calls.txt."""

import os
import subprocess
import sys
import time
from pathlib import Path


def answer(message):
    with Path("calls.txt").open("a") as calls:
        calls.write(f"{message}\n")
    if message == "raise":
        raise RuntimeError("out of stock")
    if message == "exit":
        sys.exit(3)
    if message == "crash":
        os._exit(7)
    if message == "hang" or (message == "wait" and not Path("go").exists()):
        child = subprocess.Popen(["sleep", "60"])
        Path("pids.txt").write_text(f"{os.getpid()} {child.pid}\n")
        time.sleep(60)
    return {"nothing": None, "stream": iter(["", " "])}.get(message, sys.stdin.read() or "Hello!")
