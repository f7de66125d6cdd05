"""What a fitted estimator and a saved model both do with new cases."""

import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats
from ..model.cases import Cases
from ..model.model import Model
from ..model.routing import Limits, Staff
from ..operations.following import next_questions, outcome
from .alignment import by_expert, on_call
from .inputs import Reader
from .one_case import OneCaseReader, is_one_case

_ONE_ROW = pd.RangeIndex(1)
_QUESTION = pd.Index(["case", "expert", "value"])


class Predictor:
    """X is a table of cases, or one case as a dict from column to value."""

    classes_: np.ndarray
    _model: Model
    _reader: Reader
    _one_case: OneCaseReader

    def predict_proba(self, X: Any) -> Floats:
        """(n, C) probabilities of `classes_`, from whichever votes each case has; (C,) for one."""
        cases = self._cases(X)
        probabilities = self._model.class_probabilities(cases)
        return probabilities[0] if is_one_case(X) else probabilities

    def predict(self, X: Any, *, sensitive_features: Any = None) -> Any:
        """The decision for each case that is expected to cost least.

        Under a promise, it is NaN or None where the case goes for gold.
        """
        cases = self._cases(X, sensitive_features)
        cases, policy = self._model.read(cases), self._model.policy
        for note in self._model.unbounded(cases):
            warnings.warn(note, stacklevel=2)
        found = outcome(self._model, cases)
        decisions = self.classes_[found.decisions]
        if is_one_case(X):
            return None if found.handed_on[0] else decisions.item()
        if policy is None or policy.gold_cost is None:
            return decisions
        nothing: Any = np.nan if decisions.dtype.kind in "iuf" else None
        return np.where(found.handed_on, nothing, decisions)

    def explain(self, X: Any, *, sensitive_features: Any = None) -> pd.DataFrame:
        """What the base rate, the classifier and each vote add to each decision's log-odds."""
        cases = self._cases(X, sensitive_features)
        cases, names = self._model.read(cases), self._reader.labelling.names.tolist()
        rows = self._model.explain(cases, outcome(self._model, cases).decisions, names)
        return rows.assign(case=index_of(X, len(cases))[rows.case])

    def route(
        self,
        X: Any,
        available: Any = None,
        *,
        total: int | None = None,
        spend: float | None = None,
        rounds: int | None = None,
        answers: Any = None,
        budget: int | None = None,
        price: float | None = None,
        capacity: Any = None,
        costs: Any = None,
        trials: int = 0,
        sensitive_features: Any = None,
    ) -> pd.DataFrame:
        """Whom to ask: a row (case, expert, value) per question. An empty table means done.

        ``value`` is the expected fall in the cost of errors, and ``attrs["unclaimed"]`` bounds how
        much more another choice could reach. The votes in a table are not read, and may be left
        out. Those of one case, given as a dict, count as its answers so far.

        Parameters
        ----------
        available : a list of experts, or booleans per expert or per (case, expert), optional
            A DataFrame of booleans is matched by index and columns. By default everyone is.
        total, spend : number, optional
            The most questions that this call may ask, and the most that they may cost.
        rounds : int, optional
            The rounds to go, this one included. A question then waits for the cheaper answers that
            may spare it, and part of ``total`` and ``spend`` is kept for the later rounds.
        answers : columns of votes, optional
            The answers so far, NaN where there is none. No question is asked again.
        budget : int, optional
            The most questions per case, answers included. By default the model's.
        price : float, optional
            Ask only where the value exceeds this times the expert's cost.
        capacity, costs : number, array or mapping from expert, optional
            An expert whom a mapping leaves out has no limit, and a cost of 1.
        trials : int
            Give each expert with fewer votes than this on record enough questions to reach it.
        """
        if is_one_case(X) and isinstance(answers, (Mapping, pd.Series)):
            X, answers = {**X, **dict(answers)}, None
        cases = self._cases(X, sensitive_features, with_votes=False)
        index, known = index_of(X, len(cases)), self._reader.experts
        if answers is not None:
            cases = self._reader.answered(cases, answers, index)
        names, available = on_call(available, index, known, self._reader.by_class)
        staff = Staff(
            experts=names,
            available=available,
            capacity=by_expert(capacity, names, "capacity", np.inf, known),
            costs=by_expert(costs, names, "costs", 1, known),
        )
        limits = Limits(
            total=total, spend=spend, rounds=rounds, budget=budget, price=price, trials=trials
        )
        plan = next_questions(self._model, cases, staff, limits)
        experts, asked = _as_index(*names), plan.committee
        case = asked.case if index is _ONE_ROW else index[asked.case]
        columns = case, experts.take(asked.expert), plan.values
        questions = pd.DataFrame(dict(enumerate(columns)), copy=False)
        questions.columns = _QUESTION.view()
        questions.attrs.update(unclaimed=plan.unclaimed, bill=plan.bill)
        return questions

    def _fitted_reader(self) -> Reader:
        return self._reader

    def _cases(self, X: Any, sensitive_features: Any = None, with_votes: bool = True) -> Cases:
        reader = self._fitted_reader()
        if is_one_case(X):
            return self._one_case.cases(X, self._model, sensitive_features)
        table = reader.aligned(X, type(self).__name__)
        return reader.cases(table, self._model, sensitive_features, with_votes)


@lru_cache(16, typed=True)
def _as_index(*names: Any) -> pd.Index:
    """To infer their type takes as long as to score a case."""
    return pd.Index(names, tupleize_cols=False)


def index_of(X: Any, n_cases: int) -> pd.Index:
    if isinstance(X, pd.DataFrame):
        return X.index
    return _ONE_ROW if n_cases == 1 else pd.RangeIndex(n_cases)
