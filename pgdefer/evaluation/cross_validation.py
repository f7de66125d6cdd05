"""Cross-validated error rates of the model and the baselines, overall and by group."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Indices
from ..fairness.groups import encode
from ..fairness.minimax import FAIRNESS
from ..learning.cases import Cases
from ..learning.decision import as_error_costs, cheapest
from ..learning.fitting import Settings, prepare, weigh
from ..learning.folds import stratified_folds
from . import baselines
from .scoreboard import Scoreboard

RANDOM_COMMITTEE = 3
_LOOKS_COPIED = 0.995


def splits(
    cases: Cases, n_folds: int, n_repeats: int, seed: int
) -> Iterator[tuple[Indices, Indices]]:
    """(training rows, test rows), stratified by label and group. Copies share a fold.

    If there is any gold, only cases that have it are tested, and the rest train every fold that
    tests no copy of them.
    """
    n_folds = checks.as_count(n_folds, "folds", 2)
    checks.check_limit(n_folds * checks.as_count(n_repeats, "repeats", 1), 10_000, "folds in all")
    n, units = len(cases), np.arange(len(cases)) if cases.units is None else cases.units
    counted = cases.counts > 0
    tested = counted & cases.has_gold if (counted & cases.has_gold).any() else counted
    if (n_units := np.unique(units[tested]).size) < n_folds:
        raise ValueError(
            f"{n_folds} folds need {n_folds} cases to test that are not copies of each other, "
            f"and there are {n_units}"
        )
    groups = np.zeros(n, int) if cases.groups is None else encode(cases.groups, n)[0]
    strata, rows = cases.labels * (groups.max() + 1) + groups, np.flatnonzero(tested)
    rng = np.random.default_rng(checks.as_count(seed, "seed"))
    for _ in range(n_repeats):
        folds = stratified_folds(strata[rows], n_folds, rng, units[rows])
        for test in (rows[folds == fold] for fold in range(n_folds)):
            yield np.flatnonzero(~np.isin(units, units[test])), test


def evaluate(
    cases: Cases,
    classes: np.ndarray,
    settings: Settings,
    n_folds: int = 5,
    n_repeats: int = 1,
    on_fold: Callable[[], Any] = lambda: None,
) -> dict[str, Any]:
    """``{"methods": {name: summary}}``. Test folds reach no fitting or tuning."""
    error_costs = as_error_costs(settings.error_costs, classes.tolist())
    board = Scoreboard(cases, None if settings.error_costs is None else error_costs)
    rng, variants = np.random.default_rng(settings.seed), {"pgdefer": settings}
    if len(board.groups) > 1 and cases.has_gold.any():
        variants |= {f"pgdefer {name}": replace(settings, fairness=name) for name in FAIRNESS}
    for training_rows, rows in splits(cases, n_folds, n_repeats, settings.seed):
        training, test = cases.take(training_rows), cases.take(rows)
        prepared = prepare(training, classes, settings)
        read = prepared.learners.read(test, classes)
        for name, variant in variants.items():
            if settings.joint and variant.fairness != settings.fairness:
                decisions = weigh(prepare(training, classes, variant), variant).model.decide(test)
            else:
                decisions = weigh(prepared, variant).model.decide(read)
            board.add(name, rows, decisions[0])
        if read.classifier is not None:
            board.add("classifier", rows, cheapest(read.classifier, error_costs))
        board.add("majority", rows, baselines.majority(test.votes))
        board.add("best expert", rows, baselines.best_expert(training, test.votes))
        random = baselines.random_committee(test.votes, RANDOM_COMMITTEE, rng)
        board.add("random committee", rows, random)
        on_fold()
    return {"methods": {name: board.summary(name, n_repeats) for name in board.methods}}


def copied_labels(cases: Cases) -> list[str]:
    """Sentences, if the labels look made from the votes."""
    notes, why = [], "If they were copied from there, the scores mean nothing."
    tallies, n_gold = baselines.tallies(cases.votes), int(cases.has_gold.sum())
    decided = cases.has_gold & (np.sum(tallies == tallies.max(axis=1)[:, None], axis=1) == 1)
    agree = (tallies.argmax(axis=1) == cases.labels)[decided]
    if agree.size >= 20 and agree.mean() >= _LOOKS_COPIED:
        notes.append(
            f"The labels match the majority vote on {agree.mean():.1%} of the cases "
            f"that have one. {why}"
        )
    right, seen = baselines.right_and_seen(cases)
    for j in np.flatnonzero((seen >= max(20, n_gold / 2)) & (right >= _LOOKS_COPIED * seen))[:3]:
        notes.append(
            f"The labels match {right[j] / seen[j]:.1%} of the votes of {cases.experts[j]!r}. {why}"
        )
    return notes
