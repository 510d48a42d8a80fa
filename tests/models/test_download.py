"""The embedded model's files, from a hub on loopback."""

import errno
import hashlib

import huggingface_hub
import pytest
from filelock import FileLock
from huggingface_hub import constants

from runnerup.models.local.files import Base, fetch
from runnerup.selection import DecisionError
from tests.support.loopback import LoopbackServer, Raw

CONTENTS = {"weights": b"w" * 2_000_000, "tokenizer": b"{}"}
BASE = Base("a/b", "c" * 40, {n: hashlib.sha256(v).hexdigest() for n, v in CONTENTS.items()})


class Hub(LoopbackServer):
    status = 200
    contents = CONTENTS

    def respond(self, request):
        name = request.path.rpartition("/")[2]
        body = self.contents[name]
        head = (
            f"HTTP/1.1 {self.status} -\r\nX-Repo-Commit: {BASE.revision}\r\nConnection: close\r\n"
            f"ETag: {BASE.sha256[name]}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        return Raw([head.encode(), body])


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with Hub() as hub:
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        yield hub


def test_a_download_is_announced_and_made_once(hub, caplog):
    files = fetch(BASE)
    hub.requests.clear()

    assert (fetch(BASE), hub.requests) == (files, [])
    assert [path.read_bytes() for path in files] == list(CONTENTS.values())
    assert caplog.text.count("downloading the embedded model (2 MB)") == 1


def test_a_hub_that_is_down_is_asked_once(hub):
    hub.status = 503

    with pytest.raises(DecisionError, match="could not be downloaded"):
        fetch(BASE)

    assert len(hub.requests) == 1


@pytest.mark.parametrize("is_under_way", [False, True])
def test_only_an_abandoned_partial_file_is_removed(is_under_way, hub, tmp_path, monkeypatch):
    etag = BASE.sha256["weights"]
    (blobs := tmp_path / "models--a--b" / "blobs").mkdir(parents=True)
    (partial := blobs / f"{etag}.0123abcd.incomplete").touch()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: 1 / 0)
    lock = tmp_path / ".locks" / "models--a--b" / f"{etag if is_under_way else 'other'}.lock"

    with FileLock(lock), pytest.raises(DecisionError, match="ZeroDivisionError"):
        fetch(BASE)

    assert partial.exists() is is_under_way


def test_a_damaged_cache_is_replaced_and_a_wrong_download_refused(hub):
    tokenizer = fetch(BASE).tokenizer
    tokenizer.write_bytes(b"{")
    assert fetch(BASE).tokenizer.read_bytes() == b"{}"

    tokenizer.write_bytes(b"{")
    hub.contents = {**CONTENTS, "tokenizer": b"[]"}
    with pytest.raises(DecisionError, match=r"download .* has the wrong checksum"):
        fetch(BASE)


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_network(hub, monkeypatch):
    def download(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)

    with pytest.raises(DecisionError, match=r"cannot be saved .*Read-only file system.*HF_HOME"):
        fetch(BASE)
