"""All of a fit that comes before the weights: the records, the classifier and the gate."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.checks import Floats, Indices
from ..core.groups import encode
from ..core.problem import Problem
from .annotators.confusion import regional_tables
from .annotators.dawid_skene import Consensus, Counting, most_evidence
from .annotators.dependence import families
from .annotators.missingness import silent_answers, with_silence
from .annotators.selection import Coverage
from .cases import NO_GOLD, Cases
from .folds import stratified_folds
from .learners.builtin import JointLogistic
from .learners.cross_fitting import CrossFitting
from .learners.featurizer import PRIOR, Featurizer
from .learners.group_proxy import bounded_groups, fit_proxy
from .learners.stacking import StackedLogistic
from .learners.trained import Learners
from .settings import BY_GROUP, Settings, check_settings
from .weights.deferrer import Evidence, Pooled

_N_FOLDS = 5
# The light ridge under which a gate or classifier is trained with the deferrer.
_JOINT_PRECISION = 0.03


@dataclass(frozen=True, eq=False, kw_only=True)
class Prepared:
    """Several variants of a model can share this.

    ``cases`` have their flaggers' blanks filled, and the learners' outputs are out of fold.
    """

    cases: Cases
    classes: np.ndarray
    silent_answers: Indices
    counting: Counting
    consensus: Consensus
    learners: Learners
    classifier: Floats | None
    gate: Any
    group_scores: Floats | None = None
    memo: dict[Any, Any] = field(init=False, default_factory=dict)  # what variants' fits share

    @cached_property
    def families(self) -> Indices:
        return families(self.cases.votes, self.consensus.tables, self.consensus.shares)

    @cached_property
    def regional(self) -> Floats | None:
        """(gate regions, experts + 1, C, C): the records in each region, if there is a gate."""
        if self.gate is None:
            return None
        known = self.consensus
        return regional_tables(self.cases.votes, known.classes, self.gate, known.tables)


def prepare(cases: Cases, classes: np.ndarray, settings: Settings) -> Prepared:
    """Count the records, and train the classifier and the gate."""
    if cases.weights is not None and not cases.weights.all():
        if not cases.weights.any():
            raise ValueError("the sample weight is zero for every case")
        cases = cases.take(np.flatnonzero(cases.weights))
    check_settings(cases, classes, settings)
    answers = silent_answers(cases.votes, cases.labels)
    cases = replace(cases, votes=with_silence(cases.votes, answers[:-1]))
    rng = np.random.default_rng(settings.seed)
    counting = Counting(
        votes=cases.votes,
        labels=cases.labels,
        weights=cases.counts,
        folds=stratified_folds(cases.labels, _N_FOLDS, rng, cases.units),
        coverage=Coverage.of(cases.votes.sums(), cases.has_gold, cases.counts),
    )
    learners, classifier, gate = _train_learners(cases, classes, counting, settings)
    counting, group_scores = replace(counting, classifier=classifier), None
    if settings.max_gap is not None and not settings.use_group and cases.has_features:
        given = learners.features(cases), bounded_groups(cases)[0], counting.folds
        proxy, group_scores = fit_proxy(learners.featurizer, *given)
        learners = replace(learners, proxy=proxy)
    return Prepared(
        cases=cases,
        classes=classes,
        silent_answers=answers,
        counting=counting,
        consensus=counting.consensus(),
        learners=learners,
        classifier=classifier,
        gate=gate,
        group_scores=group_scores,
    )


def _train_learners(
    cases: Cases, classes: np.ndarray, counting: Counting, settings: Settings
) -> tuple[Learners, Floats | None, Any]:
    """The learners, and the training cases' out-of-fold probabilities and memberships."""
    classifier, gate, learners = settings.classifier, settings.gate, Learners()
    if settings.joint:
        classifier = JointLogistic(PRIOR if settings.featurize else 1.0)
    if settings.featurize and cases.has_features:
        learners = Learners(Featurizer.fit(cases.grams, cases.features))
        assert learners.featurizer is not None
        logistic = StackedLogistic(learners.featurizer)
        classifier = logistic if classifier is None and cases.classifier is None else classifier
        gate = logistic if isinstance(gate, str) and gate == BY_GROUP else gate
    held_out, membership = cases.classifier, None
    if classifier is None and gate is None:
        return learners, held_out, membership

    labels, consensus = cases.labels, None
    if not cases.has_gold.all():
        consensus = counting.consensus()
        labels = np.where(consensus.classes.any(axis=1), consensus.classes.argmax(axis=1), NO_GOLD)

    def problem(rows: Indices) -> Problem:
        """Of the votes, and for a gate of the classifier too, which is trained first."""
        known = replace(counting, classifier=held_out).consensus()
        return whole_problem(cases, labels, known, held_out, rows)

    cross_fitting = CrossFitting(
        features=learners.features(cases),
        labels=labels,
        classes=classes,
        groups=None if cases.groups is None else encode(cases.groups, len(cases))[0],
        weights=cases.weights,
        folds=counting.folds,
        problem=problem,
        gate=gate,
        fairness=settings.fairness,
        seed=settings.seed,
    )
    if classifier is not None:
        classifier, held_out = cross_fitting.train_classifier(classifier)
    if gate is not None:
        gate, membership = cross_fitting.train_gate(classifier)
    return replace(learners, classifier=classifier, gate=gate), held_out, membership


def whole_problem(
    cases: Cases, labels: Indices, consensus: Consensus, classifier: Floats | None, rows: Indices
) -> Problem:
    """Some cases with all their votes, lightly shrunk toward the records' own weights."""
    evidence, scale = Evidence.of(consensus), most_evidence(cases.n_classes)
    pooled = Pooled.by_default(consensus, np.array([cases.votes.per_case.mean()]))
    signals = None
    if consensus.opinion is not None and classifier is not None:
        signals = consensus.opinion.signals(classifier[rows])
    return Problem(
        cases.votes.take(rows),
        labels[rows],
        evidence=evidence.table[:-1],
        signals=signals,
        scale=scale,
        sample_weight=cases.counts[rows],
        ridge=_JOINT_PRECISION * scale**2 / rows.size,
        prior=np.append(evidence.weights(pooled)[0, :-1], pooled.opinion_weights[0]),
    )
