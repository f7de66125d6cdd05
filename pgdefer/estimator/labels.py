"""What scikit-learn adds to the rules for labels: classes keep their type, and are sorted."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core import checks
from ..core.checks import Indices
from ..core.votes import Votes
from ..tables.cells.cells import meanings
from ..tables.labels.ballots import VoteCells
from ..tables.labels.checks import EXPECTED
from ..tables.labels.classes import ZERO_ONE, Classes
from ..tables.labels.discovery import answers_in, find_classes
from ..tables.labels.tally import Tally
from ..tables.labels.votes import read_votes, says_no_with_minus_one
from ..tables.options import Options
from .cells import Argument, as_text, cells_of


@dataclass(frozen=True, eq=False)
class Labelling:
    """``classes`` are as y has them, and ``names`` as the votes do. They differ if y holds codes.

    ``voting`` reads the votes, under the ``options`` that say how the fit's were written.
    """

    classes: np.ndarray
    names: np.ndarray
    voting: Classes
    options: Options = field(default_factory=Options)

    @classmethod
    def find(
        cls, gold: np.ndarray, ballots: VoteCells | Votes, given: Any, n_scores: int
    ) -> "Labelling":
        """The ``given`` classes; else those of the gold, with any that only the votes show.

        A classifier's ``n_scores`` columns may speak of numbered classes that no case has yet.
        """
        if isinstance(ballots, Votes):
            return cls._of(_of_votes(gold, ballots.n_classes, given), gold)
        if (named := cls._behind_codes(gold, ballots, given)) is not None:
            return replace(named, classes=np.arange(named.names.size))
        if given is None and n_scores > 2 and {0} <= set(_distinct(gold)) < set(range(n_scores)):
            given = range(n_scores)
        return cls._found(gold, ballots, given)

    @classmethod
    def _found(cls, gold: np.ndarray, ballots: VoteCells, given: Any) -> "Labelling":
        cells, known = ballots.cells, _distinct(gold)
        pair = known if given is None else list(given)
        if len(pair) == 2 and all(isinstance(label, Real) for label in pair):
            votes = cells.numbers[~cells.missing]
            if cells.in_unit_range[~cells.missing].all() and not np.isin(votes, pair).all():
                return replace(cls._of(pair, gold), voting=ZERO_ONE)
        if given is None:
            labels = cells_of(gold, Argument("y", cells.source.notes))
            names = find_classes(labels, ballots, Options()).names
            given = _as_given(names, [*known, *getattr(cells.source, "objects", ())])
        found = cls._of(list(given), gold)
        minus_one = bool(says_no_with_minus_one(cells, found.voting))
        return replace(found, options=Options(minus_one=minus_one))

    @classmethod
    def _of(cls, classes: list[Any], gold: np.ndarray) -> "Labelling":
        if len(set(map(as_text, classes))) < max(len(classes), 2):
            raise ValueError(f"two or more different classes are needed, not {classes}")
        checks.check_limit(len(classes), checks.MAX_CLASSES, "classes")
        typed = _like(_sorted(classes), gold[~checks.is_missing(gold)])
        return cls(typed, typed, _classes(typed))

    @classmethod
    def _behind_codes(cls, gold: np.ndarray, ballots: VoteCells, given: Any) -> "Labelling | None":
        """The classes of the votes, if y numbers them in sorted order and the votes bear that out.

        That is the y which cross_val_predict and VotingClassifier pass on.
        """
        cells = ballots.cells
        if gold.dtype.kind != "i" or gold.min() < 0 or gold.max() >= checks.MAX_CLASSES:
            return None
        answers = ~cells.missing & ~cells.fractions
        if (
            given is None
            and np.isin(cells.numbers[answers], gold).all()
            and not ballots.distributions
        ):
            if answers.any() and set(cells.numbers[answers]) == set(range(gold.max())):
                _refuse_encoded_nan(gold, cells.counts[answers].sum())
            return None
        if given is None and len(names := answers_in(cells, answers)) == gold.max() + 1:
            given = _as_given(names, getattr(cells.source, "objects", []))
        try:
            found = cls._found(np.full(gold.size, np.nan), ballots, given)
            sums = found.votes(ballots, gold.size).votes.sums()
        except ValueError:
            if np.isnan(cells.numbers[answers]).all() and answers.any():
                raise
            return None
        if set(_distinct(gold)) <= set(found.names.tolist()):
            return None
        if gold.max() == found.names.size and not gold.min():
            _refuse_encoded_nan(gold, sums.sum())
        if gold.max() >= found.names.size:
            return None
        from scipy.optimize import linear_sum_assignment

        counts = pd.DataFrame(sums).groupby(gold).sum().reindex(range(sums.shape[1]), fill_value=0)
        best = counts.to_numpy()[linear_sum_assignment(counts, maximize=True)].sum()
        return found if np.trace(counts) >= 0.9 * best else None

    @cached_property
    def named(self) -> Classes:
        return _classes(self.names) if self.voting == ZERO_ONE else self.voting

    def labels(self, gold: np.ndarray) -> Indices:
        """Each case's class, or -1 for no gold."""
        cells = cells_of(gold, Argument("y", []))
        codes = _classes(self.classes).decode(cells, soft=False)
        return np.nan_to_num(codes, nan=-1).astype(np.intp)[cells.codes[0]]

    def matches(self, gold: np.ndarray, decisions: np.ndarray) -> np.ndarray:
        """1 where a decision is the true label, however that is spelled, and NaN with no gold."""
        cells, classes = cells_of(gold, Argument("y", [])), _classes(self.classes)
        named = classes.named(cells)
        right = named[cells.codes[0]] == pd.Index(self.classes).get_indexer(decisions)
        return np.where((cells.missing & np.isnan(named))[cells.codes[0]], np.nan, right)

    def votes(self, ballots: VoteCells, n_cases: int, fitting: bool = False) -> Tally:
        options = replace(self.options, need_labels=fitting)
        return read_votes(ballots, self.voting, pa.nulls(n_cases), options)

    def by_name(self, setting: Any) -> Any:
        """A mapping from class may use either the classes or their names."""
        if not isinstance(setting, dict):
            return setting
        names = self.names.tolist()
        name_of = dict(zip(self.classes.tolist(), names, strict=True)) | {n: n for n in names}
        return {name_of.get(key, key): value for key, value in setting.items()}


