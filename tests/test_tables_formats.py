"""Files as people save them, damaged files, and the files that we write."""

import contextlib
import csv
import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pgdefer.cli.terminal import show_table
from pgdefer.tables import read_availability, read_roster, read_table, write_table
from pgdefer.tables.cells import distinct
from pgdefer.tables.formats import grid

ROWS = [
    ["id", "text", "label", "p", "Doe, José", "Roe, Zoë"],
    ["007", 'it\u2019s "ok"; fine, €5', 1, 0.75, 1, None],
    ["008", "café", 0, 0.125, 0, 1],
]
OPTIONS = {"experts": "?oe, *", "text": "text", "classifier_column": "p"}
NEW = {"need_labels": False, "classes": ("0", "1")}
SUFFIXES = [".csv", ".tsv", ".xlsx", ".parquet", ".json", ".jsonl", ".csv.gz"]


def delimited(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def workbook(**sheets):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(file)
    return file.getvalue()


CLEAN = delimited()
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 with tabs": delimited(delimiter="\t").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "decimal commas": delimited(delimiter=";").replace(".", ",").encode(),
    "bars, all quoted": delimited(delimiter="|", quoting=csv.QUOTE_ALL).encode(),
    "in a code fence": f"```csv\n{CLEAN}```\n".encode(),
    "CRLF": delimited(lineterminator="\r\n").encode(),
    "CR": delimited(lineterminator="\r").encode(),
    "no last newline": CLEAN.strip().encode(),
    "title": ("Label study, May\n\n" + delimited(delimiter=";")).encode(),
    "title of two lines": ('"Study\nMay",,,,,\n' + CLEAN).encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n").encode(),
    "empty columns": delimited([["", *row, "", ""] for row in ROWS]).encode(),
    "index": delimited([[i or "", *row] for i, row in enumerate(ROWS)]).encode(),
    "short row": CLEAN.replace(",\n", "\n").encode(),
    "header again": delimited([*ROWS[:2], ROWS[0], ROWS[2]]).encode(),
    "spaces, case": CLEAN.replace("label", " LABEL\u00a0").replace("007", " 007 ").encode(),
    "rows shorter than the header": CLEAN.replace("\n", ",Approve,Reject\n", 1).encode(),
    "rows with a last separator": (CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1)).encode(),
    "a row of totals": (CLEAN + "Total,,1,0.875,1,1\n").encode(),
    "gzip": gzip.compress(CLEAN.encode("utf-16"), mtime=0),
    "JSON Lines": pd.DataFrame(ROWS[1:], columns=ROWS[0])
    .to_json(orient="records", lines=True)
    .encode(),
    "xlsx": workbook(cover=[["About"]], votes=[["Study"], [], *ROWS]),
    "Parquet": pd.DataFrame(ROWS[1:], columns=ROWS[0], index=[5, 3]).to_parquet(),
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("tables") / "table"


