"""Which spellings mean the same, and how messages quote them."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np
import pyarrow as pa

from ...core.checks import Indices, fold
from .distinct import distinct

MISSING = frozenset(["", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "<na>", "nan", "null"])

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Apostrophes
# already there are counted in, so that adding one can always be undone.
FORMULA_START = r"'*[=+\-@\t\n]"

RESHAPE = "reshape it to one vote per row, as under 'Other layouts' in docs/tables.md"

_WHOLE = re.compile(r"(-?\d+)[.,]0")


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def whole(text: str) -> str:
    """1.0 as 1, since a column with gaps is often saved as floats. The code 01 stays as it is."""
    return found[1] if (found := _WHOLE.fullmatch(text)) else text


def key(name: str) -> str:
    """What is left of a name once its spelling is set aside."""
    return whole(fold(name))


def find_names(names: Sequence[str] | pa.Array, among: Sequence[str] | pa.Array) -> Indices:
    """Where each name is: spelled exactly so, else the only one with its `key`, else -1."""
    ours, theirs = pa.array(names, pa.string()), pa.array(among, pa.string())
    if ours.equals(theirs):
        return np.arange(len(ours))
    codes = distinct(pa.chunked_array([theirs, ours]))[1]
    first = np.full(codes.size, -1)
    first[codes[: len(theirs)][::-1]] = np.arange(len(theirs))[::-1]
    places = first[codes[len(theirs) :]]
    if (unmatched := np.flatnonzero(places < 0)).size:
        alike: dict[str, int] = {}
        for place, bare in enumerate(map(key, theirs.to_pylist())):
            alike[bare] = -1 if bare in alike else place
        places[unmatched] = [alike.get(key(name), -1) for name in ours.take(unmatched).to_pylist()]
    return places


def matching(pattern: str, among: Sequence[str]) -> list[str]:
    """The names that a pattern matches. A pattern that is itself a name matches only that."""
    glob, keys = fold(pattern), list(map(fold, among))
    if glob in keys:
        return [among[keys.index(glob)]]
    found = [name for name, bare in zip(among, keys, strict=True) if fnmatchcase(bare, glob)]
    if not found and "[" in glob:  # The brackets may be a path's.
        literal = glob.replace("[", "[[]")
        return [name for name, bare in zip(among, keys, strict=True) if fnmatchcase(bare, literal)]
    return found


def is_pattern(name: str) -> bool:
    return not set(name).isdisjoint("*?[")


def pasted(text: str) -> str:
    """As a shell takes it."""
    return "'" + text.replace("'", "'\\''") + "'"


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
