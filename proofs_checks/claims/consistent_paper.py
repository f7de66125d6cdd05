"""With unlimited data, does the paper's loss lead to the best decisions that its model can make?"""

from fractions import Fraction

from ..populations import Jury, accuracy_at
from ..search import optimum
from ..verdicts import REFUTED, TESTED, Claim, Outcome

claim = Claim(
    "consistent-paper",
    "The paper's loss is Bayes-consistent: its optimum decides as well as any feasible weights.",
    "Balanced labels, no classifier, and independent experts of equal accuracy: 11 at 80%, or 101 "
    "at 65%. The loss is that of the whole population, so no sampling error enters.",
    recorded=REFUTED,
)
ELEVEN = Jury(11, Fraction("0.8"))
WITNESSES = [(ELEVEN, "0.1673", "0.1674"), (Jury(101, Fraction("0.65")), "0.01482", "0.01483")]


@claim.check(
    REFUTED,
    {"witnesses": [(ELEVEN, "0.168", "0.169")]},
    {"witnesses": [(Jury(1, Fraction("0.8")), "0.9", "1")]},
)
def the_optimum_is_far_from_a_majority(witnesses: list = WITNESSES) -> Outcome:
    """The optimal weight lies in a stated interval, all of which decides far worse than D = 1/m."""
    passed, measured = True, {}
    for jury, *ends in witnesses:
        low, high = map(Fraction, ends)
        optimal, majority = jury.right(low), jury.right(Fraction(1, jury.m))
        passed = passed and jury.is_settled(low, high) and majority - optimal > Fraction(1, 10)
        measured[f"optimum of {jury.m}"] = float(optimal)
        measured[f"majority of {jury.m}"] = float(majority)
    return Outcome(passed, measured)


@claim.check(TESTED, {"coding": "signed"}, decisive=False)
def package_finds_it(coding: str = "paper") -> Outcome:
    """On all 4,096 cases of the 11 experts, the package's optimum has that exact accuracy."""
    problem = ELEVEN.in_package(coding)
    found = accuracy_at(problem, optimum(problem).x)
    return Outcome(abs(found - ELEVEN.right(Fraction("0.1673"))) < 1e-12, {"accuracy": found})
