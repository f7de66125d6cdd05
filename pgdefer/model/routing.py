"""Whom a model asks about which case, given the answers so far."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..committees import Committee, Plan, plan_questions
from ..committees.routing.dependence import Heard
from ..core import checks
from ..core.checks import Indices
from .cases import Cases
from .model import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class Staff:
    """Who is on duty. ``available`` is as for `Committee.of`; the rest are per expert."""

    experts: list[Any]
    available: Any
    capacity: Any = None
    costs: Any = None


@dataclass(frozen=True, kw_only=True)
class Limits:
    """``total`` and ``spend`` are the questions and the money left for the ``rounds`` to go.

    Those include this one. ``budget`` is for each case, and counts its answers so far.
    An expert with fewer than ``trials`` votes on record gets enough questions to reach that many.
    """

    total: int | None = None
    spend: float | None = None
    rounds: int | None = None
    budget: int | None = None
    price: float | None = None
    trials: int = 0
    hand_on: float | None = None  # as for `plan_questions`


def route(
    model: Model,
    cases: Cases,
    staff: Staff,
    limits: Limits,
    unanswered: tuple[Indices, Indices] | None = None,
) -> Plan:
    """The plan of questions, whose experts are positions in ``staff.experts``.

    The cases' votes are the answers so far. ``unanswered`` holds further (case, expert) pairs, by
    the cases' own experts, that were asked and must not be asked again.
    """
    cases, n, n_staff = model.read(cases), len(cases), len(staff.experts)
    # Those who have answered and are now off duty follow the staff, as their answers still count
    # toward a case's budget.
    seats = {
        name: seat for seat, name in enumerate(dict.fromkeys([*staff.experts, *cases.experts]))
    }
    places = model.places(list(seats))
    seat, shape = np.array([seats[name] for name in cases.experts], np.intp), (n, len(seats))
    case, expert, vote = cases.votes.triples()
    answers = Heard(Committee.unchecked(case, seat[expert], shape), vote)
    asked = None
    if unanswered is not None:
        cells = np.unique(unanswered[0] * len(seats) + seat[unanswered[1]])
        asked = Committee(*np.divmod(cells, len(seats) or 1), shape)

    def for_everyone(values: Any, name: str, default: float, high: float) -> Any:
        each = np.full(len(seats), float(default))
        if values is not None:
            each[:n_staff] = checks.as_per_expert(values, name, n_staff, high)
        return each

    capacity = for_everyone(staff.capacity, "capacity", np.inf, np.inf)
    capacity[(np.arange(len(seats)) >= n_staff) | ~model.can_be_asked[places]] = 0
    available = staff.available
    if not np.isscalar(available):
        pairs = Committee.of(available, n_staff)
        available = Committee(pairs.case, pairs.expert, (pairs.shape[0], len(seats)))
    owed = None
    if checks.as_count(limits.trials, "trials"):
        on_record = model.n_votes[places]
        on_record += answers.pairs.load
        on_record += 0 if asked is None else asked.load
        owed = np.ceil(limits.trials - on_record - 1e-6).clip(0)
    probabilities, families = model.class_probabilities(cases), model.dependence.blocks[places]
    plan = plan_questions(
        probabilities,
        model.records.take(places),
        available,
        cases.membership,
        answers=answers,
        asked=asked,
        total=limits.total,
        spend=limits.spend,
        rounds=limits.rounds,
        budget=model.budget if limits.budget is None else limits.budget,
        price=limits.price,
        costs=None if staff.costs is None else for_everyone(staff.costs, "costs", 1, 1e100),
        capacity=capacity,
        error_costs=model.mistakes,
        overlap=model.dependence.overlap,
        families=np.where(families < 0, -1 - np.arange(places.size), families),
        within=np.append(model.dependence.within, 0)[families],
        trials=owed,
        hand_on=limits.hand_on,
    )
    if model.rule is not None and (limits.rounds in (None, 1) or not plan.values.size):
        (case, place, _), new = model.answered(cases), plan.committee
        model.rule.check_routing(np.append(case, new.case), np.append(place, places[new.expert]), n)
    return plan
