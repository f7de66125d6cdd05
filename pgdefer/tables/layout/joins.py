"""The cases, and the rows that speak of each in the votes' table and in the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import Indices
from ..cells.cells import Cells, meanings
from ..cells.spelling import counted, find_names, listed, quoted
from ..options import Options, as_list
from .form import Layout
from .lists import read_vectors
from .names import read_names, read_tasks, refuse_rounded
from .sheet import Sheet


@dataclass(frozen=True, eq=False)
class CaseRows:
    """A table, and the case of each of its rows: -1 for none, or None if row r is case r."""

    sheet: Sheet
    case: Indices | None


@dataclass(frozen=True, eq=False)
class CaseIndex:
    ids: pa.StringArray
    ballots: CaseRows
    truth: CaseRows | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def source_of(self, name: str) -> CaseRows:
        """The truth if it has the column, and otherwise the votes' own table."""
        return self.truth if self.truth and self.truth.sheet.find(name) else self.ballots

    def with_more(self, ids: pa.StringArray) -> "CaseIndex":
        """With further cases, which may have no row."""
        if not len(ids):
            return self
        ballots, truth = (
            part
            if part is None or part.case is not None
            else replace(part, case=np.arange(len(self)))
            for part in (self.ballots, self.truth)
        )
        return CaseIndex(pa.concat_arrays([self.ids, ids]), ballots or self.ballots, truth)

    def vectors(self, name: str) -> np.ndarray | None:
        """Each case's first vector, or None, if the column holds vectors."""
        source = self.source_of(name)
        if (rows := read_vectors(source.sheet, name)) is None or source.case is None:
            return rows
        filled = np.flatnonzero([cell is not None for cell in rows] & (source.case >= 0))[::-1]
        found = np.full(len(self), None)
        found[source.case[filled]] = rows[filled]
        return found

    def column(self, name: str, missing: Sequence[str] = (), blank_only: bool = False) -> Cells:
        """A cell for each case, from the truth if it has the column.

        The rows of one case must agree, though any of them may leave the cell out.
        """
        source = self.source_of(name)
        cells = source.sheet.select([name]).without(missing)
        if source.case is None:
            return cells
        codes, case = cells.codes[0], source.case
        empty = cells.blank if blank_only else cells.missing
        filled = (case >= 0) & ~empty[codes] if empty.any() else case >= 0
        chosen, rows = np.full(len(self) + 1, -1, np.int32), np.arange(case.size, dtype=np.int32)
        chosen[case[::-1]] = rows[::-1]  # The first of several is written last.
        if not filled.all():
            chosen[case[filled][::-1]] = rows[filled][::-1]
        differs = np.flatnonzero(
            filled & (codes != codes[chosen].astype(np.min_scalar_type(len(empty)))[case])
        )
        if differs.size:
            meaning, _ = pd.factorize(pd.Series(meanings(cells.texts), dtype=object))
            differs = differs[meaning[codes[differs]] != meaning[codes[chosen[case[differs]]]]]
        if differs.size:
            row = differs[0]
            (here, first), (there, second) = map(source.sheet.where, (chosen[case[row]], row))
            raise ValueError(
                f"{here}: rows {first} and {second}{'' if here == there else f' of {there}'} are "
                f"both task {quoted(self.ids[case[row]].as_py())} but differ in column "
                f"{quoted(name)}: a task has one value there, so correct one of them"
            )
        return cells.take(chosen[:-1].astype(np.intp))


