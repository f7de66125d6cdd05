"""Finding the cells that hold votes, and the worker of each."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ...core.checks import Flags, Indices
from ..cells.cells import Cells
from ..cells.spelling import find_names, listed, matching, quoted
from ..labels.ballots import VoteCells
from ..labels.probabilities import counted_votes, distributions, find_class_columns, read_marks
from ..options import Options, as_list
from .choices import refuse_lone_tick, refuse_several_ticks, single_answers, ticked_option
from .columns import read_workers, respell
from .form import ROUTED, Layout
from .joins import CaseRows
from .rejected import rejected_rows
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
    elif options.need_labels and not layout.by_class:
        refuse_lone_tick(sheet, cells)
    case = np.arange(len(sheet)) if source.case is None else source.case
    ballots = VoteCells(cells, case, worker, experts)
    unwanted = [rejected_rows(sheet, layout.vote), _unmatched(ballots, worker, options)]
    if left_out := [rows for rows in unwanted if rows is not None]:
        ballots = ballots.keep(~np.any(left_out, axis=0))
    ballots = _cleaned(ballots, sheet, options)
    if len(layout.by_class) > 1:
        ballots = _with_class_columns(ballots, sheet, layout, options)
    is_answered = not (all(map(sheet.find, ROUTED)) or ballots.cells.blank.all())
    if options.option is not None and is_answered:
        ballots = _blank_as_no(ballots)
    return ballots


def _with_class_columns(
    ballots: VoteCells, sheet: Sheet, layout: Layout, options: Options
) -> VoteCells:
    parts = [_beside(ballots.cells, sheet, name, options) for name in layout.by_class]
    marks = read_marks(parts)
    if options.option is not None:
        return replace(ballots, cells=ticked_option(parts, marks, options.option))
    if not ballots.experts and marks.max(initial=0) > 1 and not (marks % 1).any():
        case = np.asarray(ballots.case)
        return replace(ballots, distributions=[counted_votes(parts, marks, case)])
    refuse_several_ticks(sheet, parts, marks)
    found = distributions(parts, marks, ballots.case, np.asarray(ballots.worker))
    return replace(ballots, distributions=[found])


def _blank_as_no(ballots: VoteCells) -> VoteCells:
    """A worker who ticks no box leaves the cell blank."""
    cells = ballots.cells
    unticked = cells.blank[cells.codes[0]] & (np.asarray(ballots.worker) >= 0)
    cells.note_rows(unticked, "read {} with nothing ticked as no")
    codes = np.where(unticked, len(cells.values), cells.codes[0])
    return replace(ballots, cells=cells.with_texts([*cells.texts, "no"], codes))


def _of_columns(
    source: CaseRows, columns: list[str], options: Options, classes: Sequence[str]
) -> VoteCells:
    sheet = source.sheet
    by_class = find_class_columns(columns, lambda n: sheet.select([n]), classes, options.known)
    taken = {name for names in by_class.values() for name in names}
    plain = [name for name in columns if name not in taken]
    experts = respell(plain, options.known)
    experts += [name for name in respell(list(by_class), options.known) if name not in experts]
    ballots = _cleaned(VoteCells(sheet.select(plain), source.case, None, experts), sheet, options)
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


def _cleaned(ballots: VoteCells, sheet: Sheet, options: Options) -> VoteCells:
    if ballots.case is not None:
        ballots = ballots.keep(ballots.case >= 0)
    return replace(ballots, cells=answers_of(ballots.cells, sheet, options))


def answers_of(cells: Cells, sheet: Sheet, options: Options) -> Cells:
    """Votes or gold as plain answers, without those that were declared missing."""
    cells = cells.without(missing := as_list(options.missing))
    plain = single_answers(cells, sheet, options)
    return cells if plain is cells else plain.without(missing)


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


def _unmatched(ballots: VoteCells, worker: Indices, options: Options) -> Flags | None:
    """The rows of the workers whom --experts leaves out."""
    if not (patterns := as_list(options.experts)) or (worker < 0).all():
        return None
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
    return ~chosen
