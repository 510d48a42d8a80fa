"""The base encoders' files: pinned, verified, and read from the Hugging Face cache or a folder."""

from __future__ import annotations

import errno
import hashlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from runnerup.models.local.guard import no_fork
from runnerup.selection import DecisionError
from runnerup.support.diagnostics import warn

_STORAGE_ERRORS = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC, errno.ENOTDIR)


class Base(NamedTuple):
    repository: str
    revision: str
    sha256: dict[str, str]
    """Of the weights, then of the tokenizer, by name."""


VERSION_1_BASE = Base(
    "Xenova/all-MiniLM-L6-v2",
    "751bff37182d3f1213fa05d7196b954e230abad9",
    {
        "onnx/model_quantized.onnx": (
            "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
        ),
        "tokenizer.json": "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    },
)


class EncoderFiles(NamedTuple):
    weights: Path
    tokenizer: Path


def fetch(base: Base, folder: str | None = None) -> EncoderFiles:
    """The verified files in `folder`, or in the hub's cache, downloading those that it lacks."""
    if folder:
        return EncoderFiles(*(_in_folder(Path(folder), base, name) for name in base.sha256))
    return EncoderFiles(*(_cached_or_downloaded(base, name) for name in base.sha256))


def is_cached(base: Base) -> bool:
    """Whether the hub's cache has the files. This is quick, since it does not verify them."""
    with no_fork:
        from huggingface_hub import try_to_load_from_cache

    with suppress(OSError):
        return all(
            isinstance(try_to_load_from_cache(base.repository, name, revision=base.revision), str)
            for name in base.sha256
        )
    return False


def download_command(base: Base) -> str:
    place = f"DIR/{Path(base.repository).name}"
    names = " ".join(base.sha256)
    return f"hf download {base.repository} {names} --revision {base.revision} --local-dir {place}"


def _is_intact(path: Path, base: Base, name: str) -> bool:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == base.sha256[name]
    except OSError as error:
        raise DecisionError(
            f"the embedded model's file {path} cannot be read: {error.strerror}",
            error_type="encoder_files",
        ) from None


def _candidates(folder: Path, base: Base, name: str) -> list[Path]:
    # Someone who copies two files by hand is likely to put them side by side.
    places = (folder / Path(base.repository).name / name, folder / name, folder / Path(name).name)
    return [path for path in places if path.is_file()]


def _in_folder(folder: Path, base: Base, name: str) -> Path:
    path = next(iter(_candidates(folder, base, name)), None)
    if path and _is_intact(path, base, name):
        return path
    problem = f"{path} has the wrong checksum" if path else f"{folder} has no {name}"
    raise DecisionError(
        f"RUNNERUP_ENCODER_DIR: {problem}; fill the folder with `{download_command(base)}`",
        error_type="encoder_files",
    )


def _cached_or_downloaded(base: Base, name: str) -> Path:
    with no_fork:
        from huggingface_hub import constants, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(base.repository, name, revision=base.revision)
        if isinstance(cached, str) and _is_intact(Path(cached), base, name):
            return Path(cached)
        path = _download(base, name, replacing=isinstance(cached, str))
    except DecisionError:
        raise
    except Exception as error:
        raise _not_downloaded(error, constants.HF_HUB_CACHE) from error
    if not _is_intact(path, base, name):
        raise DecisionError(
            f"the download of the embedded model's {name} has the wrong checksum; "
            f"check HF_ENDPOINT and any proxy, or set RUNNERUP_ENCODER_DIR",
            error_type="encoder_files",
        )
    return path


def _download(base: Base, name: str, *, replacing: bool) -> Path:
    """Goes on for as long as bytes arrive. The hub's client draws a bar on a terminal."""
    with no_fork:
        from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url

    # Asked once, because the download itself would retry a hub that is down for minutes.
    url = hf_hub_url(base.repository, name, revision=base.revision)
    file = get_hf_file_metadata(url, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    _remove_partial_files(Path(constants.HF_HUB_CACHE), base, str(file.etag))
    size = f" ({file.size / 1e6:.0f} MB)" if file.size else ""
    warn("downloading", f"downloading the embedded model{size}. This happens once.", once=True)
    return Path(
        hf_hub_download(base.repository, name, revision=base.revision, force_download=replacing)
    )


def _remove_partial_files(cache: Path, base: Base, etag: str) -> None:
    """huggingface_hub 2.8 never resumes the file of a process that ended in mid-download."""
    with no_fork:
        from filelock import FileLock

    folder = f"models--{base.repository.replace('/', '--')}"
    for partial in (cache / folder / "blobs").glob(f"{etag}.*.incomplete"):
        # A download that is under way holds this lock.
        with suppress(OSError), FileLock(cache / ".locks" / folder / f"{etag}.lock", timeout=0):
            partial.unlink()


def _not_downloaded(error: Exception, cache: str) -> DecisionError:
    if isinstance(error, OSError) and error.errno in _STORAGE_ERRORS:
        return DecisionError(
            f"the embedded model cannot be saved in {cache} ({error.strerror}); "
            f"set HF_HOME to a folder that can be written, or set RUNNERUP_ENCODER_DIR",
            error_type="encoder_files",
        )
    return DecisionError(
        f"the embedded model could not be downloaded from the Hugging Face hub "
        f"({type(error).__name__}); check the network, or set RUNNERUP_ENCODER_DIR",
        error_type="download",
    )
