"""Where the search for a gate begins. Equal regions are a saddle point, so they will not do."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices
from ..core.problem import Problem

_BUSIEST_EXPERTS = 64


def gate_starts(
    problem: Problem, features: Any, rng: np.random.Generator
) -> Iterator[tuple[Floats, Floats]]:
    """Weights (k, m) and gate coefficients (features, k) to start from.

    The first gives each region to one expert, in the direction in which their record improves.
    The rest are random.
    """
    k = problem.shape[0]
    experts, slopes = _skill_slopes(problem, features)
    chosen = _most_distinct(slopes, k)
    weights, directions = np.clip(problem.prior, 0, 1), rng.standard_normal((features.shape[1], k))
    if slopes.any():
        directions *= 0.1 * np.abs(slopes).mean()
        directions[:, : len(chosen)] = slopes[:, chosen]
        weights[np.arange(len(chosen)), experts[chosen]] = 0.75
    while True:
        yield weights, directions / max(float(np.std(features @ directions)), 1e-100)
        weights, directions = np.clip(problem.prior, 0, 1), rng.standard_normal(directions.shape)


def _skill_slopes(problem: Problem, features: Any) -> tuple[Indices, Floats]:
    """The busiest experts, and the covariance of each feature with their being right."""
    from scipy.sparse import csc_array, issparse

    n, n_experts = features.shape[0], problem.votes.shape[1]
    case, expert, vote = problem.votes.triples()
    right = problem.coder.rightness(expert, vote, problem.labels[case])
    seen = np.bincount(expert, minlength=n_experts)
    surprise = right - np.bincount(expert, right, n_experts)[expert] / seen[expert]
    busiest = np.argsort(-seen, kind="stable")[:_BUSIEST_EXPERTS]
    slopes = features.T @ csc_array((surprise, (case % n, expert)), (n, n_experts))[:, busiest]
    return busiest, slopes.toarray() if issparse(slopes) else slopes


def _most_distinct(columns: Floats, count: int) -> list[int]:
    """Up to ``count`` columns, each the farthest from zero and from those before it."""
    distance, chosen = np.sum(columns**2, axis=0), []
    for _ in range(min(count, columns.shape[1])):
        chosen.append(int(np.argmax(distance)))
        distance = np.minimum(distance, np.sum((columns - columns[:, chosen[-1:]]) ** 2, axis=0))
    return chosen
