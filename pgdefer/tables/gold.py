"""The table that ``sample`` writes, once people have typed into it, and other files of gold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.checks import Floats, Indices
from ..core.files import FilePath
from .cells.spelling import counted, quoted
from .labels.classes import Classes
from .layout.columns import read_numbers
from .layout.joins import match_tasks
from .layout.names import read_tasks
from .layout.sheet import read_sheet
from .options import Options, as_list
from .table import Table

SAMPLED = TASK, CHANCE, LABEL = "task", "gold_chance", "label"  # The columns that sample writes.


class GoldFiles(NamedTuple):
    """Each case's label, or -1; its chance of being checked, or NaN; and notes on the reading."""

    labels: Indices
    chances: Floats
    notes: list[str]


def read_gold(paths: Sequence[FilePath], table: Table, **reading: Any) -> GoldFiles:
    """Gold for the table's cases. A row with no chance is found gold.

    A case that was both drawn and found keeps its chance, or the sample would lose its errors.
    """
    options, notes = Options(**reading), list[str]()
    ids, classes = table.ids, Classes(table.classes, table.positive_known)
    sheet = read_sheet(paths, SAMPLED, notes, replace(options.hints, if_empty=SAMPLED))
    labels, chances = np.full(len(ids), -1), np.full(len(ids), np.nan)
    if not len(sheet):
        return GoldFiles(labels, chances, notes)
    fix = f"a file of gold needs the columns {TASK} and {LABEL}"
    task = sheet.require(sheet.find(TASK, table.columns.get("id"), "id") or TASK, fix)
    names = pa.array(list(map(str, ids)), pa.string())
    case, _ = match_tasks(read_tasks(sheet, task), names, "not among the cases")
    said = sheet.select([sheet.require(LABEL, fix)]).without(as_list(options.missing))
    rows = pd.DataFrame(
        {"label": classes.decode(said, soft=False)[said.codes[0]], "chance": np.nan}
    )
    if name := sheet.find(CHANCE, "gold chance", "chance"):
        cells = sheet.select([name])
        numbers = read_numbers(cells, options.decimal, "point")
        wrong = ~cells.missing & ~((numbers > 0) & (numbers <= 1))
        cells.refuse(wrong, "but a chance is above 0 and at most 1, or blank for found gold")
        rows["chance"] = numbers[cells.codes[0]]
    by_case = rows[case >= 0].groupby(case[case >= 0])
    for column, what in (
        ("label", "labels: correct one"),
        ("chance", "chances: give one sample of it"),
    ):
        if (twice := by_case[column].nunique() > 1).any():
            sheet.fail(f"task {quoted(ids[twice.idxmax()])} has two {what}")
    found = by_case.first()
    labels[found.index], chances[found.index] = found["label"].fillna(-1), found["chance"]
    if blank := np.count_nonzero((labels < 0) & (chances > 0)):
        sheet.note(f"there is no label yet for {counted(blank, 'case')} of those drawn.")
    return GoldFiles(labels, chances, notes)
