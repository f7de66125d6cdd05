"""CSV and its relatives. Arrow's parser reads every cell, the header's included."""

import io
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..cells.spelling import counted, quoted
from .grid import HEADER_WITHIN, Grid, Hints, check_names, check_size, count_names, find_header
from .quotes import check_closed, check_swallowed

_BLOCK = 2**23  # No row may be longer.


def read_delimited(data: bytes, hints: Hints) -> Grid:
    """``data`` is UTF-8, with plain line endings."""
    if not data.endswith(b"\n"):
        data += b"\n"  # So that a quote left open takes in a line ending, and is seen.
    lines = list(islice(io.BytesIO(data), HEADER_WITHIN))
    delimiter = _delimiter(lines, hints)
    quoting = hints.quotes != "text" and b'"' in data
    top, widths = _parse(b"".join(lines), delimiter, quoting, 1)
    rows = list(zip(*(column.to_pylist() for column in top.columns), strict=True))
    above, notes = find_header(rows, hints.expected)
    width = int(widths[above])
    parts = np.array_split(np.frombuffer(data, np.uint8), 1 + len(data) // 2**18)
    all_lines = sum(np.count_nonzero(part == ord("\n")) for part in parts)
    check_size(int(all_lines), width)
    if hints.names is None:
        header, header_row = list(rows[above][:width]), above + 1
    else:
        header, header_row, notes = check_names(hints.names, width), 0, []
    n_lines = sum(1 + "".join(row).count("\n") for row in rows[:header_row])
    if quoting:
        check_closed(data, top.slice(0, header_row), 1)
    start = sum(map(len, lines[:n_lines]))
    # Rows of the commonest width are read fastest, and MTurk's are all shorter than its header.
    usual = mode(widths[above:].tolist())
    body, widths = _parse(memoryview(data)[start:], delimiter, quoting, usual)
    for place in range(body.num_columns, width):
        body = body.append_column(str(place), pa.repeat("", len(body)))
    if quoting:
        # If each row is one line, only the last can have been left open.
        sound = max(len(body) - 1, 0) if len(body) == all_lines - n_lines else 0
        check_closed(data, body.slice(sound), header_row + 1 + sound)
        if hints.quotes is None and not sound:
            check_swallowed(body.columns[:width], delimiter, header_row + 1)
    notes += _check_widths(body, widths, width, header_row + 1)
    may_nest = b"[" in data or b"{" in data
    return Grid(header, body.columns[:width], header_row, notes, delimiter, may_nest=may_nest)


def _delimiter(lines: list[bytes], hints: Hints) -> str:
    """The separator that brings out the expected columns.

    Sniffers go by the body, where commas and semicolons in text and ids mislead them.
    """
    texts = [line.decode().replace('"', "") for line in lines]

    def merit(delimiter: str) -> tuple[int, ...]:
        rows = [line.split(delimiter) for line in texts]
        if hints.names is not None:
            return sum(len(row) == len(hints.names) for row in rows), delimiter != " " and len(
                rows[0]
            )
        index, _ = find_header(rows, hints.expected)
        found = count_names(rows[index], hints.expected)
        return found, -index if found else 0, len(rows[index])

    return max(",;\t|" if hints.names is None else ",;\t| ", key=merit)


def _parse(
    data: bytes | memoryview, delimiter: str, quoting: bool, width: int
) -> tuple[pa.Table, np.ndarray]:
    """The rows, filled with blanks to one width of at least ``width``, and their own widths."""
    odd: list[pyarrow.csv.InvalidRow] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    def parse(text: bytes | memoryview, width: int, ragged: bool = False) -> pa.Table:
        names = list(map(str, range(width)))
        if not len(text):
            return pa.table([pa.array([], pa.string())] * width, names)
        return pyarrow.csv.read_csv(
            pa.BufferReader(text),
            # Arrow numbers the rows that it sets aside only when it works alone.
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK, use_threads=not ragged),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                quote_char='"' if quoting else False,
                newlines_in_values=quoting,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside if ragged else None,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )

    try:
        regular = parse(data, width)
    except pa.ArrowInvalid:
        try:
            regular = parse(data, width, ragged=True)
        except pa.ArrowInvalid:
            raise ValueError(
                f"a row is longer than {_BLOCK:,} bytes, or a quotation mark never closes"
            ) from None
    if not odd:
        return regular, np.broadcast_to(width, len(regular))
    places = np.array([row.number - 1 for row in odd])
    widths = np.full(len(regular) + len(odd), width)
    widths[places] = [row.actual_columns for row in odd]
    most = max(int(widths.max()), width)
    check_size(widths.size, most)
    texts = [row.text + delimiter * (most - row.actual_columns) + "\n" for row in odd]
    try:
        filled = parse("".join(texts).encode(), most)
    except pa.ArrowInvalid:  # The last row ends inside a quote, which took in the filling.
        texts[-1] = odd[-1].text + '\n\n"' + delimiter * (most - odd[-1].actual_columns)
        filled = parse("".join(texts).encode(), most)
    both = pa.concat_tables([regular, filled], promote_options="default")
    order = np.argsort(np.concatenate([np.flatnonzero(widths == width), places]))
    return pa.table([c.fill_null("") for c in both.take(order).columns], both.column_names), widths


def _check_widths(body: pa.Table, widths: np.ndarray, width: int, first_row: int) -> list[str]:
    def joined(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(pc.binary_join_element_wise(*columns, ""))

    if body.num_columns > width and len(body):
        extra = joined(body.columns[width:])
        if (row := pc.index(pc.not_equal(extra, ""), True).as_py()) >= 0:
            raise ValueError(
                f"row {first_row + row} has {widths[row]} cells but the header has {width}, which "
                f"leaves {quoted(extra[row].as_py())} over: name every column, and quote cells "
                "that hold the separator"
            )
    if (short := np.flatnonzero(widths < width)).size:
        short = short[pc.not_equal(joined(body.take(short).columns), "").to_numpy()]
    if not short.size:
        return []
    return [
        f"filled {counted(short.size, 'short row')} with blanks (first: row "
        f"{first_row + short[0]})."
    ]
