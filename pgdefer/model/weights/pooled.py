"""Pooled weights: in each region, one factor on all the votes' log-likelihoods."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import hstack

from ...core.checks import Floats, Indices
from ...core.problem import Problem
from ...core.votes import Votes
from ...solvers import solve_quietly
from ..annotators.confusion import UnitEvidence, log_evidence, most_evidence
from ..annotators.dawid_skene import Annotators
from ..annotators.dependence import discount
from ..regions import Position, Regions, membership, typical_votes
from ..scorer import Scorer

# How far gold may move a factor: the spread of a normal prior on its ratio to the default.
_SPREAD = 0.8
_OWN = 0.4  # the part of that ratio that is a region's own, and not common to all
_MOST_RATIO = 6


@dataclass(frozen=True, eq=False)
class Factors:
    """For each region, what the log-likelihoods are multiplied by."""

    votes: Floats  # (regions,)
    base: Floats  # (regions,) for the log of the base rates
    classifier: Floats  # (regions, signals), as weights


@dataclass(frozen=True, eq=False)
class Pooling:
    """Makes scorers from the annotators' model. ``regional`` holds T for each region of a gate."""

    annotators: Annotators
    regional: Floats | None = None

    @property
    def scale(self) -> float:
        return most_evidence(self.annotators.shares.size)

    @cached_property
    def regions(self) -> Regions:
        confusion = self.annotators.confusion
        informativeness = confusion.informativeness(self.annotators.shares)
        return Regions.around(informativeness, confusion.seen.sum(axis=1))

    @cached_property
    def reach(self) -> Floats:
        soft = self.annotators.soft
        return np.maximum(self.annotators.confusion.reach(), 0 if soft is None else soft.reach)

    @cached_property
    def _evidence(self) -> Floats | UnitEvidence:
        return self.annotators.confusion.unit_evidence(self.reach)

    @cached_property
    def _local(self) -> Floats:
        """(gate regions, experts): the factor on their evidence that best matches a region's."""
        if self.regional is None:
            return np.ones((1, self.reach.size))
        whole = self.annotators.confusion.tables()
        logs = log_evidence(whole.swapaxes(1, 2))
        centred = logs - logs.mean(axis=2, keepdims=True)
        weighted = centred * (self.annotators.shares @ whole)[:, :, None]
        along = [
            np.einsum("jvc,jvc->j", weighted, log_evidence(own.swapaxes(1, 2)))
            for own in self.regional
        ]
        return np.maximum(along, 0) / (np.einsum("jvc,jvc->j", weighted, centred) + 1e-12)

    @cached_property
    def default(self) -> Factors:
        """From the overlap alone. The classifier counts as a voter."""
        reading, regions = self.annotators.classifier, self.regions
        voters = typical_votes(np.repeat(regions.knots, regions.n_tiers)) + (reading is not None)
        fading = discount(voters, self.annotators.dependence.overlap)
        own = [] if reading is None else [0, reading.reach[0] / self.scale]
        # The base rates fade less than the votes, or a rare class would be overstated.
        return Factors(fading, np.sqrt(fading), np.outer(fading, own))

    @cached_property
    def default_scorer(self) -> Scorer:
        return self.scorer(self.default)

    def scorer(self, factors: Factors) -> Scorer:
        local, reach = self._local, self.reach
        soft, reading = self.annotators.soft, self.annotators.classifier
        by_gate = np.repeat(factors.classifier, len(local), axis=0)
        return Scorer(
            weights=np.kron(factors.votes[:, None], local * reach / self.scale).clip(0, 1)[None],
            evidence=self._evidence,
            reach=reach,
            soft=soft and replace(soft, trust=soft.trust / np.where(reach, reach, np.inf)),
            classifier=reading and reading.bent(),
            classifier_weights=None if reading is None else by_gate.clip(0, 1),
            intercepts=np.outer(factors.base, np.log(self.annotators.shares)),
            scale=self.scale,
            regions=self.regions,
            dependence=self.annotators.dependence,
        )

    def fitted(
        self,
        sums: Floats,
        signals: Floats,
        position: Position,
        labels: Indices,
        weights: Floats,
        size: float,
        intercept: bool,
    ) -> Factors:
        """The default times the ratios that best fit some rows, which are worth ``size`` cases.

        ``sums`` is each row's summed log-likelihood, and ``signals`` are the classifier's.
        """
        default, reading, n_classes = self.default, self.annotators.classifier, sums.shape[1]
        reached = reached_regions(position, self.regions)
        by_region = membership(position, reached.max() + 1)
        faded = position.blend(np.column_stack([default.votes, default.base]))
        logs = np.stack([sums, np.broadcast_to(np.log(self.annotators.shares), sums.shape)], axis=1)
        logs = (logs - logs.min(axis=2, keepdims=True)) * faded[:, :, None]
        # A weight of 1 multiplies the logs by the most, or gives the classifier all it may have.
        wide = max(_MOST_RATIO * float(logs.max()), self.scale / default.votes[-1])
        prior = np.append(np.full(2, 1 / _MOST_RATIO), default.classifier[0] * self.scale / wide)
        units = np.full(prior.size, 1 / _MOST_RATIO)
        if reading is not None:
            units[2:] = np.maximum(reading.trust * reading.bent().spans[0], 1) / wide
        problem = Problem(
            Votes.from_triples([], [], [], (labels.size, 0), n_classes=n_classes),
            labels,
            signals=np.concatenate(
                [np.minimum(_MOST_RATIO / wide * logs, 1), signals * faded[:, :1, None]], axis=1
            ),
            scale=wide,
            intercept=intercept,
            membership=hstack([np.full((labels.size, 1), 1 - _OWN), _OWN * by_region], "csr"),
            sample_weight=weights,
            ridge=1 / (_SPREAD * units) ** 2 / size,
            prior=prior,
        )
        common, *own = solve_quietly(problem, tol=1e-5).weights
        ratios = (1 - _OWN) * common + _OWN * np.array(own)[reached]
        return Factors(
            _MOST_RATIO * ratios[:, 0] * default.votes,
            _MOST_RATIO * ratios[:, 1] * default.base,
            ratios[:, 2:] * default.votes[:, None] * wide / self.scale,
        )


def reached_regions(position: Position, regions: Regions) -> Indices:
    """For each region, itself, or else the last of its tier that any row is near."""
    knot, tier = np.divmod(np.arange(regions.size), regions.n_tiers)
    return np.minimum(knot, position.upper.max() // regions.n_tiers) * regions.n_tiers + tier
