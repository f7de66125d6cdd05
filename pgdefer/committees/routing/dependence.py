"""The chance of each answer, given the class and what a case has heard already.

Split votes mark a hard case, on which everyone is worse than their record, and the members of a
family tend to repeat each other. Both follow a Polya urn. An expert's record T becomes

    T'[c, v]  in proportion to  T[c, v] (1 - pull + pull seen[v] / expected[c, v]).

Each vote in hand has a weight: its correlation with the expert, over its summed correlation with
the votes in hand. ``pull`` is the sum of the weights, ``seen`` that of the votes for v, and
``expected`` what the voters' records predict of ``seen``. For equal experts this is the
Dirichlet-multinomial distribution with that correlation.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...core import checks
from ...core.checks import Floats, Indices
from ...core.votes import as_votes
from ...kernels.questions import condition
from ..pairs import Committee


class Heard(NamedTuple):
    """The answers so far, once checked."""

    pairs: Committee
    votes: Floats

    @classmethod
    def of(cls, answers: Any, n: int, n_experts: int, n_classes: int) -> "Heard":
        case = expert = np.empty(0, np.intp)
        vote = np.empty(0)
        if answers is not None:
            votes = as_votes(answers, n_classes)
            if votes.shape != (n, n_experts):
                raise ValueError(f"answers needs shape {(n, n_experts)}, not {votes.shape}")
            case, expert, vote = votes.triples()
        return cls(Committee.unchecked(case, expert.astype(np.intp), (n, n_experts)), vote)


@dataclass(frozen=True, eq=False)
class PolyaUrn:
    """How the experts' answers are correlated given the class, and the answers so far."""

    family: Indices  # per expert, in [0, experts)
    within: Floats  # per expert: the correlation with the rest of their family
    overlap: float  # the correlation of any other two
    heard: Committee
    answers: Indices  # of the pairs heard

    @classmethod
    def of(
        cls, shape: tuple[int, int, int], answers: Any, overlap: Any, families: Any, within: Any
    ) -> "PolyaUrn":
        """Check the arguments of `plan_questions`, for (cases, experts, classes)."""
        n_experts = shape[1]
        overlap, family = checks.as_number(overlap, "overlap", 0, 1), np.arange(n_experts)
        within = np.maximum(checks.as_per_expert(within, "within", n_experts, 1), overlap)
        if families is not None:
            numbers = checks.as_vector(families, "families", n_experts, per="expert")
            family = np.searchsorted(np.sort(numbers), numbers)
        heard, votes = answers if isinstance(answers, Heard) else Heard.of(answers, *shape)
        return cls(family, within, overlap, heard, np.rint(votes).astype(np.intp))

    def condition(self, chances: Floats, case: Indices, expert: Indices, records: Floats) -> None:
        """Turn these pairs' (pairs, classes, answers) records into chances given the answers."""
        if self.answers.size:
            hands = self.heard.starts, self.heard.expert, self.answers
            condition(
                chances, case, expert, *hands, records, self.family, self.within, self.overlap
            )

    def of_pairs(self, expert: Indices) -> tuple[Indices, Floats, float]:
        return self.family[expert], self.within[expert], self.overlap


def novelty(earlier: Indices, correlation: Any) -> Floats:
    """What one more vote adds to k / (1 + (k - 1) correlation), when k is ``earlier``."""
    added = (1 - correlation) / (1 + earlier * correlation)
    return np.where(earlier > 0, added / (1 + np.maximum(earlier - 1, 0) * correlation), 1.0)
