"""A file's cells as text, from its header down, whatever its format."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass, field

import pyarrow as pa

from ..core.checks import check_limit, fold
from .spelling import counted

MAX_BYTES = 2**30
MAX_CELLS = 3 * 10**8
MAX_COLUMNS = 10**5
HEADER_WITHIN = 50


@dataclass(frozen=True)
class Grid:
    header: list[str]
    body: pa.Table
    header_row: int  # As a spreadsheet numbers it; 0 where the header is not a row.
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None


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
    header = next((index for index in full if count_names(rows[index], expected)), full[0])
    above = sum(map(bool, filled[:header]))
    note = f"took row {header + 1} as the header and skipped {counted(above, 'row')} above it."
    return header, [note] if above else []


def padded(rows: Sequence[Sequence[str]], width: int) -> pa.Table:
    """The rows as a table, each cut or filled with blanks to this width."""
    check_size(len(rows), width)
    columns = [
        pa.array([row[index] if index < len(row) else "" for row in rows], pa.string())
        for index in range(width)
    ]
    return pa.table(columns, names=list(map(str, range(width))))


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:200]
