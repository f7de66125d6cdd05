"""The authors train by minibatch SGD. For a fixed classifier it is polynomial in m too."""

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from pgdefer import Problem, audit, bounds, simulate, with_dropout
from pgdefer.solvers import solve_quietly
from pgdefer.solvers.minibatch import Minibatches

from ..algebra import (
    HALF,
    At,
    Expr,
    convexity,
    equal,
    follows,
    given,
    point,
    projected_step,
    projection,
    smoothness,
)
from ..families import any_problems, ramp
from ..search import feasible_point, generators, largest_error, optimum, path, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "sgd-rate",
    "Averaged SGD has E f - f* <= (R^2 / h + T h sigma^2 / (1 - h L)) / (T + 1): in the paper's "
    "coding, at most k m^2 / (4T) + 2 m sqrt(k / (T batch)).",
    "A constant step h < 1 / L, and unbiased gradients of variance at most sigma^2. Under dropout, "
    "f is the expectation over masks. The second form takes the solver's own step, a start at the "
    "box's centre, and no ridge.",
    recorded=PROVED,
)
spare = sp.Symbol("spare", positive=True)


@claim.check(PROVED, {"variance": HALF})
def one_step(variance: Expr = 1) -> bool:
    """2h (f(x') - f*) <= |x - x*|^2 - |x' - x*|^2 + h^2 |e|^2 / (1 - h L) - 2h e . (x - x*).

    e is the error in the gradient. It has mean 0 given x, so the last term has too.
    """
    h, error, now, best = 1 / (1 + spare), sp.Symbol("e", real=True), point("t"), point("best")
    then, cut = projected_step("next", At(now.x, now.f, now.g + error), h)
    fall = (now.x - best.x) ** 2 - (then.x - best.x) ** 2
    noise = variance * h**2 * error**2 / (1 - h) - 2 * h * error * (now.x - best.x)
    return follows(
        fall + noise - 2 * h * (then.f - best.f),
        (2 * h, convexity(best, now)),
        (2 * h, smoothness(then, now)),
        (2, projection(cut, then, best)),
        squares=[(spare * h, then.x - now.x + error / spare)],
    )


@claim.check(PROVED, {"factor": HALF})
def summed(factor: Expr = 1) -> bool:
    """By induction, 2h sum(s (E f(x_s) - f*)) + t E |x_t - x*|^2 <= t R^2 + t^2 h v.

    Here v = h sigma^2 / (1 - h L). Dividing by the weights' sum gives `bounds.sgd`, by Jensen.
    """
    t, h, sigma, radius = sp.symbols("t h sigma R", positive=True)
    now, then, excess = sp.symbols("distance_t distance_next excess_next", nonnegative=True)
    v = h * sigma**2 / spare  # 1 - h L is spare
    step = given("one step, in expectation", now - then + h * v - 2 * h * excess)
    near = given("the induction's first part", radius**2 + t * h * v - now)
    stays_near = follows(
        near.quantity + now + h * v - then, (1, step), (1, near), squares=[(2 * h * excess, 1)]
    )
    allowed = t * radius**2 + t**2 * h * v
    added = 2 * h * (t + 1) * excess + (t + 1) * then - t * now
    keeps_under = follows(allowed.subs(t, t + 1) - allowed - added, (t + 1, step), (1, near))
    stated = factor * bounds.sgd(h, sigma)(t, (1 - spare) / h, radius)
    return stays_near and keeps_under and equal(allowed / (2 * h) / (t * (t + 1) / 2), stated)


def _polynomial(steps: Expr, k: Expr, m: Expr, batch: Expr) -> Expr:
    return k * m**2 / (4 * steps) + 2 * m * sp.sqrt(k / (steps * batch))


@claim.check(PROVED, {"factor": HALF})
def polynomial_in_m(factor: Expr = 1) -> bool:
    """L <= m, sigma^2 <= 4m / batch and R <= rho = sqrt(km) / 2 give the second form."""
    steps, k, m, batch = sp.symbols("T k m batch", positive=True)
    sigma, rho = 2 * sp.sqrt(m / batch), sp.sqrt(k * m) / 2
    h = 1 / (m + sigma * sp.sqrt(steps) / rho)
    rate = (rho**2 / h + steps * h * sigma**2 / (1 - h * m)) / (steps + 1)
    return bool(
        sp.simplify(factor * _polynomial(steps, k, m, batch) - rate).factor().is_nonnegative
    )


