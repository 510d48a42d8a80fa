"""What a user pays with nothing configured: observing with the embedded model."""

import time

import runnerup
from benchmarks.overhead import workload
from benchmarks.overhead.load import resident_megabytes

_DECISIONS, _BATCH = 1000, 100


def embedded_model():
    backend = workload.Backend()
    bound = workload.chat_model().bind_tools(workload.tools(10))

    def run(first, count):
        """Seconds of CPU in all threads, and on the clock, until every span is exported."""
        cpu, clock, recorded = time.process_time(), time.perf_counter(), 0
        for start in range(first, first + count, _BATCH):
            for number in range(start, start + _BATCH):
                bound.invoke(f"I ordered a blue mug last week, where is order {number} now?")
            recorded += backend.take().get("observed", 0)
        return time.process_time() - cpu, time.perf_counter() - clock, recorded

    bare_cpu, *_ = run(0, _DECISIONS)
    before = resident_megabytes()
    backend.instrument(model="local")
    run(0, _BATCH)
    cpu, seconds, recorded = run(_BATCH, _DECISIONS)
    after = resident_megabytes()
    runnerup.uninstrument()
    if recorded != _DECISIONS:
        raise RuntimeError(f"only {recorded} of {_DECISIONS} calls were decided")
    yield "CPU per decision, all threads", f"{(cpu - bare_cpu) / _DECISIONS * 1e3:.1f} ms"
    yield "sustained", f"{_DECISIONS / seconds:.0f} decisions per second"
    yield "memory added", f"{after - before:.0f} MB"
