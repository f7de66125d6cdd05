"""The value of a question: the expected fall in the cost of a case's best decision."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Floats, Indices
from ...core.membership import Membership
from ...kernels.questions import can_change, expected_falls
from ..pairs import Committee

# The share of a value that is the fall in impurity, where further answers may follow.
LOOK_AHEAD = 0.7
_SUM_TOLERANCE = 1e-4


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

    @classmethod
    def of(cls, probabilities: Any, records: Any, membership: Any, error_costs: Any) -> "Beliefs":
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
        plain = np.allclose(regrets, stakes[:, :, None] * wrong, rtol=1e-13, atol=0)

        logs = np.log(np.maximum(tables, 1e-300))
        sway = [(logs - logs[:, :, [b]]).max(axis=(0, 3)) for b in range(n_classes)]
        return cls(chances, tables, regions, regrets, stakes, plain, np.stack(sway, axis=1))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.probabilities), self.records.shape[1]

    @property
    def least_stake(self) -> float:
        """The cost of the cheapest kind of mistake, on the average case."""
        typical = self.stakes.sum(axis=0) / max(len(self.stakes), 1)
        return float(typical[typical > 0].min()) if typical.any() else 1.0

    def values(
        self, first: int, pairs: Committee, most: Indices, least: float = 0.0
    ) -> tuple[Floats, Floats]:
        """Each pair's value, and each case's stake: what perfect knowledge would be worth.

        ``pairs`` numbers its cases from ``first``. Each can take ``most`` more answers in all.
        Cases with no more than ``least`` at stake are passed over, and have values of 0.
        """
        rows = slice(first, first + pairs.shape[0])
        own = rows if len(self.regrets) > 1 else slice(None)
        chances, regrets, stakes = self.probabilities[rows], self.regrets[own], self.stakes[own]
        risks = np.einsum("...c,...cd->...d", chances, regrets)
        masses = chances * stakes
        total = masses.sum(axis=1)
        impurity = total - (masses**2).sum(axis=1) / (total + 1e-300)
        ahead = LOOK_AHEAD * (most > 1)
        at_stake = (1 - ahead) * risks.min(axis=1) + ahead * impurity

        listed = pairs.starts, np.ascontiguousarray(pairs.expert), chances, regrets
        is_open = can_change(*listed, risks.argmin(axis=1), self.sway, most) & (at_stake > least)
        visits = self.regions.starts[first:], self.regions.regions, self.regions.shares
        falls = expected_falls(*listed, stakes, self.plain, self.records, *visits, is_open, ahead)
        return falls, at_stake


def question_values(
    probabilities: Any, records: Any, membership: Any = None, *, error_costs: Any = None
) -> Floats:
    """The expected fall in each case's error cost from each expert's answer alone.

    With p a case's probabilities, T an expert's record and K the error costs, it is

        min_d sum_c p_c K[c, d] - sum_v min_d sum_c p_c T[c, v] K[c, d].

    The arguments are as for `plan_questions`. The result has shape (cases, experts).
    """
    beliefs = Beliefs.of(probabilities, records, membership, error_costs)
    n, n_experts = beliefs.shape
    values, _ = beliefs.values(0, Committee.of(n, n_experts), np.ones(n, np.intp))
    return values.reshape(n, n_experts)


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
