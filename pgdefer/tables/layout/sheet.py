"""The named columns of a file, or of several files one under another."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.checks import Indices, fold
from ...core.files import FilePath
from ...kernels.threads import thread_count
from ..cells.cells import Cells
from ..cells.distinct import COMPILED_FROM
from ..cells.encoding import Encoded, blank, encode, holds_lists, unite
from ..cells.nested import OPENING
from ..cells.numbers import parse
from ..cells.source import Source
from ..cells.spelling import MISSING, counted, listed, matching, quoted
from ..formats import Grid, Hints, read_grid

# What pandas calls an index that had no name.
_UNNAMED = re.compile(r"(Unnamed: \d+(\.\d+)?|__index_level_\d+__)?")
_SUMMARY = re.compile(r"((grand |sub)?totals?|totale|sum|summe|gesamt|average|mean)( rows?)?:?")


@dataclass(eq=False)
class Page:
    """One file. ``kept`` is the grid's row behind each of ours, and is None if they are the same.

    ``derived`` holds the columns that were made from others, such as paths, by their folded names,
    and ``parts`` those that a column of probabilities was spread into.
    """

    source: str
    grid: Grid
    names: list[str]
    kept: Indices | None = None
    derived: dict[str, tuple[str, Encoded]] = field(default_factory=dict)
    hidden: frozenset[str] = frozenset()
    parts: dict[str, list[str]] = field(default_factory=dict)
    _encoded: dict[int, Encoded] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.grid) if self.kept is None else self.kept.size

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where the columns with each folded name are."""
        places: dict[str, list[int]] = {}
        for place, name in enumerate(self.names):
            if not _UNNAMED.fullmatch(name):
                places.setdefault(fold(name), []).append(place)
        return places

    @cached_property
    def titles(self) -> dict[str, str]:
        """The name of every column, by its folded form."""
        own = {bare: self.names[places[0]] for bare, places in self.places.items()}
        own |= {bare: name for bare, (name, _) in self.derived.items()}
        return {bare: name for bare, name in own.items() if bare not in self.hidden}

    @property
    def rows(self) -> Indices:
        return np.arange(len(self)) if self.kept is None else self.kept

    def find(self, name: str) -> str | None:
        return self.titles.get(fold(name))

    def number(self, row: int | np.integer) -> int:
        """As a spreadsheet shows it."""
        return int(self.grid.header_row + 1 + (row if self.kept is None else self.kept[row]))

    def take(self, rows: Indices) -> "Page":
        derived = {
            bare: (name, cells._replace(codes=cells.codes[rows]))
            for bare, (name, cells) in self.derived.items()
        }
        return replace(self, kept=self.rows[rows], derived=derived)

    def with_columns(self, columns: dict[str, Encoded], hidden: Collection[str] = ()) -> "Page":
        derived = self.derived | {fold(name): (name, cells) for name, cells in columns.items()}
        return replace(self, derived=derived, hidden=self.hidden | set(map(fold, hidden)))

    def encoded(self, place: int) -> Encoded:
        """A column, in all the grid's rows."""
        if place not in self._encoded:
            self._encoded[place] = encode(self.grid.columns[place], self.grid.delimiter is not None)
        return self._encoded[place]

    def block(self, names: Sequence[str]) -> Encoded | None:
        """These columns end to end, if they can be encoded at once, as thousands need to be."""
        places = [self.places.get(fold(name), []) for name in names]
        if self.grid.delimiter is None or self.derived or any(len(alike) != 1 for alike in places):
            return None
        chunks = [chunk for [place] in places for chunk in self.grid.columns[place].chunks]
        found = encode(pa.chunked_array(chunks, pa.string()), escaped=True)
        codes = found.codes.reshape(len(names), len(self.grid))
        return found if self.kept is None else found._replace(codes=codes[:, self.kept].ravel())

    def is_blank(self, place: int) -> bool:
        lists = holds_lists(self.grid.columns[place])
        return not lists and not any(self.encoded(place).values[:2].to_pylist())

    def is_readable(self, name: str) -> bool:
        places = self.places.get(fold(name), [])
        is_sound = len(places) == 1 and places[0] not in self.grid.damaged
        return fold(name) in self.derived or is_sound

    def is_nested(self, name: str) -> bool:
        """Whether any of a column's cells may be a list or an object."""
        if not (self.grid.may_nest and self.is_readable(name)):
            return False
        return self.numeric_lists(name) is not None or bool(
            pc.any(pc.match_substring_regex(self.column(name).values, OPENING)).as_py()
        )

    def numeric_lists(self, name: str) -> pa.ChunkedArray | None:
        """The grid's column, if the file types it as lists of floats."""
        if fold(name) in self.derived or not self.is_readable(name):
            return None
        column = self.grid.columns[self.places[fold(name)][0]]
        is_lists = holds_lists(column) and hasattr(column.type, "value_type")
        return column if is_lists and pa.types.is_floating(column.type.value_type) else None

    def column(self, name: str) -> Encoded:
        if fold(name) in self.derived:
            return self.derived[fold(name)][1]
        if (places := self.places.get(fold(name))) is None:
            return blank(len(self))
        if len(places) > 1:
            raise ValueError(
                f"{self.source}: {len(places)} columns are named {quoted(name)}: rename all but one"
            )
        if why := self.grid.damaged.get(places[0]):
            raise ValueError(f"{self.source}: column {quoted(name)} is damaged ({why})")
        found = self.encoded(places[0])
        return found if self.kept is None else found._replace(codes=found.codes[self.kept])


