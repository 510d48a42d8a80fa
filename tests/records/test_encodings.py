import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runnerup.records.files.tables import with_rows_added
from runnerup.records.files.text import Decoder
from runnerup.records.labels.reading import read_cases
from runnerup.selection import UsageError
from tests.support.decisions import span, write_log

WESTERN = ["It\N{RIGHT SINGLE QUOTATION MARK}s £5", "Größe ändern für Müller", "€20", "café"]


def table(message):
    return f"message,expected\n{message},buy\n" + "Hello,(none)\n" * 300


@pytest.mark.parametrize("message", WESTERN)
@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_table_is_read_right_and_only_a_code_page_is_named(encoding, message, tmp_path):
    (tmp_path / "cases.csv").write_bytes(table(message).encode(encoding))
    warnings = []

    cases = read_cases(tmp_path / "cases.csv", Decoder(warn=warnings.append))

    assert cases[0].message == message
    assert ["was read as cp1252" in each for each in warnings] == [True] * (encoding == "cp1252")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")))
def test_valid_utf_8_is_never_taken_for_anything_else(text):
    assert Decoder()._encoding_of(f"{text}\n{table(text)}".encode()) == "utf_8"


def test_json_is_never_read_as_a_code_page_unasked(tmp_path):
    (path := tmp_path / "cases").write_bytes(
        '{"message": "Größe", "expected": ""}'.encode("cp1252")
    )

    with pytest.raises(UsageError, match="is JSON, but not UTF-8"):
        read_cases(path)
    assert read_cases(path, Decoder("cp1252"))[0].message == "Größe"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_added_rows_keep_characters_that_the_file_could_not_hold(encoding, tmp_path):
    (path := tmp_path / "cases.csv").write_bytes(table("café").encode(encoding))
    row = {"message": "注文", "expected": "buy"}

    path.write_bytes(with_rows_added(str(path), [["message"]], [row], Decoder(encoding)))

    first, *_, last = read_cases(path, Decoder(encoding))
    assert (first.message, last.message) == ("café", "注文")


def test_the_encoding_flag_names_another_code_page(cli):
    write_log(Path("log"), [span(message="Πώς πάει;")])
    Path("labels").write_bytes("message,expected\nΠώς πάει;,buy\n".encode("cp1253"))
    command = ("report", "log", "--labels", "labels")

    assert cli.json(*command)["labels"] == 0
    assert "give --encoding" in cli.err
    assert cli.json(*command, "--encoding", "cp1253")["labels"] == 1
    assert "labels is not utf-8 text" in cli.refusal(*command, "--encoding", "utf-8")
    assert "not a text encoding" in cli.refusal(*command, "--encoding", "greek-ish")


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("runnerup.records.files.compressed._MOST_UNPACKED_BYTES", 1000)
    (tmp_path / "plain").write_text(table("Hi"))
    (tmp_path / "packed").write_bytes(gzip.compress(table("Hi").encode()))

    assert len(read_cases(tmp_path / "plain")) == 301
    with pytest.raises(UsageError, match="packed is too large unpacked"):
        read_cases(tmp_path / "packed")
