"""The cheapest decisions whose error rates differ between groups by at most a bound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...core import checks
from ...core.blas import one_blas_thread
from ...core.checks import Flags, Floats
from .certificate import least_cost
from .programme import Decided, Programme
from .rounding import rounded
from .rule import Rule
from .sample import FEWEST_CASES, Achieved, Sample
from .search import solve, solve_roughly, solve_together

_RATE_NAMES = {"false_positive_rate": 0, "false_negative_rate": 1}
_ROUNDING, _AS_GOOD_AS_NONE = 1e-9, 0.005
# Of several samples, the first has most of the weight, so that the others seldom move its
# decisions. They aim inside the bound, which leaves room for routing that lies between them.
_FIRST_SHARE, _ROOM = 0.9, 0.01
_COLDEST_ALONE, _COLDEST_SHARED = 0.005, 0.02
_LEAST_LEEWAY, _STANDARD_ERRORS = 0.015, 3


class UnreachableGapError(ValueError):
    """No decisions were found that keep the bound, except ones that ignore the cases."""


@dataclass(frozen=True, eq=False)
class RuleFit:
    """A rule, its outcome beside that of no bound, and its certificate.

    Attributes
    ----------
    rules : one for each stratum of the cases
    duality_gap : float
        No decisions on the cases of the fit, random or not, whose measured recalls keep the bound
        are expected to cost less than the rule's own by more than this, per case.
    refusal : str or None
        Why the rule is of no use, if it is not. Otherwise its decisions keep the bound.
    kept : for each further sample of `fit_together`, whether the bound holds there too
    """

    rules: list[Rule]
    bounds: Floats
    outcome: Achieved
    unbounded: Achieved
    duality_gap: float
    refusal: str | None
    kept: Flags

    @property
    def rule(self) -> Rule:
        (rule,) = self.rules
        return rule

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

    With two classes those are the gaps in the false-positive and false-negative rates. The
    rule's decisions on these cases keep the bound. Whole cases cannot keep a bound of 0, so
    that one stands for half a point, or for one case of the smallest group if that is more.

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
        If no useful decisions keep the bound.
    """
    sample = Sample.of(probabilities, labels, groups, **options)
    fitted = fit_together([sample], as_bounds(max_gap, range(len(sample.chances))))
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
        max_gaps = np.linspace(sample.unbounded.gaps.max(), 0, 9)
    return [fit_together([sample], as_bounds(max_gap, classes)) for max_gap in max_gaps]


@one_blas_thread()
def fit_together(samples: Sequence[Sample], bounds: Floats, n_strata: int = 1) -> RuleFit:
    """A rule for each stratum, under which every sample keeps the bound if it can.

    The first sample keeps it exactly, and is the one that is certified. Another has not kept it if
    it passes it beyond chance, or if only useless decisions suit it.
    """
    first, further = samples[0], range(1, len(samples))
    programmes, inside = [first.programme(bounds)], np.maximum(bounds - _ROOM, bounds / 2)
    programmes += [samples[k].programme(np.where(bounds < 1, inside, 1)) for k in further]
    if (bounds < 1).any() and not programmes[0].bounded.any():
        raise ValueError(
            f"max_gap needs two groups that each have {FEWEST_CASES} cases of a bounded class, "
            "with true labels"
        )
    chance = _STANDARD_ERRORS * np.array([each.standard_error for each in samples])
    allowed = bounds + np.maximum(chance, _LEAST_LEEWAY)
    # New cases have draws of their own, so only those that copies share are worth mending.
    distinct = np.array([np.unique(each.keys).size / each.keys.size for each in programmes])
    aims = np.minimum(allowed, bounds + _AS_GOOD_AS_NONE + chance * np.sqrt(distinct)[:, None])
    exact = bounds - _ROUNDING * (first.unbounded.gaps > bounds)
    exact = np.where(bounds > 0, exact, np.maximum(first.one_case, _AS_GOOD_AS_NONE))
    allowed[0] = aims[0] = np.where(bounds < 1, exact, 2)

    def refusal(k: int, point: Decided) -> str | None:
        return samples[k].refusal(samples[k].outcome(point.decisions), allowed[k], bounds)

    rules, gap = [Rule(first.error_costs, np.zeros(programmes[0].masses.shape))] * n_strata, 0.0
    if (np.array([each.unbounded.gaps for each in samples]) > np.minimum(bounds, allowed)).any():
        alone = [solve(programmes[0], _COLDEST_SHARED if further else _COLDEST_ALONE)]
        alone += map(solve_roughly, programmes[1:])
        reachable = [k for k in further if not refusal(k, alone[k])]
        for used in ([0, *reachable], [0]) if reachable else ([0],):
            chosen = [programmes[k] for k in used], [alone[k] for k in used]
            rules = _rules(*chosen, aims[used], first.error_costs, n_strata)
            if not refusal(0, point := programmes[0].drawn(rules)):
                break
        gap = programmes[0].value(point) - least_cost(programmes[0], np.maximum(bounds, exact))
    points, unit = [each.drawn(rules) for each in programmes], first.unit
    return RuleFit(
        rules=[replace(a, shifts=unit * a.shifts, temperature=unit * a.temperature) for a in rules],
        bounds=bounds,
        outcome=first.outcome(points[0].decisions),
        unbounded=first.unbounded,
        duality_gap=unit * max(gap, 0.0),
        refusal=refusal(0, points[0]),
        kept=np.array([not refusal(k, points[k]) for k in further], bool),
    )


def _rules(
    programmes: list[Programme],
    alone: list[Decided],
    aims: Floats,
    error_costs: Floats,
    n_strata: int,
) -> list[Rule]:
    if rest := len(programmes) - 1:
        shares = [_FIRST_SHARE] + [(1 - _FIRST_SHARE) / rest] * rest
        programmes = [replace(a, share=share) for a, share in zip(programmes, shares, strict=True)]
    shifts, cost = solve_together(programmes, alone, n_strata)
    rules = [Rule(error_costs, each, alone[0].temperature) for each in shifts]
    return rounded(programmes, rules, aims, cost)
