"""The estimator's X, and what comes with it, as `Cases`."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core import checks
from ..core.checks import Floats, Indices
from ..core.groups import encode
from ..core.votes import Votes
from ..model.cases import Cases
from ..model.folds import linked
from ..model.model import Model
from ..model.text import is_prose, tidy
from ..tables.labels.ballots import VoteCells
from ..tables.labels.probabilities import read_classifier
from ..tables.labels.tally import ALONE, Tally
from .alignment import by_index
from .cells import as_text, ballots_in, class_columns, column, spread
from .columns import Columns, as_table, pick
from .labels import Labelling, as_gold


@dataclass(frozen=True, eq=False)
class Reader:
    """The roles of X's columns, and the classes, as ``fit`` found them.

    ``by_class`` holds the columns of each expert who has one per class, and ``spoken_of`` the
    class of each of the classifier's columns.
    """

    columns: Columns
    labelling: Labelling
    by_class: dict[Any, list[Any]]
    experts: list[Any]
    spoken_of: dict[str, str]

    @classmethod
    def for_training(
        cls, table: Any, y: Any, columns: Columns, classes: Any
    ) -> tuple["Reader", Cases]:
        """The reader, and the cases' votes, labels and probabilities."""
        gold = as_gold(by_index(y, table, "y", may_lack=True), table.shape[0])
        seen = pd.unique(gold[~checks.is_missing(gold)]) if classes is None else classes
        by_class = class_columns(table, columns.experts, list(map(as_text, seen)))
        ballots = _ballots(table, columns.experts, by_class, "X", notes := list[str]())
        try:
            labelling = Labelling.find(gold, ballots, classes, len(columns.probabilities))
            votes, experts, probabilities = _tally(ballots, labelling, len(gold), fitting=True)
        except ValueError as error:
            if columns.everyone and str(error).startswith("X:"):
                error.args = (f"{error}. If a column is not an expert's, name the experts",)
            raise
        experts = columns.experts if isinstance(ballots, Votes) else experts
        classifier, spoken_of = _classifier(table, columns, labelling, {})
        if votes.most_per_case == 1 and classifier is None and checks.is_missing(gold).all():
            notes.append(f"X: {ALONE}.")
        for note in dict.fromkeys(notes):
            warnings.warn(note, stacklevel=3)
        return cls(columns, labelling, by_class, experts, spoken_of), Cases(
            votes=votes,
            experts=experts,
            probabilities=probabilities,
            labels=labelling.labels(gold),
            classifier=classifier,
        )

    def aligned(self, X: Any, owner: str) -> Any:
        """X as a table, under the names that its columns had in the fit."""
        return self.columns.align(as_table(X), owner)

    def cases(self, table: Any, model: Model, sensitive_features: Any, with_votes: bool) -> Cases:
        """From an `aligned` table."""
        voters = self.voters(table) if with_votes else []
        cases = Cases(
            votes=model.no_votes(table.shape[0]),
            experts=[],
            classifier=self.classifier(table),
            **self.features(table, model),
            groups=self.groups(table, sensitive_features) if model.uses_group else None,
        )
        return self._heard(cases, table, voters, "X") if voters else cases

    def voters(self, table: Any) -> list[Any]:
        return self.columns.voters(table, self.labelling.names)

    def decoded(self, values: list[Any]) -> dict[Any, float]:
        """The vote that each of these distinct values stands for, or NaN."""
        table = pd.DataFrame([values], dtype=object)
        ballots = ballots_in(table, table.columns.tolist(), {}, "X", [])
        votes = self.labelling.votes(ballots, 1).votes.to_matrix()[0].tolist()
        return dict(zip(values, votes, strict=True))

    def classifier(self, table: Any) -> Floats | None:
        return _classifier(table, self.columns, self.labelling, self.spoken_of)[0]

    def features(self, table: Any, model: Model) -> dict[str, Any]:
        """What the model's learners read, as fields of `Cases`."""
        columns, learners = self.columns, model.learners
        if learners.classifier is not None or learners.gate is not None:
            return {"features": columns.take(table, columns.features)}
        if learners.proxy is None:
            return {}
        read = [name for name in columns.features if str(name) in learners.proxy.columns]
        return {"features": columns.take(table, read if columns.named else columns.features)}

    def groups(self, table: Any, sensitive_features: Any) -> np.ndarray | None:
        return groups_of(sensitive_features, table)

    def answered(self, cases: Cases, answers: Any, index: pd.Index) -> Cases:
        """Columns that are not an expert's are set aside, so X itself may hold the answers."""
        table, columns = as_table(answers, may_be_empty=True), self.columns
        voters, shape = columns.experts, (len(index), len(columns.experts))
        if isinstance(table, pd.DataFrame) and (columns.named or len(table) != len(index)):
            if not table.index.equals(index):
                if not (table.index.is_unique and table.index.isin(index).all()):
                    raise ValueError("answers needs a row per case, under the index of X")
                table = table.reindex(index)
            table, others = columns.respelled(table), {*columns.names} - {*columns.experts}
            voters = [name for name in table.columns if name not in others]
        elif table.shape != shape:
            raise ValueError(
                f"answers needs a row per case and a column per expert, {shape}, "
                f"not shape {table.shape}"
            )
        elif not isinstance(table, Votes):
            table = pd.DataFrame(np.asarray(table), columns=voters).infer_objects()
        return self._heard(cases, table, voters, "answers")

    def _heard(self, cases: Cases, table: Any, voters: list[Any], keyword: str) -> Cases:
        present, by_class = set(voters), {}
        for expert, names in self.by_class.items():
            if lacking := [name for name in names if name not in present]:
                if len(lacking) < len(names):
                    raise ValueError(f"{keyword} lacks {lacking[0]!r}, a column of {expert!r}")
            else:
                by_class[expert] = names
        old = set(self.columns.experts)
        new = [name for name in voters if name not in old]
        by_class |= class_columns(table, new, self.labelling.voting.names, self.experts)
        ballots = _ballots(table, voters, by_class, keyword, [])
        votes, experts, probabilities = _tally(ballots, self.labelling, len(cases))
        experts = voters if isinstance(ballots, Votes) else experts
        return replace(cases, votes=votes, experts=experts, probabilities=probabilities)


