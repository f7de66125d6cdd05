"""A table of the experts: their weights, and their records with counts and intervals."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, sums_by
from ..core.groups import encode
from ..core.intervals import wilson
from .annotators.missingness import NOT_A_FLAGGER
from .fitting import Fit

# Past this many classes or groups, their columns are left out.
MOST_COLUMNS = 100


def expert_table(fit: Fit) -> pd.DataFrame:
    """docs/estimator.md describes the columns. Counts are of cases, whatever their weights.

    Only gold that stands for all the cases is counted, and rates allow for its chances.
    """
    model, cases, gate = fit.model, fit.prepared.cases, fit.prepared.gate
    m, n_classes = len(model.experts), len(model.classes)
    masses = np.ones(1) if gate is None else np.asarray(gate.mean(axis=0)).ravel()
    scorer, annotators = model.scorer, fit.prepared.consensus.annotators
    shares, confusion = annotators.shares, annotators.confusion
    said, right, spans = (np.empty((m, n_classes)) for _ in range(3))
    for part, chances in confusion.by_parts(confusion.chances, np.arange(m)):
        said[part], right[part] = chances @ shares, np.einsum("jcc->jc", chances)
        spans[part] = np.ptp(scorer.evidence[np.arange(m)[part]], axis=2)
    by_answer = (masses @ scorer.lone_weights()[0])[:-1, None] * spans
    table: dict[str, Any] = {"weight": (said * by_answer).sum(axis=1)}
    if n_classes == 2:
        table["weight_no"], table["weight_yes"] = by_answer.T
        table["flipped"] = right.sum(axis=1) < 1 - 1e-9

    case, expert, vote = cases.votes.triples()
    silent = model.silent_answers
    cast = (silent[expert] == NOT_A_FLAGGER) | (vote != silent[expert])
    table["votes"] = np.bincount(expert[cast], minlength=m)
    selection = fit.prepared.selection
    weights = selection.weights(cases.has_gold) * selection.is_fair
    gold = weights[case] > 0
    case, expert, vote, label = case[gold], expert[gold], vote[gold], cases.labels[case[gold]]
    wrong = np.abs(vote - label) if n_classes == 2 else 1.0 * (vote != label)

    def summed(values: Any, kind: Any = 0, n_kinds: int = 1) -> Floats:
        """(kinds, experts)."""
        return sums_by(kind * m + expert, values * np.ones(case.size), n_kinds * m).reshape(
            n_kinds, m
        )

    def rates(kind: Any, n_kinds: int) -> tuple[Floats, Floats, Floats]:
        """Errors, votes and the rate of errors."""
        errors, seen, missed, mass = (
            summed(each, kind, n_kinds) for each in (wrong, 1, weights[case] * wrong, weights[case])
        )
        return errors, seen.astype(int), missed / np.where(mass > 0, mass, np.nan)

    [errors], [seen], [rate] = rates(0, 1)
    table |= {"gold_votes": seen, "errors": errors, "error_rate": rate}
    [worth] = summed(weights[case]) ** 2 / np.maximum(summed(weights[case] ** 2), 1e-300)
    interval = wilson(rate, np.maximum(worth, 1))
    table["error_low"], table["error_high"] = interval.low, interval.high
    table["estimated_error"] = np.where(fit.prepared.is_checked[:-1], 1 - right @ shares, np.nan)
    table["block"] = pd.array(model.dependence.blocks[:-1], "Int64")
    table["block"][model.dependence.blocks[:-1] < 0] = pd.NA
    if n_classes <= MOST_COLUMNS:
        errors, seen, rate = rates(label, n_classes)
        if n_classes == 2:
            table["false_positive_rate"], table["false_negative_rate"] = rate
        for c, name in enumerate(model.classes):
            table[f"gold_votes[class {name}]"], table[f"errors[class {name}]"] = seen[c], errors[c]
    if cases.groups is not None:
        codes, names = encode(cases.groups, len(cases))
        if len(names) <= MOST_COLUMNS:
            by_group = rates(codes[case], len(names))[2]
            table |= {f"error_rate[{name}]": by_group[g] for g, name in enumerate(names)}
    return pd.DataFrame(table, pd.Index(model.experts, name="expert", tupleize_cols=False))
