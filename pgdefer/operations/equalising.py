"""`max_gap`: a fitted model's decisions, under a bound on the gaps in error rates.

`predict` is not told how its cases were routed. So one rule is fitted on replays of `route` over
the whole range of its limits, and must keep the bound on each.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ..core.blas import one_blas_thread
from ..core.checks import Flags, Indices
from ..core.groups import encode
from ..core.progress import tick
from ..core.softmax import softmax
from ..fairness.equal_rates import FEWEST_CASES, RuleFit, UnreachableGapError, as_bounds
from ..fairness.equal_rates.replays import Replay, Training
from ..fairness.equal_rates.stratified import Scored, Strata, ranks
from ..model.cases import Cases, keeping
from ..model.fitting import Fit
from ..model.learners.group_proxy import bounded_groups
from ..model.model import Model
from ..model.routing import Limits
from ..model.settings import Settings
from .replay import Deployment, is_flagger, replay

_MOST_CASES, _MOST_CELLS = 20_000, 10**6  # in a routed replay; cells are cases x rates
_QUESTIONS = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 8, 16)  # per case
_PRICES = (0.005, 0.02, 0.05, 0.09, 0.14, 0.2, 0.28)  # in errors
_ROUNDS = 4


def bound(fit: Fit, settings: Settings) -> Fit:
    """The fit, with decisions that keep to ``max_gap`` if there is one."""
    if settings.max_gap is None:
        return fit
    ((model, fitted),) = equalised(fit, settings, [settings.max_gap])
    if fitted.refusal:
        raise UnreachableGapError(fitted.refusal)
    return replace(fit, model=model, notes=fit.notes + _notes(fit, fitted), rule=fitted)


@one_blas_thread()
def equalised(
    fit: Fit, settings: Settings, max_gaps: Sequence[Any], routed: bool = True
) -> list[tuple[Model, RuleFit]]:
    """For each bound, the model with a rule for it, and that rule's fit. See its ``refusal``.

    If not ``routed``, the rules are only for cases that have all their votes.
    """
    model, prepared, cases = fit.model, fit.prepared, fit.prepared.cases
    gold, strengths = np.flatnonzero(prepared.sample.gold), model.scorer.regions.strengths
    groups, names = bounded_groups(cases, prepared.sample.gold > 0)
    weights = prepared.sample.gold[gold]
    outputs = {"classifier": prepared.classifier, "membership": prepared.gate}
    read = replace(cases, **outputs, group_scores=prepared.group_scores, features=None, grams=None)
    read, finished = read.take(gold), cache(lambda: model.read(cases.take(gold)))
    training = Training(
        votes=model.answered(read),
        strengths=strengths,
        labels=read.labels,
        groups=groups[gold],
        n_groups=len(names) + 1 if settings.use_group else groups.max() + 1,
        weights=weights * (weights.sum() / (weights @ weights)),
        folds=prepared.folds[gold],
        error_costs=model.error_costs,
        use_group=settings.use_group,
    )

    def scored(rows: Indices, heard: Cases) -> Replay:
        def final() -> Scored:
            new = replace(finished().take(rows), votes=heard.votes)
            return model.scored(new, model.class_probabilities(new), strengths)

        tick()
        logits = prepared.held_out_logits(model.scorer, model.responses(heard), gold[rows])
        return Replay(rows, model.scored(heard, softmax(logits), strengths), final)

    replays, rng = [scored(np.arange(gold.size), read)], np.random.default_rng(settings.seed)
    most = min(_MOST_CASES, _MOST_CELLS // (cases.n_classes * training.n_groups))
    some = read.take(rows := np.sort(rng.permutation(gold.size)[:most]))
    for each in _deployments(model, some, training.strata, rng) if routed else ():
        replays.append(scored(rows, replay(model, some, **vars(each))))
    found = training.fit(replays, [as_bounds(max_gap, model.classes) for max_gap in max_gaps])
    return [(replace(model, rule=rule, groups=names), fitted) for rule, fitted in found]


def _deployments(
    model: Model, cases: Cases, strata: Strata, rng: np.random.Generator
) -> Iterator[Deployment]:
    """Each limit over its range, and rosters and prices that change who is asked."""
    (case, expert, _), n = cases.votes.triples(), len(cases)
    askable = np.flatnonzero(~is_flagger(model, cases))
    strengths, biases, n_votes = strata.strengths, strata.biases, np.isin(expert, askable).sum()
    if not n_votes:
        return

    def among(kept: Flags, **limits: Any) -> Deployment:
        return Deployment(Limits(**limits), available=keeping(cases, kept).votes)

    counts = [count for count in _QUESTIONS if count * n < n_votes]
    yield from (Deployment(Limits(total=round(count * n))) for count in (0, *counts))
    stake = np.ptp(model.error_costs, axis=1).mean()
    yield from (Deployment(Limits(price=stake * price, rounds=_ROUNDS)) for price in _PRICES)
    for count in {1, 2, 4}.intersection(counts):
        yield Deployment(Limits(budget=count))
        yield among(ranks(case, rng.random(case.size)) < count, budget=count)
    for order in biases, biases.max() - biases:
        yield among(ranks(case, order[expert]) < 2, total=2 * n)
    for total in (count * n for count in {0.5, 1, 2}.intersection(counts)):
        capacity = np.full(len(cases.experts), np.ceil(total / askable.size))
        yield Deployment(Limits(total=round(total)), capacity)
    # The stronger an expert is, the dearer, so that the weak are asked first.
    costs = np.geomspace(0.1, 6, len(cases.experts))[strengths[:-1].argsort().argsort()]
    for price in _PRICES[1::2]:
        yield Deployment(Limits(price=stake * price, rounds=_ROUNDS), costs=costs)
    # Six teams, each of like bias and strength, on duty alone.
    for third in np.array_split(askable[biases[askable].argsort()], 3):
        for team in np.array_split(third[strengths[third].argsort()], 2):
            for total in (n // 2, n) if team.size else ():
                yield among(np.isin(expert, team), total=total, budget=1)


def _notes(fit: Fit, fitted: RuleFit) -> list[str]:
    """Sentences on where the bound is not promised."""
    notes, cases = [], fit.prepared.cases
    codes, names = encode(cases.groups, len(cases))
    cells = (cases.labels * len(names) + codes)[fit.prepared.sample.gold > 0]
    sizes = np.bincount(cells, minlength=cases.n_classes * len(names)).reshape(-1, len(names))
    if len(few := np.argwhere((sizes < FEWEST_CASES) & (fitted.bounds < 1)[:, None])):
        notes.append(
            f"{len(few)} rate(s), such as one of {fit.model.classes[few[0, 0]]!r}, have under "
            f"{FEWEST_CASES} cases in their group, and are not bounded."
        )
    if missed := np.count_nonzero(~fitted.kept):
        notes.append(
            f"For some cases max_gap cannot be kept: it failed under {missed} of the "
            f"{fitted.kept.size} ways of routing that were replayed, and route refuses those."
        )
    return notes
