"""Running a model's policy on new cases: its questions, and its decisions."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..committees import Committee, Plan
from ..core.checks import Flags, Floats, Indices
from ..model.cases import Cases
from ..model.decision import cheapest
from ..model.model import Model
from ..model.policy import Policy
from ..model.routing import Limits, Staff, route
from .replay import bills, is_flagger, replay


class Outcome(NamedTuple):
    """Each case's decision and probabilities, and whether it goes for gold instead."""

    decisions: Indices
    probabilities: Floats
    handed_on: Flags

    @property
    def doubt(self) -> Floats:
        """The stated chance that each case ends in an error."""
        right = self.probabilities[np.arange(self.decisions.size), self.decisions]
        return (1 - right) * ~self.handed_on


def outcome(model: Model, cases: Cases, decided: tuple[Indices, Floats] | None = None) -> Outcome:
    """From the votes in hand, by the model's policy if it has one. ``decided`` saves scoring."""
    decisions, probabilities = decided or model.decide(cases)
    if (policy := model.policy) is None:
        return Outcome(decisions, probabilities, np.zeros(len(cases), bool))
    if np.ptp(policy.lean):
        decisions = cheapest(probabilities * policy.lean, model.error_costs)
    return Outcome(decisions, probabilities, policy.hands_on(decisions, probabilities))


def replay_policy(model: Model, policy: Policy, cases: Cases) -> tuple[Cases, Floats]:
    """The cases with only the votes that the policy asks for, and what each case's cost."""
    costs = policy.costs_of(cases.experts)
    capacity, costs = np.where(costs >= 0, np.inf, 0), np.nan_to_num(costs)
    heard = replay(model, cases, _limits(policy, policy.rounds), capacity, costs)
    return heard, bills(model, heard, costs)


def _limits(policy: Policy, rounds: int) -> Limits:
    return Limits(price=policy.price, rounds=rounds, hand_on=policy.hand_on)


def next_questions(
    model: Model,
    cases: Cases,
    staff: Staff,
    limits: Limits,
    unanswered: tuple[Indices, Indices] | None = None,
) -> Plan:
    """As `route`, but by the model's policy if it has one, which leaves no room for ``limits``.

    Its rounds are gone through from the first, and each case stops at the first that holds a
    question with no answer yet. So nobody has to count rounds, and each case takes the very path
    that the promise's replay would take.
    """
    if (policy := model.policy) is None:
        return route(model, cases, staff, limits, unanswered)
    cases, n, staff = model.read(cases), len(cases), _on_duty(policy, staff, limits)
    column_of = {name: column for column, name in enumerate(cases.experts)}
    columns = np.array([column_of.get(name, len(column_of)) for name in staff.experts], np.intp)
    case, expert, _ = cases.votes.triples()
    cells, heard = case * (len(column_of) + 1) + expert, is_flagger(model, cases)[expert]
    waiting, found = np.zeros(n, bool), [(case[:0], case[:0], np.empty(0))]
    for rounds in range(policy.rounds, 0, -1):
        so_far = Committee(case[heard], expert[heard], cases.votes.shape).restrict(cases.votes)
        limits = _limits(policy, rounds)
        plan = route(model.without_rule, replace(cases, votes=so_far), staff, limits, unanswered)
        asked = plan.committee
        wanted = asked.case * (len(column_of) + 1) + columns[asked.expert]
        new = ~np.isin(wanted, cells) & ~waiting[asked.case]
        found.append((asked.case[new], asked.expert[new], plan.values[new]))
        waiting[asked.case[new]] = True
        heard |= np.isin(cells, wanted)
        if waiting[asked.case].all():
            break
    case, expert, values = map(np.concatenate, zip(*found, strict=True))
    order = np.argsort(case, kind="stable")
    committee = Committee(case[order], expert[order], (n, len(staff.experts)))
    return Plan(committee, values[order], 0.0, float(staff.costs[expert].sum()))


def _on_duty(policy: Policy, staff: Staff, limits: Limits) -> Staff:
    costs = policy.costs_of(staff.experts)
    capacity = np.asarray(np.inf if staff.capacity is None else staff.capacity)
    asked = (costs >= 0) & (capacity > 0)
    other_costs = staff.costs is not None and (asked & ~np.isclose(staff.costs, costs)).any()
    if limits != Limits() or other_costs or (asked & np.isfinite(capacity)).any():
        raise ValueError(
            "this model keeps a promise, which other limits, capacities or costs would break: "
            "leave them out, or set the promise aside with --no-promise or promise=False"
        )
    return replace(staff, costs=np.nan_to_num(costs), capacity=np.where(asked, np.inf, 0))
