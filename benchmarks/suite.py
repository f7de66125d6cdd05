"""The problems on which the solvers race, as keyword arguments of `Problem`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from pgdefer import Votes
from pgdefer.simulate import crowd
from pgdefer.tables import Table, read_table

from .harness import Run

CROWDS = ("bluebirds", "rte", "product", "compas")
SEED = 2027


def simulated(n_cases: int, n_experts: int, **options: Any) -> dict[str, Any]:
    panel = crowd(n_cases, n_experts, rng=SEED, **options)
    return {"votes": panel.votes, "labels": panel.labels}


def real(folder: Path, name: str, **options: Any) -> Table:
    if name == "mturk":
        path = folder / "mturk_offensive.csv"
        return read_table(path, label="True Label", experts="Expert *", **options)
    return read_table(folder / name / "votes.csv", truth=folder / name / "truth.csv", **options)


def problems(run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    for n, m in (2000, 20), (20_000, 100), (200_000, 100), (20_000, 1000):
        yield f"dense {n:,} x {m:,}", simulated(n, m)
    for n, m in [(1500, 176), (200_000, 2000), (500_000, 20_000)][: 2 + run.full]:
        yield f"sparse {n:,} x {m:,}", simulated(n, m, votes_per_case=9)
    rng, n = np.random.default_rng(SEED), 20_000
    base = simulated(n, 100)
    yield "paper's coding 20,000 x 100", base | {"coding": "paper"}
    logits = 3 * base["labels"] - 1.5 + 2 * rng.standard_normal(n)
    yield "soft classifier 20,000 x 100", base | {"classifier": 1 / (1 + np.exp(-logits))}
    memberships = rng.dirichlet(np.ones(4), n)
    yield "4 soft regions 20,000 x 30", simulated(n, 30) | {"membership": memberships}
    yield "nearly separable 20,000 x 50", simulated(n, 50, difficulty=0.03)
    originals = simulated(n, 20)
    copies = np.repeat(originals["votes"].to_matrix(), 5, axis=1)
    copies = np.abs(copies - (rng.random(copies.shape) < 0.01))
    yield "near-duplicates 20,000 x 100", originals | {"votes": Votes.from_matrix(copies)}
    yield from with_gold(run, "mturk", *CROWDS)


def many_class_problems(run: Run) -> Iterator[tuple[str, dict[str, Any]]]:
    for n, m, n_classes in (3000, 25, 3), (40_000, 60, 10):
        yield f"dense {n:,} x {m} x {n_classes}", simulated(n, m, n_classes=n_classes)
    sparse = (9000, 450, 5), (100_000, 4000, 4), (30_000, 800, 100)
    for n, m, n_classes in sparse[: 3 if run.full else 1]:
        arguments = simulated(n, m, n_classes=n_classes, votes_per_case=9)
        yield f"sparse {n:,} x {m:,} x {n_classes}", arguments
    yield from with_gold(run, "dog", "web", "adult", "music")
    yield from with_gold(run, "cifar10h", classifier_column="p_*")


def with_gold(run: Run, *names: str, **options: Any) -> Iterator[tuple[str, dict[str, Any]]]:
    """The cases that have gold."""
    for name in names if run.data else ():
        assert run.data is not None
        table = real(run.data, name, **options)
        assert table.labels is not None
        gold = np.flatnonzero(table.labels >= 0)
        own = {} if table.classifier is None else {"classifier": table.classifier[gold]}
        yield name, {"votes": table.votes.take(gold), "labels": table.labels[gold], **own}