def as_gold(y: Any, n_cases: int) -> np.ndarray:
    from sklearn.utils.validation import column_or_1d  # not above, where a saved model would wait

    if y is None:
        return np.full(n_cases, np.nan)
    if isinstance(y, (list, tuple)) and any(isinstance(label, str) for label in y):
        y = np.array(y, object)  # or NaN would become the text "nan"
    y = column_or_1d(np.asarray(y), warn=True)
    checks.check_length(y, "y", n_cases)
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError("y contains infinity")
    labels = _distinct(y)
    if labels[2:] and not all(_is_whole(label) for label in labels if isinstance(label, Real)):
        raise ValueError("Unknown label type: y is continuous, and classes are needed")
    return y


def _refuse_encoded_nan(gold: np.ndarray, n_votes: float) -> None:
    """scikit-learn gives NaN the last code, which would pass for a class that nobody votes for."""
    if (last := gold.max()) > 1 and np.mean(gold == last) * n_votes >= EXPECTED:
        raise ValueError(
            f"y has the class {last}, which no vote gives. If scikit-learn made it from NaN, see "
            f"'Partial gold' in docs/estimator.md; if it is a class, give classes=range({last + 1})"
        )


def _of_votes(gold: np.ndarray, n_classes: int, given: Any) -> list[Any]:
    classes = _distinct(gold) if given is None else list(given)
    if len(classes) == n_classes:
        return classes
    if not set(classes) <= set(range(n_classes)):
        raise ValueError(f"the votes have {n_classes} classes and y has {classes}: give classes")
    return list(range(n_classes))


def _distinct(gold: np.ndarray) -> list[Any]:
    return pd.unique(gold[~checks.is_missing(gold)]).tolist()


def _classes(labels: Any) -> Classes:
    return Classes(tuple(map(as_text, labels)))


def _as_given(names: Sequence[str], values: list[Any]) -> list[Any]:
    """Each class as the first value that is spelled so, or else that means the same."""
    texts = _classes(values[::-1]).names
    found = dict(zip([*meanings(texts), *texts], 2 * values[::-1], strict=True))
    all_text = bool(values) and all(isinstance(value, str) for value in values)
    return [
        found.get(
            name,
            name if isinstance(meaning, str) else found.get(meaning, name if all_text else meaning),
        )
        for name, meaning in zip(names, meanings(names), strict=True)
    ]


def _sorted(values: list[Any]) -> list[Any]:
    try:
        return sorted(values)
    except TypeError:
        raise ValueError(
            f"the classes {values[:8]} mix labels of different types, such as text and numbers"
        ) from None


def _like(classes: list[Any], gold: np.ndarray) -> np.ndarray:
    """The classes in the gold's own type; whole numbers if there is no gold to go by."""
    if gold.size and gold.dtype.kind in "biuf":
        typed = np.array(classes).astype(gold.dtype) if isinstance(classes[0], Real) else None
        if typed is not None and typed.tolist() == classes:
            return typed
    if all(map(_is_whole, classes)):
        return np.array(classes, bool if all(isinstance(c, bool) for c in classes) else int)
    return np.array(classes, object if gold.dtype.kind == "O" else None)


def _is_whole(value: Any) -> bool:
    return isinstance(value, Real) and float(value).is_integer()
