"""The neural gate, where the experts' regions have no straight borders."""

from typing import Any

import numpy as np

from pgdefer import Deferrer, Problem, Votes, joint, neural
from pgdefer.committees.deferrer import decisions
from pgdefer.simulate import Panel

from .harness import Run, table
from .suite import SEED

_SKILL, _TEST_CASES = 0.95, 10_000


def rings_and_quadrants(n: int, seed: int, n_classes: int = 2, n_features: int = 2) -> Panel:
    """Four experts, each good in two opposite quadrants of a disc or of the ring around it.

    Elsewhere they guess. Features past the second are noise.
    """
    rng = np.random.default_rng(seed)
    features, labels = rng.standard_normal((n, n_features)), rng.integers(n_classes, size=n)
    x, y = features[:, :2].T
    regions = 2 * (x**2 + y**2 > 2 * np.log(2)) + (x * y > 0)  # the disc holds half the cases
    accuracy = np.where(np.eye(4), _SKILL, 1 / n_classes)
    misses = (rng.random((n, 4)) >= accuracy[regions]) * rng.integers(1, n_classes, (n, 4))
    votes = Votes.from_matrix((labels[:, None] + misses) % n_classes, n_classes=n_classes)
    return Panel(votes, labels, regions, accuracy, features)


def _accuracies(n: int, n_classes: int, n_features: int, seed: int) -> list[float]:
    panel = rings_and_quadrants(n, SEED + seed, n_classes, n_features)
    test = rings_and_quadrants(_TEST_CASES, SEED - 1 - seed, n_classes, n_features)
    problem, said = Problem(panel.votes, panel.labels), list[Any]()
    fits: list[Any] = [
        joint.fit_gate(problem, panel.features),
        neural.fit_networks(problem, gate_features=panel.features, rng=seed),
    ]
    for found in fits:
        deferrer, phi = (
            Deferrer.of(found.problem, found.result),
            found.gate.memberships(test.features),
        )
        said.append(decisions(deferrer.scores(test.votes, membership=phi)))
    said.append(test.votes.to_matrix()[np.arange(_TEST_CASES), test.groups])
    return np.mean(np.array(said) == test.labels, axis=1).tolist()


def measure(run: Run) -> dict[str, Any]:
    if not neural.has_torch():
        print(f"\nThe networks are skipped: {neural.NEEDS_TORCH}")
        return {"skipped": neural.NEEDS_TORCH}
    settings = [(4000, 2, 2), (1500, 2, 2), (4000, 4, 2), (4000, 2, 6)][: 4 if run.full else 1]
    found = {
        "{:,}, {}, {}".format(*setting): np.mean(
            [_accuracies(*setting, seed) for seed in range(5 if run.full else 1)], axis=0
        ).tolist()
        for setting in settings
    }
    table(
        "Accuracy on rings and quadrants",
        ["cases, classes, features", "linear gate", "neural gate", "oracle"],
        [[name, *(f"{each:.3f}" for each in row)] for name, row in found.items()],
    )
    _, ours, oracle = next(iter(found.values()))
    run.target(
        f"the neural gate is within 2 points of the oracle: {oracle - ours:.3f}",
        oracle - ours <= 0.02,
    )
    return found
