"""Which columns hold the tasks, the workers and the votes."""

from dataclasses import dataclass

from ..cells.spelling import RESHAPE, listed, matching, quoted
from ..formats.grid import NO_ANSWER
from ..labels.column_names import alike
from ..options import Options, as_list
from .diagnostics import PER_VOTE, how_to_read, numbered_alike
from .keys import task_and_worker
from .lists import lists_votes
from .sheet import Sheet
from .suggestions import for_nested

ROUTED = ("task", "worker", "value")  # The columns that route writes.


@dataclass(frozen=True)
class Layout:
    """A table has a row per vote if ``vote`` is a column, and otherwise a row per case."""

    task: str | None
    worker: str | None = None
    vote: str | None = None
    by_class: tuple[str, ...] = ()  # Columns of probabilities or ticks, in a row per vote.


def find_layout(sheet: Sheet, options: Options, questions: bool = False) -> Layout:
    """Each column is the one that an option names, else the format, else the model, else custom.

    A table of ``questions`` need not have its column of answers yet.
    """
    from_route = all(map(sheet.find, ROUTED))
    fixed = sheet.grids[0].roles | task_and_worker(sheet, options)
    usual = {} if from_route else options.usual

    def find(role: str, *customary: str) -> str | None:
        return sheet.find(fixed.get(role), usual.get(role), *customary)

    worker = _named(sheet, options.worker, "--worker") or find("worker", "worker")
    if worker and fixed.get("id") == worker:  # JSON that is keyed by rater.
        del fixed["id"]
    vote, by_class = _vote_columns(sheet, options)
    if not options.vote:
        vote, by_class = find("vote", "vote", "label"), _usual_by_class(sheet, options)
    by_class = by_class or sheet.parts(vote)
    vote = vote or (NO_ANSWER if by_class else None)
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
    signed = bool((task or find("id", "task") or usual.get("worker") == worker) and worker)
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
    # Where a row lists or counts its votes, the row itself is the case.
    is_case = (
        not task
        and vote
        and (
            sheet.repeats_rows
            or (by_class and not worker)
            or lists_votes(sheet.pages[0], worker, vote)
        )
    )
    if not ((task or is_case) and vote and (worker or unsigned or len(sheet.pages) > 1)):
        lacking = "task" if not (task or is_case) else "label" if not vote else "worker"
        sheet.lacks(f"there is no column {quoted(lacking)} among", how_to_read(sheet, options))
    if len(set(named := [name for name in (task, worker, vote) if name])) < len(named):
        sheet.fail(f"{PER_VOTE} must be three different columns")
    if not by_class and (others := numbered_alike(sheet, vote)):
        sheet.note(f"read only {quoted(vote)}; if {listed(others, 3)} hold more items, {RESHAPE}.")
    if task:
        sheet.require(task, "every file needs it")
    for file in (Sheet([page], sheet.notes) for page in sheet.pages):
        if not file.find(vote, *by_class) and not _is_unanswered(file):
            file.require(vote, "every file with answers needs it")
    return Layout(task, worker, vote, tuple(by_class))


def _vote_columns(sheet: Sheet, options: Options) -> tuple[str | None, list[str]]:
    """Of the columns that --vote names, the one of answers, and those of probabilities."""
    wanted = options.votes
    for name in wanted:
        if not matching(name, sheet.names):
            path = for_nested(sheet, options)
            fix = f"check it, or give {path}" if path else "check the header, or --vote"
            sheet.lacks(f"there is no column {quoted(name)} among", fix)
    names = sheet.match(wanted, "--vote")
    if len(names) < 2:
        return next(iter(names), None), []
    sets = (members for members in alike(names) if len(members) >= len(names) - 1)
    plain = set(names) - set(next(sets, names)) or {sheet.find("vote", "label")} & set(names)
    return next(iter(plain), None), [name for name in names if name not in plain]


def _usual_by_class(sheet: Sheet, options: Options) -> list[str]:
    """The model's own columns of probabilities, or else p_CLASS if not its classifier's."""
    own = [f"p_{name}" for name in options.classes or () if not options.need_labels]
    classifier = [n for name in as_list(options.classifier_column) for n in matching(name, own)]
    for names in options.by_class, [] if classifier else own:
        if names and all(found := list(map(sheet.find, names))):
            return list(map(str, found))
    return []


def _is_unanswered(sheet: Sheet) -> bool:
    others = set(sheet.names) - set(map(sheet.find, ROUTED))
    return bool(sheet.select(list(others)).blank.all())


def _named(sheet: Sheet, name: str | None, option: str) -> str | None:
    return name and sheet.require(name, f"check the header, or the name given to {option}")
