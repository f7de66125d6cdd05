"""How many cases it takes to learn the weights: the statistical error, beside the solver's."""

import numpy as np

from pgdefer import Problem, solve

from ..populations import every_case, symmetric
from ..search import optimum
from ..verdicts import TESTED, Claim, Outcome, effort

claim = Claim(
    "excess-risk",
    "A fit to n cases loses about p / (2n) in expected log-loss, where p = m + 1 counts its "
    "parameters.",
    "The signed coding, no ridge, and independent experts who are 60% to 75% right. p / (2n) is "
    "the limit for a well-specified likelihood whose optimum lies inside the box.",
    recorded=TESTED,
)
TOLERANCE = 0.1  # for n short of infinity, beyond three standard errors


def _excess(n: int, m: int, coding: str) -> tuple[float, float]:
    """The mean, over samples of n cases, of the exact excess risk; and its standard error."""
    votes, labels, chances = every_case(symmetric(np.linspace(0.6, 0.75, m)), np.full(2, 0.5))
    least = optimum(Problem(votes, labels, sample_weight=chances)).objective
    population = Problem(votes, labels, coding=coding, sample_weight=chances)
    samples = np.random.default_rng([n, m]).multinomial(n, chances, effort(400, 60))
    fits = (solve(population.reweighted(counts / n), tol=1e-8) for counts in samples)
    excess = [population.value(fit.x) - least for fit in fits]
    return float(np.mean(excess)), float(np.std(excess, ddof=1) / np.sqrt(len(excess)))


def _beside_theory(settings: list[tuple[int, int]], coding: str, factor: float) -> Outcome:
    n, m = np.transpose(settings)
    excess, error = np.transpose([_excess(*each, coding) for each in settings])
    theory = factor * (m + 1) / (2 * n)
    ratios = excess / theory
    lists = {"n": n, "m": m, "excess": excess, "standard error": error, "theory": theory}
    return Outcome(
        (np.abs(ratios - 1) <= TOLERANCE + 3 * error / theory).all(),
        {"least ratio": ratios.min(), "largest ratio": ratios.max()}
        | {name: values.tolist() for name, values in lists.items()},
    )


@claim.check(TESTED, {"factor": 2.0}, {"coding": "paper"})
def against_cases(coding: str = "signed", factor: float = 1.0) -> Outcome:
    """With 7 experts, the excess follows p / (2n) as n grows."""
    sizes = effort([200, 500, 1500, 5000, 15_000, 50_000], [500, 5000])
    return _beside_theory([(n, 7) for n in sizes], coding, factor)


@claim.check(TESTED, {"factor": 0.5})
def against_experts(factor: float = 1.0) -> Outcome:
    """With 2,000 cases, it follows p / (2n) as m grows."""
    return _beside_theory(
        [(2000, m) for m in effort([1, 2, 4, 6, 9, 12], [2, 6])], "signed", factor
    )
