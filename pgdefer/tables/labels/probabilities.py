"""The columns of a user's own classifier, and the class that each speaks of."""

import re
from collections.abc import Mapping

import numpy as np

from ...core.checks import Floats, fold
from ..cells.cells import Cells
from ..cells.spelling import listed, quoted
from .classes import SIDE, Classes
from .discovery import NEGATION

_WORDS = re.compile(r"(?<![^\W_])-\d+|\d+|[^\W\d_]+")
_PROBABILITY = {"p", "pr", "prob", "proba", "probs", "probability", "class", "label", "of"}
_NEEDED = "but every case needs the classifier's probability"


def read_classifier(
    columns: list[Cells], coding: Classes, stated: Mapping[str, str], by_name: bool = True
) -> tuple[Floats, dict[str, str]]:
    """Each case's probability of each class, and the classes of the columns that have one.

    ``stated`` holds the classes of a saved model's columns. If it recorded none, ``by_name`` is
    False: one column then speaks of the positive class, and several are in the classes' order.
    """
    names, classes = [column.names[0] for column in columns], coding.names
    saved = {fold(name): classes.index(c) for name, c in stated.items() if c in classes}
    places = [saved.get(fold(name)) for name in names]
    if None in places and (by_name or len(names) > 1):
        places = _by_name(names, classes)
        if not by_name and None in places:
            places = list(range(len(names)))
    if len(columns) == 1:
        probabilities, places[0] = _from_one(columns[0], coding, places[0])
    else:
        places = _completed(places, columns[0], names, classes)
        probabilities = _from_each([columns[places.index(c)] for c in range(len(classes))])
    found = zip(names, places, strict=True)
    return probabilities, {name: classes[place] for name, place in found if place is not None}


def _from_one(column: Cells, coding: Classes, place: int | None) -> tuple[Floats, int | None]:
    """The probabilities, and the class that the column speaks of, unless it names classes."""
    n_classes, named = len(coding.names), coding.named(column)
    column.refuse(column.missing, _NEEDED)
    if n_classes > 2:
        column.refuse(
            np.isnan(named),
            f"but with {n_classes} classes --classifier-column needs a column of probabilities for "
            "each, as in 'p_*', or one column of predicted classes",
        )
    if not np.isnan(named).any() and (place is None or np.isnan(column.look_up(SIDE)).any()):
        return np.eye(n_classes)[named.astype(int)[column.codes[0]]], None
    if place is None:
        second, place = coding.decode(column), int(coding.sides != [1, 0])
    else:
        chance = Classes(("0", "1")).decode(column)
        second = chance if place else 1 - chance
    return np.column_stack([1 - second, second])[column.codes[0]], place


def _from_each(columns: list[Cells]) -> Floats:
    table = np.column_stack([_probabilities(column)[column.codes[0]] for column in columns])
    totals = table.sum(axis=1)
    # Each may have been rounded to two decimals.
    if (wrong := np.flatnonzero(abs(totals - 1) > min(0.01 + 0.005 * len(columns), 0.5))).size:
        source, row = columns[0].sheet.where(columns[0].row(wrong[0]))
        raise ValueError(
            f"{source}: the classifier's probabilities in row {row} add up to "
            f"{totals[wrong[0]]:.3g}, not 1: give one column for each class"
        )
    return table / totals[:, None]


def _probabilities(column: Cells) -> Floats:
    column.refuse(column.missing, _NEEDED)
    column.refuse(~((column.numbers >= 0) & (column.numbers <= 1)), "which is not a probability")
    return column.numbers


def _by_name(names: list[str], classes: tuple[str, ...]) -> list[int | None]:
    """The class that each column's name holds as whole words, such as p_cat or prob2."""
    phrases = {tuple(_words(name)): code for code, name in enumerate(classes)}
    spans = [_spans(_words(name), phrases) for name in names]
    if len(names) == 1:
        return [_of_one(_words(names[0]), spans[0], len(classes))]
    # The longest phrase wins, and then the last or else the first, as in model2_p1 or p1_model2.
    readings = [
        [
            max(found, key=lambda s: (s[1] - s[0], side * s[0]))[2] if found else None
            for found in spans
        ]
        for side in (1, -1)
    ]
    return max(readings, key=lambda places: len(set(places) - {None}))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"(?<=\d)\.0\b", "", name))
    return _WORDS.findall(fold(spaced))


def _spans(words: list[str], phrases: dict[tuple[str, ...], int]) -> list[tuple[int, int, int]]:
    ranges = ((a, b) for a in range(len(words)) for b in range(a + 1, len(words) + 1))
    return [(a, b, phrases[phrase]) for a, b in ranges if (phrase := tuple(words[a:b])) in phrases]


def _of_one(words: list[str], spans: list[tuple[int, int, int]], n_classes: int) -> int | None:
    if not spans or n_classes > 2:
        return None
    start, end, code = max(spans, key=lambda span: span[1] - span[0])
    if any(other != code and not start <= a < b <= end for a, b, other in spans):
        return None  # As in spam_or_ham.
    rest = words[:start] + words[end:]
    if len("".join(words[start:end]).lstrip("-")) == 1 and not (rest and set(rest) <= _PROBABILITY):
        return None  # The 0 of model_0 is no class, and nor is the p of p.
    return 1 - code if start and re.fullmatch(NEGATION, words[start - 1]) else code


def _completed(
    places: list[int | None], first: Cells, names: list[str], classes: tuple[str, ...]
) -> list[int | None]:
    if len(names) != len(classes):
        first.sheet.fail(
            f"--classifier-column gives {len(names)} columns ({listed(names)}) for the "
            f"{len(classes)} classes {listed(classes)}: give one for each class, and list them in "
            "--classes if the table lacks some"
        )
    if set(places) == set(range(len(classes))):
        return places
    numbers = [re.findall(r"\d+", name)[-1:] for name in names]
    counted_from = [[[str(start + c)] for c in range(len(classes))] for start in (0, 1)]
    for run in counted_from:
        if sorted(numbers) == sorted(run):  # As predict_proba numbers the sorted classes.
            ordered = sorted(classes, key=_sort_key)
            found: list[int | None] = [classes.index(ordered[run.index(n)]) for n in numbers]
            first.sheet.note(
                f"took the classifier's numbered columns as {listed(ordered, 12)}, in that order; "
                "names such as p_CLASS would settle it."
            )
            return found
    left = set(range(len(classes))) - set(places)
    if len(left) == places.count(None) == 1:
        return [min(left) if place is None else place for place in places]
    first.sheet.fail(
        f"the names {listed(names)} do not say which is the probability of "
        f"{quoted(classes[min(left)])}: "
        "name each column after its class, as in p_CLASS"
    )


def _sort_key(name: str) -> tuple[bool, float | str]:
    try:
        return False, float(name)
    except ValueError:
        return True, name
