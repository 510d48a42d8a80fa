"""Runs `fit --teacher` and `label` on an MCP agent, and tests the results on other requests.

python -m benchmarks.teaching.measure [--teacher chat:NAME --teacher-url URL]

With no flags, the teacher is `answers.jsonl`: a frontier model's answers to these very requests.
The limit on confidence was chosen on the agent's own requests, which serve as its log. The new
requests guided nothing.
"""

import hashlib
import json
import logging
import shutil
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from benchmarks.embedded.accuracy import right_names
from benchmarks.review.recorded import serve
from runnerup.cli import main as runnerup
from runnerup.formats.messages import write_message
from runnerup.formats.tools import write_tool
from runnerup.models import local
from runnerup.selection import Step
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec
from runnerup.teaching.fitting.scores import score
from runnerup.telemetry import names
from tests.support import decisions
from training.cases import Case, held_out_cases

ANSWERS = Path(__file__).resolve().with_name("answers.jsonl")


def as_json(step: Step) -> str:
    messages, tools = map(write_message, step.messages), map(write_tool, step.tools)
    return json.dumps({"messages": list(messages), "tools": list(tools)})


def write_log(name: str, cases: list[Case]) -> dict[str, Case]:
    """Returns the cases by span id. The ids are fixed, since they decide what `fit` samples."""
    spans, by_id = [], {}
    for number, case in enumerate(cases):
        span_id = hashlib.sha256(f"{name}{number}".encode()).hexdigest()[:16]
        trace_id = hashlib.sha256(f"t{name}{number}".encode()).hexdigest()[:32]
        place = {"conversation": case.conversation, "step": case.step.index}
        span = decisions.span(span_id=span_id, trace_id=trace_id, **place)
        content = {"key": names.INPUT_VALUE, "value": {"stringValue": as_json(case.step)}}
        spans.append(span | {"attributes": [*span["attributes"], content]})
        by_id[span_id] = case
    decisions.write_log(Path(name), spans)
    return by_id


def run(*words: str) -> None:
    print("\n$ runnerup", *words, flush=True)
    if runnerup(list(words)):
        sys.exit("The command failed. If a prompt has changed, the recorded answers are void.")


def print_scores(path: str, name: str, cases: list[Case]) -> None:
    model = local.load(Settings(model=ModelSpec("local", path)))
    found = score(model.decide_many([case.step for case in cases]), list(map(right_names, cases)))
    print(
        f"{path or 'Unfitted'}, on {found.steps} {name}: right {found.accuracy:.1%}, "
        f"ECE {found.calibration_error:.2f}, forced {found.forced:.1%}, "
        f"wrong tool forced {found.wrongly_forced:.1%}",
        flush=True,
    )


def measure(teacher: list[str]) -> None:
    own = held_out_cases("mcp")
    agent = Step(own[0].step.messages[:1], own[0].step.tools)
    new = [
        case._replace(step=replace(agent, messages=(*agent.messages, case.step.messages[-1])))
        for case in held_out_cases("mcp_blind")
    ]
    later = [case for case in own if not case.step.is_opening]
    Path("tools.json").write_text(as_json(agent))
    write_log("own.jsonl", own)
    asked = write_log("new.jsonl", new)

    run("fit", "tools.json", *teacher, "--output", "from_tools.json")
    shutil.copy("from_tools.json.replies", "from_log.json.replies")
    run("fit", "own.jsonl", *teacher, "--output", "from_log.json")
    run("label", "new.jsonl", *teacher, "--all", "--output", "labels.jsonl")

    print()
    for path in ("", "from_tools.json"):
        print_scores(path, "later steps", later)
    for path in ("", "from_tools.json", "from_log.json"):
        print_scores(path, "new requests", new)
    agreed = abstained = 0
    for label in map(json.loads, Path("labels.jsonl").read_text("utf-8").splitlines()):
        expected = label["expected"]
        first = expected[0] if isinstance(expected, list) else expected
        agreed += first in right_names(asked[label["span_id"]])
        abstained += not expected
    print(f"Of {len(new)} labels, {agreed} start with an expected answer and {abstained} abstain.")


def main() -> None:
    logging.getLogger("runnerup").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        shutil.copy(ANSWERS, folder)
        recorded = ["--teacher", "chat:frontier", "--teacher-url", serve(Path(folder))]
        measure(sys.argv[1:] or recorded)


if __name__ == "__main__":
    main()
