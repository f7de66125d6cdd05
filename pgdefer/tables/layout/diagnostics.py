"""Telling a user how a table seems to be laid out. Names only ever suggest; they decide nothing."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ...core.checks import fold
from ..cells.encoding import holds_lists
from ..cells.spelling import RESHAPE, counted, listed, matching, quoted
from ..options import Options
from .sheet import Sheet

PER_VOTE = "--id, --worker and --vote"

_WORKER = r"worker|annotator|rater|reviewer|judge|coder|label+er|contributor"
_TASK = r"hit|task|unit|item|case|question|example|doc|image"


def how_to_read(sheet: Sheet) -> str:
    """The options that a table needs, with the columns whose names suggest a role."""
    task, worker, page = _named_like(sheet, _TASK), _named_like(sheet, _WORKER), sheet.pages[0]
    if page.grid.roles:
        return "this export has several questions, so name the one to read with --vote"
    for name, column in zip(page.names, page.grid.columns, strict=True):
        if holds_lists(column):
            return (
                f"{quoted(name)} holds lists in its cells, so if those are the votes, {RESHAPE}; "
                f"if not, give --experts, or {PER_VOTE}"
            )
    answers = matching("Answer.*", sheet.names)
    if worker and answers and numbered_alike(sheet, answers[0]):
        return f"each row seems to hold a worker's answers on several items, so {RESHAPE}"
    if worker and not sheet.find("worker"):
        return (
            f"{quoted(worker)} suggests a row per vote, so give {_flags(task, worker, None)}; if "
            "instead it has a column per expert, give --experts"
        )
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
    worker = _named_like(sheet, _WORKER + "|user" * lone, besides=experts)
    suspects = [id_column] if lone or worker else []
    if worker:
        suspects += [_named_like(sheet, _TASK, experts), sheet.find(options.text) if lone else None]
    for task in filter(None, suspects):
        if not _has_several_rows_each(sheet, task, worker):
            continue
        if len(experts) > 1 and set(experts[1:]) <= set(numbered_alike(sheet, experts[0])):
            refuse_items(sheet, experts)
        otherwise = f"--keep-together {quoted(task)}" if options.need_labels else "them an id each"
        sheet.fail(
            f"its {counted(len(sheet), 'row')} have only {len(sheet.select([task]).values):,} "
            f"values of {quoted(task)}, so each row seems to be a vote, not a case: give "
            f"{_flags(task, worker, experts[0] if lone else None)}, and no --experts. If the rows "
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


def _named_like(sheet: Sheet, words: str, besides: Collection[str] = ()) -> str | None:
    pattern = re.compile(rf"(.*[\W_])?({words})[\W_]?(id|name)?")
    alike = (name for name in sheet.names if pattern.fullmatch(fold(name)) and name not in besides)
    return min(alike, key=lambda name: not fold(name).endswith("id"), default=None)


def _flags(*names: str | None) -> str:
    pairs = zip(("--id", "--worker", "--vote"), names, strict=True)
    return " ".join(f"{flag} {quoted(name) if name else 'COL'}" for flag, name in pairs)
