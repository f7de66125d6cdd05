"""A saved model, ready to serve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats
from ..core.files import FilePath
from ..model.cases import Cases
from ..model.file.document import read_model
from ..model.model import Model
from ..model.text import hashed_grams, tidy
from ..tables.labels.classes import Classes
from ..tables.labels.probabilities import as_format_1_read
from ..tables.layout.columns import read_feature, read_groups
from ..tables.options import Options, as_list
from .cells import class_columns, column
from .columns import Columns, as_table
from .export import saved_name
from .inputs import Reader, groups_of
from .labels import Labelling
from .one_case import OneCaseReader
from .predictor import Predictor


def load_model(path: FilePath, *, experts: str | None = None, promise: bool = True) -> "SavedModel":
    """Read a model that any version of pgdefer saved.

    Parameters
    ----------
    experts : a pattern such as "judge_*", optional
        A column that matches it, and that the model does not know, is a new expert.
    promise : bool
        Whether to follow the model's policy, if it was saved with one.
    """
    model = read_model(path)
    return SavedModel(model if promise else replace(model, policy=None), experts)


class SavedModel(Predictor):
    """What `load_model` returns. Several threads may use it at once.

    X is a DataFrame with a row per case, or one case as a dict. Its columns are those of the table
    that the model was fitted on, and an expert's may be left out.

    Attributes
    ----------
    classes, experts : their names, as text
    classes_ : the classes as `predict` gives them: numbers or booleans, if all are spelled so
    """

    def __init__(self, model: Model, newcomers: str | None = None) -> None:
        self._model, self._reader = model, _SavedReader.of(model, newcomers)
        self._one_case = OneCaseReader(self._reader)
        self.classes, self.experts = list(model.classes), list(model.experts)
        self.classes_ = self._reader.labelling.classes

    def __repr__(self) -> str:
        policy = self._model.policy
        kept = "" if policy is None else f", {policy.in_words(self.classes)}"
        return f"SavedModel({len(self.classes)} classes, {len(self.experts)} experts{kept})"

    def table_options(self) -> dict[str, Any]:
        """The arguments with which `tables.read_table` reads new cases for this model."""
        return self._model.table_options()

    def probabilities(self, table: Any) -> Floats:
        """For a `tables.Table`: (n, C), or with two classes (n,) for ``classes[1]``."""
        found = self._model.class_probabilities(Cases.of(table))
        return found[:, 1] if len(self.classes) == 2 else found


@dataclass(frozen=True, eq=False)
class _SavedReader(Reader):
    """Reads a DataFrame under the options with which the commands read this model's files."""

    @classmethod
    def of(cls, model: Model, newcomers: str | None) -> "_SavedReader":
        options = Options(**model.table_options())
        scores = as_list(options.classifier_column)
        features = [*as_list(options.text), *as_list(options.features), *as_list(options.group)]
        columns = Columns(
            names=[*model.experts, *scores, *features],
            named=True,
            pattern=newcomers,
            everyone=False,
            experts=model.experts,
            features=features,
            probabilities=scores,
            ignored=frozenset({"task", "id", "label", "gold_chance", options.usual.get("id")}),
        )
        voting, classes = Classes(tuple(model.classes), model.positive_known), _typed(model.classes)
        spoken_of = dict(options.classifier_classes) or as_format_1_read(scores, voting)
        labelling = Labelling(classes, classes, voting, options)
        return cls(columns, labelling, {}, model.experts, spoken_of)

    def aligned(self, X: Any, owner: str) -> pd.DataFrame:
        table, options = as_table(X), self.labelling.options
        if not isinstance(table, pd.DataFrame):
            raise ValueError("a saved model finds its columns by name: give a DataFrame or a dict")
        table = self.columns.respelled(table)
        if (worker := options.usual.get("worker", "worker")) in set(table) - {*self.columns.names}:
            raise ValueError(
                f"X has the column {worker!r}, as a table with a row per vote does: pivot it to a "
                "row per case and a column per expert"
            )
        return self._without_missing(table) if options.missing else table

    def _without_missing(self, table: pd.DataFrame) -> pd.DataFrame:
        options, table = self.labelling.options, table.copy()
        for name in set(table) - {options.text, *self.columns.probabilities}:
            if not table[name].map(np.ndim).any():
                cells = column(table, name, "X", []).without(as_list(options.missing))
                table[name] = table[name].mask(cells.blank[cells.codes[0]])
        return table

    def voters(self, table: Any) -> list[Any]:
        """A file names an expert who has a column per class, and not those columns."""
        known = set(self.columns.names)
        new = [name for name in table.columns if name not in known]
        found = class_columns(table, new, self.labelling.voting.names, self.experts)
        own = [name for expert, names in found.items() if expert in known for name in names]
        return super().voters(table.drop(columns=own)) + own

    def features(self, table: Any, model: Model) -> dict[str, Any]:
        options, found = self.labelling.options, dict[str, Any]()
        self.columns.require(table, [*as_list(options.text), *as_list(options.features)])
        if options.text is not None:
            texts = ["" if pd.isna(text) else str(text) for text in table[options.text].tolist()]
            found["grams"] = hashed_grams(tidy(texts))
        if (featurizer := model.learners.featurizer) is not None and featurizer.columns:
            features = {name: table[name].to_numpy() for name in featurizer.vectors}
            for name in [*featurizer.numeric, *featurizer.categories]:
                cells = column(table, name, "X", [])
                features[name] = read_feature(cells, name in featurizer.categories, options)
            found["features"] = pd.DataFrame(features)
        return found

    def groups(self, table: Any, sensitive_features: Any) -> np.ndarray | None:
        if (given := groups_of(sensitive_features, table)) is not None:
            return np.array(list(map(saved_name, given)), object)
        if not set(names := as_list(self.labelling.options.group)) <= set(table):
            return None
        return read_groups([column(table, name, "X", []) for name in names])


def _typed(classes: list[str]) -> np.ndarray:
    if set(classes) == {"False", "True"}:
        return np.array([name == "True" for name in classes])
    if all(name.removeprefix("-").isdecimal() and name == str(int(name)) for name in classes):
        return np.array(list(map(int, classes)))
    return np.array(classes, object)
