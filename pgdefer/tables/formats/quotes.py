"""Quotation marks that join rows which were meant to stay apart.

A stray mark can lose rows only by making a cell that spans lines, so only such cells are examined.
"""

import re
from collections.abc import Iterator
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from ..spelling import counted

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
    """Refuse a cell whose further lines all look like rows of the table."""

    @cache
    def shapes(index: int) -> set[str]:
        return set(map(_shape, columns[index].slice(0, 1000).unique().to_pylist()))

    def looks_like_a_row(line: str, own: int, closes: bool) -> bool:
        """The line that closes the quote stops at the cell's ``own`` column."""
        cells, after = line.split(delimiter), 0 if closes else len(columns) - 1 - own
        others = [
            *enumerate(cells[:own]),
            *((-i, cell) for i, cell in enumerate(cells[::-1][:after], 1)),
        ]
        fitting = sum(_shape(cell) in shapes(index) for index, cell in others)
        return len(cells) > own + after and 2 * fitting >= len(others)

    for own, column in enumerate(columns if len(columns) > 1 else []):
        for row, cell in _tall(column):
            first, *rest = cell.split("\n")
            if (
                first.count(delimiter) >= len(columns) - 1 - own
                and looks_like_a_row(rest[-1], own, closes=True)
                and all(looks_like_a_row(line, own, False) for line in rest[:-1] if line)
            ):
                raise ValueError(
                    f"row {first_row + row} has a quotation mark that takes in the next "
                    f"{counted(len(rest), 'line')}, which look like rows: {_AS_TEXT}, or "
                    "--quotes csv if this really is one cell"
                )


def _tall(column: pa.ChunkedArray) -> Iterator[tuple[int, str]]:
    rows = pc.indices_nonzero(pc.match_substring(column, "\n"))
    return zip(rows.to_pylist(), column.take(rows).to_pylist(), strict=True)


def _shape(cell: str) -> str:
    """The cell with its numbers made alike, so that an id resembles the others."""
    return re.sub(r"\d+", "0", cell)
