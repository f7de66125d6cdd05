"""Sets of (case, expert) pairs: who can be asked, and who is."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Flags, Floats, Indices
from ..core.votes import Votes, as_votes
from ..kernels.ranking import best_first

MAX_PAIRS = 3 * 10**8
_INSERTION_UP_TO = 200


@dataclass(frozen=True, eq=False)
class Committee:
    """Ask ``expert[t]`` about ``case[t]``. Pairs are listed case by case, best expert first."""

    case: Indices = field(repr=False)
    expert: Indices = field(repr=False)
    shape: tuple[int, int]

    @classmethod
    def of(cls, available: Any, n_experts: int) -> "Committee":
        """Every pair that can be asked.

        ``available`` is a number of cases (anyone can be asked), a boolean matrix (cases, experts),
        dense or scipy sparse, a `Committee`, or `Votes` (those who voted).
        """
        if isinstance(available, Committee):
            pairs = available
        elif isinstance(available, Votes):
            pairs = cls(*available.triples()[:2], available.shape)
        elif checks.is_scipy_sparse(available):
            matrix = available.tocsr(copy=True)
            matrix.check_format(full_check=True)
            matrix.sum_duplicates()
            case, expert = (index.astype(np.intp) for index in matrix.nonzero())
            pairs = cls(case, expert, matrix.shape)
        elif np.ndim(available) == 0:
            n_cases = checks.as_count(available, "the number of cases", 1)
            checks.check_limit(n_cases * n_experts, MAX_PAIRS, "(case, expert) pairs")
            case, expert = (
                np.repeat(np.arange(n_cases), n_experts),
                np.tile(np.arange(n_experts), n_cases),
            )
            pairs = cls(case, expert, (n_cases, n_experts))
        else:
            mask = np.asarray(available)
            if mask.dtype != bool or mask.ndim != 2:
                raise ValueError(
                    "available must be a boolean matrix; for a matrix of votes, pass Votes"
                )
            case, expert = np.divmod(np.flatnonzero(mask), max(mask.shape[1], 1))
            pairs = cls(case, expert, (mask.shape[0], mask.shape[1]))
        if pairs.shape[1] != n_experts:
            raise ValueError(f"available has {pairs.shape[1]} experts, not {n_experts}")
        return pairs

    @classmethod
    def unchecked(cls, case: Indices, expert: Indices, shape: tuple[int, int]) -> "Committee":
        """For pairs that come from checked ones. The checks would dominate a single case's time."""
        pairs = object.__new__(cls)
        vars(pairs).update(case=case, expert=expert, shape=shape)
        return pairs

    def __post_init__(self) -> None:
        case = checks.as_indices(self.case, "case", self.shape[0])
        expert = checks.as_indices(self.expert, "expert", self.shape[1])
        checks.check_length(expert, "expert", case.size, per="entry of case")
        if (case[1:] < case[:-1]).any():
            raise ValueError("a committee's pairs must be listed by rising case")
        object.__setattr__(self, "case", case)
        object.__setattr__(self, "expert", expert)

    @cached_property
    def sizes(self) -> Indices:
        """The number of experts for each case."""
        return np.bincount(self.case, minlength=self.shape[0])

    @property
    def load(self) -> Indices:
        """The number of cases for each expert."""
        return np.bincount(self.expert, minlength=self.shape[1])

    @cached_property
    def starts(self) -> Indices:
        """Where each case's pairs begin, and then where the last ends."""
        return self.case.searchsorted(np.arange(self.shape[0] + 1))

    def to_mask(self) -> Flags:
        """The pairs as a boolean matrix of cases by experts."""
        mask = np.zeros(self.shape, bool)
        mask[self.case, self.expert] = True
        return mask

    def subset(self, positions: Indices | Flags) -> "Committee":
        is_mask = np.asarray(positions).dtype.kind == "b"  # which keeps the cases in order
        make = Committee.unchecked if is_mask else Committee
        return make(self.case[positions], self.expert[positions], self.shape)

    def best_first(self, priority: Floats, most: int | None = None) -> Indices:
        """The positions of each case's ``most`` pairs, by falling priority."""
        most = min(self.shape[1], self.sizes.max() if most is None else most)
        starts = self.starts
        if most <= _INSERTION_UP_TO:
            return best_first(starts, priority, int(most))
        order = np.lexsort((-priority, self.case))
        return order[np.arange(order.size) - starts[self.case] < most]

    def answers(self, votes: Any) -> Floats:
        """Each pair's vote, or NaN."""
        votes = as_votes(votes)
        if votes.shape != self.shape:
            raise ValueError(f"the votes have shape {votes.shape}, not {self.shape}")
        case, expert, vote = votes.triples()
        cells = np.append(case * self.shape[1] + expert, -1)
        wanted = self.case * self.shape[1] + self.expert
        found = np.searchsorted(cells[:-1], wanted)
        return np.where(cells[found] == wanted, np.append(vote, np.nan)[found], np.nan)

    def restrict(self, votes: Any, n_classes: int | None = None) -> Votes:
        """The votes of these pairs alone. A matrix of more than two classes needs their number."""
        votes = as_votes(votes, n_classes)
        return self.with_answers(self.answers(votes), votes.n_classes)

    def with_answers(self, answers: Floats, n_classes: int) -> Votes:
        """The table in which each pair gave this vote, or none for NaN."""
        return Votes.from_triples(self.case, self.expert, answers, self.shape, n_classes=n_classes)