@pytest.mark.parametrize("form", SAVED)
def test_every_form_gives_the_clean_result(path, form):
    path.write_bytes(SAVED[form])
    table = read_table(path, **OPTIONS)
    assert table.ids.tolist() == ["007", "008"]
    assert table.text == [row[1] for row in ROWS[1:]]
    assert table.experts == ROWS[0][4:]
    assert ("read it as windows-1252" in "".join(table.notes)) == (form == "Windows-1252")
    assert (table.labels.tolist(), table.classifier[:, 1].tolist()) == ([1, 0], [0.75, 0.125])
    assert_array_equal(table.votes.to_matrix(), [[1, np.nan], [0, 1]])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "the table is empty"),
        (b"label,e\n", "no rows under the header"),
        (b"label,e\n1,0\n1,0,1\n", "row 3 has 3 cells but the header has 2"),
        (b'label,e,t\n1,0,"a\n0,0,b\n', "row 2 has a quotation mark"),
        (b'label,e,t\n1,0,"a\n0,0,"b\n1,1,c\n', "row 2 has a quotation mark"),
        (b'label,e,t\n1,0,a\n0,0,"cut of', "row 3 has a quotation mark"),
        (b'label,t,e\n1,a,0\n0,"cut of', "row 3 has a quotation mark"),
        (b'label,e,"t\n1,0,a\n0,0,b\n', "row 1 has a quotation mark"),
        (b'label,e,t\n1,0,"a\n0,0,b\n1,1,c"\n0,1,d\n', "row 2 has a quotation mark that takes in"),
        (b'label,t,e\n1,"a,0\n0,b",0\n0,d,1\n', "row 2 has a quotation mark that takes in"),
        (b't,label,e\n"a,1,0\nb",0,0\nd,0,1\n', "row 2 has a quotation mark that takes in"),
        (b'Title\n\nlabel,e,t\n1,0,"a\nb"\n0,x,c\n', "row 5, column 'e' holds 'x'"),
        (workbook(a=[[], ["label", "e"], [1, "#DIV/0!"]]), "row 3, column 'e' holds '#DIV/0!'"),
        (b"\xd0\xcf\x11\xe0\0\0", "not a text table"),
        (SAVED["xlsx"][:900], "not a readable xlsx workbook"),
        (SAVED["Parquet"][:900], "not a readable Parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_files_are_named(path, data, message):
    path.write_bytes(data)
    with pytest.raises(ValueError, match=f"table: .*{re.escape(message)}"):
        read_table(path, experts="e")


def test_choosing_a_sheet(path):
    path.write_bytes(workbook(May=[["label", "e"], [0, 0]], June=[["label", "e"], [True, 1]]))
    assert "read only the sheet 'May'" in read_table(path, experts="e").notes[0]
    assert read_table(path, experts="e", sheet="june").labels.tolist() == [1]
    with pytest.raises(ValueError, match="give --sheet one of 'May', 'June'"):
        read_table(path, experts="e", sheet="July")


@pytest.mark.parametrize("form", ["clean", "xlsx", "Parquet"])
@pytest.mark.parametrize(
    ("module", "limit"), [(grid, "MAX_BYTES"), (grid, "MAX_CELLS"), (grid, "MAX_COLUMNS")]
)
def test_limits(path, monkeypatch, form, module, limit):
    path.write_bytes(SAVED[form])
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(ValueError, match="past the limit of 5"):
        read_table(path, **OPTIONS)


PIECES = [*'01,;\t\n\r"- é\0', "", "-1", "0.5", "1e999", "yes", "label", "task", "worker", "p"]
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.integers(0, 4), st.sampled_from(PIECES)))
LONG = b"task,worker,label,cost,capacity\n007,a,1,1,\n008,b,0,2,1\n007,c,0,0.5,3\n"


@settings(max_examples=100)
@given(st.sampled_from([*SAVED.values(), LONG, LONG, LONG]), EDITS)
def test_damaged_files_are_read_or_refused_by_name(path, data, edits):
    for place, length, piece in edits:
        place %= len(data) + 1
        data = data[:place] + piece.encode() + data[place + length :]
    path.write_bytes(data)
    for read in [
        lambda: read_table(path, **OPTIONS),
        lambda: read_table(path, truth=path, features="c*"),
        lambda: read_table(path, known_experts=["p"], **NEW),
        lambda: read_availability(path, ["007"], ["a"]),
        lambda: read_roster(path, ["a"]),
    ]:
        refusal = str(path)
        try:
            read()
        except ValueError as error:
            refusal = str(error)
        assert refusal.startswith(str(path))


NAMES = st.text("=+-@'\",;|\t\n 07aé", min_size=1, max_size=6).map(str.strip).filter(bool)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=25)
@given(ids=st.lists(NAMES, min_size=1, max_size=6, unique=True), worker=NAMES)
def test_what_we_write_reads_back(path, suffix, ids, worker):
    path = path.with_suffix(suffix)
    write_table(pd.DataFrame({"task": ids, "worker": worker, "label": 1}), path)
    table = read_table(path, known_experts=[], **NEW)
    assert (table.ids.tolist(), table.experts, table.notes) == (ids, [worker], [])


