"""The one fit, behind the estimator and the commands.

votes, gold -> records -> evidence -> certified weights -> probabilities -> decision
"""

from dataclasses import dataclass, replace

import numpy as np

from ..core.blas import one_blas_thread
from ..core.checks import Indices
from ..fairness.equal_rates import RuleFit, UnreachableGapError
from .annotators.stale import change_points, may_have_changed, stale_notes, without_stale
from .cases import Cases
from .decision import as_error_costs
from .equalising import bound_notes, equalised
from .model import Model
from .preparation import Prepared, prepare
from .settings import Settings
from .weighing import fit_scorer

_MOST_REFITS = 2


@dataclass(frozen=True, eq=False)
class Fit:
    """The model, what it was made from, and sentences that the user should read."""

    model: Model
    prepared: Prepared
    notes: list[str]
    rule: RuleFit | None = None
    since: Indices | None = None  # each expert's votes count from this place in the order of time


def fit_model(cases: Cases, classes: np.ndarray, settings: Settings) -> Fit:
    """An expert who has changed is judged on their votes since. Each refit may show one more."""
    cases = replace(cases, times=np.argsort(cases.in_time))
    since, fresh = np.zeros(len(cases.experts), np.intp), cases
    for refits in range(_MOST_REFITS + 1):
        fit = weigh(prepare(fresh, classes, settings), settings)
        if refits == _MOST_REFITS or not (points := _change_points(fit)):
            break
        since[list(points)] = list(points.values())
        fresh = without_stale(cases, since)
    notes = fit.notes + stale_notes(cases, fresh, since)
    return bound(replace(fit, notes=notes, since=since), settings)


def _change_points(fit: Fit) -> dict[int, int]:
    model, history = fit.model, fit.model.history
    if history is None or not may_have_changed(history, fit.prepared.consensus.classes):
        return {}
    history = history.take(history.in_time)
    # A flagger's blank is an answer, so their old votes cannot be set aside.
    return {
        expert: history.times[start]
        for expert, start in change_points(model.ballots(history)).items()
        if model.scorer.silent_answers[expert] < 0
    }


def bound(fit: Fit, settings: Settings) -> Fit:
    """The fit, with decisions that keep to ``max_gap`` if there is one."""
    if settings.max_gap is None:
        return fit
    ((model, fitted),) = equalised(fit.model, fit.prepared, settings, [settings.max_gap])
    if fitted.refusal:
        raise UnreachableGapError(fitted.refusal)
    notes = fit.notes + bound_notes(model, fitted, fit.prepared.cases)
    return replace(fit, model=model, notes=notes, rule=fitted)


@one_blas_thread()
def weigh(prepared: Prepared, settings: Settings) -> Fit:
    """Fit the weights on the gold. With none, the records' own weights stand, uncertified."""
    cases, consensus = prepared.cases, prepared.consensus
    scorer, gap, lean = fit_scorer(prepared, settings)
    error_costs = as_error_costs(settings.error_costs, prepared.classes.tolist())
    model = Model(
        classes=prepared.classes.tolist(),
        experts=cases.experts,
        learners=prepared.learners,
        scorer=scorer,
        records=consensus.tables[None] if prepared.regional is None else prepared.regional,
        counts=consensus.counts[:-1],
        overlap=consensus.overlap,
        families=prepared.families,
        error_costs=error_costs * np.exp(lean - lean.mean())[:, None],
        budget=settings.budget,
        gap=gap,
        history=replace(
            cases,
            **dict.fromkeys(["labels", "features", "grams", "groups", "units"]),
            classifier=prepared.classifier,
            membership=prepared.gate,
        ),
    )
    return Fit(model, prepared, _notes(model, settings))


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
