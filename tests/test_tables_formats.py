"""Files as people save them, damaged files, and the files that we write."""

import contextlib
import csv
import io
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pgdefer.tables import read_availability, read_roster, read_table, write_table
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


@settings(max_examples=200)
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
