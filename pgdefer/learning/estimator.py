"""The scikit-learn estimator: a front on the one fit and the one model."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..core import checks
from ..core.checks import Floats
from ..core.files import FilePath
from ..core.votes import Votes
from ..fairness.groups import encode
from .alignment import by_expert, by_index, on_call
from .cases import Cases
from .columns import Columns, as_table, pick
from .expert_table import expert_table
from .featurizer import tidy
from .fitting import fit_model
from .folds import linked
from .hints import Hinter
from .labels import Answers, Labelling, as_gold
from .learners import Learners
from .model_file import save_model
from .routing import Limits, Staff, route
from .settings import Settings


class DeferralClassifier(ClassifierMixin, BaseEstimator):
    """Weigh experts' votes with a classifier's probabilities, and choose whom to ask.

    A vote is one of the classes; with two, it may be a number in [0, 1] for ``classes_[1]``. NaN
    or None is no vote in X, and no gold in y.

    Parameters
    ----------
    classifier : estimator with ``predict_proba``, or columns of X, optional
        An unfitted one is cloned, and weighed by its out-of-fold probabilities. A fitted one is
        used as it is; wrap it in ``FrozenEstimator`` to keep it fitted through cross-validation.
        Columns hold each class's probability; with two classes, one for ``classes_[1]`` will do.
    experts : names, positions, a slice, a mask or a pattern such as "Expert *", optional
        The columns of X that hold votes; by default all. The others go to ``classifier`` and
        ``gate``. A later column that matches the pattern is a new expert.
    gate : `SoftmaxGate`, a clusterer, a tree or a model with ``predict_proba``, optional
        Gives each region of the features its own weights.
    fairness : None, "balanced", "minimax", "balanced_by_label" or "minimax_by_label"
    random_state : int or RandomState, optional
        Seeds the folds. By default they are the same in every fit.
    budget : int, optional
        The most experts whom `route` asks about a case. Every vote in X counts all the same.
    costs : float, array or mapping from expert to cost, optional
        The log-loss charged per unit of an expert's weight. Those not worth it are left out.
    dropout : float
        The share of votes hidden in training, on top of the random subsets that it always uses.
    joint : bool
        Train a logistic classifier on the other columns together with the deferrer.
    error_costs : number, mapping from class, or (C, C) by [true class, decision], optional
        What missing a case of each class costs; of two classes, a miss in false alarms. It
        governs `predict` and `route`.
    max_gap : float or mapping, optional
        The most by which each class's error rate may differ between the groups of
        ``sensitive_features``. A mapping bounds only some: its keys are classes, or with two
        classes "false_positive_rate" and "false_negative_rate". It moves decisions, and never
        probabilities. The columns of X that are not votes serve to guess the group.
    use_group : bool
        Meet ``max_gap`` by each case's own group, which `predict` and `route` then need.
    classes : list, optional
        Every class. By default, those in y and in the votes.

    Attributes
    ----------
    classes_ : the classes, sorted
    experts_ : DataFrame with a row per expert
    gap_ : the certificate of the weights, or None with no gold
    rule_gap_ : the certificate of the decisions under ``max_gap``, or None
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
        error_costs: Any = None,
        max_gap: Any = None,
        use_group: bool = False,
        classes: Any = None,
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
        self.error_costs = error_costs
        self.max_gap = max_gap
        self.use_group = use_group
        self.classes = classes

    def fit(
        self,
        X: Any,
        y: Any = None,
        sensitive_features: Any = None,
        sample_weight: Any = None,
        keep_together: Any = None,
    ) -> "DeferralClassifier":
        """Fit on gold for all, some or none of the cases.

        ``sensitive_features`` serves fairness, ``max_gap``, the gate and `experts_`. Cases with
        the same ``keep_together``, index or text share an inner fold.
        """
        table = as_table(X)
        if not table.shape[1]:
            raise ValueError(
                f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
            )
        n = table.shape[0]
        from_columns = _names_columns(self.classifier)
        columns = Columns.of(table, self.experts, self.classifier if from_columns else None)
        settings = self._settings(columns, None if from_columns else self.classifier)
        gold = as_gold(by_index(y, table, "y", may_lack=True), n)
        answers = _answers(table, columns.experts)
        labelling = Labelling.find(gold, answers, columns.experts, self._classes(gold, columns))
        weights = by_index(sample_weight, table, "sample_weight")
        guesses = self.max_gap is not None and not self.use_group and columns.features
        features = (
            pick(table, columns.features) if guesses or self._reads_features(columns) else None
        )
        cases = Cases(
            votes=labelling.votes(answers, columns.experts),
            experts=columns.experts,
            labels=labelling.labels(gold),
            classifier=columns.classifier(table, labelling.classes),
            features=features,
            groups=_groups(sensitive_features, table),
            weights=None if weights is None else checks.as_vector(weights, "sample_weight", n, 0),
            units=_units(table, features, by_index(keep_together, table, "keep_together")),
        )
        fit = fit_model(cases, labelling.classes, settings)
        for note in fit.notes:
            warnings.warn(note, stacklevel=2)

        self._model, self._columns, self._labelling = fit.model, columns, labelling
        self.classes_, self.gap_, self.experts_ = (
            labelling.classes,
            fit.model.gap,
            expert_table(fit),
        )
        self.classifier_, self.gate_ = fit.model.learners.classifier, fit.model.learners.gate
        named = getattr(sensitive_features, "columns", [getattr(sensitive_features, "name", None)])
        self._group_columns = [str(name) for name in named if name is not None]
        self.rule_gap_ = None if fit.rule is None else fit.rule.duality_gap
        self.n_features_in_ = table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in columns.names):
            self.feature_names_in_ = np.array(columns.names, object)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """(n, C) probabilities of `classes_`, from whichever votes each case has."""
        cases = self._cases(X)
        return self._model.class_probabilities(cases)

    def predict(self, X: Any, *, sensitive_features: Any = None) -> np.ndarray:
        """The decision for each case that is expected to cost least."""
        cases = self._cases(X, sensitive_features)
        cases = self._model.read(cases)
        for note in self._model.unbounded(cases):
            warnings.warn(note, stacklevel=2)
        return self.classes_[self._model.decide(cases)[0]]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """The accuracy of `predict` on the cases that have gold."""
        table, decisions = as_table(X), self.predict(X, sensitive_features=sensitive_features)
        gold = as_gold(by_index(y, table, "y", may_lack=True), len(decisions))
        if not (known := ~checks.is_missing(gold)).any():
            raise ValueError("no case has a true label to score against")
        weights = by_index(sample_weight, table, "sample_weight")
        weights = None if weights is None else np.asarray(weights, float)[known]
        return float(np.average(decisions[known] == gold[known], weights=weights))

    def explain(self, X: Any, *, sensitive_features: Any = None) -> pd.DataFrame:
        """What the base rate, the classifier and each vote add to each decision's log-odds."""
        cases = self._cases(X, sensitive_features)
        rows = self._model.explain(cases, self._model.decide(cases)[0])
        return rows.assign(case=_index(X, len(cases))[rows.case])

    def route(
        self,
        X: Any,
        available: Any = None,
        *,
        total: int | None = None,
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
        much more another choice could reach. Votes in X are not read, and may be left out.

        Parameters
        ----------
        available : a list of experts, or booleans per expert or per (case, expert), optional
            A DataFrame of booleans is matched by index and columns. By default everyone is.
        total : int, optional
            The most questions that this call may ask.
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
        cases, known = self._cases(X, sensitive_features, with_votes=False), self._columns.experts
        index = _index(X, len(cases))
        if answers is not None:
            cases = replace(cases, **self._answered(answers, index))
        names, available = on_call(available, index, known)
        staff = Staff(
            experts=names,
            available=available,
            capacity=by_expert(capacity, names, "capacity", np.inf, known),
            costs=by_expert(costs, names, "costs", 1, known),
        )
        limits = Limits(total=total, budget=budget, price=price, trials=trials)
        plan = route(self._model, cases, staff, limits)
        experts, asked = pd.Index(names, tupleize_cols=False), plan.committee
        questions = pd.DataFrame(
            {"case": index[asked.case], "expert": experts[asked.expert], "value": plan.values}
        )
        questions.attrs["unclaimed"] = plan.unclaimed
        return questions

    def save(self, path: FilePath) -> None:
        """Write a model file for the commands. It can hold no code, so no classifier or gate."""
        check_is_fitted(self)
        if self.classifier_ is not None or self.gate_ is not None:
            raise ValueError(
                "a model file holds no code, so only an estimator with no gate, and with no "
                "classifier or columns for one, can be saved: pickle this one"
            )
        columns = [str(name) for name in self._columns.by_class(self.classes_)]
        named = replace(
            self._model,
            classes=[_as_text(name) for name in self._model.classes],
            experts=[str(name) for name in self._model.experts],
            reading={"classifier_column": columns} if columns else {},
        )
        if (hinter := named.learners.hinter) is not None:
            if len(hinter.texts) > 1:
                raise ValueError("a model file reads one column of text: pickle this estimator")
            learners = Learners(hinter.featurizer, hinter=Hinter(hinter.linear))
            text = {"text": hinter.texts[0]} if hinter.texts else {}
            named = replace(named, learners=learners, reading=named.reading | text)
        if named.uses_group:
            if not self._group_columns:
                raise ValueError(
                    "the commands find each case's group by its column, so fit with "
                    "sensitive_features as a named Series or a DataFrame"
                )
            named = replace(named, reading=named.reading | {"group": self._group_columns})
        groups = [
            " & ".join(map(_as_text, g if isinstance(g, tuple) else [g])) for g in named.groups
        ]
        save_model(replace(named, groups=groups), path)

    def _settings(self, columns: Columns, classifier: Any) -> Settings:
        for name, given in ("classifier", classifier), ("gate", self.gate):
            if given is not None and (isinstance(given, type) or not hasattr(given, "get_params")):
                raise ValueError(f"{name} must be an instance of an estimator, not {given!r}")
        if self.joint and self.classifier is not None:
            raise ValueError(
                "joint=True trains its own logistic classifier, so classifier must be None"
            )
        if self._reads_features(columns) and not columns.features:
            raise ValueError(
                "the classifier or gate has no columns: name the columns of votes in experts"
            )
        random_state = 0 if self.random_state is None else self.random_state
        return Settings(
            classifier=classifier,
            gate=self.gate,
            joint=self.joint,
            fairness=self.fairness,
            budget=self.budget,
            costs=by_expert(self.costs, columns.experts, "costs", 0),
            dropout=self.dropout,
            error_costs=self.error_costs,
            max_gap=self.max_gap,
            use_group=self.use_group,
            seed=(
                int(random_state)
                if isinstance(random_state, (int, np.integer))
                else int(check_random_state(random_state).randint(2**31 - 1))
            ),
        )

    def _reads_features(self, columns: Columns) -> bool:
        learns = self.classifier is not None and not columns.probabilities
        return learns or self.joint or self.gate is not None

    def _classes(self, gold: np.ndarray, columns: Columns) -> Any:
        """Columns of probabilities may speak of numbered classes that no case has shown yet."""
        numbered = range(len(columns.probabilities))
        seen = set(gold[~checks.is_missing(gold)].tolist())
        fits = len(numbered) > 2 and seen and 0 in seen and seen < set(numbered)
        return numbered if self.classes is None and fits else self.classes

    def _cases(self, X: Any, sensitive_features: Any = None, with_votes: bool = True) -> Cases:
        check_is_fitted(self)
        columns, labelling = self._columns, self._labelling
        table = columns.align(as_table(X), type(self).__name__)
        voters = columns.voters(table, self.classes_) if with_votes else []
        features, hinter = None, self._model.learners.hinter
        if self.classifier_ is not None or self.gate_ is not None:
            features = columns.take(table, columns.features)
        elif hinter is not None:
            read = [name for name in columns.features if str(name) in hinter.columns]
            features = columns.take(table, read if columns.named else columns.features)
        return Cases(
            votes=(
                labelling.votes(_answers(table, voters), voters)
                if voters
                else self._model.no_votes(table.shape[0])
            ),
            experts=voters,
            classifier=columns.classifier(table, self.classes_),
            features=features,
            groups=_groups(sensitive_features, table) if self._model.uses_group else None,
        )

    def _answered(self, answers: Any, index: pd.Index) -> dict[str, Any]:
        """Columns that are not an expert's are set aside, so X itself may hold the answers."""
        table, columns = as_table(answers, may_be_empty=True), self._columns
        if isinstance(table, pd.DataFrame) and (columns.named or len(table) != len(index)):
            if not table.index.equals(index):
                if not (table.index.is_unique and table.index.isin(index).all()):
                    raise ValueError("answers needs a row per case, under the index of X")
                table = table.reindex(index)
            table = columns.respelled(table)
            voters = [
                name
                for name in table.columns
                if name in columns.experts or name not in columns.names
            ]
            table = table[voters]
        elif table.shape != (len(index), len(columns.experts)):
            raise ValueError(
                f"answers needs a row per case and a column per expert, "
                f"{(len(index), len(columns.experts))}, not shape {table.shape}"
            )
        else:
            voters = columns.experts
        said = table if isinstance(table, Votes) else Answers.of(table)
        return {"votes": self._labelling.votes(said, voters), "experts": voters}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.input_tags.allow_nan = self.classifier is None and self.gate is None and not self.joint
        return tags


def _names_columns(classifier: Any) -> bool:
    kinds = str, int, np.integer, slice, list, tuple, range, np.ndarray, pd.Index
    return isinstance(classifier, kinds)


def _answers(table: Any, voters: list[Any]) -> Answers | Votes:
    cast = pick(table, voters)
    return cast if isinstance(cast, Votes) else Answers.of(cast)


def _groups(sensitive_features: Any, table: Any) -> np.ndarray | None:
    """A name per case. Several columns give tuples."""
    groups = by_index(sensitive_features, table, "sensitive_features")
    if groups is None:
        return None
    codes, names = encode(groups, table.shape[0])
    return pd.Index(names, dtype=object, tupleize_cols=False).to_numpy()[codes]


def _index(X: Any, n_cases: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(n_cases)


def _as_text(label: Any) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _units(table: Any, features: Any, keep_together: Any) -> Any:
    """Cases are copies if they share an index, a text or all their features."""
    n, copies = table.shape[0], []
    if keep_together is not None:
        keep_together = np.asarray(keep_together)
        checks.check_length(keep_together, "keep_together", n)
    if features is not None:
        frame = pd.DataFrame(features).infer_objects()
        for _, column in frame.items():
            if (
                pd.api.types.infer_dtype(column) == "string"
                and column.str.contains(" ").mean() > 0.5
            ):
                copies.append(tidy(column.fillna("").tolist()))
        if frame.shape[1] > 2:
            copies.append(
                pd.util.hash_pandas_object(frame.astype(str) if copies else frame, index=False)
            )
    index = pd.factorize(table.index)[0] if isinstance(table, pd.DataFrame) else None
    return linked(n, named=[keep_together], texts=[index, *copies])
