"""JSON Lines, JSON arrays of objects, and JSON keyed by item or by rater."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from ...core.checks import fold
from ..cells.spelling import RESHAPE, is_pattern, quoted
from .grid import Grid, Hints, Record, grid_of
from .label_studio import is_export, read_export

KEY = "key"
TWO_KEYS = ["outer", "inner", "value"]  # The columns of {outer: {inner: value}}.

_SPACE = re.compile(r"\s*")


def read_records(data: bytes, hints: Hints) -> Grid:
    """A row for each object. What is nested in one stays in its cell, until a path asks for it."""
    records = list(_values(data.decode()))
    if len(records) == 1 and isinstance(records[0], list):
        records = records[0]
    elif len(records) == 1 and records[0] and not is_export(records):
        return _of_document(records[0], hints)
    if not any(records):
        raise ValueError("the table is empty")
    if not _all(records, dict):
        raise ValueError(f"this JSON is not a list of objects: {RESHAPE}")
    return read_export(records) if is_export(records) else grid_of(records)


def _values(text: str) -> Iterator[Any]:
    decoder, place = json.JSONDecoder(strict=False), 0
    while (place := _SPACE.match(text, place).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, place = decoder.raw_decode(text, place)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {error.lineno} is not valid JSON ({error.msg})") from None
        except RecursionError:
            raise ValueError("this JSON is nested too deeply to be a table") from None
        yield value


def _of_document(document: Record, hints: Hints) -> Grid:
    """One object is a row, a set of columns, a table under keys, or a wrapper round a table."""
    values, keys = list(document.values()), set(map(fold, document))
    nested = _all(values, dict) or _all(values, list)
    if nested and len(set(map(len, values))) == 1 and keys & hints.fields and len(keys) > 1:
        columns = [dict(enumerate(v, 1)) if isinstance(v, list) else v for v in values]
        return _keyed(
            {i: dict(zip(document, (c.get(i) for c in columns), strict=True)) for i in columns[0]}
        )
    entered = any(re.split(r"[.\[]", name)[0] in keys - {name} for name in hints.expected)
    if entered or (not nested and _names_any(keys, hints.expected)):
        return grid_of([document])
    if _all(values, dict) and (_are_alike(values) or not any(_tables(document))):
        if _are_records(values, hints.fields):
            return _keyed(document)
        rows = ((a, b, value) for a, inner in document.items() for b, value in inner.items())
        return grid_of([dict(zip(TWO_KEYS, row, strict=True)) for row in rows], {"vote": "value"})
    if _all(values, list) and values[1:] and _are_alike([v[0] for v in values if v]):
        return _keyed({key: {"value": value} for key, value in document.items()})
    if not any(isinstance(value, list | dict) for value in values):
        return _keyed({key: {"label": value} for key, value in document.items()})
    path, records = max(_tables(document), key=lambda table: len(table[1]), default=("", []))
    if not records:
        return grid_of([document])
    found = read_export(records) if is_export(records) else grid_of(records)
    return replace(found, notes=[f"read the list under {quoted(path)}.", *found.notes])


def _keyed(records: dict[Any, Record]) -> Grid:
    own = {"id", "task"} & {fold(name) for record in records.values() for name in record}
    return grid_of([{KEY: key} | row for key, row in records.items()], {} if own else {"id": KEY})


def _are_alike(values: list[Any]) -> bool:
    """Whether these could be the rows of one table, as a table and its metadata could not."""
    objects = [value for value in values if isinstance(value, dict) and value]
    inner = [value for each in objects for value in each.values()]
    if not any(isinstance(value, list | dict) for value in inner) and len(objects) != 2:
        return True
    if _all(inner, dict) and len(set(map(frozenset, inner))) == 1 < len(inner):
        return True
    counts = Counter(key for each in objects for key in each)
    return len(objects) > 1 and 2 * sum(n for n in counts.values() if n > 1) >= counts.total()


def _are_records(objects: list[Record], fields: Collection[str]) -> bool:
    """Whether their keys name fields. If they name raters or items, all hold the same answers."""
    seen = defaultdict(set)
    for each in objects:
        for key, value in each.items():
            kind = type(value) if isinstance(value, float | list) else value
            seen[fold(key)].add(frozenset(value) if isinstance(value, dict) else kind)
    if any(re.split(r"[.\[]", name)[0] in seen or name in seen for name in fields):
        return True
    holders = Counter(value for values in seen.values() for value in values)
    lone = sum(all(holders[value] == 1 for value in values) for values in seen.values())
    return len(seen) <= min(max(map(len, objects)), 20 * lone)


def _tables(document: Record, prefix: str = "") -> Iterator[tuple[str, list[Record]]]:
    for key, value in document.items():
        if isinstance(value, dict):
            yield from _tables(value, f"{prefix}{key}.")
        elif isinstance(value, list) and _all(value, dict):
            yield prefix + key, value


def _names_any(keys: set[str], patterns: Collection[str]) -> bool:
    globs = [pattern for pattern in patterns if is_pattern(pattern)]
    return bool(keys & set(patterns)) or any(fnmatchcase(k, glob) for glob in globs for k in keys)


def _all(values: list[Any], kind: type) -> bool:
    return all(isinstance(value, kind) for value in values)
