"""The keywords of `read_table`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from ..core.checks import check_choice
from ..core.files import FilePath
from .formats import Hints

Names = str | Sequence[str]


def as_list(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else [] if names is None else list(map(str, names))


@dataclass(frozen=True, kw_only=True)
class Options:
    """Those that are not listed here are the commands' options; see docs/tables.md.

    Parameters
    ----------
    need_labels : False for new cases, whose labels are not read
    classes : for new cases, a saved model's classes, whose order is kept
    known_experts : a saved model's experts, whose columns are read if ``experts`` is None
    categorical : the features to take as text; in new cases the rest must be numbers

    The last five come from `Table.reading`, and say how the model's own table was written.

    positive_known : whether 1, yes and a high probability can be taken for the second class
    minus_one : whether -1, rather than 0, was the vote for "no"
    classifier_classes : the class that each of the classifier's columns speaks of
    by_class : the columns of probabilities, in a table with a row per vote
    usual : the "id", "worker" and "vote" columns and the "decimal" mark, to fall back on
    """

    truth: FilePath | None = None
    label: str | None = None
    experts: Names | None = None
    id_column: str | None = None
    worker: str | None = None
    vote: Names | None = None
    group: Names | None = None
    text: str | None = None
    features: Names | None = None
    categorical: Collection[str] | None = None
    classifier_column: Names | None = None
    weight: str | None = None
    gold_chance: str | None = None
    keep_together: str | None = None
    classes: Sequence[str] | None = None
    positive: str | None = None
    missing: Names | None = None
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
    positive_known: bool = True
    minus_one: bool | None = None
    classifier_classes: Mapping[str, str] = field(default_factory=dict)
    by_class: Sequence[str] = ()
    usual: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.classes is not None:
            object.__setattr__(self, "classes", [str(name).strip() for name in self.classes])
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
    def known(self) -> list[str]:
        return as_list(self.known_experts)

    @property
    def hints(self) -> Hints:
        names = None if self.columns is None else as_list(self.columns)
        return Hints(names=names, sheet=self.sheet, encoding=self.encoding, quotes=self.quotes)

    @property
    def truth_hints(self) -> Hints:
        names = None if self.truth_columns is None else as_list(self.truth_columns)
        return Hints(names=names, encoding=self.encoding, quotes=self.quotes)

    @property
    def case_columns(self) -> list[str]:
        """The names and patterns that may tell a header, in a table about cases."""
        gold = [self.label or "label"] if self.need_labels else []
        single = [self.id_column, self.usual.get("id"), self.text, self.weight, self.keep_together]
        several = map(as_list, (self.group, self.features, self.classifier_column))
        return ["task", "id", *gold, *filter(None, single), *(n for ns in several for n in ns)]

    @property
    def vote_columns(self) -> list[str]:
        named = [
            self.worker or "worker",
            *(as_list(self.vote) or ["vote"]),
            *self.by_class,
            self.usual.get("worker"),
            self.usual.get("vote"),
        ]
        return [*self.case_columns, *filter(None, named), *as_list(self.experts), *self.known]