def find_cases(
    ballots: Sheet, layout: Layout, truth: Sheet | None, options: Options, needs_truth: bool
) -> tuple[CaseIndex, str | None]:
    """The cases, and the column of their ids. ``needs_truth`` keeps only the truth's tasks."""
    if truth is None:
        return _own_cases(ballots, layout, options), layout.task

    fix = "name the column that joins the two tables with --id"
    if options.id_column and not ballots.find(options.id_column):
        truth.require(options.id_column, "check the header, or the name given to --id")
    keyed = truth.grids[0].roles.get("id")
    own = truth.find(options.id_column, layout.task, options.usual.get("id"), keyed, "task", "id")
    if own is None and layout.task is None:
        return _joined_by_row(_own_cases(ballots, layout, options), truth, fix), None
    tasks = read_tasks(ballots, layout.task or ballots.require("id", fix))
    if own is None:
        ids, rows = _row_numbers(truth), None
        # New cases without ids were routed by row number, so their votes come back that way.
        if options.need_labels and (ids := _counting(tasks, truth)) is None:
            truth.require("task", f"call it task, or {fix}")
    else:
        listed_tasks = read_tasks(truth, own)
        ids, rows = listed_tasks.values, listed_tasks.codes[0].astype(np.int32, copy=False)
        if len(ids) < rows.size:
            truth.note_rows(pd.Index(rows).duplicated(), "skipped {} repeating a task")
        elif (np.diff(rows) > 0).all():
            rows = None
    why = f"missing from {truth.name}"
    keep_others = options.reads_gold and not needs_truth
    case, others = match_tasks(tasks, ids, None if keep_others else why)
    cases = CaseIndex(ids, CaseRows(ballots, case), CaseRows(truth, rows))
    if len(others):
        ballots.note(
            f"kept {counted(len(others), 'task')} {why} (first: {quoted(others[0].as_py())})."
        )
    return cases.with_more(others), own


def _own_cases(sheet: Sheet, layout: Layout, options: Options) -> CaseIndex:
    if layout.task is None and sheet.repeats_rows:
        numbers, case = np.unique(sheet.row_numbers(), return_inverse=True)
        if numbers.size == 1:
            sheet.fail("its lists do not say which case an item is about: give a path to --id")
        return CaseIndex(pa.array(numbers).cast(pa.string()), CaseRows(sheet, case))
    if layout.task is None:
        if not _are_side_by_side(sheet, options):
            return CaseIndex(_row_numbers(sheet), CaseRows(sheet, None))
        sheet.note("joined the files by row, as they have no ids and hold different experts.")
        ids = _row_numbers(Sheet(sheet.pages[:1], []))
        return CaseIndex(ids, CaseRows(sheet, np.arange(len(sheet)) % len(ids)))
    if not (layout.vote or sheet.repeats_rows or _share_cases(sheet, layout.task, options)):
        return CaseIndex(_own_ids(sheet, layout.task, options), CaseRows(sheet, None))
    tasks = read_tasks(sheet, layout.task)
    return CaseIndex(tasks.values, CaseRows(sheet, tasks.codes[0].astype(np.int32, copy=False)))


def _joined_by_row(cases: CaseIndex, truth: Sheet, fix: str) -> CaseIndex:
    """A blank line is a case with no gold if the lines agree, and is otherwise skipped."""
    rows, lines = None, sum(map(len, cases.ballots.sheet.grids))
    if len(truth) != len(cases):
        if len(truth.grids[0]) != lines:
            truth.fail(
                f"it has {counted(len(truth), 'row')} for {counted(len(cases), 'case')}, and "
                f"neither table has ids, so they cannot be joined by row: {fix}"
            )
        rows = find_names(_row_numbers(truth), cases.ids)
    joined = replace(cases, truth=CaseRows(truth, rows))
    for name in filter(cases.ballots.sheet.find, truth.names):
        ours, theirs = (each.column(name).column() for each in (cases, joined))
        if ((ours != theirs) & (ours != "") & (theirs != "")).any():
            truth.fail(
                f"the two tables differ in {quoted(name)}, so their rows do not match: {fix}"
            )
    truth.note("joined it by row, as neither table has ids.")
    return joined


