"""Files fitted by 0.1.0 decide as they did. The answers here were recorded with that release."""

import json
from pathlib import Path

import pytest

import runnerup
from runnerup.models import local
from runnerup.models.local.files import VERSION_1_BASE, fetch
from runnerup.selection import DecisionError
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec

FITTED = Path(__file__).with_name("kennel-version-1.json")
RECORDED = json.loads(FITTED.with_name("kennel-version-1-answers.json").read_bytes())


@pytest.mark.parametrize("step", RECORDED["steps"])
def test_its_probabilities_are_unchanged(step):
    decision = runnerup.decide(step["messages"], RECORDED["tools"], model=f"local:{FITTED}")

    # The encoder's 8-bit sums differ a little between CPUs and onnxruntime versions.
    assert list(decision.probabilities.values()) == pytest.approx(step["probabilities"], abs=0.05)


def test_its_identity_is_unchanged_whatever_the_encoder_setting():
    settings = Settings(model=ModelSpec("local", str(FITTED)), encoder="multilingual")

    assert local.load(settings).identity == RECORDED["identity"]


def test_a_folder_filled_for_that_release_serves_its_files_and_says_what_else_to_add(tmp_path):
    for path in fetch(VERSION_1_BASE):
        (tmp_path / path.name).symlink_to(path)
    folder = str(tmp_path)

    fitted = local.load(Settings(model=ModelSpec("local", str(FITTED)), encoder_dir=folder))

    assert fitted.identity == RECORDED["identity"]
    with pytest.raises(DecisionError, match=r"no model\.safetensors.*hf download sentence-trans"):
        local.load(Settings(encoder_dir=folder))
