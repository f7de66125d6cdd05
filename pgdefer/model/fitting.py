"""The one fit, behind the estimator and the commands.

votes, gold -> confusion matrices -> evidence -> certified weights -> probabilities -> decision
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.blas import one_blas_thread
from ..core.checks import Indices
from ..fairness.equal_rates import RuleFit
from .annotators.stale import (
    as_strangers,
    changes_among,
    stale_notes,
    without_stale,
)
from .cases import Cases
from .decision import as_error_costs
from .model import Model
from .preparation import Prepared, prepare
from .settings import Settings
from .weighing import fit_scorer

_MOST_REFITS = 2
_BLOCKS_NAMED = 5


@dataclass(frozen=True, eq=False)
class Fit:
    """The model, what it was made from, and sentences that the user should read."""

    model: Model
    prepared: Prepared
    notes: list[str]
    rule: RuleFit | None = None
    since: Indices | None = None  # each expert's votes count from this place in the order of time


def fit_model(cases: Cases, classes: np.ndarray, settings: Settings) -> Fit:
    """All but the rule for ``max_gap``, which needs replays: see `operations.equalising.bound`."""
    fit = weigh(prepare(cases, classes, settings), settings)
    if cases.times is not None:
        fit = _since_changes(fit, cases, settings)
    return fit


def _since_changes(fit: Fit, cases: Cases, settings: Settings) -> Fit:
    """The fit, with each expert judged on their votes since they last changed."""
    since, fresh, times = np.zeros(len(cases.experts), np.intp), cases, np.sort(cases.times)
    for _ in range(_MOST_REFITS):  # One change may hide another, or be gradual.
        model, history = fit.model, fit.model.history
        assert history is not None
        history = history.take(history.in_time)
        # A flagger's blank is an answer, so their old votes cannot be set aside.
        starts = {
            expert: history.times[start]
            for expert, start, *_ in changes_among(model.observations(history))
            if expert >= 0 and model.silent_answers[expert] < 0
        }
        if not starts:
            break
        since[list(starts)] = np.searchsorted(times, list(starts.values()))
        fresh = without_stale(cases, since)
        fit = weigh(prepare(fresh, fit.prepared.classes, settings), settings)
        assert fit.model.history is not None
        whole = as_strangers(cases, since).take(np.flatnonzero(cases.counts))
        history = replace(fit.model.history, votes=whole.votes, experts=whole.experts)
        fit = replace(fit, model=replace(fit.model, history=history))
    return replace(fit, notes=fit.notes + stale_notes(cases, fresh, since), since=since)


@one_blas_thread()
def weigh(prepared: Prepared, settings: Settings) -> Fit:
    """Fit the weights on the sampled gold. With none, the default weights stand, uncertified."""
    cases, annotators = prepared.cases, prepared.consensus.annotators
    scorer, gap, lean = fit_scorer(prepared, settings)
    error_costs = as_error_costs(settings.error_costs, prepared.classes.tolist())
    model = Model(
        classes=prepared.classes.tolist(),
        experts=cases.experts,
        learners=prepared.learners,
        scorer=scorer,
        confusion=annotators.confusion,
        tables=prepared.pooling.regional,
        n_votes=annotators.confusion.seen.sum(axis=1),
        is_soft=cases.is_soft,
        dependence=annotators.dependence,
        silent_answers=prepared.silent_answers,
        error_costs=error_costs * np.exp(lean - lean.mean())[:, None],
        budget=settings.budget,
        gap=gap,
        history=replace(
            cases,
            labels=None,
            features=None,
            grams=None,
            groups=None,
            units=None,
            classifier=prepared.classifier,
            membership=prepared.gate,
        ),
    )
    return Fit(model, prepared, _notes(model, prepared, settings))


def _notes(model: Model, prepared: Prepared, settings: Settings) -> list[str]:
    scorer, notes = model.scorer, list(filter(None, [prepared.selection.assumed]))
    if flaggers := [model.experts[j] for j in np.flatnonzero(model.silent_answers >= 0)]:
        notes.append(
            f"{len(flaggers)} expert(s), such as {flaggers[0]!r}, give one answer or none. They "
            "are taken to see every case of a table that has their column: there their blanks "
            "count as evidence. They are never asked."
        )
    blocks = sorted(model.dependence.members, key=len, reverse=True)
    if named := [", ".join(repr(model.experts[j]) for j in own) for own in blocks[:_BLOCKS_NAMED]]:
        more = f"; and {len(blocks) - len(named)} more block(s)" * (len(blocks) > len(named))
        notes.append(
            f"Some experts err together, so the votes within each block count for less: "
            f"{'; '.join(named)}{more}."
        )
    voted = np.bincount(prepared.cases.responses.expert, minlength=len(model.experts) + 1) > 0
    if lone := [model.experts[j] for j in np.flatnonzero(voted & ~prepared.is_checked)]:
        notes.append(
            f"{len(lone)} expert(s), such as {lone[0]!r}, share no case with gold or with another "
            "vote. Nothing checks them, so they are weighed as a newcomer is."
        )
    if scorer.classifier and (scorer.classifier.order != np.arange(len(model.classes))).any():
        notes.append(
            "The classifier's probabilities speak of other classes than their order says, and are "
            "read accordingly."
        )
    if settings.costs is not None and model.experts and not scorer.weights[..., :-1].any():
        notes.append("The costs take every expert's weight to zero, so their votes are ignored.")
    return notes
