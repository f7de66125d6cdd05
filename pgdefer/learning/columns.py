"""Which columns of the estimator's X are votes, and how their values are read."""

import warnings
from collections.abc import Mapping, Set
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..core import checks
from ..core.checks import Floats, fold
from ..core.votes import Votes


def as_table(x: Any) -> Any:
    """A DataFrame, `Votes` or a two-dimensional array."""
    if checks.is_scipy_sparse(x):
        Votes.from_matrix(x)  # which refuses it, with the reason
    if isinstance(x, pd.DataFrame):
        if x.columns.has_duplicates:
            raise ValueError(
                f"X has more than one column named {x.columns[x.columns.duplicated()][0]!r}"
            )
    elif not isinstance(x, Votes):
        x = checks.as_numbers(x, "X") if isinstance(x, np.ma.MaskedArray) else x
        array = np.asarray(x)
        # NumPy would turn a list's numbers into text, for the sake of one text column.
        x = np.asarray(x, object) if array.dtype.kind == "U" else array
        if x.ndim != 2:
            raise ValueError(f"X must be 2D, not {x.ndim}D. Reshape your data to a row per case")
        if x.dtype.kind == "c":
            raise ValueError("Complex data not supported")
    if not x.shape[0]:
        raise ValueError(f"X has 0 sample(s) (shape={x.shape}) while a minimum of 1 is required.")
    return x


def names_of(table: Any) -> list[Any]:
    return (
        table.columns.tolist() if isinstance(table, pd.DataFrame) else list(range(table.shape[1]))
    )


def pick(table: Any, names: list[Any]) -> Any:
    if names == names_of(table):
        return table
    if isinstance(table, Votes):
        raise ValueError(
            "Votes holds votes alone, so it needs experts=None and no classifier or gate"
        )
    return table.loc[:, names] if isinstance(table, pd.DataFrame) else table[:, names]


@dataclass(frozen=True)
class Columns:
    """The roles of the columns that X had in ``fit``."""

    names: list[Any]
    named: bool
    pattern: str | None  # which further columns are experts too
    listed: list[Any]
    experts: list[Any]
    features: list[Any]
    probability: Any

    @classmethod
    def of(cls, table: Any, experts: Any, probability: Any) -> "Columns":
        names, named = names_of(table), isinstance(table, pd.DataFrame)
        if probability is not None and probability not in names:
            raise ValueError(f"classifier names the column {probability!r}, which X does not have")
        pattern = "*" if experts is None else experts if isinstance(experts, str) else None
        listed: list[Any] = []
        if pattern is None:
            listed = _resolve(experts, names)
        elif pattern in names:
            pattern, listed = None, [pattern]
        chosen = _experts_among(names, pattern, listed, probability)
        if experts is not None and not chosen and (listed or pattern):
            raise ValueError(f"experts={experts!r} matches no column of X")
        taken = {*chosen, probability}
        return cls(
            names, named, pattern, listed, chosen, [n for n in names if n not in taken], probability
        )

    def align(self, table: Any, owner: str) -> Any:
        """The table under the names that it had in ``fit``. Without names, position counts."""
        if self.named and isinstance(table, pd.DataFrame):
            if set(table.columns) & set(self.names) or not isinstance(table.columns, pd.RangeIndex):
                return self._respelled(table)
            table = table.to_numpy()
        elif isinstance(table, pd.DataFrame) and names_of(table) != self.names:
            warnings.warn(
                f"X has column names, but {owner} was fitted without any, so it goes by position",
                stacklevel=4,
            )
        if table.shape[1] != len(self.names):
            raise ValueError(
                f"X has {table.shape[1]} features, but {owner} is expecting "
                f"{len(self.names)} features "
                "as input. Only the named columns of a DataFrame can be added or left out"
            )
        if isinstance(table, Votes):
            return table
        return (
            pd.DataFrame(table, columns=self.names).infer_objects()
            if self.named
            else np.asarray(table)
        )

    def _respelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A column that differs from a missing one only in case, spacing or type is that one."""
        known, present = set(self.names), set(table.columns)
        missing = {fold(name): name for name in self.names if name not in present}
        new = [name for name in table.columns if name not in known]
        same = {name: missing.pop(fold(name)) for name in new if fold(name) in missing}
        if (
            len(same) < len(new)
            and self.experts
            and present.union(same.values()).isdisjoint(self.experts)
        ):
            warnings.warn(
                f"X has none of the fitted experts, such as {self.experts[0]!r}, but has new "
                f"columns, such as {new[0]!r}: were they renamed?",
                stacklevel=5,
            )
        return table.rename(columns=same) if same else table

    def voters(self, table: Any) -> list[Any]:
        """The columns of an aligned table that hold votes, known experts' or not."""
        if isinstance(table, Votes):
            return self.experts
        return _experts_among(names_of(table), self.pattern, self.listed, self.probability)

    def take(self, table: Any, names: list[Any]) -> Any:
        if missing := set(names) - set(names_of(table)):
            raise ValueError(
                f"X lacks the column(s) {sorted(missing, key=str)}, which it had in fit"
            )
        return pick(table, names)

    def probabilities(self, table: Any) -> Floats:
        column = np.asarray(self.take(table, [self.probability]))[:, 0]
        return checks.as_vector(column, f"column {self.probability!r}", len(column), 0, 1)