@dataclass(frozen=True, eq=False)
class Sheet(Source):
    """Its rows are the kept rows of each page in turn. A column that a page lacks is blank."""

    pages: list[Page]
    notes: list[str]  # Shared with the other sheets of one reading.

    def __len__(self) -> int:
        return sum(map(len, self.pages))

    @property
    def name(self) -> str:
        more = len(self.pages) - 1
        return self.pages[0].source + (f" and {counted(more, 'more file')}" if more else "")

    @property
    def grids(self) -> list[Grid]:
        return [page.grid for page in self.pages]

    @property
    def has_semicolons(self) -> bool:
        return any(grid.delimiter == ";" for grid in self.grids)

    @cached_property
    def _spellings(self) -> dict[str, str]:
        spellings: dict[str, str] = {}
        for page in self.pages:
            for bare, name in page.titles.items():
                spellings.setdefault(bare, name)
        return spellings

    @property
    def names(self) -> list[str]:
        return list(self._spellings.values())

    @property
    def repeats_rows(self) -> bool:
        """Whether lists have made several rows of one."""
        return any(page.kept is not None and (np.diff(page.kept) == 0).any() for page in self.pages)

    def is_nested(self, name: str) -> bool:
        return any(page.is_nested(name) for page in self.pages)

    def parts(self, name: str | None) -> list[str]:
        """The columns per class that a column's probabilities became."""
        return list(dict.fromkeys(n for page in self.pages for n in page.parts.get(name or "", ())))

    def page_of_rows(self) -> Indices:
        return np.repeat(np.arange(len(self.pages)), list(map(len, self.pages)))

    def find(self, *names: str | None) -> str | None:
        """The file's spelling of the first of these columns that it has."""
        found = (self._spellings.get(fold(name)) for name in names if name is not None)
        return next(filter(None, found), None)

    def require(self, name: str, fix: str) -> str:
        """The file's spelling of a column that every page must have."""
        for page in self.pages:
            if not page.find(name):
                Sheet([page], self.notes).lacks(f"there is no column {quoted(name)} among", fix)
        return self._spellings[fold(name)]

    def match(self, patterns: Sequence[str], option: str) -> list[str]:
        matched: list[str] = []
        for pattern in patterns:
            if not (
                found := [name] if (name := self.find(pattern)) else matching(pattern, self.names)
            ):
                fix = "give a name, or a pattern with * in quotes"
                self.lacks(f"{option} {quoted(pattern)} matches none of", fix)
            matched += found
        return list(dict.fromkeys(matched))

    def lacks(self, problem: str, fix: str) -> NoReturn:
        """Fail for want of a column, and say so if the header itself seems to be missing."""
        page = self.pages[0]
        if page.grid.header_row:
            again = [
                name in encode(column.slice(0, 1000)).values.to_pylist()
                for name, column in zip(page.names[:50], page.grid.columns, strict=False)
            ]
            if 2 * sum(again) >= len(again) and len(again) > 1:
                fix = (
                    "the file seems to have no header, so name its columns in order with --columns "
                    "a,b,c (--truth-columns for --truth)"
                )
        self.fail(f"{problem} {listed(self.names)}: {fix}")

    def select(self, names: Sequence[str]) -> Cells:
        if len(self.pages) == 1 and len(names) > 1 and (block := self.pages[0].block(names)):
            parts = [block]
        else:
            parts = [page.column(name) for name in names for page in self.pages] or [blank(0)]
        values, stored, codes = unite(parts)
        stacked = codes[0] if len(codes) == 1 or not names else np.concatenate(codes)
        cells = Cells(self, list(names), values, stored, stacked.reshape(len(names), len(self)))
        is_whole = names and all(page.kept is None and not page.derived for page in self.pages)
        return cells if is_whole else cells.trimmed(cells.codes)

    def row_numbers(self) -> Indices:
        """1 for the row under the header. Skipped rows count, so results line up with the file."""
        starts = np.cumsum([1, *map(len, self.grids)])
        return np.concatenate([s + p.rows for s, p in zip(starts, self.pages, strict=False)])

    def where(self, row: int | np.integer) -> tuple[str, int]:
        for page in self.pages:
            if row < len(page):
                break
            row -= len(page)
        return page.source, page.number(row)


