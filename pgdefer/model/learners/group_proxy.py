"""What a case's text and features say of its group, for a rule that is not told the group."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...core.checks import Flags, Floats, Indices
from ...core.groups import encode
from ...fairness.equal_rates import FEWEST_CASES
from ...fairness.equal_rates.rule import check_size
from ...joint import Linear
from ..cases import Cases
from ..text import hashed_grams, is_prose, tidy
from .featurizer import FEWEST_USES, Featurizer

_FLOOR = 1e-6  # added to a probability before its log is taken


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
        return [] if own is None else [*self.texts, *own.columns]

    def log_probabilities(self, features: Any) -> Floats:
        """(n, G) log-probabilities."""
        if self.featurizer is not None:
            frame = _as_frame(features)
            features = self.featurizer.transform(len(frame), _grams(frame, self.texts), frame)
        return np.log(self.linear.by_class(features) + _FLOOR)


def bounded_groups(cases: Cases, sampled: Flags) -> tuple[Indices, list[Any]]:
    """Group numbers, and the names of the groups with enough of the ``sampled`` gold.

    The rest share a last number.
    """
    codes, names = encode(cases.groups, len(cases))
    large = np.bincount(codes[sampled], minlength=len(names)) >= FEWEST_CASES
    if large.sum() < 2:
        raise ValueError(f"max_gap needs two groups that each have {FEWEST_CASES} true labels")
    check_size(cases.n_classes, int(large.sum()) + (not large.all()), len(cases))
    codes = np.where(large, np.cumsum(large) - 1, large.sum())[codes]
    return codes, [name for name, kept in zip(names, large, strict=True) if kept]


def fit_proxy(
    featurizer: Featurizer | None, features: Any, groups: Indices, folds: Indices
) -> tuple[GroupProxy | None, Floats | None]:
    """The proxy, if there is anything to read, and the cases' own log-probabilities, out of fold.

    ``features`` are the featurizer's. With none, they are a table of the user's own.
    """
    from .stacking import StackedLogistic  # Only here, as it waits for scikit-learn.

    own, texts = None, list[str]()
    if featurizer is None:
        frame = _as_frame(features)
        texts, others = _readable(frame, groups)
        if not texts and not others:
            return None, None
        grams = _grams(frame, texts)
        featurizer = own = Featurizer.fit(grams, frame[others])
        features = own.transform(len(frame), grams, frame)
    # No gram is favoured, as the group seldom hangs on a few words.
    model = StackedLogistic(featurizer, favour_grams=False)
    linear, held_out = model.cross_fit(features, groups, groups.max() + 1, folds, None)
    return GroupProxy(linear, own, texts), np.log(held_out + _FLOOR)


def _readable(frame: pd.DataFrame, groups: Indices) -> tuple[list[str], list[str]]:
    """The columns of text, and the others that can be read, except identifiers and the group."""
    texts, others = list[str](), list[str]()
    for name, column in frame.items():
        if is_prose(column):
            kept = texts
        elif pd.api.types.is_any_real_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
            kept = others
            if np.isinf(column.to_numpy(float, na_value=0)).any():
                continue
        elif pd.api.types.infer_dtype(column) in ("string", "categorical"):
            kept = others
            if column.nunique() * FEWEST_USES > len(column):
                continue
        else:
            continue
        if column.groupby(groups).nunique(dropna=False).max() > 1:
            kept.append(str(name))
    return texts, others


def _as_frame(table: Any) -> pd.DataFrame:
    frame = pd.DataFrame(table).infer_objects().rename(columns=str)
    coded = frame.select_dtypes("category").columns
    return frame.assign(**{name: frame[name].astype("string") for name in coded})


def _grams(frame: pd.DataFrame, texts: list[str]) -> Any:
    if not texts:
        return None
    return hashed_grams(tidy([" ".join(row) for row in frame[texts].fillna("").to_numpy(str)]))
