"""Which columns of the estimator's X are votes, features and probabilities."""

import re
import warnings
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from ..core import checks
from ..core.checks import fold
from ..core.votes import Votes


def as_table(x: Any, may_be_empty: bool = False) -> Any:
    """A DataFrame, `Votes` or a two-dimensional array."""
    if checks.is_scipy_sparse(x):
        Votes.from_matrix(x)  # which refuses it, with the reason
    x = x.to_pandas() if hasattr(x, "to_pandas") else x  # Polars and Arrow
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
    if not (x.shape[0] or may_be_empty):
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
    everyone: bool  # whether the experts were not named, so that no other column is expected
    experts: list[Any]
    features: list[Any]
    probabilities: list[Any]
    ignored: frozenset[Any] = frozenset()  # columns that never hold votes, whatever they look like

    @classmethod
    def of(cls, table: Any, experts: Any, classifier: Any) -> "Columns":
        """``classifier`` names the columns of probabilities, or is None."""
        names = names_of(table)
        probabilities = [] if classifier is None else _resolve(classifier, names, "classifier")
        chosen = set(names if experts is None else _resolve(experts, names, "experts"))
        chosen -= set(probabilities)
        is_pattern = isinstance(experts, str) and experts not in names
        return cls(
            names=names,
            named=isinstance(table, pd.DataFrame),
            pattern=experts if is_pattern else None,
            everyone=experts is None,
            experts=[name for name in names if name in chosen],
            features=[name for name in names if name not in chosen and name not in probabilities],
            probabilities=probabilities,
        )

    def align(self, table: Any, owner: str) -> Any:
        """The table under the names that it had in ``fit``. Without names, position counts."""
        if self.named and isinstance(table, pd.DataFrame):
            if set(table.columns) & set(self.names) or not isinstance(table.columns, pd.RangeIndex):
                return self.respelled(table)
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

    def respelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """A column that differs from a missing one only in case, spacing or type is that one."""
        known, present = set(self.names), set(table.columns)
        missing = {fold(name): name for name in self.names if name not in present}
        new = [name for name in table.columns if name not in known]
        same = {name: missing.pop(fold(name)) for name in new if fold(name) in missing}
        return table.rename(columns=same) if same else table

    def voters(self, table: Any, classes: np.ndarray) -> list[Any]:
        """The columns of an aligned table that hold votes: the experts', and the pattern's."""
        if not isinstance(table, pd.DataFrame):
            return self.experts
        known, experts = {*self.names, *self.ignored}, set(self.experts)
        new = [name for name in table.columns if name not in known]
        newcomers = {n for n in new if self.pattern and fnmatchcase(str(n), self.pattern)}
        absent = [name for name in self.experts if name not in table.columns]
        for name in (name for name in new if name not in newcomers):
            said = table[name].dropna()
            could_vote = len(said) and said.isin([*classes.tolist(), 0, 1]).all()
            if self.everyone or (absent and could_vote):
                renamed = f"rename it if it is an expert such as {absent[0]!r}, " if absent else ""
                raise ValueError(
                    f"X has the column {name!r}, which it did not have in fit: {renamed}drop it, "
                    "or admit newcomers with a pattern for experts, such as '*'"
                )
        return [name for name in table.columns if name in experts or name in newcomers]

    def take(self, table: Any, names: list[Any]) -> Any:
        self.require(table, names)
        return pick(table, names)

    def require(self, table: Any, names: list[Any]) -> None:
        if missing := set(names) - set(names_of(table)):
            raise ValueError(
                f"X lacks the column(s) {sorted(missing, key=str)}, which it had in fit"
            )


def _resolve(chosen: Any, names: list[Any], role: str) -> list[Any]:
    """A pattern, names, positions, a slice or a mask, as names."""
    if isinstance(chosen, slice):
        ends = chosen.start, chosen.stop
        by_name = any(isinstance(end, str) for end in ends)
        return names[pd.Index(names).slice_indexer(*ends, chosen.step) if by_name else chosen]
    if isinstance(chosen, str) and chosen not in names and re.search(r"[*?\[]", chosen):
        if not (matches := [name for name in names if fnmatchcase(str(name), chosen)]):
            raise ValueError(f"{role}={chosen!r} matches no column of X")
        return matches
    chosen = [chosen] if np.isscalar(chosen) else list(chosen)
    kind = np.asarray(chosen).dtype.kind
    if kind == "b":
        checks.check_length(np.asarray(chosen), role, len(names), per="column")
        return [name for name, wanted in zip(names, chosen, strict=True) if wanted]
    known = set(names)
    if kind in "iu" and not known.issuperset(chosen):
        checks.check_range(np.asarray(chosen), role, -len(names), len(names) - 1)
        return [names[position] for position in chosen]
    if missing := [name for name in chosen if name not in known]:
        raise ValueError(f"{role} names the column {missing[0]!r}, which X does not have")
    return chosen
