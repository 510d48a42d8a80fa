"""Files fitted by 0.1.0 and 0.2.0 decide as they did. Those releases recorded the answers."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

import runnerup
from runnerup.models import local
from runnerup.models.local.files import VERSION_1_BASE, fetch
from runnerup.models.local.session import onnxruntime
from runnerup.selection import DecisionError
from runnerup.settings import Settings
from runnerup.settings.model_kinds import ModelSpec

FITTED = Path(__file__).with_name("kennel-version-1.json")
RECORDED = json.loads(FITTED.with_name("kennel-version-1-answers.json").read_bytes())


@pytest.fixture(scope="module")
def tolerance():
    """8-bit sums differ between CPUs and onnxruntime versions: by up to 0.035 on 1.18.

    Where a probe that runs none of our code shows the recording machine's sums, only the
    rounding of the recorded answers remains.
    """
    ids = np.arange(2000, 2024, dtype=np.int64)[None]
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    output = onnxruntime.InferenceSession(str(fetch(VERSION_1_BASE).weights)).run(None, inputs)[0]
    return 1e-4 if hashlib.sha256(output.tobytes()).hexdigest()[:16] == "75928170fce4d3c9" else 0.05


@pytest.mark.parametrize(
    "name", ["kennel-version-1", "shop-english-version-2", "shop-multilingual-version-2"]
)
def test_its_probabilities_and_identity_are_unchanged(name, tolerance):
    model = ModelSpec("local", str(FITTED.with_name(f"{name}.json")))
    recorded = json.loads(FITTED.with_name(f"{name}-answers.json").read_bytes())

    for step in recorded["steps"]:
        decision = runnerup.decide(step["messages"], recorded["tools"], model=str(model))
        found = list(decision.probabilities.values())
        assert found == pytest.approx(step["probabilities"], abs=tolerance)
    assert local.load(Settings(model=model)).identity == recorded["identity"]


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
