"""Downloads the embedded model before the program starts, for as long as the download moves."""

from __future__ import annotations

import logging
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path

from runnerup.models.local import fetch_files
from runnerup.selection import DecisionError
from runnerup.settings import Settings
from runnerup.settings.model_kinds import LOCAL

_FIRST_SIGN_SECONDS = 1.0
_STALL_SECONDS = 15.0
_POLL_SECONDS = 0.1
_STALLED = (
    "the embedded model is not here yet, and the Hugging Face hub is slow or out of reach. It will "
    "be fetched in the background; without a network, set RUNNERUP_ENCODER_DIR"
)


def prefetch(settings: Settings) -> str | None:
    """What went wrong, if anything. A fetch that is given up ends when the program starts."""
    if settings.model.kind != LOCAL.kind or settings.encoder_dir:
        return _fetch(settings)
    # Imported first, so that the hub's time to answer does not include this.
    from huggingface_hub import constants, hf_hub_download  # noqa: F401

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # It reports each retry.
    cache = Path(constants.HF_HUB_CACHE)
    seen = _signs_of_a_download(cache)
    fetched: Future[str | None] = Future()
    threading.Thread(target=lambda: fetched.set_result(_fetch(settings)), daemon=True).start()
    deadline = time.monotonic() + _FIRST_SIGN_SECONDS
    while not wait([fetched], _POLL_SECONDS).done:
        if (signs := _signs_of_a_download(cache)) != seen:
            seen, deadline = signs, time.monotonic() + _STALL_SECONDS
        elif time.monotonic() > deadline:
            return _STALLED
    return fetched.result()


def _fetch(settings: Settings) -> str | None:
    try:
        fetch_files(settings)
    except DecisionError as error:
        return str(error)
    return None


def _signs_of_a_download(cache: Path) -> dict[Path, tuple[int, int]]:
    """The hub's client makes a lock once the server has answered, and then fills a partial file."""
    signs = {}
    with suppress(OSError):
        for path in (*cache.glob(".locks/*/*"), *cache.glob("models--*/blobs/*.incomplete")):
            status = path.stat()
            signs[path] = (status.st_size, status.st_mtime_ns)
    return signs
