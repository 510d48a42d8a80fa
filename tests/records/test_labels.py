import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runnerup.records.files.tables import csv_bytes
from runnerup.records.labels.expected import to_cell, to_json
from runnerup.records.labels.matching import match_labels
from runnerup.records.labels.reading import Label, read_cases, read_labels
from runnerup.selection import UsageError
from runnerup.support.hashing import short_hash
from tests.support.decisions import row

ROWS = [row(message="Café, s'il vous plaît"), row(message="Hello"), row(message="Bye")]
CLEAN = 'message,expected\n"Café, s\'il vous plaît",buy\nHello,(none)\nBye,\n'


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("labels") / "labels.csv"


@pytest.fixture(scope="module")
def match(path):
    def match(data, rows=ROWS):
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return match_labels(read_labels(path), rows)

    return match


SAVED = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "semicolons": "sep=;\nmessage;expected\nCafé, s'il vous plaît;buy\nHello;(none)",
    "tabs": "message\texpected\r\nCafé, s'il vous plaît\tbuy\r\nHello\t(none)\r\n",
    "old line ends": CLEAN.replace("\n", "\r"),
    "capitals": CLEAN.upper(),
    "spaces": ' Message , Expected\n "Café,  s\'il vous plaît ",buy\xa0\n Hello , None \n',
    "empty rows": CLEAN.replace("\n", "\n,\n\n"),
    "title": "Labels, as expected; by message\n\n" + CLEAN,
    "from a chat": f"```csv\n{CLEAN}```\n",
    "two files joined": CLEAN + CLEAN,
    "json lines": '{"Message": "Café, s\'il vous plaît", "expected": "buy"}\n\n'
    '{"message": "Hello", "expected": "(none)"}\n{"message": "Bye", "expected": null}',
    "ids": f"Span ID,traceId,expected\n{ROWS[0].span_id.upper()},,buy\n,{ROWS[1].trace_id},(none)",
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(match, data):
    matched = match(data)
    assert matched.expected == {ROWS[0].span_id: ("buy",), ROWS[1].span_id: ("(none)",)}
    assert matched.warnings == []


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("message,expected\n\nHello,serch", "row 3: no tool is named 'serch'; did you mean search"),
        ("message,expected\nHello,buy\nhello,cancel", "row 3 says cancel where .* row 2 says buy"),
        ("message,tool\nHello,buy", "needs one named expected"),
        ("message,expected\n,buy", "row 2 has a label but no span_id"),
        ("message,expected\nHello, you,buy", "row 2 has more cells"),
        ('message,expected\n"Hello,buy\nBye,buy', "row 2 opens a quote"),
        ('{"message": "Hello", "expected": "buy"}\n{"message"', "line 2 is not valid JSON"),
        (b"PK\x03\x04", "save it as CSV"),
        ("", "is empty"),
    ],
)
def test_a_bad_file_names_the_row_and_the_cause(match, data, cause):
    with pytest.raises(UsageError, match=cause):
        match(data)


@pytest.mark.parametrize(
    ("real", "mangled"),
    [
        ("1234567890123456", "1.23457E+15"),
        ("1234567890123456", "1,23457E+15"),
        ("1234567890123456", "1234567890123450"),
        ("0034567890123456", "34567890123456"),
        ("1234567890123e45", "1.23E+57"),
    ],
)
def test_an_id_that_a_spreadsheet_mangled_gets_a_suggestion(match, real, mangled):
    with pytest.raises(UsageError, match=f"row 2: a spreadsheet .* did you mean {real}"):
        match(f"span_id;expected\n{mangled};buy", [*ROWS, row(span_id=real)])


def test_a_label_for_another_log_is_counted(match):
    (warning,) = match("span_id,expected\n00ff00ff00ff00ff,gone\n1111222233334444,buy").warnings
    assert "2 labels" in warning


def test_a_trace_or_message_labels_only_the_first_step_and_a_span_id_wins():
    rows = [row(message="Hi", trace_id=t, step=step) for t in "abc" for step in (0, 1)]
    labels = [
        Label(expected="search", message="Hi"),
        Label(expected="buy", trace_id="b"),
        Label(expected="buy", trace_id="c"),
        Label(expected="cancel", span_id=rows[4].span_id),
    ]
    expected = match_labels(labels, rows).expected
    assert [to_json(expected.get(r.span_id, ())) for r in rows] == [
        "search",
        None,
        "buy",
        None,
        "cancel",
        None,
    ]


def test_with_no_text_a_message_labels_its_opening_and_replays_but_no_later_turn():
    rows = [row(confidence=c, conversation=short_hash("Hi")) for c in (0.8, 0.6, 0.8)]
    expected = match_labels([Label(expected="buy", message="Hi")], rows).expected
    assert list(expected) == [rows[0].span_id, rows[2].span_id]


@given(st.text("=+-@'\",;\t\r\n 1eé", min_size=1).map("{}x".format))
def test_an_exported_cell_is_never_a_formula_and_still_matches(match, message):
    data = csv_bytes(["message", "expected"], [[message, "buy"]])
    _, (cell, _) = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
    assert cell.lstrip()[0] not in "=+-@"
    assert list(match(data, [row(message=message)]).expected.values()) == [("buy",)]


def test_an_id_that_looks_like_a_number_is_exported_as_text(match):
    data = csv_bytes(["span_id", "expected"], [["1234567890123e45", "buy"]])
    assert b"'1234567890123e45" in data
    assert match(data, [row(span_id="1234567890123e45")]).expected == {"1234567890123e45": ("buy",)}


def test_cases_keep_unlabelled_rows(path):
    path.write_bytes(CLEAN.encode())
    assert [case.expected for case in read_cases(path)] == ["buy", "(none)", ""]


@pytest.mark.parametrize(
    ("data", "tools"),
    [
        ("message,expected\nHi,buy|search", ("buy", "search")),
        ("message,expected\nHi, Buy | none |buy|", ("buy", "(none)")),
        ('message,expected\nHi,"[""buy"", ""search""]"', ("buy", "search")),
        ('{"message": "Hi", "expected": ["buy", null]}', ("buy", "(none)")),
        ('{"message": "Hi", "expected": ["buy"]}', ("buy",)),
        ("message,expected\nHi,buy|cancel", ("buy|cancel",)),
        ("message,expected\nHi,search|BUY|cancel|orders", ("search", "buy|cancel", "orders")),
        ('{"message": "Hi", "expected": ["buy", "cancel"]}', ("buy", "cancel")),
    ],
)
def test_a_label_may_accept_several_tools(match, data, tools):
    assert list(match(data, [row("buy|cancel", message="Hi")]).expected.values()) == [tools]


@pytest.mark.parametrize("tools", [("a|b",), ("buy", "(none)"), ("a|b", "buy")])
def test_a_written_cell_reads_back(match, tools):
    data = csv_bytes(["message", "expected"], [["Hi", to_cell(tools)]])
    assert list(match(data, [row("a|b", message="Hi")]).expected.values()) == [tools]


@pytest.mark.parametrize("cell", ["buy|serch", "|", '["buy", 7]', "[]x"])
def test_every_tool_in_a_list_is_checked(match, cell):
    with pytest.raises(UsageError, match="row 2: no tool is named"):
        match(csv_bytes(["message", "expected"], [["Hello", cell]]))
