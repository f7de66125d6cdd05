"""Who can be asked, how often, and at what cost."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.checks import Floats, Indices, fold
from ..core.files import FilePath
from .cells.cells import Cells
from .cells.spelling import listed, quoted
from .formats import Hints
from .layout.columns import read_numbers, read_workers
from .layout.joins import match_tasks
from .layout.names import read_names, read_tasks
from .layout.sheet import Sheet, read_sheet


@dataclass(frozen=True, eq=False)
class Roster:
    """The experts who are available, in the file's order. An absent column is None.

    ``capacity`` holds whole numbers as floats, with infinity for no limit.
    """

    experts: list[str]
    capacity: Floats | None
    cost: Floats | None
    notes: list[str]


def read_availability(
    path: FilePath,
    ids: Sequence[str] | np.ndarray,
    known_experts: Sequence[str],
    *,
    encoding: str | None = None,
) -> tuple[Indices, Indices, list[str], list[str]]:
    """Read a ``task,worker`` table of who can be asked about which case.

    Returns
    -------
    case, expert : the distinct pairs, sorted, as indices into ``ids`` and ``names``
    names : ``known_experts``, then any newcomers
    notes : sentences that say what was set aside or merged
    """
    sheet = read_sheet([path], ["task", "worker"], [], Hints(encoding=encoding))
    fix = "a table of availability needs the columns task and worker"
    task, worker = sheet.require("task", fix), sheet.require("worker", fix)
    cases = pa.array(list(map(str, ids)), pa.string())
    case, _ = match_tasks(read_tasks(sheet, task), cases, "not among the cases")
    column = read_names(sheet, worker).take(np.flatnonzero(case >= 0))
    index, workers = read_workers(column, known_experts)
    names = [*known_experts, *_newcomers(sheet, workers, known_experts)]
    pairs = (
        case[case >= 0].astype(np.intp) * len(names) + pd.Index(names).get_indexer(workers)[index]
    )
    repeats = pd.Index(pairs).duplicated()
    column.note_rows(repeats, "skipped {} repeating a (task, worker) pair")
    case, expert = np.divmod(np.sort(pairs[~repeats]), len(names))
    return case, expert, names, sheet.notes


def read_roster(
    path: FilePath,
    known_experts: Sequence[str],
    *,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Roster:
    """Read a ``worker[,capacity][,cost]`` table. A blank capacity is no limit."""
    sheet = read_sheet([path], ["worker"], [], Hints(encoding=encoding))
    worker = sheet.require("worker", "a roster needs it, and may have capacity and cost")
    index, experts = read_workers(read_names(sheet, worker), known_experts)
    if (repeats := np.flatnonzero(pd.Index(index).duplicated())).size:
        rows = np.flatnonzero(index == index[repeats[0]])
        first, second = (sheet.where(row)[1] for row in rows[:2])
        name = quoted(experts[index[repeats[0]]])
        sheet.fail(f"rows {first} and {second} are both worker {name}: keep one of them")
    if "total" in map(fold, _newcomers(sheet, experts, known_experts)):
        column = sheet.select([worker])
        totals = np.array([fold(name) == "total" for name in column.texts])
        column.refuse(totals, "which looks like a sum, not a worker: delete that row")
    capacity, cost = sheet.find("capacity"), sheet.find("cost")
    if others := [name for name in sheet.names if name not in (worker, capacity, cost)]:
        sheet.note(f"ignored {listed(others)}: only worker, capacity and cost are read.")
    return Roster(
        experts,
        _capacities(sheet.select([capacity]), decimal) if capacity else None,
        _costs(sheet.select([cost]), decimal) if cost else None,
        sheet.notes,
    )


def _newcomers(sheet: Sheet, workers: list[str], known: Sequence[str]) -> list[str]:
    familiar = set(known)
    if newcomers := [name for name in workers if name not in familiar]:
        sheet.note(f"the model has not seen {listed(newcomers)}.")
    return newcomers


def _capacities(column: Cells, decimal: str | None) -> Floats:
    numbers = np.where(column.missing, np.inf, read_numbers(column, decimal))
    column.refuse(
        ~(numbers >= 0) | (numbers != np.floor(numbers)),
        "but a capacity is a whole number from 0 up, or blank for no limit",
    )
    return numbers[column.codes[0]]


def _costs(column: Cells, decimal: str | None) -> Floats:
    numbers = read_numbers(column, decimal)
    column.refuse(~(numbers >= 0), "but each worker's cost must be a plain number from 0 up")
    return numbers[column.codes[0]]
