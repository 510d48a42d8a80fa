"""The encoder's files: pinned, verified, and read from the Hugging Face cache or a folder."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import NamedTuple

from runnerup.forking import ForkGuard
from runnerup.selection import DecisionError

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_SHA256 = {
    "onnx/model_quantized.onnx": "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
    "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
}

no_fork = ForkGuard(timeout=5)
"""Around imports and calls into onnxruntime, whose locks a forked child could never take."""


class EncoderFiles(NamedTuple):
    weights: Path
    tokenizer: Path


def fetch(folder: str | None = None) -> EncoderFiles:
    """The verified files in `folder`, or in the hub's cache, downloading those that it lacks."""
    if folder:
        return EncoderFiles(*(_in_folder(Path(folder), name) for name in _SHA256))
    return EncoderFiles(*map(_cached_or_downloaded, _SHA256))


def _is_intact(path: Path, name: str) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == _SHA256[name]
    except OSError as error:
        raise DecisionError(
            f"the embedded model's file {path} cannot be read: {error.strerror}",
            error_type="encoder_files",
        ) from None


def _in_folder(folder: Path, name: str) -> Path:
    # Someone who copies two files by hand is likely to put them side by side.
    candidates = (folder / name, folder / Path(name).name)
    path = next((path for path in candidates if path.is_file()), None)
    if path and _is_intact(path, name):
        return path
    problem = f"{path} has the wrong checksum" if path else f"{folder} has no {name}"
    command = f"hf download {REPOSITORY} {' '.join(_SHA256)} --revision {REVISION} --local-dir DIR"
    raise DecisionError(
        f"RUNNERUP_ENCODER_DIR: {problem}; fill the folder with `{command}`",
        error_type="encoder_files",
    )


def _cached_or_downloaded(name: str) -> Path:
    with no_fork:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(REPOSITORY, name, revision=REVISION)
    if isinstance(cached, str) and _is_intact(Path(cached), name):
        return Path(cached)
    try:
        damaged = isinstance(cached, str)
        path = Path(hf_hub_download(REPOSITORY, name, revision=REVISION, force_download=damaged))
    except Exception as error:
        raise DecisionError(
            f"the embedded model could not be downloaded from the Hugging Face hub "
            f"({type(error).__name__}); check the network, or set RUNNERUP_ENCODER_DIR",
            error_type="download",
        ) from error
    if not _is_intact(path, name):
        raise DecisionError(
            f"the download of the embedded model's {name} has the wrong checksum; "
            f"check HF_ENDPOINT and any proxy, or set RUNNERUP_ENCODER_DIR",
            error_type="encoder_files",
        )
    return path
