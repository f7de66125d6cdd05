"""Accuracy as the poster reports it: a mean and its spread between folds, by group."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Indices
from ..model.cases import Cases


class Scoreboard:
    """Each method's decisions, fold by fold."""

    def __init__(self, cases: Cases) -> None:
        self._cases = cases
        self._folds: dict[Any, list[pd.DataFrame]] = defaultdict(list)

    def add(self, method: Any, rows: Indices, decisions: np.ndarray) -> None:
        cases, folds = self._cases, self._folds[method]
        right = decisions == cases.labels[rows]
        folds.append(
            pd.DataFrame({"fold": len(folds), "group": cases.groups[rows], "right": right})
        )

    @property
    def methods(self) -> list[Any]:
        return list(self._folds)

    def summary(self, method: Any) -> dict[str, Any]:
        scored = pd.concat(self._folds[method])
        groups = {str(name): _accuracy(own) for name, own in scored.groupby("group")}
        return _accuracy(scored) | {"groups": groups}


def _accuracy(scored: pd.DataFrame) -> dict[str, Any]:
    by_fold = scored.groupby("fold").right.mean()
    spread = float(by_fold.std()) if len(by_fold) > 1 else None
    return {"accuracy": float(scored.right.mean()), "accuracy_sd": spread}
