"""Accuracy on the real crowds when the gold was chosen by its outcome, and nothing says so."""

from typing import Any

import numpy as np
import pandas as pd

from pgdefer.evaluation import baselines
from pgdefer.evaluation.cross_validation import splits
from pgdefer.model.cases import Cases

from .crowds import ALL, crowd, fitted, keeping_gold, show
from .harness import Run

NONE = "no gold"
_FEW = (3, 10, 30)


def measure(run: Run) -> dict[str, Any]:
    if run.data is None:
        return {}
    names = ALL if run.full else ("dog", "product", "mturk")
    frame = pd.DataFrame({name: by_kind(crowd(run.data, name)) for name in names})
    lead = frame - frame.loc[NONE]
    show(
        "Held-out accuracy, by how the gold was chosen",
        frame.assign(mean=frame.mean(axis=1), worst=lead.min(axis=1)),
    )
    for kind, own in lead.drop(NONE).iterrows():
        run.target(
            f"{kind}, less no gold: {own.mean():+.4f} in the mean, {own.min():+.3f} at worst",
            own.mean() >= 0 and own.min() >= -0.02,
        )
    return frame.to_dict()


def by_kind(cases: Cases, seed: int = 0) -> dict[str, float]:
    """The errors are the majority's. The one class is the rarest of those that the gold has."""
    wrong, rng = baselines.majority(cases.votes) != cases.labels, np.random.default_rng(seed)
    classes, sizes = np.unique(cases.labels[cases.has_gold], return_counts=True)
    lot, found = rng.random(len(cases)), dict[str, list[bool]]()
    kinds = {
        NONE: lot < 0,
        "appeals": lot < np.where(wrong, 0.5, 0.02),
        "overturned": wrong & (lot < 0.5),
        "one class": (cases.labels == classes[sizes.argmin()]) & (lot < 0.5),
    }
    for rows, tested in splits(cases, 5, 1, seed):
        training, test = cases.take(rows), cases.take(tested)
        gold = {
            name: rng.permutation(np.flatnonzero(own[rows] & training.has_gold))
            for name, own in kinds.items()
        }
        gold |= {f"{count} appeals": gold["appeals"][:count] for count in _FEW}
        for name, kept in gold.items():
            decided = fitted(keeping_gold(training, kept), test).argmax(axis=1)
            found.setdefault(name, []).extend(decided == test.labels)
    return {name: float(np.mean(right)) for name, right in found.items()}
