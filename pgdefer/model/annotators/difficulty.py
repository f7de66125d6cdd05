"""A joint distribution of a case's votes, in which experts find the same cases hard.

It is an item-response model. A case has a class c and a difficulty h, both hidden. Given them,
expert j errs with probability expit(a[j, c] + b[j] h), independently of the others, and the errors
fall on the answers as in their confusion matrix. The classifier gives the prior of (c, h).

Routing chooses by what it has seen, so the votes that it leaves out are missing at random, and
ratios of this likelihood hold on its logs too. A rate of agreement would not: a second opinion is
sought just when the first is in doubt.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np
import scipy

from ...core.checks import Floats, Indices
from ...core.softmax import softmax
from ..responses import Responses
from .confusion import Confusion

LEVELS = np.linspace(-2.5, 2.5, 6)
# A class's prior probability is put in a band, and each band has its own mix of difficulties.
BAND_EDGES = 1 / (1 + np.exp(-np.linspace(-6, 6, 13)))
_EM_STEPS, _ENOUGH_CELLS = 40, 40_000
# What each prior is worth: a precision for a and for b, and a number of cases for a band.
_SKILL_PRECISION, _SLOPE_PRECISION, _BAND_CASES = 2.0, 1.0, 10.0
_LEAST, _CELLS_AT_ONCE = 1e-4, 10**6


@dataclass(frozen=True, eq=False)
class Observations:
    """Cases' votes, their (n, C) probabilities before any vote, and the experts' records."""

    votes: Responses
    prior: Floats
    confusion: Confusion

    @cached_property
    def band(self) -> Indices:
        return np.searchsorted(BAND_EDGES, self.prior)

    @cached_property
    def misses(self) -> Floats:
        """(experts, C): the chance of a wrong answer."""
        _, m, n_classes = self.votes.shape
        parts = np.array_split(np.arange(m), min(m * n_classes**2 // _CELLS_AT_ONCE + 1, m))
        right = [np.einsum("jcc->jc", self.confusion.tables(part)).copy() for part in parts]
        return (1 - np.vstack(right)).clip(_LEAST, 1 - _LEAST)

    @cached_property
    def voters(self) -> "scipy.sparse.csr_array":
        """(n, experts)."""
        votes = self.votes
        return scipy.sparse.csr_array(
            (np.ones(votes.case.size), votes.expert, votes.starts), votes.shape[:2]
        )

    @cached_property
    def right(self) -> "scipy.sparse.csr_array":
        """(n x C, experts x C): the votes that are right if the case is of that class."""
        votes, (n, m, n_classes) = self.votes, self.votes.shape
        cells = tuple(each * n_classes + votes.answer for each in (votes.case, votes.expert))
        return scipy.sparse.csr_array(
            (np.ones(votes.case.size), cells), (n * n_classes, m * n_classes)
        )

    @cached_property
    def log_mixes(self) -> Floats:
        """(n, C): the log-likelihood that the wrong votes gave just these wrong answers."""
        pairs = self.votes.pairs[0]
        expert, answer = np.divmod(pairs, self.prior.shape[1])
        logs = np.log(self.confusion.chances(pairs) / self.misses[expert] + 1e-12)
        logs[np.arange(pairs.size), answer] = 0
        return self.votes.indicator(np.ones(self.votes.case.size)) @ logs

    def thinned(self, most: int) -> tuple["Observations", int]:
        """Every k-th case, so that cases times classes is at most about ``most``; and k."""
        if (stride := -(-self.prior.size // most)) == 1:
            return self, 1
        rows = np.arange(0, len(self.prior), stride)
        return replace(self, votes=self.votes.take(rows), prior=self.prior[rows]), stride


@dataclass(frozen=True, eq=False)
class Difficulty:
    """``skills`` (experts, C) is a, ``slopes`` is b, and ``bands`` is (bands, levels).

    The prior of (c, h) is in proportion to that of c, times ``bands`` at its band and h.
    """

    skills: Floats
    slopes: Floats
    bands: Floats

    @cached_property
    def _logits(self) -> Floats:
        return (self.skills[:, :, None] + self.slopes[:, None, None] * LEVELS).clip(-15, 15)

    @cached_property
    def errors(self) -> Floats:
        """(experts, C, levels)."""
        return scipy.special.expit(self._logits)

    def prior(self, seen: Observations) -> Floats:
        """(n, C, levels)."""
        return normalised(seen.prior[:, :, None] * self.bands[seen.band])

    def likelihood(self, seen: Observations) -> Floats:
        """(n, C, levels): of each case's votes, up to a factor."""
        n, m, n_classes = seen.votes.shape
        logs = (seen.voters @ np.log(self.errors).reshape(m, -1)).reshape(n * n_classes, -1)
        logs += seen.log_mixes.reshape(-1, 1) - seen.right @ self._logits.reshape(m * n_classes, -1)
        return softmax(logs.reshape(n, -1)).reshape(n, n_classes, -1)

    @classmethod
    def fit(cls, seen: Observations) -> "Difficulty":
        """By EM, from the confusion matrices. Each M-step is one step of Newton's method."""
        seen, n_bands = seen.thinned(_ENOUGH_CELLS)[0], BAND_EDGES.size + 1
        normal = np.exp(-(LEVELS**2) / 2) / np.exp(-(LEVELS**2) / 2).sum()
        found = cls(
            scipy.special.logit(seen.misses),
            np.ones(len(seen.misses)),
            np.tile(normal, (n_bands, 1)),
        )
        cells = seen.band.ravel(), np.arange(seen.band.size)
        in_band = scipy.sparse.csr_array(
            (np.ones(seen.band.size), cells), (n_bands, seen.band.size)
        )
        for _ in range(_EM_STEPS):
            prior, shape = found.prior(seen), found.errors.shape
            posterior = normalised(prior * found.likelihood(seen)).reshape(-1, LEVELS.size)
            cast = (seen.voters.T @ posterior.reshape(len(prior), -1)).reshape(shape)
            wrong = cast - (seen.right.T @ posterior).reshape(shape)
            got = in_band @ posterior + _BAND_CASES * normal
            due = in_band @ prior.reshape(posterior.shape) + _BAND_CASES * found.bands
            found = cls(*found._newton_step(cast, wrong, seen.misses), found.bands * got / due)
        return found

    def _newton_step(self, cast: Floats, wrong: Floats, misses: Floats) -> tuple[Floats, Floats]:
        """Toward the counts (experts, C, levels), the confusion matrices and the crowd's slope."""
        errors, votes = self.errors, cast.sum(axis=(1, 2))
        excess, variance = wrong - cast * errors, cast * errors * (1 - errors)
        usual = np.average(self.slopes, weights=np.sqrt(votes) + 1e-9).clip(0, 2)
        # Averaging over the difficulties flattens a logistic curve by about this factor.
        centre = scipy.special.logit(misses) * np.sqrt(1 + 0.35 * usual**2)
        pull = excess.sum(axis=2) + _SKILL_PRECISION * (centre - self.skills)
        stiffness, coupling = variance.sum(axis=2) + _SKILL_PRECISION, variance @ LEVELS
        turn = (excess @ LEVELS).sum(axis=1) + _SLOPE_PRECISION * (usual - self.slopes)
        turn -= (coupling * pull / stiffness).sum(axis=1)
        turn /= _SLOPE_PRECISION + (variance @ LEVELS**2 - coupling**2 / stiffness).sum(axis=1)
        turn = turn.clip(-0.5, 0.5)
        step = ((pull - coupling * turn[:, None]) / stiffness).clip(-1, 1)
        return self.skills + step, self.slopes + turn


def normalised(masses: Floats) -> Floats:
    """Scaled so that each case's sum to 1."""
    totals = np.einsum("ik->i", masses.reshape(-1, prod(masses.shape[1:]))) + 1e-300
    return masses / totals.reshape(-1, *[1] * (masses.ndim - 1))
