"""The keywords of `read_table`."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.checks import check_choice, fold
from ..core.files import FilePath
from .cells.nested import bare
from .formats import Hints

OneOrMore = str | Sequence[str]
Paths = FilePath | Sequence[FilePath]


def as_paths(paths: Paths) -> list[FilePath]:
    found = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if not found:
        raise ValueError("there is no file to read")
    return found


def as_list(names: OneOrMore | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(map(str, names))


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those that are not listed here are the commands' options; see docs/tables.md.

    The other parameters come from `Table.reading`, and say how the model's own table was written.

    Parameters
    ----------
    id_column : a name, or the names of several columns that make up the id
    need_labels : False for new cases, whose labels are not read
    with_gold : True to read their labels all the same, as the model's classes
    classes : for new cases, a saved model's classes, whose order is kept
    known_experts : a saved model's experts, whose columns are read if ``experts`` is None
    categorical : the features to take as text; in new cases the rest must be numbers

    Other Parameters
    ----------------
    positive_known : whether 1, yes and a high probability can be taken for the second class
    minus_one : whether -1, rather than 0, was the vote for "no"
    classifier_classes : the class that each of the classifier's columns speaks of
    by_class : the columns of probabilities, in a table with a row per vote
    id_parts : the columns that made up the id
    usual : the "id", "worker" and "vote" columns and the "decimal" mark, to fall back on
    """

    truth: FilePath | None = None
    label: str | None = None
    experts: OneOrMore | None = None
    id_column: Any = None
    worker: str | None = None
    vote: OneOrMore | None = None
    group: OneOrMore | None = None
    text: str | None = None
    features: OneOrMore | None = None
    categorical: Collection[str] | None = None
    classifier_column: OneOrMore | None = None
    weight: str | None = None
    gold_chance: str | None = None
    keep_together: str | None = None
    time: str | None = None
    classes: Sequence[str] | None = None
    positive: str | None = None
    missing: OneOrMore | None = None
    option: str | None = None
    ratings: Sequence[float] | None = None
    cut: float | None = None
    columns: Sequence[str] | None = None
    truth_columns: Sequence[str] | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    quotes: str | None = None
    known_experts: Sequence[str] | None = None
    need_labels: bool = True
    with_gold: bool = False
    positive_known: bool = True
    minus_one: bool | None = None
    classifier_classes: Mapping[str, str] = field(default_factory=dict)
    by_class: Sequence[str] = ()
    id_parts: Sequence[str] = ()
    usual: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.classes is not None:
            object.__setattr__(self, "classes", [str(name).strip() for name in self.classes])
        if ids := list(dict.fromkeys(as_list(self.id_column))):
            object.__setattr__(self, "id_parts", ids if ids[1:] else ())
        object.__setattr__(self, "id_column", " + ".join(ids) or None)
        check_choice(self.decimal, "decimal", (None, "point", "comma"))
        check_choice(self.quotes, "quotes", (None, "csv", "text"))
        if self.ratings is not None and not (
            len(self.ratings) == 2 and 0 < abs(self.ratings[1] - self.ratings[0]) < float("inf")
        ):
            raise ValueError("--ratings takes the two ends of the scale, as in 1,5")
        if self.cut is not None and not abs(self.cut) < float("inf"):
            raise ValueError("--cut takes a rating")
        if self.truth_columns is not None and self.truth is None:
            raise ValueError("--truth-columns names the columns of --truth, which was not given")

    @property
    def reads_gold(self) -> bool:
        return self.need_labels or self.with_gold

    @property
    def known(self) -> list[str]:
        return as_list(self.known_experts)

    @property
    def joint_id(self) -> str:
        return " + ".join(self.id_parts)

    @property
    def votes(self) -> list[str]:
        """``vote``, without a name that a later one leads into or chooses an item of."""
        names = as_list(self.vote)
        return [
            name
            for place, name in enumerate(names)
            if not any(
                f"{bare(later)}.".startswith(f"{bare(name)}.") for later in names[place + 1 :]
            )
        ]

    @property
    def single_columns(self) -> list[str]:
        single = self.label, self.text, self.weight, self.keep_together, self.worker
        return [*filter(None, single), *as_list(self.group)]

    @property
    def hints(self) -> Hints:
        names = None if self.columns is None else as_list(self.columns)
        fields = {*self.vote_columns} - {*as_list(self.experts), *self.known}
        return Hints(
            fields=set(map(fold, fields)),
            names=names,
            sheet=self.sheet,
            encoding=self.encoding,
            quotes=self.quotes,
        )

    @property
    def truth_hints(self) -> Hints:
        names = None if self.truth_columns is None else as_list(self.truth_columns)
        fields = set(map(fold, self.case_columns))
        return Hints(fields=fields, names=names, encoding=self.encoding, quotes=self.quotes)

    @property
    def case_columns(self) -> list[str]:
        """The names and patterns that may tell a header, in a table about cases."""
        gold = [self.label or "label"] if self.reads_gold else []
        single = [self.id_column, self.usual.get("id"), self.text, self.weight, self.keep_together]
        single += [self.gold_chance, self.time]
        several = map(as_list, (self.group, self.features, self.classifier_column))
        return [
            "task",
            "id",
            *self.id_parts,
            *gold,
            *filter(None, single),
            *(n for ns in several for n in ns),
        ]

    @property
    def vote_columns(self) -> list[str]:
        named = [
            self.worker or "worker",
            *(self.votes or ["vote"]),
            *self.by_class,
            self.usual.get("worker"),
            self.usual.get("vote"),
        ]
        return [*self.case_columns, *filter(None, named), *as_list(self.experts), *self.known]
