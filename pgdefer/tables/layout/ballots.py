"""Finding the cells that hold votes, and the worker of each."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ...core.checks import Indices
from ..cells.cells import Cells
from ..cells.spelling import RESHAPE, find_names, listed, matching, quoted
from ..labels.ballots import VoteCells
from ..labels.probabilities import distributions, find_class_columns, read_marks
from ..options import Options, as_list
from .columns import read_workers, respell
from .diagnostics import refuse_items
from .form import Layout
from .joins import CaseRows
from .sheet import Sheet


def read_ballots(
    source: CaseRows, layout: Layout, columns: list[str], options: Options, classes: Sequence[str]
) -> VoteCells:
    """``columns`` are the experts', if a row is a case. ``classes`` are those known so far."""
    if layout.vote is None:
        return _of_columns(source, columns, options, classes)
    sheet = source.sheet
    worker, experts = _workers(sheet, layout, options.known)
    cells = sheet.select([layout.vote])
    if len(layout.by_class) == 1:  # A probability, where there is one, in place of the label.
        cells = sheet.select([layout.vote, *layout.by_class]).last_filled()
    ballots = VoteCells(cells, source.case, worker, experts)
    if patterns := as_list(options.experts):
        ballots = _choose_workers(ballots, worker, patterns)
    ballots = _cleaned(ballots, options)
    if len(layout.by_class) < 2:
        return ballots
    parts = [_beside(ballots.cells, sheet, name, options) for name in layout.by_class]
    marks = read_marks(parts)
    if (marks == 1).sum(axis=1).max(initial=0) > 1:
        refuse_items(sheet, list(layout.by_class))
    found = distributions(parts, marks, ballots.case, np.asarray(ballots.worker))
    return replace(ballots, distributions=[found])


def _of_columns(
    source: CaseRows, columns: list[str], options: Options, classes: Sequence[str]
) -> VoteCells:
    sheet = source.sheet
    by_class = find_class_columns(columns, lambda n: sheet.select([n]), classes, options.known)
    taken = {name for names in by_class.values() for name in names}
    plain = [name for name in columns if name not in taken]
    experts = respell(plain, options.known)
    experts += [name for name in respell(list(by_class), options.known) if name not in experts]
    ballots = _cleaned(VoteCells(sheet.select(plain), source.case, None, experts), options)
    found = []
    for expert, names in zip(
        respell(list(by_class), options.known), by_class.values(), strict=True
    ):
        parts = [_beside(ballots.cells, sheet, name, options) for name in names]
        found.append(distributions(parts, read_marks(parts), ballots.case, experts.index(expert)))
    return replace(ballots, distributions=found)


def _beside(cells: Cells, sheet: Sheet, name: str, options: Options) -> Cells:
    """Another column, in the same rows."""
    column = sheet.select([name])
    return (column if cells.rows is None else column.take(cells.rows)).without(
        as_list(options.missing)
    )


def _cleaned(ballots: VoteCells, options: Options) -> VoteCells:
    lists = pc.match_substring_regex(ballots.cells.written, r"^\[.*,.*\]$|^\{.*:.*\}$")
    ballots.cells.refuse(
        lists.to_numpy(zero_copy_only=False),
        f"and a table with lists in its cells is not read: {RESHAPE}",
    )
    if ballots.case is not None:
        ballots = ballots.keep(ballots.case >= 0)
    return replace(ballots, cells=ballots.cells.without(as_list(options.missing)))


def _workers(sheet: Sheet, layout: Layout, known: list[str]) -> tuple[Indices, list[str]]:
    if layout.worker is None:
        worker, names = np.full(len(sheet), -1), list[str]()
    else:
        worker, names = read_workers(sheet.select([layout.worker]), known)
        if "" in names:
            blank = names.index("")
            worker = np.where(worker == blank, -1, worker - (worker > blank))
            names.remove("")
    files = respell(_file_names(sheet), known)
    if (
        len(names) <= 1
        and not set(names) & set(known)
        and _file_per_rater(sheet, layout, files, known)
    ):
        if len(files) > 1:
            sheet.note(f"took each file as one rater's: {listed(files, 3)}.")
        return sheet.page_of_rows(), files
    return worker, names


def _file_names(sheet: Sheet) -> list[str]:
    """The files' stems, with their folders if need be to tell them apart."""
    paths = [os.path.abspath(page.source).removesuffix(".gz") for page in sheet.pages]
    stems = [Path(path).stem for path in paths]
    if len(set(stems)) == len(stems):
        return stems
    return [Path(os.path.relpath(path, os.path.commonpath(paths))).as_posix() for path in paths]


def _file_per_rater(sheet: Sheet, layout: Layout, files: list[str], known: list[str]) -> bool:
    """Whether tasks recur between the files but hardly within one, or the model knows the files.

    Each rater's own copy of a tool calls them user 1, so one name in every file means nothing.
    """
    if set(files) <= set(known):
        return True
    if len(files) == 1 or layout.task is None:
        return False
    tasks = sheet.select([layout.task])
    pairs = pd.unique(sheet.page_of_rows() * len(tasks.values) + tasks.codes[0]).size
    return len(tasks.values) < pairs and 4 * len(sheet) < 5 * pairs


def _choose_workers(ballots: VoteCells, worker: Indices, patterns: list[str]) -> VoteCells:
    wanted: list[str] = []
    for pattern in patterns:
        if not (found := matching(pattern, ballots.experts)):
            ballots.cells.source.fail(
                f"--experts {quoted(pattern)} matches none of the workers "
                f"{listed(ballots.experts)}: give a name, or a pattern with * in quotes"
            )
        wanted += found
    chosen = np.append(find_names(ballots.experts, list(set(wanted))) >= 0, False)[worker]
    ballots.cells.note_rows(~chosen, "set aside {} of workers whom --experts does not match")
    return ballots.keep(chosen)
