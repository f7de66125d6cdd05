"""The cheapest decisions whose error rates differ between groups by at most a bound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...core import checks
from ...core.blas import one_blas_thread
from ...core.checks import Flags, Floats, Indices
from .programme import TOLERANCE, Point, Programme, ranges
from .rule import Rule, by_class, expected_costs, fingerprints
from .search import search

FEWEST_CASES = 10  # a rate measured on fewer is left out of the bound
_RATE_NAMES = {"false_positive_rate": 0, "false_negative_rate": 1}
_NEXT_TO_NOTHING = 0.1


class UnreachableGapError(ValueError):
    """Only decisions that ignore the cases meet the bound."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """What some decisions achieve on the cases of the fit, by true labels and groups."""

    accuracy: float
    cost: float
    gaps: Floats  # (C,): the range of each class's recall over the groups with enough cases
    shares: Floats  # (C,): how often each decision is made


@dataclass(frozen=True, eq=False)
class RuleFit:
    """A rule, its outcome beside that of no bound, and its certificate.

    Attributes
    ----------
    duality_gap : float
        No decisions, random or not, that meet the bound in the `programme` are expected to cost
        less than the rule's by more than this, per case.
    refusal : str or None
        Why the rule is of no use, if it is not.
    """

    rule: Rule
    bounds: Floats
    outcome: Outcome
    unbounded: Outcome
    duality_gap: float
    refusal: str | None
    programme: Programme
    point: Point

    def summary(self, classes: Sequence[Any]) -> dict[str, Any]:
        """For JSON. Each pair is without the bound, and with it."""
        both = self.unbounded, self.outcome
        return {
            "bounds": {c: float(b) for c, b in zip(classes, self.bounds, strict=True) if b < 1},
            "gaps": {c: [float(each.gaps[y]) for each in both] for y, c in enumerate(classes)},
            "accuracy": [each.accuracy for each in both],
            "duality_gap": self.duality_gap,
        }


def as_bounds(max_gap: Any, classes: Sequence[Any]) -> Floats:
    """The bound on each class's recall, where 1 is none.

    ``max_gap`` is a number for all, or a mapping from some of the classes to theirs. With two
    classes, its keys may be "false_positive_rate" and "false_negative_rate".
    """
    if not isinstance(max_gap, Mapping):
        return np.full(len(classes), checks.as_number(max_gap, "max_gap", high=1))
    places = (_RATE_NAMES if len(classes) == 2 else {}) | {c: y for y, c in enumerate(classes)}
    bounds = np.ones(len(classes))
    for name, bound in max_gap.items():
        if name not in places:
            raise ValueError(f"max_gap names {name!r}, not one of {', '.join(map(repr, places))}")
        bound = checks.as_number(bound, f"max_gap[{name!r}]", high=1)
        bounds[places[name]] = min(bound, bounds[places[name]])
    return bounds


def fit_rule(probabilities: Any, labels: Any, groups: Any, max_gap: Any, **options: Any) -> RuleFit:
    """Bound the gaps between groups in each class's recall, at the least expected cost.

    With two classes those are the gaps in the false-positive and false-negative rates.

    Parameters
    ----------
    probabilities : (n, C), from a model that did not see these cases' labels
    labels, groups : (n,) the true class and group numbers
    max_gap : see `as_bounds`
    membership : (n, C, G), optional
        P(group | case, label). Without it, the rule needs the group of each case that it decides.
    sample_weight : (n,), optional
    error_costs : (C, C) indexed [true class, decision], optional

    Raises
    ------
    UnreachableGapError
    """
    sample = Sample.of(probabilities, labels, groups, **options)
    fitted = sample.fit(as_bounds(max_gap, range(len(sample.chances))))
    if fitted.refusal:
        raise UnreachableGapError(fitted.refusal)
    return fitted


def trade_off(
    probabilities: Any, labels: Any, groups: Any, max_gaps: Any = None, **options: Any
) -> list[RuleFit]:
    """`fit_rule` for each bound, refused or not. By default they run from today's gap to 0."""
    sample = Sample.of(probabilities, labels, groups, **options)
    classes = range(len(sample.chances))
    if max_gaps is None:
        max_gaps = np.linspace(sample.fit(np.ones(len(classes))).outcome.gaps.max(), 0, 9)
    return [sample.fit(as_bounds(max_gap, classes)) for max_gap in max_gaps]


