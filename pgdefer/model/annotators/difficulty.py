"""A joint distribution of a case's votes, in which experts find the same cases hard.

It is an item-response model. A case has a class c and a difficulty h, both hidden. Given them,
expert j errs with probability expit(a[j, c] + b[j] h), independently of the others, and has their
own mix of wrong answers to each class. The classifier gives the prior of (c, h).

Routing chooses by what it has seen, so the votes that it leaves out are missing at random, and
ratios of this likelihood hold on its logs too. A rate of agreement would not: a second opinion is
sought just when the first is in doubt.
"""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from ...core.checks import Floats, Indices
from ...core.softmax import softmax

LEVELS = np.linspace(-2.5, 2.5, 6)
# A class's prior probability is put in a band, and each band has its own mix of difficulties.
BAND_EDGES = expit(np.linspace(-6, 6, 13))
_EM_STEPS, _ENOUGH_CELLS = 40, 40_000
# What each prior is worth: precisions for a and b, cases for a band, and errors for their mix.
_SKILL_PRECISION, _SLOPE_PRECISION, _BAND_CASES, _MIX_ERRORS = 2.0, 1.0, 10.0, 5.0
_LEAST = 1e-4


@dataclass(frozen=True, eq=False)
class Ballots:
    """Cases as this model reads them.

    Attributes
    ----------
    case, expert, answer : (votes,), with experts as rows of ``confusion``
    prior : (n, C) each case's probabilities before any vote
    confusion : (experts, C, C) the chance of each answer in each class
    """

    case: Indices
    expert: Indices
    answer: Indices
    prior: Floats
    confusion: Floats

    @cached_property
    def indicator(self) -> sparse.csr_array:
        """(n, experts x answers)."""
        n, n_classes = self.prior.shape
        cells = self.case, self.expert * n_classes + self.answer
        shape = n, len(self.confusion) * n_classes
        return sparse.csr_array((np.ones(self.case.size), cells), shape)

    @cached_property
    def band(self) -> Indices:
        return np.searchsorted(BAND_EDGES, self.prior)

    @cached_property
    def misses(self) -> Floats:
        """(experts, C): the chance of a wrong answer."""
        return (1 - np.einsum("jcc->jc", self.confusion)).clip(_LEAST, 1 - _LEAST)

    def thinned(self, most: int) -> tuple["Ballots", int]:
        """Every k-th case, so that cases times classes is at most about ``most``; and k."""
        stride = -(-self.prior.size // most)
        kept = self.case % stride == 0
        votes = self.case[kept] // stride, self.expert[kept], self.answer[kept]
        return Ballots(*votes, self.prior[::stride], self.confusion), stride


@dataclass(frozen=True, eq=False)
class Difficulty:
    """The model's parameters.

    Attributes
    ----------
    skills, slopes : (experts, C) and (experts,), a and b
    mixes : (experts, C, C) the share of each answer among the errors on each class
    bands : (bands, levels), which times the prior of c is in proportion to that of (c, h)
    """

    skills: Floats
    slopes: Floats
    mixes: Floats
    bands: Floats

    @property
    def errors(self) -> Floats:
        """(experts, C, levels)."""
        logits = self.skills[:, :, None] + self.slopes[:, None, None] * LEVELS
        return expit(logits.clip(-15, 15))

    def prior(self, ballots: Ballots) -> Floats:
        """(n, C, levels)."""
        return normalised(ballots.prior[:, :, None] * self.bands[ballots.band])

    def likelihood(self, ballots: Ballots) -> Floats:
        """(n, C, levels): of each case's votes, up to a factor."""
        errors, (n, n_classes) = self.errors[:, None], ballots.prior.shape
        spread = self.mixes.swapaxes(1, 2)
        right = np.eye(n_classes, dtype=bool)[:, :, None]
        logs = np.log(np.where(right, 1 - errors, errors * spread[..., None] + 1e-12))
        sums = ballots.indicator @ logs.reshape(-1, n_classes * LEVELS.size)
        return softmax(sums).reshape(n, n_classes, -1)

    @classmethod
    def fit(cls, ballots: Ballots) -> "Difficulty":
        """By EM, from the confusion matrices. Each M-step is a Newton step in a and then in b."""
        ballots = ballots.thinned(_ENOUGH_CELLS)[0]
        (m, n_classes), n_bands = ballots.misses.shape, BAND_EDGES.size + 1
        normal = np.exp(-(LEVELS**2) / 2) / np.exp(-(LEVELS**2) / 2).sum()
        is_error = 1 - np.eye(n_classes)
        usual_mixes = _by_class((ballots.confusion + 1e-9) * is_error)
        found = cls(logit(ballots.misses), np.ones(m), usual_mixes, np.tile(normal, (n_bands, 1)))
        cells = ballots.band.ravel(), np.arange(ballots.band.size)
        in_band = sparse.csr_array((np.ones(cells[0].size), cells), (n_bands, cells[0].size))
        for _ in range(_EM_STEPS):
            prior = found.prior(ballots)
            posterior = normalised(prior * found.likelihood(ballots))
            counts = ballots.indicator.T @ posterior.reshape(len(prior), -1)
            counts = counts.reshape(m, n_classes, n_classes, -1)
            seen = np.einsum("jvch->jch", counts)
            wrong = seen - np.einsum("jcch->jch", counts)
            got, due = (in_band @ each.reshape(-1, LEVELS.size) for each in (posterior, prior))
            extra = _BAND_CASES * normal
            bands = found.bands * (got + extra) / (due + _BAND_CASES * found.bands)
            mixes = _by_class(np.einsum("jvch->jcv", counts) * is_error + _MIX_ERRORS * usual_mixes)
            found = cls(*found._newton_step(seen, wrong, ballots.misses), mixes, bands)
        return found

    def _newton_step(self, seen: Floats, wrong: Floats, misses: Floats) -> tuple[Floats, Floats]:
        """Toward the counts (experts, C, levels), the confusion matrices and the crowd's slope."""
        errors, votes = self.errors, seen.sum(axis=(1, 2))
        excess, variance = wrong - seen * errors, seen * errors * (1 - errors)
        usual = np.average(self.slopes, weights=np.sqrt(votes) + 1e-9).clip(0, 2)
        # Averaging over the difficulties flattens a logistic curve by about this factor.
        centre = logit(misses) * np.sqrt(1 + 0.35 * usual**2)
        pull = excess.sum(axis=2) + _SKILL_PRECISION * (centre - self.skills)
        stiffness, coupling = variance.sum(axis=2) + _SKILL_PRECISION, variance @ LEVELS
        turn = (excess @ LEVELS).sum(axis=1) + _SLOPE_PRECISION * (usual - self.slopes)
        turn -= (coupling * pull / stiffness).sum(axis=1)
        turn /= _SLOPE_PRECISION + (variance @ LEVELS**2 - coupling**2 / stiffness).sum(axis=1)
        turn = turn.clip(-0.5, 0.5)
        step = ((pull - coupling * turn[:, None]) / stiffness).clip(-1, 1)
        return self.skills + step, self.slopes + turn


def _by_class(counts: Floats) -> Floats:
    return counts / counts.sum(axis=2, keepdims=True)


def normalised(masses: Floats) -> Floats:
    """Scaled so that each case's sum to 1."""
    totals = np.einsum("ik->i", masses.reshape(-1, prod(masses.shape[1:]))) + 1e-300
    return masses / totals.reshape(-1, *[1] * (masses.ndim - 1))