def _experts_among(
    names: list[Any], pattern: str | None, listed: list[Any], probability: Any
) -> list[Any]:
    wanted = set(listed)
    return [
        name
        for name in names
        if name != probability
        and (name in wanted or pattern == "*" or (pattern and fnmatchcase(str(name), pattern)))
    ]


def _resolve(experts: Any, names: list[Any]) -> list[Any]:
    """Names, positions, a slice or a mask, as names."""
    if isinstance(experts, slice):
        ends = experts.start, experts.stop
        by_name = any(isinstance(end, str) for end in ends)
        return names[pd.Index(names).slice_indexer(*ends, experts.step) if by_name else experts]
    experts = [experts] if np.isscalar(experts) else list(experts)
    kind = np.asarray(experts).dtype.kind
    if kind == "b":
        checks.check_length(np.asarray(experts), "experts", len(names), per="column")
        return [name for name, chosen in zip(names, experts, strict=True) if chosen]
    known = set(names)
    if kind in "iu" and not known.issuperset(experts):
        checks.check_range(np.asarray(experts), "experts", -len(names), len(names) - 1)
        return [names[position] for position in experts]
    if missing := [name for name in experts if name not in known]:
        raise ValueError(f"experts names the column {missing[0]!r}, which X does not have")
    return experts


def speaks_in_classes(table: Any, classes: np.ndarray) -> bool:
    """Whether a vote that equals a label means that label, and not a number in [0, 1]."""
    if not all(isinstance(label, Real) for label in classes.tolist()):
        return True
    if isinstance(table, Votes) or classes.tolist() == [0, 1]:
        return False
    return all(column.dropna().isin(classes).all() for _, column in pd.DataFrame(table).items())


def read_votes(table: Any, classes: np.ndarray | None) -> Votes:
    """The votes in a table of ``classes``, if given, or numbers in [0, 1].

    Labels that are themselves numbers cannot be mixed with other numbers.
    """
    if isinstance(table, Votes):
        return table
    named = classes is not None and not isinstance(classes.tolist()[0], Real)
    types = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype]
    if classes is None or not table.shape[1] or (named and all(t.kind in "biuf" for t in types)):
        return Votes.from_matrix(table)
    cases, votes, index = [], [], pd.Index(classes, dtype=object)
    for name, column in pd.DataFrame(table).reset_index(drop=True).items():
        cast = column.dropna()
        values = np.asarray(cast, object)
        codes = index.get_indexer(values).astype(float)
        for row in np.flatnonzero(codes < 0):
            if not (named and isinstance(values[row], Real) and 0 <= values[row] <= 1):
                raise ValueError(
                    f"column {name!r} has the vote {values[row]!r}, but the classes are "
                    f"{classes.tolist()}; if it is not an expert's, name the experts"
                )
            codes[row] = values[row]
        cases.append(cast.index.to_numpy())
        votes.append(codes)
    expert = np.repeat(np.arange(len(cases)), [rows.size for rows in cases])
    return Votes.from_triples(np.concatenate(cases), expert, np.concatenate(votes), table.shape)


def read_availability(available: Any, cases: pd.Index, experts: list[Any]) -> tuple[list[Any], Any]:
    """The experts on call, and who can take which case, as `Committee.of` takes it."""
    if isinstance(available, pd.DataFrame):
        if not available.index.equals(cases):
            if not (available.index.is_unique and cases.isin(available.index).all()):
                raise ValueError("available needs a row for each case, under the index of X")
            available = available.loc[cases]
        if not all(map(pd.api.types.is_bool_dtype, available.dtypes)):
            raise ValueError("available must hold booleans; for a table of votes, pass its notna()")
        return available.columns.tolist(), available.to_numpy(bool)
    if isinstance(available, Mapping):
        available = pd.Series(available)
    if isinstance(available, Set):
        available = sorted(available, key=str)
    if available is None:
        return experts, len(cases)
    if np.ndim(available) != 1:
        if np.shape(available)[:1] != (len(cases),):
            raise ValueError(
                f"available needs a row per case ({len(cases)}), not shape {np.shape(available)}"
            )
        return experts, available
    if np.asarray(available).dtype == bool:
        names = available.index.tolist() if isinstance(available, pd.Series) else experts
        checks.check_length(np.asarray(available), "available", len(names), per="expert")
        available = list(compress(names, available))
    if strangers := set(available) - set(experts):
        warnings.warn(f"{min(strangers, key=str)!r} is routed as a new expert", stacklevel=3)
    return list(dict.fromkeys(available)), len(cases)