def _counting(tasks: Cells, truth: Sheet) -> pa.StringArray | None:
    """The ids of a bare list of labels, if the tasks count its rows from 0 or from 1."""
    for first in (0, 1) if len(truth.names) == 1 else ():
        numbers = truth.row_numbers() - 1 + first
        if np.array_equal(np.sort(tasks.numbers), np.arange(len(truth.grids[0])) + first):
            truth.note(f"took its rows as the tasks {first}, {first + 1} and so on.")
            return pa.array(numbers).cast(pa.string())
    return None


def match_tasks(
    tasks: Cells, ids: pa.StringArray, why: str | None
) -> tuple[Indices, pa.StringArray]:
    """The index of each row's task among ``ids``, and the other tasks, which are numbered on.

    Given ``why`` they are not cases, the other tasks are set aside instead, with the index -1.
    """
    places = find_names(tasks.values, ids)
    strange = places < 0
    if strange.size and strange.all():
        tasks.source.fail(
            f"its tasks ({listed(tasks.texts, 3)}) are none of the cases "
            f"({listed(ids.to_pylist(), 3)}): use the same ids in both tables"
        )
    spelled = pc.not_equal(ids.take(places.clip(0)), tasks.values).to_numpy(zero_copy_only=False)
    if (respelled := spelled & ~strange).any():
        tasks.note_rows(
            respelled[tasks.codes[0]], "ignored case, spacing and .0 to match the task in {}"
        )
    others = tasks.values.filter(strange)
    if why is None:
        places[strange] = len(ids) + np.arange(len(others))
    elif len(others):
        tasks.source.note(
            f"set aside {counted(len(others), 'task')} {why}, in "
            f"{counted(tasks.counts[strange].sum(), 'row')} (first: {quoted(others[0].as_py())})."
        )
    return places.astype(np.int32)[tasks.codes[0]], others if why is None else others[:0]


def _row_numbers(sheet: Sheet) -> pa.StringArray:
    return pa.array(sheet.row_numbers()).cast(pa.string())


def _share_cases(sheet: Sheet, task: str, options: Options) -> bool:
    """Whether several wide files hold different experts' votes, rather than different batches."""
    if len(sheet.pages) == 1:
        return False
    held = _experts_held(sheet, options)
    ids = read_names(sheet, task)
    repeated = (ids.counts > 1)[ids.codes[0]]
    files = np.unique(sheet.page_of_rows()[repeated])
    return len({held[file] for file in files}) > 1


def _are_side_by_side(sheet: Sheet, options: Options) -> bool:
    """Whether files with no ids hold different experts' votes on the same rows.

    Batches may be equally long too, so the files must agree in the columns that they share, or
    else each be one expert's.
    """
    if len(sheet.pages) == 1 or len(set(map(len, sheet.pages))) > 1:
        return False
    held = _experts_held(sheet, options)
    if not all(held) or sum(map(len, held)) > len(frozenset().union(*held)):
        return False
    shared = [name for name in sheet.names if all(page.is_readable(name) for page in sheet.pages)]
    tables = (sheet.select([name]).codes.reshape(len(sheet.pages), -1) for name in shared)
    return all((t == t[0]).all() for t in tables) if shared else max(map(len, held)) == 1


def _experts_held(sheet: Sheet, options: Options) -> list[frozenset[str]]:
    patterns = as_list(options.experts)
    experts = sheet.match(patterns, "--experts") if patterns else options.known
    return [frozenset(filter(page.find, experts)) for page in sheet.pages]


def _own_ids(sheet: Sheet, name: str, options: Options) -> pa.StringArray:
    refuse_rounded(column := read_names(sheet, name))
    if len(column.values) < len(sheet):
        if not options.need_labels:
            column.fail_at(
                column.counts > 1,
                "as does a later row: give each case its own id, or name another column with --id",
            )
        repeats = pd.Index(column.codes[0]).duplicated()
        column.note_rows(repeats, "kept {} repeating an id as separate cases")
    return column.values.take(column.codes[0])
