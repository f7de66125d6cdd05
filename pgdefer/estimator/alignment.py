"""Matching what comes with the estimator's X to its rows and its experts."""

import warnings
from collections.abc import Mapping, Set
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ..core import checks


def by_index(values: Any, table: Any, name: str, may_lack: bool = False) -> Any:
    """``values`` in the order of the table's rows, if both are pandas and their indexes say how.

    Ids are matched. Bare row numbers in another order could be ids or leftovers, and are refused.
    """
    if not (isinstance(table, pd.DataFrame) and isinstance(values, (pd.Series, pd.DataFrame))):
        return values
    ours, theirs = table.index, values.index
    if ours.equals(theirs) or not (shared := ours.isin(theirs)).any():
        return values
    are_ids = ours.dtype.kind not in "iu" or (ours.name is not None and ours.name == theirs.name)
    same_set = shared.all() and len(ours) == len(theirs)
    if not are_ids and not same_set and len(ours) == len(theirs):
        return values
    complete = shared.all() or (may_lack and theirs.isin(ours).all())
    if theirs.is_unique and complete and (are_ids or len(ours) != len(theirs)):
        return values.reindex(ours)
    how = "the same index in another order" if same_set else "indexes that match only in part"
    raise ValueError(
        f"X and {name} have {how}: pass {name}.reindex(X.index) to match them by index, or "
        f"{name}.to_numpy() to match them by position"
    )


def by_expert(values: Any, names: list[Any], what: str, default: float, also: Any = ()) -> Any:
    """A mapping or Series from experts as an array in the order of ``names``; else as it is."""
    if not isinstance(values, (Mapping, pd.Series)):
        return values
    if strangers := set(values.keys()) - {*names, *also}:
        raise ValueError(f"{what} names {sorted(strangers, key=str)[0]!r}, who is not an expert")
    return [values.get(name, default) for name in names]


def on_call(
    available: Any, cases: pd.Index, experts: list[Any], by_class: dict[Any, list[Any]]
) -> tuple[list[Any], Any]:
    """The experts on call, and who can take which case, as `Committee.of` takes it."""
    available = available.to_pandas() if hasattr(available, "to_pandas") else available
    if isinstance(available, pd.DataFrame):
        if not available.index.equals(cases):
            if not (available.index.is_unique and cases.isin(available.index).all()):
                raise ValueError("available needs a row for each case, under the index of X")
            available = available.loc[cases]
        if not all(map(pd.api.types.is_bool_dtype, available.dtypes)):
            raise ValueError("available must hold booleans; for a table of votes, pass its notna()")
        for expert, names in by_class.items():
            if own := [name for name in [expert, *names] if name in available]:
                available = available.drop(columns=own).assign(
                    **{expert: available[own].any(axis=1)}
                )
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
