"""The paper's committee: members drawn at random, in proportion to their weights."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices, Seed
from ..core.problem import CODINGS
from .deferrer import Deferrer
from .pairs import MAX_PAIRS, Committee


@dataclass(frozen=True, eq=False)
class SampledCommittee:
    """Draws of members for each case.

    Attributes
    ----------
    draws : (n, size) members, the classifier being the last; -1 where nobody has any weight
    total_weight : (n,) |D|_1 over the members available
    """

    deferrer: Deferrer
    draws: Indices = field(repr=False)
    total_weight: Floats = field(repr=False)

    def _expert_draws(self) -> tuple[Committee, np.ndarray]:
        is_expert = (self.draws >= 0) & (self.draws < self.deferrer.n_experts)
        shape = (len(self.draws), self.deferrer.n_experts)
        return Committee(np.nonzero(is_expert)[0], self.draws[is_expert], shape), is_expert

    @property
    def committee(self) -> Committee:
        """The experts to ask, each once."""
        pairs, _ = self._expert_draws()
        return pairs.subset(
            np.unique(pairs.case * pairs.shape[1] + pairs.expert, return_index=True)[1]
        )

    def scores(self, votes: Any, classifier: Any = None, offset: Any = None) -> Floats:
        """An unbiased estimate of the full score, from the votes of those drawn."""
        deferrer, n = self.deferrer, len(self.draws)
        pairs, is_expert = self._expert_draws()
        drawn = np.full(self.draws.shape, np.nan)
        if deferrer.has_classifier:
            drawn[:] = checks.as_vector(classifier, "classifier", n, 0, 1)[:, None]
        drawn[is_expert] = pairs.answers(votes)
        shift = deferrer.intercept + (
            0 if offset is None else checks.as_vector(offset, "offset", n)
        )
        return deferrer.scale * self.total_weight * deferrer.coded(drawn).mean(axis=1) + shift

    def flip_bound(self, full_scores: Any) -> Floats:
        """Hoeffding's bound on the chance that each decision differs from the full vote's."""
        scores = checks.as_vector(full_scores, "full_scores", len(self.draws))
        width = self.deferrer.scale * self.total_weight * (1 - CODINGS[self.deferrer.coding].no)
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            bound = np.exp(-2 * self.draws.shape[1] * (scores / width) ** 2)
        return np.where(width > 0, bound, 0.0)


def sampled_committee(
    deferrer: Deferrer, size: int, available: Any, membership: Any = None, rng: Seed = None
) -> SampledCommittee:
    """Draw ``size`` available members per case, with replacement, in proportion to D.

    ``available`` is as for `Committee.of`; the classifier always is.
    """
    size = checks.as_count(size, "size", 1)
    pairs = Committee.of(available, deferrer.n_experts)
    n, case, member, starts = pairs.shape[0], pairs.case, pairs.expert, pairs.starts
    checks.check_limit(n * size, MAX_PAIRS, "draws")
    if deferrer.has_classifier:
        case = np.insert(case, starts[1:], np.arange(n))
        member = np.insert(member, starts[1:], deferrer.n_experts)
    weight = deferrer.regions(membership, n).blend(deferrer.weights, case, member)
    case, member, weight = case[weight > 0], member[weight > 0], weight[weight > 0]
    total, counts = checks.sums_by(case, weight, n), np.bincount(case, minlength=n)
    # Each case's members split an interval of length 1 between them.
    edges, ends = np.cumsum(weight / total[case]), np.cumsum(counts)
    darts = (np.cumsum(counts > 0) - 1)[:, None] + np.random.default_rng(rng).random((n, size))
    hit = np.clip(
        np.searchsorted(edges, darts, "right"), (ends - counts)[:, None], ends[:, None] - 1
    )
    draws = np.where(counts[:, None] > 0, np.append(member, -1)[hit], -1)
    return SampledCommittee(deferrer, draws, total)
