"""The last step: from a case's probabilities to the decision that is expected to cost least."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core import checks
from ..core.checks import Floats, Indices


def as_error_costs(costs: Any, classes: Sequence[Any]) -> Floats:
    """(C, C) costs, indexed [true class, decision], from any of the forms that users give.

    None makes every error cost 1. A mapping gives the cost of missing a case of each class, 1 if
    it is left out. With two classes, a number is the cost of a miss in false alarms.
    """
    n_classes = len(classes)
    if isinstance(costs, pd.DataFrame):
        if {*costs.index} != {*classes} or {*costs.columns} != {*classes}:
            raise ValueError(f"error_costs needs a row and a column for each of {list(classes)}")
        costs = costs.loc[list(classes), list(classes)]
    elif isinstance(costs, (Mapping, pd.Series)):
        if strangers := [name for name in dict(costs) if name not in classes]:
            raise ValueError(
                f"error_costs names {strangers[0]!r}, but the classes are {list(classes)}"
            )
        costs = [costs.get(name, 1.0) for name in classes]
    elif costs is None:
        costs = np.ones(n_classes)
    elif np.ndim(costs) == 0:
        if n_classes > 2:
            raise ValueError("with more than two classes, say which class an error cost is for")
        costs = [1.0, costs]
    table = checks.as_numbers(costs, "error_costs").astype(float)
    checks.check_range(table, "error_costs", 0, 1e12)
    if table.shape == (n_classes,):
        table = table[:, None] * (1 - np.eye(n_classes))
    if table.shape != (n_classes, n_classes):
        raise ValueError(f"error_costs needs shape {(n_classes,) * 2}, not {table.shape}")
    if (np.diag(table) > table.min(axis=1)).any() or not (table > np.diag(table)[:, None]).any():
        raise ValueError("error_costs must make some error cost more, and none less, than no error")
    return table


def cheapest(probabilities: Floats, error_costs: Floats) -> Indices:
    """Ties go to the first class."""
    return np.argmin(probabilities @ error_costs, axis=1)
