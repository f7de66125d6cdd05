"""Groups of cases, and the smoothed worst of their losses."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import checks
from .checks import Floats, Indices
from .problem import Problem

MAX_GROUPS = 10_000


def encode(sensitive_features: Any, n_cases: int) -> tuple[Indices, list[Any]]:
    """Each case's group number, and the groups' names. Several columns make their intersections."""
    values = np.asarray(
        sensitive_features, None if hasattr(sensitive_features, "dtype") else object
    )
    if values.ndim not in (1, 2) or len(values) != n_cases or not values.size:
        raise ValueError(
            f"sensitive_features needs a value or a row per case ({n_cases}), "
            f"not shape {values.shape}"
        )
    columns = values.reshape(n_cases, -1)
    if (missing := checks.is_missing(columns)).any():
        raise ValueError(f"sensitive_features is missing for case {np.argwhere(missing)[0, 0]}")
    if columns.shape[1] == 1 and values.dtype.kind != "O":
        unique, codes = np.unique(columns[:, 0], return_inverse=True)
        names = unique.tolist()
    else:
        keys = (
            columns[:, 0].tolist() if columns.shape[1] == 1 else list(map(tuple, columns.tolist()))
        )
        try:
            names = sorted(set(keys))
        except TypeError:  # names of mixed types
            names = sorted(set(keys), key=repr)
        number = {name: i for i, name in enumerate(names)}
        codes = np.fromiter(map(number.__getitem__, keys), np.intp, n_cases)
    checks.check_limit(len(names), MAX_GROUPS, "groups")
    return codes, names


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups of a problem's cases. A group with no sample weight is left out."""

    names: list[Any]
    codes: Indices
    masses: Floats  # each group's share of the sample weight
    within: Floats  # each case's share of its group

    @classmethod
    def of(cls, problem: Problem, sensitive_features: Any, by_label: bool = False) -> "Groups":
        codes, names = encode(sensitive_features, problem.n_cases)
        if by_label:
            pairs, codes = np.unique(
                codes * problem.n_classes + problem.labels, return_inverse=True
            )
            names = [
                (names[g], y) for g, y in (divmod(p, problem.n_classes) for p in pairs.tolist())
            ]
        masses = checks.sums_by(codes, problem.sample_weight, len(names))
        kept = np.flatnonzero(masses)
        codes = np.minimum(np.searchsorted(kept, codes), kept.size - 1)
        within = problem.sample_weight / masses[kept][codes]
        return cls([names[g] for g in kept], codes, masses[kept], within)

    def means(self, per_case: Floats) -> Floats:
        return checks.sums_by(self.codes, self.within * per_case, len(self.names))

    def case_weights(self, group_weights: Floats) -> Floats:
        return group_weights[self.codes] * self.within


@dataclass(frozen=True, eq=False)
class SmoothedWorst:
    """floor . L + strength * max over mu in the simplex of (mu . L - |mu - centre|^2 / (2 rho)).

    Here strength = 1 - sum(floor). The maximum is the worst loss, smoothed: its gradient in the
    groups' losses L is the maximiser mu. Moving the centre to mu is the method of multipliers.
    """

    floor: Floats
    centre: Floats
    rho: float

    @property
    def strength(self) -> float:
        return max(1 - float(self.floor.sum()), 0.0)

    def multipliers(self, losses: Floats) -> Floats:
        """mu: the projection of centre + rho L onto the simplex."""
        target = self.centre + self.rho * (losses - losses.max())
        falling = np.sort(target)[::-1]
        level = ((np.cumsum(falling) - 1) / np.arange(1, target.size + 1)).max()
        mu = np.maximum(target - level, 0)
        return mu / mu.sum()

    def weigh(self, losses: Floats) -> tuple[Floats, float]:
        """The groups' weights lam, and how far the smoothed value lies below lam . L."""
        mu = self.multipliers(losses)
        discount = self.strength * float(np.sum((mu - self.centre) ** 2)) / (2 * self.rho)
        return self.floor + self.strength * mu, discount

    def unsmoothed(self, losses: Floats) -> float:
        return float(self.floor @ losses + self.strength * losses.max())
