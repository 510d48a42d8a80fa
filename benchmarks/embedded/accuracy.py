"""Accuracy and calibration of the embedded model, on agents that its training never saw.

python -m benchmarks.embedded.accuracy WORK_FOLDER [--cases FILE ...]

The folder gets clones of the public sets. `--cases` adds files that were converted elsewhere.
"""

import argparse
import logging
import random
from collections import defaultdict
from pathlib import Path

from benchmarks.embedded import sets
from runnerup.models import local
from runnerup.models.local.bundle import bundles
from runnerup.models.local.files import VERSION_1_BASE, fetch
from runnerup.models.local.model import LocalModel
from runnerup.models.local.version1.model import LocalModel as Version1Model
from runnerup.selection import option_name
from runnerup.settings import Settings
from runnerup.teaching.fitting.examples import Example
from runnerup.teaching.fitting.fit import fit
from runnerup.teaching.fitting.scores import score
from training.cases import Case, converted_cases, held_out_cases
from training.public.dialogues import SGD_FITTED_SERVICES

LABELS, TESTED = 300, 400
SMALL_TALK = ("Hello", "Thanks a lot", "Good morning", "Who are you?", "Bye", "Nice weather today")
MODELS = {
    "english": lambda: local.load(Settings(encoder="english")),
    "multilingual": lambda: local.load(Settings(encoder="multilingual")),
    "0.2.0": lambda: of_0_2_0("english"),
    "0.2.0-multilingual": lambda: of_0_2_0("multilingual"),
    "0.1.0": lambda: Version1Model.load(fetch(VERSION_1_BASE), 1),
}


def of_0_2_0(encoder: str) -> LocalModel:
    bundle = bundles(encoder)[-1]
    return LocalModel.load(bundle, fetch(bundle.base), threads=1)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")


def right_names(case: Case) -> tuple[str, ...]:
    return tuple(map(option_name, case.right))


def print_scores(title: str, named: dict[str, list[Case]], model) -> None:
    columns = ("Cases", "Always no tool", "Accuracy", "ECE", "Forced", "Wrong tool forced")
    print_header(title, "Set", *columns)
    for name, cases in named.items():
        found = score(model.decide_many([c.step for c in cases]), list(map(right_names, cases)))
        no_tool = sum(None in case.right for case in cases) / len(cases)
        shares = [f"{s:.1%}" for s in (no_tool, found.accuracy, found.forced, found.wrongly_forced)]
        print_row(name, len(cases), *shares[:2], f"{found.calibration_error:.2f}", *shares[2:])


def agents_to_fit(named: dict[str, list[Case]]) -> dict[str, dict[str, list[Case]]]:
    """Each agent's cases, by conversation. An SGD agent is every dialogue that uses a service."""
    agents = defaultdict(lambda: defaultdict(list))
    for case in (case for cases in named.values() for case in cases):
        if case.source.startswith("clinc"):
            agents[f"{case.source} {case.agent}"][case.conversation].append(case)
        elif case.source.startswith("sgd"):
            for service in sorted(SGD_FITTED_SERVICES.intersection(case.agent.split("+"))):
                agents[f"{case.source} {service}"][case.conversation].append(case)
    return agents


def fitted_on(cases: list[Case], model):
    examples = [Example(case.step, case.conversation, right_names(case)[0]) for case in cases]
    return model.with_file(fit(examples, model, labelled=True).file)


def print_fitted(named: dict[str, list[Case]], model) -> None:
    title = f"Fitted on {LABELS} labels, tested on up to {TESTED} steps of other conversations"
    print_header(title, "Agent", "Unfitted", "Fitted", "ECE", "Wrong tool forced")
    for name, conversations in sorted(agents_to_fit(named).items()):
        taught, others = [], []
        for key in random.Random(0).sample(sorted(conversations), len(conversations)):
            (taught if len(taught) < LABELS else others).extend(conversations[key])
        steps, expected = zip(*((c.step, right_names(c)) for c in others[:TESTED]), strict=True)
        models = (model, fitted_on(taught[:LABELS], model))
        old, new = (score(each.decide_many(steps), expected) for each in models)
        accuracies = (f"{old.accuracy:.1%}", f"{new.accuracy:.1%}")
        print_row(name, *accuracies, f"{new.calibration_error:.2f}", f"{new.wrongly_forced:.1%}")


def print_fitted_negations(model) -> None:
    """Each of the twelve agents is fitted on its requests and on small talk, and on no negation."""
    shop = fitted_on(sets.toy_shop_examples(), model)
    named = {"toy_shop": sets.toy_shop_cases(), "toy_shop, negations": sets.toy_shop_negations()}
    print_scores("Fitted on the toy shop's cases", named, shop)
    cases, decisions, expected = held_out_cases("negations"), [], []
    for agent in dict.fromkeys(case.agent for case in cases):
        own = [case for case in cases if case.agent == agent]
        tested = [case for case in own if case.right == (None,)]
        chat = [sets.saying(text, tested[0]) for text in SMALL_TALK]
        fitted = fitted_on([case for case in own if case not in tested] + chat, model)
        decisions += fitted.decide_many([case.step for case in tested])
        expected += map(right_names, tested)
    forced = score(decisions, expected).wrongly_forced
    print(f"\nOf {len(expected)} negations, fitted, a tool is forced on {forced:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="a folder for clones of the public sets")
    parser.add_argument("--cases", type=Path, nargs="+", default=[], help="*.jsonl.gz files")
    parser.add_argument("--only", nargs="+", choices=[*MODELS, "fitted"])
    options = parser.parse_args()
    logging.getLogger("runnerup").setLevel(logging.ERROR)
    named = sets.unseen_sets(options.work)
    for cases in map(converted_cases, options.cases):
        parts = {cases[0].source: cases} | sets.after_results(cases[0].source, cases)
        named |= {name: part for name, part in parts.items() if part}
    for name in options.only or [*MODELS, "fitted"]:
        if name == "fitted":
            print_fitted_negations(MODELS["english"]())
            print_fitted(sets.public_sets(options.work), MODELS["english"]())
        else:
            print_scores(f"Unfitted, {name}", named, MODELS[name]())


if __name__ == "__main__":
    main()
