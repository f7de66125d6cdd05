"""Which columns hold the tasks, the workers and the votes."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.checks import fold
from .encoding import holds_lists
from .options import Options, as_list
from .sheet import Sheet
from .spelling import RESHAPE, counted, listed, quoted

_WORKER = re.compile(
    r"(.*\W|.*_|)(worker|annotator|rater|reviewer|judge|coder|label+er|contributor|user)"
    r"[\W_]?(id|name)?"
)
_TASK = re.compile(r"(.*\W|.*_|)(hit|task|unit|item|case|question|example|doc|image)[\W_]?id|item")
_PER_VOTE = "--id, --worker and --vote"


@dataclass(frozen=True)
class Layout:
    """A table has a row per vote if ``vote`` is a column, and otherwise a row per case."""

    task: str | None
    worker: str | None = None
    vote: str | None = None


def find_layout(sheet: Sheet, options: Options, questions: bool = False) -> Layout:
    """A table of ``questions`` need not have its column of answers yet."""
    fixed, usual = sheet.grids[0].roles, options.usual
    if all(map(sheet.find, ("task", "worker", "value"))):
        usual = {}  # This is the table that route writes, whatever the model's own was like.
    usual_worker = sheet.find(fixed.get("worker"), usual.get("worker"))
    worker = _named(sheet, options.worker, "--worker") or usual_worker or sheet.find("worker")
    if options.vote and not sheet.find(options.vote) and "*" in options.vote:
        _refuse_items(sheet, sheet.match([options.vote], "--vote"))
    vote = _named(sheet, options.vote, "--vote") or sheet.find(
        fixed.get("vote"), usual.get("vote"), "vote", "label"
    )
    names = options.id_column, fixed.get("id"), usual.get("id")
    task = sheet.find(*names, "task")
    patterns = as_list(options.experts)
    stated = options.worker or options.vote or (options.truth is not None and not patterns)
    # Where the id and worker columns are merely there, --experts may still name columns of votes.
    implied = task and worker and (vote or not patterns)
    unsigned = (
        not patterns and vote and vote == sheet.find(usual.get("vote")) and not usual.get("worker")
    )
    has_experts = not patterns and any(map(sheet.find, options.known))
    if not (options.worker or options.vote or implied) and (
        has_experts or not (stated or unsigned)
    ):
        return Layout(_task(sheet, options, sheet.find(*names, "id", "task")))
    task = _task(sheet, options, task or sheet.find("id"))
    if questions and task and worker and not vote and _is_unanswered(sheet, task, worker):
        return Layout(task, worker, "label")  # No answer has been filled in.
    sure = options.vote or unsigned or worker or len(sheet.pages) > 1
    if not (task and vote and sure):
        lacking = "task" if not task else "label" if not vote else "worker"
        sheet.lacks(f"there is no column {quoted(lacking)} among", how_to_read(sheet))
    if len({task, worker, vote}) < 3:
        sheet.fail(f"{_PER_VOTE} must be three different columns")
    if siblings := _numbered_alike(sheet, vote):
        sheet.note(
            f"read only {quoted(vote)}; if {listed(siblings, 3)} hold more items, {RESHAPE}."
        )
    for name in [task] if questions else [task, vote]:
        sheet.require(name, "every file needs it")
    return Layout(task, worker, vote)


def how_to_read(sheet: Sheet) -> str:
    """The options that a table needs, with the columns whose names suggest a role."""
    task, worker = _named_like(sheet, _TASK), _named_like(sheet, _WORKER)
    page = sheet.pages[0]
    if lists := [
        n for n, column in zip(page.names, page.grid.columns, strict=True) if holds_lists(column)
    ]:
        return (
            f"{quoted(lists[0])} holds lists in its cells, so if those are the votes, {RESHAPE}; "
            f"if not, give --experts, or {_PER_VOTE}"
        )
    if sheet.grids[0].roles:
        return "this export has several questions or none, so name the one to read with --vote"
    if worker and not sheet.find("worker"):
        return (
            f"{quoted(worker)} suggests a row per vote, so give --id "
            f"{quoted(task) if task else 'COL'} --worker {quoted(worker)} --vote COL; if instead "
            "it "
            "has a column per expert, give --experts"
        )
    return (
        f"if it has a column per expert, give --experts; if it has a row per vote, give {_PER_VOTE}"
    )


def refuse_votes_as_cases(
    sheet: Sheet, layout: Layout, experts: list[str], text: str | None
) -> None:
    """Refuse to read a table with a row per vote as if each row were a case.

    Copies of a case would then train and test each other, and its workers would pass for one.
    """
    worker = _named_like(sheet, _WORKER, besides=experts)
    if worker is None and len(experts) != 1:
        return
    suspects = [layout.task, *([_named_like(sheet, _TASK), sheet.find(text)] if worker else [])]
    for task in filter(None, suspects):
        tasks = sheet.select([task])
        if 3 * len(tasks.values) > 2 * len(sheet):
            continue
        if worker:
            workers = sheet.select([worker])
            pairs = tasks.codes[0].astype(np.intp) * len(workers.values) + workers.codes[0]
            if 2 * pd.unique(pairs).size < 3 * len(tasks.values):
                continue
            if len(experts) > 1 and set(experts) - {experts[0]} <= set(
                _numbered_alike(sheet, experts[0])
            ):
                _refuse_items(sheet, experts)
        vote = quoted(experts[0]) if len(experts) == 1 else "COL"
        sheet.fail(
            f"its {counted(len(sheet), 'row')} have only {len(tasks.values):,} values of "
            f"{quoted(task)}, so each row seems to be a vote, not a case: in place of --experts "
            f"give --id {quoted(task)} --worker {quoted(worker) if worker else 'COL'} --vote "
            f"{vote}."
            f" If the rows are separate cases, give --keep-together {quoted(task)}"
        )


def _is_unanswered(sheet: Sheet, task: str, worker: str) -> bool:
    others = set(sheet.names) - {task, worker, sheet.find("value")}
    return bool(sheet.select(list(others)).blank.all())


def _task(sheet: Sheet, options: Options, found: str | None) -> str | None:
    """--id may name a column of the truth alone, if the votes have a usual name for theirs."""
    if options.id_column and (options.truth is None or found is None):
        return _named(sheet, options.id_column, "--id")
    return found


def _named(sheet: Sheet, name: str | None, option: str) -> str | None:
    return name and sheet.require(name, f"check the header, or the name given to {option}")


def _named_like(
    sheet: Sheet, pattern: re.Pattern[str], besides: list[str] | None = None
) -> str | None:
    names = (name for name in sheet.names if pattern.fullmatch(fold(name)))
    return next((name for name in names if name not in (besides or ())), None)


def _numbered_alike(sheet: Sheet, name: str) -> list[str]:
    """The other columns whose names differ from this one only in a number."""
    stem = re.sub(r"\d+", "#", name)
    return [other for other in sheet.names if other != name and re.sub(r"\d+", "#", other) == stem]


def _refuse_items(sheet: Sheet, names: list[str]) -> None:
    sheet.fail(
        f"each row holds a worker's answers on several items ({listed(names, 3)}), which is not a "
        f"layout that pgdefer reads: {RESHAPE}"
    )
