"""From a file to a `Grid` of typed columns, whatever its format."""

import gzip
import io
import os
import re
import zlib

import pyarrow as pa

from ...core.checks import check_limit
from ...core.files import FilePath
from ..cells.spelling import plain_newlines, quoted
from . import grid
from .delimited import read_delimited
from .grid import Grid, Hints
from .parquet import read_parquet
from .records import read_records
from .workbook import read_workbook

__all__ = ["Grid", "Hints", "read_grid"]

_JSON = re.compile(rb'\s*(\[\s*)?\{\s*("(\\.|[^"\\])*"\s*:|\})|\s*\[\s*(\[\s*["\d]|\]\s*\Z)')
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password",
    b"ARROW1\0": "a Feather file",
    b"SQLite format 3\0": "an SQLite database",
    b"\xfd7zXZ\0": "compressed with xz",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"BZh91AY&SY": "compressed with bzip2",
}
_FIX = "save it as CSV, TSV, JSON Lines, xlsx or Parquet"


def read_grid(path: FilePath, hints: Hints) -> Grid:
    """The file's table. Formats are told apart by their content, as names often mislead."""
    check_limit(os.path.getsize(path), grid.MAX_BYTES, "bytes")
    with open(path, "rb") as file:
        data = file.read(grid.MAX_BYTES + 1)  # A pipe has no size until it is read.
    check_limit(len(data), grid.MAX_BYTES, "bytes")
    if data.startswith(b"\x1f\x8b"):
        data = _unpacked(data)
    if data.startswith(b"PK\3\4"):
        return read_workbook(data, hints)
    if hints.sheet is not None:
        raise ValueError("only an xlsx workbook has sheets: leave out --sheet")
    if data.startswith(b"PAR1\x15"):
        return read_parquet(data)
    for start, kind in _NOT_READ.items():
        if data.startswith(start):
            raise ValueError(f"this is {kind}, not a text table: {_FIX}")
    data, notes = _as_utf8(data, hints.encoding)
    if data.startswith(b"```"):  # Copied from a chat with its code fence.
        data = b"\n" + data.partition(b"\n")[2].rstrip().removesuffix(b"```")
    if hints.if_empty and len(data) < 9 and data.strip() in (b"", b"[]"):
        return Grid(
            list(hints.if_empty), [pa.array([], pa.string())] * len(hints.if_empty), header_row=0
        )
    found = read_records(data, hints) if _JSON.match(data) else read_delimited(data, hints)
    found.notes[:0] = notes
    return found


def _unpacked(data: bytes) -> bytes:
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(grid.MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(f"this gzip file is damaged ({error}): fetch it again") from None
    check_limit(len(data), grid.MAX_BYTES, "bytes once unpacked")
    return data


def _as_utf8(data: bytes, declared: str | None) -> tuple[bytes, list[str]]:
    if declared is None and data.isascii() and b"\r" not in data and b"\0" not in data:
        return data, []
    import chardet

    encoding = declared or chardet.detect(
        data, max_bytes=len(data), include_encodings=["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    )["encoding"] or "utf-8"  # fmt: skip
    try:
        text = data.decode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {quoted(encoding)} is unknown: try utf-8 or cp1251") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not text in {encoding}: name the file's encoding with --encoding, "
            f"or {_FIX}"
        ) from None
    if "\0" in text[: text.find("\n") + 2 or None]:  # Further down, one is part of some text.
        raise ValueError(
            f"this holds NUL bytes, so it is not a text table: {_FIX}, or name its encoding with "
            "--encoding"
        )
    sure = declared or encoding.lower().startswith("utf") or text.isascii()
    note = f"the text is not UTF-8; read it as {encoding.lower()}. --encoding names another."
    return plain_newlines(text).removeprefix("\ufeff").encode(), [] if sure else [note]
