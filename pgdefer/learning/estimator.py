"""The scikit-learn estimator."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d

from ..core import checks
from ..core.checks import Floats
from ..core.votes import Votes
from . import learners
from .columns import Columns, as_table, pick, read_availability, read_votes, speaks_in_classes
from .expert_table import expert_table
from .weighing import Policy, fit_weighing


class DeferralClassifier(ClassifierMixin, BaseEstimator):
    """Weigh experts' votes with a classifier's probability, and choose whom to ask.

    Experts who are reliably wrong are flipped, and all are shrunk toward a pooled weight by a
    cross-validated ridge. A vote is one of the two labels, or a number in [0, 1] for
    ``classes_[1]``; NaN or None is no vote.

    Parameters
    ----------
    classifier : estimator with ``predict_proba``, or a column of X, optional
        An unfitted one is cloned, and weighed by its out-of-fold probabilities. A fitted one is
        used as it is; wrap it in ``FrozenEstimator`` to keep it fitted through cross-validation.
        A column holds probabilities of ``classes_[1]``.
    experts : names, positions, a slice, a mask or a pattern such as "Expert *", optional
        The columns of X that hold votes; by default all. The others go to ``classifier`` and
        ``gate``. With a pattern or the default, a column first seen at prediction is a new expert.
    gate : `SoftmaxGate`, a clusterer, a tree or a model with ``predict_proba``, optional
        Gives each region of the features its own weights.
    fairness : None, "balanced", "minimax", "balanced_by_label" or "minimax_by_label"
    random_state : int or RandomState, optional
        Seeds the folds. By default they are the same in every fit.
    budget : int, optional
        The most experts per case. The weights are fitted for it, and only that many votes count.
    costs : float, array or mapping from expert to cost, optional
        The log-loss charged per unit of an expert's weight.
    dropout : float
        The share of votes hidden in training.
    joint : bool
        Train a logistic classifier on the other columns together with the deferrer.

    Attributes
    ----------
    classes_ : the two labels
    experts_ : DataFrame with a row per expert
    gap_ : the certificate of the final fit
    classifier_, gate_ : the fitted ones, or None
    """

    def __init__(
        self,
        classifier: Any = None,
        experts: Any = None,
        gate: Any = None,
        fairness: str | None = None,
        random_state: Any = None,
        *,
        budget: int | None = None,
        costs: Any = None,
        dropout: float = 0.0,
        joint: bool = False,
    ) -> None:
        self.classifier = classifier
        self.experts = experts
        self.gate = gate
        self.fairness = fairness
        self.random_state = random_state
        self.budget = budget
        self.costs = costs
        self.dropout = dropout
        self.joint = joint

    def fit(
        self, X: Any, y: Any, sensitive_features: Any = None, sample_weight: Any = None
    ) -> "DeferralClassifier":
        """``sensitive_features`` serves fairness, the gate and `experts_`, never prediction."""
        table = as_table(X)
        if not table.shape[1]:
            raise ValueError(
                f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
            )
        classes, labels = _two_classes(y, table.shape[0])
        if sample_weight is not None:
            sample_weight = checks.as_vector(sample_weight, "sample_weight", labels.size, low=0)
            if np.unique(labels[sample_weight > 0]).size < 2:
                raise ValueError(
                    "sample_weight is zero for every case of a class, and both classes are needed"
                )
        from_column = isinstance(self.classifier, (str, Integral))
        columns = Columns.of(table, self.experts, self.classifier if from_column else None)
        cast = pick(table, columns.experts)
        vote_classes = classes if speaks_in_classes(cast, classes) else None
        votes = read_votes(cast, vote_classes)
        for name, given in (
            ("classifier", None if from_column else self.classifier),
            ("gate", self.gate),
        ):
            if given is not None and (isinstance(given, type) or not hasattr(given, "get_params")):
                raise ValueError(f"{name} must be an instance of an estimator, not {given!r}")
        if self.joint and self.classifier is not None:
            raise ValueError(
                "joint=True trains its own logistic classifier, so classifier must be None"
            )
        learns = self.joint or (self.classifier is not None and not from_column)
        if (learns or self.gate is not None) and not columns.features:
            raise ValueError(
                "the classifier or gate has no columns: name the columns of votes in experts"
            )

        random_state = 0 if self.random_state is None else self.random_state
        seed = int(check_random_state(random_state).randint(2**31 - 1))
        features = pick(table, columns.features) if columns.features else None
        training = learners.Training(
            votes, features, labels, classes, sensitive_features, sample_weight, seed
        )
        classifier = gate = membership = None
        held_out = columns.probabilities(table) if from_column else None
        if self.joint:
            classifier, held_out = learners.fit_jointly(training, self.fairness)
        elif learns:
            classifier, held_out = learners.fit_classifier(self.classifier, training)
        if self.gate is not None:
            gate, membership = learners.fit_gate(self.gate, training, held_out)
        policy = Policy(
            self.fairness, self.budget, _by_name(self.costs, columns.experts, "costs"), self.dropout
        )
        self._weighing = fit_weighing(
            votes, labels, held_out, membership, policy, sensitive_features, sample_weight, seed
        )
        self._columns, self._vote_classes = columns, vote_classes
        self.classes_, self.classifier_, self.gate_, self.gap_ = (
            classes,
            classifier,
            gate,
            self._weighing.gap,
        )
        self.experts_ = expert_table(
            columns.experts, self._weighing, votes, labels, membership, sensitive_features
        )
        self.n_features_in_ = table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in columns.names):
            self.feature_names_in_ = np.array(columns.names, object)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(n, 2) probabilities of `classes_`. A case with no votes gets the classifier's own."""
        table, columns = self._aligned(X), self._columns
        voters = columns.voters(table)
        votes = (
            table
            if isinstance(table, Votes)
            else read_votes(pick(table, voters), self._vote_classes)
        )
        own = None if columns.probability is None else columns.probabilities(table)
        if self.classifier_ is not None:
            own = learners.probabilities(
                self.classifier_, columns.take(table, columns.features), self.classes_
            )
        weighing = self._weighing.select(self.experts_.index.get_indexer(voters))
        positive = weighing.probabilities(votes, own, self._memberships(table))
        return np.column_stack([1 - positive, positive])

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class of each case."""
        positive = self.predict_proba(X)[:, 1] > 0.5
        return self.classes_[positive.astype(int)]

    def route(
        self,
        X: Any,
        available: Any = None,
        *,
        budget: int | None = None,
        capacity: Any = None,
        costs: Any = None,
    ) -> pd.DataFrame:
        """Whom to ask: a row (case, expert) per question, each case's best expert first.

        Votes in X are not read, and a DataFrame may leave their columns out.

        Parameters
        ----------
        available : a list of experts, or booleans per expert or per (case, expert), optional
            A DataFrame of booleans is matched by index and columns. By default everyone is.
        budget : int, optional
            By default the fitted budget; with none, everyone whose vote counts is asked.
        capacity, costs : number, array or mapping from expert, optional
            As for `committees.assign`. An expert whom a mapping leaves out has no limit or cost.
        """
        table = self._aligned(X)
        cases = X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(table.shape[0])
        known = self._columns.experts
        names, available = read_availability(available, cases, known)
        committee = self._weighing.select(self.experts_.index.get_indexer(names)).route(
            available,
            self._memberships(table),
            budget,
            capacity=_by_name(capacity, names, "capacity", np.inf, known),
            costs=_by_name(costs, names, "costs", 0, known),
        )
        experts = pd.Index(names, tupleize_cols=False)
        return pd.DataFrame({"case": cases[committee.case], "expert": experts[committee.expert]})

    def _aligned(self, X: Any) -> Any:
        check_is_fitted(self)
        return self._columns.align(as_table(X), type(self).__name__)

    def _memberships(self, table: Any) -> Any:
        if self.gate_ is None:
            return None
        return learners.memberships(self.gate_, self._columns.take(table, self._columns.features))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.allow_nan = self.classifier is None and self.gate is None and not self.joint
        return tags


def _two_classes(y: Any, n_cases: int) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None")
    y = column_or_1d(y, warn=True)
    checks.check_length(y, "y", n_cases)
    if (missing := checks.is_missing(y)).any():
        raise ValueError(
            f"y has NaN or None for case {np.argmax(missing)}: every case needs a label"
        )
    if y.dtype.kind == "f":
        checks.check_range(y, "y", -checks.MAX_MAGNITUDE, checks.MAX_MAGNITUDE)
    try:
        classes, labels = np.unique(y, return_inverse=True)
    except TypeError:
        raise ValueError("y mixes labels of different types, such as text and numbers") from None
    if classes.size == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}, and two are needed")
    if classes.size > 2:
        raise ValueError(
            f"Only binary classification is supported. The target is {type_of_target(y)}, with "
            f"{classes.size} values"
        )
    return classes, labels


def _by_name(values: Any, names: list[Any], what: str, default: float = 0.0, also: Any = ()) -> Any:
    """A mapping or Series from experts as an array in the order of ``names``; else as it is."""
    if not isinstance(values, (Mapping, pd.Series)):
        return values
    if strangers := set(values.keys()) - {*names, *also}:
        raise ValueError(f"{what} names {sorted(strangers, key=str)[0]!r}, who is not an expert")
    return [values.get(name, default) for name in names]
