"""The one fit, behind the estimator and the commands.

votes, gold -> records -> evidence -> certified weights -> probabilities -> decision
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ..committees import Committee
from ..core import checks
from ..core.checks import Flags, Floats, Indices
from ..core.problem import Problem
from ..fairness.equal_rates import RuleFit, UnreachableGapError, as_bounds
from ..fairness.groups import encode
from ..fairness.minimax import FAIRNESS, fair_problem, solve_fairly
from ..solvers import solve
from .builtin import FEATURIZER_PRIOR, JointLogistic, TextLogistic
from .cases import NO_GOLD, Cases
from .consensus import Consensus, Counting, most_evidence
from .copies import families
from .coverage import Coverage
from .decision import as_error_costs
from .equalising import bound_notes, bounded_groups, equalised
from .featurizer import Featurizer
from .folds import stratified_folds
from .headcount import Headcount, standing
from .hints import learn_hints, learn_hints_from_table
from .learners import Learners, Lesson
from .model import Model
from .practice import Practice
from .records import MAX_CELLS, informativeness, regional_tables
from .scorer import Scorer
from .silence import shift_toward, silent_answers, speaks, with_silence
from .weights import Evidence, Pooled, Trial, fading_at, free_experts, intercepts

BY_GROUP = "group"
_N_FOLDS = 5
# The light ridge under which a gate or classifier is trained with the deferrer.
_JOINT_PRECISION = 0.03


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user asks for. The estimator's docstring describes each.

    With ``featurize``, the built-in features are made, and serve a built-in classifier unless the
    cases bring probabilities. ``gate`` may then be `BY_GROUP`, which predicts the group.
    """

    classifier: Any = None
    gate: Any = None
    joint: bool = False
    featurize: bool = False
    fairness: str | None = None
    budget: int | None = None
    costs: Any = None
    dropout: float = 0.0
    error_costs: Any = None
    max_gap: Any = None
    use_group: bool = False
    seed: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Prepared:
    """All of a fit that comes before the weights, and which several variants can share.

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
    hints: Floats | None = None


@dataclass(frozen=True, eq=False)
class Fit:
    """The model, what it was made from, and sentences that the user should read."""

    model: Model
    prepared: Prepared
    notes: list[str]
    rule: RuleFit | None = None


def fit_model(cases: Cases, classes: np.ndarray, settings: Settings) -> Fit:
    return bound(weigh(prepare(cases, classes, settings), settings), settings)


def bound(fit: Fit, settings: Settings) -> Fit:
    """The fit, with decisions that keep to ``max_gap`` if there is one."""
    if settings.max_gap is None:
        return fit
    ((model, fitted),) = equalised(fit, settings, [settings.max_gap])
    if fitted.refusal:
        raise UnreachableGapError(fitted.refusal)
    notes = fit.notes + bound_notes(model, fitted, fit.prepared.cases)
    return replace(fit, model=model, notes=notes, rule=fitted)


def prepare(cases: Cases, classes: np.ndarray, settings: Settings) -> Prepared:
    """Count the records, and train the classifier and the gate."""
    if cases.weights is not None and not cases.weights.all():
        if not cases.weights.any():
            raise ValueError("the sample weight is zero for every case")
        cases = cases.take(np.flatnonzero(cases.weights))
    _check(cases, classes, settings)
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
    counting, hints = replace(counting, classifier=classifier), None
    if settings.max_gap is not None and not settings.use_group and cases.has_features:
        learn = learn_hints if settings.featurize else learn_hints_from_table
        hinter, hints = learn(learners.features(cases), bounded_groups(cases)[0], counting.folds)
        learners = replace(learners, hinter=hinter)
    return Prepared(
        cases=cases,
        classes=classes,
        silent_answers=answers,
        counting=counting,
        consensus=counting.consensus(),
        learners=learners,
        classifier=classifier,
        gate=gate,
        hints=hints,
    )


def _check(cases: Cases, classes: np.ndarray, settings: Settings) -> None:
    cells = (len(cases.experts) + 1) * classes.size**2
    checks.check_limit(cells, MAX_CELLS, "cells in the records (experts x classes^2)")
    checks.check_choice(settings.fairness, "fairness", (None, *FAIRNESS))
    if settings.fairness and cases.groups is None:
        raise ValueError(
            f"fairness={settings.fairness!r} needs sensitive_features, the group of each case"
        )
    if settings.max_gap is not None:
        as_bounds(settings.max_gap, classes.tolist())
        if cases.groups is None:
            raise ValueError("max_gap needs sensitive_features, the group of each training case")
    elif settings.use_group:
        raise ValueError("use_group serves max_gap, and there is none")
    if settings.budget is not None:
        checks.as_count(settings.budget, "budget")
    checks.as_number(settings.dropout, "dropout", high=0.99)
    as_error_costs(settings.error_costs, classes.tolist())
    if cases.has_gold.any():
        return
    if not cases.votes.n_votes:
        raise ValueError("there are neither true labels nor votes to learn from")
    for name in "fairness", "costs", "gate", "max_gap":
        if getattr(settings, name) is not None:
            raise ValueError(f"{name} can be fitted only on true labels, and no case has one")


def _train_learners(
    cases: Cases, classes: np.ndarray, counting: Counting, settings: Settings
) -> tuple[Learners, Floats | None, Any]:
    """The learners, and the training cases' out-of-fold probabilities and memberships."""
    classifier, gate, learners = settings.classifier, settings.gate, Learners()
    if settings.joint:
        classifier = JointLogistic(FEATURIZER_PRIOR if settings.featurize else 1.0)
    if settings.featurize and cases.has_features:
        learners = Learners(Featurizer.fit(cases.grams, cases.features))
        assert learners.featurizer is not None
        logistic = TextLogistic(learners.featurizer.buckets.size)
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
        return _whole_problem(cases, labels, known, held_out, rows)

    lesson = Lesson(
        features=learners.features(cases),
        labels=labels,
        classes=classes,
        groups=None if cases.groups is None else encode(cases.groups, len(cases))[0],
        weights=cases.weights,
        folds=counting.folds,
        problem=problem,
        fairness=settings.fairness,
        seed=settings.seed,
    )
    if classifier is not None:
        classifier, held_out = lesson.train_classifier(classifier)
    if gate is not None:
        gate, membership = lesson.train_gate(gate)
    return replace(learners, classifier=classifier, gate=gate), held_out, membership


