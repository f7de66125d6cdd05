"""Tables with a row per vote: task, worker, label."""

from collections.abc import Sequence

import numpy as np

from ..core.checks import Floats, Indices
from ..core.votes import Votes
from .columns import read_names, read_workers
from .sheet import Sheet
from .spelling import counted, find_names, listed, quoted

LONG_FORM = "a table with a row per vote needs the columns task, worker and label"


def one_row_per_task(truth: Sheet, task: str, used: list[str]) -> Sheet:
    """Without the rows that repeat a task, which must agree in the ``used`` columns."""
    tasks = read_names(truth, task)
    first = np.unique(tasks.codes[0], return_index=True)[1][tasks.codes[0]]
    repeats = first != np.arange(first.size)
    if repeats.any():
        cells = truth.select(used).codes
        if (clashes := np.argwhere((cells != cells[:, first]).T)).size:
            row, column = clashes[0]
            truth.fail(
                f"rows {truth.rows[first[row]]} and {truth.rows[row]} are both task "
                f"{quoted(tasks.texts[tasks.codes[0, row]])} but differ in column "
                f"{quoted(used[column])}: keep one of them"
            )
    truth.note_rows(repeats, "skipped {} repeating a task")
    return truth.keep(~repeats)


def match_tasks(sheet: Sheet, task: str, ids: Sequence[str], why: str) -> tuple[Sheet, Indices]:
    """The rows whose task is one of ``ids``, and the index there of each row's task."""
    tasks = read_names(sheet, task)
    places = find_names(tasks.texts, ids)
    strangers = [tasks.texts[index] for index in np.flatnonzero(places < 0)]
    if len(strangers) == places.size:
        sheet.fail(
            f"its tasks ({listed(strangers, 3)}) are none of the cases ({listed(ids, 3)}): "
            "use the same ids in both tables"
        )
    case = places[tasks.codes[0]]
    respelled = (np.array(ids, object)[places] != np.array(tasks.texts, object)) & (places >= 0)
    sheet.note_rows(respelled[tasks.codes[0]], "ignored case and spacing to match the task in {}")
    if strangers:
        sheet.note(
            f"set aside {counted(len(strangers), 'task')} {why}, in "
            f"{counted((case < 0).sum(), 'row')} (first: {quoted(strangers[0])})."
        )
    return sheet.keep(case >= 0), case[case >= 0]


def choose_workers(sheet: Sheet, patterns: list[str]) -> Sheet:
    worker, names = read_workers(sheet, sheet.require("worker", LONG_FORM), ())
    chosen = (find_names(names, sheet.match(patterns, names, "--experts")) >= 0)[worker]
    sheet.note_rows(~chosen, "set aside {} of workers whom --experts does not match")
    return sheet.keep(chosen)


def gather_votes(
    sheet: Sheet, case: Indices, worker: Indices, vote: Floats, shape: tuple[int, int]
) -> Votes:
    """Votes from the sheet's rows. A repeated pair gets its mean, which no order can change."""
    cast = ~np.isnan(vote)
    sheet.note_rows(~cast, "skipped {} with no vote")
    cell, vote = (case * shape[1] + worker)[cast], vote[cast]
    order = np.argsort(cell, kind="stable")  # Quick on files that are nearly in order.
    cell, vote = cell[order], vote[order]
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    if starts.size < cell.size:
        sizes = np.diff(starts, append=cell.size)
        lowest, highest = np.minimum.reduceat(vote, starts), np.maximum.reduceat(vote, starts)
        split = lowest < highest
        cell, vote = cell[starts], np.where(split, np.add.reduceat(vote, starts) / sizes, lowest)
        sheet.note(
            f"merged {counted((sizes > 1).sum(), 'repeated (task, worker) pair')} into one vote "
            f"each; the {split.sum():,} whose answers differ got their mean."
        )
    return Votes.from_triples(*np.divmod(cell, shape[1]), vote, shape)
