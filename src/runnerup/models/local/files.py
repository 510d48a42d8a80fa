"""The encoder's files: fetched once from the Hugging Face hub, then read from its cache."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from runnerup.selection import DecisionError

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_NAMES = ("onnx/model_quantized.onnx", "tokenizer.json")


class EncoderFiles(NamedTuple):
    weights: Path
    tokenizer: Path


def fetch(folder: str | None = None) -> EncoderFiles:
    """The files in `folder`, or in the hub's cache, downloading those that it lacks."""
    if folder:
        return EncoderFiles(*(Path(folder, name) for name in _NAMES))
    return EncoderFiles(*map(_cached_or_downloaded, _NAMES))


def _cached_or_downloaded(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, name, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, name, revision=REVISION))
    except Exception as error:
        raise DecisionError(
            f"the embedded model could not be downloaded from the Hugging Face hub "
            f"({type(error).__name__}); check the network, or set RUNNERUP_ENCODER_DIR",
            error_type="download",
        ) from error