@claim.check(TESTED, {"factor": 1.01})
def gradients_are_unbiased(factor: float = 1.0) -> Outcome:
    """The cases' gradients, weighted by their chances of being drawn, add up to the problem's."""

    def error(problem: Problem, rng: np.random.Generator) -> float:
        x = feasible_point(problem, rng)
        mean = factor * problem.sample_weight @ _each_case(problem, x)
        return np.abs(mean - problem.gradient(x)).max()

    return largest_error(error, any_problems(), generators)


@claim.check(TESTED, {"factor": 0.3})
def noise_is_covered(factor: float = 1.0) -> Outcome:
    """The exact variance of a batch's gradient is at most the package's sigma^2."""

    def ratio(problem: Problem, size: int, rng: np.random.Generator) -> float:
        x = feasible_point(problem, rng)
        squares = ((_each_case(problem, x) - problem.gradient(x)) ** 2).sum(axis=1)
        noise = factor * Minibatches(problem, size).noise
        return share(problem.sample_weight @ squares / size, noise**2)

    return worst_ratio(ratio, any_problems(), st.sampled_from([1, 8]), generators, examples=100)


@claim.check(TESTED, {"claimed": 9})
def package_uses_those_constants(claimed: int = 8) -> Outcome:
    """The package's sigma and step, for batches of 8, are the proof's."""

    def error(problem: Problem) -> float:
        batches, (k, m) = Minibatches(problem, 8), problem.shape
        speakers = problem.sample_weight @ problem.votes.per_case + m - problem.votes.shape[1]
        intercepts = problem.learns_intercept * min(problem.n_classes - 1, 2)
        sigma = np.sqrt((problem.scale**2 * speakers + intercepts) / claimed)
        inverse = problem.smoothness + sigma * np.sqrt(100) / (np.sqrt(k * m) / 2)
        return abs(batches.noise - sigma) + abs(1 / batches.step(100) - inverse)

    return largest_error(error, any_problems())


def _each_case(problem: Problem, x: np.ndarray) -> np.ndarray:
    batches = Minibatches(problem)
    return np.array([batches.gradient(x, [case]) for case in range(problem.n_cases)])


@claim.check(TESTED, {"slowed": 0.01})
def package_obeys(slowed: float = 1.0) -> Outcome:
    """The mean of 8 runs stays under the bound at each of 30 steps, with dropout or without."""

    def ratio(problem: Problem, dropout: float, rng: np.random.Generator) -> float:
        batches, start = Minibatches(problem, 4), feasible_point(problem, rng)
        own = {} if slowed == 1 else {"step": slowed * batches.step(30)}
        options = {"start": start, "batch_size": 4, "dropout": dropout, "rng": rng} | own
        runs = [path(problem, "sgd", 30, **options) for _ in range(8)]
        expected = with_dropout(problem, dropout, n_masks=None)
        rate = bounds.sgd(batches.step(30), batches.noise)
        runs = [[expected.project(x) for x in run] for run in runs]
        return audit(expected, runs, rate, smoothness=problem.smoothness).worst_ratio

    some = any_problems(max_experts=3).filter(lambda problem: problem.smoothness > 0)
    # A steep slope with little noise is where a slow run would show.
    some = st.just(ramp(3, 1.0)) | some | some.map(lambda own: own.replace(costs=1e3, scale=1.0))
    return worst_ratio(
        ratio, some, st.sampled_from([0.0, 0.3]), generators, examples=effort(60, 10)
    )


@claim.check(TESTED, {"step": 1e-6})
def on_a_crowd(step: float | None = None) -> Outcome:
    """With 20 experts and batches of 8, the mean excess after T steps is under both forms."""
    panel, horizons = (
        simulate.crowd(2000, 20, rng=0),
        effort([30, 100, 300, 1000, 3000, 10_000], [30, 300]),
    )
    problem = Problem(panel.votes, panel.labels, coding="paper")
    best, batches, excess, bound = optimum(problem), Minibatches(problem, 8), [], []
    radius = float(np.linalg.norm(problem.centre - best.x))
    for steps in horizons:
        runs = (
            solve_quietly(problem, "sgd", 0, steps, batch_size=8, rng=seed, step=step)
            for seed in range(effort(20, 3))
        )
        excess.append(float(np.mean([run.objective for run in runs])) - best.objective)
        bound.append(
            bounds.sgd(batches.step(steps), batches.noise)(steps, problem.smoothness, radius)
        )
    ratios = np.divide(excess, bound)
    under_both = ratios.max() <= 1 and all(
        own <= _polynomial(t, 1, 20, 8) for t, own in zip(horizons, bound, strict=True)
    )
    exponent = np.polyfit(np.log(horizons), np.log(excess), 1)[0]
    measured = {"worst ratio": ratios.max(), "exponent": exponent, "last excess": excess[-1]}
    return Outcome(under_both, measured | {"T": horizons, "excess": excess, "bound": bound})
