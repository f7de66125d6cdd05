"""The weights: a certified fit on gold, shrunk toward what the records alone would give."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ...core.checks import Flags, Floats, Indices
from ...core.problem import Problem
from ...core.votes import Votes
from ...solvers import solve_quietly
from ...solvers.result import Result
from ..annotators.confusion import log_evidence, total
from ..annotators.dawid_skene import Consensus, discount, most_evidence
from ..scorer import by_class
from .augmentation import Practice
from .regions import Hand, Headcount, as_votes_of_equals

# Precisions of a normal prior on a vote's log-odds, from nearly pooled to nearly free.
_POOLED_PRECISION, _PRECISIONS = 500.0, (20.0, 2.0, 0.2)
_HELD_OUT_FOLDS = (0, 1)
_CLEAR_GAIN = 0.3  # in log-likelihood
# How far gold may move the pooled weights: the spread of a normal prior on their ratio.
_POOLED_SPREAD = 0.8
_OWN = 0.4  # the part of that ratio that is a region's own, and not common to all
# A fold's evidence may outreach that of all the cases; past this factor it is cut off.
_MOST_REACH = 4.0
_VOTES_TO_BE_FREE, _MOST_FREE = 10, 2000


def fading_at(heads: Floats, consensus: Consensus) -> Floats:
    """What each vote is worth beside a lone one. The classifier counts as a voter."""
    return discount(as_votes_of_equals(heads) + (consensus.opinion is not None), consensus.overlap)


@dataclass(frozen=True, eq=False)
class Pooled:
    """Weights for each knot, if the votes' log-evidence is only multiplied by a common factor."""

    factors: Floats  # (knots,)
    base_factors: Floats  # (knots,) the same for the log of the base rates
    opinion_weights: Floats  # (knots, signals)

    @classmethod
    def by_default(cls, consensus: Consensus, knots: Floats) -> "Pooled":
        opinion, scale = consensus.opinion, most_evidence(consensus.shares.size)
        factors = fading_at(knots, consensus)
        own = [] if opinion is None else [0, opinion.trust * opinion.spans[-1] / scale]
        return cls(factors, factors, np.outer(factors, own))


