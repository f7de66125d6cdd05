"""The poster: gradient steps reward good experts. In the paper's coding that is half true."""

from pgdefer import Problem

from ..verdicts import PROVED, REFUTED, TESTED, Claim
from .rewards_signed import pull

claim = Claim(
    "rewards-paper",
    "In the paper's coding, a case pulls up the weight of each right vote.",
    "Votes are 0 or 1, and the pull is minus the derivative of that case's log-loss. Being right "
    "with a 0 does spare an expert a penalty.",
    recorded=REFUTED,
)


@claim.check(REFUTED, {"no": -1})
def a_correct_zero_earns_nothing(no: int = 0) -> bool:
    """A vote of 0 exerts exactly no pull, right or wrong, whatever the weights."""
    return pull(no, 0) == 0 and pull(no, 1) == 0


@claim.check(PROVED, {"yes": -1}, decisive=False)
def the_half_that_holds(yes: int = 1) -> bool:
    """A right 1 is rewarded and a wrong 1 is punished."""
    return bool(pull(yes, 1).is_positive and pull(yes, 0).is_negative)


@claim.check(TESTED, {"coding": "signed"}, decisive=False)
def package_agrees(coding: str = "paper") -> bool:
    """On a case with label 0, the package's gradient is 0 for the expert who is right."""
    problem = Problem([[0, 1]], [0], coding=coding)
    right, wrong = problem.gradient(problem.centre)[:2]
    return right == 0 and wrong > 0
