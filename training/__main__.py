"""Rebuilds the newest generation's weights in src/, then prints its accuracy.

python -m training WORK_FOLDER

The folder gets clones of the public sets, their converted cases, and checkpoints.
A run that was stopped carries on from its last checkpoint.
"""

import argparse
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import torch
from safetensors.torch import load_file

from runnerup.models.local.bundle import Bundle, bundles
from runnerup.models.local.files import fetch
from runnerup.models.local.model import LocalModel
from runnerup.models.local.session import tokenizer_of
from training.calibration import calibrate
from training.cases import Case, held_out_cases, written_cases
from training.export import export, set_calibration
from training.frozen import FrozenLayers
from training.network import Network
from training.public import DEVELOPMENT, public_cases
from training.sampling import Sampler
from training.start import restore
from training.trainer import train

STEPS = {"english": 2000, "multilingual": 1500}
_FROZEN_LAYERS = 8
_CANDIDATES = 3
"""Of so many lengths of training, the one that does best on the development sets ships."""
_DEVELOPMENT_CASES = 700
"""At most about so many from each public source."""


def rebuild(encoder: str, work: Path) -> None:
    def readable(cases: list[Case]) -> list[Case]:
        return [case for case in cases if encoder != "english" or case.language == "en"]

    bundle, previous, *_ = bundles(encoder)
    files, folder = fetch(bundle.base), work / encoder
    folder.mkdir(exist_ok=True)
    tokenize = tokenizer_of(json.loads(files.tokenizer.read_bytes()) | {"truncation": None})
    torch.manual_seed(0)
    network = Network(load_file(files.weights))
    restore(network, previous.weights)
    frozen = FrozenLayers(network.encoder, _FROZEN_LAYERS, tokenize, folder / "frozen")
    sampler = Sampler(readable(written_cases("training") + public_cases(work)))
    checkpoints = train(network, frozen, sampler, STEPS[encoder], folder)

    cases, losses = readable(_development_cases(work)), {}
    for count in range(len(checkpoints), 0, -2)[:_CANDIDATES]:
        network.load_state_dict(_average(checkpoints[:count]), strict=False)
        candidate = replace(bundle, weights=folder / f"up_to_{checkpoints[count - 1].stem}.npz")
        export(network, candidate.weights)
        losses[candidate.weights] = _calibrated_loss(candidate, cases)
    shutil.copyfile(best := min(losses, key=losses.get), bundle.weights)
    print(f"Wrote {bundle.weights}, from {best}", flush=True)


def _average(checkpoints: list[Path]) -> dict[str, torch.Tensor]:
    """On sources that training never saw, this does better than the last one alone."""
    saved = list(map(torch.load, checkpoints))
    return {name: torch.stack([each[name] for each in saved]).mean(0) for name in saved[0]}


def _calibrated_loss(bundle: Bundle, cases: list[Case]) -> float:
    """Calibrated as it will run: in 8 bits, on onnxruntime."""
    reader = LocalModel.load(bundle, fetch(bundle.base), threads=1).reader
    calibration, loss = calibrate(cases, list(reader.read([case.step for case in cases])))
    set_calibration(bundle.weights, calibration)
    print(f"{bundle.weights}: loss {loss:.4f}, with the calibration {calibration}", flush=True)
    return loss


def _development_cases(work: Path) -> list[Case]:
    cases = [case._replace(source="written") for case in written_cases("development")]
    for source, convert in DEVELOPMENT.items():
        found = public_cases(work, {source: convert})
        cases += found[:: max(1, len(found) // _DEVELOPMENT_CASES)]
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
