"""The two classes, and what each label or vote says about them."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..core.checks import Floats, fold
from .numbers import missing, parse
from .sheet import Sheet
from .spelling import listed, quoted

# A number, or folded text: 1, 1.0 and 1,0 are one meaning, as are Spam and spam.
Meaning = float | str

# (no, yes). Excel writes its booleans in the language of the computer.
_PAIRS: list[tuple[Meaning, Meaning]] = [
    (0.0, 1.0),
    (-1.0, 1.0),
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("f", "t"),
    ("negative", "positive"),
    ("falsch", "wahr"),
    ("faux", "vrai"),
    ("falso", "verdadero"),
]
_SIDE = {meaning: side for pair in _PAIRS for side, meaning in enumerate(pair)}


@dataclass(frozen=True)
class Classes:
    """``names`` is (negative, positive); ``guessed`` says that nobody chose their order."""

    names: tuple[str, str]
    guessed: bool = False

    def decode(self, cells: Sheet, soft: bool = True) -> Floats:
        """Each distinct value as the probability of the positive class, or NaN if missing."""
        numbers, filled = parse(cells.values, ".,"), ~missing(cells.values)
        classes = meanings(pa.array(self.names))
        named = _look_up({meaning: side for side, meaning in enumerate(classes)}, cells, numbers)
        says_yes = _look_up(_SIDE, cells, numbers)
        fraction = (numbers > 0) & (numbers < 1) & soft
        says_yes[fraction] = numbers[fraction]

        sides = [_SIDE.get(meaning) for meaning in classes]
        if sides == [0, 1]:
            decoded = says_yes
        elif sides == [1, 0]:
            decoded = 1 - says_yes
            if fraction.any():
                cells.note(
                    f"read fractions as the chance of {quoted(self.names[0])}, the negative "
                    f"class: {cells.locate(fraction)}."
                )
        else:
            # 1 and yes stand for the positive class only where they cannot mean anything else.
            probability = (numbers >= 0) & (numbers <= 1) & fraction.any()
            if any(isinstance(meaning, float) for meaning in classes):
                coded = probability & probability[filled].all()
            elif soft and np.isnan(named).all() and sides[0] != 1 and sides[1] != 0:
                coded = ~np.isnan(says_yes)
            else:
                coded = probability
            cells.refuse(
                coded & self.guessed,
                f"but the classes are {listed(self.names)}: say with --positive which of them "
                "1, yes or a high probability stands for",
            )
            decoded = np.where(coded, says_yes, named)
        cells.refuse(
            np.isnan(decoded) & filled,
            f"which is neither {quoted(self.names[0])} nor {quoted(self.names[1])}"
            + (" nor a probability" if fraction.any() else " (there can be only two classes)")
            + ": correct it",
        )
        if (other_no := (says_yes < 1) & (numbers != -1)).any() and -1 in numbers:
            cells.refuse(
                numbers == -1,
                f"but {cells.locate(other_no)}, so -1 may be a class or no answer: write the "
                "classes as 0/1 or as -1/1, and leave missing answers blank",
            )
        return decoded


def _look_up(sides: dict[Meaning, int], cells: Sheet, numbers: Floats) -> Floats:
    """The side of each distinct value, or NaN. Soft votes may be millions, words are few."""
    found = np.full(numbers.size, np.nan)
    words = np.flatnonzero(np.isnan(numbers))
    found[words] = [sides.get(fold(word), np.nan) for word in cells.values.take(words).to_pylist()]
    for meaning, side in sides.items():
        if isinstance(meaning, float):
            found[numbers == meaning] = side
    return found


def meanings(values: pa.StringArray) -> list[Meaning]:
    numbers = parse(values, ".,").tolist()
    pairs = zip(numbers, values.to_pylist(), strict=True)
    return [fold(text) if np.isnan(number) else number for number, text in pairs]


def find_classes(labels: Sheet, votes: Sheet, positive: str | None) -> Classes:
    """The two commonest labels, put in order. Votes supply a class that the labels lack."""
    spellings = _spellings(labels)
    if not spellings:
        labels.fail(f"there are no answers in {listed(labels.names)}")
    counts = {meaning: sum(found.values()) for meaning, found in spellings.items()}
    ranked = sorted(counts, key=lambda meaning: (-counts[meaning], str(meaning)))
    first = ranked[0]
    if first in _SIDE:
        # "yes" beside 1 is the same class again.
        ranked = [first, *(other for other in ranked if _SIDE.get(other) != _SIDE[first])]
    if len(ranked) == 1:
        spellings = _spellings(votes) | spellings
        ranked.append(_other_class(first, list(spellings), labels))
    pair = ranked[:2]

    natural = all(meaning in _SIDE for meaning in pair)
    numeric = all(isinstance(meaning, float) for meaning in pair)
    if natural:
        pair.sort(key=_SIDE.__getitem__)
    elif numeric:
        pair.sort()
    negative, flagged = (
        f"{meaning:.15g}"
        if isinstance(meaning, float)
        else min(found := spellings.get(meaning, {meaning: 0}), key=lambda s: (-found[s], s))
        for meaning in pair
    )
    if positive is None:
        if not natural:
            labels.note(
                f"took the {'larger' if numeric else 'rarer'} class, {quoted(flagged)}, as "
                f"positive and {quoted(negative)} as negative; --positive chooses."
            )
        return Classes((negative, flagged), guessed=not natural)
    [wanted] = meanings(pa.array([str(positive).strip()]))
    if natural and wanted in _SIDE:
        wanted = pair[_SIDE[wanted]]
    if wanted not in pair:
        labels.fail(
            f"--positive {quoted(str(positive))} is not a class: give {quoted(negative)} or "
            f"{quoted(flagged)}"
        )
    return Classes((negative, flagged) if wanted == pair[1] else (flagged, negative))


def _spellings(cells: Sheet) -> dict[Meaning, Counter[str]]:
    counts = np.bincount(cells.codes.ravel(), minlength=len(cells.values))
    spellings: dict[Meaning, Counter[str]] = {}
    found = zip(meanings(cells.values), cells.texts, counts, missing(cells.values), strict=True)
    for meaning, text, count, blank in found:
        if not blank:
            spellings.setdefault(meaning, Counter())[text] = count
    return spellings


def _other_class(only: Meaning, seen: list[Meaning], labels: Sheet) -> Meaning:
    if only in _SIDE:
        partners = [pair[1 - _SIDE[only]] for pair in _PAIRS if only in pair]
        return next((partner for partner in partners if partner in seen), partners[0])
    others = [meaning for meaning in seen if meaning != only]
    if len(others) != 1:
        labels.refuse(~missing(labels.values), "as does every other: add cases of the other class")
    return others[0]
