"""Columns of probabilities: a classifier's, or those of an expert who answers with them."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from ...core.checks import MAX_CLASSES, MAX_EVIDENCE, Floats, Indices, check_limit, fold
from ..cells.cells import Cells
from ..cells.source import Source
from ..cells.spelling import listed, quoted
from .ballots import Distributions
from .classes import SIDE, ZERO_ONE, Classes
from .column_names import alike, by_name, by_number, split_names, words

_NEEDED = "but every case needs the classifier's probability"


def read_classifier(
    columns: list[Cells], classes: Classes, stated: Mapping[str, str], in_order: bool = False
) -> tuple[Floats, dict[str, str]]:
    """Each case's probability of each class, and the classes of the columns that have one.

    ``stated`` holds the classes of a fitted model's columns. With ``in_order``, as always in
    code, columns whose names do not say are in the order of the classes.
    """
    names, known = [column.names[0] for column in columns], classes.names
    saved = {fold(name): known.index(c) for name, c in stated.items() if c in known}
    places = [saved.get(fold(name)) for name in names]
    for column in columns:
        column.refuse(column.missing, _NEEDED)
    if len(columns) == 1:
        place = by_name(names, known)[0] if places == [None] else places[0]
        probabilities, places[0] = _from_one(columns[0], classes, place)
    else:
        if set(places) != set(range(len(known))):
            places = [*places_of(columns[0].source, names, known, in_order)]
        probabilities = normalised(_numbers(columns), columns)[:, np.argsort(np.array(places))]
    found = zip(names, places, strict=True)
    return probabilities, {name: known[place] for name, place in found if place is not None}


def as_format_1_read(names: list[str], classes: Classes) -> dict[str, str]:
    """A model that does not say took a lone column for the positive class's, whatever its name."""
    if len(names) == 1 and by_name(names, classes.names) != [None]:
        return {names[0]: classes.names[classes.sides != [1, 0]]}
    return {}


def places_of(
    source: Source, names: list[str], classes: tuple[str, ...], in_order: bool = False
) -> list[int]:
    """The class of each of these columns, of which every class has one."""
    in_order = in_order or source.from_code
    if len(names) != len(classes):
        source.fail(
            f"there are {len(names)} columns ({listed(names)}) for the {len(classes)} classes "
            f"{listed(classes)}: give one for each class, and list every class, as in "
            f"{source.as_classes(['a', 'b', 'c'])}, if the table lacks some"
        )
    places = by_name(names, classes)
    left = sorted(set(range(len(classes))) - set(places))
    if left and (numbered := by_number(names, classes)) is not None:
        if not in_order:
            source.note(
                f"took {listed(names, 12)} as {listed((classes[c] for c in numbered), 12)}, by "
                "their numbers; names such as p_CLASS would settle it."
            )
        return numbered
    if len(left) == places.count(None) <= 1:
        return [left[0] if place is None else place for place in places]
    if not in_order:
        source.fail(
            f"the names {listed(names)} do not say which is the probability of "
            f"{quoted(classes[left[0]])}: name each column after its class, as in p_CLASS"
        )
    return list(range(len(classes)))


def find_class_columns(
    names: Sequence[str],
    column: Callable[[str], Cells],
    classes: Collection[str],
    known: Collection[str] = (),
) -> dict[str, list[str]]:
    """The experts who have a column per class among ``names``, such as gpt in gpt_cat, gpt_dog.

    ``classes`` are those seen so far, and ``known`` are a fitted model's experts.
    """
    found, column, familiar = dict[str, list[str]](), cache(column), set(map(fold, known))
    free = {name for name in names if fold(name) not in familiar}
    for members in alike([name for name in names if name in free]):
        if len(members) <= MAX_CLASSES and free.issuperset(members):
            expert, parts = split_names(members)
            is_known = fold(expert) in familiar and len(members) == len(classes)
            if is_known or _are_shares(members, column, parts, classes):
                found[expert] = members
                free.difference_update(members)
    return dict(sorted(found.items(), key=lambda item: names.index(item[1][0])))


