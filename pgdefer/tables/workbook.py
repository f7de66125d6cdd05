"""Excel workbooks."""

import io
import warnings
import zipfile
from collections.abc import Iterator, Set
from itertools import islice
from typing import Any

from ..core.checks import check_limit, fold
from .grid import (
    HEADER_WITHIN,
    MAX_BYTES,
    Grid,
    check_size,
    count_names,
    find_header,
    first_line,
    padded,
)
from .spelling import listed, quoted

MAX_ROWS = 2**20  # Excel's own limit.


def read_workbook(data: bytes, expected: Set[str], sheet: str | None) -> Grid:
    import openpyxl  # Slow to import, and most tables are not workbooks.

    try:
        unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
        check_limit(unpacked, MAX_BYTES, "bytes once unpacked")
        # openpyxl warns of styles and extensions that it skips, none of which hold values.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            page = _choose(book.worksheets, expected, sheet)
            rows = list(_rows(page))
    except ValueError:
        raise
    except Exception as error:  # A damaged workbook can fail in zipfile, zlib, XML or openpyxl.
        raise ValueError(
            f"this is not a readable xlsx workbook ({first_line(error)}): save it again"
        ) from None
    above, notes = find_header(rows, expected)
    if sheet is None and len(book.worksheets) > 1:
        notes.append(f"read only the sheet {quoted(page.title)} of {listed(book.sheetnames)}.")
    width = max(map(len, rows))
    header = rows[above] + [""] * (width - len(rows[above]))
    return Grid(header, padded(rows[above + 1 :], width), above + 1, notes)


def _choose(pages: list[Any], expected: Set[str], name: str | None) -> Any:
    """The named sheet, else the first visible one with an expected column, or with anything."""
    if name is not None:
        for page in pages:
            if fold(page.title) == fold(name):
                return page
        titles = listed(page.title for page in pages)
        raise ValueError(f"there is no sheet {quoted(name)}: give --sheet one of {titles}")

    def merit(page: Any) -> tuple[bool, ...]:
        cells = [cell for row in islice(_rows(page), HEADER_WITHIN) for cell in row]
        return page.sheet_state == "visible", count_names(cells, expected) > 0, any(cells)

    return max(pages, key=merit)


def _rows(page: Any) -> Iterator[list[str]]:
    page.reset_dimensions()  # Some programs record a wrong size, which would cut the table.
    width = 0
    for number, values in enumerate(page.values, 1):
        row = list(map(_text, values))
        while row and not row[-1]:
            row.pop()
        width = max(width, len(row))
        check_limit(number, MAX_ROWS, "rows in a sheet")
        check_size(number, width)
        yield row


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)
