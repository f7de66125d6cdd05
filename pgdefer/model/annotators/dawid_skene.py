"""Records counted on every case: by its gold, or else by the records' own verdict (EM)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax

from ...core.checks import Floats, Indices
from ...core.softmax import softmax
from ...core.votes import Votes
from ..cases import NO_GOLD
from .calibration import Opinion
from .confusion import TABLE_VOTES, count, expected_tables, log_evidence, shrunk, total
from .selection import Coverage

# Real experts are not independent, so running to convergence does worse.
_EM_STEPS = 4
_EM_TABLE_VOTES = 5
_USUAL_OVERLAP = 0.05
# The weights tried for a case without gold, and the gold that it takes to try any but the first.
_TRUSTS, _GOLD_TO_DOUBT = (1.0, 0.15, 0.02), 50
_CLEAR_GAIN = 3.0  # in log-likelihood


@dataclass(frozen=True, eq=False)
class Consensus:
    """The records, and what they say of the cases that they were counted on.

    Attributes
    ----------
    counts, tables : (experts + 1, C, C), as in `records`
    classes : (n, C) what each case added to the counts
    shares : (C,) the base rates
    fold_evidence : for each fold, the log-evidence from the other folds' counts
    held_out : (n, C) the sum of each case's votes under its fold's evidence
    overlap : k votes on a case say as much as k / (1 + (k - 1) overlap) independent ones
    opinion : how to read the classifier, if there is one
    """

    counts: Floats
    tables: Floats
    classes: Floats
    shares: Floats
    fold_evidence: list[Floats]
    held_out: Floats
    overlap: float
    opinion: Opinion | None


def most_evidence(n_classes: int) -> float:
    """The log-odds that a weight of 1 is worth: enough for a near-certain member."""
    return 8 + 2 * float(np.log(n_classes - 1))


def discount(n_votes: Floats, overlap: float) -> Floats:
    """What each of this many votes is worth, beside a lone one."""
    return 1 / (1 + overlap * np.maximum(n_votes - 1, 0))


@dataclass(frozen=True, eq=False)
class Counting:
    """The cases to count on. ``weights`` are in cases, and ``classifier`` is out of fold."""

    votes: Votes
    labels: Indices
    weights: Floats
    folds: Indices
    coverage: Coverage
    classifier: Floats | None = None

    def consensus(self) -> Consensus:
        """Cases without gold count in full, unless the gold clearly says that they mislead."""
        gold = self.labels != NO_GOLD
        best = self._count(self.weights)
        if gold.all() or gold.sum() < _GOLD_TO_DOUBT:
            return best
        fit = self._fit_to_gold(best)
        for trust in _TRUSTS[1:]:
            # Where gold is rarer than elsewhere, it has no right to silence the other cases.
            doubted = np.where(gold, 1, np.maximum(trust, self.coverage.shortfall))
            other = self._count(self.weights * doubted)
            if (other_fit := self._fit_to_gold(other)) > fit + _CLEAR_GAIN:
                best, fit = other, other_fit
            elif other_fit < fit:
                break
        return best

    def _count(self, weights: Floats) -> Consensus:
        votes, gold = self.votes, np.flatnonzero(self.labels != NO_GOLD)
        most = most_evidence(votes.n_classes)
        # A case with neither gold nor votes says nothing of the base rates.
        weights = weights * ((self.labels != NO_GOLD) | (self.votes.per_case > 0))
        likelihood, log_prior, opinion = np.log(votes.sums() + 1e-3), 0.0, None
        for step in range(1 + _EM_STEPS * (gold.size < weights.size)):
            likelihood = self._with_gold(likelihood)
            posterior = softmax(likelihood + log_prior)
            shares = weights @ posterior + 0.5
            shares /= shares.sum()
            log_prior = np.log(shares)
            if self.classifier is not None and (step or gold.size == weights.size):
                opinion = Opinion.fit(self.classifier, likelihood, shares, weights, most)
                posterior = softmax(likelihood + log_prior + opinion.logits(self.classifier))
            counts = count(votes, weights[:, None] * posterior)
            expected = expected_tables(counts)
            evidence = log_evidence(shrunk(counts, expected, _EM_TABLE_VOTES), most)
            likelihood = total(votes, evidence)

        classes = weights[:, None] * posterior
        prior_votes, fold_evidence, held_out = self._hold_out(counts, classes, most)
        tables = shrunk(counts, expected, prior_votes)
        overlap = self._overlap(tables, posterior, weights)
        if self.classifier is not None and gold.size < weights.size:
            # Overconfident votes would make the classifier look worse than it is.
            likelihood = self._with_gold(held_out * discount(votes.per_case, overlap)[:, None])
            opinion = Opinion.fit(self.classifier, likelihood, shares, weights, most)
        return Consensus(
            counts=counts,
            tables=tables,
            classes=classes,
            shares=shares,
            fold_evidence=fold_evidence,
            held_out=held_out,
            overlap=overlap,
            opinion=opinion,
        )

    def _with_gold(self, likelihood: Floats) -> Floats:
        gold, likelihood = np.flatnonzero(self.labels != NO_GOLD), likelihood.copy()
        likelihood[gold] = -1e3
        likelihood[gold, self.labels[gold]] = 0
        return likelihood

    @cached_property
    def _by_fold(self) -> list[tuple[Indices, Votes]]:
        rows = (np.flatnonzero(self.folds == fold) for fold in range(self.folds.max() + 1))
        return [(own, self.votes.take(own)) for own in rows]

    def _hold_out(
        self, counts: Floats, classes: Floats, most: float
    ) -> tuple[float, list[Floats], Floats]:
        """The shrinkage that best predicts each fold's answers, and the evidence under it."""
        parts, fits = [], np.zeros(len(TABLE_VOTES))
        for rows, votes in self._by_fold:
            own = count(votes, classes[rows])
            others = np.maximum(counts - own, 0)
            expected, cells = expected_tables(others), np.nonzero(own > 1e-3)
            said, hoped, seen = (
                others[cells],
                expected[cells],
                np.einsum("jcv->jc", others)[cells[:2]],
            )
            fits += [own[cells] @ np.log((said + k * hoped) / (seen + k)) for k in TABLE_VOTES]
            parts.append((rows, votes, others, expected))
        prior_votes, held_out, fold_evidence = TABLE_VOTES[fits.argmax()], 0 * classes, []
        while parts:
            rows, votes, others, expected = parts.pop(0)
            fold_evidence.append(log_evidence(shrunk(others, expected, prior_votes), most))
            held_out[rows] = total(votes, fold_evidence[-1])
        return prior_votes, fold_evidence, held_out

    def _overlap(self, tables: Floats, posterior: Floats, weights: Floats) -> float:
        """From the correlation of two experts' being right on the same case."""
        votes, right = self.votes, np.eye(tables.shape[1])
        accuracy = np.einsum("jcc->jc", tables)[:, :, None]
        surprise, spread = right - accuracy, np.sqrt(accuracy * (1 - accuracy)) + 0 * right
        covariance, most = (
            np.einsum("i,ic,ic", weights, posterior, total(votes, a) ** 2 - total(votes, a**2))
            for a in (surprise, spread)
        )
        seen = covariance / most if most > 1e-9 else 0.0
        # Errors that the experts share pass for truth where there is no gold, the more so the
        # fewer votes a case has. These factors undo that on simulated crowds.
        usual = max(
            float(weights @ self.votes.per_case**2 / max(weights @ self.votes.per_case, 1e-9)), 3.0
        )
        guessed = 2.5 * max(seen - 0.015, 0) + 0.2 / (usual - 2)
        known = np.mean(self.labels != NO_GOLD)
        return float(np.clip(known * 0.85 * seen + (1 - known) * guessed, 0, 0.6))

    def _fit_to_gold(self, consensus: Consensus) -> float:
        """The held-out log-likelihood of the gold, at the best of a few temperatures."""
        gold = np.flatnonzero(self.labels != NO_GOLD)
        fading = discount(self.votes.per_case[gold], _USUAL_OVERLAP)
        evidence = consensus.held_out[gold] * fading[:, None]
        fits = (
            log_softmax(heat * evidence + np.log(consensus.shares), axis=1)
            for heat in np.geomspace(0.05, 2, 12)
        )
        own = np.arange(gold.size), self.labels[gold]
        return max(float(self.weights[gold] @ fit[own]) for fit in fits)
