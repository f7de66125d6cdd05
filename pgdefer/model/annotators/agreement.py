"""Finding the experts who err together, with or without gold.

Two experts' correlation is Cohen's kappa given the class: how far their agreement exceeds what
their confusion matrices explain. Experts who are clearly more correlated than the crowd form a
block.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from ...core.checks import Flags, Floats, Indices, sums_by
from ..responses import Responses
from .confusion import Confusion
from .dependence import NO_BLOCK, Dependence

_STANDARD_ERRORS = 3.0
# No model is exact, so a correlation this near the crowd's contradicts nothing.
_SLIGHT = 0.03
# The overlap that passes for truth, and so cannot be seen, on cases with no gold.
_HIDDEN_OVERLAP, _GOLD_TO_HALVE = 0.12, 100
_FEWEST_MEETINGS, _MOST_MEETINGS = 20, 3 * 10**6
_MOST_EXPERTS, _MOST_ANSWERS = 500, 10_000  # the second is experts times classes


@dataclass(frozen=True, eq=False)
class Agreement:
    """Where each two of the busiest experts met on a case, and what they said.

    Attributes
    ----------
    experts : those busiest, of ``n_experts``. The rest number experts among them.
    usage : (experts, C) how often each gave each answer
    met, differed : (experts, experts) counts of cases
    cells : (j, answer, k) for each answer that an expert j gave beside an expert k
    meetings : (cells, cases), a scipy matrix that is 1 where they did
    """

    n_experts: int
    experts: Indices
    usage: Indices
    met: Floats
    differed: Floats
    cells: tuple[Indices, ...]
    meetings: Any

    @classmethod
    def of(cls, responses: Responses) -> "Agreement":
        n, n_experts, n_classes = responses.shape
        stride = int(np.square(responses.per_case, dtype=float).sum() // _MOST_MEETINGS) + 1
        own = responses.subset((responses.strength > 0) & (responses.case % stride == 0))
        load = np.bincount(own.expert, minlength=n_experts)
        experts = np.argsort(-load, kind="stable")[: min(_MOST_EXPERTS, _MOST_ANSWERS // n_classes)]
        experts = np.sort(experts[load[experts] >= _FEWEST_MEETINGS])
        own, m = own.subset(np.isin(own.expert, experts)), experts.size
        voter = np.searchsorted(experts, own.expert)
        # Each vote beside each vote on its case, itself included.
        sizes = own.per_case[own.case]
        first = np.repeat(np.arange(voter.size), sizes)
        second = np.arange(first.size) + np.repeat(
            own.starts[own.case] - np.cumsum(sizes) + sizes, sizes
        )
        said, beside = voter * n_classes + own.answer, voter[second]
        pair, cell = voter[first] * m + beside, said[first] * m + beside
        met, differed = (
            np.bincount(pair, counted, m * m).reshape(m, m) * (1 - np.eye(m))
            for counted in (None, own.answer[first] != own.answer[second])
        )
        occurs = np.bincount(cell, minlength=1) > 0
        entries = (
            np.ones(cell.size),
            (np.cumsum(occurs) - 1)[cell],
            np.append(0, np.cumsum(own.per_case**2)),
        )
        meetings = csc_array(entries, (np.count_nonzero(occurs), n))
        rest, k = np.divmod(np.flatnonzero(occurs), max(m, 1))
        usage = np.bincount(said, minlength=m * n_classes).reshape(m, n_classes)
        return cls(
            n_experts, experts, usage, met, differed, (*np.divmod(rest, n_classes), k), meetings
        )

    def similarity(self) -> Floats:
        """(n_experts,): about how many near-copies of each, and they, vote on their cases."""
        load = self.usage.sum(axis=1)
        by_chance = self.usage @ self.usage.T / np.outer(load, load)
        kappa = 1 - (self.differed + 1) / (self.met * (1 - by_chance) + 1)
        summed = np.ones(self.n_experts)
        summed[self.experts] += np.sum(self.met * kappa.clip(0) ** 4, axis=1) / load
        return summed

    def dependence(
        self, confusion: Confusion, posterior: Floats, n_gold: int, least: float
    ) -> tuple[Dependence, float]:
        """Blocks whose correlation is ``least`` or more above the crowd's, and the misfit.

        That is the share of the other pairs' meetings that this does not explain.
        """
        met, apart = self.met, self._expected_apart(confusion, posterior)
        excess, blocks = apart - self.differed, np.full(self.n_experts, NO_BLOCK)
        own = blocks[self.experts] = _linked(self.differed, apart, met >= _FEWEST_MEETINGS, least)
        mates, member = (own[:, None] == own) & (own != NO_BLOCK), np.flatnonzero(own != NO_BLOCK)
        correlations = np.clip(mates * excess / (apart + 1e-9), 0, 1)[np.ix_(member, member)]
        np.fill_diagonal(correlations, 1)
        seen = max(excess[~mates].sum() / (apart[~mates].sum() + 1), 0)
        gold_share = n_gold / len(posterior)
        hidden = _HIDDEN_OVERLAP * (1 - gold_share) / (1 + n_gold / _GOLD_TO_HALVE)
        variance = apart * (1 - apart / np.maximum(met, 1)) + 1
        allowed = np.maximum(_STANDARD_ERRORS * np.sqrt(variance), _SLIGHT * apart)
        others, strays = met * ~mates, np.abs(excess - gold_share * seen * apart) > allowed
        misfit = others[strays].sum() / (others.sum() + 1)
        return Dependence(blocks, correlations, float(min(seen + hidden, 1))), misfit

    def _expected_apart(self, confusion: Confusion, posterior: Floats) -> Floats:
        """How often each two would have disagreed if they were independent given the class.

        With u an answer as a unit vector and T its mean in the class, the excess of agreement is
        (u_j - T_j) . (u_k - T_k). Its mean is 0 even if k was asked because of what j said, which
        that of u_j . u_k - T_j . T_k is not.
        """
        (j, answer, k), m = self.cells, self.experts.size
        tables, classes = confusion.tables(self.experts), self.meetings @ posterior
        agreed = np.zeros(j.size)
        for c, own in enumerate(tables.swapaxes(0, 1)):  # All at once would triple the memory.
            agreed += classes[:, c] * (own[k, answer] - (own @ own.T)[j, k] / 2)
        halves = sums_by(j * m + k, agreed, m * m).reshape(m, m)
        return np.clip(self.met - halves - halves.T, 0, self.met)


def _linked(differed: Floats, apart: Floats, measured: Flags, least: float) -> Indices:
    """Blocks by average linkage, from each pair's disagreements and those that were expected."""
    # Disagreements are counts, and among so many pairs this many more would be no surprise.
    doubt = max(_STANDARD_ERRORS, np.sqrt(2 * np.log1p(measured.sum())))
    at_most = differed + doubt * np.sqrt(differed + 1)
    links = (measured & (at_most < (1 - _SLIGHT) * apart)) * (1 - differed / (apart + 1e-9))
    # What even the most independent expert shares with the rest is the crowd's own correlation.
    shared = 1 - (differed.sum(axis=1) + 1) / (apart.sum(axis=1) + 1)
    least = min(least + np.clip(shared.min(initial=1), 0, 0.5), 0.9)
    if links.max(initial=0) <= least:
        return np.full(len(links), NO_BLOCK)
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    tree = linkage(squareform(1 - links, checks=False), "average")
    cluster = fcluster(tree, 1 - least, "distance")
    is_block = np.bincount(cluster) > 1
    return np.where(is_block[cluster], np.cumsum(is_block)[cluster] - 1, NO_BLOCK)
