"""Stated confidence against real accuracy, for any committee of correlated experts."""

from dataclasses import replace
from typing import Any

import numpy as np

from pgdefer import simulate
from pgdefer.committees import Committee
from pgdefer.model.cases import NO_GOLD, Cases
from pgdefer.model.fitting import fit_model
from pgdefer.model.settings import Settings

from .harness import Run, table

_TRAINING, _TEST = 3000, 20_000
# Classes, experts, and whether there is a classifier.
_PANELS = [(2, 8, True), (2, 20, False), (4, 8, True), (10, 6, False)]


def measure(run: Run) -> dict[str, Any]:
    found: dict[str, dict[str, float]] = {}
    for gold in 1.0, 0.05, 0.0:
        excess = [
            excess_confidence(*panel, gold, seed=100 + seed)
            for panel in _PANELS
            for seed in range(5 if run.full else 1)
        ]
        found[f"{gold:.0%} gold, mean"] = {
            k: float(np.mean([e[k] for e in excess])) for k in excess[0]
        }
        found[f"{gold:.0%} gold, worst"] = {
            k: max((e[k] for e in excess), key=abs) for k in excess[0]
        }
    table(
        f"Mean confidence less accuracy, after {_TRAINING:,} cases with correlated errors",
        ["votes in hand", *found["100% gold, mean"]],
        [[name, *(f"{value:+.3f}" for value in row.values())] for name, row in found.items()],
    )
    worst = max(map(abs, found["100% gold, worst"].values()))
    run.target(
        f"confidence is within 0.03 of accuracy for every committee: {worst:.3f}", worst <= 0.03
    )
    return found


def excess_confidence(
    n_classes: int, n_experts: int, has_classifier: bool, gold: float, seed: int
) -> dict[str, float]:
    n, rng = _TRAINING + _TEST, np.random.default_rng(seed)
    panel = simulate.crowd(n, n_experts, n_classes=n_classes, difficulty=0.5, rng=seed)
    # An overconfident classifier: its true log-odds are these over 2.
    odds = np.exp(3 * (1.5 * np.eye(n_classes)[panel.labels] + rng.standard_normal((n, n_classes))))
    cases = Cases(
        votes=panel.votes,
        experts=list(range(n_experts)),
        labels=np.where(rng.random(n) < gold, panel.labels, NO_GOLD),
        classifier=odds / odds.sum(axis=1, keepdims=True) if has_classifier else None,
    )
    model = fit_model(cases.take(np.arange(_TRAINING)), np.arange(n_classes), Settings()).model
    test, ranked = cases.take(np.arange(_TRAINING, n)), np.argsort(panel.accuracy[0])
    committees = {
        "none": ranked[:0],
        "the weakest": ranked[:1],
        "the two weakest": ranked[:2],
        "the weaker half": ranked[: n_experts // 2],
        "the best": ranked[-1:],
        "the best two": ranked[-2:],
        "all": ranked,
    }
    excess = {}
    for name, members in committees.items():
        mask = np.tile(np.isin(np.arange(n_experts), members), (_TEST, 1))
        votes = Committee.of(mask, n_experts).restrict(test.votes)
        decisions, probabilities = model.decide(replace(test, votes=votes))
        accuracy = np.mean(decisions == panel.labels[_TRAINING:])
        excess[name] = float(probabilities.max(axis=1).mean() - accuracy)
    return excess
