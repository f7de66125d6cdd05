"""The tuned solver on the simplex and a knapsack, against Clarabel, SCS and SLSQP."""

from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

import pgdefer
from pgdefer.sets import Knapsack, Simplex

from . import suite
from .against_peers import race_all, set_targets
from .harness import Run


def measure(run: Run) -> dict[str, Any]:
    import_module("cvxpy")  # once here, not in every child
    found = {}
    for name in "simplex", "knapsack":
        problems = ((title, _within(name, given)) for title, given in _problems(run))
        found[name] = race_all(f"On a {name}", problems, ("SLSQP", "Clarabel", "SCS"), run)
        set_targets(run, f"on a {name}", found[name], "ratio", 10)
    return found


def _problems(run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    yield "dense 2,000 x 20", suite.simulated(2000, 20)
    yield "dense 20,000 x 100", suite.simulated(20_000, 100)
    yield "sparse 1,500 x 176", suite.simulated(1500, 176, votes_per_case=9)
    if run.full:
        regions = {"membership": np.random.default_rng(suite.SEED).dirichlet(np.ones(4), 20_000)}
        yield "4 soft regions 20,000 x 30", suite.simulated(20_000, 30) | regions
        yield "dense 3,000 x 25 x 3", suite.simulated(3000, 25, n_classes=3)
        yield "sparse 9,000 x 450 x 5", suite.simulated(9000, 450, n_classes=5, votes_per_case=9)
        yield from suite.with_gold(run, "mturk", *suite.CROWDS, "dog", "web", "music")


def _within(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The knapsack has costs from 0.5 to 2, and allows half of what the box's optimum spends."""
    if name == "simplex":
        return arguments | {"feasible": Simplex()}
    weights = pgdefer.solve(pgdefer.Problem(**arguments)).weights
    costs = np.random.default_rng(suite.SEED).uniform(0.5, 2, weights.shape[1])
    return arguments | {"feasible": Knapsack(float((weights @ costs).mean()) / 2, costs)}
