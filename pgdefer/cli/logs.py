"""A table of cases together with what running the queue logged: answers, and gold."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .table_options import answers_from, table_from

if TYPE_CHECKING:
    from ..model.cases import Cases
    from ..model.model import Model
    from ..tables import Table


def add_log_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("the logs").add_argument
    many: Any = {"action": "extend", "nargs": "+", "metavar": "FILE"}
    add("--answers", help="task,worker,label: the files from route, filled in", **many)
    add("--gold", help="task,label: the files from sample, filled in, and any appeals", **many)


def read_logs(arguments: Namespace, model: "Model | None" = None) -> tuple["Table", "Cases"]:
    """The table with its ``--answers`` and ``--gold``, read as the model's was if there is one."""
    from ..model.cases import Cases
    from ..operations.gold import pooled
    from ..tables import combined

    if model is not None:
        table = table_from(arguments, **model.table_options(), with_gold=True)
    else:
        table = table_from(arguments, known_experts=[] if arguments.answers else None)
    if arguments.answers or arguments.gold:
        _check_ids(table, several=bool(arguments.more_files))
    exported = _exported(table)
    if arguments.answers:
        known = table.experts if model is None else model.experts
        reading = table.reading if model is None else model.reading
        answers = answers_from(
            arguments, arguments.answers, table.ids, table.classes, known, **reading
        )
        heard, replaced = combined(table, answers)
        notes = [f"--answers replace {replaced:,} vote(s) of {arguments.file}."] * bool(replaced)
        table = replace(table, **heard._asdict(), notes=table.notes + answers.notes + notes)
    cases = Cases.of(table)
    if not (arguments.gold or arguments.answers):
        return table, cases
    notes = [each for each in table.notes if not (arguments.gold and "no true label" in each)]
    cases = _with_own_chances(cases, exported, notes)
    if arguments.gold:
        cases = _with_gold(cases, table, arguments, notes)
    if model is None:
        if cases.times is None and arguments.answers and arguments.more_files:
            cases = replace(cases, times=np.arange(len(cases)))
        cases = pooled(cases, exported)
    return replace(table, notes=notes), cases


def _exported(table: "Table") -> np.ndarray:
    """The cases that the table's own labels were chosen among."""
    voted, labelled = table.votes.per_case > 0, np.asarray(table.labels) >= 0
    return voted | labelled if voted.any() else np.full(voted.size, labelled.any())


def _check_ids(table: "Table", several: bool) -> None:
    import pandas as pd

    why = "so the answers and the gold cannot be matched to their cases"
    if several and "id" not in table.columns:
        raise ValueError(f"the files have no column of ids, {why}: name one with --id")
    if (repeated := pd.Index(table.ids).duplicated()).any():
        raise ValueError(
            f"two cases have the id {table.ids[repeated][0]!r}, {why}: make them differ"
        )


def _with_own_chances(cases: "Cases", exported: np.ndarray, notes: list[str]) -> "Cases":
    from ..model.annotators.selection import Selection

    chances = np.full(len(cases), np.nan)
    if cases.has_gold.any():
        rows = np.flatnonzero(exported)
        selection = Selection.of(cases.take(rows))
        chances[rows] = selection.chance
        notes.extend(filter(None, [selection.assumed]))
    return replace(cases, gold_chance=chances)


def _with_gold(cases: "Cases", table: "Table", arguments: Namespace, notes: list[str]) -> "Cases":
    from ..tables.gold import read_gold

    options = {name: getattr(arguments, name) for name in ("missing", "encoding", "decimal")}
    labels, chances, more = read_gold(arguments.gold, table, **options)
    notes += more
    if differ := np.count_nonzero(cases.has_gold & (labels >= 0) & (labels != cases.labels)):
        notes.append(f"--gold replaces {differ:,} label(s) of {arguments.file}.")
    assert cases.gold_chance is not None
    stays = np.isnan(chances) & (cases.has_gold | (labels < 0))
    return replace(
        cases,
        labels=np.where(labels >= 0, labels, cases.labels),
        gold_chance=np.where(stays, cases.gold_chance, chances),
    )
