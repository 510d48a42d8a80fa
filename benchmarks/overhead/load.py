"""Many runs at once, many decisions in a row, and what starting up imports."""

import asyncio
import gc
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import runnerup
from benchmarks.overhead import slow_server, workload

_RUNS = 200
_DECISIONS, _WARM_UP, _BATCH = 100_000, 10_000, 500
_HEAVY = {
    *("langchain_core", "llama_index", "openai", "anthropic", "agents", "pydantic_ai", "litellm"),
    *("numpy", "onnxruntime", "urllib3", "httpx", "httpx2", "requests", "http.client"),
}


class _TimedChat(workload.InstantChat):
    """Notes the times on both sides of runnerup's wrapper, which is on `BaseChatModel`."""

    async def agenerate(self, *args, times, **kwargs):
        times.append(time.perf_counter())
        return await super().agenerate(*args, times=times, **kwargs)

    def _get_invocation_params(self, *args, times, **kwargs):
        times.append(time.perf_counter())  # Among the first things that the wrapped method does.
        return super()._get_invocation_params(*args, **kwargs)


async def _waits(bound, runs):
    """The median wait at the gate, and the time for all, of runs that start at one instant."""
    noted, start = [[] for _ in range(runs)], time.perf_counter()
    await asyncio.gather(*(bound.ainvoke(workload.conversation(3), times=times) for times in noted))
    return median(times[1] - times[0] for times in noted), time.perf_counter() - start


def concurrency():
    backend = workload.Backend()
    bound = workload.chat_model(_TimedChat).bind_tools(workload.tools(5))
    with slow_server.running(0.25) as hosted:
        bare = median(asyncio.run(_waits(bound, _RUNS))[1] for _ in range(5))
        backend.instrument(mode="gate", **hosted)
        lone = median(asyncio.run(_waits(bound, 1))[0] for _ in range(5))
        backend.take()
        waits, totals = zip(*(asyncio.run(_waits(bound, _RUNS)) for _ in range(6)), strict=True)
        outcomes = backend.take()
        runnerup.uninstrument()
    figure = f"{median(totals) * 1e3:.0f} ms, against {bare * 1e3:.0f} ms without runnerup"
    yield f"{_RUNS} runs at once, until the last has finished", figure
    for what, wait in ("first burst", waits[0]), ("later bursts", median(waits[1:])):
        figure = f"{wait * 1e3:.0f} ms against {lone * 1e3:.0f} ms alone: {wait / lone:.2f}"
        yield f"{_RUNS} runs at once, median wait, {what}", figure
    yield "their spans", str(outcomes)


def memory():
    backend, sizes, recorded = workload.Backend(), [], 0
    bound = workload.chat_model().bind_tools(workload.tools(5))
    backend.instrument()
    for start in range(0, _DECISIONS, _BATCH):
        for number in range(start, start + _BATCH):
            bound.invoke(f"Where is order {number}?")
        recorded += backend.take().get("observed", 0)
        if start + _BATCH in (_WARM_UP, _DECISIONS):
            gc.collect()
            sizes.append((resident_megabytes(), sys.getallocatedblocks()))
    runnerup.uninstrument()
    (before, blocks_before), (after, blocks_after) = sizes
    figure = f"{before:.1f} MB to {after:.1f} MB, {blocks_after - blocks_before:+} Python blocks"
    yield f"memory from decision {_WARM_UP:,} to {recorded:,}", figure


def resident_megabytes():
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmRSS")) / 1024


def imports():
    program = (
        "import sys, time; start = time.process_time(); import runnerup; runnerup.instrument();"
        "print(time.process_time() - start, *sys.modules)"
    )
    runs = [subprocess.check_output([sys.executable, "-c", program], text=True) for _ in range(5)]
    seconds = median(float(output.split()[0]) for output in runs)
    heavy = sorted(_HEAVY & set(runs[0].split()))
    figure = f"{seconds * 1e3:.0f} ms of CPU, heavy imports: {', '.join(heavy) or 'none'}"
    yield "import and instrument()", figure
