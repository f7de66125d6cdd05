"""Ask one expert after another, and stop when the rest cannot change the decision."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Floats, Indices
from ...core.votes import as_votes, check_votes
from ..deferrer import Deferrer, decisions
from ..pairs import Committee


@dataclass(frozen=True, eq=False)
class Consultation:
    """Who was asked (in order), each case's scores from their votes, and its decision."""

    asked: Committee
    scores: Floats = field(repr=False)
    decisions: Indices = field(repr=False)


def ask_in_turn(
    deferrer: Deferrer,
    votes: Any | Callable[[Indices, Indices], Any],
    classifier: Any = None,
    membership: Any = None,
    offset: Any = None,
    *,
    signals: Any = None,
    available: Any = None,
    confidence: float | None = None,
    costs: Any = None,
) -> Consultation:
    """Reach the full vote's decision with fewer questions, asking the weightiest expert first.

    Parameters
    ----------
    votes : recorded votes, or a function (cases, experts) -> votes
        The function is called once per round, with one question for each open case. NaN declines.
    available : as for `Committee.of`
        By default, those with a recorded vote. A function needs it.
    confidence : float in [0.5, 1], optional
        Also stop once the votes so far give any label this probability. The decision may then
        differ from the full vote's, and a sure classifier means that nobody is asked.
    costs : (experts,), optional
        Ask in order of weight per unit of cost.
    """
    n_classes, coder = deferrer.n_classes, deferrer.coder
    if not callable(votes):
        votes = as_votes(votes, n_classes)
    elif available is None:
        raise ValueError("a function that asks for votes needs available, to say who can be asked")
    pairs, say = _in_order(deferrer, votes if available is None else available, membership, costs)
    recorded = None if callable(votes) else pairs.answers(votes)
    sure = np.inf
    if confidence is not None:
        confidence = checks.as_number(confidence, "confidence", 0.5, 1)
        sure = np.log(confidence / (1 - confidence)) if confidence < 1 else np.inf

    def scored(table: Any) -> Floats:
        return deferrer.scores(table, classifier, membership, offset, signals=signals)

    n, starts = pairs.shape[0], pairs.starts
    heard, asked = np.full(say.size, np.nan), np.zeros(say.size, bool)
    scores = scored(pairs.subset(asked).with_answers(heard[:0], n_classes))
    lower, higher = (say * swing[pairs.expert] for swing in coder.swings(deferrer.n_experts))
    down, up = checks.sums_by(pairs.case, lower, n), checks.sums_by(pairs.case, higher, n)
    # Sums in another order round differently, so a decision this close is not yet settled.
    margin = 1e-9 * (1 + np.maximum(down, up) + np.abs(scores).reshape(n, -1).max(axis=1))
    cases, position = np.arange(n), starts[:-1]
    while True:
        lead = _leads(scores[cases])
        is_open = (lead - down[cases] <= margin[cases]) & (lead + up[cases] >= -margin[cases])
        is_open &= position < starts[cases + 1]
        if sure < np.inf:
            is_open &= _sureness(scores[cases]) < sure
        cases, position = cases[is_open], position[is_open]
        if not cases.size:
            break
        experts = pairs.expert[position]
        if callable(votes):
            answers = checks.as_numbers(votes(cases.copy(), experts.copy()), "the answers")
            checks.check_length(answers, "the answers", cases.size, per="question")
            check_votes(answers[answers == answers], "the answers", n_classes)
        heard[position], asked[position] = answers if recorded is None else recorded[position], True
        scores[cases] += (coder.of_votes(experts, heard[position]).T * say[position]).T
        down[cases] -= lower[position]
        up[cases] -= higher[position]
        position = position + 1

    # On a near tie everyone was asked; score those cases as the full vote does, to the last bit.
    if (close := np.abs(_leads(scores)) <= margin).any():
        full = pairs.with_answers(heard, n_classes) if callable(votes) else votes
        everyone = close & (np.bincount(pairs.case, ~asked, n) == 0)
        scores[everyone] = scored(full)[everyone]
    return Consultation(pairs.subset(asked), scores, decisions(scores))


def _in_order(
    deferrer: Deferrer, available: Any, membership: Any, costs: Any
) -> tuple[Committee, Floats]:
    """The pairs that can move a score, most for their cost first, and each one's scale * D."""
    pairs, n_experts = Committee.of(available, deferrer.n_experts), deferrer.n_experts
    regions = deferrer.regions(membership, pairs.shape[0])
    say = deferrer.scale * regions.blend(deferrer.weights, pairs.case, pairs.expert)
    price = np.ones(n_experts) if costs is None else costs
    price = checks.as_vector(price, "costs", n_experts, low=0, per="expert")
    worth = say * (np.maximum(*deferrer.coder.swings(n_experts)) / (price + 1e-100))[pairs.expert]
    useful = np.flatnonzero(say > 0)
    order = useful[pairs.subset(useful).best_first(worth[useful])]
    return pairs.subset(order), say[order]


def _leads(scores: Floats) -> Floats:
    """The best class's lead on the next; with two classes, that of 1 on 0."""
    if scores.ndim == 1:
        return scores
    ranked = np.partition(scores, -2, axis=1)
    return ranked[:, -1] - ranked[:, -2]


def _sureness(scores: Floats) -> Floats:
    """The log-odds of the likeliest class."""
    if scores.ndim == 1:
        return np.abs(scores)
    ranked = np.partition(scores, -1, axis=1)
    return ranked[:, -1] - np.logaddexp.reduce(ranked[:, :-1], axis=1)
