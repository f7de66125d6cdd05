"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator, Set
from itertools import islice, zip_longest
from typing import Any

from ...core.checks import check_limit, fold
from ..cells.spelling import listed, plain_newlines, quoted
from . import grid
from .grid import (
    HEADER_WITHIN,
    Grid,
    Hints,
    check_names,
    check_size,
    column_of,
    count_names,
    find_header,
    first_line,
)

MAX_ROWS = 2**20  # Excel's own limit.


def read_workbook(data: bytes, hints: Hints) -> Grid:
    import openpyxl  # Slow to import, and most tables are not workbooks.

    # It warns of styles and extensions that it skips, none of which hold values. A filter that
    # was put back afterwards could undo another thread's.
    warnings.filterwarnings("ignore", category=UserWarning, module=r"openpyxl\.")
    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        check_limit(unpacked, grid.MAX_BYTES, "bytes once unpacked")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        page = _choose(book.worksheets, hints.expected, hints.sheet)
        rows = list(_rows(page))
    except ValueError:
        raise
    except Exception as error:  # A damaged workbook can fail in zipfile, zlib, XML or openpyxl.
        raise ValueError(
            f"this is not a readable xlsx workbook ({first_line(error)}): save it again, or "
            "unpack it if it is a zip archive"
        ) from None
    top = list(map(_texts, rows[:HEADER_WITHIN]))
    above, notes = find_header(top, hints.expected)
    width = max(map(len, rows))
    if hints.names is None:
        header, header_row = top[above] + [""] * (width - len(top[above])), above + 1
    else:
        header, header_row, notes = check_names(hints.names, width), 0, []
    if hints.sheet is None and len(book.worksheets) > 1:
        notes.append(f"read only the sheet {quoted(page.title)} of {listed(book.sheetnames)}.")
    columns = [column_of(cells[1:]) for cells in zip_longest(header, *rows[header_row:])]
    return Grid(header, columns, header_row, notes)


def _choose(pages: list[Any], expected: Set[str], name: str | None) -> Any:
    """The named sheet, else the first visible one with an expected column, or with anything."""
    if name is not None:
        for page in pages:
            if fold(page.title) == fold(name):
                return page
        titles = listed(page.title for page in pages)
        raise ValueError(f"there is no sheet {quoted(name)}: give --sheet one of {titles}")

    def merit(page: Any) -> tuple[bool, ...]:
        cells = [cell for row in islice(_rows(page), HEADER_WITHIN) for cell in _texts(row)]
        return page.sheet_state == "visible", count_names(cells, expected) > 0, any(cells)

    return max(pages, key=merit)


def _rows(page: Any) -> Iterator[list[Any]]:
    page.reset_dimensions()  # Some programs record a wrong size, which would cut the table.
    width = 0
    for number, values in enumerate(page.values, 1):
        row = [_unescaped(v) if isinstance(v, str) else v for v in values]
        while row and row[-1] in (None, ""):
            row.pop()
        width = max(width, len(row))
        check_limit(number, MAX_ROWS, "rows in a sheet")
        check_size(number, width)
        yield row


def _unescaped(text: str) -> str:
    """Only line endings and underscores. Many writers leave an id such as tile_x1020_ as it is."""
    return plain_newlines(re.sub(r"_x(000[AD]|005F)_", lambda code: chr(int(code[1], 16)), text))


def _texts(row: list[Any]) -> list[str]:
    return ["" if cell is None else str(cell) for cell in row]
