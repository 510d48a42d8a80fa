"""The embedded model's CPU time and memory, against one bare pass of its encoder.

python benchmarks/embedded/speed.py DATA_FOLDER

With semantic-router installed, it is measured too. Linux only, for the memory figure.
"""

import json
import random
import subprocess
import sys
import time
from importlib.util import find_spec
from statistics import median

from accuracy import print_header, print_row
from cases import parse_options, read_cases

from runnerup.analysis.fitting.examples import Example
from runnerup.analysis.fitting.fit import fit
from runnerup.formats.tools import write_tool
from runnerup.models.local.encoder import Encoder
from runnerup.models.local.features import Reader
from runnerup.models.local.files import fetch
from runnerup.models.local.fitted import Head
from runnerup.models.local.model import LocalModel
from runnerup.models.local.unfitted import shipped_parameters
from runnerup.selection import Step, option_name

SIZES, MESSAGES, FIT_STEPS = (5, 50, 500), 150, 1000
MEMORY = """
import json, re, sys, time, runnerup
def resident():
    return int(re.search(r"VmRSS:\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
tools, texts = json.load(sys.stdin)
start, clock = resident(), time.process_time()
runnerup.decide([{"role": "user", "content": "Hello"}], tools[:5])
print(f"Loading and a first decision: {time.process_time() - clock:.1f} s")
for size in (5, len(tools)):
    for text in texts:
        runnerup.decide([{"role": "user", "content": text}], tools[:size])
    print(f"Memory added, with {size} tools: {resident() - start:.0f} MB")
"""


def cpu_ms(function, *arguments) -> float:
    start = time.process_time()
    function(*arguments)
    return 1000 * (time.process_time() - start)


def print_times(name, steps, model, encoder):
    """Each message is new to the model, and the tools are already indexed."""
    model.decide(Step((), steps[0].tools), 0)
    router = None
    if find_spec("semantic_router"):
        from peer import router_for

        router = router_for(steps[0].tools, encoder)
    bare, ours, theirs = [], [], []
    for step in steps:
        bare.append(cpu_ms(encoder.encode, step.user_text))
        ours.append(cpu_ms(model.decide, step, 0))
        theirs += [cpu_ms(router, step.user_text)] if router else []
    cells = [f"{median(times):.1f}" if times else "" for times in (bare, ours, theirs)]
    print_row(name, *cells, f"{median(ours) / median(bare):.2f}")


def main():
    cases = read_cases(parse_options(__doc__).data)
    draw = random.Random(0)
    single = [case.step for case in cases if case.source in ("bfcl", "metatool", "clinc")]
    tools = draw.sample(list({t.name: t for s in single for t in s.tools}.values()), max(SIZES))
    fresh = iter(draw.sample(list({s.user_text: s for s in single}.values()), 4 * MESSAGES))
    encoder = Encoder(fetch(), threads=1)
    model = LocalModel(Reader(encoder), shipped_parameters())

    talks = [case for case in cases if case.source == "sgd_train"][:FIT_STEPS]
    examples = [Example(c.step, c.id.rpartition(":")[0], option_name(c.expected)) for c in talks]
    start = time.process_time()
    fit(examples, model, labelled=True)
    print(f"Fitting {len(examples):,} steps: {time.process_time() - start:.0f} s")

    title = "Median CPU milliseconds a decision"
    print_header(title, "Steps", "Bare pass", "runnerup", "semantic-router", "runnerup / bare")
    for size in SIZES:
        steps = [Step(next(fresh).messages, tuple(tools[:size])) for _ in range(MESSAGES)]
        print_times(f"{size} tools", steps, model, encoder)
    retail = [case for case in cases if case.source == "tau_retail"]
    examples = [Example(case.step, case.group, option_name(case.expected)) for case in retail[:100]]
    fitted = model.with_head(Head(fit(examples, model, labelled=True).file))
    steps = [case.step for case in retail[100:] if not case.step.turn][:MESSAGES]
    print_times("16 tools, fitted, in conversation", steps, fitted, encoder)

    print(flush=True)
    work = json.dumps([list(map(write_tool, tools)), [step.user_text for step in fresh]])
    subprocess.run([sys.executable, "-c", MEMORY], input=work, text=True, check=True)


if __name__ == "__main__":
    main()
