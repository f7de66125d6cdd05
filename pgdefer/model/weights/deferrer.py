"""The weight fit: the paper's convex problem for the deferrer, with a certificate.

    minimise  sum_i q_i logloss(score_i, y_i) + sum_rj precision_r scale^2 (W_rj - P_rj)^2 / (2 N)

over W in [0, 1]^(regions x members) and the intercepts. The rows i are the `Augmented` cases, N is
what they are worth in cases, score_i is the `Scorer`'s, and P holds the pooled weights, which
members who seldom met gold keep. An offset takes each case out of the confusion matrices that
score it.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Floats, Indices
from ...core.problem import Problem
from ...core.softmax import softmax
from ...solvers import solve_quietly
from ...solvers.result import Result, intercepts
from ..annotators.cross_validation import CrossFitted
from ..annotators.dependence import NO_BLOCK
from ..cases import rows_of
from ..regions import Position, membership
from ..scorer import Scorer
from .augmentation import Augmented
from .pooled import Pooling, reached_regions

# Precisions of a normal prior on a vote's log-odds, from nearly pooled to nearly free.
_PRECISIONS = (500.0, 20.0, 2.0, 0.2)
_HELD_OUT_FOLDS = 2
_CLEAR_GAIN = 0.3  # in log-likelihood
_VOTES_TO_BE_FREE, _MOST_FREE, _MOST_CELLS = 10, 2000, 4 * 10**6


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightFit:
    """``folds``, ``classifier`` and ``gate`` have a row for each of the ``rows``.

    ``on_gold`` counts each expert's votes on sampled gold, and ``size`` is N.
    """

    rows: Augmented
    consensus: CrossFitted
    pooling: Pooling
    folds: Indices
    classifier: Floats | None
    gate: Any
    on_gold: Indices
    size: float
    learns_intercept: bool

    @cached_property
    def _discounts(self) -> Floats:
        return self.consensus.annotators.dependence.discounts(self.rows.responses)

    @cached_property
    def _position(self) -> Position:
        return self.pooling.regions.of(self.rows.responses, self._discounts)

    @cached_property
    def _reached(self) -> Indices:
        return reached_regions(self._position, self.pooling.regions)

    @cached_property
    def _held_out(self) -> Floats:
        """(votes, C): evidence from confusion matrices that have not seen the row's case."""
        responses, scorer = self.rows.responses, self.pooling.default_scorer
        return scorer.in_units(self.consensus.held_out_evidence(responses, self.folds), responses)

    @cached_property
    def _signals(self) -> Floats:
        """(rows, signals, C): the classifier's."""
        reading, (n, _, n_classes) = self.consensus.annotators.classifier, self.rows.responses.shape
        if reading is None or self.classifier is None:
            return np.empty((n, 0, n_classes))
        return reading.bent().signals(self.classifier)

    @cached_property
    def pooled(self) -> Scorer:
        rows, pooling = self.rows, self.pooling
        worth = self._discounts * pooling.reach[rows.responses.expert]
        sums = rows.responses.total(worth[:, None] * self._held_out)
        given = rows.labels, rows.weights, self.size, self.learns_intercept
        return pooling.scorer(pooling.fitted(sums, self._signals, self._position, *given))

    @cached_property
    def _free(self) -> tuple[Indices, Indices]:
        """The experts with weights of their own: those whose evidence is a table's, and the rest.

        A probability, or a vote that its block discounts, enters the problem as a signal.
        """
        responses, blocks = self.rows.responses, self.consensus.annotators.dependence.blocks
        n, _, n_classes = responses.shape
        busiest = np.argsort(-self.on_gold, kind="stable")
        busiest = busiest[: max(np.count_nonzero(self.on_gold >= _VOTES_TO_BE_FREE), 1)]
        varies = (blocks[busiest] != NO_BLOCK) | np.isin(busiest, responses.expert[responses.soft])
        most_tables = min(_MOST_FREE, max(_MOST_CELLS // n_classes**2, 1))
        most_signals = max(_MOST_CELLS // (n * n_classes), 1)
        return np.sort(busiest[~varies][:most_tables]), np.sort(busiest[varies][:most_signals])

    @cached_property
    def problem(self) -> Problem:
        """With no ridge yet."""
        rows, responses, pooled, (plain, varying) = (
            self.rows,
            self.rows.responses,
            self.pooled,
            self._free,
        )
        n, _, n_classes = responses.shape
        free, evidence = np.append(plain, varying), pooled.vote_evidence(responses)
        signals, own = np.zeros((n, varying.size, n_classes)), np.isin(responses.expert, varying)
        cells = responses.case[own], np.searchsorted(varying, responses.expert[own])
        signals[cells] = self._discounts[own, None] * evidence[own]
        signals = np.concatenate([np.minimum(signals, 1), self._signals], axis=1)
        evidence *= np.isin(responses.expert, free)[:, None]
        base, _, votes = pooled.terms(
            responses, self.classifier, self.gate, self._held_out - evidence
        )
        regions = membership(self._position, self._reached.max() + 1, self.gate)
        prior = pooled.weights[0][:, free]
        if pooled.classifier_weights is not None:
            prior = np.hstack([prior, pooled.classifier_weights])
        return Problem(
            responses.votes(plain),
            rows.labels,
            evidence=pooled.evidence[plain],
            signals=signals if signals.size else None,
            scale=pooled.scale,
            membership=regions,
            sample_weight=rows.weights,
            offset=base + responses.total(votes),
            intercept=self.learns_intercept,
            prior=prior[: regions.shape[1]],
        )

    def ridged(self, problem: Problem, precisions: Floats) -> Problem:
        """With one precision, or one for each region that the rows reach."""
        k, m = problem.shape
        by_region = np.repeat(precisions, k // precisions.size) * problem.scale**2 / self.size
        return problem.replace(ridge=np.outer(by_region, np.ones(m)))

    def tuned_precisions(self, problem: Problem) -> Floats:
        """For each region, the last on a warm-started path that clearly lowers its held-out loss.

        Regions differ: a lone vote's weight is seldom far from the pooled one, while among many
        votes some repeat others.
        """
        weights, tested = problem.sample_weight, self.folds < _HELD_OUT_FOLDS
        best, rows = np.full(self._reached.max() + 1, _PRECISIONS[0]), np.flatnonzero(tested)
        if not (weights[~tested].any() and rows.size):
            return best
        part = problem.take(np.flatnonzero(~tested)).reweighted(weights[~tested])
        by_region = membership(self._position, best.size)[rows]
        test = (
            self.rows.responses.take(rows),
            rows_of(self.classifier, rows),
            rows_of(self.gate, rows),
        )
        evidence, result, least = self._held_out[tested[self.rows.responses.case]], None, None
        for precision in _PRECISIONS:
            result = solve_quietly(self.ridged(part, np.full(1, precision)), tol=1e-4, start=result)
            chances = softmax(self.scorer(result).logits(*test, evidence))
            losses = -np.log(chances[np.arange(rows.size), self.rows.labels[rows]] + 1e-300)
            found = self.size * (weights[rows] * losses) @ by_region
            least = found if least is None else least
            better = found < least - _CLEAR_GAIN
            best[better], least[better] = precision, found[better]
            if not better.any() and found.sum() > least.sum():
                break
        return best

    def scorer(self, result: Result) -> Scorer:
        """Regions beyond those that the rows reach fade as the default weights do."""
        pooled, fading, free = self.pooled, self.pooling.default.votes, np.append(*self._free)
        found = result.weights.reshape(self._reached.max() + 1, -1, result.weights.shape[1])
        found = found[self._reached] * (fading / fading[self._reached])[:, None, None]
        weights = pooled.weights.copy()
        weights[0][:, free], classifier = np.hsplit(
            found.reshape(weights.shape[1], -1), [free.size]
        )
        return replace(
            pooled,
            weights=weights,
            classifier_weights=None if pooled.classifier is None else classifier,
            intercepts=pooled.intercepts + intercepts(result),
        )
