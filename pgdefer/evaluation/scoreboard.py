"""Error rates of held-out decisions, overall and by group."""

from collections import defaultdict
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices
from ..fairness.groups import encode
from ..learning.cases import Cases


class Scoreboard:
    """Each method's decisions, fold by fold. Only cases with gold are scored."""

    def __init__(self, cases: Cases, error_costs: Floats | None = None) -> None:
        self._cases, self._error_costs, n = cases, error_costs, len(cases)
        self._codes: Indices
        self._codes, self.groups = (
            (np.zeros(n, int), []) if cases.groups is None else encode(cases.groups, n)
        )
        self._folds: dict[Any, list[tuple[Indices, Indices]]] = defaultdict(list)

    def add(self, method: Any, rows: Indices, decisions: np.ndarray) -> None:
        gold = self._cases.has_gold[rows]
        self._folds[method].append((rows[gold], decisions[gold].astype(np.intp)))

    @property
    def methods(self) -> list[Any]:
        return list(self._folds)

    def summary(self, method: Any, n_repeats: int = 1) -> dict[str, Any]:
        """Rates pooled over the folds, their spread between folds, and mean counts per repeat."""
        folds = self._folds[method]
        by_group = {
            str(name): self._rates(
                [
                    (rows[own], said[own])
                    for rows, said in folds
                    for own in [self._codes[rows] == g]
                ],
                n_repeats,
            )
            for g, name in enumerate(self.groups)
        }
        return self._rates(folds, n_repeats) | {"groups": by_group}

    def _rates(self, folds: list[tuple[Indices, Indices]], n_repeats: int) -> dict[str, Any]:
        fold = np.repeat(np.arange(len(folds)), [rows.size for rows, _ in folds])
        rows, said = map(np.concatenate, zip(*folds, strict=True))
        label, weight = self._cases.labels[rows], self._cases.counts[rows]
        summary: dict[str, Any] = {"cases": round(int((weight > 0).sum()) / n_repeats)}
        means = {"accuracy": (said == label, weight)}
        if self._error_costs is not None:
            means["cost"] = self._error_costs[label, said], weight
        if self._cases.n_classes == 2:
            for c, error in enumerate(("false_positive", "false_negative")):
                means[f"{error}_rate"] = said != label, weight * (label == c)
                errors = (said != label) & (label == c) & (weight > 0)
                summary[f"{error}s"] = int(errors.sum()) / n_repeats
        for name, (values, weights) in means.items():
            part, whole = np.bincount(fold, values * weights), np.bincount(fold, weights)
            by_fold = part[whole > 0] / whole[whole > 0]
            summary[name] = float(part.sum() / whole.sum()) if by_fold.size else None
            summary[f"{name}_sd"] = float(by_fold.std(ddof=1)) if by_fold.size > 1 else None
        return summary
