"""A file's columns, from its header down, whatever its format."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ...core.checks import check_limit, fold
from ..cells.nested import as_cell
from ..cells.spelling import counted

MAX_BYTES = 2**30
MAX_CELLS = 3 * 10**8
MAX_COLUMNS = 10**5
HEADER_WITHIN = 50
NO_ANSWER = "(no answer)"  # Stands for the column of votes where there is none.

Record = dict[str, Any]


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file. ``expected`` holds folded names of columns.

    ``fields`` are those of them that are no expert's.
    """

    expected: Set[str] = frozenset()
    fields: Set[str] = frozenset()
    names: Sequence[str] | None = None
    sheet: str | None = None
    encoding: str | None = None
    quotes: str | None = None
    if_empty: Sequence[str] | None = None  # The header of a file that may have no rows, or nothing.


@dataclass(frozen=True)
class Grid:
    header: list[str]
    columns: list[Any]  # Arrow arrays of equal length, typed as the file types them.
    header_row: int  # As a spreadsheet numbers it; 0 where the header is not a row.
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None
    roles: dict[str, str] = field(default_factory=dict)  # Columns whose role the format fixes.
    questions: list[str] = field(default_factory=list)  # Columns of votes, of which one is read.
    may_nest: bool = True  # False if no cell can hold a list or an object.
    is_json: bool = False
    damaged: dict[int, str] = field(default_factory=dict)  # Why these columns cannot be read.

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0


def check_size(n_rows: int, n_columns: int) -> None:
    check_limit(n_columns, MAX_COLUMNS, "columns")
    check_limit(n_rows * n_columns, MAX_CELLS, "cells")


def count_names(row: Iterable[str], expected: Set[str]) -> int:
    """How many of the ``expected`` names, which are folded, the row holds."""
    return len(set(map(fold, row)) & expected)


def find_header(rows: Sequence[Sequence[str]], expected: Set[str]) -> tuple[int, list[str]]:
    """The header's index among the first rows, and a note on what stands above it.

    A title fills few cells. Of the fuller rows, the header is the first with an expected name.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[:HEADER_WITHIN]]
    if not any(filled):
        raise ValueError(f"the table is empty, or starts below row {HEADER_WITHIN}")
    half = max(filled) / 2
    full = [index for index, count in enumerate(filled) if count > half]
    named = (index for index in full if _heads(rows, index, expected))
    header = next(named, full[0])
    above = sum(map(bool, filled[:header]))
    note = f"took row {header + 1} as the header and skipped {counted(above, 'row')} above it."
    return header, [note] if above else []


def _heads(rows: Sequence[Sequence[str]], index: int, expected: Set[str]) -> bool:
    """A row of votes may hold an expert's name too, but its cells recur in their columns."""
    row = rows[index]
    if not count_names(row, expected):
        return False
    others = [other for other in rows[:HEADER_WITHIN] if other != row]
    filled = [(place, cell) for place, cell in enumerate(row) if cell]
    fresh = [cell for p, cell in filled if not any(cell in other[p : p + 1] for other in others)]
    return 2 * len(fresh) >= len(filled) and count_names(fresh, expected) > 0


def check_names(names: Sequence[str], width: int) -> list[str]:
    """The names given for a file with no header, which must be one for each column."""
    if len(names) != width:
        raise ValueError(
            f"it has {counted(width, 'column')}, but {len(names)} names were given for them"
        )
    return list(names)


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Python's values as a column. Floats stay numbers, so no decimal mark can change them."""
    cells = list(map(as_cell, cells))
    texts = [None if cell is None else str(cell) for cell in cells if not isinstance(cell, float)]
    try:
        strings = pa.array(texts, pa.string())
    except UnicodeEncodeError:  # JSON can hold half of an emoji, as in a text that was cut short.
        strings = pa.array([t and t.encode(errors="backslashreplace") for t in texts], pa.string())
    if len(texts) == len(cells):
        return strings
    kinds = [isinstance(cell, float) for cell in cells]
    counters = iter(range(len(cells))), iter(range(len(cells)))
    return pa.UnionArray.from_dense(
        pa.array(map(int, kinds), pa.int8()),
        pa.array([next(counters[kind]) for kind in kinds], pa.int32()),
        [strings, pa.array(c for c in cells if isinstance(c, float))],
    )


def grid_of(rows: list[Record], roles: dict[str, str] | None = None) -> Grid:
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_size(len(rows), len(names))
    columns = [column_of([row.get(name) for row in rows]) for name in names]
    return Grid(names, columns, header_row=0, roles=roles or {}, is_json=True)


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
