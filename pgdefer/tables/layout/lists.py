"""Cells that list several votes, the probability of each class, or a vector."""

from collections.abc import Collection
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pyarrow.compute as pc

from ...core.checks import Indices
from ..cells.encoding import Encoded, encode
from ..cells.nested import opened
from ..cells.spelling import is_pattern, matching, quoted
from ..formats.grid import column_of
from ..labels.probabilities import add_up
from .paths import unrolled
from .rejected import status_columns
from .sheet import Page, Sheet


def spread_probabilities(page: Page, names: Collection[str]) -> Page:
    """Cells that hold a probability for each class become a column per class, such as p.cat."""
    if not page.grid.may_nest:
        return page
    titles = list(page.titles.values())
    patterns = [name for name in names if is_pattern(name)]
    found = [*names, *(name for pattern in patterns for name in matching(pattern, titles))]
    for name in dict.fromkeys(map(page.find, found)):
        if name is None or not page.is_nested(name):
            continue
        cells = page.column(name)
        values = list(map(opened, cells.values.to_pylist()))
        tables = [dict(enumerate(v)) if isinstance(v, list) else v for v in values]
        shares = {
            code: table for code, table in enumerate(tables) if isinstance(table, dict) and table
        }
        if not _are_probabilities(shares.values()):
            continue
        parts = {
            f"{name}.{part}": _recoded(
                cells, [shares.get(c, {}).get(part) for c in range(len(values))]
            )
            for part in dict.fromkeys(part for table in shares.values() for part in table)
        }
        rest = [None if isinstance(value, list | dict) else value for value in values]
        page = page.with_columns({name: _recoded(cells, rest), **parts})
        page = replace(page, parts=page.parts | {name: list(parts)})
    return page


def split_votes(sheet: Sheet, worker: str | None, vote: str) -> Sheet:
    """A row for each item, where a row lists its workers and their votes, or only the votes."""
    beside = [name for name in (worker, *status_columns(sheet, vote)) if name]
    return replace(sheet, pages=[_split(page, worker, vote, beside) for page in sheet.pages])


def lists_votes(page: Page, worker: str | None, vote: str) -> bool:
    """Text is cut at its commas only where the workers' is too, and not as in 'Doe, Jane'."""
    if page.is_nested(worker or vote):
        cells = page.column(worker or vote).values.to_pylist()
        return any(isinstance(value, list) for value in map(opened, cells))
    if worker is None or not all(
        pc.any(pc.match_substring(page.column(name).values, ",")).as_py() for name in (vote, worker)
    ):
        return False
    (names, codes), sizes = _items(page, worker), _lengths(*_items(page, vote))
    own = _lengths(names, codes)
    # Where there are only ever two, the votes may be 0,25 and the like.
    return bool(np.mean((own == sizes)[own > 1]) > 0.9) and (own.max() > 2 or not _spaced(names))


def read_vectors(sheet: Sheet, name: str) -> np.ndarray | None:
    """Each row's array of floats, or None where it is blank, if the column holds vectors."""
    if not sheet.is_nested(name):
        return None
    cells = np.concatenate([_arrays(page, name) for page in sheet.pages])
    vectors, size = np.full(len(cells), None), None
    for row, cell in enumerate(cells):
        if isinstance(cell, np.ndarray) and cell.dtype.kind in "iuf" and cell.size:
            vectors[row], size = cell.astype(float, copy=False), size or cell.size
    for row, cell in enumerate(cells):
        is_cut = isinstance(cell, str) and cell.startswith("[") and " ... " in cell
        is_sound = vectors[row] is not None and cell.size == size and np.isfinite(cell).all()
        if is_cut or (size and cell is not None and np.size(cell) and not is_sound):
            file, number = sheet.where(row)
            raise ValueError(
                f"{file}: row {number}, column {quoted(name)} is not a whole vector"
                + f" of {size} numbers, as the first is" * bool(size)
                + ": correct it or leave it blank"
            )
    return vectors if size else None


def _arrays(page: Page, name: str) -> np.ndarray:
    if (column := page.numeric_lists(name)) is not None:  # Millions of numbers, best not as text.
        return column.to_numpy(zero_copy_only=False)[page.rows]
    cells = page.column(name)
    found = np.full(len(cells.values), None)
    for code, value in enumerate(map(opened, cells.values.to_pylist())):
        is_vector = isinstance(value, list) and all(isinstance(item, Real) for item in value)
        found[code] = np.array(value, float) if is_vector else str(value) or None
    return found[cells.codes]


def _are_probabilities(tables: Collection[dict[Any, Any]]) -> bool:
    numbers = [[n for n in table.values() if n is not None] for table in tables]
    if not all(isinstance(n, Real) and 0 <= float(n) <= 1 for own in numbers for n in own):
        return False
    whole = sum(add_up(sum(own), len(own)) for own in numbers)
    return 2 * whole > len(numbers) and any(0 < n < 1 for own in numbers for n in own)


def _spaced(names: list[list[str]]) -> bool:
    return all(own[1].startswith(" ") for own in names if own[1:])


def _split(page: Page, worker: str | None, vote: str, beside: list[str]) -> Page:
    if not lists_votes(page, worker, vote):
        return page
    items = {name: _items(page, name, commas=worker is not None) for name in (vote, *beside)}
    lengths = {name: _lengths(*each) for name, each in items.items()}
    for name in beside:
        if (uneven := (lengths[name] != lengths[vote]) & (lengths[name] > 0)).any():
            bad = int(uneven.argmax())
            raise ValueError(
                f"{page.source}: row {page.number(bad)} lists {lengths[name][bad]} in "
                f"{quoted(name)} but {lengths[vote][bad]} in {quoted(vote)}, so they cannot be "
                "paired: correct one of them"
            )
    row, within = unrolled(lengths[vote].clip(1))  # A case with no votes keeps its row.
    columns = {}
    for name, (lists, codes) in items.items():
        found = encode(column_of([*(item for own in lists for item in own), None]))
        places = np.cumsum([0, *map(len, lists)])[codes[row]] + within
        columns[name] = found._replace(codes=found.codes[np.where(lengths[name][row], places, -1)])
    return page.take(row).with_columns(columns)


def _items(page: Page, name: str, commas: bool = True) -> tuple[list[list[Any]], Indices]:
    """The items of each distinct value, and each row's value."""
    values, _, codes = page.column(name)
    cut = commas and not page.is_nested(name)
    cells = (text.split(",") if cut and text else opened(text) for text in values.to_pylist())
    return [cell if isinstance(cell, list) else [cell] * (cell != "") for cell in cells], codes


def _lengths(lists: list[list[Any]], codes: Indices) -> Indices:
    return np.array(list(map(len, lists)))[codes]


def _recoded(cells: Encoded, values: list[Any]) -> Encoded:
    found = encode(column_of(values))
    return found._replace(codes=found.codes[cells.codes])
