"""The cases that a rule is fitted on, and what some decisions achieve on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Floats, Indices
from .programme import Programme, ranges
from .rule import by_class, expected_costs, fingerprints

FEWEST_CASES = 10  # a rate measured on fewer is left out of the bound
_NEXT_TO_NOTHING = 0.1


@dataclass(frozen=True, eq=False)
class Achieved:
    """What some decisions achieve on the cases of the fit, by true labels and groups."""

    accuracy: float
    cost: float
    gaps: Floats  # (C,): the range of each class's recall over the groups with enough cases
    shares: Floats  # (C,): how often each decision is made


@dataclass(frozen=True, eq=False)
class Sample:
    """The checked inputs of a fit, with the cases last."""

    chances: Floats
    belongs: Floats
    labels: Indices
    groups: Indices
    weights: Floats
    error_costs: Floats
    strata: Indices

    @classmethod
    def of(
        cls,
        probabilities: Any,
        labels: Any,
        groups: Any,
        membership: Any = None,
        sample_weight: Any = None,
        error_costs: Any = None,
    ) -> "Sample":
        if np.ndim(probabilities) != 2 or not np.size(probabilities):
            raise ValueError("probabilities must have a row per case and a column per class")
        n, n_classes = np.shape(probabilities)
        labels = checks.as_indices(labels, "labels", n_classes)
        stated = np.shape(membership)[-1] if np.ndim(membership) == 3 else None
        groups = checks.as_indices(groups, "groups", stated or checks.MAX_CASES)
        checks.check_length(labels, "labels", n)
        checks.check_length(groups, "groups", n)
        chances, belongs = by_class(
            probabilities,
            groups if membership is None else membership,
            n_classes,
            stated or groups.max() + 1,
        )
        weights = np.ones(n) if sample_weight is None else sample_weight
        costs = 1 - np.eye(n_classes) if error_costs is None else error_costs
        costs = checks.as_numbers(costs, "error_costs").astype(float)
        if costs.shape != (n_classes, n_classes):
            raise ValueError(f"error_costs must be {n_classes} x {n_classes}, not {costs.shape}")
        checks.check_range(costs, "error_costs", -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)
        weights = checks.as_shares(weights, "sample_weight", n)
        return cls(chances, belongs, labels, groups, weights, costs, np.zeros(n, np.intp))

    @cached_property
    def unit(self) -> float:
        """The cost of the cheapest error."""
        regrets = self.error_costs - self.error_costs.min(axis=1, keepdims=True)
        return float(regrets[regrets > 0].min()) if regrets.any() else 1.0

    @cached_property
    def _free(self) -> Programme:
        """With no bound, and ``bounded`` wherever a rate has enough cases."""
        joint, shape = self.chances[:, None] * self.belongs, self.belongs.shape[:2]
        masses, cells = (
            np.maximum(joint @ self.weights, 1e-12),
            self.labels * shape[1] + self.groups,
        )
        sizes = np.bincount(cells[self.weights > 0], minlength=masses.size)
        return Programme(
            expected=expected_costs(self.error_costs, self.chances) / self.unit,
            reach=joint / masses[..., None],
            masses=masses,
            weights=self.weights,
            labels=self.labels,
            cells=cells,
            within=self.weights / np.maximum(np.bincount(cells, self.weights), 1e-300)[cells],
            bounded=sizes.reshape(shape) >= FEWEST_CASES,
            bounds=np.ones(shape[0]),
            keys=fingerprints(self.chances, self.belongs),
            strata=self.strata,
        )

    def programme(self, bounds: Floats) -> Programme:
        measured = self._free.bounded
        bounded = measured & ((measured.sum(axis=1) > 1) & (bounds < 1))[:, None]
        return replace(self._free, bounded=bounded, bounds=bounds)

    @cached_property
    def one_case(self) -> Floats:
        """(C,): how far a case moves the recall of the group that has fewest."""
        free = self._free
        return np.max(free.by_cell(free.within**2), axis=1, where=free.bounded, initial=0)

    @cached_property
    def standard_error(self) -> Floats:
        """(C,): of a gap between two groups, if both were the smallest."""
        free = self._free
        right = free.expected.argmin(axis=0) == self.labels
        n_right, n = (np.bincount(self.labels, each, len(self.chances)) for each in (right, None))
        recalls = (n_right + 1) / (n + 2)
        return np.sqrt(2 * recalls * (1 - recalls) * self.one_case)

    @cached_property
    def unbounded(self) -> Achieved:
        best = self._free.expected.argmin(axis=0)
        return self.outcome((best == np.arange(len(self.chances))[:, None]).astype(float))

    def outcome(self, decisions: Floats) -> Achieved:
        """From each decision's chance, (C, n)."""
        free = self._free
        return Achieved(
            float(free.right(decisions) @ self.weights),
            float(np.einsum("id,di->i", self.error_costs[self.labels], decisions) @ self.weights),
            ranges(free.recalls(decisions), free.bounded),
            decisions @ self.weights,
        )

    def refusal(self, achieved: Achieved, allowed: Floats, bounds: Floats) -> str | None:
        unbounded, asked = self.unbounded, f"a gap of at most {bounds.min():g}"
        shares = checks.sums_by(self.labels, self.weights, len(self.chances))
        constant_cost = (shares @ self.error_costs).min()
        if (over := achieved.gaps > allowed).any():
            fault = f"no decisions were found with {asked}. The nearest leave "
            fault += f"{np.ceil(1e4 * achieved.gaps[over].max()) / 1e4:g}"
        elif 1 - achieved.shares.max() < _NEXT_TO_NOTHING * (1 - unbounded.shares.max()):
            fault = f"{asked} was reached only by giving {achieved.shares.max():.0%} of the cases "
            fault += "the same decision"
        elif constant_cost > unbounded.cost and (
            constant_cost - achieved.cost < _NEXT_TO_NOTHING * (constant_cost - unbounded.cost)
        ):
            fault = f"{asked} was reached only by decisions hardly better than giving every case "
            fault += "the same one"
        else:
            return None
        price = f"accuracy would go from {unbounded.accuracy:.3f} to {achieved.accuracy:.3f}"
        if not np.isclose(achieved.cost, 1 - achieved.accuracy):
            price += f", and the cost per case from {unbounded.cost:.3g} to {achieved.cost:.3g}"
        return (
            f"{fault}: {price}. With no bound the gap is {unbounded.gaps[bounds < 1].max():.3f}. "
            "Allow a wider gap, bound fewer rates, add features that tell cases and groups apart, "
            "or use the group at decision time"
        )