def _ballots(
    table: Any, names: list[Any], by_class: dict[Any, list[Any]], keyword: str, notes: list[str]
) -> VoteCells | Votes:
    if isinstance(table, Votes):
        return table if keyword == "answers" else pick(table, names)
    return ballots_in(table, names, by_class, keyword, notes)


def _tally(
    ballots: VoteCells | Votes, labelling: Labelling, n_cases: int, fitting: bool = False
) -> Tally:
    if not isinstance(ballots, Votes):
        return labelling.votes(ballots, n_cases, fitting)
    if ballots.n_classes != labelling.classes.size:
        raise ValueError(
            f"the votes have {ballots.n_classes} classes, not {labelling.classes.size}"
        )
    return Tally(ballots, [], None)


def _classifier(
    table: Any, columns: Columns, labelling: Labelling, stated: dict[str, str]
) -> tuple[Floats | None, dict[str, str]]:
    if not (names := columns.probabilities):
        return None, {}
    classes = labelling.named
    if len(names) > 1 and not any(isinstance(name, (str, tuple)) for name in names):
        stated = dict(zip(map(str, names), classes.names, strict=False))  # Positions name no class.
    columns.require(table, names)
    is_lone = len(names) == 1 and isinstance(table, pd.DataFrame)
    if is_lone and (by_class := spread(table[names[0]])) is not None:
        table, names = by_class, by_class.columns.tolist()
    return read_classifier([column(table, name, "X", []) for name in names], classes, stated)


def groups_of(sensitive_features: Any, table: Any) -> np.ndarray | None:
    """A name per case. Several columns give tuples."""
    groups = by_index(sensitive_features, table, "sensitive_features")
    if groups is None:
        return None
    codes, names = encode(groups, table.shape[0])
    return pd.Index(names, dtype=object, tupleize_cols=False).to_numpy()[codes]


def times_of(time: Any, table: Any) -> np.ndarray | None:
    """Numbers, or dates in UTC."""
    if time is None:
        return None
    times = pd.Series(by_index(time, table, "time"))
    if not pd.api.types.is_numeric_dtype(times):
        times = pd.to_datetime(times, format="ISO8601", utc=True).dt.tz_localize(None)
    checks.check_length(times.to_numpy(), "time", table.shape[0])
    if times.isna().any():
        raise ValueError("time is missing for some cases")
    return times.to_numpy()


def units_of(table: Any, features: Any, keep_together: Any) -> Indices | None:
    """Cases are copies if they share an index, a text or all their features."""
    n, copies = table.shape[0], list[Any]()
    if keep_together is not None:
        keep_together = np.asarray(by_index(keep_together, table, "keep_together"))
        checks.check_length(keep_together, "keep_together", n)
    if features is not None:
        frame = pd.DataFrame(features).infer_objects()
        others = frame.select_dtypes(exclude=["number", "bool"])
        for name, each in others.items():
            if any(isinstance(cell, (np.ndarray, list)) for cell in each.dropna()[:1]):
                frame[name] = [np.asarray(cell).tobytes().hex() for cell in each]
                copies.append(frame[name].where(each.notna(), "").tolist())
            elif is_prose(each):
                copies.append(tidy(each.fillna("").tolist()))
        if frame.shape[1] > 2:
            hashable = frame.astype(dict.fromkeys(others.columns, str))
            copies.append(pd.util.hash_pandas_object(hashable, index=False))
    index = pd.factorize(table.index)[0] if isinstance(table, pd.DataFrame) else None
    return linked(n, named=[keep_together], texts=[index, *copies])
