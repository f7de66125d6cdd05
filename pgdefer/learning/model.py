"""The model that the commands fit, save and apply: names, built-in learners and a weighing."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..committees import Committee
from ..core.checks import Floats, Indices, fold
from ..core.votes import Votes
from ..joint import Linear
from .featurizer import Featurizer, hashed_grams
from .weighing import Weighing


@dataclass(frozen=True, eq=False)
class Cases:
    """What a model reads. Whatever is absent is None."""

    votes: Votes
    experts: list[str]
    labels: Any = None
    groups: Any = None
    grams: Any = None
    features: pd.DataFrame | None = None
    classifier: Floats | None = None

    @classmethod
    def of(cls, table: Any) -> "Cases":
        """From a `tables.Table`."""
        grams = None if table.text is None else hashed_grams(table.text)
        return cls(
            table.votes,
            table.experts,
            table.labels,
            table.groups,
            grams,
            table.features,
            table.classifier,
        )

    def __len__(self) -> int:
        return len(self.votes)

    @property
    def has_features(self) -> bool:
        return self.grams is not None or self.features is not None

    def take(self, rows: Indices) -> "Cases":
        arrays = {name: getattr(self, name) for name in ("labels", "groups", "grams", "classifier")}
        taken: dict[str, Any] = {
            name: array[rows] for name, array in arrays.items() if array is not None
        }
        features = None if self.features is None else self.features.iloc[rows]
        return replace(self, votes=self.votes.take(rows), features=features, **taken)


@dataclass(frozen=True, eq=False)
class Learners:
    """The built-in classifier and gate. Whatever is not used is None."""

    featurizer: Featurizer | None = None
    classifier: Linear | None = None
    gate: Linear | None = None

    def apply(self, cases: Cases) -> tuple[Floats | None, Floats | None]:
        """The classifier's probabilities (perhaps the cases' own column), and the memberships."""
        if self.featurizer is None:
            return cases.classifier, None
        features = self.featurizer.transform(len(cases), cases.grams, cases.features)
        probabilities = (
            cases.classifier if self.classifier is None else self.classifier.probabilities(features)
        )
        return probabilities, None if self.gate is None else self.gate.memberships(features)


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model, as `load_model` returns it.

    Attributes
    ----------
    classes : the names of labels 0 and 1
    experts : the experts' names
    columns : the names of the "text" and "classifier_column" columns, if the model reads them
    """

    classes: list[str]
    experts: list[str]
    columns: dict[str, str]
    learners: Learners
    weighing: Weighing

    def table_options(self, for_routing: bool = False) -> dict[str, Any]:
        """The arguments with which `tables.read_table` reads new cases for this model."""
        options: dict[str, Any] = {
            "classes": self.classes,
            "known_experts": self.experts,
            "need_labels": False,
        }
        featurizer = self.learners.featurizer
        if featurizer is not None and not (for_routing and self.learners.gate is None):
            names = [*featurizer.numeric, *featurizer.categories]
            options |= {"text": self.columns.get("text"), "features": names or None}
            options["categorical"] = list(featurizer.categories)
        if not for_routing:
            options["classifier_column"] = self.columns.get("classifier_column")
        return options

    def weighing_for(self, experts: list[str]) -> Weighing:
        """For these names, in this order. A stranger gets the pooled weight."""
        known = {name: index for index, name in enumerate(self.experts)}
        return self.weighing.select(np.array([known.get(name, -1) for name in experts], np.intp))

    def probabilities(self, table: Any) -> Floats:
        """The probability of ``classes[1]`` for each case of a `tables.Table`."""
        cases = self._cases(table)
        return self.weighing_for(cases.experts).probabilities(
            cases.votes, *self.learners.apply(cases)
        )

    def route(
        self, table: Any, experts: list[str], available: Any, budget: int | None, **limits: Any
    ) -> Committee:
        """Whom to ask among ``experts``. See `Weighing.route`."""
        membership = (
            None if self.learners.gate is None else self.learners.apply(self._cases(table))[1]
        )
        return self.weighing_for(experts).route(available, membership, budget, **limits)

    def _cases(self, table: Any) -> Cases:
        cases, featurizer = Cases.of(table), self.learners.featurizer
        if cases.features is None or featurizer is None:
            return cases
        # The reader found these columns by our names, but gives them as the file spells them.
        ours = {fold(name): name for name in (*featurizer.numeric, *featurizer.categories)}
        return replace(cases, features=cases.features.rename(columns=lambda name: ours[fold(name)]))
