"""Which columns hold the tasks, the workers and the votes."""

from dataclasses import dataclass

from ..cells.spelling import RESHAPE, listed, quoted
from ..options import Options
from .diagnostics import PER_VOTE, how_to_read, numbered_alike, refuse_items
from .sheet import Sheet

ROUTED = ("task", "worker", "value")  # The columns that route writes.


@dataclass(frozen=True)
class Layout:
    """A table has a row per vote if ``vote`` is a column, and otherwise a row per case."""

    task: str | None
    worker: str | None = None
    vote: str | None = None


def find_layout(sheet: Sheet, options: Options, questions: bool = False) -> Layout:
    """Each column is the one that an option names, else the format, else the model, else custom.

    A table of ``questions`` need not have its column of answers yet.
    """
    if options.vote and not sheet.find(options.vote) and "*" in options.vote:
        refuse_items(sheet, sheet.match([options.vote], "--vote"))
    from_route = all(map(sheet.find, ROUTED))
    fixed, usual = sheet.grids[0].roles, {} if from_route else options.usual

    def find(role: str, *customary: str) -> str | None:
        return sheet.find(fixed.get(role), usual.get(role), *customary)

    worker = _named(sheet, options.worker, "--worker") or find("worker", "worker")
    vote = _named(sheet, options.vote, "--vote") or find("vote", "vote", "label")
    # --id may name a column of the truth alone, if the votes have a usual name for theirs.
    task = sheet.find(options.id_column)
    if (
        options.id_column
        and not task
        and not (options.truth is not None and find("id", "task", "id"))
    ):
        _named(sheet, options.id_column, "--id")

    # Votes with no column of workers are read only if the user or the model says where they are.
    unsigned = bool(options.vote or ("worker" not in usual and sheet.find(usual.get("vote"))))
    signed = bool((task or find("id", "task")) and worker)
    if options.worker or options.vote or (signed and vote):
        per_vote = True
    elif options.experts:
        per_vote = False
    else:
        has_experts = any(map(sheet.find, options.known))
        per_vote = signed or (not has_experts and (unsigned or options.truth is not None))
    if not per_vote:
        return Layout(task or find("id", "id", "task"))

    task = task or find("id", "task", "id")
    if questions and task and worker and not vote and _is_unanswered(sheet):
        return Layout(task, worker, "label")
    if not (task and vote and (worker or unsigned or len(sheet.pages) > 1)):
        lacking = "task" if not task else "label" if not vote else "worker"
        sheet.lacks(f"there is no column {quoted(lacking)} among", how_to_read(sheet))
    if len({task, worker, vote}) < 3:
        sheet.fail(f"{PER_VOTE} must be three different columns")
    if others := numbered_alike(sheet, vote):
        sheet.note(f"read only {quoted(vote)}; if {listed(others, 3)} hold more items, {RESHAPE}.")
    sheet.require(task, "every file needs it")
    for file in (Sheet([page], sheet.notes) for page in sheet.pages):
        if not file.find(vote) and not _is_unanswered(file):
            file.require(vote, "every file with answers needs it")
    return Layout(task, worker, vote)


def _is_unanswered(sheet: Sheet) -> bool:
    others = set(sheet.names) - set(map(sheet.find, ROUTED))
    return bool(sheet.select(list(others)).blank.all())


def _named(sheet: Sheet, name: str | None, option: str) -> str | None:
    return name and sheet.require(name, f"check the header, or the name given to {option}")
