"""Time `runnerup report` on made-up logs, written by the same code that writes real ones.

    python benchmarks/report/run.py [--sizes 100000 1000000]

Each decision has a conversation and a captured message of its own, which costs the most memory.
A million take 5 GB in the temporary folder. Needs Linux or macOS.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from opentelemetry.context import Context
from opentelemetry.trace import INVALID_SPAN_CONTEXT, SpanContext

from runnerup.models import describe
from runnerup.rules.plan import Plan
from runnerup.selection import Decision, Message, Outcome, Step, Tool, ToolCall
from runnerup.settings import Settings
from runnerup.support.hashing import short_hash
from runnerup.telemetry.attributes import span_attributes
from runnerup.telemetry.content import content_attributes
from runnerup.telemetry.log_file import log_line
from runnerup.telemetry.masks import read_masks
from runnerup.telemetry.record import Record

SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
TOOLS = tuple(Tool(f"tool_{n}", f"Does job number {n} for the customer.", SCHEMA) for n in range(8))
SHAPES, LABELS = 5000, 2000
TRACE, SPAN, UNIQUE = "a" * 32, "b" * 16, "c" * 16


def shape(chance: random.Random) -> tuple[bytes, str]:
    """A log line with stand-ins for its ids, and its right tool."""
    text = f"Hello, I ordered something last week under {UNIQUE} and would like to know where it is"
    step = Step((Message("system", "Help the customer."), Message("user", text)), TOOLS)
    ranked = chance.sample(step.options, len(step.options))
    top = chance.uniform(0.3, 1)
    rest = sorted((chance.random() for _ in ranked[1:]), reverse=True)
    shares = [top, *((1 - top) * weight / sum(rest) for weight in rest)]
    expected = ranked[0] if chance.random() < top else ranked[1]
    called = expected if chance.random() < 0.8 else ranked[2]
    settings, start = Settings(), 1_780_000_000 * 10**9 + chance.randrange(10**15)
    record = Record(
        plan=Plan(step, settings, "langchain", "made-up", UNIQUE, arm=None, blocked_by=None),
        model=describe(settings.model),
        model_identity="made-up",
        result=Decision.from_probabilities(dict(zip(ranked, shares, strict=True))),
        mode_outcome=Outcome.OBSERVED,
        reply=Message("assistant", "", (ToolCall(called),) if called else ()),
        chat_input_tokens=None,
        chat_output_tokens=None,
        start_ns=start,
        end_ns=start + chance.randrange(10**8),
    )
    attributes = span_attributes(record, Context())
    attributes |= content_attributes(record, read_masks(), with_text=True)
    own = SpanContext(int(TRACE, 16), int(SPAN, 16), is_remote=False)
    return log_line(record, attributes, own, INVALID_SPAN_CONTEXT, {}), expected or "(none)"


def write_inputs(folder: Path, size: int) -> None:
    chance = random.Random(0)
    shapes = [shape(chance) for _ in range(SHAPES)]
    with (folder / "log.jsonl").open("wb") as log, (folder / "labels.csv").open("w") as labels:
        labels.write("span_id,expected\n")
        for number in range(size):
            line, expected = chance.choice(shapes)
            span = short_hash(str(number))
            for stand_in, real in ((TRACE, span * 2), (SPAN, span), (UNIQUE, span[::-1])):
                line = line.replace(stand_in.encode(), real.encode())
            log.write(line)
            if number < LABELS:
                labels.write(f"{span},{expected}\n")


def measure(folder: Path, size: int) -> str:
    arguments = ["log.jsonl", "--labels", "labels.csv", "--html", "report.html", "--json"]
    started = time.monotonic()
    with (folder / "report.json").open("w") as output:
        command = [sys.executable, "-m", "runnerup", "report", *arguments]
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    wall = time.monotonic() - started
    if status or json.loads((folder / "report.json").read_text())["decisions"] != size:
        raise SystemExit("the report failed, or did not count every decision")
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    log, page = ((folder / name).stat().st_size for name in ("log.jsonl", "report.html"))
    return (
        f"| {size:,} | {log / 1e6:,.0f} MB | {usage.ru_utime + usage.ru_stime:.1f} s "
        f"| {wall:.1f} s | {memory / 1e6:.0f} MB | {page / 1e6:.1f} MB |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    sizes = parser.parse_args().sizes
    print("| Decisions | Log | CPU | Wall | Peak memory | HTML |\n|--:|--:|--:|--:|--:|--:|")
    for size in sizes:
        with tempfile.TemporaryDirectory() as name:
            write_inputs(Path(name), size)
            print(measure(Path(name), size), flush=True)
