"""A fitted model: what the estimator holds, and what a model file holds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..committees.routing.records import Mistakes, Records
from ..core.checks import Flags, Floats, Indices, fold
from ..core.layouts import Triples
from ..core.softmax import softmax
from ..core.votes import Votes
from ..fairness.equal_rates.group_model import Answered, ballots_of
from ..fairness.equal_rates.stratified import GapRule, Scored, stronger_half
from .annotators.confusion import Confusion
from .annotators.dependence import Dependence
from .annotators.difficulty import Observations
from .annotators.drift import Baseline
from .annotators.missingness import NOT_A_FLAGGER, with_blanks
from .cases import Cases, keeping
from .decision import cheapest
from .learners.trained import Learners
from .policy import Policy
from .responses import Responses
from .scorer import Scorer

NEWCOMER = -1
_CELLS_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """Arrays with a row per expert have one more, the last, for any newcomer.

    Attributes
    ----------
    classes, experts : their names
    confusion : the experts' confusion matrices; None in a model of format 1 or 2
    tables : (gate regions, experts + 1, C, C) the same written out, for such a model or a gate
    n_votes : (experts + 1,) the votes behind them
    is_soft : (experts + 1,) who answers with probabilities, which the scorer calibrates
    dependence : who errs with whom
    silent_answers : (experts + 1,) what a blank stands for, from a flagger
    flaggers_always_answer : whether it does so in a table without their column, as in format 2
    error_costs : (C, C), indexed [true class, decision]
    budget : the most questions per case, unless `route` is told otherwise
    gap : the certificate of the weights, or None if no gold was there to fit them
    rule, groups : the rule that keeps decisions to ``max_gap``, and the names of its groups
    reading : how `tables.read_table` reads new cases
    anonymous : the experts who stand for votes with no worker, and cannot be asked
    positive_known : whether, of two classes, the second is known to be the one that is flagged
    policy : how to run a queue so as to keep a promise, if one was made
    history, saved_baseline : the fit's votes and out-of-fold outputs, or what a file keeps of them
    """

    classes: list[Any]
    experts: list[Any]
    learners: Learners
    scorer: Scorer
    confusion: Confusion | None
    tables: Floats | None
    n_votes: Floats
    is_soft: Flags
    dependence: Dependence
    silent_answers: Indices
    error_costs: Floats
    budget: int | None
    gap: float | None
    flaggers_always_answer: bool = False
    rule: GapRule | None = None
    groups: list[Any] = field(default_factory=list)
    reading: dict[str, Any] = field(default_factory=dict)
    anonymous: list[Any] = field(default_factory=list)
    positive_known: bool = True
    policy: Policy | None = None
    history: Cases | None = None
    saved_baseline: Baseline | None = None

    @cached_property
    def baseline(self) -> Baseline | None:
        """What monitoring compares with. It takes longer than a fit, so it is made when needed."""
        if self.history is None:
            return self.saved_baseline
        names = [*self.experts, *self.history.experts[len(self.experts) :]]  # Saving renames them.
        return Baseline.of(self.observations(replace(self.history, experts=names)))

    def observations(self, cases: Cases) -> Observations:
        if self.confusion is None:
            raise ValueError("this model has a baseline, but no confusion matrices")
        return Observations(self.responses(cases), self.unasked(cases), self.confusion)

    def table_options(self) -> dict[str, Any]:
        """The arguments with which `tables.read_table` reads new cases for this model."""
        options = {"classes": self.classes, "known_experts": self.experts, "need_labels": False}
        if (featurizer := self.learners.featurizer) is not None:
            options["features"] = featurizer.columns or None
            options["categorical"] = list(featurizer.categories)
        return self.reading | options

    def read(self, cases: Cases) -> Cases:
        """The cases with the classifier and the gate applied, to save doing that in every call."""
        return self.learners.read(cases, np.array(self.classes, object))

    def class_probabilities(self, cases: Cases) -> Floats:
        """(n, C). Every vote in hand counts."""
        cases = self.read(cases)
        cells = (len(cases) + cases.votes.n_votes) * cases.n_classes
        if (n_parts := min(cells // _CELLS_AT_ONCE + 1, len(cases))) > 1:
            parts = np.array_split(np.arange(len(cases)), n_parts)
            return np.vstack([self.class_probabilities(cases.take(rows)) for rows in parts])
        return softmax(
            self.scorer.logits(self.responses(cases), cases.classifier, cases.membership)
        )

    def responses(self, cases: Cases) -> Responses:
        """The votes in hand and the flaggers' blanks, with the experts numbered as the model's."""
        return self._seated(cases)[0]

    def _seated(self, cases: Cases) -> tuple[Responses, list[Any], Triples]:
        """Also the table's experts, and the votes by those numbers."""
        names = cases.experts
        if self.flaggers_always_answer:
            flaggers = np.flatnonzero(self.silent_answers != NOT_A_FLAGGER)
            names = list(dict.fromkeys([*names, *(self.experts[j] for j in flaggers)]))
        places = self.places(names) % (len(self.experts) + 1)
        triples = with_blanks(cases.votes.triples(), len(cases), self.silent_answers[places])
        given = {places[j]: own for j, own in cases.probabilities_by_column.items()}
        shape, (case, expert, vote) = (len(cases), self.is_soft.size, len(self.classes)), triples
        return (
            Responses.of((case, places[expert], vote), shape, given, self.is_soft),
            names,
            triples,
        )

    @cached_property
    def records(self) -> Records:
        """The chance of each answer in each class, for the experts and a newcomer."""
        if self.tables is not None:
            return Records.of(self.tables)
        assert self.confusion is not None
        return Records.unchecked(self.confusion.tables()[None])

    @cached_property
    def mistakes(self) -> Mistakes:
        return Mistakes.of(self.error_costs, 1, len(self.classes))

    @property
    def without_rule(self) -> "Model":
        """The same model where it can be, since a new one would work out its records again."""
        return self if self.rule is None else self._without_rule

    @cached_property
    def _without_rule(self) -> "Model":
        return replace(self, rule=None)

    def unasked(self, cases: Cases) -> Floats:
        """The probabilities before any vote."""
        return self.class_probabilities(replace(cases, votes=self.no_votes(len(cases)), experts=[]))

    def decide(self, cases: Cases) -> tuple[Indices, Floats]:
        """Each case's decision, and its probabilities."""
        cases = self.read(cases)
        probabilities = self.class_probabilities(cases)
        if self.rule is None:
            return cheapest(probabilities, self.error_costs), probabilities
        return self.rule.decide(
            self.scored(cases, probabilities, self.rule.strengths)
        ), probabilities

    def unbounded(self, cases: Cases) -> list[str]:
        """Sentences on the cases that ``max_gap`` does not cover."""
        if self.rule is None:
            return []
        notes = []
        if not self.rule.met.all():
            seen = self.scored(self.read(cases), np.empty((len(cases), 0)), self.rule.strengths)
            if few := np.count_nonzero(~self.rule.covers(seen)):
                notes.append(
                    f"{few:,} case(s) have too few votes, or too weak, for max_gap to be kept."
                )
        groups = self._group_numbers(cases.groups) if self.uses_group else None
        if groups is not None and (new := cases.groups[groups == len(self.groups)]).size:
            notes.append(
                f"{new.size:,} case(s) are of groups, such as {new[0]!r}, that the fit saw too "
                "little of for max_gap to cover them."
            )
        return notes

    def answered(self, cases: Cases) -> Answered:
        """The votes that were asked for, by the model's experts. Flaggers see every case."""
        case, expert, vote = ballots_of(cases.votes)
        place = self.places(cases.experts)[expert] % (len(self.experts) + 1)
        asked = self.silent_answers[place] == NOT_A_FLAGGER
        return case[asked], place[asked], vote[asked]

    def scored(self, cases: Cases, probabilities: Floats, strengths: Floats) -> Scored:
        """The cases as a rule for ``max_gap`` sees them, if it ranks the experts by these."""
        case, expert, _ = cases.votes.triples()
        place = self.places(cases.experts)[expert]
        kept = self.silent_answers[place] != NOT_A_FLAGGER
        kept[~kept] = stronger_half(case[~kept], strengths[place[~kept]])
        early, unasked = self.class_probabilities(keeping(cases, kept)), self.unasked(cases)
        groups = self._group_numbers(cases.groups) if self.uses_group else None
        votes = self.answered(cases)
        return Scored(probabilities, votes, unasked, early, cases.group_scores, groups)

    @property
    def uses_group(self) -> bool:
        return self.rule is not None and self.rule.records is None

    def _group_numbers(self, groups: Any) -> Indices:
        """A name that differs only in case or spacing is the same group."""
        if groups is None:
            raise ValueError("this model uses each case's group: give sensitive_features")
        known = {fold(name): g for g, name in enumerate(self.groups)}
        known |= {name: g for g, name in enumerate(self.groups)}
        codes, names = pd.factorize(groups)
        numbers = [known.get(name, known.get(fold(name), len(self.groups))) for name in names]
        return np.array(numbers, np.intp)[codes]

    def explain(self, cases: Cases, decisions: Indices, labels: Any = None) -> pd.DataFrame:
        """Rows that add up to each case's log-odds of its decision against the next likeliest.

        The columns are case, source ("base rate", "classifier" or "vote"), expert, vote, decision,
        against and log_odds. ``labels`` may stand for the classes.
        """
        cases, n = self.read(cases), len(cases)
        responses, names, (case, expert, vote) = self._seated(cases)
        terms, every = (
            self.scorer.terms(responses, cases.classifier, cases.membership),
            np.arange(n),
        )
        logits = terms.base + terms.classifier + responses.total(terms.votes)
        is_decision = np.arange(len(self.classes)) == decisions[:, None]
        against = np.where(is_decision, -np.inf, logits).argmax(axis=1)
        prior, said, added = (
            term[np.arange(own.size), decisions[own]] - term[np.arange(own.size), against[own]]
            for term, own in zip(terms, (every, every, case), strict=True)
        )

        classes = pd.Index(labels or self.classes, dtype=object)
        parts = [pd.DataFrame({"case": every, "source": "base rate", "log_odds": prior})]
        if self.scorer.classifier is not None:
            parts.append(pd.DataFrame({"case": every, "source": "classifier", "log_odds": said}))
        said = np.where(vote % 1 == 0, classes[vote.astype(int)], vote.astype(object))
        said[vote == self.silent_answers[responses.expert]] = None
        voter = pd.Index(names, dtype=object, tupleize_cols=False)[expert]
        columns = {"source": "vote", "expert": voter, "vote": said, "log_odds": added}
        rows = pd.concat([*parts, pd.DataFrame({"case": case, **columns})])
        rows = rows.sort_values("case", kind="stable", ignore_index=True)
        rows["decision"], rows["against"] = (classes[a[rows.case]] for a in (decisions, against))
        return rows[["case", "source", "expert", "vote", "decision", "against", "log_odds"]]

    @cached_property
    def can_be_asked(self) -> Flags:
        """Not those whose vote has no weight, nor flaggers, who see every case unasked."""
        can = self.scorer.lone_weights().any(axis=(0, 1)) & (self.silent_answers == NOT_A_FLAGGER)
        can[self.places(self.anonymous)] = False
        return can

    def places(self, experts: list[Any]) -> Indices:
        """Where each name is among the model's experts, or `NEWCOMER`."""
        return np.array([self._place_of.get(name, NEWCOMER) for name in experts], np.intp)

    @cached_property
    def _place_of(self) -> dict[Any, int]:
        return {name: place for place, name in enumerate(self.experts)}

    def no_votes(self, n_cases: int) -> Votes:
        return Votes.from_triples([], [], [], (n_cases, 0), n_classes=len(self.classes))
