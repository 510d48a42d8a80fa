"""Rebuilds the embedded model's weights in src/, then prints its accuracy.

python -m training WORK_FOLDER

The folder gets clones of the public sets, their converted cases, and checkpoints.
A run that was stopped carries on from its last checkpoint.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file

from runnerup.models.local.bundle import newest
from runnerup.models.local.files import fetch
from runnerup.models.local.model import LocalModel
from runnerup.models.local.session import tokenizer_of
from training.calibration import calibrate
from training.cases import Case, held_out_cases, written_cases
from training.export import export, set_calibration
from training.network import Network
from training.public import DEVELOPMENT, public_cases
from training.trainer import train

STEPS = {"english": 1050, "multilingual": 700}
_FROZEN_LAYERS = 4
_CALIBRATION_CASES = 700
"""At most about so many from each public source."""


def rebuild(encoder: str, work: Path) -> None:
    def readable(cases: list[Case]) -> list[Case]:
        return [case for case in cases if encoder != "english" or case.language == "en"]

    bundle = newest(encoder)
    files = fetch(bundle.base)
    tokenize = tokenizer_of(json.loads(files.tokenizer.read_bytes()) | {"truncation": None})
    torch.manual_seed(0)
    network = Network(load_file(files.weights), _FROZEN_LAYERS)
    written, public = readable(written_cases("training")), readable(public_cases(work))
    train(network, tokenize, written, public, STEPS[encoder], work / f"{encoder}.pt")
    export(network, bundle.weights)

    # Calibrated as it will run: in 8 bits, on onnxruntime.
    cases = readable(_development_cases(work))
    readings = LocalModel.load(bundle, files, threads=1).reader.read([c.step for c in cases])
    calibration = calibrate(cases, list(readings))
    set_calibration(bundle.weights, calibration)
    print(f"Wrote {bundle.weights}, with the calibration {calibration}", flush=True)


def _development_cases(work: Path) -> list[Case]:
    cases = [case._replace(source="written") for case in written_cases("development")]
    for source, convert in DEVELOPMENT.items():
        found = public_cases(work, {source: convert})
        cases += found[:: max(1, len(found) // _CALIBRATION_CASES)]
    return cases + held_out_cases("everyday")


def main() -> None:
    parser = argparse.ArgumentParser("python -m training", description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path, help="a folder for clones and checkpoints")
    parser.add_argument("--encoder", choices=STEPS, help="rebuild only this model")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--no-table", action="store_true", help="do not measure the result")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    for encoder in [options.encoder] if options.encoder else STEPS:
        rebuild(encoder, options.work)
    if not options.no_table:
        command = [sys.executable, "-m", "benchmarks.embedded.accuracy", options.work]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
