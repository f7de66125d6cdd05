"""Each reviewer's record by group, and the differences in it that are beyond chance.

Only the (reviewer, group, class) triples that hold a vote are counted, so memory follows the votes.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import xlogy

from ..core.checks import Flags, Floats, Indices
from ..core.intervals import Partition
from ..fairness.equal_rates.group_model import Answered
from ..model.cases import rows_of

FALSE_ALARMS = 0.05  # the chance of any mark at all, if no reviewer treats groups differently
ALL_CLASSES = -1


def records(
    ballots: Answered, truth: Indices, groups: Indices, units: Indices | None = None
) -> pd.DataFrame:
    """A row per (expert, group, label) with votes, and one with the label `ALL_CLASSES`.

    ``truth`` is per vote, and negative where unknown. The columns are ``votes``, ``errors``, and
    ``marked``: whether the expert errs more in this group than in the others, beyond chance.
    """
    votes = _scored(ballots, truth, groups, units)
    keys = ["expert", "group", "label"]
    table = _count(votes, keys)
    # Votes on one unit's cases need not be independent, so only an expert's first is tested.
    tested = table if units is None else _count(votes.drop_duplicates(["expert", "unit"]), keys)
    overall = _count(votes.assign(label=ALL_CLASSES), keys)
    table = pd.concat([overall, table]).sort_index()
    return table.assign(marked=table.index.isin(_marked(tested))).reset_index()


def accuracies(
    ballots: Answered,
    truth: Indices,
    n_experts: int,
    units: Indices | None = None,
    weights: Floats | None = None,
) -> list[dict[str, Any]]:
    """Each expert's votes, those with a known truth, and their accuracy on these."""
    case, expert, vote = ballots
    known = truth >= 0
    cast = np.bincount(expert, minlength=n_experts)
    cells = Partition(
        expert[known], n_experts, rows_of(weights, case[known]), rows_of(units, case[known])
    )
    rates = cells.rates((vote == truth)[known].astype(float))
    return [
        {"votes": int(cast[j]), "checked": int(cells.cases[j])} | rates[j].as_fields("accuracy")
        for j in range(n_experts)
    ]


def _scored(
    ballots: Answered, truth: Indices, groups: Indices, units: Indices | None
) -> pd.DataFrame:
    case, expert, vote = ballots
    columns = {"expert": expert, "group": groups[case], "label": truth, "error": vote != truth}
    return pd.DataFrame(columns | {"unit": case if units is None else units[case]})[truth >= 0]


def _count(votes: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return votes.groupby(keys).error.agg(votes="size", errors="sum")


def _marked(table: pd.DataFrame) -> list[Any]:
    """Fisher's one-sided test within each class, and Bennett's bound on their sum.

    Comparing within classes keeps a group's mix of classes from passing for a reviewer's bias.
    """
    from scipy.stats import hypergeom

    if table.empty:
        return []
    whole = table.groupby(["expert", "label"]).transform("sum")
    n, errors, total, all_errors = (c.to_numpy(float) for f in (table, whole) for _, c in f.items())
    expected = n * all_errors / total
    variance = expected * (1 - all_errors / total) * (total - n) / np.maximum(total - 1, 1)
    most = np.minimum(n, all_errors)
    sums = pd.DataFrame(
        {"x": errors - expected, "most": most - expected, "v": variance}, table.index
    )
    sums = sums.groupby(["expert", "group"]).sum()

    def summed(excess: pd.Series) -> Floats:
        # A hypergeometric count is a sum of independent coins, so the bound holds for these.
        x, v = excess.to_numpy().clip(0), sums.v.to_numpy() + 1e-12
        return np.exp(x - xlogy(v + x, 1 + x / v))

    tails, promising = np.ones(n.size), errors - expected > 1.5 * np.sqrt(variance)
    tails[promising] = hypergeom.sf(
        errors[promising] - 1, total[promising], all_errors[promising], n[promising]
    )
    least = np.exp(hypergeom.logpmf(most, total, all_errors, n))
    found = _beyond_chance(np.r_[tails, summed(sums.x)], np.r_[least, summed(sums.most)])
    return [
        *table.index[found[: n.size]],
        *((*key, ALL_CLASSES) for key in sums.index[found[n.size :]]),
    ]


def _beyond_chance(tails: Floats, least: Floats) -> Flags:
    """Bonferroni's rule over the tests that have the votes to pass it (Tarone's correction)."""
    sizes = np.arange(1, least.size + 1)
    able = np.searchsorted(np.sort(least), FALSE_ALARMS / sizes, "right")
    return tails <= FALSE_ALARMS / sizes[able <= sizes][0]
