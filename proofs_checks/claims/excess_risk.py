"""How many cases it takes to learn the weights, in the limit. `sample_bound` holds at every n."""

import numpy as np

from pgdefer import Problem, simulate, solve

from ..populations import every_case, symmetric
from ..search import optimum
from ..verdicts import TESTED, Claim, Outcome, effort

claim = Claim(
    "excess-risk",
    "For large n, a fit to n cases loses about p / (2n) in expected log-loss against the best "
    "weights, where p = trace(H^-1 S). If the model is true and no weight is on a bound, p is the "
    "number of parameters.",
    "The cases are independent draws, and there are no costs or ridge. H is the Hessian and S the "
    "covariance of one case's gradient, at the population's optimum, on the coordinates off their "
    "bounds. H is invertible, and every other coordinate is pressed on its bound by a slope that "
    "is not 0. It is a limit, tested from 50 cases a parameter with experts who always vote. For a "
    "bound at every n, see `sample-bound`.",
    recorded=TESTED,
)
TOLERANCE = 0.1  # for n short of infinity, beyond three standard errors


def _independent(accuracies: np.ndarray, n_classes: int = 2, **options: object) -> Problem:
    tables, base_rates = symmetric(accuracies, n_classes), np.full(n_classes, 1 / n_classes)
    votes, labels, chances = every_case(tables, base_rates)
    return Problem(votes, labels, sample_weight=chances, n_classes=n_classes).replace(**options)


def _takeuchi(population: Problem) -> float:
    """trace(H^-1 S)."""
    best = optimum(population).x
    free = (population.lower < best) & (best < population.upper)
    gradients = np.array(
        [population.reweighted(one).gradient(best)[free] for one in np.eye(population.n_cases)]
    )
    spread = gradients.T * population.sample_weight @ gradients
    return float(np.trace(np.linalg.solve(population.hessian(best)[free][:, free], spread)))


def _beside_theory(settings: list[tuple[Problem, int, float]]) -> Outcome:
    """For each population, n and p, the mean over samples of the exact excess risk."""
    found = []
    for population, n, p in settings:
        rng, least = np.random.default_rng([n, population.n_cases]), optimum(population).objective
        samples = rng.multinomial(n, population.sample_weight, effort(400, 60))
        fits = (solve(population.reweighted(counts / n), tol=1e-8) for counts in samples)
        each = [population.value(fit.x) - least for fit in fits]
        spread = np.std(each, ddof=1) / np.sqrt(len(each))
        found.append((n, population.shape[1], np.mean(each), spread, p / (2 * n)))
    columns = dict(
        zip(("n", "m", "excess", "standard error", "theory"), np.transpose(found), strict=True)
    )
    ratios = columns["excess"] / columns["theory"]
    near = np.abs(ratios - 1) <= TOLERANCE + 3 * columns["standard error"] / columns["theory"]
    large = np.array([n >= 50 * population.n_parameters for population, n, _ in settings])
    return Outcome(
        near[large].all(),
        {"least ratio": ratios[large].min(), "largest ratio": ratios[large].max()}
        | {"ratio at the least n": ratios[columns["n"].argmin()]}
        | {name: values.tolist() for name, values in columns.items()},
    )


@claim.check(TESTED, {"factor": 2.0})
def against_cases(factor: float = 1.0) -> Outcome:
    """With 7 independent experts who are 60% to 75% right, p is m + 1 as n grows."""
    population = _independent(np.linspace(0.6, 0.75, 7))
    sizes = effort([200, 500, 1500, 5000, 15_000, 50_000], [500, 5000])
    return _beside_theory([(population, n, factor * 8) for n in sizes])


@claim.check(TESTED, {"factor": 0.5})
def against_experts(factor: float = 1.0) -> Outcome:
    """With 2,000 cases, it is m + 1 as m grows."""
    sizes = effort([1, 2, 4, 6, 9, 12], [2, 6])
    return _beside_theory(
        [(_independent(np.linspace(0.6, 0.75, m)), 2000, factor * (m + 1)) for m in sizes]
    )


@claim.check(TESTED, {"counting": True})
def where_the_model_is_false(counting: bool = False) -> Outcome:
    """With 50,000 cases it is the trace, on populations where a count of parameters fails.

    They have the paper's coding, experts who are worse than chance or too good for the box, and
    experts who err together, with two classes and with three.
    """
    crowds = [simulate.crowd(600, 4, n_classes=size, rng=0) for size in effort([2, 3], [3])]
    populations = [
        _independent(np.linspace(0.6, 0.75, 5), coding="paper"),
        _independent(np.array([0.3, 0.35, 0.4, 0.7, 0.75])),
        _independent(np.array([0.995, 0.7, 0.75])),
        *(Problem(crowd.votes, crowd.labels) for crowd in crowds),
    ]
    sizes = [each.n_parameters if counting else _takeuchi(each) for each in populations]
    found = _beside_theory([(each, 50_000, p) for each, p in zip(populations, sizes, strict=True)])
    shares = np.divide(sizes, [each.n_parameters for each in populations])
    return Outcome(
        found.passed,
        found.measured | {"least p / count": min(shares), "most p / count": max(shares)},
    )
