"""What a learnt gate achieves, through the estimator's own fit, route and predict."""

from typing import Any

import numpy as np

import pgdefer

from .harness import Run, table

_HELD_OUT = 10_000


def measure(run: Run) -> dict[str, Any]:
    """One question per case, against the oracle that knows the regions."""
    found = {}
    for k, d, n in (4, 2, 4000), (3, 10, 3000), (8, 2, 8000):
        seeds = range(10 if run.full else 2)
        accuracies = np.mean([_specialists(k, d, n, seed) for seed in seeds], axis=0)
        found[f"{k} regions, {d} features, {n:,} cases"] = accuracies.tolist()
    table(
        "Specialists, one asked per case",
        ["panel", "learnt gate", "oracle"],
        [[name, *(f"{a:.4f}" for a in pair)] for name, pair in found.items()],
    )
    return found


def _specialists(k: int, d: int, n: int, seed: int) -> tuple[float, float]:
    panel = pgdefer.simulate.specialists(n + _HELD_OUT, k, n_features=d, rng=seed)
    assert panel.features is not None
    x = np.column_stack([panel.votes.to_matrix(), panel.features])
    model = pgdefer.DeferralClassifier(experts=slice(k), gate=pgdefer.SoftmaxGate(), budget=1)
    questions = model.fit(x[:n], panel.labels[:n]).route(x[n:])
    asked, heard = (questions.case, questions.expert), x[n:].copy()
    heard[:, :k] = np.nan
    heard[asked] = x[n:][asked]
    oracle = x[n:][np.arange(_HELD_OUT), panel.groups[n:]]
    return model.score(heard, panel.labels[n:]), float(np.mean(oracle == panel.labels[n:]))
