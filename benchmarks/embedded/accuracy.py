"""Accuracy and calibration of the embedded model, on agents that its training never saw.

python -m benchmarks.embedded.accuracy WORK_FOLDER [--cases FILE ...]

The folder gets clones of the public sets. `--cases` adds files that were converted elsewhere.
"""

import argparse
import csv
import json
import logging
import random
from collections import defaultdict
from pathlib import Path

from runnerup.formats.tools import read_tools
from runnerup.models import local
from runnerup.selection import NO_TOOL, Message, Step, option_name
from runnerup.settings import Settings
from runnerup.teaching.fitting.examples import Example
from runnerup.teaching.fitting.fit import fit
from runnerup.teaching.fitting.scores import score
from training.cases import Case, converted_cases, held_out_cases, written_cases
from training.public import DEVELOPMENT, TEST, public_cases
from training.public.dialogues import SGD_FITTED_SERVICES

TOY_SHOP = Path(__file__).parents[2] / "examples" / "toy_shop"
LABELS, DRAWS = 300, 3


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")


def toy_shop_cases() -> list[Case]:
    with (TOY_SHOP / "cases.jsonl").open() as lines:
        tools = read_tools(json.loads(next(lines))["tools"]).tools
    with (TOY_SHOP / "messages.csv").open(newline="") as file:
        rows = [(row["message"], row["expected"]) for row in csv.DictReader(file)]
    return [
        Case(Step((Message("user", text),), tools), (_option(name),), "toy_shop", "toy_shop", text)
        for text, name in rows
    ]


def _option(name: str) -> str | None:
    return None if name == NO_TOOL else name


def right_names(case: Case) -> tuple[str, ...]:
    return tuple(map(option_name, case.right))


def unseen_sets(work: Path) -> dict[str, list[Case]]:
    written = written_cases("test")
    english = [case for case in written if case.language == "en"]
    everyday = held_out_cases("everyday")
    return {
        "toy_shop": toy_shop_cases(),
        "everyday, openings": [case for case in everyday if case.step.is_opening],
        "written, openings": [case for case in english if case.step.is_opening],
        "written, later steps": [case for case in english if not case.step.is_opening],
        "nine_languages": held_out_cases("nine_languages"),
        "written, other languages": [case for case in written if case.language != "en"],
    } | {name: public_cases(work, {name: read}) for name, read in (TEST | DEVELOPMENT).items()}


def print_unfitted(title: str, sets: dict[str, list[Case]], model) -> None:
    columns = ("Cases", "Always no tool", "Accuracy", "ECE", "Forced", "Wrong tool forced")
    print_header(title, "Set", *columns)
    for name, cases in sets.items():
        found = score(model.decide_many([c.step for c in cases]), list(map(right_names, cases)))
        no_tool = sum(None in case.right for case in cases) / len(cases)
        shares = [f"{s:.1%}" for s in (no_tool, found.accuracy, found.forced, found.wrongly_forced)]
        print_row(name, len(cases), *shares[:2], f"{found.calibration_error:.2f}", *shares[2:])


def agents_to_fit(sets: dict[str, list[Case]]) -> dict[str, dict[str, list[Case]]]:
    """Each agent's cases, by conversation. An SGD agent is every dialogue that uses a service."""
    agents = defaultdict(lambda: defaultdict(list))
    for case in (case for cases in sets.values() for case in cases):
        if case.source.startswith("clinc"):
            agents[f"{case.source} {case.agent}"][case.conversation].append(case)
        elif case.source.startswith("sgd"):
            for service in sorted(SGD_FITTED_SERVICES.intersection(case.agent.split("+"))):
                agents[f"{case.source} {service}"][case.conversation].append(case)
        elif case.source in ("tau_retail", "bfcl_multi_turn"):
            agents[case.source][case.agent].append(case)
    return agents


def print_fitted(sets: dict[str, list[Case]], model) -> None:
    title = f"Fitted on {LABELS} labels, tested on the other conversations, over {DRAWS} draws"
    print_header(title, "Agent", "Unfitted", "Fitted", "ECE", "Wrong tool forced")
    for name, conversations in sorted(agents_to_fit(sets).items()):
        steps = [case.step for cases in conversations.values() for case in cases]
        readings = dict(zip(map(id, steps), model.reader.read(steps), strict=True))
        before, after, expected = [], [], []
        for seed in range(DRAWS):
            taught, tested = [], []
            for key in random.Random(seed).sample(sorted(conversations), len(conversations)):
                if len(taught) < LABELS:
                    taught += [Example(c.step, key, right_names(c)[0]) for c in conversations[key]]
                else:
                    tested += conversations[key]
            fitted = model.with_file(fit(taught[:LABELS], model, labelled=True).file)
            before += [model.decide_on(case.step, readings[id(case.step)]) for case in tested]
            after += [fitted.decide_on(case.step, readings[id(case.step)]) for case in tested]
            expected += map(right_names, tested)
        old, new = score(before, expected), score(after, expected)
        accuracies = (f"{old.accuracy:.1%}", f"{new.accuracy:.1%}")
        print_row(name, *accuracies, f"{new.calibration_error:.2f}", f"{new.wrongly_forced:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="a folder for clones of the public sets")
    parser.add_argument("--cases", type=Path, nargs="+", default=[], help="*.jsonl.gz files")
    parser.add_argument("--only", choices=("english", "multilingual", "fitted"))
    options = parser.parse_args()
    logging.getLogger("runnerup").setLevel(logging.ERROR)
    sets = unseen_sets(options.work)
    sets |= {cases[0].source: cases for cases in map(converted_cases, options.cases)}
    for encoder in ("english", "multilingual"):
        if options.only in (None, encoder):
            print_unfitted(f"Unfitted, {encoder}", sets, local.load(Settings(encoder=encoder)))
    if options.only in (None, "fitted"):
        print_fitted(sets, local.load(Settings()))


if __name__ == "__main__":
    main()