@dataclass(frozen=True, eq=False)
class Evidence:
    """The records' log-evidence, as each expert's ``reach`` times a ``table`` in [0, 1]."""

    reach: Floats  # (experts + 1,)
    table: Floats  # (experts + 1, answers, classes)
    local: Floats  # (gate regions, experts + 1) the factor that best fits the record in a region

    @classmethod
    def of(cls, consensus: Consensus, regional: Floats | None = None) -> "Evidence":
        most = most_evidence(consensus.shares.size)
        logs = log_evidence(consensus.tables, most)
        reach = logs.max(axis=(1, 2))
        reach *= reach > 1e-9
        table = logs.swapaxes(1, 2) / np.where(reach > 0, reach, np.inf)[:, None, None]
        if regional is None:
            return cls(reach, table, np.ones((1, reach.size)))
        centred = logs - logs.mean(axis=1, keepdims=True)
        weighted = centred * np.einsum("c,jcv->jv", consensus.shares, consensus.tables)[:, None]
        along = [np.einsum("jcv,jcv->j", weighted, log_evidence(own, most)) for own in regional]
        whole = np.einsum("jcv,jcv->j", weighted, centred)
        return cls(reach, table, np.maximum(along, 0) / (whole + 1e-12))

    def weights(self, pooled: Pooled, experts: Any = slice(None)) -> Floats:
        """(knots x gate regions, experts)."""
        lone = (self.local * self.reach)[:, experts] / most_evidence(self.table.shape[1])
        return np.asarray(np.kron(pooled.factors[:, None], lone), float)


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    """The practice rows, with all that the problem needs of them.

    ``folds``, ``classifier`` and ``gate`` have a row per case, and ``size`` is in cases. Only the
    ``free`` experts get weights of their own; the rest keep the pooled ones.
    """

    practice: Practice
    consensus: Consensus
    evidence: Evidence
    headcount: Headcount
    folds: Indices
    classifier: Floats | None
    gate: Any
    size: float
    free: Indices
    learns_intercept: bool

    @cached_property
    def _hand(self) -> Hand:
        return self.practice.hand

    @cached_property
    def _by_hand(self) -> sparse.csr_array:
        return self._counted.membership(self._hand)

    @cached_property
    def _free_votes(self) -> Votes:
        votes = self.practice.votes
        if self.free.size == votes.shape[1]:
            return votes
        column = np.full(votes.shape[1], -1)
        column[self.free] = np.arange(self.free.size)
        row, expert, vote = votes.triples()
        kept, shape = column[expert] >= 0, (len(votes), self.free.size)
        return Votes.from_triples(
            row[kept], column[expert[kept]], vote[kept], shape, n_classes=votes.n_classes
        )

    @cached_property
    def _by_fold(self) -> dict[int, Indices]:
        fold_of = self.folds[self.practice.case]
        return {fold: np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of).tolist()}

    @cached_property
    def _membership(self) -> sparse.csr_array:
        if self.gate is None:
            return self._by_hand
        return self._counted.membership(self._hand, self.gate[self.practice.case])

    @cached_property
    def _prior(self) -> Floats:
        """(regions, free experts and signals)."""
        others = np.repeat(self.pooled.opinion_weights, len(self.evidence.local), axis=0)
        own = self.evidence.weights(self.pooled, self.free)
        return np.hstack([own, others])[: self._membership.shape[1]]

    @cached_property
    def _factor(self) -> Floats:
        return (self._by_hand @ self.pooled.factors[: self._by_hand.shape[1]])[:, None]

    @cached_property
    def _base(self) -> Floats:
        return np.log(self.consensus.shares)

    @cached_property
    def _base_logits(self) -> Floats:
        factors = self.pooled.base_factors[: self._by_hand.shape[1]]
        return np.outer(self._by_hand @ factors, self._base)

    @cached_property
    def _signals(self) -> Floats:
        opinion, case = self.consensus.opinion, self.practice.case
        if opinion is None or self.classifier is None:
            return np.empty((case.size, 0, self.consensus.shares.size))
        return opinion.signals(self.classifier[case])

    @cached_property
    def _held_out(self) -> Floats:
        """(rows, C): each row's votes, under records that have not seen its case."""
        held_out = np.empty((self.practice.case.size, self.consensus.shares.size))
        for fold, rows in self._by_fold.items():
            held_out[rows] = total(
                self.practice.votes.take(rows), self.consensus.fold_evidence[fold]
            )
        return held_out

    @cached_property
    def _counted(self) -> Headcount:
        """With only the knots that some row is near."""
        knots = self.headcount.knots
        return replace(
            self.headcount, knots=knots[: max(np.sum(knots < self._hand.heads.max()), 1) + 1]
        )

    @cached_property
    def pooled(self) -> Pooled:
        """The default, times ratios that are fitted."""
        practice, opinion, n_classes = self.practice, self.consensus.opinion, self._signals.shape[2]
        scale, default = most_evidence(n_classes), Pooled.by_default(self.consensus, self._knots)
        by_knot = self._by_hand
        logs = np.stack([self._held_out, np.broadcast_to(self._base, self._held_out.shape)], axis=1)
        logs -= logs.min(axis=2, keepdims=True)
        # A weight of 1 multiplies the logs by 6, or gives the classifier all that it may have.
        fading = by_knot @ default.factors[: by_knot.shape[1]]
        wide = max(6 * float((logs.max(axis=(1, 2)) * fading).max()), scale / default.factors[-1])
        signals = np.concatenate([6 / wide * logs, self._signals], axis=1)
        prior = np.append([1 / 6, 1 / 6], default.opinion_weights[0] * scale / wide)
        units = np.full(prior.size, 1 / 6)
        if opinion is not None:
            units[2:] = np.maximum(opinion.trust * opinion.spans, 1) / wide
        problem = Problem(
            Votes.from_triples([], [], [], (fading.size, 0), n_classes=n_classes),
            practice.labels,
            signals=np.minimum(signals * fading[:, None, None], 1),
            scale=wide,
            intercept=self.learns_intercept,
            membership=sparse.hstack([np.full((fading.size, 1), 1 - _OWN), _OWN * by_knot], "csr"),
            sample_weight=practice.weights,
            ridge=1 / (_POOLED_SPREAD * units) ** 2 / self.size,
            prior=prior,
        )
        common, *own = solve_quietly(problem, tol=1e-5).weights
        ratios = (1 - _OWN) * common + _OWN * np.array(own)[self._nearest_counted]
        ratios *= default.factors[:, None]
        return Pooled(6 * ratios[:, 0], 6 * ratios[:, 1], (ratios[:, 2:] * wide / scale).clip(0, 1))

    @property
    def _knots(self) -> Floats:
        """For each region of the headcount."""
        return np.repeat(self.headcount.knots, self.headcount.n_tiers)

    @property
    def _nearest_counted(self) -> Indices:
        knot, tier = np.divmod(np.arange(self._knots.size), self.headcount.n_tiers)
        return np.minimum(knot, self._counted.knots.size - 1) * self.headcount.n_tiers + tier

    @cached_property
    def problem(self) -> Problem:
        """With no ridge yet. The offset takes each case out of the records that score it."""
        table, n_signals = self.evidence.table[self.free], self._signals.shape[1]
        in_sample = self._free_votes.sums(self.evidence.reach[self.free], table)
        return Problem(
            self._free_votes,
            self.practice.labels,
            evidence=table,
            signals=self._signals if n_signals else None,
            scale=most_evidence(table.shape[1]),
            membership=self._membership,
            sample_weight=self.practice.weights,
            offset=self._base_logits + self._factor * (self._held_out - in_sample),
            intercept=self.learns_intercept,
            prior=self._prior,
        )

    def ridged(self, problem: Problem, precisions: Floats) -> Problem:
        """With a precision for each counted knot."""
        k, m = problem.shape
        by_region = np.repeat(precisions, k // precisions.size) * problem.scale**2 / self.size
        return problem.replace(ridge=np.outer(by_region, np.ones(m)))

    def tuned_precisions(self, problem: Problem) -> Floats:
        """For each knot, the last on a warm-started path that clearly lowers its held-out loss.

        Knots differ: a lone vote's weight is seldom far from its record, while among many votes
        some repeat others.
        """
        held_out = [fold for fold in _HELD_OUT_FOLDS if fold in self._by_fold]
        weights, by_hand = problem.sample_weight, self._by_hand
        best = np.full(by_hand.shape[1], _POOLED_PRECISION)
        training = np.flatnonzero(~np.isin(self.folds[self.practice.case], held_out))
        if not weights[training].any():
            return best

        tests = {fold: self._under_own_records(fold) for fold in held_out}

        def loss(result: Result) -> Floats:
            """By region, in cases' log-likelihood."""
            losses = np.zeros(weights.size)
            for fold, test in tests.items():
                losses[self._by_fold[fold]] = test.losses(result.x)
            return self.size * (weights * losses) @ by_hand

        part = problem.take(training).reweighted(weights[training])
        result, least = None, None
        for precision in _POOLED_PRECISION, *_PRECISIONS:
            result = solve_quietly(self.ridged(part, np.full(1, precision)), tol=1e-4, start=result)
            found = loss(result)
            least = found if least is None else least
            better = found < least - _CLEAR_GAIN
            best[better], least[better] = precision, found[better]
            if not better.any() and precision != _POOLED_PRECISION and found.sum() > least.sum():
                break
        return best

    def logits(self, result: Result) -> Floats:
        """(rows, C): every row's scores, under records that have not seen its case."""
        logits = np.empty_like(self._held_out)
        for fold, rows in self._by_fold.items():
            logits[rows] = by_class(self._under_own_records(fold).scores(result.x))
        return logits

    def _under_own_records(self, fold: int) -> Problem:
        """A fold's rows, with the evidence from the other folds in place of that from all."""
        rows, whole = self._by_fold[fold], self.problem
        members, reach = whole.members.take(rows), _MOST_REACH * self.evidence.reach[self.free]
        logs = self.consensus.fold_evidence[fold][self.free].swapaxes(1, 2)
        of_the_rest = self._held_out[rows] - members.votes.sums(evidence=logs)
        return Problem(
            members.votes,
            self.practice.labels[rows],
            evidence=np.minimum(logs / np.where(reach, reach, np.inf)[:, None, None], 1),
            signals=None if members.signals is None else members.signals / _MOST_REACH,
            scale=_MOST_REACH * whole.scale,
            membership=members.membership,
            offset=self._base_logits[rows] + self._factor[rows] * of_the_rest,
            intercept=self.learns_intercept,
        )

    def all_weights(self, result: Result) -> tuple[Floats, Floats]:
        """(regions, experts + 1) and (regions, signals). Unseen counts fade as the pooled do."""
        nearest, fading = self._nearest_counted, fading_at(self._knots, self.consensus)
        found = result.weights.reshape(self._by_hand.shape[1], -1, result.weights.shape[1])
        found = found[nearest] * (fading / fading[nearest])[:, None, None]
        weights = self.evidence.weights(self.pooled).clip(0, 1)
        weights[:, self.free], opinion = np.hsplit(
            found.reshape(len(weights), -1), [self.free.size]
        )
        return weights, opinion


def free_experts(votes: Votes, has_gold: Flags) -> Indices:
    """Those with enough votes on gold to move a weight; or else the busiest one."""
    seen = votes.counts(1.0 * has_gold[:, None]).sum(axis=(1, 2))
    busiest = np.argsort(-seen, kind="stable")[:_MOST_FREE]
    return np.sort(busiest[: max(np.count_nonzero(seen[busiest] >= _VOTES_TO_BE_FREE), 1)])