def _whole_problem(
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


def weigh(prepared: Prepared, settings: Settings) -> Fit:
    """Fit the weights on the gold. With none, the records' own weights stand, uncertified."""
    cases, consensus = prepared.cases, prepared.consensus
    worthwhile = _worth_their_costs(prepared, settings.costs)
    heard = prepared if worthwhile.all() else _hearing_only(prepared, worthwhile)
    scorer = _default_scorer(heard)
    error_costs = as_error_costs(settings.error_costs, prepared.classes.tolist())
    gap = None
    if cases.has_gold.any() and (cases.experts or prepared.classifier is not None):
        scorer, gap, lean = _certified_scorer(heard, scorer, settings)
        error_costs = error_costs * np.exp(lean - lean.mean())[:, None]
    headcount = replace(
        scorer.headcount,
        strengths=scorer.headcount.strengths * worthwhile,
        tiers=scorer.headcount.tiers * worthwhile,
    )
    scorer = replace(scorer, weights=scorer.weights * worthwhile, headcount=headcount)
    tables = consensus.tables[None]
    if prepared.gate is not None:
        tables = regional_tables(cases.votes, consensus.classes, prepared.gate, consensus.tables)
    model = Model(
        classes=prepared.classes.tolist(),
        experts=cases.experts,
        learners=prepared.learners,
        scorer=scorer,
        records=tables,
        counts=consensus.counts[:-1],
        overlap=consensus.overlap,
        families=families(cases.votes, consensus.tables, consensus.shares),
        error_costs=error_costs,
        budget=settings.budget,
        gap=gap,
    )
    return Fit(model, prepared, _notes(model, settings))


def _worth_their_costs(prepared: Prepared, costs: Any) -> Flags:
    """Those who keep any weight when it is charged for, and a newcomer if anyone does."""
    cases, n_experts = prepared.cases, len(prepared.cases.experts)
    if costs is None or not n_experts:
        return np.ones(n_experts + 1, bool)
    costs = checks.as_per_expert(costs, "costs", n_experts, checks.MAX_MAGNITUDE)
    rows = np.flatnonzero(cases.has_gold)
    problem = _whole_problem(cases, cases.labels, prepared.consensus, prepared.classifier, rows)
    problem = problem.replace(
        costs=np.pad(costs, (0, problem.shape[1] - n_experts)),
        membership=None if prepared.gate is None else sparse.csr_array(prepared.gate)[rows],
    )
    kept = solve(problem).weights[:, :n_experts].any(axis=0) | (costs == 0)
    return np.append(kept, kept.any())


def _hearing_only(prepared: Prepared, experts: Flags) -> Prepared:
    pairs = Committee.of(prepared.cases.votes, len(prepared.cases.experts))
    votes = pairs.subset(experts[pairs.expert]).restrict(prepared.cases.votes)
    counting = replace(prepared.counting, votes=votes)
    cases = replace(prepared.cases, votes=votes)
    return replace(prepared, cases=cases, counting=counting, consensus=counting.consensus())


def _notes(model: Model, settings: Settings) -> list[str]:
    scorer, notes = model.scorer, []
    if flaggers := [model.experts[j] for j in np.flatnonzero(scorer.silent_answers >= 0)]:
        notes.append(
            f"{len(flaggers)} expert(s), such as {flaggers[0]!r}, give one answer or none. They "
            "are taken to see every case: their blanks count as evidence, and they are never asked."
        )
    if scorer.silence.any():
        notes.append("Cases with no votes differ from the rest, so having none counts as evidence.")
    if scorer.opinion and (scorer.opinion.order != np.arange(len(model.classes))).any():
        notes.append(
            "The classifier's probabilities speak of other classes than their order says, and are "
            "read accordingly."
        )
    if settings.costs is not None and model.experts and not scorer.weights[..., :-1].any():
        notes.append("The costs take every expert's weight to zero, so their votes are ignored.")
    return notes


def _default_scorer(prepared: Prepared) -> Scorer:
    consensus, n_classes = prepared.consensus, prepared.classes.size
    headcount = Headcount.around(
        informativeness(consensus.tables, consensus.shares), consensus.counts.sum(axis=(1, 2))
    )
    knots = np.repeat(headcount.knots, headcount.n_tiers)
    evidence, pooled = Evidence.of(consensus), Pooled.by_default(consensus, knots)
    return Scorer(
        weights=evidence.weights(pooled)[None],
        evidence=evidence.table[None],
        opinion=consensus.opinion,
        opinion_weights=None if consensus.opinion is None else pooled.opinion_weights,
        intercept=np.log(consensus.shares / consensus.shares[0]),
        silence=np.zeros(n_classes),
        scale=most_evidence(n_classes),
        headcount=headcount,
        silent_answers=prepared.silent_answers,
    )


def _certified_scorer(
    prepared: Prepared, default: Scorer, settings: Settings
) -> tuple[Scorer, float, Floats]:
    """The scorer, its fit's gap, and the (C,) log-odds by which the fit leans off calibration."""
    cases, consensus, counting = prepared.cases, prepared.consensus, prepared.counting
    heads, gold = default.headcount.of(cases.votes).heads, cases.has_gold
    unasked = np.tile(default.intercept, (len(cases), 1))
    if consensus.opinion is not None and prepared.classifier is not None:
        unasked += consensus.opinion.logits(prepared.classifier)
    silent, coverage = heads == 0, counting.coverage
    if silence_speaks := speaks(
        silent[gold], unasked[gold], cases.labels[gold], cases.counts[gold]
    ):
        coverage = coverage.without(silent)

    fading = fading_at(heads, consensus)[:, None]
    verdicts = default.intercept + fading * (consensus.held_out + unasked - default.intercept)
    ranks = standing(default.headcount.strengths, consensus.counts.sum(axis=(1, 2)))
    rng = np.random.default_rng(settings.seed)
    trial = Trial(
        practice=Practice.of(
            cases, softmax(verdicts, axis=1), coverage, ranks, settings.dropout, rng
        ),
        consensus=consensus,
        evidence=Evidence.of(consensus),
        headcount=default.headcount,
        folds=counting.folds,
        classifier=prepared.classifier,
        gate=None if prepared.gate is None else sparse.csr_array(prepared.gate),
        size=coverage.size,
        free=free_experts(cases.votes, gold),
    )
    groups = None
    if settings.fairness:
        groups = encode(cases.groups, len(cases))[0][trial.practice.case]
    problem = trial.problem()
    # Minimax is tuned as its balanced twin: a fold's worst group is too noisy to tune on.
    twin = settings.fairness and settings.fairness.replace("minimax", "balanced")
    precisions = trial.tuned_precisions(fair_problem(problem, twin, groups))
    result = solve_fairly(trial.ridged(problem, precisions), settings.fairness, groups)

    weights, opinion_weights = trial.all_weights(result)
    lean = np.zeros(cases.n_classes)
    if settings.fairness and FAIRNESS[settings.fairness].by_label:
        # Weighing the labels alike belongs to the decision, and must not move the probabilities.
        logits = trial.logits(result)
        lean = -shift_toward(logits, trial.practice.labels, trial.practice.weights * trial.size)
    scorer = replace(
        default,
        weights=weights[None],
        opinion_weights=None if consensus.opinion is None else opinion_weights,
        intercept=intercepts(result) - lean,
    )
    if silence_speaks:
        rows = np.flatnonzero(silent & gold)
        seated, votes, _ = scorer.seat(cases.votes.take(rows), np.arange(len(cases.experts)))
        inputs = (None if a is None else a[rows] for a in (prepared.classifier, trial.gate))
        shift = shift_toward(seated.logits(votes, *inputs), cases.labels[rows], cases.counts[rows])
        scorer = replace(scorer, silence=shift)
    return scorer, result.gap, lean
