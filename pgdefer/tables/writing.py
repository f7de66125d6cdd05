"""Writing results so that spreadsheets show them as they are."""

import gzip
import io
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..core.files import FilePath, replacing
from .cells.spelling import FORMULA_START, plain_newlines, quoted
from .formats.workbook import MAX_ROWS

_FORMULA = re.compile(rf"(?!-\d+(\.\d+)?\Z){FORMULA_START}")
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f-\x9f]")
# What XML cannot hold, though openpyxl writes some of it.
_NOT_XML = re.compile(r"[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LONGEST_CELL = 32_767
_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".parquet", "")


def check_table_path(path: FilePath | None) -> None:
    """Raise ValueError unless `write_table` can write the format that the name asks for."""
    if path is not None and _suffix(path) not in _SUFFIXES:
        raise ValueError(
            f"cannot write {path}: end its name with .csv, .tsv, .json, .jsonl, .xlsx or .parquet, "
            "and add .gz to compress it"
        )


def write_table(frame: pd.DataFrame, path: FilePath | None = None) -> None:
    """Write ``frame`` without its index, in the format that the suffix of ``path`` names.

    The file is replaced whole or not at all. With no path, CSV goes to standard output.
    """
    if path is None:
        _show(_delimited(frame, ","))
        return
    check_table_path(path)
    suffix = _suffix(path)
    if suffix == ".parquet":
        data = frame.to_parquet(index=False)
    elif suffix == ".xlsx":
        data = _workbook(frame, path)
    elif suffix in (".json", ".jsonl"):
        data = frame.to_json(
            orient="records", lines=suffix == ".jsonl", double_precision=15
        ).encode()
    else:
        text = _delimited(frame, "\t" if suffix == ".tsv" else ",")
        # Without a byte-order mark, Excel garbles whatever is not ASCII.
        data = text.encode("ascii" if text.isascii() else "utf-8-sig")
    with replacing(path) as file:
        file.write(gzip.compress(data, mtime=0) if str(path).lower().endswith(".gz") else data)


def _suffix(path: FilePath) -> str:
    return Path(str(path).lower().removesuffix(".gz")).suffix


def _show(text: str) -> None:
    """A screen gets escapes for what it cannot show. A pipe or a file gets the names, in UTF-8."""
    if sys.stdout.isatty():
        encoding = sys.stdout.encoding or "utf-8"
        text = _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
    elif text.isascii() or not hasattr(sys.stdout, "buffer"):
        sys.stdout.write(text)
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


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


def _workbook(frame: pd.DataFrame, path: FilePath) -> bytes:
    from openpyxl import Workbook

    if len(frame) >= MAX_ROWS:
        raise ValueError(f"{path}: {len(frame):,} rows do not fit in a sheet: write a .csv file")
    book, file = Workbook(), io.BytesIO()
    cells = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    for row, values in enumerate([list(map(str, frame.columns)), *cells], 1):
        for column, value in enumerate(values, 1):
            if isinstance(value, float) and np.isinf(value):
                value = str(value)
            if not isinstance(value, str):
                book.active.cell(row, column, value)
            elif _NOT_XML.search(value) or len(value) > _LONGEST_CELL:
                raise ValueError(
                    f"{path}: a workbook cannot hold {quoted(value)} in row {row}, as it has "
                    "control "
                    "characters or is too long: write a .csv file"
                )
            elif value:
                # Excel would read _x0041_ as A, and openpyxl takes =1+1 as a formula.
                text = re.sub(r"_(?=x[0-9A-Fa-f]{4}_)", "_x005F_", plain_newlines(value))
                book.active.cell(row, column, text).data_type = "s"
    book.save(file)
    return file.getvalue()