def test_formulas_stay_text_and_numbers_stay_numbers(path, capsys):
    frame = pd.DataFrame({"=name": ["=1+1", "+x", "@x", "-x", "-3"], "score": -0.5})
    write_table(frame)
    lines = ["'=name,score", "'=1+1,-0.5", "'+x,-0.5", "'@x,-0.5", "'-x,-0.5", "-3,-0.5"]
    assert capsys.readouterr().out.splitlines() == lines
    write_table(frame, path.with_suffix(".xlsx"))
    page = openpyxl.load_workbook(path.with_suffix(".xlsx")).active
    assert [(cell.value, cell.data_type) for cell in page[2]] == [("=1+1", "s"), (-0.5, "n")]
    assert page["A1"].data_type == "s"


def test_a_terminal_gets_no_control_characters():
    screen = io.StringIO()
    screen.isatty = lambda: True
    with contextlib.redirect_stdout(screen):
        write_table(pd.DataFrame({"task": ["\x1b[2J"]}))
    assert screen.getvalue() == "task\n\\x1b[2J\n"


def test_a_refused_table_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_bytes(b"earlier")
    with pytest.raises(ValueError, match="control characters"):
        write_table(pd.DataFrame({"task": ["\x1b"]}), path)
    assert path.read_bytes() == b"earlier"


@pytest.mark.parametrize("text", ["\ufffe", "a" * 40_000])
def test_what_a_workbook_cannot_hold_is_refused(tmp_path, text):
    with pytest.raises(ValueError, match="cannot hold"):
        write_table(pd.DataFrame({"task": [text]}), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_suffix_is_honoured_or_refused(tmp_path):
    frame = pd.DataFrame({"task": ["é"], "p": [0.25]})
    write_table(frame, tmp_path / "a.json")
    write_table(frame, tmp_path / "a.CSV.gz")
    for back in pd.read_json(tmp_path / "a.json"), pd.read_csv(tmp_path / "a.CSV.gz"):
        pd.testing.assert_frame_equal(back, frame)
    with pytest.raises(ValueError, match=r"cannot write .*a\.xls: end its name with"):
        write_table(frame, tmp_path / "a.xls")
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.parametrize("is_screen", [True, False])
def test_names_print_on_a_narrow_console(encoding, is_screen):
    class Console(io.TextIOWrapper):
        def isatty(self):
            return is_screen

    with contextlib.redirect_stdout(console := Console(io.BytesIO(), encoding)):
        show_table(["李"], [])
        write_table(pd.DataFrame({"task": ["李"]}))
    console.flush()
    name = r"\u674e" if is_screen else "李"
    assert console.buffer.getvalue().decode().split() == [r"\u674e", "task", name]


def test_cells_of_several_lines_and_marks_that_are_only_text(path):
    texts = ["Dear all,\nyes, no, maybe", 'a "b"\n\n"c', '5" disk', "x\n" * 60]
    path.write_text(delimited([["label", "e", "t"], *([i % 2, 1, t] for i, t in enumerate(texts))]))
    assert read_table(path, experts="e", text="t").text == [text.strip() for text in texts]
    path.write_text('label,e,t\n1,0,"a\n0,0,b"\n0,1,c\n')
    assert read_table(path, experts="e", text="t", quotes="text").text == ['"a', 'b"', "c"]
    assert read_table(path, experts="e", text="t", quotes="csv").text == ["a\n0,0,b", "c"]


def test_another_encoding_is_named(path):
    path.write_bytes("label,Иван\n1,0\n".encode("cp1251"))
    assert read_table(path, experts="Иван", encoding="cp1251").experts == ["Иван"]
    for encoding, message in ("utf-8", "line 1 is not text in utf-8"), ("russian", "is unknown"):
        with pytest.raises(ValueError, match=message):
            read_table(path, experts="Иван", encoding=encoding)


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (pd.RangeIndex(0, 4, 2), ["0", "2"]),
        (pd.Index([7, 3]), ["7", "3"]),
        (pd.Index([101.0, 12_345_678_901.0]), ["101", "12345678901"]),
        (pd.Index([2**62 + 1, 2**62 + 2]), [str(2**62 + 1), str(2**62 + 2)]),
        (pd.CategoricalIndex(["b", "a"]), ["b", "a"]),
    ],
)
def test_ids_in_parquet(path, ids, expected):
    pd.DataFrame({"e": [True, False]}, ids.rename("id")).to_parquet(path)
    truth = path.with_suffix(".truth")
    truth.write_text(f"id,label\n{expected[0]},1\n{expected[1]},0\n")
    assert read_table(path, experts="e").ids.tolist() == expected
    assert read_table(path, experts="e", truth=truth).votes.to_matrix().tolist() == [[1], [0]]


