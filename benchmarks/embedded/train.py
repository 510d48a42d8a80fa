"""Fits the embedded model's shipped parameters, and writes them into the package.

python benchmarks/embedded/train.py DATA_FOLDER
"""

import json
from collections import Counter
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import numpy as np
from cases import parse_options, read_cases
from embeddings import remembering_encoder

from runnerup.analysis.fitting.descent import minimize
from runnerup.models.local.features import Reader
from runnerup.models.local.unfitted import sigmoid
from runnerup.selection import Message

TERMS = {
    "opening": {
        "closest": "meaning words argument_words lacks_identifier lacks_value could_look_up "
        "catches_all",
        "relevant": "bias meaning only_tool searches wants_prose pleasantry",
        "ready": "bias lacks_identifier lacks_value says_too_little",
    },
    "follow_up": {
        "closest": "meaning earlier_meaning words lacks_identifier just_completed "
        "repeats agreed_by_name agreed_to_change answered_to_read answered_arguments could_look_up",
        "relevant": "bias new_meaning words replies wants_prose pleasantry",
        "ready": "bias lacks_identifier lacks_value repeats closes declines unconfirmed_change",
    },
    "after_result": {
        "closest": "meaning earlier_meaning called called_last lacks_identifier lacks_value reads "
        "result_names_arguments",
        "relevant": "bias has_read several_requests",
        "ready": "bias meaning called_in_turn lacks_identifier",
    },
}
# A source counts for this much whatever its size. The small ones count for less all the same.
SOURCE_WEIGHTS = {
    "opening": {"everyday": 3, "bfcl": 1.5, "sgd_train": 0.6, "tau_retail": 0.5},
    "follow_up": {"everyday": 1.5},
    "after_result": {"sgd_train": 0.5},
}
MINOR_SOURCES = {"bfcl_multi_turn": 0.3, "when2call": 0.15}
FULL_SIZE = 150
# The public sets hold far more requests that no tool suits than a deployed agent hears.
NO_TOOL_OPENING_WEIGHT = 0.6
# The sets of conversations seldom change the subject, so openings are also shown after a greeting.
GREETING = (Message("user", "Hi"), Message("assistant", "Hello!"))
GREETED_WEIGHT, GREETED_EVERY = 0.15, 8
PENALTIES = {"opening": 2e-4, "follow_up": 1e-3, "after_result": 3e-3}


def read_examples(cases, reader: Reader):
    """Pairs of a case and its reading, for `train`."""
    examples = [(case, reader.read(case.step)) for case in cases]
    for number, (case, _) in enumerate(list(examples)):
        if case.step.is_opening and (case.source == "everyday" or number % GREETED_EVERY == 0):
            step = replace(case.step, messages=GREETING + case.step.messages[-1:])
            examples.append((case._replace(step=step, id=""), reader.read(step)))
    return examples


def train(examples) -> dict:
    readable = [(case, reading) for case, reading in examples if not reading.is_foreign]
    return {
        phase: _train_phase(phase, [pair for pair in readable if pair[1].phase == phase])
        for phase in TERMS
    }


def _weights(phase: str, cases) -> np.ndarray:
    sizes = Counter((case.source, bool(case.id)) for case in cases)
    weights = []
    for case in cases:
        weight = SOURCE_WEIGHTS[phase].get(case.source, MINOR_SOURCES.get(case.source, 1))
        if not case.id:
            weight *= GREETED_WEIGHT
        if phase == "opening" and case.expected is None and case.source != "sgd_train":
            weight *= NO_TOOL_OPENING_WEIGHT
        weights.append(weight / (sizes[case.source, bool(case.id)] + FULL_SIZE))
    return np.array(weights) / sum(weights)


def _matrix(readings, names: list[str]) -> np.ndarray:
    """A row for each tool of each step."""
    blocks = [np.empty((reading.size, len(names))) for reading in readings]
    for block, reading in zip(blocks, readings, strict=True):
        for column, name in enumerate(names):
            block[:, column] = reading.features[name]
    return np.concatenate(blocks)


def _train_phase(phase: str, examples) -> dict:
    cases, readings = zip(*examples, strict=True)
    terms = {term: names.split() for term, names in TERMS[phase].items()}
    matrices = [_matrix(readings, names) for names in terms.values()]
    cuts = np.cumsum([len(names) for names in terms.values()])[:-1]
    sizes = np.array([reading.size for reading in readings])
    starts, step_of = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    no_tool = np.array([case.expected is None for case in cases])[step_of]
    right = np.array([tool.name == case.expected for case in cases for tool in case.step.tools])
    weights = _weights(phase, cases)
    # Cosines span a tenth of the range of the other features, and need weights to match.
    loose = ["meaning" in name or name == "bias" for names in terms.values() for name in names]
    penalty = PENALTIES[phase] * np.where(loose, 0.02, 1)
    scale = 1 / np.sqrt(0.1 * np.concatenate([(m**2).mean(axis=0) for m in matrices]) + penalty)

    def loss(scaled):
        point = scaled * scale
        scores = [m @ part for m, part in zip(matrices, np.split(point, cuts), strict=True)]
        closest = np.exp(scores[0] - np.maximum.reduceat(scores[0], starts)[step_of])
        closest /= np.add.reduceat(closest, starts)[step_of]
        relevant, ready = sigmoid(scores[1]), sigmoid(scores[2])
        call = relevant * ready
        paths = closest * np.where(no_tool, 1 - call, right * call)
        likelihood = np.add.reduceat(paths, starts) + 1e-300
        blame = weights[step_of] * paths / likelihood[step_of]
        push = blame * np.where(no_tool, call / (1 - call), -1)
        slopes = (weights[step_of] * closest - blame, push * (1 - relevant), push * (1 - ready))
        gradient = np.concatenate([slope @ m for slope, m in zip(slopes, matrices, strict=True)])
        value = -weights @ np.log(likelihood) + penalty @ point**2 / 2
        return value, (gradient + penalty * point) * scale

    best = minimize(loss, np.zeros(len(scale))) * scale
    return {
        term: dict(zip(names, part.round(2).tolist(), strict=True))
        for (term, names), part in zip(terms.items(), np.split(best, cuts), strict=True)
    }


if __name__ == "__main__":
    options = parse_options(__doc__)
    with remembering_encoder(options.cache) as encoder:
        parameters = train(read_examples(read_cases(options.data), Reader(encoder)))
    target = Path(str(files("runnerup.models.local") / "parameters.json"))
    target.write_text(json.dumps(parameters, indent=2) + "\n")
    print(f"Wrote {target}")
