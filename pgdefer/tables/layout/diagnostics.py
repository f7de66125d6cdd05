"""Telling a user how a table seems to be laid out. Names only ever suggest; they decide nothing."""

import re

import numpy as np
import pandas as pd

from ..cells.spelling import RESHAPE, counted, listed, matching, pasted, quoted
from ..options import Options
from .sheet import Sheet
from .suggestions import PEOPLE, TASK, flags, for_flat, for_nested, named_like

PER_VOTE = "--id, --worker and --vote"


def how_to_read(sheet: Sheet, options: Options) -> str:
    """The options that a table needs, as far as its names and cells suggest them."""
    if questions := sheet.grids[0].questions:
        return (
            f"this export has several questions ({listed(questions)}), so choose one, as with "
            f"--vote {pasted(questions[0])}"
        )
    worker, answers = named_like(sheet.names, PEOPLE), matching("Answer.*", sheet.names)
    if worker and answers and numbered_alike(sheet, answers[0]):
        return f"each row seems to hold a worker's answers on several items, so {RESHAPE}"
    flat = None if sheet.find("worker") and not options.worker else for_flat(sheet, options)
    if (not flat or "--vote COL" in flat) and (nested := for_nested(sheet, options)):
        return f"if the votes are nested in its cells, give {nested}"
    if flat:
        return f"if it has a row per vote, give {flat}; if a column per expert, --experts"
    return f"if it has a column per expert, give --experts; if it has a row per vote, {PER_VOTE}"


def refuse_votes_as_cases(
    sheet: Sheet, id_column: str | None, experts: list[str], options: Options
) -> None:
    """Refuse to read a table with a row per vote as if each row were a case.

    Copies of a case would then train and test each other, and its workers would pass for one.
    """
    if options.keep_together or (id_column and not options.need_labels):
        return
    # Beside several experts, a user is more likely a post's author, and its text a copy.
    lone = len(experts) == 1
    worker = named_like(sheet.names, PEOPLE + "|user" * lone, besides=experts)
    suspects = [id_column] if lone or worker else []
    if worker:
        suspects += [
            named_like(sheet.names, TASK, experts),
            sheet.find(options.text) if lone else None,
        ]
    for task in filter(None, suspects):
        if not _has_several_rows_each(sheet, task, worker):
            continue
        if len(experts) > 1 and set(experts[1:]) <= set(numbered_alike(sheet, experts[0])):
            refuse_items(sheet, experts)
        otherwise = f"--keep-together {pasted(task)}" if options.need_labels else "them an id each"
        sheet.fail(
            f"its {counted(len(sheet), 'row')} have only {len(sheet.select([task]).values):,} "
            f"values of {quoted(task)}, so each row seems to be a vote, not a case: give "
            f"{flags(task, worker, experts[0] if lone else None)}, and no --experts. If the rows "
            f"are separate cases, give {otherwise}"
        )


def refuse_items(sheet: Sheet, names: list[str]) -> None:
    sheet.fail(
        f"each row holds a worker's answers on several items ({listed(names, 3)}), which is not a "
        f"layout that pgdefer reads: {RESHAPE}"
    )


def numbered_alike(sheet: Sheet, name: str) -> list[str]:
    """The other columns whose names differ from this one only in a number."""
    stem = re.sub(r"\d+", "#", name)
    return [other for other in sheet.names if other != name and re.sub(r"\d+", "#", other) == stem]


def _has_several_rows_each(sheet: Sheet, task: str, worker: str | None) -> bool:
    """Whether a task has at least 1.5 rows on average, or as many workers if they are named."""
    tasks, rows = sheet.select([task]), len(sheet)
    if worker:
        workers = sheet.select([worker])
        pairs = tasks.codes[0].astype(np.intp) * len(workers.values) + workers.codes[0]
        rows = pd.unique(pairs).size
    return rows >= 1.5 * len(tasks.values)
