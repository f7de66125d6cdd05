"""The poster: deferring improves accuracy. Under the paper's loss it can lower it."""

from fractions import Fraction

from ..populations import Jury, accuracy_at
from ..search import optimum
from ..verdicts import REFUTED, TESTED, Claim, Outcome

claim = Claim(
    "improves-accuracy",
    "In the paper's coding, the optimal deferrer is at least as accurate as its classifier alone.",
    "Balanced labels, a calibrated classifier that is 90% right, and 4 experts who are 70% right, "
    "all independent. The poster reports a gain on its data; this refutes only a guarantee.",
    recorded=REFUTED,
)
JURY = Jury(4, Fraction("0.7"), classifier=Fraction("0.9"))
LOW, HIGH = Fraction("0.1336"), Fraction("0.1337")


@claim.check(
    REFUTED, {"jury": Jury(10, Fraction("0.7"), Fraction("0.9")), "ends": (0.0595, 0.0596)}
)
def good_experts_make_it_worse(jury: Jury = JURY, ends: tuple = (LOW, HIGH)) -> Outcome:
    """The optimum lies in a stated interval, all of which is less accurate than the classifier."""
    low, high = map(Fraction, ends)
    settled = jury.is_optimal_between(low, high) and jury.decisions(low) == jury.decisions(high)
    together, alone = jury.right(low), jury.right(Fraction(0))
    return Outcome(
        settled and together < alone, {"optimum": float(together), "alone": float(alone)}
    )


@claim.check(TESTED, {"codings": ("signed", "paper")}, decisive=False)
def the_signed_coding_gains(codings: tuple[str, str] = ("paper", "signed")) -> Outcome:
    """The package finds that accuracy in the paper's coding, and over 90% in the signed one."""
    problems = [JURY.in_package(coding) for coding in codings]
    paper, signed = (accuracy_at(problem, optimum(problem).x) for problem in problems)
    passed = abs(paper - JURY.right(LOW)) < 1e-12 and signed > 0.91
    return Outcome(passed, {"paper's coding": paper, "signed coding": signed})
