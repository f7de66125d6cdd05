"""Columns of workers, groups, features and weights."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ...core.checks import Floats, Indices, fold
from ..cells.cells import Cells
from ..cells.numbers import parse
from ..cells.spelling import counted, find_names, key, quoted, whole
from ..options import Options

NO_GROUP = "(blank)"

_MARKS = {"point": ".", "comma": ","}


def read_workers(column: Cells, known: Sequence[str]) -> tuple[Indices, list[str]]:
    """Each row's index into the workers, who are spelled as in ``known`` if they are there."""
    spelled = respell(column.texts, known)
    exact = set(known)
    return _merge(column, [(text,) if text in exact else key(text) for text in spelled], spelled)


def respell(names: list[str], known: Sequence[str]) -> list[str]:
    places = find_names(names, known)
    return [name if place < 0 else known[place] for name, place in zip(names, places, strict=True)]


def read_groups(columns: list[Cells]) -> np.ndarray:
    """Each case's group, or the intersection of its groups."""
    groups = None
    for column in columns:
        if blank := column.counts[column.blank].sum():
            column.source.note(
                f"put {counted(blank, 'case')} with no {quoted(column.names[0])} in the group "
                f"{NO_GROUP}."
            )
        spelled = [whole(text) or NO_GROUP for text in column.texts]
        codes, names = _merge(column, list(map(fold, spelled)), spelled)
        own = np.array(names, object)[codes]
        groups = own if groups is None else groups + " & " + own
    return np.asarray(groups)


def read_units(column: Cells) -> Indices:
    """A code that the cases with one value share. A case with none is a unit by itself."""
    units, names = _merge(column, list(map(key, column.texts)), column.texts)
    alone = column.missing[column.codes[0]]
    return pd.factorize(np.where(alone, len(names) + np.arange(units.size), units))[0]


def read_chances(column: Cells, options: Options) -> Floats:
    numbers = read_numbers(column, options.decimal)
    column.refuse((numbers < 0) | (numbers > 1), "but a chance must be from 0 to 1, or blank")
    return numbers[column.codes[0]]


def read_weights(column: Cells, options: Options) -> Floats:
    numbers = read_numbers(column, options.decimal)
    column.refuse(~(numbers >= 0), "but each case's weight must be a number from 0 up")
    if not numbers.any():
        column.source.fail(f"every weight in column {quoted(column.names[0])} is 0")
    return numbers[column.codes[0]]


def read_feature(column: Cells, as_text: bool, options: Options) -> Floats | pd.Categorical:
    """Numbers as floats and the rest as folded text, so that two files agree on categories."""
    codes, name = column.codes[0], quoted(column.names[0])
    if not as_text:
        numbers = read_numbers(column, options.decimal, options.usual.get("decimal"))
        numeric = ~np.isnan(numbers)
        words = ~numeric & ~column.missing
        if not words.any():
            return numbers[codes]
        if options.categorical is not None and not options.need_labels:
            column.fail_at(
                words, "but the model needs a number: correct it, or declare it with --missing"
            )
        if (
            numeric.sum() >= words.sum()
            or column.counts[numeric].sum() >= column.counts[words].sum()
        ):
            column.fail_at(
                words,
                "among numbers: correct it, give it to --missing if it means no value, or give "
                f"--categorical {name} if the numbers are codes",
            )
        if numeric.any():
            column.source.note(f"read {name} as categories, though {column.locate(numeric)[1]}.")
    categories = np.array(list(map(key, column.texts)), object)
    categories[column.missing] = None
    return pd.Categorical(categories)[codes]


def read_numbers(column: Cells, decimal: str | None, usual: str | None = None) -> Floats:
    """Each distinct value as a number, or NaN.

    The decimal mark is ``decimal``, else the one that reads more cells, else the ``usual`` one.
    """
    bare = pc.replace_substring_regex(column.written, r"[\s\pZ]*[$€£][\s\pZ]*", "")
    signed = pc.replace_substring_regex(bare, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")  # Accounting.
    by_mark = {name: parse(signed, mark, grouped=True) for name, mark in _MARKS.items()}
    point, comma = by_mark.values()
    if decimal is not None:
        column.refuse(
            np.isnan(by_mark[decimal]) & ~(np.isnan(point) & np.isnan(comma)) & ~column.missing,
            f"which is not a number with a decimal {decimal}: correct it, or change --decimal",
        )
    elif lead := np.isnan(comma).sum() - np.isnan(point).sum():
        decimal = "point" if lead > 0 else "comma"
    elif (decimal := usual) is None:
        # 1,234 is in doubt anywhere; 1.234 only among semicolons, the sign of decimal commas.
        column.refuse(
            (abs(point) > abs(comma)) | column.source.has_semicolons & (abs(point) < abs(comma)),
            "whose mark may be for decimals or thousands: give --decimal point or --decimal comma",
        )
    numbers = np.where(np.isnan(column.stored), by_mark[decimal or "point"], column.stored)
    column.refuse(np.isinf(numbers), "which is too large: correct it or leave it blank")
    return np.where(column.missing, np.nan, numbers)


def _merge(column: Cells, keys: Sequence[object], spelled: list[str]) -> tuple[Indices, list[str]]:
    """Each row's index into the values, where those with equal keys take the first spelling."""
    merged, _ = pd.factorize(pd.Series(keys, dtype=object))
    names = [spelled[first] for first in np.unique(merged, return_index=True)[1]]
    if others := [
        (text, names[at]) for text, at in zip(spelled, merged, strict=True) if text != names[at]
    ]:
        column.source.note(
            f"merged {counted(len(others), 'spelling')} in column {quoted(column.names[0])} "
            f"(first: {quoted(others[0][0])} into {quoted(others[0][1])})."
        )
    return merged.astype(np.int32)[column.codes[0]], names
