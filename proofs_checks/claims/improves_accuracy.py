"""The poster: deferring by D(x) improves accuracy. Under the paper's loss it can lower it."""

from dataclasses import replace
from fractions import Fraction

from ..populations import Jury, accuracy_at
from ..search import optimum
from ..verdicts import REFUTED, TESTED, Claim, Outcome

claim = Claim(
    "improves-accuracy",
    "In the paper's coding, the optimal deferrer D(x), among all functions of the features, is at "
    "least as accurate as its classifier alone.",
    "Two independent experts are each 97% right. The features take two values, equally often, at "
    "which a calibrated classifier says 5.4% and 99.95%. The loss is the whole population's. The "
    "poster reports a gain on its data; this refutes only a guarantee.",
    recorded=REFUTED,
)
RARE = Jury(2, Fraction("0.97"), (Fraction("0.054"),), trust=0)
COMMON = replace(RARE, chances=(Fraction("0.9995"),))
ENDS = Fraction("0.5011"), Fraction("0.5012")
# Here one D for all cases loses, and D(x) gains.
FOUR = Jury(4, Fraction("0.7"), (Fraction("0.1"), Fraction("0.9")), trust=1)
FOUR_ENDS = Fraction("0.1336"), Fraction("0.1337")


@claim.check(
    REFUTED,
    {"rare": replace(RARE, chances=(Fraction("0.1"),)), "ends": (0.58, 0.7)},
    {"ends": (0.51, 0.52)},
    {"common": replace(RARE, chances=(Fraction("0.946"),))},
)
def good_experts_make_it_worse(
    rare: Jury = RARE, common: Jury = COMMON, ends: tuple = ENDS
) -> Outcome:
    """Where 1 is rare the optimal D(x) loses to the classifier, and elsewhere no rule can gain.

    D(x) is free at each value of x, so it minimises each one's loss separately.
    """
    low, high = map(Fraction, ends)
    at_best = (rare.right(low) + common.bayes_accuracy) / 2
    alone = (rare.classifier_accuracy + common.classifier_accuracy) / 2
    return Outcome(
        rare.is_settled(low, high) and at_best < alone,
        {"optimum, at best": float(at_best), "alone": float(alone)},
    )


@claim.check(TESTED, {"codings": ("signed", "paper")}, decisive=False)
def the_signed_coding_gains(codings: tuple[str, str] = ("paper", "signed")) -> Outcome:
    """With a region for each value, the package finds that loss; the signed coding gains."""
    both = replace(RARE, chances=RARE.chances + COMMON.chances)
    problems = [both.in_package(coding, regions=True) for coding in codings]
    paper, signed = (accuracy_at(problem, optimum(problem).x) for problem in problems)
    exact = (RARE.right(ENDS[0]) + COMMON.classifier_accuracy) / 2
    passed = abs(paper - exact) < 1e-12 and signed > both.classifier_accuracy + 0.01
    return Outcome(passed, {"paper's coding": paper, "signed coding": signed})


@claim.check(REFUTED, {"jury": replace(FOUR, m=10), "ends": (0.0595, 0.0596)}, decisive=False)
def a_constant_deferrer_loses_more(jury: Jury = FOUR, ends: tuple = FOUR_ENDS) -> Outcome:
    """With a classifier that is 90% right and 4 experts of 70%, one D for all cases loses."""
    low, high = map(Fraction, ends)
    together, alone = jury.right(low), jury.classifier_accuracy
    return Outcome(
        jury.is_settled(low, high) and together < alone,
        {"optimum": float(together), "alone": float(alone)},
    )


@claim.check(TESTED, {"regions": False}, decisive=False)
def regions_mend_that_one(regions: bool = True) -> Outcome:
    """On that jury, a region for each of the classifier's outputs beats the classifier."""
    problem = FOUR.in_package("paper", regions)
    found = accuracy_at(problem, optimum(problem).x)
    return Outcome(found > FOUR.classifier_accuracy, {"accuracy": found})
