"""Parquet files."""

import json

import numpy as np
import pyarrow as pa

from .grid import Grid, check_size, first_line


def read_parquet(data: bytes) -> Grid:
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        check_size(file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
        indexes = (table.schema.pandas_metadata or {}).get("index_columns", [])
    except (pa.ArrowException, OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise ValueError(
            f"this is not a readable Parquet file ({first_line(error)}): save it again"
        ) from None
    for index in indexes:  # pandas stores evenly spaced ids as a description, not as a column.
        if isinstance(index, dict) and index.get("name") not in (None, *table.column_names):
            ids = range(index["start"], index["stop"], index["step"])
            if len(ids) != len(table):
                raise ValueError(
                    f"its index {index['name']!r} does not fit its rows: save it again"
                )
            table = table.add_column(
                0, str(index["name"]), [np.arange(ids.start, ids.stop, ids.step)]
            )
    columns, damaged = table.columns, {}
    for place, column in enumerate(columns):
        try:
            column.validate(full=True)
        except pa.ArrowException as error:  # It matters only if the column is used.
            columns[place], damaged[place] = pa.nulls(len(table)), first_line(error)
    return Grid(table.column_names, columns, header_row=0, damaged=damaged)
