"""Which spellings mean the same, and how messages quote them."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.checks import Indices, fold

MISSING = frozenset(["", "-", "--", "\u2013", "\u2014", "na", "n/a", "#n/a", "<na>", "nan", "null"])

# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Apostrophes
# already there are counted in, so that adding one can always be undone.
FORMULA_START = r"'*[=+\-@\t\n]"


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def find_names(names: Iterable[str], among: Sequence[str]) -> Indices:
    """Where each name is: spelled exactly so, else the only one that folds alike, else -1."""
    names = list(names)
    found = pc.index_in(pa.array(names, pa.large_string()), pa.array(among, pa.large_string()))
    places = found.fill_null(-1).to_numpy().astype(np.intp)
    if (unmatched := np.flatnonzero(places < 0)).size:
        alike: dict[str, int] = {}
        for place, key in enumerate(map(fold, among)):
            alike[key] = -1 if key in alike else place
        places[unmatched] = [alike.get(fold(names[index]), -1) for index in unmatched]
    return places


def quoted(text: str) -> str:
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Iterable[str], most: int = 8) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + rest


def counted(count: int | np.integer, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
