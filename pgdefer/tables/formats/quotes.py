"""Quotation marks that join rows which were meant to stay apart.

A stray mark can lose rows only by making a cell that spans lines, so only such cells are examined.
"""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..cells.spelling import counted

_AS_TEXT = "give --quotes text if the file's quotation marks are all part of the text"


def check_closed(data: bytes, table: pa.Table, first_row: int) -> None:
    """Refuse a cell of several lines unless the file holds it quoted by the rules.

    The parser forgives a mark that closes too early or never, and the cell then differs.
    """
    cells = sorted((row, c, cell) for c, column in enumerate(table) for row, cell in _tall(column))
    place = 0
    for row, _, cell in cells:
        written = b'"%b"' % cell.replace('"', '""').encode()
        if (place := data.find(written, place)) < 0:
            raise ValueError(
                f"row {first_row + row} has a quotation mark that does not close at the end of its "
                f'cell: put the cell in quotes and double each " inside it, or {_AS_TEXT}. If this '
                "is the last row, the file may have been cut off"
            )
        place += len(written)


def check_swallowed(columns: list[pa.ChunkedArray], delimiter: str, first_row: int) -> None:
    """Refuse a cell whose further lines all look like rows of the table.

    Unless nine in ten of the tall cells do not: the file was then quoted by the rules, and among
    many texts a few resemble rows by chance.
    """
    if len(columns) < 2:
        return

    @cache
    def shapes(index: int) -> set[str]:
        return set(map(_shape, columns[index].slice(0, 1000).unique().to_pylist()))

    def looks_like_a_row(line: str, own: int) -> bool:
        """Judged by the cells before and after the ``own`` column."""
        cells, after = line.split(delimiter), len(columns) - 1 - own
        others = [
            *enumerate(cells[:own]),
            *((-i, cell) for i, cell in enumerate(cells[::-1][:after], 1)),
        ]
        fitting = sum(_shape(cell) in shapes(index) for index, cell in others)
        return len(cells) > own + after and 2 * fitting >= len(others)

    def swallows(cell: str, own: int) -> bool:
        first, *rest = cell.split("\n")
        # The last line would be the start of a row, and the first the end of one.
        whole = [rest[-1] + first, *filter(None, rest[:-1])]
        return (
            first.count(delimiter) >= len(columns) - 1 - own
            and rest[-1].count(delimiter) >= own
            and all(looks_like_a_row(line, own) for line in whole)
        )

    tall = [(row, own, cell) for own, column in enumerate(columns) for row, cell in _tall(column)]
    suspects = [(row, cell.count("\n")) for row, own, cell in tall if swallows(cell, own)]
    if 10 * len(suspects) > len(tall):
        row, n_lines = min(suspects)
        raise ValueError(
            f"row {first_row + row} has a quotation mark that takes in the next "
            f"{counted(n_lines, 'line')}, which look like rows: {_AS_TEXT}, or "
            "--quotes csv if this really is one cell"
        )


def _tall(column: pa.ChunkedArray) -> Iterator[tuple[int, str]]:
    # Before pyarrow 27, indices_nonzero crashes on a column with no chunks.
    rows = np.flatnonzero(pc.match_substring(column, "\n").to_numpy())
    return zip(rows.tolist(), column.take(rows).to_pylist(), strict=True)


def _shape(cell: str) -> str:
    """The cell with its numbers made alike, so that an id resembles the others."""
    return re.sub(r"\d+", "0", cell)
