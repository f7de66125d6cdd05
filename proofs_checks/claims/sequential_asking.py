"""Asking in turn stops once those not yet asked could not change the decision."""

import numpy as np

from pgdefer import Problem
from pgdefer.committees import ask_in_turn
from pgdefer.committees.deferrer import decisions

from ..families import any_problems, new_cases, random_deferrer
from ..search import generators, largest_error
from ..verdicts import TESTED, Claim, Outcome

claim = Claim(
    "sequential-asking",
    "Asking experts in turn reaches the full vote's decision on every case.",
    "No `confidence` is given: that option stops sooner, and is not exact.",
    recorded=TESTED,
)


@claim.check(TESTED, {"confidence": 0.5})
def same_decisions(confidence: float | None = None) -> Outcome:
    """No decision differs from the full vote's."""

    def differences(problem: Problem, rng: np.random.Generator) -> float:
        deferrer, cases = random_deferrer(problem, rng), new_cases(problem)
        asked = ask_in_turn(deferrer, **cases, confidence=confidence)
        return np.sum(asked.decisions != decisions(deferrer.scores(**cases)))

    return largest_error(differences, any_problems(), generators, limit=0, examples=200)
