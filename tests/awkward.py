"""Seeded problems built to be awkward.

The suite solves a few hundred. For a long run:  python -m tests.awkward 10000
"""

import sys
from itertools import product

import numpy as np
from scipy.special import softmax

import pgdefer
from pgdefer.solvers import solve_quietly
from tests.oracles import Formulas


def awkward_arguments(seed, n_classes=2):
    rng = np.random.default_rng(seed)

    def sometimes(chance=0.3):
        return rng.random() < chance

    n = int(rng.choice([1, 2, 5, 20, 100, 600, 7000], p=[0.05, 0.05, 0.2, 0.3, 0.25, 0.12, 0.03]))
    experts = int(rng.choice([1, 2, 4, 9, 30, 70]))
    labels = (rng.random(n) < rng.choice([0, 0.05, 0.5, 0.5, 0.5, 1])).astype(int)
    hardness = rng.normal(size=(n, 1)) * rng.choice([0, 1, 3])
    right = rng.normal(size=(n, experts)) + hardness < rng.uniform(-0.5, 2, experts)
    votes = (right == labels[:, None]).astype(float)
    for odd in (labels, 1 - labels, 1.0, np.nan, votes[:, 0].copy(), rng.random(n)):
        if sometimes(0.2):
            votes[:, rng.integers(experts, size=rng.integers(1, 4))] = np.reshape(odd, (-1, 1))
    votes[
        rng.random(votes.shape) < rng.choice([0, 0, 0.3, 0.9, 1], p=[0.3, 0.2, 0.25, 0.23, 0.02])
    ] = np.nan
    arguments = {"votes": votes, "labels": labels, "coding": rng.choice(["signed", "paper"]).item()}
    if sometimes():
        arguments["classifier"] = np.clip(labels + rng.normal(size=n), 0, 1)
    m = experts + ("classifier" in arguments)
    if sometimes():
        k = rng.integers(2, 6)
        soft = rng.dirichlet(np.full(k, rng.choice([0.1, 1, 100])), n)
        arguments["membership"] = soft if sometimes(0.5) else np.eye(k)[rng.integers(k, size=n)]
    if sometimes():
        weights = 10 ** rng.uniform(-8, 8, n) * (rng.random(n) < 0.8)
        arguments["sample_weight"] = weights + (not weights.any())
    options = {
        "scale": 10 ** rng.uniform(-1, 2),
        "intercept": sometimes(0.5),
        "offset": rng.normal(size=n) * 10 ** rng.uniform(-1, 3),
        "costs": 10 ** rng.uniform(-8, 1, m) * (rng.random(m) < 0.7),
        "ridge": 10 ** rng.uniform(-10, 8) * (rng.random(m) < rng.choice([0.7, 1])),
        "prior": rng.random(m),
    }
    arguments |= {name: value for name, value in options.items() if sometimes()}
    return arguments if n_classes == 2 else with_classes(arguments, n_classes, rng)


def with_classes(arguments, n_classes, rng):
    """Votes stay right or wrong. Some classes are rare or missing, and some tables are flat."""
    two, (n, experts) = arguments["labels"], arguments["votes"].shape
    labels = rng.choice(n_classes, n, p=rng.dirichlet(np.full(n_classes, rng.choice([0.1, 10]))))
    wrong = np.abs(np.round(arguments["votes"]) - two[:, None])
    votes = (labels[:, None] + wrong * rng.integers(1, n_classes, (n, experts))) % n_classes
    changes = {"votes": votes, "labels": labels, "coding": "signed", "n_classes": n_classes}
    if "classifier" in arguments:
        changes["classifier"] = softmax(
            3 * np.eye(n_classes)[labels] + rng.normal(size=n_classes), 1
        )
    if "offset" in arguments:
        changes["offset"] = np.outer(arguments["offset"], rng.normal(size=n_classes))
    if rng.random() < 0.4:
        noise = rng.random((experts, n_classes, n_classes)) * rng.choice([0, 0.3, 3])
        changes["evidence"] = np.minimum(np.eye(n_classes) * (rng.random() < 0.9) + noise, 1)
    return arguments | changes


def solve_and_confirm(seed, tol, n_classes=2):
    """Solve a problem, and confirm the answer's objective and gap from the formulas."""
    arguments = awkward_arguments(seed, n_classes)
    result, formulas = solve_quietly(pgdefer.Problem(**arguments), tol=tol), Formulas(**arguments)
    assert ((formulas.lower <= result.x) & (result.x <= formulas.upper)).all(), seed
    assert np.isclose(result.objective, formulas.value(result.x), rtol=1e-11, atol=1e-12), seed
    if not np.isclose(result.gap, formulas.gap(result.x), rtol=1e-6, atol=1e-10):
        # The curvature has tightened it. A point with a smaller tangent's gap bounds the optimum.
        best = solve_quietly(pgdefer.Problem(**arguments), tol=1e-13, start=result).x
        excess = result.objective - formulas.value(best) + formulas.gap(best)
        assert excess - 1e-11 <= result.gap < formulas.gap(result.x), seed
    assert result.converged == (result.gap <= tol), seed
    return result


if __name__ == "__main__":
    for tol, most in product((1e-6, 1e-10), (2, 8)):
        seeds = range(int(sys.argv[1]))
        results = [solve_and_confirm(seed, tol, min(3 + seed % 6, most)) for seed in seeds]
        short = {seed: f"{r.gap:.1e}" for seed, r in enumerate(results) if not r.converged}
        steps = np.percentile([r.n_iter for r in results], [50, 99, 100])
        print(
            f"tol {tol}, up to {most} classes: all confirmed; steps (median, 99%, most) {steps}; "
            f"not converged: {short}"
        )
