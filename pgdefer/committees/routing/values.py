"""The value of a question: the expected fall in the cost of a case's best decision."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core import checks
from ...core.checks import Flags, Floats, Indices
from ...core.membership import Membership
from ...kernels.lookahead import dissents
from ...kernels.questions import answer_chances, can_change, expected_falls
from ..pairs import Committee
from .dependence import PolyaUrn

# The share of a value that is the fall in impurity, where further answers may follow.
LOOK_AHEAD = 0.7
_SUM_TOLERANCE = 1e-4
_CELLS = 2**17  # of the answers' chances at a time, which then stay in the processor's cache


class Sides(NamedTuple):
    """Each case as two sides: its best decision is right, or it is not."""

    classes: Floats  # (cases, 2, classes): each class's share of a side
    odds: Floats  # (cases,): the expected loss on side 0 over that on side 1
    priors: Floats  # (cases, 2)
    # (cases, 4): of a switch on side 0, of staying and of a switch on side 1, and of handing on
    losses: Floats


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What is believed of the cases and the experts, and what mistakes cost, once checked."""

    probabilities: Floats  # (cases, classes)
    records: Floats  # (regions, experts, classes, answers)
    regions: Membership
    regrets: Floats  # (1 or cases, classes, decisions): error costs less each class's least
    stakes: Floats  # (1 or cases, classes): a class's mean regret over the other decisions
    plain: bool  # whether every mistake on a class costs the same
    sway: Floats  # (experts, b, c): the most that one answer adds to log(p_c / p_b)
    dependence: PolyaUrn
    hand_on: float = checks.MAX_MAGNITUDE  # the error cost that settling a case elsewhere is worth

    @classmethod
    def of(
        cls, probabilities: Any, records: Any, membership: Any, error_costs: Any, **dependence: Any
    ) -> "Beliefs":
        chances = _as_distributions(probabilities, "probabilities", (2,), "(cases, classes)")
        n, n_classes = chances.shape
        square = (n_classes, n_classes)
        tables = _as_distributions(records, "records", (3, 4), "(experts, classes, answers)")
        tables = tables if tables.ndim == 4 else tables[None]
        if tables.shape[2:] != square:
            raise ValueError(f"each record needs shape {square}, not {tables.shape[2:]}")
        regions = Membership.of(membership if n else None, n)
        if n and regions.n_regions != len(tables):
            raise ValueError(f"membership needs {len(tables)} region(s), not {regions.n_regions}")

        wrong = 1 - np.eye(n_classes)
        costs = checks.as_numbers(wrong if error_costs is None else error_costs, "error_costs")
        if costs.shape not in (square, (n, *square)):
            raise ValueError(
                f"error_costs needs shape {square} or {(n, *square)}, not {costs.shape}"
            )
        checks.check_range(costs, "error_costs", -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)
        regrets = np.array(costs, float, order="C", ndmin=3)
        regrets -= regrets.min(axis=2, keepdims=True)
        stakes = regrets.sum(axis=2) / max(n_classes - 1, 1)
        plain = bool((np.abs(regrets - stakes[:, :, None] * wrong) <= 1e-13 * regrets).all())

        logs = np.log(np.maximum(tables, 1e-300))
        sway = [(logs - logs[:, :, [b]]).max(axis=(0, 3)) for b in range(n_classes)]
        linked = PolyaUrn.of((n, tables.shape[1], n_classes), **dependence)
        return cls(chances, tables, regions, regrets, stakes, plain, np.stack(sway, axis=1), linked)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.probabilities), self.records.shape[1]

    @property
    def least_stake(self) -> float:
        """The cost of the cheapest kind of mistake, on the average case."""
        typical = self.stakes.sum(axis=0) / max(len(self.stakes), 1)
        return float(typical[typical > 0].min()) if typical.any() else 1.0

    @cached_property
    def risks(self) -> Floats:
        """(cases, decisions): the expected regret of each."""
        return np.einsum("...c,...cd->...d", self.probabilities, self.regrets)

    @cached_property
    def _usual_records(self) -> Floats:
        return self.records.mean(axis=0) if len(self.records) > 1 else self.records[0]

    def _rows(self, table: Floats, rows: Any) -> Floats:
        return table[rows] if len(table) > 1 else table

    def at_stake(self, rows: slice, ahead: Floats) -> Floats:
        """What perfect knowledge would be worth, with these shares of it in Gini impurity."""
        masses = self.probabilities[rows] * self._rows(self.stakes, rows)
        total = masses.sum(axis=1)
        impurity = total - (masses**2).sum(axis=1) / (total + 1e-300)
        return (1 - ahead) * self.risks[rows].min(axis=1) + ahead * impurity

    def can_change(self, rows: slice, pairs: Committee, most: Indices) -> Flags:
        """False for a case whose decision stands whatever ``most`` of its ``pairs`` answer."""
        given = self.probabilities[rows], self._rows(self.regrets, rows)
        listed = pairs.starts, np.ascontiguousarray(pairs.expert)
        changes = can_change(*listed, *given, self.risks[rows].argmin(axis=1), self.sway, most)
        return changes | (self.risks[rows].min(axis=1) > self.hand_on)

    @cached_property
    def sides(self) -> Sides:
        decision = self.risks.argmin(axis=1)
        own = np.arange(decision.size) % len(self.regrets)
        regret = self.regrets[own, :, decision]
        chances = self.probabilities[:, None] * np.stack([regret == 0, regret > 0], axis=1)
        costs = chances * np.stack([self.stakes[own], regret], axis=1)
        priors, totals = chances.sum(axis=2) + 1e-100, costs.sum(axis=2) + 1e-200
        classes = costs / totals[:, :, None]
        # After a switch to the likeliest rival, the others' share of the loss remains.
        remains = totals[:, 1] * (1 - classes[:, 1].max(axis=1))
        totals[:, 0] = np.maximum(totals[:, 0], totals[:, 1] - remains)  # which cannot pay yet
        losses = np.column_stack([totals / priors, remains / priors[:, 1], 0 * own + self.hand_on])
        return Sides(classes, totals[:, 0] / totals[:, 1], priors, losses)

    def values(
        self, case: Indices, expert: Indices, ahead: Floats, with_dissent: bool = False
    ) -> tuple[Floats, Floats]:
        """Each pair's expected fall in `at_stake`, and if wanted its `lookahead.dissents`."""
        falls, dissent = np.empty(case.size), np.empty((case.size * with_dissent, 3))
        visits = self.regions.starts, self.regions.regions, self.regions.shares
        costs, step = (self.regrets, self.stakes, self.plain), _CELLS // self.records[0, 0].size + 1
        for span in (slice(first, first + step) for first in range(0, case.size, step)):
            pairs = np.array(case[span]), np.array(expert[span])
            chances = answer_chances(*pairs, self.probabilities, self.records, *visits)
            self.dependence.condition(chances, *pairs, self._usual_records)
            falls[span] = expected_falls(chances, pairs[0], self.probabilities, *costs, ahead[span])
            if with_dissent:
                dissent[span] = dissents(chances, pairs[0], self.sides.classes, self.sides.odds)
        return falls, dissent


def question_values(
    probabilities: Any,
    records: Any,
    membership: Any = None,
    *,
    error_costs: Any = None,
    answers: Any = None,
    overlap: float = 0.0,
    families: Any = None,
    within: Any = 1.0,
) -> Floats:
    """The expected fall in each case's error cost from each expert's answer alone.

    With p a case's probabilities, T the chance of each answer and K the error costs, it is

        min_d sum_c p_c K[c, d] - sum_v min_d sum_c p_c T[c, v] K[c, d].

    The arguments are as for `plan_questions`. The result has shape (cases, experts).
    """
    beliefs = Beliefs.of(
        probabilities,
        records,
        membership,
        error_costs,
        answers=answers,
        overlap=overlap,
        families=families,
        within=within,
    )
    pairs, heard = Committee.of(*beliefs.shape), beliefs.dependence.heard
    values = beliefs.values(pairs.case, pairs.expert, np.zeros(pairs.case.size))[0]
    values[heard.case * beliefs.shape[1] + heard.expert] = 0
    return values.reshape(beliefs.shape)


def _as_distributions(values: Any, name: str, ndims: tuple[int, ...], axes: str) -> Floats:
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
