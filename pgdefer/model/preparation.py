"""All of a fit that comes before the weights: the annotators, the classifier and the gate."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..core.checks import Flags, Floats, Indices, check_limit
from ..core.groups import encode
from ..core.problem import Problem
from .annotators.confusion import MAX_CELLS
from .annotators.cross_validation import CrossFitted
from .annotators.dawid_skene import Annotators, DawidSkene
from .annotators.dependence import discount
from .annotators.missingness import with_flaggers
from .annotators.selection import GoldWeights, Selection
from .cases import NO_GOLD, Cases, rows_of
from .folds import stratified_folds
from .learners.builtin import JointLogistic
from .learners.cross_fitting import CrossFitting
from .learners.featurizer import PRIOR, Featurizer
from .learners.group_proxy import bounded_groups, fit_proxy
from .learners.stacking import StackedLogistic
from .learners.trained import Learners
from .responses import Responses
from .scorer import Scorer
from .settings import BY_GROUP, Settings, check_settings
from .weights.pooled import Pooling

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
    selection: Selection
    sample: GoldWeights
    folds: Indices
    is_checked: Flags
    consensus: CrossFitted
    learners: Learners
    classifier: Floats | None
    gate: Any
    group_scores: Floats | None = None
    memo: dict[Any, Any] = field(init=False, default_factory=dict)  # what variants' fits share

    @cached_property
    def pooling(self) -> Pooling:
        """With the confusion matrices in each region, if there is a gate."""
        annotators, responses = self.consensus.annotators, self.cases.responses
        if self.gate is None:
            return Pooling(annotators)
        gate, confusion = sparse.csc_array(self.gate), annotators.confusion
        cells = gate.shape[1] * confusion.lean.size * confusion.n_classes
        check_limit(cells, MAX_CELLS, "cells in the confusion matrices of all regions")
        said = responses.indicator(responses.strength * self.cases.counts[responses.case]).T
        classes = (gate[:, [r]].toarray() * self.consensus.posterior for r in range(gate.shape[1]))
        return Pooling(annotators, np.array([confusion.in_region(said @ own) for own in classes]))

    def held_out_logits(self, scorer: Scorer, responses: Responses, rows: Indices) -> Floats:
        """Of votes on these training cases, by matrices and learners that have not seen them."""
        evidence = self.consensus.held_out_evidence(responses, self.folds[rows])
        read = rows_of(self.classifier, rows), rows_of(self.gate, rows)
        return scorer.logits(responses, *read, scorer.in_units(evidence, responses))


def prepare(cases: Cases, classes: np.ndarray, settings: Settings) -> Prepared:
    """Fit the annotators' model, and train the classifier and the gate."""
    if cases.weights is not None and not cases.weights.all():
        if not cases.weights.any():
            raise ValueError("the sample weight is zero for every case")
        cases = cases.take(np.flatnonzero(cases.weights))
    cases, answers = with_flaggers(cases)
    selection = Selection.of(cases)
    check_settings(cases, classes, settings, selection)
    sample = GoldWeights.of(selection.chance, cases.has_gold, cases.counts)
    if cases.has_gold.all() and selection.kind == "sampled":
        # The unchecked cases are not in the table, so the checked ones must stand for them.
        cases = replace(cases, weights=sample.gold + sample.imputed)
    dawid_skene = DawidSkene(
        responses=cases.responses,
        labels=cases.labels,
        weights=cases.counts,
        is_found=cases.has_gold & (sample.gold == 0),
    )
    folds = stratified_folds(
        cases.labels, _N_FOLDS, np.random.default_rng(settings.seed), cases.units
    )
    learners, classifier, gate = _train_learners(cases, classes, dawid_skene, folds, settings)
    from_outside = learners.classifier is None or learners.classifier is settings.classifier
    dawid_skene = replace(dawid_skene, classifier=classifier, may_reorder=from_outside)
    group_scores = None
    if settings.max_gap is not None and not settings.use_group and cases.has_features:
        given = learners.features(cases), bounded_groups(cases, sample.gold > 0)[0], folds
        proxy, group_scores = fit_proxy(learners.featurizer, *given)
        learners = replace(learners, proxy=proxy)
    return Prepared(
        cases=cases,
        classes=classes,
        silent_answers=answers,
        selection=selection,
        sample=sample,
        folds=folds,
        is_checked=dawid_skene.is_checked,
        consensus=CrossFitted.of(dawid_skene, folds, sample, cases.units),
        learners=learners,
        classifier=classifier,
        gate=gate,
        group_scores=group_scores,
    )


def _train_learners(
    cases: Cases, classes: np.ndarray, dawid_skene: DawidSkene, folds: Indices, settings: Settings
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

    labels = cases.labels
    if not cases.has_gold.all():
        known = cases.has_gold | (cases.votes.per_case > 0)
        labels = np.where(known, dawid_skene.fit()[1].argmax(axis=1), NO_GOLD)

    def problem(rows: Indices) -> Problem:
        """Of the votes, and for a gate of the classifier too, which is trained first."""
        annotators = replace(dawid_skene, classifier=held_out).fit()[0]
        return whole_problem(cases.take(rows), labels[rows], annotators, rows_of(held_out, rows))

    cross_fitting = CrossFitting(
        features=learners.features(cases),
        labels=labels,
        classes=classes,
        groups=None if cases.groups is None else encode(cases.groups, len(cases))[0],
        weights=cases.weights,
        folds=folds,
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
    cases: Cases, labels: Indices, annotators: Annotators, classifier: Floats | None
) -> Problem:
    """The cases with all their votes, lightly shrunk toward the default weights."""
    pooling = Pooling(annotators)
    scorer, reading = pooling.default_scorer, annotators.classifier
    fading = discount(
        cases.votes.per_case.mean() + (reading is not None), annotators.dependence.overlap
    )
    prior, signals = scorer.reach[:-1], None
    if reading is not None and classifier is not None:
        prior, signals = np.r_[prior, 0, reading.reach], reading.bent().signals(classifier)
    return Problem(
        cases.votes,
        labels,
        evidence=scorer.evidence[:-1],
        signals=signals,
        scale=scorer.scale,
        sample_weight=cases.counts,
        ridge=_JOINT_PRECISION * scorer.scale**2 / len(cases),
        prior=fading * prior / scorer.scale,
    )
