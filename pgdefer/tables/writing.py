"""Writing results so that spreadsheets show them as they are."""

import re
import sys
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd

from ..core.files import FilePath, replacing
from .spelling import FORMULA_START, plain_newlines
from .workbook import MAX_ROWS

_FORMULA = re.compile(rf"(?!-\d+(\.\d+)?\Z){FORMULA_START}")
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")


def write_table(frame: pd.DataFrame, path: FilePath | None = None) -> None:
    """Write ``frame`` without its index: CSV, or TSV, xlsx or Parquet by the suffix of ``path``.

    The file is replaced whole or not at all. With no path, CSV goes to standard output.
    """
    if path is None:
        text = _delimited(frame, ",")
        if sys.stdout.isatty():
            text = _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
        sys.stdout.write(text)
        return
    suffix = Path(path).suffix.lower()
    with replacing(path) as file:
        if suffix == ".parquet":
            frame.to_parquet(file, index=False)
        elif suffix == ".xlsx":
            _write_workbook(frame, file, path)
        else:
            text = _delimited(frame, "\t" if suffix == ".tsv" else ",")
            # Without a byte-order mark, Excel garbles whatever is not ASCII.
            file.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))


def _delimited(frame: pd.DataFrame, delimiter: str) -> str:
    safe = frame.rename(columns=_as_text)
    for place, (_, column) in enumerate(frame.items()):
        if not pd.api.types.is_numeric_dtype(column):
            safe.isetitem(place, column.astype(object).map(_as_text))
    return safe.to_csv(sep=delimiter, index=False, lineterminator="\n")


def _as_text(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    value = plain_newlines(value)  # The csv module leaves a bare CR unquoted, ending the row.
    return "'" + value if _FORMULA.match(value) else value


def _write_workbook(frame: pd.DataFrame, file: BinaryIO, path: FilePath) -> None:
    from openpyxl.utils.exceptions import IllegalCharacterError

    if len(frame) >= MAX_ROWS:
        raise ValueError(f"{path}: {len(frame):,} rows do not fit in a sheet: write a .csv file")
    try:
        with pd.ExcelWriter(file, engine="openpyxl") as writer:
            frame.to_excel(writer, index=False)
            for row in writer.book.active:
                for cell in row:
                    if isinstance(cell.value, str):
                        cell.data_type = "s"  # openpyxl takes =1+1 as a formula, #N/A as an error.
    except IllegalCharacterError:
        raise ValueError(
            f"{path}: a workbook cannot hold this table's control characters: write a .csv file"
        ) from None
