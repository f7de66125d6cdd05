"""Folds that keep copies of a case together, so that none is tested on its own twin."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ..core.checks import Indices

# A text that more of the cases share than this is a category or a placeholder, not a copy.
_COMMONEST_COPY = 0.1


def linked(n_cases: int, named: Iterable[Any] = (), texts: Iterable[Any] = ()) -> Indices | None:
    """A number per case, equal for cases that a chain of shared values links. None if none are.

    Each key is None or a value per case. A missing or blank value links nothing.
    """
    links = []
    for most, keys in (n_cases, named), (max(_COMMONEST_COPY * n_cases, 2), texts):
        for key in (key for key in keys if key is not None):
            values = pd.Series(np.asarray(key))
            if values.is_unique:
                continue
            codes = pd.factorize(values.mask(values.isin(["", "  "])))[0] + 1
            _, first, inverse, sizes = np.unique(codes, True, True, True)
            cases = np.flatnonzero((codes > 0) & (sizes[inverse] > 1) & (sizes[inverse] <= most))
            links.append((cases, first[inverse[cases]]))
    if not sum(cases.size for cases, _ in links):
        return None
    tails, heads = map(np.concatenate, zip(*links, strict=True))
    graph = scipy.sparse.coo_array((np.ones(tails.size), (tails, heads)), (n_cases, n_cases))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.intp)


def stratified_folds(
    strata: np.ndarray, n_folds: int, rng: np.random.Generator, units: Indices | None = None
) -> Indices:
    """Each case's fold. A unit's cases share one, in the stratum of its first case.

    Unlike scikit-learn's splitters, this takes strata of any size and stays quick for many units.
    """
    if units is not None:
        _, first, unit = np.unique(units, return_index=True, return_inverse=True)
        return stratified_folds(strata[first], n_folds, rng)[unit]
    order = rng.permutation(strata.size)
    order = order[np.argsort(strata[order], kind="stable")]
    folds = np.empty(strata.size, np.intp)
    folds[order] = np.arange(strata.size) % n_folds
    return folds
