import gzip
import threading

import pytest

from runnerup.records.files.compressed import read_whole
from runnerup.records.files.journal import Journal
from runnerup.selection import DecisionError, UsageError
from runnerup.support import retrying


def journal_at(path):
    return Journal(path, "n", "a number")


def numbers(journal):
    return list(journal.read(lambda line: line["n"]))


@pytest.mark.parametrize("name", ["work.jsonl", "work.jsonl.gz", "work.jsonl.xz"])
def test_a_journal_cut_off_at_any_byte_keeps_its_whole_lines_and_resumes(tmp_path, name):
    path = tmp_path / name
    with journal_at(path) as journal:
        journal.append([{"n": 0}])
        first = path.stat().st_size
        journal.append([{"n": "é"}])
    whole = path.read_bytes()
    assert whole.startswith(b"{") == name.endswith(".jsonl")
    for size in range(first + 2, len(whole) + 1):
        path.write_bytes(whole[:size])
        with journal_at(path) as journal:
            kept = numbers(journal)
            journal.append([{"n": 2}])
        assert kept in ([0], [0, "é"])
        assert numbers(journal_at(path)) == [*kept, 2]
        assert read_whole(path).endswith(b"\n")
    assert kept == [0, "é"]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "content", [b"notes", b'{"n": 1}\n{"n\n{"n": 2}\n', gzip.compress(b"[]", mtime=0)]
)
def test_another_file_is_refused_and_left_alone(tmp_path, content):
    (path := tmp_path / "work").write_bytes(content)
    with pytest.raises(UsageError, match="is not a number"), journal_at(path) as journal:
        numbers(journal)
    assert path.read_bytes() == content


def test_a_second_writer_is_refused_until_the_first_is_done(tmp_path):
    with journal_at(tmp_path / "work") as first:
        first.rewrite([b'{"n": 1}\n'])
        for _ in range(2):
            with pytest.raises(UsageError, match="another runnerup"), journal_at(first.path):
                pass
    with journal_at(first.path) as second:
        assert numbers(second) == [1]


def test_a_file_that_others_could_read_becomes_private(tmp_path):
    (path := tmp_path / "work").touch(0o644)
    with journal_at(path) as journal:
        journal.append([{"n": 1}])
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_failed_write_names_its_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(UsageError, match=r"cannot write .*work: No space"):
        journal_at(tmp_path / "work").append([{"n": 1}])


@pytest.mark.parametrize(
    ("wait", "is_temporary", "is_stopped", "attempts"),
    [
        (None, True, False, 3),
        (1e-6, True, False, 9),
        (61, True, False, 1),
        (None, False, False, 1),
        (30, True, True, 1),
    ],
)
def test_how_often_a_request_is_tried(monkeypatch, wait, is_temporary, is_stopped, attempts):
    monkeypatch.setattr(retrying, "_PAUSES", (0, 0))
    made, stopping = [], threading.Event()
    if is_stopped:
        stopping.set()

    def attempt():
        made.append(1)
        raise DecisionError("busy", retry_after=wait)

    with pytest.raises(DecisionError, match="busy"):
        retrying.with_retries(attempt, lambda _: is_temporary, stopping)
    assert len(made) == attempts
