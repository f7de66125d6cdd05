"""The folds of a cross-validation, and a check that its labels are worth testing on."""

from collections.abc import Iterator

import numpy as np

from ..core import checks
from ..core.checks import Indices
from ..core.groups import encode
from ..model.cases import Cases
from ..model.folds import stratified_folds
from . import baselines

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
