"""Cross-validated error rates of the model and the baselines, overall and by group."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..committees.pooling import records
from ..core import checks
from ..core.checks import Indices
from ..core.problem import Problem
from ..fairness.groups import encode
from ..fairness.minimax import FAIRNESS
from ..learning.builtin import prepare
from ..learning.model import Cases
from ..learning.tuning import stratified_folds
from ..learning.weighing import Policy
from . import baselines

RANDOM_COMMITTEE = 3
_BUDGETS = (1, 2, 3, 5, 8, 15)
_LOOKS_COPIED = 0.995


def splits(
    cases: Cases, n_folds: int, n_repeats: int, seed: int
) -> Iterator[tuple[Indices, Indices]]:
    """(training rows, test rows), stratified by label and group."""
    n_folds, n_repeats = (
        checks.as_count(n_folds, "folds", 2),
        checks.as_count(n_repeats, "repeats", 1),
    )
    checks.check_limit(n_folds * n_repeats, 10_000, "folds in all")
    if len(cases) < n_folds or np.bincount(cases.labels, minlength=2).min() < 2:
        raise ValueError(f"{n_folds} folds need at least {n_folds} cases, and two of each class")
    groups = (
        np.zeros(len(cases), int) if cases.groups is None else encode(cases.groups, len(cases))[0]
    )
    rng = np.random.default_rng(checks.as_count(seed, "seed"))
    for _ in range(n_repeats):
        folds = stratified_folds(cases.labels * (groups.max() + 1) + groups, n_folds, rng)
        for fold in range(n_folds):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


class Scoreboard:
    """Confusion counts by method, test fold and group."""

    def __init__(self, cases: Cases) -> None:
        self._codes: Indices
        self._labels, n = cases.labels, len(cases)
        self._codes, self.groups = (
            (np.zeros(n, int), []) if cases.groups is None else encode(cases.groups, n)
        )
        self._counts: dict[Any, list[np.ndarray]] = defaultdict(list)

    def add(self, method: Any, rows: Indices, decisions: np.ndarray) -> None:
        cells = 4 * self._codes[rows] + 2 * self._labels[rows] + decisions
        self._counts[method].append(
            np.bincount(cells, minlength=4 * max(len(self.groups), 1)).reshape(-1, 4)
        )

    @property
    def methods(self) -> list[Any]:
        return list(self._counts)

    def summary(self, method: Any, n_repeats: int = 1) -> dict[str, Any]:
        """Rates pooled over the folds, their spread between folds, and mean counts per repeat."""
        counts = np.array(self._counts[method])
        by_group = {
            str(name): _rates(counts[:, g], n_repeats) for g, name in enumerate(self.groups)
        }
        return _rates(counts.sum(axis=1), n_repeats) | {"groups": by_group}


def _rates(counts: np.ndarray, n_repeats: int) -> dict[str, Any]:
    true_no, false_yes, false_no, true_yes = counts.T
    summary: dict[str, Any] = {
        "cases": round(counts.sum() / n_repeats),
        "false_positives": float(false_yes.sum() / n_repeats),
        "false_negatives": float(false_no.sum() / n_repeats),
    }
    for name, part, whole in [
        ("accuracy", true_no + true_yes, counts.sum(axis=1)),
        ("false_positive_rate", false_yes, true_no + false_yes),
        ("false_negative_rate", false_no, false_no + true_yes),
    ]:
        by_fold = part[whole > 0] / whole[whole > 0]
        summary[name] = float(part.sum() / whole.sum()) if by_fold.size else None
        summary[f"{name}_sd"] = float(by_fold.std(ddof=1)) if by_fold.size > 1 else None
    return summary


def evaluate(
    cases: Cases,
    policy: Policy,
    n_folds: int = 5,
    n_repeats: int = 1,
    seed: int = 0,
    on_fold: Callable[[], Any] = lambda: None,
    **learner_options: Any,
) -> dict[str, Any]:
    """``{"methods": {name: summary}, "budgets": [...]}``. Test folds reach no fitting or tuning."""
    board, rng = Scoreboard(cases), np.random.default_rng(seed)
    variants = {"pgdefer": policy}
    if len(board.groups) > 1:
        variants |= {f"pgdefer {name}": replace(policy, fairness=name) for name in FAIRNESS}
    most = cases.votes.most_per_case
    budgets = [budget for budget in _BUDGETS if budget < most] + [most]
    for training_rows, rows in splits(cases, n_folds, n_repeats, seed):
        training, test = cases.take(training_rows), cases.take(rows)
        prepared = prepare(training, seed=seed, **learner_options)
        own, membership = prepared.learners.apply(test)
        for name, variant in (
            variants | {size: replace(policy, budget=size) for size in budgets}
        ).items():
            board.add(
                name, rows, prepared.weigh(variant).probabilities(test.votes, own, membership) > 0.5
            )
        if own is not None:
            board.add("classifier", rows, own > 0.5)
        board.add("majority", rows, baselines.majority(test.votes))
        board.add(
            "best expert", rows, baselines.best_expert(training.votes, training.labels, test.votes)
        )
        board.add(
            "random committee", rows, baselines.random_committee(test.votes, RANDOM_COMMITTEE, rng)
        )
        for size in budgets:
            board.add(("random", size), rows, baselines.random_committee(test.votes, size, rng))
        on_fold()
    methods = {
        name: board.summary(name, n_repeats) for name in board.methods if isinstance(name, str)
    }
    curve = [
        {
            "budget": size,
            "experts_asked": float(np.minimum(cases.votes.per_case, size).mean()),
            "pgdefer": board.summary(size)["accuracy"],
            "random committee": board.summary(("random", size))["accuracy"],
        }
        for size in budgets
    ]
    return {"methods": methods, "budgets": curve}


def copied_labels(cases: Cases) -> list[str]:
    """Sentences, if the labels look made from the votes."""
    if not cases.experts:
        return []
    notes, why = [], "If they were copied from there, the scores mean nothing."
    margins = baselines.margins(cases.votes)
    agree = ((margins > 0) == cases.labels)[np.abs(margins) > 1e-9]
    if agree.size >= 20 and agree.mean() >= _LOOKS_COPIED:
        notes.append(
            f"The labels match the majority vote on {agree.mean():.1%} of the cases "
            f"that have one. {why}"
        )
    right, seen = (
        counts.sum(axis=(0, 1)) for counts in records(Problem(cases.votes, cases.labels))
    )
    for j in np.flatnonzero((seen >= max(20, len(cases) / 2)) & (right >= _LOOKS_COPIED * seen))[
        :3
    ]:
        notes.append(
            f"The labels match {right[j] / seen[j]:.1%} of the votes of {cases.experts[j]!r}. {why}"
        )
    return notes
