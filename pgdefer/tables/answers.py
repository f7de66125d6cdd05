"""The table that ``route`` writes, once people have typed into it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..core.checks import Floats, Indices, fold
from ..core.files import FilePath
from ..core.votes import Votes
from .cells.spelling import counted, find_names, matching, quoted
from .formats import Hints
from .labels.classes import Classes
from .labels.discovery import find_classes
from .labels.tally import Tally, combined
from .labels.votes import read_votes
from .layout.ballots import read_ballots
from .layout.form import ROUTED, find_layout
from .layout.joins import CaseIndex, CaseRows, match_tasks
from .layout.names import read_tasks
from .layout.opening import a_row_per_vote, open_votes
from .layout.roles import Roles, expert_columns
from .layout.sheet import Sheet, read_sheet
from .options import Options, Paths, as_list, as_paths


class Answers(NamedTuple):
    """``experts`` are the known ones and then any others, and name the columns of ``votes``.

    ``pending`` is the (case, expert) pairs that a row lists and no row answers.
    """

    votes: Votes
    experts: list[str]
    pending: tuple[Indices, Indices]
    notes: list[str]
    probabilities: dict[str, Floats] | None


def read_answers(
    paths: Paths,
    ids: Sequence[str] | np.ndarray,
    classes: Sequence[str],
    known_experts: Sequence[str],
    **reading: Any,
) -> Answers:
    """The votes so far on the cases with these ``ids``. ``reading`` is a `Table.reading`."""
    reading.update(classes=classes, known_experts=known_experts, need_labels=False)
    options = Options(**reading)
    sheet = open_votes(as_paths(paths), options, [], replace(options.hints, if_empty=ROUTED))
    return _answers(sheet, pa.array(list(map(str, ids)), pa.string()), options)


def _answers(sheet: Sheet, cases: pa.StringArray, options: Options) -> Answers:
    layout, classes = find_layout(sheet, options, questions=True), as_list(options.classes)
    task = layout.task or sheet.require("task", "answers need the columns task, worker and label")
    columns = [] if layout.vote else expert_columns(sheet, layout, Roles({"id": [task]}), options)
    if not (layout.vote or columns):
        sheet.lacks("there are no answers among", "they need the columns task, worker and label")
    sheet, layout = a_row_per_vote(sheet, layout, columns, options)
    case, _ = match_tasks(read_tasks(sheet, task), cases, "not among the cases")
    ballots = read_ballots(CaseRows(sheet, case), layout, columns, options, classes)
    votes, own, probabilities = read_votes(
        ballots, find_classes(None, ballots, options), cases, options
    )

    places = {name: place for place, name in enumerate(dict.fromkeys([*options.known, *own]))}
    place = np.array([places[name] for name in own], np.intp)
    case, expert, vote = votes.triples()
    shape = len(cases), len(places)
    waiting = np.empty(0, np.intp)
    if ballots.case is not None and ballots.worker is not None:
        signed = ballots.worker >= 0
        listed = ballots.case[signed].astype(np.intp) * shape[1] + place[ballots.worker[signed]]
        waiting = np.setdiff1d(listed, case * shape[1] + place[expert])
    votes = Votes.from_triples(case, place[expert], vote, shape, n_classes=len(classes))
    pending = np.divmod(waiting, max(shape[1], 1))
    return Answers(votes, list(places), pending, sheet.notes, probabilities)


def routed_apart(sheet: Sheet, options: Options) -> tuple[Sheet, Sheet | None]:
    """Files of answers to route's questions, if they come beside files with a column per expert."""
    routed = [page for page in sheet.pages if page.find("task") and page.find("worker")]
    rest = Sheet([page for page in sheet.pages if page not in routed], sheet.notes)
    experts = as_list(options.experts) or options.known
    if not routed or options.vote or not any(matching(name, rest.names) for name in experts):
        return sheet, None
    return rest, Sheet(routed, sheet.notes)


def new_tasks(routed: Sheet, cases: CaseIndex) -> pa.StringArray:
    tasks = read_tasks(routed, "task").values
    if len(new := tasks.filter(find_names(tasks, cases.ids) < 0)):
        routed.note(f"added {counted(len(new), 'case')} (first: {quoted(new[0].as_py())}).")
    return new


def with_answers(
    tally: Tally, routed: Sheet, cases: CaseIndex, coding: Classes, options: Options
) -> Tally:
    reading = Options(
        need_labels=False,
        classes=coding.names,
        positive_known=coding.positive_known,
        known_experts=tally.experts,
        **{name: getattr(options, name) for name in ("missing", "ratings", "cut", "option")},
    )
    tally, replaced = combined(tally, _answers(routed, cases.ids, reading))
    if replaced:
        routed.note(f"its answers replace {counted(replaced, 'vote')} in the other files.")
    return tally


def has_answers(path: FilePath, written: Sequence[str] = ROUTED) -> bool:
    """Whether a file holds anything beside the columns ``written``, or cannot be read to tell."""
    if not os.path.isfile(path):
        return False
    try:
        sheet = read_sheet([path], written[:2], [], Hints(if_empty=tuple(written)))
    except (ValueError, OSError):
        return True
    [page] = sheet.pages
    # A title or a second sheet is noted by the format, and is somebody's work too.
    return bool(page.grid.notes) or not all(
        fold(name) in written or page.is_blank(place) for place, name in enumerate(page.names)
    )
