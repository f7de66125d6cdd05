"""Finding the experts who err together, with or without gold.

Two experts' correlation is Cohen's kappa given the class: how far their agreement exceeds what
their confusion matrices explain. Experts who are clearly more correlated than the crowd form a
block.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...core.checks import Flags, Floats, Indices
from ..responses import Responses
from .confusion import Confusion
from .dependence import NO_BLOCK, Dependence

# A block's correlation exceeds the crowd's by this much, and 0 by this many standard errors.
_LEAST_EXCESS, _STANDARD_ERRORS = 0.1, 3.0
# No model is exact, so a correlation this near the crowd's contradicts nothing.
_SLIGHT = 0.03
# The overlap that passes for truth, and so cannot be seen, on cases with no gold.
_HIDDEN_OVERLAP, _GOLD_TO_HALVE = 0.12, 100
_FEWEST_MEETINGS, _MOST_MEETINGS = 20, 5 * 10**6
_MOST_EXPERTS, _MOST_CELLS = 500, 10**7


@dataclass(frozen=True, eq=False)
class Agreement:
    """How often each two of the busiest experts met on a case, and how often they agreed.

    ``responses`` are their votes, with the experts numbered among them, on some of the ``cases``.
    """

    n_experts: int
    experts: Indices
    cases: Indices
    responses: Responses

    @classmethod
    def of(cls, responses: Responses) -> "Agreement":
        n, m, n_classes = responses.shape
        meetings = np.square(responses.per_case, dtype=float).sum()
        cases = np.arange(0, n, int(meetings // _MOST_MEETINGS) + 1)
        responses = responses.take(cases)
        load = np.bincount(responses.expert, minlength=m)
        experts = np.argsort(-load, kind="stable")[
            : min(_MOST_EXPERTS, _MOST_CELLS // n_classes**2)
        ]
        experts = np.sort(experts[load[experts] >= _FEWEST_MEETINGS])
        column = np.full(m, -1)
        column[experts] = np.arange(experts.size)
        own = responses.subset((responses.strength > 0) & (column[responses.expert] >= 0))
        shape = cases.size, experts.size, n_classes
        return cls(m, experts, cases, replace(own, shape=shape, expert=column[own.expert]))

    def _by_case(self, values: Floats) -> Any:
        own = self.responses
        return csr_array((values, own.expert, own.starts), own.shape[:2])

    def _together(self, first: Any, second: Any) -> Floats:
        return (first.T @ second).toarray() * (1 - np.eye(self.experts.size))

    @cached_property
    def _present(self) -> Any:
        return self._by_case(np.ones(self.responses.case.size))

    @cached_property
    def _met(self) -> Floats:
        return self._together(self._present, self._present)

    @cached_property
    def _differed(self) -> Floats:
        own, (n, m, n_classes) = self.responses, self.responses.shape
        cells = own.case * n_classes + own.answer, own.expert
        said = csr_array((np.ones(own.case.size), cells), (n * n_classes, m))
        return self._met - self._together(said, said)

    def similarity(self) -> Floats:
        """(experts + 1,): about how many near-copies of each, and they, vote on their cases."""
        own, (_, m, n_classes) = self.responses, self.responses.shape
        said = np.bincount(own.expert * n_classes + own.answer, minlength=m * n_classes)
        load = np.maximum(np.bincount(own.expert, minlength=m), 1)
        usage = said.reshape(m, n_classes) / load[:, None]
        kappa = 1 - (self._differed + 1) / (self._met * (1 - usage @ usage.T) + 1)
        summed = np.ones(self.n_experts)
        summed[self.experts] += np.sum(self._met * kappa.clip(0) ** 4, axis=1) / load
        return summed

    def dependence(
        self, confusion: Confusion, posterior: Floats, n_gold: int
    ) -> tuple[Dependence, float]:
        """Also the misfit: the share of other pairs' meetings that this does not explain."""
        met, apart = self._met, self._expected_apart(confusion, posterior[self.cases])
        excess, blocks = apart - self._differed, np.full(self.n_experts, NO_BLOCK)
        own = blocks[self.experts] = _linked(self._differed, apart, met >= _FEWEST_MEETINGS)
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
        """How often each two would have disagreed if they were independent given the class."""
        tables, seen = confusion.tables(self.experts), confusion.seen[self.experts] + 1e-9
        own, n_classes, right = self.responses, confusion.n_classes, np.einsum("jcc->jc", tables)
        mix = seen / seen.sum(axis=1, keepdims=True)
        # Routing asks again where an answer looks wrong, so on the cases that two share, either
        # may have been right less often than usual. The other then agrees less, by their slope.
        due = np.einsum("vc,vc->v", posterior[own.case], right[own.expert])
        luck = self._together(self._by_case(posterior[own.case, own.answer] - due), self._present)
        luck *= (n_classes * np.einsum("jc,jc->j", mix, right) - 1) / (n_classes - 1)
        # Each pair is compared on the classes that both tend to see.
        flat = (tables * np.sqrt(mix)[:, :, None]).reshape(len(tables), n_classes**2)
        agreeing = flat @ flat.T / (np.sqrt(mix) @ np.sqrt(mix).T)
        return np.clip(self._met * (1 - agreeing) - luck - luck.T, 0, self._met)


def _linked(differed: Floats, apart: Floats, measured: Flags) -> Indices:
    """Blocks by average linkage, from each pair's disagreements and those that were expected."""
    # Disagreements are counts, and among so many pairs this many more would be no surprise.
    doubt = max(_STANDARD_ERRORS, np.sqrt(2 * np.log1p(measured.sum())))
    at_most = differed + doubt * np.sqrt(differed + 1)
    links = (measured & (at_most < (1 - _SLIGHT) * apart)) * (1 - differed / (apart + 1e-9))
    # What even the most independent expert shares with the rest is the crowd's own correlation.
    shared = 1 - (differed.sum(axis=1) + 1) / (apart.sum(axis=1) + 1)
    least = np.clip(shared.min(initial=1), 0, 0.5) + _LEAST_EXCESS
    if links.max(initial=0) <= least:
        return np.full(len(links), NO_BLOCK)
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    tree = linkage(squareform(1 - links, checks=False), "average")
    cluster = fcluster(tree, 1 - least, "distance")
    is_block = np.bincount(cluster) > 1
    return np.where(is_block[cluster], np.cumsum(is_block)[cluster] - 1, NO_BLOCK)
