"""A model and its promise from one table, by keeping part of the sampled gold from the fit."""

from dataclasses import replace

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices
from ..model.annotators.drift import CLASSES
from ..model.annotators.selection import Selection
from ..model.annotators.stale import as_strangers, changes_among, without_stale
from ..model.cases import Cases
from ..model.fitting import fit_model
from ..model.model import Model
from ..model.policy import Policy
from ..model.settings import Settings
from .equalising import bound
from .gold import sample_weights
from .promising import Promise, promise


def fit_and_promise(
    cases: Cases,
    classes: np.ndarray,
    settings: Settings,
    terms: Policy,
    share: float,
) -> tuple[Promise, list[str]]:
    """The promise, and notes. The fit sees nothing of a unit that is held out."""
    share = checks.as_number(share, "the share that is held out", 0.05, 0.95)
    if cases.times is not None:
        cases = replace(cases, times=np.argsort(cases.in_time))
    units = np.arange(len(cases)) if cases.units is None else cases.units
    weights, notes = sample_weights(cases)
    # Not stratified by class, as the test needs cases that are drawn independently.
    drawn = np.random.default_rng(settings.seed).permutation(np.unique(units[weights > 0]))
    held = np.isin(units, drawn[: max(int(share * drawn.size), 1)])
    if held.all():
        raise ValueError("the cases are all copies of one, so none is left to fit on")
    # Given that a case was left for the fit, this was its chance of being checked.
    training, chance = cases.take(np.flatnonzero(~held)), Selection.of(cases).chance[~held]
    training = replace(training, gold_chance=chance * (1 - share) / (1 - share * chance))
    fit = bound(fit_model(training, classes, settings), settings)
    notes += fit.notes

    if fit.since is None:
        return promise(fit.model, cases, held * weights, terms), notes
    since = np.where(fit.since > 0, np.sort(training.times)[fit.since], 0)
    weights = held * weights * _toward_latest_classes(fit.model, as_strangers(cases, since), notes)
    terms = _without_untested(terms, cases, weights, since, notes)
    return promise(fit.model, without_stale(cases, since), weights, terms), notes


def _toward_latest_classes(model: Model, cases: Cases, notes: list[str]) -> Floats:
    """(n,) factors under which gold from before a shift in the classes has the mix since."""
    for change in changes_among(model.observations(cases.take(cases.in_time))):
        if change.subject == CLASSES:
            notes.append(
                "The classes have shifted, so earlier gold is weighted to their latest mix."
            )
            before = (cases.times < change.start) & (cases.labels == change.kind)
            return np.exp(change.tilt * before)
    return np.ones(len(cases))


def _without_untested(
    terms: Policy, cases: Cases, weights: Floats, since: Indices, notes: list[str]
) -> Policy:
    """A policy may not ask one whom the replay could seldom ask, as it was then not tested."""
    untested = [
        cases.experts[j]
        for j in np.flatnonzero(since)
        if weights @ (cases.times >= since[j]) < weights.sum() / 2
    ]
    if not untested:
        return terms
    notes.append(
        f"The policy does not ask {', '.join(map(repr, untested))}, as most of the gold is from "
        "before they changed. To bring them back, promise again from later cases alone."
    )
    return replace(terms, costs=terms.costs | dict.fromkeys(untested))