def read_marks(columns: list[Cells]) -> Floats:
    """(rows, columns): probabilities, counts, or 1 for a tick and 0 for none."""
    if any(column.fractions.any() for column in columns):
        return _numbers(columns)
    if all((column.missing | (column.numbers >= 0)).all() for column in columns):
        numbers = np.column_stack([np.nan_to_num(c.numbers)[c.codes[0]] for c in columns])
        # Some tools tick a class with its number.
        if any(np.count_nonzero(column.numbers > 0) > 1 for column in columns):
            return numbers
    marks = [
        np.where(c.missing, 0, np.nan_to_num(c.look_up(SIDE), nan=1))[c.codes[0]] for c in columns
    ]
    return np.column_stack(marks)


def distributions(
    columns: list[Cells], marks: Floats, case: Indices | None, worker: Indices | int
) -> Distributions:
    """The rows of `read_marks` that hold an answer."""
    rows = np.flatnonzero(marks.any(axis=1))
    return Distributions(
        columns[0].source,
        [column.names[0] for column in columns],
        normalised(marks[rows], columns, rows),
        rows if case is None else case[rows],
        np.broadcast_to(worker, len(marks))[rows],
    )


def counted_votes(columns: list[Cells], counts: Floats, case: Indices) -> Distributions:
    """A row for each vote of an unknown worker, from each case's count of every class."""
    check_limit(counts.sum(), MAX_EVIDENCE / len(columns) / 10, "counted votes")
    row, answer = (index.repeat(counts[counts > 0].astype(np.intp)) for index in counts.nonzero())
    names, shares = [column.names[0] for column in columns], np.eye(len(columns))[answer]
    return Distributions(columns[0].source, names, shares, case[row], np.full(row.size, -1))


def normalised(table: Floats, columns: list[Cells], rows: Indices | None = None) -> Floats:
    totals = table.sum(axis=1)
    if (wrong := np.flatnonzero(~add_up(totals, len(columns)))).size:
        first = columns[0]
        name, row = first.source.where(first.row(wrong[0] if rows is None else rows[wrong[0]]))
        raise ValueError(
            f"{name}: {listed((column.names[0] for column in columns), 3)} in row {row} add up "
            f"to {totals[wrong[0]]:.3g}, not 1: give the probability of every class"
        )
    return table / totals[:, None]


def add_up(totals: Any, n_columns: int) -> Any:
    """Each may have been rounded to two decimals."""
    return abs(totals - 1) <= min(0.01 + 0.005 * n_columns, 0.45)


def _numbers(columns: list[Cells]) -> Floats:
    for column in columns:
        column.refuse(~(column.in_unit_range | column.missing), "which is not a probability")
    return np.column_stack([np.nan_to_num(c.numbers)[c.codes[0]] for c in columns])


def _are_shares(
    names: list[str], column: Callable[[str], Cells], parts: list[str], classes: Collection[str]
) -> bool:
    """Experts may be called e_0 and e_1 too, so the cells must bear the names out."""
    named = len(classes) > 1 and set(map(words, classes)) <= set(map(words, parts))
    telling = named and not all(len(part) == 1 or part.isdigit() for part in parts)
    soft = any(column(name).fractions.any() for name in names[: None if named else 3])
    if not (soft or telling):
        return False
    if soft and (telling or (named and len(classes) > 2)):
        return True
    for cells in map(column, names):
        if not (
            cells.in_unit_range | cells.missing | (not soft and cells.look_up(SIDE) >= 0)
        ).all():
            return False
    columns = list(map(column, names))
    filled = np.column_stack([~c.missing[c.codes[0]] for c in columns])
    right = add_up(read_marks(columns).sum(axis=1), len(names)) & (filled.all(axis=1) | telling)
    return 10 * right.sum() > 9 * filled.any(axis=1).sum()


def _from_one(column: Cells, classes: Classes, place: int | None) -> tuple[Floats, int | None]:
    """The probabilities, and the class that the column speaks of, unless it names classes."""
    n_classes, named = len(classes.names), classes.named(column)
    if n_classes > 2:
        column.refuse(
            np.isnan(named),
            f"but with {n_classes} classes {column.source.classifier_option} needs a column of "
            "probabilities for each, as in 'p_*', or one column of predicted classes",
        )
    if not np.isnan(named).any() and (place is None or np.isnan(column.look_up(SIDE)).any()):
        return np.eye(n_classes)[named.astype(int)[column.codes[0]]], None
    if place is None:
        second, place = classes.decode(column), int(classes.sides != [1, 0])
    else:
        chance = ZERO_ONE.decode(column)
        second = chance if place else 1 - chance
    return np.column_stack([1 - second, second])[column.codes[0]], place