def test_a_stated_decimal_mark_is_never_overruled_and_leaves_typed_numbers_alone(path):
    path.write_text("label;e;x\n1;1;1.5\n0;0;1.234\n")
    with pytest.raises(
        ValueError, match=r"holds '1\.5', which is not a number with a decimal comma"
    ):
        read_table(path, experts="e", features="x", decimal="comma")
    for data in [
        workbook(a=[["e", "x"], [1, 1.234], [0, "2,5"]]),
        pd.DataFrame({"e": [1, 0], "x": [1.234, 2.5]}).to_parquet(),
    ]:
        path.write_bytes(data)
        for decimal in None, "comma":
            table = read_table(path, experts="e", features="x", decimal=decimal)
            assert table.features["x"].tolist() == [1.234, 2.5]


def test_a_workbooks_escapes(path):
    path.write_bytes(workbook(a=[["e", "t"], ["1_x000D_", "a_x000D_\nb"]]))
    assert read_table(path, experts="e", text="t").text == ["a\nb"]
    write_table(pd.DataFrame({"e": [1], "t": ["a_x0041_"]}), book := path.with_suffix(".xlsx"))
    assert b"a_x005F_x0041_" in b"".join(map((z := zipfile.ZipFile(book)).read, z.namelist()))
    assert read_table(book, experts="e", text="t").text == ["a_x0041_"]


@pytest.mark.parametrize("colliding", [False, True])
def test_long_columns_are_numbered_as_pandas_does(monkeypatch, colliding):
    rng = np.random.default_rng(0)
    numbers = rng.integers(60_000, size=distinct.COMPILED_FROM)
    cells = ["é" * (number % 9) + str(number) if number % 50 else "" for number in numbers]
    if colliding:
        keys = distinct._keys
        monkeypatch.setattr(distinct, "_keys", lambda c: (keys(c)[0] >> 50 << 50, 99))
    whole = pa.array(cells)
    values, codes = distinct.distinct(pa.chunked_array([whole[:7], whole[:0], whole[7:]]))
    expected_codes, expected_values = pd.factorize(np.array(cells, object))
    assert values.to_pylist() == expected_values.tolist()
    assert_array_equal(codes, expected_codes)


@pytest.mark.parametrize("order", ["text label e", "label text e", "label e text"])
@pytest.mark.parametrize(
    "texts",
    [["well, yes, and no\nbye", "plain"], ["so, 1\n1,0,000 people,1,0", *["one\ntwo"] * 19]],
    ids=["commas", "one like a row among many"],
)
def test_texts_of_several_lines_are_read_as_pandas_saved_them(tmp_path, order, texts):
    frame = pd.DataFrame({"text": texts, "label": np.arange(len(texts)) % 2, "e": 1})
    frame[order.split()].to_csv(tmp_path / "posts.csv", index=False)
    assert list(read_table(tmp_path / "posts.csv", experts="e", text="text").text) == texts
