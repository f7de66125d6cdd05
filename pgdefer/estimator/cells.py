"""The estimator's arguments as the cells that the rules in ``tables/labels`` read."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.checks import Indices
from ..tables.cells.cells import Cells
from ..tables.cells.encoding import encode
from ..tables.cells.source import Source
from ..tables.formats.grid import column_of
from ..tables.labels.ballots import VoteCells
from ..tables.labels.probabilities import distributions, find_class_columns, read_marks
from .columns import pick


@dataclass(frozen=True, eq=False)
class Argument(Source):
    """X, y or answers. Given ``case``, a row is one vote, from the column ``columns[expert]``."""

    keyword: str
    notes: list[str]
    case: Indices | None = None
    expert: Indices | None = None
    columns: Sequence[Any] = ()
    objects: list[Any] = field(default_factory=list)  # The values as they were given.

    classifier_option = "classifier"
    from_code = True

    @property
    def name(self) -> str:
        return self.keyword

    def where(self, row: int | np.integer) -> tuple[str, int]:
        return self.keyword, int(row if self.case is None else self.case[row])

    def cell(self, row: int, column: str) -> tuple[str, str]:
        name = column if self.expert is None else self.columns[self.expert[row]]
        return self.keyword, f"row {self.where(row)[1]}" + f", column {name!r}" * (name != "")

    def as_missing(self, value: str) -> str:
        return "write NaN"

    def as_classes(self, names: Sequence[str]) -> str:
        shown = (name if name.lstrip("-").isdigit() else repr(name) for name in names)
        return f"classes=[{', '.join(shown)}]"

    def as_ratings(self, low: float, high: float) -> str:
        return f"scale them to [0, 1], as with (X - {low:g}) / {high - low:g}"

    def note_count(self, count: int | np.integer, first: int | np.integer, sentence: str) -> None:
        """A cell with no vote is no news in a table with a row per case."""


def as_text(value: Any) -> str:
    if isinstance(value, (Real, np.bool_)):
        return repr(float(value)).removesuffix(".0")
    return str(value).strip()


def cells_of(values: np.ndarray, source: Argument, name: str = "") -> Cells:
    if values.dtype.kind in "biuf":
        found = encode(pa.array(values.astype(float), from_pandas=True))
    else:
        try:
            codes, objects = pd.factorize(values)
        except TypeError as error:
            raise TypeError(f"a vote's argument must be a string or a number: {error}") from None
        source.objects.extend(objects.tolist())
        cells = [float(v) if isinstance(v, (Real, np.bool_)) else str(v) for v in objects]
        found = encode(column_of([*cells, *[None] * bool((codes < 0).any())]))
        found = found._replace(codes=found.codes[codes])
    return Cells(source, [name], found.values, found.stored, found.codes[None])


def column(table: Any, name: Any, keyword: str, notes: list[str]) -> Cells:
    values = table[name] if isinstance(table, pd.DataFrame) else table[:, name]
    return cells_of(np.asarray(values), Argument(keyword, notes), _title(name))


def class_columns(
    table: Any, names: list[Any], classes: Collection[str], known: Collection[Any] = ()
) -> dict[Any, list[Any]]:
    """The experts who have a column per class, under names such as gpt_cat or (gpt, cat)."""
    texts = {_title(name): name for name in names if isinstance(name, (str, tuple))}
    found = find_class_columns(
        list(texts),
        lambda text: column(table, texts[text], "X", []),
        classes,
        list(map(str, known)),
    )
    return {expert: [texts[text] for text in members] for expert, members in found.items()}


def ballots_in(
    table: Any, names: list[Any], by_class: dict[Any, list[Any]], keyword: str, notes: list[str]
) -> VoteCells:
    """The votes in these columns. Only those cast are listed, so a sparse table stays sparse."""
    parts = {
        expert: [column(table, name, keyword, notes) for name in members]
        for expert, members in by_class.items()
    }
    if isinstance(table, pd.DataFrame):
        kinds = table.dtypes
        for name in (name for name in names if kinds[name] == np.dtype(object)):
            if (shares := spread(table[name])) is not None:
                parts[name] = [column(shares, part, keyword, notes) for part in shares]
    taken = {*parts, *(name for members in by_class.values() for name in members)}
    plain = [name for name in names if name not in taken or name in by_class]
    experts = [*plain, *(expert for expert in parts if expert not in plain)]
    case, expert, said = _cast(pick(table, plain))
    cells = cells_of(said, Argument(keyword, notes, case, expert, plain))
    found = [distributions(p, read_marks(p), None, experts.index(e)) for e, p in parts.items()]
    return VoteCells(cells, case, expert, experts, found)


def _title(name: Any) -> str:
    return "_".join(map(str, name)) if isinstance(name, tuple) else str(name)


def spread(cells: pd.Series) -> pd.DataFrame | None:
    """A column of arrays or dicts of probabilities, as a column per class."""
    if cells.dtype != np.dtype(object):
        return None
    filled = cells.reset_index(drop=True).dropna()
    if not (len(filled) and all(isinstance(c, (list, np.ndarray, Mapping)) for c in filled)):
        return None
    frame = pd.DataFrame([c if isinstance(c, Mapping) else dict(enumerate(c)) for c in filled])
    return frame.set_axis(filled.index).reindex(range(len(cells))).add_prefix(f"{cells.name}.")


def _cast(table: Any) -> tuple[Indices, Indices, np.ndarray]:
    types = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype]
    if not table.shape[1] or all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types):
        cells = np.asarray(table, float).ravel()
        cast = np.flatnonzero(cells == cells)
        return *np.divmod(cast, max(table.shape[1], 1)), cells[cast]
    columns = [_cast_in(name, each) for name, each in pd.DataFrame(table).items()]
    expert = np.repeat(np.arange(len(columns)), [rows.size for rows, _ in columns])
    case, said = map(np.concatenate, zip(*columns, strict=True))
    return case, expert, said


def _cast_in(name: Any, cells: pd.Series) -> tuple[Indices, np.ndarray]:
    if isinstance(cells.dtype, pd.SparseDtype) and not pd.isna(cells.dtype.fill_value):
        raise ValueError(
            f"sparse column {name!r} is filled with {cells.dtype.fill_value}, so it cannot tell "
            "a vote from none: use fill_value=NaN"
        )
    cast = cells.reset_index(drop=True).dropna()
    numeric = pd.api.types.is_numeric_dtype(cast.dtype)
    return cast.index.to_numpy(), np.asarray(cast, float if numeric else object)
