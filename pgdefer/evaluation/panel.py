"""What an evaluation says of the reviewers themselves, which needs no model."""

import numpy as np

from ..core.checks import Floats, Indices
from ..core.votes import Votes
from ..fairness.equal_rates.group_model import ballots_of
from ..model.cases import NO_GOLD, Cases
from . import agreement, reviewers
from .findings import Findings

_LISTED_GROUPS = 20  # the largest; a mark may be on any


def describe_votes(
    cases: Cases,
    names: list[str],
    groups: Indices | None,
    group_names: list[str],
    sampled: Floats | None,
) -> Findings:
    """Agreement, and each reviewer's record against the gold, or else against the other voters.

    ``sampled`` holds the weights under which the gold stands for all cases, if there are any.
    """
    case, expert, vote = ballots_of(cases.votes)
    counted = cases.counts[case] > 0
    ballots = case[counted], expert[counted], vote[counted]
    counts = Votes.from_triples(*ballots, cases.votes.shape, n_classes=cases.n_classes).sums()
    alpha = agreement.krippendorff_alpha(counts, cases.units).as_fields("alpha")
    if sampled is None:
        truth = agreement.others_verdict(ballots, counts)
    else:
        truth = np.where(sampled > 0, cases.labels, NO_GOLD)[ballots[0]]
    listed = reviewers.accuracies(ballots, truth, len(cases.experts), cases.units, sampled)
    listed = [
        {"name": str(name), **record, "groups": {}, "marked": []}
        for name, record in zip(cases.experts, listed, strict=True)
    ]
    if groups is not None and len(group_names) > 1:
        table = reviewers.records(ballots, truth, groups, cases.units)
        largest = np.argsort(-np.bincount(groups), kind="stable")[:_LISTED_GROUPS]
        for row in table[
            (table.label == reviewers.ALL_CLASSES) & table.group.isin(largest)
        ].itertuples():
            listed[row.expert]["groups"][group_names[row.group]] = {
                "votes": row.votes,
                "errors": row.errors,
            }
        elsewhere = (
            table.groupby(["expert", "label"])[["votes", "errors"]].transform("sum")
            - table[["votes", "errors"]]
        )
        table["elsewhere"] = elsewhere.errors / elsewhere.votes.clip(lower=1)
        marked = table[table.marked].sort_values("label", ascending=False)
        # A mark over all classes says nothing new beside one on a single class.
        for row in marked[
            (marked.label >= 0) | ~marked.duplicated(["expert", "group"])
        ].itertuples():
            listed[row.expert]["marked"].append(
                {
                    "group": group_names[row.group],
                    "label": None if row.label < 0 else names[row.label],
                    "votes": row.votes,
                    "errors": row.errors,
                    "elsewhere": row.elsewhere,
                }
            )
    return {
        "agreement": alpha | {"cases": int(np.count_nonzero(counts.sum(axis=1) > 1))},
        "reviewers": [record for record in listed if record["votes"]],
    }
