"""Accuracy and calibration of the embedded model, always on a source that it never saw.

python benchmarks/embedded/accuracy.py DATA_FOLDER

With semantic-router installed, it is measured too.
"""

import random
from collections import Counter
from importlib.util import find_spec

from cases import parse_options, read_cases
from embeddings import remembering_encoder
from train import read_examples, train

from runnerup.analysis.fitting.examples import Example
from runnerup.analysis.fitting.fit import fit
from runnerup.analysis.fitting.scores import score
from runnerup.models.local.features import Reader
from runnerup.models.local.fitted import Head
from runnerup.models.local.model import LocalModel
from runnerup.models.local.unfitted import shipped_parameters
from runnerup.selection import option_name

POOLS = {"single turn": ("bfcl", "metatool", "clinc"), "agent steps": ("sgd_train", "tau_retail")}
LABELS, DRAWS = 300, 3
SGD_SERVICES = 3


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")


def print_unfitted(title, cases, decisions, peer=None):
    columns = ["Cases", "Accuracy", "ECE", "Forced", "Their precision", "Wrong tool forced"]
    print_header(title, "Source", *columns, *(["semantic-router"] if peer else []))
    for name, sources in (POOLS | {case.source: (case.source,) for case in cases}).items():
        if chosen := [number for number, case in enumerate(cases) if case.source in sources]:
            s = score([decisions[n] for n in chosen], [cases[n].expected for n in chosen])
            precision = f"{1 - s.wrongly_forced / s.forced:.1%}" if s.forced else ""
            cells = [s.steps, f"{s.accuracy:.1%}", f"{s.calibration_error:.3f}", f"{s.forced:.1%}"]
            cells += [precision, f"{s.wrongly_forced:.1%}"]
            if peer:
                cells.append(f"{sum(peer[n] == cases[n].expected for n in chosen) / s.steps:.1%}")
            print_row(name, *cells)


def agents(cases):
    """Each agent's family and its cases, by conversation."""
    services = Counter(s for c in cases if c.family == "sgd" for s in c.group.split("+"))
    commonest = dict(services.most_common(SGD_SERVICES))
    found = {}
    for case in cases:
        if case.family == "clinc":
            names, conversation = [f"clinc {case.group}"], case.id
        elif case.family == "sgd":
            names = [f"sgd {service}" for service in case.group.split("+") if service in commonest]
            conversation = case.id.rpartition(":")[0]
        else:
            names = [case.source] if case.source in ("tau_retail", "bfcl_multi_turn") else []
            conversation = case.group
        for name in names:
            found.setdefault((name, case.family), {}).setdefault(conversation, []).append(case)
    return found


def print_fitted(cases, models):
    title = f"Fitted on {LABELS} labels, tested on the other conversations, over {DRAWS} draws"
    print_header(title, "Agent", "Unfitted", "Fitted", "ECE", "Wrong tool forced")
    for (name, family), conversations in sorted(agents(cases).items()):
        model, before, after, expected = models[family], [], [], []
        for seed in range(DRAWS):
            taught, tested = [], []
            for key in random.Random(seed).sample(sorted(conversations), len(conversations)):
                if len(taught) < LABELS:
                    taught += [
                        Example(c.step, key, option_name(c.expected)) for c in conversations[key]
                    ]
                else:
                    tested += conversations[key]
            fitted = model.with_head(Head(fit(taught[:LABELS], model, labelled=True).file))
            for case in tested:
                reading = model.reader.read(case.step)
                before.append(model.decide_on(case.step, reading))
                after.append(fitted.decide_on(case.step, reading))
                expected.append(case.expected)
        if expected:
            old, new = score(before, expected), score(after, expected)
            accuracies = (f"{old.accuracy:.1%}", f"{new.accuracy:.1%}")
            print_row(
                name, *accuracies, f"{new.calibration_error:.3f}", f"{new.wrongly_forced:.1%}"
            )


def main():
    options = parse_options(__doc__)
    cases = read_cases(options.data)
    with remembering_encoder(options.cache) as encoder:
        reader = Reader(encoder)
        examples = read_examples(cases, reader)
        peer = None
        if find_spec("semantic_router"):
            from peer import held_out_picks

            peer = held_out_picks(cases, encoder)
    models = {
        family: LocalModel(reader, train([pair for pair in examples if pair[0].family != family]))
        for family in {case.family for case in cases}
    }
    read = examples[: len(cases)]
    held_out = [models[case.family].decide_on(case.step, reading) for case, reading in read]
    print_unfitted("Unfitted, with parameters from the other sources", cases, held_out, peer)
    shipped = LocalModel(reader, shipped_parameters())
    seen = [shipped.decide_on(case.step, reading) for case, reading in read]
    print_unfitted("The shipped parameters, which saw these sources", cases, seen)
    print_fitted(cases, models)


if __name__ == "__main__":
    main()
