"""What each label, vote or probability says about the classes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import Floats, fold
from ..cells.cells import Cells, Meaning, meanings
from ..cells.spelling import MISSING, listed, quoted

# (no, yes). Excel writes its booleans in the language of the computer.
PAIRS: list[tuple[Meaning, Meaning]] = [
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
SIDE = {meaning: side for pair in PAIRS for side, meaning in enumerate(pair)}


@dataclass(frozen=True)
class Classes:
    """The classes in order. Of two, the second is positive, by choice if ``positive_known``."""

    names: tuple[str, ...]
    positive_known: bool = True

    @cached_property
    def meanings(self) -> list[Meaning]:
        return meanings(self.names)

    @cached_property
    def sides(self) -> list[int | None]:
        return [SIDE.get(meaning) for meaning in self.meanings]

    def named(self, cells: Cells) -> Floats:
        """The class that each distinct value names, or NaN."""
        table = {meaning: code for code, meaning in enumerate(self.meanings)}
        if len(table) == len(self.names):
            return cells.look_up(table)
        # Declared classes such as a and A, or 1.1 and 1.10, are told apart by their spelling.
        exact = pc.index_in(cells.values, pa.array(self.names)).to_numpy(zero_copy_only=False)
        lone = {m: code for m, code in table.items() if self.meanings.count(m) == 1}
        return np.where(np.isnan(exact), cells.look_up(lone), exact)

    def decode(self, cells: Cells, soft: bool = True) -> Floats:
        """Each distinct value as a class's code, or NaN if missing.

        With two classes and ``soft``, a value may also be the probability of the second.
        """
        if answers := MISSING & set(map(fold, self.names)):
            cells = replace(cells, answers=answers)
        fraction = cells.fractions & soft
        if len(self.names) == 2:
            decoded = self._decode_two(cells, fraction, soft)
            expected = f"neither {quoted(self.names[0])} nor {quoted(self.names[1])}"
            expected += " nor a probability" if fraction.any() else ""
        else:
            decoded, expected = self.named(cells), f"none of the classes {listed(self.names)}"
        cells.refuse_answers(np.isnan(decoded) & ~cells.missing, f"which is {expected}")
        return decoded

    def from_chance_of_yes(self, cells: Cells, chance: Floats) -> Floats:
        """The chance of the second class, from that of 1, yes or whatever is flagged."""
        cells.refuse(
            ~np.isnan(chance) & (not self.positive_known),
            f"but the classes are {listed(self.names)}: say with --positive which of them "
            "1, yes or a high number stands for",
        )
        return 1 - chance if self.sides == [1, 0] else chance

    def _decode_two(self, cells: Cells, fraction: np.ndarray, soft: bool) -> Floats:
        numbers, named, says_yes = cells.numbers, self.named(cells), cells.look_up(SIDE)
        says_yes[fraction] = numbers[fraction]
        if self.sides in ([0, 1], [1, 0]):
            coded = ~np.isnan(says_yes)
            if self.sides == [1, 0] and fraction.any():
                cells.source.note(
                    f"read fractions as the chance of {quoted(self.names[0])}, the negative "
                    f"class: {cells.locate(fraction)[1]}."
                )
        else:
            # 1 and yes stand for the positive class only where they cannot mean anything else.
            probability = cells.in_unit_range & (fraction & np.isnan(named)).any()
            if any(isinstance(meaning, float) for meaning in self.meanings):
                coded = probability & probability[~cells.missing].all()
            elif soft and np.isnan(named).all() and self.sides[0] != 1 and self.sides[1] != 0:
                coded = ~np.isnan(says_yes)
            else:
                coded = probability | (cells.in_unit_range & soft & cells.source.from_code)
        if (minus := coded & (numbers == -1)).any() and (other_no := (says_yes < 1) & ~minus).any():
            cells.fail_at(
                minus,
                f"but {cells.locate(other_no)[1]}, so -1 may be a class or no answer: "
                f"{cells.source.as_missing('-1')} if it is no answer, or give "
                f"{cells.source.as_classes(['-1', '0', '1'])} if it is a class",
            )
        return np.where(
            coded, self.from_chance_of_yes(cells, np.where(coded, says_yes, np.nan)), named
        )

    def decode_ratings(
        self, cells: Cells, ends: tuple[float, float] | None, cut: float | None
    ) -> Floats:
        """Each rating as a vote: in proportion between the scale's ends, or yes from ``cut`` up."""
        ratings, named = cells.numbers, self.named(cells)
        low, high = ends or (-np.inf, np.inf)
        rated = (min(low, high) <= ratings) & (ratings <= max(low, high))
        scale = f"a rating from {low:g} to {high:g}" if ends else "a rating"
        worded = np.isnan(ratings) & ~np.isnan(named)
        cells.refuse_answers(~(rated | worded | cells.missing), f"which is not {scale}")
        if cut is None:
            chance = (ratings - low) / (high - low)
        else:
            chance = np.where(rated, ratings >= cut if low < high else ratings <= cut, np.nan)
        return np.where(worded, named, self.from_chance_of_yes(cells, chance))


ZERO_ONE = Classes(("0", "1"))
