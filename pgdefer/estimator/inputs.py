"""The estimator's X, and what comes with it, as `Cases`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..core import checks
from ..core.checks import Indices
from ..core.groups import encode
from ..core.votes import Votes
from ..model.cases import Cases
from ..model.folds import linked
from ..model.learners.featurizer import is_prose, tidy
from ..model.model import Model
from .alignment import by_index
from .columns import Columns, as_table, pick
from .labels import Answers, Labelling, as_gold


@dataclass(frozen=True, eq=False)
class Reader:
    """The roles of X's columns, and the classes, as ``fit`` found them."""

    columns: Columns
    labelling: Labelling

    @classmethod
    def for_training(
        cls, table: Any, y: Any, columns: Columns, classes: Any
    ) -> tuple["Reader", Cases]:
        """The reader, and the cases' votes, labels and probabilities."""
        gold = as_gold(by_index(y, table, "y", may_lack=True), table.shape[0])
        answers = _answers(pick(table, columns.experts))
        classes = _numbered_classes(gold, columns) if classes is None else classes
        labelling = Labelling.find(gold, answers, columns.experts, classes)
        return cls(columns, labelling), Cases(
            votes=labelling.votes(answers, columns.experts),
            experts=columns.experts,
            labels=labelling.labels(gold),
            classifier=columns.classifier(table, labelling.classes),
        )

    def cases(self, table: Any, model: Model, sensitive_features: Any, with_votes: bool) -> Cases:
        """From a table that `Columns.align` has named."""
        columns, labelling, learners = self.columns, self.labelling, model.learners
        voters = columns.voters(table, labelling.classes) if with_votes else []
        features = None
        if learners.classifier is not None or learners.gate is not None:
            features = columns.take(table, columns.features)
        elif learners.proxy is not None:
            read = [name for name in columns.features if str(name) in learners.proxy.columns]
            features = columns.take(table, read if columns.named else columns.features)
        votes = model.no_votes(table.shape[0])
        return Cases(
            votes=labelling.votes(_answers(pick(table, voters)), voters) if voters else votes,
            experts=voters,
            classifier=columns.classifier(table, labelling.classes),
            features=features,
            groups=groups_of(sensitive_features, table) if model.uses_group else None,
        )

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
            table = table[voters]
        elif table.shape != shape:
            raise ValueError(
                f"answers needs a row per case and a column per expert, {shape}, "
                f"not shape {table.shape}"
            )
        return replace(cases, votes=self.labelling.votes(_answers(table), voters), experts=voters)


def groups_of(sensitive_features: Any, table: Any) -> np.ndarray | None:
    """A name per case. Several columns give tuples."""
    groups = by_index(sensitive_features, table, "sensitive_features")
    if groups is None:
        return None
    codes, names = encode(groups, table.shape[0])
    return pd.Index(names, dtype=object, tupleize_cols=False).to_numpy()[codes]


def units_of(table: Any, features: Any, keep_together: Any) -> Indices | None:
    """Cases are copies if they share an index, a text or all their features."""
    n, copies = table.shape[0], list[Any]()
    if keep_together is not None:
        keep_together = np.asarray(by_index(keep_together, table, "keep_together"))
        checks.check_length(keep_together, "keep_together", n)
    if features is not None:
        frame = pd.DataFrame(features).infer_objects()
        others = frame.select_dtypes(exclude=["number", "bool"])
        copies = [tidy(each.fillna("").tolist()) for _, each in others.items() if is_prose(each)]
        if frame.shape[1] > 2:
            hashable = frame.astype(dict.fromkeys(others.columns, str))
            copies.append(pd.util.hash_pandas_object(hashable, index=False))
    index = pd.factorize(table.index)[0] if isinstance(table, pd.DataFrame) else None
    return linked(n, named=[keep_together], texts=[index, *copies])


def _answers(cast: Any) -> Answers | Votes:
    return cast if isinstance(cast, Votes) else Answers.of(cast)


def _numbered_classes(gold: np.ndarray, columns: Columns) -> range | None:
    """Columns of probabilities may speak of numbered classes that no case has shown yet."""
    numbered = range(len(columns.probabilities))
    seen = set(gold[~checks.is_missing(gold)].tolist()) if len(numbered) > 2 else set()
    return numbered if 0 in seen and seen < set(numbered) else None