def read_sheet(
    paths: Sequence[FilePath],
    expected: Collection[str],
    notes: list[str],
    hints: Hints | None = None,
) -> Sheet:
    """Read files whose headers have some of the ``expected`` names, adding to ``notes``."""
    telling = set(map(fold, expected)) - {"0", "1"}  # Experts may be named so, but so are votes.
    hints = replace(hints or Hints(), expected=telling)
    for path, count in Counter(map(str, paths)).items():
        if count > 1:
            raise ValueError(f"{path} is named twice")
    sheet = Sheet([_read_page(path, hints, notes) for path in paths], notes)
    if not len(sheet) and not hints.if_empty:
        sheet.fail(f"there are no rows under the header {listed(sheet.names)}")
    return sheet


def _read_page(path: FilePath, hints: Hints, notes: list[str]) -> Page:
    """Without empty rows, copies of the header and closing rows of totals."""
    try:
        grid = read_grid(path, hints)
        if hints.names is not None and list(hints.names) != grid.header:
            raise ValueError("this format names its own columns: leave out --columns")
        header = encode(pa.array(grid.header, pa.string()), grid.delimiter is not None)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    page = Page(str(path), grid, header.values.take(header.codes).to_pylist())
    sheet = Sheet([page], notes)
    for sentence in grid.notes:
        sheet.note(sentence)
    named = sorted(place for places in page.places.values() for place in places)
    unnamed = sorted(set(range(len(page.names))) - set(named))
    if used := [place for place in unnamed if not page.is_blank(place)]:
        sheet.note(f"ignored {counted(len(used), 'unnamed column')} (first: column {used[0] + 1}).")
    if not named:
        sheet.fail("no column has a name")
    if len(grid) >= COMPILED_FROM:  # Only to save time; no thread starts at shutdown.
        with suppress(RuntimeError), futures.ThreadPoolExecutor(thread_count()) as pool:
            pool.map(page.encoded, [p for p in named if fold(page.names[p]) in hints.expected])
    # Experts may be named 0 and 1, so a row of votes can equal a header that has no words.
    has_words = any(character.isalpha() for name in page.names for character in name)
    skipped = {
        "with nothing to read": (empty := _rows_equal(page, dict.fromkeys(named, ""))),
        "repeating the header": _rows_equal(page, {p: page.names[p] for p in named if has_words}),
        "of totals": _totals(page, named, empty),
    }
    for reason, rows in skipped.items():
        if rows.size:
            sheet.note_count(rows.size, rows.min(), "skipped {} " + reason)
    if (gone := np.concatenate(list(skipped.values()))).size:
        page.kept = np.delete(np.arange(len(grid)), gone)
    return page


def _rows_equal(page: Page, cells: dict[int, str]) -> Indices:
    """The rows that hold these cells. Few get past the first column, so the rest cost little."""
    rows = None
    for place, text in cells.items():
        column = page.grid.columns[place]
        if holds_lists(column):
            return np.empty(0, np.intp)
        values, _, codes = page.encoded(place) if rows is None else encode(column.take(rows))
        code = values.index(text).as_py()
        hits = np.flatnonzero(codes == code) if code >= 0 else np.empty(0, np.intp)
        if not (rows := hits if rows is None else rows[hits]).size:
            break
    return np.empty(0, np.intp) if rows is None else rows


def _totals(page: Page, named: list[int], empty: Indices) -> Indices:
    """The last rows, while each opens with a word such as Total and goes on with numbers."""
    rows: list[int] = []
    blank_rows = set(empty.tolist())
    for row in range(len(page.grid) - 1, 0, -1) if len(named) > 1 else ():
        if row in blank_rows:
            continue
        cells = ((p, encode(page.grid.columns[p].take([row]))) for p in named)
        filled = ((p, text) for p, c in cells if (text := fold(c.values[c.codes[0]].as_py())))
        place, word = next(filled, (0, ""))
        if not _SUMMARY.fullmatch(word):
            break
        rest = [re.sub(r"[$€£,.\s]", "", text) for _, text in filled if text not in MISSING]
        codes = page.encoded(place).codes
        if np.isnan(parse(pa.array(rest, pa.string()))).any() or (codes == codes[row]).sum() > 1:
            break
        rows.append(row)
    return np.array(rows, np.intp)
