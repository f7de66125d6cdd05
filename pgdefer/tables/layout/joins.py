"""The cases, and the rows that speak of each in the votes' table and in the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import Indices
from ..cells.cells import Cells, meanings
from ..cells.distinct import distinct
from ..cells.spelling import counted, find_names, listed, quoted
from ..options import Options, as_list
from .form import Layout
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

    @property
    def sources(self) -> list[CaseRows]:
        return [self.ballots] if self.truth is None else [self.truth, self.ballots]

    def column(self, name: str, missing: Sequence[str] = (), blank_only: bool = False) -> Cells:
        """A cell for each case, from the truth if it has the column.

        The rows of one case must agree, though any of them may leave the cell out.
        """
        source = next(source for source in self.sources if source.sheet.find(name))
        cells = source.sheet.select([name]).without(missing)
        if source.case is None:
            return cells
        codes, case = cells.codes[0], source.case
        empty = cells.blank if blank_only else cells.missing
        filled = ~empty[codes] & (case >= 0)
        chosen, rows = np.full(len(self) + 1, -1, np.int32), np.arange(case.size, dtype=np.int32)
        chosen[case[::-1]] = rows[::-1]  # The first of several is written last.
        if not filled.all():
            chosen[case[filled][::-1]] = rows[filled][::-1]
        differs = np.flatnonzero(filled & (codes != codes[chosen][case]))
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


def read_names(sheet: Sheet, name: str) -> Cells:
    """A column in which every row must have a name."""
    column = sheet.select([name])
    column.refuse(column.blank, "but every row needs one there")
    return column


def read_tasks(sheet: Sheet, name: str) -> Cells:
    """Names by which rows are joined, so that ids made equal by rounding would mix cases up."""
    tasks = read_names(sheet, name)
    rounded = abs(tasks.stored) > 2**24
    rounded |= pc.match_substring(tasks.values, "+").to_numpy(zero_copy_only=False)
    if rounded.any():
        found = pc.match_substring_regex(tasks.values, r"^\d([.,]\d+)?[eE]\+\d\d?$")
        tasks.refuse(
            found.to_numpy(zero_copy_only=False),
            "a long id that was rounded as a number: export the table again with its ids as text",
        )
    # One batch may have been saved with its ids as floats, and another not.
    floats = pc.ends_with(tasks.values, ".0")
    if floats.true_count and floats.false_count:
        bare = pc.replace_substring_regex(tasks.values, r"^(\d+)\.0$", r"\1")
        values, places = distinct(bare)
        if len(values) < len(bare):
            stored = np.full(len(values), np.nan)
            return replace(tasks, values=values, stored=stored, codes=places[tasks.codes])
    return tasks


def find_cases(
    ballots: Sheet, layout: Layout, truth: Sheet | None, options: Options, needs_truth: bool
) -> tuple[CaseIndex, str | None]:
    """The cases, and the column of their ids. ``needs_truth`` keeps only the truth's tasks."""
    if truth is None:
        if layout.task is None:
            return CaseIndex(_row_numbers(ballots), CaseRows(ballots, None)), None
        if layout.vote is None and not _share_cases(ballots, layout.task, options):
            return CaseIndex(
                _own_ids(ballots, layout.task, options), CaseRows(ballots, None)
            ), layout.task
        tasks = read_tasks(ballots, layout.task)
        return CaseIndex(
            tasks.values, CaseRows(ballots, tasks.codes[0].astype(np.int32, copy=False))
        ), layout.task

    fix = "name the column that joins the two tables with --id"
    task = layout.task or ballots.require("id", fix)
    if options.id_column and not ballots.find(options.id_column):
        truth.require(options.id_column, "check the header, or the name given to --id")
    own = truth.find(options.id_column, task, options.usual.get("id"), "task", "id")
    if own is None and not options.need_labels:
        # New cases without ids were routed by row number, so their votes come back that way.
        ids, rows = _row_numbers(truth), None
    else:
        tasks = read_tasks(truth, own or truth.require("task", f"call it task, or {fix}"))
        ids, rows = tasks.values, tasks.codes[0].astype(np.int32, copy=False)
        if len(ids) < rows.size:
            truth.note_rows(pd.Index(rows).duplicated(), "skipped {} repeating a task")
        elif (np.diff(rows) > 0).all():
            rows = None
    why = f"missing from {truth.name}"
    keep_others = options.need_labels and not needs_truth
    case, others = match_tasks(read_tasks(ballots, task), ids, None if keep_others else why)
    if len(others):
        ballots.note(
            f"kept {counted(len(others), 'task')} {why} (first: {quoted(others[0].as_py())})."
        )
        rows = np.arange(len(ids)) if rows is None else rows
        ids = pa.concat_arrays([ids, others])
    return CaseIndex(ids, CaseRows(ballots, case), CaseRows(truth, rows)), own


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
    patterns = as_list(options.experts)
    experts = sheet.match(patterns, "--experts") if patterns else options.known
    held = [frozenset(filter(Sheet([page], []).find, experts)) for page in sheet.pages]
    ids = read_names(sheet, task)
    repeated = (ids.counts > 1)[ids.codes[0]]
    files = np.unique(sheet.page_of_rows()[repeated])
    return len({held[file] for file in files}) > 1


def _own_ids(sheet: Sheet, name: str, options: Options) -> pa.StringArray:
    column = read_names(sheet, name)
    if len(column.values) < len(sheet):
        if not options.need_labels:
            column.fail_at(
                column.counts > 1,
                "as does a later row: give each case its own id, or name another column with --id",
            )
        repeats = pd.Index(column.codes[0]).duplicated()
        column.note_rows(repeats, "kept {} repeating an id as separate cases")
    return column.values.take(column.codes[0])
