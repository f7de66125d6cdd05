"""A table of the experts: their weights, and their records overall and by group."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..committees.pooling import records
from ..core.checks import Indices
from ..core.problem import Problem
from ..core.votes import Votes
from ..fairness.groups import encode
from .weighing import Weighing


def expert_table(
    names: list[Any],
    weighing: Weighing,
    votes: Votes,
    labels: Indices,
    membership: Any,
    groups: Any,
) -> pd.DataFrame:
    """Weights are means over the cases. Error rates are of the votes as cast, before any flip."""
    n = len(votes)
    masses = np.ones(1) if membership is None else np.asarray(membership.mean(axis=0)).ravel()
    no, yes = np.einsum("r,rjs->sj", masses, weighing.weights)
    table = {
        "weight": (no + yes) / 2,
        "weight_no": no,
        "weight_yes": yes,
        "flipped": weighing.flipped,
    }
    if names:
        codes, group_names = (np.zeros(n, np.intp), []) if groups is None else encode(groups, n)
        one_hot = sparse.csr_array((np.ones(n), (np.arange(n), codes)))
        right, seen = records(Problem(votes, labels, membership=one_hot))
        wrong, seen = np.maximum(seen - right, 0), np.rint(seen)

        def rate(axes: tuple[int, ...]) -> np.ndarray:
            return wrong.sum(axes) / np.where(seen.sum(axes) > 0, seen.sum(axes), np.nan)

        table |= {"votes": seen.sum((0, 1)).astype(int), "error_rate": rate((0, 1))}
        table |= dict(zip(["false_positive_rate", "false_negative_rate"], rate((1,)), strict=True))
        table |= {
            f"error_rate[{name}]": rates
            for name, rates in zip(group_names, rate((0,)), strict=False)
        }
    return pd.DataFrame(table, pd.Index(names, name="expert", tupleize_cols=False))
