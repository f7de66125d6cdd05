"""One case as a dict, read in microseconds.

The rules for labels take milliseconds to start, but they interpret values, and a few values recur.
So their verdicts are remembered. A probability never recurs, and is treated as they treat a
stand-in. Any other case, and any that they refuse, is read as a table of one row.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from ..core.votes import Votes
from ..model.cases import Cases
from ..model.model import Model
from ..tables.cells.cells import meanings
from ..tables.labels.probabilities import add_up
from .inputs import Reader

_STAND_IN = 1 / 3
_MOST_REMEMBERED = 10_000


def is_one_case(X: Any) -> bool:
    return isinstance(X, Mapping)


class OneCaseReader:
    """Threads may share it: at worst, two of them work out the same verdict."""

    def __init__(self, reader: Reader) -> None:
        self._reader, columns = reader, reader.columns
        by_class = {name for names in reader.by_class.values() for name in names}
        self._voters = set(columns.experts) - by_class
        self._inputs = {*columns.features, *columns.probabilities}
        self._verdicts: dict[Any, Any] = {}

    def cases(self, case: Mapping[Any, Any], model: Model, group: Any) -> Cases:
        groups = None if group is None else pd.DataFrame([group])
        with suppress(ValueError, TypeError, KeyError):  # The table's rules will name the cause.
            if (cases := self._remembered(case, model, groups)) is not None:
                return cases
        table = self._reader.aligned(_as_row(case), "the model")
        return self._reader.cases(table, model, groups, with_votes=True)

    def _remembered(self, case: Mapping[Any, Any], model: Model, groups: Any) -> Cases | None:
        reader, experts = self._reader, [name for name in case if name in self._voters]
        others = frozenset(case.keys() - self._voters - self._inputs)
        if others and not self._are_ignored({name: case[name] for name in others}):
            return None
        cast = self._votes([case[name] for name in experts])
        votes = Votes._of_one_case(cast, len(experts), len(model.classes))
        cases = Cases(votes=votes, experts=experts, classifier=self._classifier(case))
        if model.learners.reads_features or model.uses_group:
            row = _as_row({name: case[name] for name in case if name in self._inputs})
            row = reader.aligned(row, "the model")
            groups = reader.groups(row, groups) if model.uses_group else None
            cases = replace(cases, **reader.features(row, model), groups=groups)
        return cases

    def _recall(self, key: Any, work_out: Any) -> Any:
        if (verdict := self._verdicts.get(key)) is None:
            if len(self._verdicts) >= _MOST_REMEMBERED:
                self._verdicts.clear()
            verdict = self._verdicts[key] = work_out()
        return verdict

    def _are_ignored(self, extras: dict[Any, Any]) -> bool:
        """Whether these keys, which the fit did not have, name no column and hold no vote."""

        def are_strange() -> bool:
            row = self._reader.aligned(_as_row(dict.fromkeys(extras, _STAND_IN)), "the model")
            return set(row.columns) == set(extras) and not self._reader.voters(row)

        if any(value in self._labels for value in extras.values()):
            extras = {name: extras[name] for name in extras.keys() - self._reader.columns.ignored}
            if any(value in self._labels for value in extras.values()):
                return False
        return self._recall(("keys", *extras), are_strange)

    @cached_property
    def _labels(self) -> set[Any]:
        return {*self._reader.labelling.names.tolist(), 0, 1}

    @cached_property
    def _declared(self) -> set[Any]:
        """What is missing by the user's word, in some column or in all."""
        declared = self._reader.labelling.options.missing or ()
        return set(meanings([*declared, *(each.partition("=")[2] for each in declared)]))

    @cached_property
    def _not_probabilities(self) -> set[Any]:
        return {*self._reader.labelling.named.meanings, *self._declared}

    def _is_probability(self, value: Any) -> bool:
        is_float = isinstance(value, (float, np.floating))
        return is_float and 0 < value < 1 and value not in self._not_probabilities

    def _votes(self, values: list[Any]) -> dict[int, float]:
        """By their place among the values. Of two classes, a value may depend on the others."""
        labelling = self._reader.labelling
        is_rated = labelling.options.ratings is not None or labelling.options.cut is not None
        given = {
            place: _STAND_IN if not is_rated and self._is_probability(value) else value
            for place, value in enumerate(values)
            if value is not None and value == value
        }
        if labelling.names.size > 2:
            votes = {j: self._decoded(frozenset([value]))[value] for j, value in given.items()}
        else:
            decoded = self._decoded(frozenset(given.values()))
            votes = {place: decoded[value] for place, value in given.items()}
        for place, value in given.items():
            if value is _STAND_IN:
                votes[place] = values[place] if votes[place] < 0.5 else 1 - values[place]
        return {place: vote for place, vote in votes.items() if vote == vote}

    def _decoded(self, values: frozenset[Any]) -> dict[Any, float]:
        def decode() -> dict[Any, float]:
            if self._declared and self._declared.intersection(meanings(map(str, values))):
                raise KeyError("it depends on the column")
            return self._reader.decoded(list(values))

        return self._recall(values, decode) if values else {}

    def _classifier(self, case: Mapping[Any, Any]) -> Floats | None:
        if not (names := self._reader.columns.probabilities):
            return None
        given = [case[name] for name in names]
        if len(given) == 1 and self._is_probability(given[0]):
            given.append(1 - float(given[0]))
        elif not (given[1:] and all(0 <= p <= 1 for p in given) and add_up(sum(given), len(given))):
            return self._reader.classifier(_as_row({name: case[name] for name in names}))
        return np.array([given], float).take(self._class_order, axis=1) / float(sum(given))

    @cached_property
    def _class_order(self) -> Indices:
        """For each class, its place among the classifier's columns. A lone one implies a second."""
        names = self._reader.columns.probabilities
        rising = np.arange(1.0, max(len(names), 2) + 1)
        row = _as_row(dict(zip(names, rising / rising.sum(), strict=False)))
        return np.argsort(np.argsort(np.ravel(self._reader.classifier(row))))  # type: ignore[arg-type]


def _as_row(case: Mapping[Any, Any]) -> pd.DataFrame:
    return pd.DataFrame([dict(case)], columns=pd.Index(case, dtype=object, tupleize_cols=False))
