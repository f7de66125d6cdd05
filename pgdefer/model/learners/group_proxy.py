"""What a case's text and features say of its group, for a rule that is not told the group."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import Floats, Indices
from ...core.groups import encode
from ...fairness.equal_rates import FEWEST_CASES
from ...fairness.equal_rates.rule import check_size
from ...joint import Linear
from ..cases import Cases
from .featurizer import Featurizer, hashed_grams, is_prose, tidy

# With this many cases to a coefficient, a fit knows its own cases no better than new ones.
_TOO_MANY_TO_REMEMBER = 100
_FEWEST_PER_CATEGORY = 3


@dataclass(frozen=True, eq=False)
class GroupProxy:
    """A logistic model of the group.

    With a ``featurizer`` it reads a table of the user's own, in which ``texts`` are the columns of
    text. Without one it is given the built-in features.
    """

    linear: Linear
    featurizer: Featurizer | None = None
    texts: list[str] = field(default_factory=list)

    @property
    def columns(self) -> list[str]:
        own = self.featurizer
        return [] if own is None else [*self.texts, *own.numeric, *own.categories]

    def log_probabilities(self, features: Any) -> Floats:
        """(n, G) log-probabilities."""
        if self.featurizer is not None:
            frame = _as_frame(features)
            features = self.featurizer.transform(len(frame), _grams(frame, self.texts), frame)
        return _logs(self.linear, features)


def bounded_groups(cases: Cases) -> tuple[Indices, list[Any]]:
    """Group numbers, and the names of the groups with enough gold. The rest share a last number."""
    codes, names = encode(cases.groups, len(cases))
    large = np.bincount(codes[cases.has_gold], minlength=len(names)) >= FEWEST_CASES
    if large.sum() < 2:
        raise ValueError(f"max_gap needs two groups that each have {FEWEST_CASES} true labels")
    check_size(cases.n_classes, int(large.sum()) + (not large.all()), len(cases))
    codes = np.where(large, np.cumsum(large) - 1, large.sum())[codes]
    return codes, [name for name, kept in zip(names, large, strict=True) if kept]


def fit_proxy(features: Any, groups: Indices, folds: Indices) -> tuple[GroupProxy, Floats]:
    """From the built-in features. Also the cases' own log-probabilities, out of fold."""
    from .builtin import TextLogistic

    def fitted(rows: Any) -> Linear:
        # No gram is favoured, as the group seldom hangs on a few words.
        model = TextLogistic(0).fit(features[rows], groups[rows])
        coefficients, intercepts = model.linear_.coefficients, model.linear_.intercepts
        seen = model.classes_[-intercepts.size :]
        wide, missing = np.zeros((features.shape[1], n_groups)), np.full(n_groups, -20.0)
        missing[model.classes_] = 0
        wide[:, seen], missing[seen] = coefficients, intercepts
        return Linear(wide, missing)

    n_groups = groups.max() + 1
    linear = fitted(slice(None))
    group_scores = _logs(linear, features)
    if groups.size < _TOO_MANY_TO_REMEMBER * linear.coefficients.size:
        for fold in np.unique(folds):
            if np.unique(groups[folds != fold]).size > 1:
                group_scores[folds == fold] = _logs(fitted(folds != fold), features[folds == fold])
    return GroupProxy(linear), group_scores


def fit_proxy_on_table(
    table: Any, groups: Indices, folds: Indices
) -> tuple[GroupProxy | None, Floats | None]:
    """As `fit_proxy`, from whichever columns can be read, except identifiers and the group."""
    frame, texts, others = _as_frame(table), list[str](), list[str]()
    for name, column in frame.items():
        kind = pd.api.types.infer_dtype(column)
        if is_prose(column):
            kept = texts
        elif pd.api.types.is_any_real_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
            kept = others
            if np.isinf(column.to_numpy(float, na_value=0)).any():
                continue
        elif kind in ("string", "categorical"):
            kept = others
            if column.nunique() * _FEWEST_PER_CATEGORY > len(column):
                continue
        else:
            continue
        if column.groupby(groups).nunique(dropna=False).max() > 1:
            kept.append(str(name))
    if not texts and not others:
        return None, None
    grams = _grams(frame, texts)
    featurizer = Featurizer.fit(grams, frame[others])
    proxy, group_scores = fit_proxy(featurizer.transform(len(frame), grams, frame), groups, folds)
    return GroupProxy(proxy.linear, featurizer, texts), group_scores


def _as_frame(table: Any) -> pd.DataFrame:
    frame = pd.DataFrame(table).infer_objects().rename(columns=str)
    coded = frame.select_dtypes("category").columns
    return frame.assign(**{name: frame[name].astype("string") for name in coded})


def _grams(frame: pd.DataFrame, texts: list[str]) -> Any:
    if not texts:
        return None
    return hashed_grams(tidy([" ".join(row) for row in frame[texts].fillna("").to_numpy(str)]))


def _logs(linear: Linear, features: Any) -> Floats:
    return np.log(linear.by_class(features) + 1e-6)
