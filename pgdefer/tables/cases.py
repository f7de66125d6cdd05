"""Cases and their votes, from a wide table or a long one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.checks import Floats, check_choice
from ..core.files import FilePath
from ..core.votes import Votes
from .classes import Classes, find_classes
from .columns import read_features, read_groups, read_names, read_workers, respell
from .long_form import LONG_FORM, choose_workers, gather_votes, match_tasks, one_row_per_task
from .numbers import missing
from .sheet import Sheet, read_sheet
from .spelling import counted, find_names, listed, quoted

Patterns = str | Sequence[str]

_OPTIONS = {
    "label": "--label",
    "group": "--group",
    "text": "--text",
    "classifier_column": "--classifier-column",
    "id": "--id",
}


@dataclass(frozen=True, eq=False)
class Table:
    """Cases read from a file. Whatever was not asked for is None.

    Attributes
    ----------
    ids, groups : arrays of str, one per case
    votes : 1 is a vote for the positive class
    experts : the name of each column of ``votes``
    labels : 0 or 1 for each case
    classes : (negative, positive), as the file spells them
    features : numeric columns as floats, the others as categories of lower-case text
    classifier : probabilities of the positive class
    columns : the file's names for "label", "group", "text", "classifier_column" and "id", if used
    notes : sentences that say what was set aside or merged
    """

    ids: np.ndarray
    votes: Votes
    experts: list[str]
    labels: np.ndarray | None
    classes: tuple[str, str]
    groups: np.ndarray | None
    text: list[str] | None
    features: pd.DataFrame | None
    classifier: Floats | None
    columns: dict[str, str]
    notes: list[str]


def read_table(
    path: FilePath,
    *,
    truth: FilePath | None = None,
    label: str | None = None,
    experts: Patterns | None = None,
    group: str | None = None,
    text: str | None = None,
    features: Patterns | None = None,
    classifier_column: str | None = None,
    id_column: str | None = None,
    positive: str | None = None,
    classes: Sequence[str] | None = None,
    known_experts: Sequence[str] | None = None,
    categorical: Collection[str] | None = None,
    need_labels: bool = True,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Table:
    """Read CSV, TSV, xlsx or Parquet, with a row per case or a row per vote.

    The parameters that are not listed here are the commands' options; see docs/tables.md.

    Parameters
    ----------
    classes : a saved model's (negative, positive), in place of those found in the file
    known_experts : a saved model's experts, whose columns are read if ``experts`` is None
    categorical : the features that a saved model takes as text; the rest must then be numbers
    need_labels : False for new cases, whose labels are not read
    """
    check_choice(decimal, "decimal", (None, "point", "comma"))
    label = (label or "label") if need_labels else None
    asked = dict(zip(_OPTIONS, (label, group, text, classifier_column, id_column), strict=True))
    wanted = {role: name for role, name in asked.items() if name is not None}
    notes: list[str] = []
    known = [] if known_experts is None else list(map(str, known_experts))
    expected = [*wanted.values(), *_as_list(features), "task", "id"]
    ballots = read_sheet(path, [*expected, *_as_list(experts), *known, "worker"], notes, sheet)
    task = ballots.find(id_column or "task", "task")
    is_long = truth is not None or bool(task and ballots.find("worker") and ballots.find("label"))
    if task and ballots.find("worker") and not experts:
        ballots.require("label", LONG_FORM)
    if truth is not None:
        cases = read_sheet(truth, expected, notes)
    elif is_long and (features or wanted.keys() - {"id"}):
        ballots.fail("this table has a row per vote: give --truth, a table with a row per task")
    else:
        cases = ballots

    # New cases without ids were routed by row number, so their votes come back that way.
    numbered = truth is not None and not need_labels and not cases.find("task", "id")
    columns = _find_columns(cases, wanted, is_long and not numbered)
    feature_names = cases.match(_as_list(features), cases.names, "--features")
    _refuse_overlap(cases, "--features", feature_names, columns, ("label", "group", "id"))
    if truth is not None and "id" in columns:
        cases = one_row_per_task(cases, columns["id"], [*columns.values(), *feature_names])
    if need_labels:
        cases = _labelled(cases, columns["label"])
    ids = _read_ids(cases, columns.get("id"), is_long, may_repeat=need_labels)

    if is_long:
        task = task or ballots.require("task", f"{LONG_FORM}; a row per case needs no --truth")
        if experts:
            ballots = choose_workers(ballots, _as_list(experts))
        why = "without a label" if need_labels else f"missing from {truth}"
        ballots, case = match_tasks(ballots, task, ids.tolist(), why)
        worker, names = read_workers(ballots, ballots.require("worker", LONG_FORM), known)
        cells = ballots.select([ballots.require("label", LONG_FORM)])
    else:
        if experts is None and known_experts is None:
            cases.fail(f"give --experts, to say which of {listed(cases.names)} hold votes")
        names = _expert_columns(cases, experts, known, columns, feature_names)
        cells = cases.select(names)
        names = respell(names, known)

    gold = cases.select([columns["label"]]) if need_labels else cells
    coding = Classes((classes[0], classes[1])) if classes else find_classes(gold, cells, positive)
    labels = coding.decode(gold, soft=False)[gold.codes[0]].astype(int) if need_labels else None
    said = coding.decode(cells)
    if is_long:
        votes = gather_votes(ballots, case, worker, said[cells.codes[0]], (ids.size, len(names)))
    else:
        votes = Votes.from_matrix(said[cells.codes.T])
    return Table(
        ids=ids,
        votes=votes,
        experts=names,
        labels=labels,
        classes=coding.names,
        groups=read_groups(cases, columns["group"]) if group else None,
        text=_cells(cases.select([columns["text"]])).tolist() if text else None,
        features=read_features(cases, feature_names, categorical, decimal) if features else None,
        classifier=_read_classifier(cases, columns.get("classifier_column"), coding),
        columns=columns,
        notes=notes,
    )


def _as_list(patterns: Patterns | None) -> list[str]:
    return [patterns] if isinstance(patterns, str) else list(patterns or ())


def _find_columns(cases: Sheet, wanted: dict[str, str], is_long: bool) -> dict[str, str]:
    columns: dict[str, str] = {}
    for role, name in wanted.items():
        found = cases.require(name, f"check the header, or the name given to {_OPTIONS[role]}")
        _refuse_overlap(cases, _OPTIONS[role], [found], columns, ("label", "group"))
        columns[role] = found
    if "id" not in columns:
        default = cases.find("task", "id") if is_long else cases.find("id", "task")
        if is_long:
            columns["id"] = default or cases.require("task", "name the tasks' column with --id")
        elif default and default not in columns.values():
            columns["id"] = default
    return columns


def _refuse_overlap(
    cases: Sheet, option: str, names: list[str], columns: dict[str, str], roles: Collection[str]
) -> None:
    for role, name in columns.items():
        if role in roles and name in names:
            cases.fail(
                f"{option} takes in {quoted(name)}, which is the {role.removesuffix('_column')} "
                f"column: change {option} to leave it out"
            )


def _expert_columns(
    cases: Sheet,
    patterns: Patterns | None,
    known: list[str],
    columns: dict[str, str],
    features: list[str],
) -> list[str]:
    if patterns is not None:
        names = cases.match(_as_list(patterns), cases.names, "--experts")
        _refuse_overlap(cases, "--experts", names, columns, _OPTIONS)
        if both := [name for name in features if name in names]:
            cases.fail(f"--features takes in the votes of {listed(both)}: leave them out")
        return names
    taken = {*columns.values(), *features}
    free = [name for name in cases.names if name not in taken]
    is_known = dict(zip(free, find_names(free, known) >= 0, strict=True))
    if others := [name for name in free if not is_known[name]]:
        cases.note(
            f"ignored {counted(len(others), 'column')} not needed here ({listed(others)}); "
            "--experts can name new experts."
        )
    return [name for name in free if is_known[name]]


def _labelled(cases: Sheet, label: str) -> Sheet:
    gold = cases.select([label])
    unlabelled = missing(gold.values)[gold.codes[0]]
    if unlabelled.all():
        cases.fail(f"column {quoted(label)} has no labels: fill it in, or check --label")
    cases.note_rows(unlabelled, "set aside {} with no label")
    return cases.keep(~unlabelled)


def _read_ids(cases: Sheet, name: str | None, is_long: bool, may_repeat: bool) -> np.ndarray:
    if name is None:
        # Skipped rows are counted, so that results line up with the user's own table.
        return (cases.rows - cases.header_row).astype(str).astype(object)
    column = read_names(cases, name)
    if is_long:
        return np.array(column.texts, object)
    repeats = pd.Index(column.codes[0]).duplicated()
    if not may_repeat:
        column.refuse(
            np.bincount(column.codes[0]) > 1,
            "as does a later row: give each case its own id, or name another column with --id",
        )
    column.note_rows(repeats, "kept {} repeating an id as separate cases")
    return _cells(column)


def _read_classifier(cases: Sheet, name: str | None, coding: Classes) -> Floats | None:
    if name is None:
        return None
    column = cases.select([name])
    probabilities = coding.decode(column)
    column.refuse(np.isnan(probabilities), "but every case needs the classifier's probability")
    return probabilities[column.codes[0]]


def _cells(column: Sheet) -> np.ndarray:
    return np.array(column.texts, object)[column.codes[0]]
