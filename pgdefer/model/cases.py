"""The cases that a model is fitted on or applied to, from whichever front they come."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.checks import Flags, Floats, Indices
from ..core.votes import Votes
from .folds import linked
from .responses import Responses, gives_probabilities
from .text import hashed_grams, tidy

NO_GOLD = -1


@dataclass(frozen=True, eq=False, kw_only=True)
class Cases:
    """Whatever is absent is None.

    Attributes
    ----------
    votes, experts : the votes, and a name for each of their columns
    probabilities : past two classes, (n, C) for each expert who answers with them, NaN elsewhere
    labels : (n,) classes, or `NO_GOLD`
    gold_chance : (n,) the chance of having been checked, NaN for found gold
    classifier : (n, C) probabilities that came with the cases
    membership : (n, regions) from a gate, once a model has read the cases
    group_scores : (n, groups) what the features say of the group, likewise
    features, grams : what a classifier or gate reads: a table, and the counts from a text
    groups : (n,) the protected attribute
    weights : (n,) sample weights
    units : (n,) numbers that are equal for cases that must share a fold
    times : (n,) numbers or dates, if it is known in which order the cases came
    """

    votes: Votes
    experts: list[Any]
    probabilities: dict[Any, Floats] | None = None
    labels: Any = None
    gold_chance: Floats | None = None
    classifier: Floats | None = None
    membership: Any = None
    group_scores: Floats | None = None
    features: Any = None
    grams: Any = None
    groups: Any = None
    weights: Floats | None = None
    units: Indices | None = None
    times: Any = None

    @classmethod
    def of(cls, table: Any) -> "Cases":
        """From a `tables.Table`."""
        text = None if table.text is None else tidy(table.text)
        units = None
        if table.labels is not None:
            units = linked(len(table.ids), named=[table.ids, table.units], texts=[text])
        return cls(
            votes=table.votes,
            experts=table.experts,
            probabilities=table.probabilities,
            labels=table.labels,
            gold_chance=table.gold_chance,
            classifier=table.classifier,
            features=table.features,
            grams=None if text is None else hashed_grams(text),
            groups=table.groups,
            weights=table.weights,
            units=units,
            times=table.times,
        )

    def __len__(self) -> int:
        return len(self.votes)

    @property
    def n_classes(self) -> int:
        return self.votes.n_classes

    @property
    def has_gold(self) -> Flags:
        return self.labels != NO_GOLD

    @property
    def has_features(self) -> bool:
        return self.grams is not None or self.features is not None

    @property
    def counts(self) -> Floats:
        """The weights, scaled to sum to the number of equal cases that would say as much."""
        if self.weights is None:
            return np.ones(len(self))
        weights = self.weights / self.weights.max()
        return weights * (weights.sum() / (weights @ weights))

    @property
    def in_time(self) -> Indices:
        """The rows, earliest first."""
        return np.arange(len(self)) if self.times is None else np.argsort(self.times, kind="stable")

    @cached_property
    def is_soft(self) -> Flags:
        """For each expert, and last for a newcomer, whether they answer with probabilities."""
        return gives_probabilities(self.votes, self.probabilities_by_column)

    @property
    def probabilities_by_column(self) -> dict[int, Floats]:
        given = self.probabilities or {}
        return {j: given[name] for j, name in enumerate(self.experts) if name in given}

    @cached_property
    def responses(self) -> Responses:
        """The votes, for a model that is fitted on these cases."""
        shape = len(self), len(self.experts) + 1, self.n_classes
        return Responses.of(self.votes.triples(), shape, self.probabilities_by_column, self.is_soft)

    def take(self, rows: Indices) -> "Cases":
        taken: dict[str, Any] = {
            field.name: rows_of(values, rows)
            for field in fields(self)[2:]
            if (values := getattr(self, field.name)) is not None
        }
        return replace(self, votes=self.votes.take(rows), **taken)


def keeping(cases: Cases, kept: Flags) -> Cases:
    """The cases with only these of their votes, in the order of `Votes.triples`."""
    case, expert, vote = (each[kept] for each in cases.votes.triples())
    votes = Votes.from_triples(
        case, expert, vote, cases.votes.shape, n_classes=cases.n_classes, layout="sparse"
    )
    return replace(cases, votes=votes)


def rows_of(table: Any, rows: Indices) -> Any:
    """Of an array, a scipy matrix, anything from pandas, or each of these in a dict."""
    if table is None:
        return None
    if isinstance(table, dict):
        return {name: rows_of(each, rows) for name, each in table.items()}
    return table.iloc[rows] if hasattr(table, "iloc") else table[rows]
