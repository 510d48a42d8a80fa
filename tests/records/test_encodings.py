from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runnerup.records.files.text import Decoder, guess_encoding
from runnerup.records.labels.reading import read_cases
from tests.support.decisions import span, write_log


def table(message):
    return f"message,expected\n{message},buy\nHello,(none)\n"


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("cp1252", "It\N{RIGHT SINGLE QUOTATION MARK}s £5"),
        ("cp1252", "It\N{RIGHT SINGLE QUOTATION MARK}s here"),
        ("cp1252", "Größe ändern für Müller"),
        ("cp1252", "€20"),
        ("cp1251", "Где мой заказ?"),
        ("cp932", "注文はどこですか"),
    ],
)
def test_a_table_that_is_not_unicode_is_read_and_its_encoding_named(encoding, message, tmp_path):
    (tmp_path / "cases.csv").write_bytes(table(message).encode(encoding))
    warnings = []

    cases = read_cases(tmp_path / "cases.csv", Decoder(warn=warnings.append))

    assert cases[0].message == message
    assert f"was read as {encoding}" in warnings[0]


@given(st.text())
def test_valid_utf_8_is_never_taken_for_anything_else(message):
    assert guess_encoding(table(message).encode()) == "utf_8"


def test_the_encoding_flag_overrules_the_guess(cli):
    write_log(Path("log"), [span(message="Πώς πάει;")])
    Path("labels").write_bytes("message,expected\nΠώς πάει;,buy\n".encode("cp1253"))
    command = ("report", "log", "--labels", "labels")

    assert cli.json(*command)["labels"] == 0
    assert "give --encoding" in cli.err
    assert cli.json(*command, "--encoding", "cp1253")["labels"] == 1
    assert "labels is not utf-8 text" in cli.refusal(*command, "--encoding", "utf-8")
    assert "not a text encoding" in cli.refusal(*command, "--encoding", "greek-ish")
