"""The estimator's classes, and its labels and votes as numbers."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from ..core import checks
from ..core.checks import Indices
from ..core.votes import Votes
from ..model.cases import NO_GOLD

_MOST_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Answers:
    """The cells of a table of votes: ``values[code]`` is what ``expert`` said of ``case``."""

    case: Indices
    expert: Indices
    code: Indices
    values: list[Any]
    shape: tuple[int, int]

    @classmethod
    def of(cls, table: Any) -> "Answers":
        types = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype]
        if not table.shape[1] or all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types):
            cells = np.asarray(table, float).ravel()
            cast = np.flatnonzero(cells == cells)
            (case, expert), said = np.divmod(cast, max(table.shape[1], 1)), cells[cast]
        else:  # column by column, which keeps sparse ones sparse
            columns = [_cast(name, column) for name, column in pd.DataFrame(table).items()]
            expert = np.repeat(np.arange(len(columns)), [rows.size for rows, _ in columns])
            case, said = map(np.concatenate, zip(*columns, strict=True))
        try:
            code, values = pd.factorize(said)
        except TypeError as error:
            raise TypeError(f"a vote's argument must be a string or a number: {error}") from None
        return cls(case, expert, code, values.tolist(), table.shape)

    def first(self, value: int, experts: list[Any]) -> str:
        shown = self.values[value]
        shown = int(shown) if _is_whole(shown) else shown
        return (
            f"column {experts[self.expert[np.argmax(self.code == value)]]!r} has the vote {shown!r}"
        )


def _cast(name: Any, column: pd.Series) -> tuple[Indices, np.ndarray]:
    if isinstance(column.dtype, pd.SparseDtype) and not pd.isna(column.dtype.fill_value):
        raise ValueError(
            f"sparse column {name!r} is filled with {column.dtype.fill_value}, so it cannot tell "
            "a vote from none: use fill_value=NaN"
        )
    cast = column.reset_index(drop=True).dropna()
    numeric = pd.api.types.is_numeric_dtype(cast.dtype)
    return cast.index.to_numpy(), np.asarray(cast, float if numeric else object)


@dataclass(frozen=True, eq=False)
class Labelling:
    """The classes, and whether a number in [0, 1] is a vote for the second of two."""

    classes: np.ndarray
    takes_numbers: bool

    @classmethod
    def find(
        cls, gold: np.ndarray, answers: Answers | Votes, experts: list[Any], given: Any
    ) -> "Labelling":
        """The ``given`` classes; else those of the gold, with any that only the votes show."""
        known = gold[~checks.is_missing(gold)]
        classes = _sorted(pd.unique(known).tolist() if given is None else list(given), "y")
        if given is not None and len(set(classes)) < len(classes):
            raise ValueError("classes names a class twice")
        if classes[2:] and not all(_is_whole(name) for name in classes if isinstance(name, Real)):
            raise ValueError("Unknown label type: y is continuous, and classes are needed")
        if isinstance(answers, Votes):
            codes = list(range(answers.n_classes))
            if len(classes) != len(codes) and not set(classes) <= set(codes):
                raise ValueError(
                    f"the votes have {len(codes)} classes and y has {classes}: give classes"
                )
            classes = classes if len(classes) == len(codes) else codes
            return cls(_like(classes, known), True)
        strange = [i for i, value in enumerate(answers.values) if value not in classes]
        in_unit_range = all(_in_unit_range(answers.values[i]) for i in strange)
        if strange and in_unit_range and given is None and set(classes) < {0, 1}:
            if not all(map(_is_whole, answers.values)):
                return cls(_like([0, 1], known), True)
        elif strange and in_unit_range and len(classes) == 2:
            named = not isinstance(classes[0], Real)
            if named or all(map(_in_unit_range, answers.values)):
                return cls(_like(classes, known), True)
        if given is None and strange:
            _check_new_classes(
                answers, strange, experts, classes, 2 * known.size > gold.size, known.size
            )
            classes = _sorted([*classes, *(answers.values[i] for i in strange)], "y and the votes")
        if len(classes) < 2:
            found = f"only one class, {classes[0]!r}" if classes else "no class"
            raise ValueError(f"y and the votes have {found}, and two are needed")
        checks.check_limit(len(classes), _MOST_CLASSES, "classes")
        numbers = len(classes) == 2 and (classes == [0, 1] or not isinstance(classes[0], Real))
        return cls(_like(classes, known), numbers)

    def labels(self, gold: np.ndarray) -> Indices:
        known = ~checks.is_missing(gold)
        labels = np.full(gold.size, NO_GOLD)
        code, values = pd.factorize(gold[known])
        labels[known] = self._places(values.tolist())[code]
        if (strange := known & (labels == NO_GOLD)).any():
            raise ValueError(f"y has {gold[strange][0]!r}, which is not among the classes")
        return labels

    def votes(self, answers: Answers | Votes, experts: list[Any]) -> Votes:
        n_classes = self.classes.size
        if isinstance(answers, Votes):
            if answers.n_classes != n_classes:
                raise ValueError(f"the votes have {answers.n_classes} classes, not {n_classes}")
            return answers
        coded = self._places(answers.values).astype(float)
        if self.takes_numbers:
            numbers = np.array([v if isinstance(v, Real) else -2 for v in answers.values], float)
            coded = np.where(numbers == -2, coded, np.where(numbers <= 1, numbers, -1))
        if (coded < 0).any():
            raise ValueError(
                f"{answers.first(int(np.argmax(coded < 0)), experts)}, but a vote must be in the "
                f"classes {self.classes.tolist()}{' or in [0, 1]' * self.takes_numbers}, or NaN; "
                "if the column is not an expert's, name the experts"
            )
        vote = coded[answers.code]
        return Votes.from_triples(
            answers.case, answers.expert, vote, answers.shape, n_classes=n_classes
        )

    def _places(self, values: list[Any]) -> Indices:
        place_of = {name: place for place, name in enumerate(self.classes.tolist())}
        return np.array([place_of.get(value, NO_GOLD) for value in values], np.intp)


def as_gold(y: Any, n_cases: int) -> np.ndarray:
    if y is None:
        return np.full(n_cases, np.nan)
    if isinstance(y, (list, tuple)) and any(isinstance(label, str) for label in y):
        y = np.array(y, object)  # or NaN would become the text "nan"
    y = column_or_1d(np.asarray(y), warn=True)
    checks.check_length(y, "y", n_cases)
    if y.dtype.kind == "f" and np.isinf(y).any():
        raise ValueError("y contains infinity")
    return y


def _check_new_classes(
    answers: Answers,
    strange: list[int],
    experts: list[Any],
    classes: list[Any],
    mostly_gold: bool,
    n_gold: int,
) -> None:
    """Refuse a vote that is likelier a slip, a code for "none" or a feature than a class."""
    hint = "name the experts, write NaN for no vote, or list every class in classes"
    sizes, voting = np.bincount(answers.code), np.unique(answers.expert).size
    examples = [*classes, *answers.values]
    for i in strange[: _MOST_CLASSES + 1]:
        value, users = answers.values[i], np.unique(answers.expert[answers.code == i]).size
        missed_by_chance = (1 - sizes[i] / sizes.sum()) ** n_gold > 1e-3
        if (
            (isinstance(value, Real) and not _is_whole(value))
            or isinstance(value, Real) != isinstance(examples[0], Real)
            or (value == -1 and 0 in examples)
            or (mostly_gold and len(classes) > 1 and not missed_by_chance)
            or (users == 1 and voting > 2 and len(set(examples)) > 2 and n_gold >= 20)
        ):
            gold = f"y has the classes {classes}" if classes else "that is no class"
            raise ValueError(
                f"{answers.first(i, experts)}, but {gold}, and a vote must be in them: {hint}"
            )


def _sorted(values: list[Any], name: str) -> list[Any]:
    try:
        return sorted(values)
    except TypeError:
        raise ValueError(
            f"{name} mix labels of different types, such as text and numbers"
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


def _in_unit_range(value: Any) -> bool:
    return isinstance(value, Real) and 0 <= float(value) <= 1
