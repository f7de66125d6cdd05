"""From the annotators' model to a scorer: by default weights, or by a certified fit on the gold."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..core import checks
from ..core.checks import Flags, Floats, Indices
from ..core.groups import encode
from ..core.problem import Problem
from ..core.softmax import softmax
from ..core.votes import Votes
from ..fairness.minimax import FAIRNESS, fair_problem, solve_fairly
from ..solvers import solve, solve_quietly
from ..solvers.result import intercepts
from .cases import rows_of
from .preparation import Prepared, whole_problem
from .regions import standing
from .scorer import Scorer
from .settings import Settings
from .weights.augmentation import Augmented
from .weights.deferrer import WeightFit

# With less gold than this to a class, the base rates from all the cases are the better guide.
_CASES_PER_INTERCEPT = 50


def fit_scorer(prepared: Prepared, settings: Settings) -> tuple[Scorer, float | None, Floats]:
    """The scorer, its fit's gap, and the (C,) log-odds that belong in its decisions alone."""
    cases, heard = prepared.cases, _worth_their_costs(prepared, settings.costs)
    scorer, gap, lean = (prepared.pooling.default_scorer, None, np.zeros(cases.n_classes))
    if prepared.sample.gold.any() and (cases.experts or prepared.classifier is not None):
        scorer, gap, lean = _certified_scorer(prepared, settings, heard)
    own = scorer.regions
    regions = replace(own, strengths=own.strengths * heard, tiers=own.tiers * heard)
    return replace(scorer, weights=scorer.weights * heard, regions=regions), gap, lean


def _worth_their_costs(prepared: Prepared, costs: Any) -> Flags:
    """Those who keep any weight when it is charged for, and a newcomer if anyone does."""
    n_experts = len(prepared.cases.experts)
    if costs is None or not n_experts:
        return np.ones(n_experts + 1, bool)
    costs = checks.as_per_expert(costs, "costs", n_experts, checks.MAX_MAGNITUDE)
    rows = np.flatnonzero(prepared.sample.gold)
    gold = replace(prepared.cases, weights=prepared.sample.gold).take(rows)
    problem = whole_problem(
        gold, gold.labels, prepared.consensus.annotators, rows_of(prepared.classifier, rows)
    )
    problem = problem.replace(
        costs=np.pad(costs, (0, problem.shape[1] - n_experts)),
        membership=None if prepared.gate is None else sparse.csr_array(prepared.gate)[rows],
    )
    kept = solve(problem).weights[:, :n_experts].any(axis=0) | (costs == 0)
    return np.append(kept, kept.any())


def _weight_fit(prepared: Prepared, settings: Settings, heard: Flags, by_label: bool) -> WeightFit:
    cases, pooling, sample = prepared.cases, prepared.pooling, prepared.sample
    every, default = cases.responses, pooling.default_scorer
    posterior = softmax(prepared.held_out_logits(default, every, np.arange(len(cases))))
    ranks = standing(pooling.regions.strengths, pooling.annotators.confusion.seen.sum(axis=1))
    responses = every if heard.all() else every.subset(heard[every.expert])
    rng = np.random.default_rng(settings.seed)
    rows = Augmented.of(responses, cases.labels, posterior, sample, ranks, settings.dropout, rng)
    return WeightFit(
        rows=rows,
        consensus=prepared.consensus,
        pooling=pooling,
        folds=prepared.folds[rows.case],
        classifier=rows_of(prepared.classifier, rows.case),
        gate=None if prepared.gate is None else sparse.csr_array(prepared.gate)[rows.case],
        on_gold=np.bincount(
            responses.expert[sample.gold[responses.case] > 0], minlength=heard.size
        ),
        size=sample.size,
        learns_intercept=by_label or sample.size >= _CASES_PER_INTERCEPT * cases.n_classes,
    )


def _certified_scorer(
    prepared: Prepared, settings: Settings, heard: Flags
) -> tuple[Scorer, float, Floats]:
    """The scorer, its fit's gap, and the (C,) log-odds by which the fit leans off calibration."""
    cases, memo = prepared.cases, prepared.memo
    by_label = settings.fairness is not None and FAIRNESS[settings.fairness].by_label
    if (key := (settings.dropout, settings.seed, by_label, heard.tobytes())) not in memo:
        memo[key] = _weight_fit(prepared, settings, heard, by_label)
    fit, groups = memo[key], None
    if settings.fairness:
        groups = encode(cases.groups, len(cases))[0][fit.rows.case]
    # Minimax is tuned as its balanced twin: a fold's worst group is too noisy to tune on.
    twin = settings.fairness and settings.fairness.replace("minimax", "balanced")
    if (key, twin) not in memo:
        memo[key, twin] = fit.tuned_precisions(fair_problem(fit.problem, twin, groups))
    result = solve_fairly(fit.ridged(fit.problem, memo[key, twin]), settings.fairness, groups)

    scorer, lean = fit.scorer(result), np.zeros(cases.n_classes)
    if by_label:
        # Weighing the labels alike belongs to the decision, and must not move the probabilities.
        logits = prepared.held_out_logits(scorer, fit.rows.responses, fit.rows.case)
        lean = -_shift_toward(logits, fit.rows.labels, fit.rows.weights * fit.size)
    return replace(scorer, intercepts=scorer.intercepts - lean), result.gap, lean


def _shift_toward(logits: Floats, labels: Indices, weights: Floats) -> Floats:
    """The (C,) log-odds to add so that the mean probabilities are the labels' rates."""
    n_classes = logits.shape[1]
    n = labels.size + n_classes
    # One more case, of each class in part, keeps the shift finite for a class that is never seen.
    intercepts_alone = Problem(
        Votes.from_triples([], [], [], (n, 1), n_classes=n_classes),
        np.append(labels, np.arange(n_classes)),
        sample_weight=np.append(weights, np.full(n_classes, 1 / n_classes)),
        offset=np.vstack([logits, np.tile(logits.mean(axis=0), (n_classes, 1))]),
    )
    return intercepts(solve_quietly(intercepts_alone))