@dataclass(frozen=True, eq=False)
class Sample:
    """The checked inputs of a fit, with the cases last."""

    chances: Floats
    belongs: Floats
    labels: Indices
    groups: Indices
    weights: Floats
    error_costs: Floats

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
        return cls(chances, belongs, labels, groups, weights, costs)

    @cached_property
    def _cells(self) -> Indices:
        return self.labels * self.belongs.shape[1] + self.groups

    def _by_cell(self, per_case: Any) -> Floats:
        shape = self.belongs.shape[:2]
        return checks.sums_by(self._cells, per_case, shape[0] * shape[1]).reshape(shape)

    @cached_property
    def measured(self) -> Flags:
        """(C, G): the rates that have enough cases."""
        return self._by_cell(self.weights > 0) >= FEWEST_CASES

    @cached_property
    def _within(self) -> Floats:
        return self.weights / np.maximum(self._by_cell(self.weights), 1e-300).take(self._cells)

    def outcome(self, decisions: Indices) -> Outcome:
        right = decisions == self.labels
        return Outcome(
            float(right @ self.weights),
            float(self.error_costs[self.labels, decisions] @ self.weights),
            ranges(self._by_cell(self._within * right), self.measured),
            checks.sums_by(decisions, self.weights, len(self.chances)),
        )

    @one_blas_thread()
    def fit(self, bounds: Floats, settled: Indices | None = None) -> RuleFit:
        """``settled`` gives the decisions that other rules make, and -1 for this rule's cases."""
        settled = np.full(self.labels.size, -1) if settled is None else settled
        rows: Any = slice(None) if (settled < 0).all() else np.flatnonzero(settled < 0)
        regrets = self.error_costs - self.error_costs.min(axis=1, keepdims=True)
        unit = float(regrets[regrets > 0].min()) if regrets.any() else 1.0
        joint = self.chances[:, None] * self.belongs
        masses = np.maximum(joint @ self.weights, 1e-12)
        programme = Programme(
            expected_costs(self.error_costs, self.chances[:, rows]) / unit,
            np.ascontiguousarray(joint[..., rows] / masses[..., None]),
            self.weights[rows],
            self.labels[rows],
            self._cells[rows],
            self._within[rows],
            self._by_cell(self._within * (settled == self.labels)),
            self._bounded(bounds),
            bounds,
        )

        def outcome(point: Point) -> Outcome:
            decisions = settled.copy()
            decisions[rows] = point.decisions.argmax(axis=0)
            return self.outcome(decisions)

        rule = Rule(self.error_costs, np.zeros(masses.shape))
        point = programme.drawn(rule.shifts, 0.0, 0.0)
        unbounded = outcome(point)
        if programme.excess(point.recalls) <= TOLERANCE:
            return RuleFit(rule, bounds, unbounded, unbounded, 0.0, None, programme, point)
        constant_costs = self._by_cell(self.weights).sum(axis=1) @ self.error_costs
        found = search(programme, fingerprints(self.chances[:, rows], self.belongs[..., rows]))
        if found:
            point, drawn, salt = found
            shifts = unit * point.multipliers / masses
            rule = Rule(self.error_costs, shifts, unit * point.temperature, salt)
        else:
            only = np.arange(bounds.size) == constant_costs.argmin()
            point = drawn = programme.drawn(rule.shifts, 1.0, np.where(only, np.inf, 0)[:, None])
            rule = Rule(np.tile(1.0 - only, (bounds.size, 1)), rule.shifts)
        achieved = outcome(drawn)
        gap = unit * max(programme.value(point) - programme.lower_bound(point), 0.0)
        refusal = _refusal(bounds, achieved, unbounded, constant_costs.min(), found is not None)
        return RuleFit(rule, bounds, achieved, unbounded, gap, refusal, programme, point)

    def _bounded(self, bounds: Floats) -> Flags:
        bounded = self.measured & ((self.measured.sum(axis=1) > 1) & (bounds < 1))[:, None]
        if (bounds < 1).any() and not bounded.any():
            raise ValueError(
                f"max_gap needs two groups that each have {FEWEST_CASES} cases of a bounded class, "
                "with true labels"
            )
        return bounded


def _refusal(
    bounds: Floats, achieved: Outcome, unbounded: Outcome, constant_cost: float, found: bool
) -> str | None:
    if not found or 1 - achieved.shares.max() < _NEXT_TO_NOTHING * (1 - unbounded.shares.max()):
        means = f"by giving {achieved.shares.max():.0%} of the cases the same decision"
    elif constant_cost > unbounded.cost and (
        constant_cost - achieved.cost < _NEXT_TO_NOTHING * (constant_cost - unbounded.cost)
    ):
        means = "by decisions hardly better than giving every case the same one"
    else:
        return None
    price = f"accuracy would go from {unbounded.accuracy:.3f} to {achieved.accuracy:.3f}"
    if not np.isclose(achieved.cost, 1 - achieved.accuracy):
        price += f", and the cost per case from {unbounded.cost:.3g} to {achieved.cost:.3g}"
    return (
        f"a gap of at most {bounds.min():g} was reached only {means}: {price}. With no bound the "
        f"gap is {unbounded.gaps[bounds < 1].max():.3f}. Allow a wider gap, bound fewer rates, "
        "add features that tell cases and groups apart, or use the group at decision time"
    )
