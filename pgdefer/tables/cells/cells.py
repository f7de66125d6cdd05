"""Some of a table's columns, with each cell as a code into the distinct values.

Ten million votes have a handful of spellings, so everything later interprets values, not cells.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import MAX_CLASSES, Flags, Floats, Indices, fold
from .encoding import encode
from .numbers import parse
from .source import Source
from .spelling import MISSING, counted, listed, matching, quoted

# A number, or folded text: 1, 1.0 and 1,0 are one meaning, as are Spam and spam.
Meaning = float | str

# Language models close a word with a full stop, and put it in bold or in quotes.
_DRESSED = re.compile(r"""([*"'`]*)(.*?[^\W_].*?)\.?\1\.?""", re.DOTALL)


def undressed(text: str) -> str:
    return found[2] if (found := _DRESSED.fullmatch(text[:200])) and len(text) <= 200 else text


def meanings(texts: Iterable[str]) -> list[Meaning]:
    texts = [undressed(fold(text)) for text in texts]
    pairs = zip(parse(pa.array(texts, pa.string())).tolist(), texts, strict=True)
    return [text if np.isnan(number) else number for number, text in pairs]


@dataclass(frozen=True, eq=False)
class Cells:
    """``values[codes[c, r]]`` is the cell in column ``names[c]`` of the source's row ``rows[r]``.

    Every value is in some cell. ``rows`` is None for all the source's rows.
    """

    source: Source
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
        numbers, written = self.stored.copy(), np.isnan(self.stored)
        if written.any():
            numbers[written] = parse(self.values.filter(written))
        return numbers

    @property
    def fractions(self) -> Flags:
        return (self.numbers > 0) & (self.numbers < 1)

    @property
    def in_unit_range(self) -> Flags:
        return (self.numbers >= 0) & (self.numbers <= 1)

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

    @cached_property
    def _words(self) -> list[Meaning]:
        return meanings(self.values.filter(np.isnan(self.numbers)).to_pylist())

    def look_up(self, table: dict[Meaning, int]) -> Floats:
        """Each value's entry in the table, or NaN. Soft votes may be millions, words are few."""
        found = np.full(len(self.values), np.nan)
        words = np.flatnonzero(np.isnan(self.numbers))
        if words.size:
            found[words] = [table.get(m, np.nan) for m in self._words]
        if known := sorted(meaning for meaning in table if isinstance(meaning, float)):
            near = np.searchsorted(known, self.numbers).clip(max=len(known) - 1)
            hit = np.array(known)[near] == self.numbers
            found[hit] = np.array([table[number] for number in known])[near[hit]]
        return found

    def answers_given(self) -> list[str]:
        """The values that are not missing, as far as they could all be classes."""
        return self.values.filter(~self.missing)[:MAX_CLASSES].to_pylist()

    def column(self) -> np.ndarray:
        """The first column's cells, as str."""
        return self.values.to_numpy(zero_copy_only=False)[self.codes[0]]

    def take(self, rows: Indices) -> "Cells":
        """These rows, with a blank one for each -1."""
        codes = self.codes[:, rows]
        codes = np.where(rows < 0, np.int32(-1), codes) if rows.min(initial=0) < 0 else codes
        rows = rows if self.rows is None else np.where(rows < 0, -1, self.rows[rows])
        return replace(self, rows=rows).trimmed(codes)

    def holds(self, pattern: str) -> Flags:
        """The values that the file holds as text, and in which the pattern is found."""
        return pc.match_substring_regex(self.written, pattern).to_numpy(zero_copy_only=False)

    def with_texts(self, texts: list[str], codes: np.ndarray) -> "Cells":
        """Other cells in the same places: ``texts[codes]``."""
        values, stored, own = encode(pa.array(texts, pa.string()))
        return replace(self, values=values, stored=stored).trimmed(own[np.atleast_2d(codes)])

    def respelled(self, texts: list[str]) -> "Cells":
        """With another text for each value."""
        return self.with_texts(texts, self.codes)

    def last_filled(self) -> "Cells":
        """One column: in each row, the last of the cells that is not missing."""
        codes = self.codes[:1]
        for later in self.codes[1:]:
            codes = np.where(self.missing[later], codes, later)
        return replace(self, names=self.names[-1:]).trimmed(codes)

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
                    self.source.note(
                        f"read {quoted(cells.texts[marked.argmax()])} as missing in "
                        f"{counted(gone.sum(), 'cell')} of {listed(names, 3)}."
                    )
                    cells = cells.trimmed(np.where(gone, np.int32(-1), cells.codes))
        return cells

    def trimmed(self, codes: np.ndarray) -> "Cells":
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
        """The source's row for one of ours."""
        return int(index if self.rows is None else self.rows[index])

    def locate(self, values: Flags) -> tuple[str, str]:
        """The file of the first cell that holds a marked value, and its row, column and text."""
        cells = values[self.codes]
        row = cells.any(axis=0).argmax()
        column = cells[:, row].argmax()
        text = self.values[int(self.codes[column, row])].as_py()
        name, cell = self.source.cell(self.row(row), self.names[column])
        held = f"holds {quoted(text)}" if text else "is blank"
        return name, f"{cell} {held}"

    def first(self, values: Flags) -> str:
        """The text of the first cell that holds a marked value."""
        cells = self.codes.T.ravel()
        return self.values[int(cells[values[cells].argmax()])].as_py()

    def column_of(self, values: Flags) -> str:
        """The first column that holds a marked value."""
        return self.names[values[self.codes].any(axis=1).argmax()]

    def refuse(self, values: Flags, problem: str) -> None:
        """Fail at the first cell that holds one of the marked values, if any is marked."""
        if values.any():
            self.fail_at(values, problem)

    def fail_at(self, values: Flags, problem: str) -> NoReturn:
        raise ValueError("{}: {}, {}".format(*self.locate(values), problem))

    def refuse_answers(self, values: Flags, problem: str) -> None:
        if values.any():
            fix = self.source.as_missing(self.first(values))
            self.fail_at(values, f"{problem}: correct it, or {fix} if it means no answer")

    def note_rows(self, rows: Flags, sentence: str) -> None:
        if rows.any():
            self.source.note_count(rows.sum(), self.row(rows.argmax()), sentence)
