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
from .records import Mistakes, Records, as_distributions

# The share of a value that is the fall in impurity, where further answers may follow.
LOOK_AHEAD = 0.7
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
    records: Records
    regions: Membership
    mistakes: Mistakes
    dependence: PolyaUrn
    hand_on: float = checks.MAX_MAGNITUDE  # the error cost that settling a case elsewhere is worth

    @classmethod
    def of(
        cls, probabilities: Any, records: Any, membership: Any, error_costs: Any, **dependence: Any
    ) -> "Beliefs":
        chances = as_distributions(probabilities, "probabilities", (2,), "(cases, classes)")
        n, n_classes = chances.shape
        records, square = Records.of(records), (n_classes, n_classes)
        if (tables := records.tables).shape[2:] != square:
            raise ValueError(f"each record needs shape {square}, not {tables.shape[2:]}")
        regions = Membership.of(membership if n else None, n)
        if n and regions.n_regions != len(tables):
            raise ValueError(f"membership needs {len(tables)} region(s), not {regions.n_regions}")
        mistakes = Mistakes.of(error_costs, n, n_classes)
        linked = PolyaUrn.of((n, tables.shape[1], n_classes), **dependence)
        return cls(chances, records, regions, mistakes, linked)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.probabilities), self.records.tables.shape[1]

    @cached_property
    def risks(self) -> Floats:
        """(cases, decisions): the expected regret of each."""
        return np.einsum("...c,...cd->...d", self.probabilities, self.mistakes.regrets)

    def _rows(self, table: Floats, rows: Any) -> Floats:
        return table[rows] if len(table) > 1 else table

    def at_stake(self, rows: slice, ahead: Floats) -> Floats:
        """What perfect knowledge would be worth, with these shares of it in Gini impurity."""
        masses = self.probabilities[rows] * self._rows(self.mistakes.stakes, rows)
        total = masses.sum(axis=1)
        impurity = total - (masses**2).sum(axis=1) / (total + 1e-300)
        return (1 - ahead) * self.risks[rows].min(axis=1) + ahead * impurity

    def can_change(self, rows: slice, pairs: Committee, most: Indices) -> Flags:
        """False for a case whose decision stands whatever ``most`` of its ``pairs`` answer."""
        if (sway := self.records.sway) is None:
            return most > 0
        given = self.probabilities[rows], self._rows(self.mistakes.regrets, rows)
        listed = pairs.starts, np.ascontiguousarray(pairs.expert)
        changes = can_change(*listed, *given, self.risks[rows].argmin(axis=1), sway, most)
        return changes | (self.risks[rows].min(axis=1) > self.hand_on)

    @cached_property
    def sides(self) -> Sides:
        decision = self.risks.argmin(axis=1)
        own = np.arange(decision.size) % len(self.mistakes.regrets)
        regret = self.mistakes.regrets[own, :, decision]
        chances = self.probabilities[:, None] * np.stack([regret == 0, regret > 0], axis=1)
        costs = chances * np.stack([self.mistakes.stakes[own], regret], axis=1)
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
        costs, step = (
            (self.mistakes.regrets, self.mistakes.stakes, self.mistakes.plain),
            _CELLS // self.records.tables[0, 0].size + 1,
        )
        for span in (slice(first, first + step) for first in range(0, case.size, step)):
            pairs = np.array(case[span]), np.array(expert[span])
            chances = answer_chances(*pairs, self.probabilities, self.records.tables, *visits)
            self.dependence.condition(chances, *pairs, self.records.usual)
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
