"""The scikit-learn estimator: a front on the one fit and the one model."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..core import checks
from ..core.checks import Seed
from ..core.files import FilePath
from ..model.cases import Cases
from ..model.expert_table import expert_table
from ..model.file.document import save_model
from ..model.fitting import fit_model
from ..model.settings import Settings
from ..operations.equalising import bound
from ..operations.following import outcome
from ..operations.gold import sample_weights
from ..operations.monitoring import Monitoring, monitor
from ..operations.promising import ROUNDS, as_targets, draft, promise
from ..operations.sampling import draw
from ..tables.labels.chances import as_chances
from .alignment import by_expert, by_index
from .columns import Columns, as_table, pick
from .export import for_commands
from .inputs import Reader, groups_of, times_of, units_of
from .labels import as_gold
from .one_case import OneCaseReader
from .policy import PromisedPolicy
from .predictor import Predictor, index_of


class DeferralClassifier(Predictor, ClassifierMixin, BaseEstimator):
    """Weigh experts' votes with a classifier's probabilities, and choose whom to ask.

    A vote is one of the classes; with two, it may be a number in [0, 1] for ``classes_[1]``. NaN
    or None is no vote in X, and no gold in y. An expert may answer with probabilities, in a column
    per class (``gpt_cat``, ``gpt_dog``) or in one column of arrays or dicts.

    Parameters
    ----------
    classifier : estimator with ``predict_proba``, or columns of X, optional
        An unfitted one is cloned, and weighed by its out-of-fold probabilities. A fitted one is
        used as it is; wrap it in ``FrozenEstimator`` to keep it fitted through cross-validation.
        Columns hold each class's probability; with two classes, one for ``classes_[1]`` will do.
    experts : names, positions, a slice, a mask or a pattern such as "Expert *", optional
        The columns of X that hold votes; by default all. The others go to ``classifier`` and
        ``gate``. A later column that matches the pattern is a new expert.
    gate : `SoftmaxGate`, `NeuralGate`, a clusterer, a tree or any classifier, optional
        Gives each region of the features its own weights.
    fairness : None, "balanced", "minimax", "balanced_by_label" or "minimax_by_label"
        Minimise the mean, or the worst, of the losses of the groups in ``sensitive_features``.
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
    gap_ : the certificate of the weights, or None with no sampled gold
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
        gold_chance: Any = None,
        time: Any = None,
    ) -> "DeferralClassifier":
        """Fit on gold for all, some or none of the cases.

        ``sensitive_features`` serves fairness, ``max_gap``, the gate and `experts_`. Cases with
        the same ``keep_together``, index or text share an inner fold.

        ``gold_chance`` is each case's chance of having been checked, NaN for gold that was found,
        as appeals are; or "random" or "found" for all of it. Without it, partial gold is taken to
        be found unless it looks like a fair sample, and a warning says which.

        With ``time``, the date or number at which each case came, an expert who has changed is
        judged on their votes since the change.
        """
        table = as_table(X)
        if not table.shape[1]:
            raise ValueError(
                f"X has 0 feature(s) (shape={table.shape}) while a minimum of 1 is required."
            )
        from_columns = _names_columns(self.classifier)
        columns = Columns.of(table, self.experts, self.classifier if from_columns else None)
        self._check_learners(columns, None if from_columns else self.classifier)
        reader, cases = Reader.for_training(table, y, columns, self.classes)
        settings = self._settings(reader, None if from_columns else self.classifier)
        guesses = self.max_gap is not None and not self.use_group and columns.features
        if guesses or self._reads_features(columns):
            cases = replace(cases, features=pick(table, columns.features))
        if (weights := by_index(sample_weight, table, "sample_weight")) is not None:
            weights = checks.as_vector(weights, "sample_weight", len(cases), 0)
        cases = replace(
            cases,
            groups=groups_of(sensitive_features, table),
            weights=weights,
            gold_chance=as_chances(
                by_index(gold_chance, table, "gold_chance", may_lack=True), cases.has_gold
            ),
            units=units_of(table, cases.features, keep_together),
            times=times_of(time, table),
        )
        # Inner models get their weights by keyword, whatever the outer ones have requested.
        with config_context(enable_metadata_routing=False):
            fit = bound(fit_model(cases, reader.labelling.names, settings), settings)
        for note in fit.notes:
            warnings.warn(note, stacklevel=2)

        self._model, self._reader, self._one_case = fit.model, reader, OneCaseReader(reader)
        self.classes_, self.experts_ = reader.labelling.classes, expert_table(fit)
        self.gap_ = fit.model.gap
        self.classifier_, self.gate_ = fit.model.learners.classifier, fit.model.learners.gate
        named = getattr(sensitive_features, "columns", [getattr(sensitive_features, "name", None)])
        self._group_columns = [str(name) for name in named if name is not None]
        self.rule_gap_ = None if fit.rule is None else fit.rule.duality_gap
        self.n_features_in_ = table.shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in columns.names):
            self.feature_names_in_ = np.array(columns.names, object)
        return self

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, sensitive_features: Any = None
    ) -> float:
        """The accuracy of `predict` on the cases that have gold."""
        table, decisions = as_table(X), self.predict(X, sensitive_features=sensitive_features)
        gold = as_gold(by_index(y, table, "y", may_lack=True), len(decisions))
        right = self._reader.labelling.matches(gold, decisions)
        if not (known := ~np.isnan(right)).any():
            raise ValueError("no case has a true label to score against")
        weights = by_index(sample_weight, table, "sample_weight")
        weights = None if weights is None else np.asarray(weights, float)[known]
        return float(np.average(right[known], weights=weights))

    def promise(
        self,
        X: Any,
        y: Any,
        *,
        max_error: float | None = None,
        min_recall: Any = None,
        min_precision: Any = None,
        costs: Any = 1,
        gold_cost: float | None = None,
        confidence: float = 0.95,
        rounds: int = ROUNDS,
        gold_chance: Any = None,
        keep_together: Any = None,
        sensitive_features: Any = None,
    ) -> PromisedPolicy:
        """The cheapest policy that is shown to keep these rates, on gold that `fit` has not seen.

        The policy is replayed on the votes in X. If none passes, a ValueError says what can be
        promised, and how much more gold it would take. The estimator is not changed.

        Parameters
        ----------
        max_error : float, optional
            The highest error rate, as 0.02 for 2%.
        min_recall, min_precision : mapping from class, or with two classes a number, optional
            A number is for ``classes_[1]``. Every bound that is given must hold.
        costs : number, array or mapping from expert
            Of a question. An expert whom a mapping leaves out costs 1.
        gold_cost : float, optional
            With it, the cases that stay in doubt are handed on for gold, and count as right.
        confidence : float
            The chance that the promise is true, over the draw of the gold.
        rounds : int
            The most rounds of questions.
        gold_chance, keep_together
            As for `fit`. Only sampled gold is used, and cases that are kept together count as one.
        """
        cases = self._with_gold(X, y, gold_chance, keep_together, sensitive_features)
        known, by_name = self._reader.experts, self._reader.labelling.by_name
        named: Any = {}
        if not isinstance(costs, Real):
            names = (
                list(dict.fromkeys([*known, *cases.experts])) if hasattr(costs, "keys") else known
            )
            prices = by_expert(costs, names, "costs", 1)
            named, costs = (
                zip(
                    names,
                    checks.as_vector(prices, "costs", len(names), 0, per="expert"),
                    strict=True,
                ),
                1,
            )
        classes = self._model.classes
        targets = as_targets(classes, max_error, by_name(min_recall), by_name(min_precision))
        terms = draft(len(classes), targets, dict(named), costs, gold_cost, confidence, rounds)
        weights, assumed = sample_weights(cases)
        for note in assumed:
            warnings.warn(note, stacklevel=2)
        return PromisedPolicy(self, promise(self._model, cases, weights, terms))

    def sample(
        self, X: Any, size: int, rng: Seed = None, *, sensitive_features: Any = None
    ) -> pd.DataFrame:
        """Which cases to send for gold: a row (case, chance) for each of ``size``.

        Doubtful cases are likelier. Give the chances to `fit` and `monitor` as ``gold_chance``.
        """
        cases = self._cases(X, sensitive_features)
        rows, chances = draw(outcome(self._model, cases), size, rng)
        return pd.DataFrame({"case": index_of(X, len(cases))[rows], "chance": chances})

    def monitor(
        self,
        X: Any,
        y: Any = None,
        *,
        gold_chance: Any = None,
        sensitive_features: Any = None,
        keep_together: Any = None,
        time: Any = None,
    ) -> Monitoring:
        """A period's rates, from any sampled gold, and what has changed since `fit`, from none.

        X holds the votes that the decisions were made from. ``sensitive_features`` gives rates by
        group, and ``time``, of dates or numbers, a trend. The rest are as for `fit`.
        """
        cases, table = (
            self._with_gold(X, y, gold_chance, keep_together, sensitive_features),
            as_table(X),
        )
        cases = replace(
            cases, groups=groups_of(sensitive_features, table), times=times_of(time, table)
        )
        return monitor(self._model, cases, index_of(X, len(cases)))

    def save(self, path: FilePath) -> None:
        """Write a model file for the commands. It can hold no code, so no classifier or gate."""
        check_is_fitted(self)
        save_model(for_commands(self._model, self._reader, self._group_columns), path)

    def _check_learners(self, columns: Columns, classifier: Any) -> None:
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

    def _settings(self, reader: Reader, classifier: Any) -> Settings:
        random_state = 0 if self.random_state is None else self.random_state
        return Settings(
            classifier=classifier,
            gate=self.gate,
            joint=self.joint,
            fairness=self.fairness,
            budget=self.budget,
            costs=by_expert(self.costs, reader.experts, "costs", 0),
            dropout=self.dropout,
            error_costs=reader.labelling.by_name(self.error_costs),
            max_gap=reader.labelling.by_name(self.max_gap),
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

    def _fitted_reader(self) -> Reader:
        if not hasattr(self, "_reader"):
            check_is_fitted(self)  # which says so in scikit-learn's words
        return self._reader

    def _with_gold(self, X: Any, y: Any, chance: Any, keep_together: Any, groups: Any) -> Cases:
        cases, table = self._cases(X, groups), as_table(X)
        gold = as_gold(by_index(y, table, "y", may_lack=True), len(cases))
        labels = self._reader.labelling.labels(gold)
        chance = as_chances(by_index(chance, table, "gold_chance", may_lack=True), labels >= 0)
        units = units_of(table, cases.features, keep_together)
        return replace(cases, labels=labels, gold_chance=chance, units=units)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        tags.input_tags.allow_nan = self.classifier is None and self.gate is None and not self.joint
        return tags


def _names_columns(classifier: Any) -> bool:
    kinds = str, int, np.integer, slice, list, tuple, range, np.ndarray, pd.Index
    return isinstance(classifier, kinds)
