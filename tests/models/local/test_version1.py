"""Files fitted by 0.1.0 decide as they did. The answers here were recorded with that release."""

import json
from pathlib import Path

import pytest

import runnerup
from runnerup.model_kinds import ModelSpec
from runnerup.models import local
from runnerup.models.local.files import VERSION_1_BASE, fetch
from runnerup.selection import DecisionError
from runnerup.settings import Settings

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


def test_a_folder_filled_for_that_release_still_decides_and_says_what_to_add(tmp_path, caplog):
    for path in fetch(base=VERSION_1_BASE):
        (tmp_path / path.name).symlink_to(path)
    settings = Settings(encoder_dir=str(tmp_path))

    local.fetch_files(settings)
    model = local.load(settings)

    assert model.identity != local.load(Settings()).identity
    assert "hf download sentence-transformers/" in caplog.text
    with pytest.raises(DecisionError, match=r"has no model\.safetensors"):
        local.load_unfitted(settings)
