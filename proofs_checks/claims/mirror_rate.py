"""The rate of entropic mirror descent on the simplex (Beck and Teboulle, 2003)."""

import numpy as np
import sympy as sp

from pgdefer import Problem, audit, bounds, simulate
from pgdefer.sets import Simplex
from pgdefer.solvers import mirror, pgd

from ..algebra import equal, follows, given
from ..families import any_problems
from ..rates import steps_allowed, steps_needed
from ..search import feasible_point, generators, optimum, path, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "mirror-rate",
    "On the simplex, entropic mirror descent has f(x_T) - f* <= L (k log m + |b*|^2 / 2) / T, "
    "where L = (scale^2 + min(C - 1, 2)) / 4 + max ridge does not grow with m.",
    "The step is 1 / L, and the start is equal weights and b = 0. The intercepts take projected "
    "gradient steps. The sample weights sum to 1.",
    recorded=PROVED,
)


@claim.check(PROVED, {"sign": -1}, decisive=False)
def three_point_identity(sign: int = 1) -> bool:
    """The step from w to v has g . (v - z) = KL(z, w) - KL(z, v) - KL(v, w) at any z, for L = 1.

    This is one coordinate. The normaliser's term sums to 0, as v and z both sum to 1.
    """
    log_w, log_z, g, normaliser, v, z = sp.symbols("log_w log_z g c v z", real=True)
    log_v = log_w - sign * g - normaliser
    entropies = z * (log_z - log_w) - z * (log_z - log_v) - v * (log_v - log_w)
    return equal(g * (v - z), entropies - normaliser * (v - z))


@claim.check(PROVED, {"rate": lambda *given: bounds.mirror(*given) / 2})
def lyapunov_certificate(rate: bounds.Rate = bounds.mirror) -> bool:
    """t (f(x_t) - f(z)) + L D(z, x_t) never rises, where D is KL plus |b - b'|^2 / 2.

    Units are such that L = 1. From the centre, each region's KL is at most log m.
    """
    t = sp.Symbol("t", nonnegative=True)
    now, then, best, g_step, g_z = sp.symbols("f_t f_next f_z g_step g_z", real=True)
    before, after, forward, back, length = sp.symbols("D_t D_next D_step D_back length", real=True)
    never_rises = follows(
        (t * (now - best) + before) - ((t + 1) * (then - best) + after),
        (t + 1, given("smoothness in the l1 norm", now + g_step + length / 2 - then)),
        (t + 1, given("Pinsker's inequality", forward - length / 2)),
        (1, given("convexity", best - now - g_z)),
        (1, given("the three-point inequality at z", before - after - forward - (g_step - g_z))),
        (t, given("the three-point inequality at x_t", -back - forward - g_step)),
        (t, given("a divergence", back)),
    )
    steps, lipschitz, radius = sp.symbols("T L R", positive=True)
    return never_rises and equal(lipschitz * radius**2 / 2 / steps, rate(steps, lipschitz, radius))


@claim.check(TESTED, {"factor": 0.3})
def smoothness_is_covered(factor: float = 1.0) -> Outcome:
    """The curvature along any direction is at most L times its squared length in that norm."""

    def ratio(problem: Problem, rng: np.random.Generator) -> float:
        x = problem.pack(problem.unpack(feasible_point(problem, rng))[0] / 10)
        d = rng.normal(size=x.size) ** 3
        weights = problem.unpack(d)[0]
        length = np.sum(np.abs(weights).sum(axis=1) ** 2) + np.sum(d[weights.size :] ** 2)
        return share(float(d @ problem.hessian(x) @ d), factor * problem.l1_smoothness * length)

    return worst_ratio(ratio, any_problems(feasible=Simplex()), generators)


@claim.check(TESTED, {"step": 1e-3})
def package_obeys(step: float = 1.0) -> Outcome:
    """The package's solver stays under the bound at each of 40 steps."""

    def ratio(problem: Problem) -> float:
        own = {} if step == 1 else {"step": step / problem.l1_smoothness}
        return audit(problem, path(problem, "mirror", 40, **own), "mirror").worst_ratio

    return worst_ratio(ratio, any_problems(feasible=Simplex()))


@claim.check(TESTED, {"step": 0.003})
def steps_against_experts(step: float = 1.0) -> Outcome:
    """On dense crowds it needs no more steps than L (log m + b*^2 / 2) / eps."""
    sizes, eps = effort([4, 16, 64, 256, 1024], [4, 64]), effort(1e-3, 2e-2)
    found: dict[str, list[int]] = {}
    for m in sizes:
        panel = simulate.crowd(1000, m, rng=0)
        problem = Problem(panel.votes, panel.labels, feasible=Simplex())
        best, start, lipschitz = optimum(problem), problem.centre, problem.l1_smoothness
        radius = np.sqrt(2 * np.log(m) + best.intercept**2)
        allowed = steps_allowed(bounds.mirror, lipschitz, radius, eps)
        found.setdefault("mirror bound", []).append(allowed)
        for name, run in (
            ("mirror", mirror.iterates(problem, start, step / lipschitz)),
            ("pgd", pgd.iterates(problem, start, 1 / problem.smoothness)),
            ("backtracking", pgd.backtracking_iterates(problem, start)),
        ):
            limit = allowed if name == "mirror" else 10**5
            found.setdefault(name, []).append(steps_needed(run, best.objective + eps, limit))
    worst = np.divide(found["mirror"], found["mirror bound"]).max()
    return Outcome(worst <= 1, {"worst ratio": worst, "eps": eps, "m": sizes} | found)
