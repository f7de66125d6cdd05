"""Columns that name the cases or the workers."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ..cells.cells import Cells
from ..cells.distinct import distinct
from .sheet import Sheet


def read_names(sheet: Sheet, name: str) -> Cells:
    """A column in which every row must have a name."""
    column = sheet.select([name])
    column.refuse(column.blank, "but every row needs one there")
    return column


def read_tasks(sheet: Sheet, name: str) -> Cells:
    """Names by which rows are joined, so that ids made equal by rounding would mix cases up."""
    refuse_rounded(tasks := read_names(sheet, name))
    # One batch may have been saved with its ids as floats, and another not.
    floats = pc.ends_with(tasks.values, ".0")
    if floats.true_count and floats.false_count:
        bare = pc.replace_substring_regex(tasks.values, r"^(\d+)\.0$", r"\1")
        values, places = distinct(bare)
        if len(values) < len(bare):
            stored = np.full(len(values), np.nan)
            return replace(tasks, values=values, stored=stored, codes=places[tasks.codes])
    return tasks


def refuse_rounded(ids: Cells) -> None:
    if (abs(ids.stored) > 2**24).any() or pc.any(pc.match_substring(ids.values, "+")).as_py():
        found = pc.match_substring_regex(ids.values, r"^-?\d([.,]\d+)?[eE]\+\d\d?$")
        ids.refuse(
            found.to_numpy(zero_copy_only=False),
            "a long id that was rounded as a number: export the table again with its ids as text",
        )
