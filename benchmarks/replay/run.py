"""Measure `runnerup replay` on made-up OpenInference traces of the toy shop. From the clone's root:

    python -m benchmarks.replay.run scale    # time and memory, with a model that costs nothing
    python -m benchmarks.replay.run speed    # the embedded model, against a loop over decide()
    python -m benchmarks.replay.run size --source FILE    # its log, plain and compressed

Each conversation has two calls: the first step, and the one after its result. A call starts every
10 ms and lasts a second. 30,000 calls take 600 MB in the temporary folder. Needs Linux or macOS.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path
from typing import NamedTuple

import runnerup
from examples.toy_shop import shop
from runnerup.support.hashing import short_hash

SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
TOOLS = [
    {
        "type": "function",
        "function": {"name": f.__name__, "description": f.__doc__, "parameters": SCHEMA},
    }
    for f in shop.TOOLS
]
FREE_MODEL = "python:benchmarks.replay.run:evenly"
MANY, ONE, EQUAL = "Many traces", "One trace", "Many traces, equal openings"


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def evenly(step: runnerup.Step) -> runnerup.Decision:
    return runnerup.Decision.from_probabilities(dict.fromkeys(step.options, 1 / len(step.options)))


def calls(count: int, shape: str = MANY) -> Iterator[tuple[list[dict], dict]]:
    """Each call's messages and its reply."""
    with Path(shop.__file__).with_name("messages.csv").open(encoding="utf-8") as file:
        texts = [case["message"] for case in csv.DictReader(file)]
    for number, text in zip(range(count // 2), cycle(texts)):
        asked = [
            {"role": "system", "content": shop.INSTRUCTIONS},
            {
                "role": "user",
                "content": "Hello" if shape == EQUAL else f"{text} (customer {number})",
            },
        ]
        function = {"name": "search_products", "arguments": json.dumps({"query": text})}
        call = {"role": "assistant", "tool_calls": [{"id": "call_1", "function": function}]}
        found = f"{shop.search_products(text)}; {number} in stock"
        yield asked, call
        result = {"role": "tool", "content": found, "tool_call_id": "call_1"}
        yield [*asked, call, result], {"role": "assistant", "content": found}


def flattened(prefix: str, messages: list[dict]) -> Iterator[tuple[str, str]]:
    for number, message in enumerate(messages):
        stem = f"{prefix}.{number}.message"
        yield from ((f"{stem}.{k}", v) for k, v in message.items() if k != "tool_calls")
        for call in message.get("tool_calls", ()):
            yield f"{stem}.tool_calls.0.tool_call.id", call["id"]
            for key, value in call["function"].items():
                yield f"{stem}.tool_calls.0.tool_call.function.{key}", value


def write_traces(path: Path, count: int, shape: str) -> None:
    shared = {f"llm.tools.{n}.tool.json_schema": json.dumps(tool) for n, tool in enumerate(TOOLS)}
    shared |= {"openinference.span.kind": "LLM", "llm.model_name": "made-up"}
    with path.open("w") as file:
        for number, (messages, reply) in enumerate(calls(count, shape)):
            attributes = {
                "input.value": json.dumps({"messages": messages, "tools": TOOLS}),
                "output.value": json.dumps({"choices": [{"message": reply}]}),
                **shared,
                **dict(flattened("llm.input_messages", messages)),
                **dict(flattened("llm.output_messages", [reply])),
            }
            start = 1_780_000_000 * 10**9 + number * 10**7
            span = {
                "traceId": short_hash("" if shape == ONE else str(number // 2), 16),
                "spanId": short_hash(str(number)),
                "name": "ChatCompletion",
                "startTimeUnixNano": str(start),
                "endTimeUnixNano": str(start + 10**9),
                "attributes": [
                    {"key": k, "value": {"stringValue": v}} for k, v in attributes.items()
                ],
            }
            print(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}), file=file)


def replay(source: Path, log: Path, model: str) -> tuple[int, Usage]:
    """The whole command, from start to exit. Memory is that of its largest process."""
    command = ["-m", "runnerup", "replay", source, "--output", log, "--model", model, "--json"]
    started = time.monotonic()
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen([sys.executable, *command], stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.monotonic() - started
        if status:
            raise SystemExit("the replay failed")
        output.seek(0)
        decided = json.load(output)["decided"]
    memory = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return decided, Usage(usage.ru_utime + usage.ru_stime, wall, memory / 1e6)


def replay_made_up(count: int, model: str, shape: str = MANY) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        write_traces(Path(folder, "traces"), count, shape)
        decided, usage = replay(Path(folder, "traces"), Path(folder, "log.xz"), model)
    if decided != count:
        raise SystemExit("the replay did not decide every call")
    return usage


def scale(sizes: list[int]) -> None:
    print("| | Calls | CPU | Wall | Peak memory |\n|---|--:|--:|--:|--:|")
    for shape, count in product((MANY, ONE, EQUAL), sizes):
        cpu, wall, megabytes = replay_made_up(count, FREE_MODEL, shape)
        print(
            f"| {shape} | {count:,} | {cpu:.1f} s | {wall:.1f} s | {megabytes:.0f} MB |", flush=True
        )


def size(source: Path) -> None:
    print("| Log | Decisions | Size | CPU |\n|---|--:|--:|--:|")
    for name in ("log.jsonl", "log.jsonl.gz", "log.jsonl.xz"):
        with tempfile.TemporaryDirectory() as folder:
            decided, usage = replay(source, log := Path(folder, name), FREE_MODEL)
            print(
                f"| {name} | {decided:,} | {log.stat().st_size / 1e6:.2f} MB | {usage.cpu:.1f} s |"
            )


def speed(count: int) -> None:
    """The loop is given its calls ready-made and its model loaded, and writes nothing."""
    conversations = [messages for messages, _ in calls(count)]
    runnerup.decide([{"role": "user", "content": "Hello"}], TOOLS)
    started, cpu_before = time.monotonic(), time.process_time()
    for messages in conversations:
        runnerup.decide(messages, TOOLS)
    loop_wall, loop_cpu = time.monotonic() - started, time.process_time() - cpu_before
    cpu, wall, _ = replay_made_up(count, "local")
    print(f"{count:,} calls on {os.cpu_count()} cores\n")
    print("| | Decisions per second | CPU per call |\n|---|--:|--:|")
    print(f"| A loop over `decide()` | {count / loop_wall:.0f} | {loop_cpu / count * 1e3:.2f} ms |")
    print(f"| `runnerup replay` | {count / wall:.0f} | {cpu / count * 1e3:.2f} ms |")
    print(f"\nReplay makes {loop_wall / wall:.2f} times as many.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["scale", "speed", "size"])
    parser.add_argument("--source", type=Path, help="for `size`: any file that replay reads")
    parser.add_argument("--calls", type=int, nargs="+", help="even numbers")
    arguments = parser.parse_args()
    if arguments.measure == "scale":
        scale(arguments.calls or [3_000, 30_000])
    elif arguments.measure == "size":
        size(arguments.source or Path(shop.__file__).with_name("traces.jsonl"))
    else:
        for number in arguments.calls or [2_000]:
            speed(number)
