"""JSON Lines, and JSON arrays of objects."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..cells.spelling import RESHAPE
from .grid import Grid, check_size, column_of
from .label_studio import is_export, rows_of_export

_SPACE = re.compile(r"\s*")


def read_records(data: bytes) -> Grid:
    """A row for each object. An object inside one gives columns named ``outer.inner``."""
    records = list(_values(data.decode()))
    if len(records) == 1 and isinstance(records[0], list):
        records = records[0]
    if not records:
        raise ValueError("the table is empty")
    roles: dict[str, str] = {}
    if not all(isinstance(record, dict) for record in records) or _is_one_document(records):
        raise ValueError(f"this JSON is not a list of objects: {RESHAPE}")
    if is_export(records):
        records, roles = rows_of_export(records)
    rows = [dict(_flat(record)) for record in records]
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_size(len(rows), len(names))
    columns = [column_of([row.get(name) for row in rows]) for name in names]
    return Grid(names, columns, header_row=0, roles=roles)


def _values(text: str) -> Iterator[Any]:
    decoder, place = json.JSONDecoder(), 0
    while (place := _SPACE.match(text, place).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, place = decoder.raw_decode(text, place)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
        except RecursionError:
            raise ValueError("this JSON is nested too deeply to be a table") from None
        yield value


def _is_one_document(records: list[dict[str, Any]]) -> bool:
    """Such as an object keyed by task or by column, which would pass for one very wide row."""
    nested = all(isinstance(value, dict | list) for value in records[0].values())
    return len(records) == 1 and nested and not is_export(records)


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value[0] if isinstance(value, list) and len(value) == 1 else value
