"""The experts' records and the costs of mistakes, checked once for many plans."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Floats, Indices

_SUM_TOLERANCE = 1e-4
# The sway takes C^3 steps for each expert, and with many classes it settles few cases.
_MOST_CLASSES_FOR_SWAY = 64


@dataclass(frozen=True, eq=False)
class Records:
    """The chance of each answer in each class.

    Attributes
    ----------
    tables : (regions, experts, classes, answers)
    sway : (experts, b, c) the most that one answer adds to log(p_c / p_b), if it is worked out
    """

    tables: Floats
    sway: Floats | None

    @classmethod
    def of(cls, records: Any) -> "Records":
        if isinstance(records, Records):
            return records
        tables = as_distributions(records, "records", (3, 4), "(experts, classes, answers)")
        return cls.unchecked(tables if tables.ndim == 4 else tables[None])

    @classmethod
    def unchecked(cls, tables: Floats) -> "Records":
        """Without a copy, which is large where the classes are many."""
        if not 0 < (n_classes := tables.shape[2]) <= _MOST_CLASSES_FOR_SWAY:
            return cls(tables, None)
        logs = np.log(np.maximum(tables, 1e-300))
        sway = [(logs - logs[:, :, [b]]).max(axis=(0, 3)) for b in range(n_classes)]
        return cls(tables, np.stack(sway, axis=1))

    def take(self, experts: Indices) -> "Records":
        """The first so many, as most plans have, need no copy either."""
        is_prefix = experts.tolist() == list(range(experts.size))
        own = slice(experts.size) if is_prefix else experts
        sway = None if self.sway is None else self.sway[own]
        return Records(np.ascontiguousarray(self.tables[:, own]), sway)

    @cached_property
    def usual(self) -> Floats:
        """The mean over the regions."""
        return self.tables.mean(axis=0) if len(self.tables) > 1 else self.tables[0]


@dataclass(frozen=True, eq=False)
class Mistakes:
    """What mistakes cost, with a first axis for each case or one for all."""

    regrets: Floats  # (1 or cases, classes, decisions): error costs less each class's least
    stakes: Floats  # (1 or cases, classes): a class's mean regret over the other decisions
    plain: bool  # whether every mistake on a class costs the same
    least_stake: float  # the cost of the cheapest kind of mistake, on the average case

    @classmethod
    def of(cls, error_costs: Any, n_cases: int, n_classes: int) -> "Mistakes":
        if isinstance(error_costs, Mistakes):
            return error_costs
        wrong, square = 1 - np.eye(n_classes), (n_classes, n_classes)
        costs = checks.as_numbers(wrong if error_costs is None else error_costs, "error_costs")
        if costs.shape not in (square, (n_cases, *square)):
            raise ValueError(
                f"error_costs needs shape {square} or {(n_cases, *square)}, not {costs.shape}"
            )
        checks.check_range(costs, "error_costs", -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)
        regrets = np.array(costs, float, order="C", ndmin=3)
        regrets -= regrets.min(axis=2, keepdims=True)
        stakes = regrets.sum(axis=2) / max(n_classes - 1, 1)
        plain = bool((np.abs(regrets - stakes[:, :, None] * wrong) <= 1e-13 * regrets).all())
        typical = stakes.sum(axis=0) / max(len(stakes), 1)
        least = float(typical[typical > 0].min()) if typical.any() else 1.0
        return cls(regrets, stakes, plain, least)


def as_distributions(values: Any, name: str, ndims: tuple[int, ...], axes: str) -> Floats:
    """A copy whose last axis sums to 1."""
    array = checks.as_numbers(values, name)
    if array.ndim not in ndims or not array.shape[-1]:
        raise ValueError(f"{name} needs shape {axes}, not {array.shape}")
    checks.check_range(array, name, 0, 1 + _SUM_TOLERANCE)
    sums = array.sum(axis=-1, keepdims=True, dtype=float)
    if (off := np.abs(sums - 1) > _SUM_TOLERANCE).any():
        place = ", ".join(map(str, np.argwhere(off)[0, :-1]))
        raise ValueError(f"{name}[{place}] must sum to 1, not {sums[off][0]:g}")
    return np.ascontiguousarray(array / sums)
