"""Whom to ask about each case, among the experts available for it."""

from .fixed.assignment import assign
from .fixed.best import best_committee, fit_budget
from .fixed.sampled import SampledCommittee, sampled_committee
from .fixed.sequential import Consultation, ask_in_turn
from .pairs import Committee
from .routing.planning import Plan, plan_questions
from .routing.rounds import round_share
from .routing.values import question_values

__all__ = [
    "Committee",
    "Consultation",
    "Plan",
    "SampledCommittee",
    "ask_in_turn",
    "assign",
    "best_committee",
    "fit_budget",
    "plan_questions",
    "question_values",
    "round_share",
    "sampled_committee",
]
