"""The paper's committee: members drawn at random, in proportion to their weights."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Floats, Indices, Seed
from ..deferrer import Deferrer
from ..pairs import MAX_PAIRS, Committee


@dataclass(frozen=True, eq=False)
class SampledCommittee:
    """Draws of members for each case.

    Attributes
    ----------
    draws : (n, size) members, numbered as the weights are; -1 where nobody has any weight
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

    def scores(
        self, votes: Any, classifier: Any = None, offset: Any = None, *, signals: Any = None
    ) -> Floats:
        """An unbiased estimate of the full scores, from the votes of those drawn."""
        deferrer, coder = self.deferrer, self.deferrer.coder
        members = deferrer.members(votes, classifier, None, offset, signals)
        pairs, _ = self._expert_draws()
        answers = pairs.answers(members.votes)
        sums = np.zeros(pairs.shape[:1] + np.shape(deferrer.intercept))
        np.add.at(sums, pairs.case, coder.of_votes(pairs.expert, answers))
        for member, u in enumerate(members.others(coder), deferrer.n_experts):
            sums += (u.T * (self.draws == member).sum(axis=1)).T
        shift = deferrer.intercept + (0 if members.offset is None else members.offset)
        return (sums.T * self.total_weight).T * (deferrer.scale / self.draws.shape[1]) + shift

    def flip_bound(self, full_scores: Any) -> Floats:
        """Hoeffding's bound on the chance that each decision differs from the full vote's.

        Past two classes it is summed over the rivals of the best one.
        """
        deferrer, (n, size) = self.deferrer, self.draws.shape
        shape, axes = (n, *np.shape(deferrer.intercept)), "cases, and classes past two"
        scores = checks.as_table(full_scores, "full_scores", shape, axes, -np.inf, np.inf)
        ranked = np.sort(scores.reshape(n, -1))
        leads = ranked if scores.ndim == 1 else ranked[:, -1:] - ranked[:, :-1]
        width = deferrer.scale * self.total_weight * deferrer.coder.span
        with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
            bound = np.exp(-2 * size * (leads / width[:, None]) ** 2).sum(axis=1)
        return np.where(width > 0, np.minimum(bound, 1), 0.0)


def sampled_committee(
    deferrer: Deferrer, size: int, available: Any, membership: Any = None, rng: Seed = None
) -> SampledCommittee:
    """Draw ``size`` available members per case, with replacement, in proportion to D.

    ``available`` is as for `Committee.of`; the signals and the classifier always are.
    """
    size = checks.as_count(size, "size", 1)
    pairs = Committee.of(available, deferrer.n_experts)
    n, case, member, starts = pairs.shape[0], pairs.case, pairs.expert, pairs.starts
    checks.check_limit(n * size, MAX_PAIRS, "draws")
    others = np.arange(deferrer.n_experts, deferrer.weights.shape[1])
    places = np.repeat(starts[1:], others.size)
    case = np.insert(case, places, np.repeat(np.arange(n), others.size))
    member = np.insert(member, places, np.tile(others, n))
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
