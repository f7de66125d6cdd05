"""Finding the way through scikit-learn's pipelines, searches and ensembles."""

import inspect
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils.validation import check_is_fitted

from ..core import checks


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
    if not _reads_text(estimator):
        return features
    if features.shape[1] != 1:
        raise ValueError(
            f"a text vectoriser needs one column besides the votes, not {features.shape[1]}"
        )
    column = np.asarray(features, object)[:, 0]
    return np.where(checks.is_missing(column), "", column)


def _reads_text(estimator: Any) -> bool:
    if isinstance(estimator, Pipeline):
        return _reads_text(estimator.steps[0][1])
    return hasattr(estimator, "build_analyzer") or any(map(_reads_text, _members(estimator)))


def _members(estimator: Any) -> list[Any]:
    if isinstance(estimator, FeatureUnion):
        members = [member for _, member in estimator.transformer_list]
    elif isinstance(getattr(estimator, "estimators", None), list):
        members = [member for _, member in estimator.estimators]
    else:
        members = [getattr(estimator, "estimator", None)]
    return [member for member in members if hasattr(member, "fit")]
