"""A table's named columns, with each cell as a code into the distinct values.

Ten million votes have a handful of spellings, so everything later interprets values, not cells.
"""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core.checks import Flags, Indices, check_limit, fold
from ..core.files import FilePath
from .delimited import read_delimited
from .grid import MAX_BYTES, Grid
from .parquet import read_parquet
from .spelling import FORMULA_START, counted, listed, quoted
from .workbook import read_workbook

# What pandas calls an index that had no name.
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?|__index_level_\d+__)?")


@dataclass(frozen=True)
class Sheet:
    """``values[codes[c, r]]`` is the cell in column ``names[c]`` of the file's row ``rows[r]``."""

    source: str
    names: list[str]
    rows: Indices
    header_row: int
    values: pa.StringArray
    codes: np.ndarray
    delimiter: str | None
    notes: list[str]  # Shared with every part taken from the sheet.

    @cached_property
    def texts(self) -> list[str]:
        return self.values.to_pylist()

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            places.setdefault(fold(name), []).append(place)
        return places

    def find(self, *names: str) -> str | None:
        """The file's spelling of the first of these columns that it has."""
        found = (self._places.get(fold(name)) for name in names)
        return next((self.names[places[0]] for places in found if places), None)

    def require(self, name: str, fix: str) -> str:
        if (found := self.find(name)) is None:
            self.fail(f"there is no column {quoted(name)} among {listed(self.names)}: {fix}")
        return found

    def select(self, names: Sequence[str]) -> "Sheet":
        """These columns, with only the values that they hold, in order of appearance."""
        places = [self._places[fold(name)] for name in names]
        for name, alike in zip(names, places, strict=True):
            if len(alike) > 1:
                self.fail(f"{len(alike)} columns are named {quoted(name)}: rename all but one")
        codes, held = pd.factorize(self.codes[[alike[0] for alike in places]].ravel())
        codes = codes.reshape(len(names), self.rows.size)
        return replace(self, names=list(names), values=self.values.take(held), codes=codes)

    def keep(self, rows: Flags) -> "Sheet":
        if rows.all():
            return self
        return replace(self, rows=self.rows[rows], codes=self.codes[:, rows])

    def note(self, sentence: str) -> None:
        self.notes.append(f"{self.source}: {sentence}")

    def note_rows(self, rows: Flags, sentence: str) -> None:
        """If any row is marked, note the sentence with their number in place of ``{}``."""
        if rows.any():
            sentence = sentence.replace("{}", counted(rows.sum(), "row"), 1)
            self.note(f"{sentence} (first: row {self.rows[rows.argmax()]}).")

    def fail(self, problem: str) -> NoReturn:
        raise ValueError(f"{self.source}: {problem}")

    def locate(self, values: Flags) -> str:
        """The row, column and text of the first cell that holds one of the marked values."""
        cells = values[self.codes]
        row = cells.any(axis=0).argmax()
        column = cells[:, row].argmax()
        text = self.values[self.codes[column, row]].as_py()
        held = f"holds {quoted(text)}" if text else "is blank"
        return f"row {self.rows[row]}, column {quoted(self.names[column])} {held}"

    def refuse(self, values: Flags, problem: str) -> None:
        """Fail at the first cell that holds one of the marked values, if any is marked."""
        if values.any():
            self.fail(f"{self.locate(values)}, {problem}")

    def match(self, patterns: list[str], among: Sequence[str], option: str) -> list[str]:
        """The names that the patterns match. A pattern that is itself a name matches only that."""
        keys = list(map(fold, among))
        by_key = dict(zip(keys, among, strict=True))
        matched: list[str] = []
        for pattern in patterns:
            glob = fold(pattern)
            found = [glob] if glob in by_key else [key for key in keys if fnmatchcase(key, glob)]
            if not found:
                self.fail(
                    f"{option} {quoted(pattern)} matches none of {listed(among)}: give a name, "
                    "or a pattern with * in quotes"
                )
            matched += (by_key[key] for key in found)
        return list(dict.fromkeys(matched))


def read_sheet(
    path: FilePath, expected: Collection[str], notes: list[str], sheet: str | None = None
) -> Sheet:
    """Read a file whose header has some of the ``expected`` names, adding to ``notes``."""
    telling = set(map(fold, expected)) - {"0", "1"}  # Experts may be named so, but so are votes.
    try:
        grid = _read_grid(path, telling, sheet)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    width = len(grid.header)
    chunks = [pa.array(["", *grid.header], pa.string())]
    chunks += (chunk for column in grid.body.columns for chunk in column.chunks)
    values, codes = _encode(pa.chunked_array(chunks), unescape=grid.delimiter is not None)
    header, codes = codes[1 : width + 1], codes[width + 1 :].reshape(width, len(grid.body))
    names = values.take(header).to_pylist()
    rows = grid.header_row + 1 + np.arange(len(grid.body))
    whole = Sheet(str(path), names, rows, grid.header_row, values, codes, grid.delimiter, notes)
    for sentence in grid.notes:
        whole.note(sentence)
    return _tidy(whole, header)


def _read_grid(path: FilePath, expected: set[str], sheet: str | None) -> Grid:
    check_limit(os.path.getsize(path), MAX_BYTES, "bytes")
    with open(path, "rb") as file:
        data = file.read(MAX_BYTES + 1)  # A pipe has no size until it is read.
    check_limit(len(data), MAX_BYTES, "bytes")
    if data.startswith(b"PK\3\4"):
        return read_workbook(data, expected, sheet)
    if sheet is not None:
        raise ValueError("only an xlsx workbook has sheets: leave out --sheet")
    return read_parquet(data) if data.startswith(b"PAR1\x15") else read_delimited(data, expected)


def _encode(cells: pa.ChunkedArray, unescape: bool) -> tuple[pa.StringArray, np.ndarray]:
    """The distinct values once trimmed, in order of appearance, and each cell's code."""
    raw = cells.dictionary_encode().combine_chunks()
    values = pc.utf8_trim_whitespace(pc.utf8_trim(raw.dictionary, "\ufeff\u200b"))
    if unescape:
        values = pc.replace_substring_regex(values, f"^'({FORMULA_START})", r"\1")
    clean = values.dictionary_encode()
    return clean.dictionary, clean.indices.to_numpy()[raw.indices.to_numpy()]


def _tidy(sheet: Sheet, header: np.ndarray) -> Sheet:
    """Without unnamed columns, empty rows and copies of the header. Code 0 is the blank."""
    named = np.array([not _UNNAMED.fullmatch(name) for name in sheet.names], bool)
    if not named.all():
        if (used := np.flatnonzero(~named)[sheet.codes[~named].any(axis=1)]).size:
            sheet.note(
                f"ignored {counted(used.size, 'unnamed column')} (first: column {used[0] + 1})."
            )
        names = [name for name, keep in zip(sheet.names, named, strict=True) if keep]
        sheet = replace(sheet, names=names, codes=sheet.codes[named])
    empty = sheet.codes.max(axis=0, initial=0) == 0
    # Experts may be named 0 and 1, so a row of votes can equal a header that has no words.
    has_words = any(character.isalpha() for name in sheet.names for character in name)
    copies = (sheet.codes == header[named, None]).all(axis=0) & has_words
    if (empty | copies).all():
        sheet.fail(f"there are no rows under the header {listed(sheet.names)}")
    sheet.note_rows(empty, "skipped {} with nothing to read")
    sheet.note_rows(copies, "skipped {} repeating the header")
    return sheet.keep(~(empty | copies))
