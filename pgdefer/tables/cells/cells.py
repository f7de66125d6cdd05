"""Some of a sheet's columns, with each cell as a code into the distinct values.

Ten million votes have a handful of spellings, so everything later interprets values, not cells.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import Flags, Floats, Indices, fold
from .numbers import parse
from .spelling import MISSING, counted, listed, matching, quoted

if TYPE_CHECKING:
    from ..layout.sheet import Sheet

# A number, or folded text: 1, 1.0 and 1,0 are one meaning, as are Spam and spam.
Meaning = float | str


def meanings(texts: Iterable[str]) -> list[Meaning]:
    texts = [str(text).strip() for text in texts]
    pairs = zip(parse(pa.array(texts, pa.string())).tolist(), texts, strict=True)
    return [fold(text) if np.isnan(number) else number for number, text in pairs]


@dataclass(frozen=True, eq=False)
class Cells:
    """``values[codes[c, r]]`` is the cell in column ``names[c]`` of the sheet's row ``rows[r]``.

    Every value is in some cell. ``rows`` is None for all the sheet's rows.
    """

    sheet: "Sheet"
    names: list[str]
    values: pa.StringArray
    stored: Floats  # A value's number where the file holds it as one, else NaN.
    codes: np.ndarray
    rows: Indices | None = None
    answers: frozenset[str] = frozenset()  # Classes whose names usually mean "missing".

    @cached_property
    def texts(self) -> list[str]:
        return self.values.to_pylist()

    @cached_property
    def written(self) -> pa.StringArray:
        """The values that the file holds as text, with blanks for the rest."""
        return pc.if_else(np.isnan(self.stored), self.values, "")

    @cached_property
    def numbers(self) -> Floats:
        """Each value as a plain number, with either decimal mark, or NaN."""
        return np.where(np.isnan(self.stored), parse(self.written), self.stored)

    @cached_property
    def blank(self) -> Flags:
        return pc.equal(self.values, "").to_numpy(zero_copy_only=False)

    @cached_property
    def missing(self) -> Flags:
        words = pa.array(sorted(MISSING - self.answers))
        return pc.is_in(pc.utf8_lower(self.values), words).to_numpy(zero_copy_only=False)

    @cached_property
    def counts(self) -> Indices:
        counts, codes = np.zeros(len(self.values), np.intp), self.codes.ravel()
        for part in np.split(codes, range(0, codes.size, max(2**16, counts.size))):
            counts += np.bincount(part, minlength=counts.size)  # In parts, as it copies them.
        return counts

    def look_up(self, table: dict[Meaning, int]) -> Floats:
        """Each value's entry in the table, or NaN. Soft votes may be millions, words are few."""
        found = np.full(len(self.values), np.nan)
        words = np.flatnonzero(np.isnan(self.numbers))
        found[words] = [table.get(fold(w), np.nan) for w in self.values.take(words).to_pylist()]
        if known := sorted(meaning for meaning in table if isinstance(meaning, float)):
            near = np.searchsorted(known, self.numbers).clip(max=len(known) - 1)
            hit = np.array(known)[near] == self.numbers
            found[hit] = np.array([table[number] for number in known])[near[hit]]
        return found

    def column(self) -> np.ndarray:
        """The first column's cells, as str."""
        return self.values.to_numpy(zero_copy_only=False)[self.codes[0]]

    def take(self, rows: Indices) -> "Cells":
        """These rows, with a blank one for each -1."""
        codes = self.codes[:, rows]
        codes = np.where(rows < 0, np.int32(-1), codes) if rows.min(initial=0) < 0 else codes
        rows = rows if self.rows is None else np.where(rows < 0, -1, self.rows[rows])
        return replace(self, rows=rows)._with_codes(codes)

    def without(self, declared: Sequence[str]) -> "Cells":
        """With the values declared missing made blank. ``COLUMN=VALUE`` is for those columns."""
        cells = self
        for declaration in declared:
            pattern, scoped, value = declaration.partition("=")
            scope = matching(pattern, self.names) if pattern and scoped else self.names
            found = cells.look_up({meanings([value if pattern and scoped else declaration])[0]: 0})
            if (marked := ~np.isnan(found) & ~cells.blank).any():
                gone = marked[cells.codes] & np.isin(self.names, scope)[:, None]
                if gone.any():
                    names = [n for n, hit in zip(self.names, gone.any(axis=1), strict=True) if hit]
                    self.sheet.note(
                        f"read {quoted(cells.texts[marked.argmax()])} as missing in "
                        f"{counted(gone.sum(), 'cell')} of {listed(names, 3)}."
                    )
                    cells = cells._with_codes(np.where(gone, np.int32(-1), cells.codes))
        return cells

    def _with_codes(self, codes: np.ndarray) -> "Cells":
        """With these codes, of which -1 is a blank, and only the values that they use."""
        values, stored = self.values, self.stored
        if codes.min(initial=0) < 0:
            if not self.blank.any():
                values, stored = (
                    pa.concat_arrays([values, pa.array([""])]),
                    np.append(stored, np.nan),
                )
            codes = np.where(codes < 0, pc.index(values, "").as_py(), codes)
        used = np.zeros(len(values), bool)
        used[codes] = True
        if not used.all():
            values, stored, codes = values.filter(used), stored[used], (used.cumsum() - 1)[codes]
        return replace(self, values=values, stored=stored, codes=codes)

    def row(self, index: int | np.integer) -> int:
        """The sheet's row for one of ours."""
        return int(index if self.rows is None else self.rows[index])

    def locate(self, values: Flags) -> tuple[str, str]:
        """The file of the first cell that holds a marked value, and its row, column and text."""
        cells = values[self.codes]
        row = cells.any(axis=0).argmax()
        column = cells[:, row].argmax()
        text = self.values[int(self.codes[column, row])].as_py()
        source, number = self.sheet.where(self.row(row))
        held = f"holds {quoted(text)}" if text else "is blank"
        return source, f"row {number}, column {quoted(self.names[column])} {held}"

    def refuse(self, values: Flags, problem: str) -> None:
        """Fail at the first cell that holds one of the marked values, if any is marked."""
        if values.any():
            self.fail_at(values, problem)

    def fail_at(self, values: Flags, problem: str) -> NoReturn:
        raise ValueError("{}: {}, {}".format(*self.locate(values), problem))

    def note_rows(self, rows: Flags, sentence: str) -> None:
        if rows.any():
            self.sheet.note_count(rows.sum(), self.row(rows.argmax()), sentence)
