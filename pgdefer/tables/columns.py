"""Columns of names, groups and features."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ..core.checks import Indices, fold
from .numbers import missing, read_numbers
from .sheet import Sheet
from .spelling import counted, find_names, quoted

NO_GROUP = "(blank)"


def read_names(sheet: Sheet, name: str) -> Sheet:
    """A column in which every row must have a name."""
    column = sheet.select([name])
    column.refuse(np.array([not text for text in column.texts]), "but every row needs one there")
    return column


def read_workers(sheet: Sheet, name: str, known: Sequence[str]) -> tuple[Indices, list[str]]:
    """Each row's index into the workers, who are spelled as in ``known`` if they are there."""
    column = read_names(sheet, name)
    spelled = respell(column.texts, known)
    exact = set(known)
    return _merge(column, [(text,) if text in exact else fold(text) for text in spelled], spelled)


def respell(names: list[str], known: Sequence[str]) -> list[str]:
    places = find_names(names, known)
    return [name if place < 0 else known[place] for name, place in zip(names, places, strict=True)]


def read_groups(sheet: Sheet, name: str) -> np.ndarray:
    column = sheet.select([name])
    blank = np.array([not text for text in column.texts])
    column.note_rows(blank[column.codes[0]], f"put {{}} with no group in the group {NO_GROUP}")
    spelled = [_whole(text) or NO_GROUP for text in column.texts]
    codes, groups = _merge(column, list(map(fold, spelled)), spelled)
    return np.array(groups, object)[codes]


def read_features(
    sheet: Sheet, names: list[str], categorical: Collection[str] | None, decimal: str | None
) -> pd.DataFrame:
    """Numbers as floats and the rest as folded text, so that two files agree on categories."""
    as_text = set(map(fold, categorical or ()))
    features = {}
    for name in names:
        column = sheet.select([name])
        codes, blank = column.codes[0], missing(column.values)
        if fold(name) not in as_text:
            numbers = read_numbers(column, decimal)
            words = np.isnan(numbers) & ~blank
            if categorical is not None:
                column.refuse(words, "but the model needs a number: correct it or leave it blank")
            if not words.any():
                features[name] = numbers[codes]
                continue
            if not np.isnan(numbers).all():
                column.note(f"read a feature as categories, not numbers: {column.locate(words)}.")
        categories = np.array([fold(_whole(text)) for text in column.texts], object)
        categories[blank] = None
        features[name] = pd.Categorical(categories)[codes]
    return pd.DataFrame(features)


def _whole(text: str) -> str:
    """1.0 as 1, since a column with gaps is often saved as floats. The code 01 stays as it is."""
    return re.sub(r"^(-?\d+)[.,]0\Z", r"\1", text)


def _merge(column: Sheet, keys: Sequence[object], spelled: list[str]) -> tuple[Indices, list[str]]:
    """Each row's index into the values, where those with equal keys take the first spelling."""
    merged, _ = pd.factorize(pd.Series(keys, dtype=object))
    names = [spelled[first] for first in np.unique(merged, return_index=True)[1]]
    if others := [
        (text, names[at]) for text, at in zip(spelled, merged, strict=True) if text != names[at]
    ]:
        column.note(
            f"merged {counted(len(others), 'spelling')} in column {quoted(column.names[0])} "
            f"(first: {quoted(others[0][0])} into {quoted(others[0][1])})."
        )
    return merged[column.codes[0]], names
