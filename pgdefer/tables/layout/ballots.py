"""The cells that hold votes, with the case and the expert of each."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ...core.checks import Indices
from ..cells.cells import Cells
from ..cells.spelling import RESHAPE, find_names, listed, matching, quoted
from ..options import Options, as_list
from .columns import read_workers, respell
from .form import Layout
from .joins import CaseRows
from .sheet import Sheet


@dataclass(frozen=True, eq=False)
class VoteCells:
    """``case`` is None if row r is case r, and ``worker`` is None if column c is expert c.

    A worker of -1 is unknown.
    """

    cells: Cells
    case: Indices | None
    worker: Indices | None
    experts: list[str]

    def keep(self, rows: np.ndarray) -> "VoteCells":
        if rows.all():
            return self
        kept = np.flatnonzero(rows)
        case, worker = (
            None if index is None else index[kept] for index in (self.case, self.worker)
        )
        if worker is None:
            return VoteCells(self.cells.take(kept), case, None, self.experts)
        stays = np.bincount(worker + 1, minlength=len(self.experts) + 1)[1:] > 0
        experts = [name for name, flag in zip(self.experts, stays, strict=True) if flag]
        return VoteCells(
            self.cells.take(kept), case, np.append(stays.cumsum() - 1, -1)[worker], experts
        )


def read_ballots(
    source: CaseRows, layout: Layout, columns: list[str], options: Options
) -> VoteCells:
    """``columns`` are the experts' columns, if the table has a row per case."""
    sheet = source.sheet
    if layout.vote is None:
        ballots = VoteCells(
            sheet.select(columns), source.case, None, respell(columns, options.known)
        )
    else:
        worker, experts = _workers(sheet, layout, options.known)
        ballots = VoteCells(sheet.select([layout.vote]), source.case, worker, experts)
        if patterns := as_list(options.experts):
            ballots = _choose_workers(ballots, worker, patterns)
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
            ballots.cells.sheet.fail(
                f"--experts {quoted(pattern)} matches none of the workers "
                f"{listed(ballots.experts)}: give a name, or a pattern with * in quotes"
            )
        wanted += found
    chosen = np.append(find_names(ballots.experts, list(set(wanted))) >= 0, False)[worker]
    ballots.cells.note_rows(~chosen, "set aside {} of workers whom --experts does not match")
    return ballots.keep(chosen)
