"""From the records to a scorer: by their own weights, or by a certified fit on the gold."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..committees import Committee
from ..core import checks
from ..core.checks import Flags, Floats, Indices
from ..core.groups import encode
from ..core.softmax import softmax
from ..fairness.minimax import FAIRNESS, fair_problem, solve_fairly
from ..solvers import solve
from ..solvers.result import intercepts
from .annotators.confusion import informativeness
from .annotators.dawid_skene import most_evidence
from .annotators.missingness import shift_toward, speaks
from .preparation import Prepared, whole_problem
from .scorer import Scorer
from .settings import Settings
from .weights.augmentation import Practice
from .weights.deferrer import Evidence, Pooled, Trial, fading_at, free_experts
from .weights.regions import Headcount, standing

# With less gold than this to a class, the base rates from all the cases are the better guide.
_CASES_PER_INTERCEPT = 50


def fit_scorer(prepared: Prepared, settings: Settings) -> tuple[Scorer, float | None, Floats]:
    """The scorer, its fit's gap, and the (C,) log-odds that belong in its decisions alone."""
    cases, worthwhile = prepared.cases, _worth_their_costs(prepared, settings.costs)
    heard = prepared if worthwhile.all() else _hearing_only(prepared, worthwhile)
    scorer, gap, lean = _default_scorer(heard), None, np.zeros(cases.n_classes)
    if cases.has_gold.any() and (cases.experts or prepared.classifier is not None):
        scorer, gap, lean = _certified_scorer(heard, scorer, settings)
    if not worthwhile.all():
        count = scorer.headcount
        count = replace(
            count, strengths=count.strengths * worthwhile, tiers=count.tiers * worthwhile
        )
        scorer = replace(scorer, weights=scorer.weights * worthwhile, headcount=count)
    return scorer, gap, lean


def _worth_their_costs(prepared: Prepared, costs: Any) -> Flags:
    """Those who keep any weight when it is charged for, and a newcomer if anyone does."""
    cases, n_experts = prepared.cases, len(prepared.cases.experts)
    if costs is None or not n_experts:
        return np.ones(n_experts + 1, bool)
    costs = checks.as_per_expert(costs, "costs", n_experts, checks.MAX_MAGNITUDE)
    rows = np.flatnonzero(cases.has_gold)
    problem = whole_problem(cases, cases.labels, prepared.consensus, prepared.classifier, rows)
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
        intercepts=np.outer(pooled.base_factors, np.log(consensus.shares)),
        silence=np.zeros(n_classes),
        scale=most_evidence(n_classes),
        headcount=headcount,
        silent_answers=prepared.silent_answers,
    )


def _trial(
    prepared: Prepared, default: Scorer, settings: Settings, by_label: bool
) -> tuple[Trial, Indices]:
    """The rows to fit on, and the gold cases with no votes if that is itself evidence."""
    cases, consensus, coverage = prepared.cases, prepared.consensus, prepared.counting.coverage
    heads, gold = default.headcount.of(cases.votes).heads, cases.has_gold
    unasked, silent = np.tile(np.log(consensus.shares), (len(cases), 1)), heads == 0
    if consensus.opinion is not None and prepared.classifier is not None:
        unasked += consensus.opinion.logits(prepared.classifier)
    if telling := speaks(silent[gold], unasked[gold], cases.labels[gold], cases.counts[gold]):
        coverage = coverage.without(silent)
    verdicts = softmax(fading_at(heads, consensus)[:, None] * (consensus.held_out + unasked))
    ranks = standing(default.headcount.strengths, consensus.counts.sum(axis=(1, 2)))
    rng = np.random.default_rng(settings.seed)
    trial = Trial(
        practice=Practice.of(
            cases, verdicts, coverage, default.headcount, ranks, settings.dropout, rng
        ),
        consensus=consensus,
        evidence=Evidence.of(consensus, prepared.regional),
        headcount=default.headcount,
        folds=prepared.counting.folds,
        classifier=prepared.classifier,
        gate=None if prepared.gate is None else sparse.csr_array(prepared.gate),
        size=coverage.size,
        free=free_experts(cases.votes, gold),
        learns_intercept=by_label or coverage.size >= _CASES_PER_INTERCEPT * cases.n_classes,
    )
    return trial, np.flatnonzero(silent & gold & telling)


def _certified_scorer(
    prepared: Prepared, default: Scorer, settings: Settings
) -> tuple[Scorer, float, Floats]:
    """The scorer, its fit's gap, and the (C,) log-odds by which the fit leans off calibration."""
    cases, consensus, memo = prepared.cases, prepared.consensus, prepared.memo
    by_label = settings.fairness is not None and FAIRNESS[settings.fairness].by_label
    if (key := (settings.dropout, settings.seed, by_label)) not in memo:
        memo[key] = _trial(prepared, default, settings, by_label)
    (trial, silent), groups = memo[key], None
    if settings.fairness:
        groups = encode(cases.groups, len(cases))[0][trial.practice.case]
    # Minimax is tuned as its balanced twin: a fold's worst group is too noisy to tune on.
    twin = settings.fairness and settings.fairness.replace("minimax", "balanced")
    if (key, twin) not in memo:
        memo[key, twin] = trial.tuned_precisions(fair_problem(trial.problem, twin, groups))
    result = solve_fairly(trial.ridged(trial.problem, memo[key, twin]), settings.fairness, groups)

    weights, opinion_weights = trial.all_weights(result)
    base = np.outer(trial.pooled.base_factors, np.log(consensus.shares))
    lean = np.zeros(cases.n_classes)
    if by_label:
        # Weighing the labels alike belongs to the decision, and must not move the probabilities.
        logits = trial.logits(result)
        lean = -shift_toward(logits, trial.practice.labels, trial.practice.weights * trial.size)
    scorer = replace(
        default,
        weights=weights[None],
        opinion_weights=None if consensus.opinion is None else opinion_weights,
        intercepts=base + intercepts(result) - lean,
    )
    if silent.size:
        seated, votes, _ = scorer.seat(cases.votes.take(silent), np.arange(len(cases.experts)))
        inputs = (None if a is None else a[silent] for a in (prepared.classifier, trial.gate))
        shift = shift_toward(
            seated.logits(votes, *inputs), cases.labels[silent], cases.counts[silent]
        )
        scorer = replace(scorer, silence=shift)
    return scorer, result.gap, lean
