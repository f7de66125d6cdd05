"""`max_gap`: a fitted model's decisions, under a bound on the gaps in error rates."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ..core.blas import one_blas_thread
from ..core.checks import Flags, Floats, Indices
from ..core.groups import encode
from ..core.softmax import softmax
from ..core.votes import Votes
from ..fairness.equal_rates import FEWEST_CASES, RuleFit, as_bounds
from ..fairness.equal_rates.group_model import ballots_of
from ..fairness.equal_rates.stratified import Scored, StratifiedFit
from .annotators.missingness import NOT_A_FLAGGER
from .cases import Cases
from .learners.group_proxy import bounded_groups
from .model import Model
from .preparation import Prepared
from .settings import Settings


@one_blas_thread()
def equalised(
    model: Model, prepared: Prepared, settings: Settings, max_gaps: Sequence[Any]
) -> list[tuple[Model, RuleFit]]:
    """For each bound, the model with a rule for it, and that rule's fit. See its ``refusal``."""
    cases = prepared.cases
    groups, names = bounded_groups(cases)
    rows = np.flatnonzero(cases.has_gold)
    gold = cases.votes.take(rows)
    (case, expert, vote), answer = gold.triples(), ballots_of(gold)[2]
    # Flaggers see every case, so their votes are never thinned, nor counted as in hand.
    asked = model.silent_answers[expert] == NOT_A_FLAGGER
    ballots = case[asked], expert[asked], answer[asked]
    group_scores = None if prepared.group_scores is None else prepared.group_scores[rows]
    finished = cache(lambda: model.read(cases.take(rows)))
    read = {"classifier": prepared.classifier, "membership": prepared.gate}
    bare = replace(cases, **read, features=None, grams=None).take(rows)
    unasked = model.unasked(bare)

    def score(kept: Flags, held_out: bool) -> Scored:
        cast = ~asked
        cast[asked] = kept
        shape = rows.size, len(cases.experts)
        votes = Votes.from_triples(
            case[cast], expert[cast], vote[cast], shape, n_classes=cases.n_classes, layout="sparse"
        )
        if not held_out:
            new = replace(finished(), votes=votes)
            return model.scored(new, model.class_probabilities(new))
        early = model.early_votes(replace(bare, votes=votes))
        now, before = (
            held_out_probabilities(model, prepared, each, rows) for each in (votes, early)
        )
        own = ballots[0][kept], ballots[1][kept], ballots[2][kept]
        return Scored(now, own, unasked, before, group_scores)

    stratified = StratifiedFit(
        score=score,
        ballots=ballots,
        strengths=model.scorer.regions.strengths,
        labels=cases.labels[rows],
        groups=groups[rows],
        n_groups=len(names) + 1 if settings.use_group else groups.max() + 1,
        weights=cases.counts[rows],
        folds=prepared.folds[rows],
        error_costs=model.error_costs,
        use_group=settings.use_group,
        seed=settings.seed,
    )
    found = stratified.fit([as_bounds(max_gap, model.classes) for max_gap in max_gaps])
    return [(replace(model, rule=rule, groups=names), fitted) for rule, fitted in found]


def held_out_probabilities(model: Model, prepared: Prepared, votes: Votes, rows: Indices) -> Floats:
    responses = model.responses(Cases(votes=votes, experts=model.experts))
    return softmax(prepared.held_out_logits(model.scorer, responses, rows))


def bound_notes(model: Model, fitted: RuleFit, cases: Cases) -> list[str]:
    """Sentences on where the bound is not promised."""
    assert model.rule is not None
    notes, levels = [], model.rule.levels
    codes, names = encode(cases.groups, len(cases))
    cells = (cases.labels * len(names) + codes)[cases.has_gold]
    sizes = np.bincount(cells, minlength=cases.n_classes * len(names)).reshape(-1, len(names))
    if len(few := np.argwhere((sizes < FEWEST_CASES) & (fitted.bounds < 1)[:, None])):
        notes.append(
            f"{len(few)} rate(s), such as one of {model.classes[few[0, 0]]!r}, have under "
            f"{FEWEST_CASES} cases in their group, and are not bounded."
        )
    if counts := sorted({level.least.votes for level in levels if not level.met}):
        notes.append(
            f"For some cases with {' or '.join(map(str, counts))} vote(s) in hand, only useless "
            "decisions meet max_gap. They are decided without it, and predict counts them."
        )
    return notes
