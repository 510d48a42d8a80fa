"""The embedded model's CPU time and memory, beside the generation before it in the same run.

python -m benchmarks.embedded.speed

Linux only, for the memory figure.
"""

import json
import os
import random
import subprocess
import sys
import time
from statistics import median

from benchmarks.embedded.accuracy import print_header, print_row
from runnerup.formats.tools import write_tool
from runnerup.models import local
from runnerup.models.local.bundle import bundles
from runnerup.models.local.files import fetch
from runnerup.models.local.model import LocalModel
from runnerup.selection import Step
from runnerup.settings import Settings
from training.cases import written_cases

SIZES, MESSAGES, BATCH = (5, 50, 500), 150, 500
MEMORY = """
import json, re, sys, time, runnerup
def megabytes(field):
    return int(re.search(field + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
tools, texts = json.load(sys.stdin)
start, clock = megabytes("VmRSS"), time.process_time()
runnerup.decide([{"role": "user", "content": "Hello"}], tools[:5])
spent = time.process_time() - clock
for text in texts:
    runnerup.decide([{"role": "user", "content": text}], tools)
added, peak = megabytes("VmRSS") - start, megabytes("VmHWM") - start
print(f"loads in {spent:.1f} s, and adds {added:.0f} MB ({peak:.0f} MB at the peak)")
"""


def cpu_ms(function, *arguments) -> float:
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


def print_times(name, steps, models):
    """Each message is new to the models, and the tools are already encoded."""
    for model in models:
        model.decide(Step((), steps[0].tools), 0)
    old, new = (median(cpu_ms(model.decide, step, 0) for step in steps) for model in models)
    print_row(name, f"{old:.1f}", f"{new:.1f}", f"{new / old:.1f}")


def main():
    draw = random.Random(0)
    cases = [c for c in written_cases("training") if c.step.is_opening and c.language == "en"]
    tools = draw.sample(list({t.name: t for c in cases for t in c.step.tools}.values()), max(SIZES))
    fresh = iter(draw.sample(list({c.step.user_text: c.step for c in cases}.values()), 2000))

    def new_steps(count, size):
        return [Step(next(fresh).messages, tuple(tools[:size])) for _ in range(count)]

    previous = bundles("english")[1]
    old = LocalModel.load(previous, fetch(previous.base), 1)
    new = local.load(Settings())
    print_header("Median CPU milliseconds a decision", "Tools", "Before", "Today", "Ratio")
    for size in SIZES:
        print_times(size, new_steps(MESSAGES, size), (old, new))
    runs = [c.step for c in written_cases("training") if c.source == "desks" and c.step.turn]
    print_times("9, after a result", [s for s in runs if s.tools is runs[0].tools], (old, new))
    each = cpu_ms(new.decide_many, new_steps(BATCH, 50)) / BATCH
    print(f"\nIn batches, with 50 tools: {each:.1f} ms")

    texts = [step.user_text for step in new_steps(MESSAGES, 0)]
    for encoder in ("english", "multilingual"):
        work = json.dumps([list(map(write_tool, tools[:50])), texts])
        print(encoder, end=": ", flush=True)
        chosen = os.environ | {"RUNNERUP_ENCODER": encoder}
        subprocess.run(
            [sys.executable, "-c", MEMORY], input=work, env=chosen, text=True, check=True
        )


if __name__ == "__main__":
    main()
