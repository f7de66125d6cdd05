"""Whom to ask about each case, among the experts available for it."""

from .assignment import assign
from .best import best_committee, fit_budget
from .pairs import Committee
from .planning import Plan, plan_questions
from .rounds import round_share
from .sampled import SampledCommittee, sampled_committee
from .sequential import Consultation, ask_in_turn
from .values import question_values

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
