"""Ask one expert after another, and stop when the rest cannot change the decision."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices
from ..core.problem import CODINGS
from ..core.votes import Votes, as_votes
from .deferrer import Deferrer
from .pairs import Committee


@dataclass(frozen=True, eq=False)
class Consultation:
    """Who was asked (in order), each case's score from their votes, and its decision of 0 or 1."""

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
        Also stop once the votes so far give either label this probability. The decision may then
        differ from the full vote's, and a sure classifier means that nobody is asked.
    costs : (experts,), optional
        Ask in order of weight per unit of cost.
    """
    if available is None:
        if callable(votes):
            raise ValueError(
                "a function that asks for votes needs available, to say who can be asked"
            )
        available = votes = as_votes(votes)
    pairs = Committee.of(available, deferrer.n_experts)
    n = pairs.shape[0]
    say = deferrer.scale * deferrer.regions(membership, n).blend(
        deferrer.weights, pairs.case, pairs.expert
    )
    pairs, say = pairs.subset(say > 0), say[say > 0]
    price = np.ones(deferrer.n_experts) if costs is None else costs
    price = checks.as_vector(price, "costs", deferrer.n_experts, low=0, per="expert")
    order = pairs.best_first(say / (price[pairs.expert] + 1e-100))
    pairs, say = pairs.subset(order), say[order]
    recorded = None if callable(votes) else pairs.answers(votes)
    sure = np.inf
    if confidence is not None:
        confidence = checks.as_number(confidence, "confidence", 0.5, 1)
        sure = np.log(confidence / (1 - confidence)) if confidence < 1 else np.inf

    scores = deferrer.scores(
        Votes.from_triples([], [], [], pairs.shape), classifier, membership, offset
    )
    left = checks.sums_by(pairs.case, say, n)
    # Sums in another order round differently, so a decision this close is not yet settled.
    margin, no = 1e-9 * (1 + left + np.abs(scores)), CODINGS[deferrer.coding].no
    starts, heard, asked = pairs.starts, np.full(say.size, np.nan), np.zeros(say.size, bool)
    cases, position = np.arange(n), starts[:-1]
    while True:
        score, room = scores[cases], left[cases]
        unsettled = (score + no * room <= margin[cases]) & (score + room >= -margin[cases])
        is_open = unsettled & (np.abs(score) < sure) & (position < starts[cases + 1])
        cases, position = cases[is_open], position[is_open]
        if not cases.size:
            break
        if recorded is None:
            answers = checks.as_numbers(votes(cases.copy(), pairs.expert[position]), "the answers")
            checks.check_length(answers, "the answers", cases.size, per="question")
            checks.check_range(answers[answers == answers], "the answers", 0, 1)
        heard[position], asked[position] = answers if recorded is None else recorded[position], True
        scores[cases] += say[position] * deferrer.coded(heard[position])
        left[cases] -= say[position]
        position = position + 1

    # On a near tie everyone was asked; score those cases as the full vote does, to the last bit.
    if (close := np.abs(scores) <= margin).any():
        full = (
            Votes.from_triples(pairs.case, pairs.expert, heard, pairs.shape)
            if callable(votes)
            else votes
        )
        everyone = close & (np.bincount(pairs.case, ~asked, n) == 0)
        scores[everyone] = deferrer.scores(full, classifier, membership, offset)[everyone]
    return Consultation(pairs.subset(asked), scores, (scores > 0).astype(np.intp))
