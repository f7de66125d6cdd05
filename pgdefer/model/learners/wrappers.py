"""Calling any scikit-learn model, through its pipelines, searches and ensembles."""

import inspect
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_clusterer
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.validation import check_is_fitted

from ...core import checks
from ...core.checks import Floats
from .featurizer import holds_vectors


def is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def thawed(estimator: Any) -> Any:
    return thawed(estimator.estimator) if isinstance(estimator, FrozenEstimator) else estimator


def last_step(estimator: Any) -> Any:
    estimator = thawed(estimator)
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def keyword(estimator: Any, name: str, or_any: bool = False) -> str | None:
    """The keyword under which ``fit`` hands ``name`` to the model inside, if that takes it.

    With ``or_any``, a ``fit`` that takes any keyword counts, as an ensemble's does.
    """
    if isinstance(estimator, Pipeline):
        inner = keyword(estimator[-1], name, or_any)
        return inner and f"{estimator.steps[-1][0]}__{inner}"
    if isinstance(estimator, BaseSearchCV):
        return keyword(estimator.estimator, name, or_any)
    parameters = inspect.signature(estimator.fit).parameters
    takes_any = or_any and any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    if name not in parameters and takes_any:
        # An ensemble passes the keyword on as it is, so every member must know it by that name.
        takes_any = all(keyword(member, name, True) == name for member in _members(estimator))
    return name if name in parameters or takes_any else None


def input_for(estimator: Any, features: Any) -> Any:
    """A text vectoriser wants a column of strings: given a table, it would read the header."""
    first = _first_steps(estimator)
    if not any(hasattr(step, "build_analyzer") for step in first):
        picks = any(isinstance(step, ColumnTransformer | FunctionTransformer) for step in first)
        return features if picks else _with_vectors_spread(features)
    if features.shape[1] != 1:
        raise ValueError(
            f"a text vectoriser needs one column besides the votes, not {features.shape[1]}"
        )
    column = np.asarray(features, object)[:, 0]
    return np.where(checks.is_missing(column), "", column)


def _first_steps(estimator: Any) -> list[Any]:
    """The estimators that see the features as they are given."""
    if isinstance(estimator, Pipeline):
        return _first_steps(estimator.steps[0][1])
    return [estimator, *(step for member in _members(estimator) for step in _first_steps(member))]


def _with_vectors_spread(features: Any) -> Any:
    """A column of arrays as a column for each of their numbers."""
    if not isinstance(features, pd.DataFrame):
        return features
    for name in [name for name, kind in features.dtypes.items() if kind == np.dtype(object)]:
        if holds_vectors(column := features[name]):
            vectors = np.full((len(column), len(column.dropna().iloc[0])), np.nan)
            vectors[column.notna()] = np.stack(column.dropna().to_numpy())
            block = pd.DataFrame(vectors, features.index).add_prefix(f"{name}.")
            features = pd.concat([features.drop(columns=name), block], axis=1)
    return features


def _members(estimator: Any) -> list[Any]:
    if isinstance(estimator, FeatureUnion):
        members = [member for _, member in estimator.transformer_list]
    elif isinstance(getattr(estimator, "estimators", None), list):
        members = [member for _, member in estimator.estimators]
    else:
        members = [getattr(estimator, "estimator", None)]
    return [member for member in members if hasattr(member, "fit")]


def probabilities_from(classifier: Any, features: Any, classes: np.ndarray) -> Floats:
    """(n, C), with 0 for a class that the classifier never saw."""
    if not hasattr(classifier, "predict_proba"):
        raise ValueError(
            f"the classifier or gate must have predict_proba, and {type(classifier).__name__} "
            "does not: wrap it in scikit-learn's CalibratedClassifierCV"
        )
    found = np.asarray(classifier.predict_proba(input_for(classifier, features)), float)
    checks.check_range(found, "the classifier's probabilities", -1e-6, 1 + 1e-6)
    names, places = classes.tolist(), list(range(classes.size))
    known = np.asarray(getattr(classifier, "classes_", names)).tolist()
    if set(known) <= set(names):
        places = list(map(names.index, known))
    elif known != places or set(known) & set(names):
        raise ValueError(f"the classifier's classes are {known}, but the labels are {names}")
    probabilities = np.zeros((len(found), classes.size))
    probabilities[:, places] = found.clip(0, 1)
    return probabilities


def memberships_from(gate: Any, features: Any) -> Any:
    """From a tree's leaves, any model's probabilities, or clusters."""
    gate = thawed(gate)
    features, last = input_for(gate, features), last_step(gate)
    if is_tree(gate):
        if isinstance(gate, Pipeline) and len(gate) > 1:
            features = gate[:-1].transform(features)
        leaves = np.flatnonzero(last.tree_.children_left < 0)
        region, k = np.searchsorted(leaves, last.apply(features)), leaves.size
    elif hasattr(gate, "predict_proba"):
        return gate.predict_proba(features)
    elif is_clusterer(gate) and hasattr(gate, "predict"):
        region = gate.predict(features)
        centres = getattr(last, "cluster_centers_", None)
        k = last.labels_.max() + 1 if centres is None else len(centres)
    else:
        raise ValueError(
            "gate must be a SoftmaxGate, a tree, a model with predict_proba or a clusterer with "
            f"predict, not {type(last).__name__}"
        )
    ones = np.ones(region.size)
    return sparse.csr_array((ones, (np.arange(region.size), region)), (region.size, k))


def is_tree(estimator: Any) -> bool:
    return hasattr(last_step(estimator), "get_n_leaves")
