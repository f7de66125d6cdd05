"""How much gold: a bound on the excess loss of D(x) that holds at every n, for any experts."""

from itertools import product

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from pgdefer import Problem, Votes, bounds, sets, simulate
from pgdefer.solvers import solve_quietly

from ..algebra import HALF, Expr, equal, follows, given, log_loss, logistic
from ..families import any_problems, class_design, design_matrix
from ..search import feasible_point, generators, largest_error, optimum, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "sample-bound",
    "A fit of D(x) to n cases loses, in expectation and beyond its gap, at most "
    "c (scale sqrt(k m r) + 2 B (C - 1)) / sqrt(n) on the box. On the simplex sqrt(k m r) becomes "
    "2 sqrt(k min(r, 2 log m)). c is 1 for two classes, and 2 for more. With probability "
    "1 - delta it loses at most M sqrt(2 log(1 / delta) / n) more, where "
    "M = scale r + 2 B min(C - 1, 2), with min(r, 2) for r on the simplex.",
    "The loss is the log-loss on new cases, against the best feasible weights, with no costs or "
    "ridge. The cases are independent draws of equal weight, and experts may depend on each other "
    "in any way. The gate, the classifier, the evidence and the bound B on a learnt intercept are "
    "fixed without these cases; B is 0 for a fixed one. No case has more than r votes. Past two "
    "classes each member's vector has length at most 1, as plain votes and probabilities do. "
    "Symmetrisation, the contraction inequalities and those of Massart and McDiarmid are taken as "
    "known.",
    recorded=PROVED,
)


@claim.check(PROVED, {"limit": HALF})
def the_loss_is_lipschitz(limit: Expr = 1) -> bool:
    """The loss's slope p - y is at most 1 in the log-odds, and sqrt(2) in the C scores.

    The wrong classes' probabilities sum to 1 - p_y, so their squares sum to at most its square.
    """
    score, p, others = sp.symbols("score p others", real=True)
    slopes = all(equal(log_loss(score, y).diff(score), logistic(score) - y) for y in (0, 1))
    return slopes and follows(
        2 * limit - ((1 - p) ** 2 + others),
        (1, given("squares sum to at most the square of the sum", (1 - p) ** 2 - others)),
        (2, given("p lies in [0, 1]", p * (1 - p))),
        (2, given("p is not negative", p)),
    )


@claim.check(PROVED, {"factor": HALF})
def the_sums_are_small(factor: Expr = 1) -> bool:
    """N numbers whose mean squares sum to at most V have means that sum to at most sqrt(N V).

    Each is at most a / 2 + its mean square / (2a), and a = sqrt(V / N) gives that total. For the
    km sums Z = mean(sign phi u), V is r / n, since phi^2 <= phi and phi sums to 1.
    """
    size, square, a, count, total = sp.symbols("mean mean_square a N V", positive=True)
    each = follows(
        a / 2 + square / (2 * a) - size,
        (1 / (2 * a), given("a variance is not negative", square - size**2)),
        squares=[(1 / (2 * a), size - a)],
    )
    summed = (count * a / 2 + total / (2 * a)).subs(a, sp.sqrt(total / count))
    return each and equal(summed, factor * sp.sqrt(count * total))


def _average(n: Expr, k: Expr, m: Expr, r: Expr, simplex: bool) -> Expr:
    """A bound on the mean over signs of the greatest W . Z.

    On the box that is the sum of the positive Z, whose mean is half that of |Z|. On the simplex it
    is each region's largest Z, which Massart's lemma bounds, and so does the length of its Z.
    """
    return sp.sqrt(k * sp.Min(r, 2 * sp.log(m)) / n) if simplex else sp.sqrt(k * m * r / n) / 2


@claim.check(PROVED, {"symmetrised": 1})
def the_excess_is_twice_the_average(symmetrised: int = 2) -> bool:
    """The mean excess is at most the mean gap plus 2 c times the scores' Rademacher average."""
    fit, best, fit_seen, best_seen = sp.symbols("f_fit f_best seen_fit seen_best", real=True)
    gap, deviation, of_losses, of_scores, c = sp.symbols("gap sup R_loss R_score c", real=True)
    return follows(
        gap + symmetrised * c * of_scores - (fit - best),
        (1, given("the certificate, on the sample", gap - (fit_seen - best_seen))),
        (1, given("a fixed point's sample loss is unbiased", best - best_seen)),
        (1, given("the fit is one feasible point", deviation - (fit - fit_seen))),
        (1, given("symmetrisation", 2 * of_losses - deviation)),
        (2, given("contraction", c * of_scores - of_losses)),
    )


def _stated(problem: Problem, n: int, confidence: float | None = None) -> float:
    """`bounds.excess_loss`, for samples of n cases from this problem."""
    k, m = problem.shape
    return bounds.excess_loss(
        n,
        m,
        problem.most_votes,
        k,
        scale=problem.scale,
        n_classes=problem.n_classes,
        intercept_bound=problem.upper[-1] * problem.learns_intercept,
        simplex=isinstance(problem.feasible, sets.Simplex),
        confidence=confidence,
    )


def _populations(**options: object) -> st.SearchStrategy:
    """A problem's weighted cases stand for a whole population."""
    return st.sampled_from([None, sets.Simplex()]).flatmap(
        lambda feasible: any_problems(
            costs=None, ridge=0.0, evidence=None, signals=None, feasible=feasible, **options
        )
    )


def _reach(problem: Problem) -> float:
    """M."""
    r = min(problem.most_votes, 2 if isinstance(problem.feasible, sets.Simplex) else np.inf)
    intercepts = problem.learns_intercept * min(problem.n_classes - 1, 2)
    return problem.scale * r + 2 * problem.upper[-1] * intercepts


@claim.check(TESTED, {"delta": 0.1})
def package_states_it(delta: float = 0.05) -> Outcome:
    """`bounds.excess_loss` is twice that average, plus McDiarmid's term for differences 2M / n."""

    def error(problem: Problem, n: int) -> float:
        simplex, (k, m) = isinstance(problem.feasible, sets.Simplex), problem.shape
        weights = problem.scale * float(_average(n, k, m, problem.most_votes, simplex))
        intercepts = problem.upper[k * m :].sum() / np.sqrt(n)
        mean = 2 * (1 if problem.n_classes == 2 else 2) * (weights + intercepts)
        tail = np.sqrt(n * (2 * _reach(problem) / n) ** 2 * np.log(1 / delta) / 2)
        return abs(_stated(problem, n) - mean) + abs(_stated(problem, n, 0.95) - mean - tail)

    return largest_error(error, _populations(), st.integers(1, 10**6), limit=1e-9, examples=60)


@claim.check(TESTED, {"factor": 0.7})
def the_average_is_covered(factor: float = 1.0) -> Outcome:
    """Over every choice of signs, the mean of the greatest W . Z is at most its bound."""

    def ratio(problem: Problem) -> float:
        (k, m), two = problem.shape, problem.n_classes == 2
        rows = design_matrix(problem)[:10, None] if two else class_design(problem)[:2]
        n, rows = len(rows), rows.reshape(-1, k * m) / problem.scale
        sums = (np.array(list(product((-1, 1), repeat=len(rows)))) @ rows).reshape(-1, k, m) / n
        simplex = isinstance(problem.feasible, sets.Simplex)
        greatest = sums.max(axis=2) if simplex else sums.clip(0).sum(axis=2)
        bound = float(_average(n, k, m, problem.most_votes, simplex))
        return share(greatest.sum(axis=1).mean(), factor * bound)

    return worst_ratio(ratio, _populations(intercept=False))


@claim.check(TESTED, {"factor": 0.15})
def one_case_moves_little(factor: float = 1.0) -> Outcome:
    """No case's loss differs by more than M between two feasible points."""

    def ratio(problem: Problem, rng: np.random.Generator) -> float:
        one, other = (problem.losses(feasible_point(problem, rng)) for _ in range(2))
        return share(np.abs(one - other).max(), factor * _reach(problem))

    return worst_ratio(ratio, _populations(), generators)


def _excesses(population: Problem, n: int, samples: int, rng: np.random.Generator) -> np.ndarray:
    """The exact excess, less its gap, of the package's fit to each of some samples."""
    least = optimum(population).objective
    drawn = rng.multinomial(n, population.sample_weight, samples)
    fits = (solve_quietly(population.reweighted(counts / n)) for counts in drawn)
    return np.array([population.value(fit.x) - fit.gap - least for fit in fits])


@claim.check(TESTED, {"factor": 0.003})
def package_obeys(factor: float = 1.0) -> Outcome:
    """On random populations, the mean and the 90th percentile of the excess obey their bounds."""

    def ratio(population: Problem, n: int, rng: np.random.Generator) -> float:
        excess = _excesses(population, n, effort(40, 10), rng)
        return max(
            share(excess.mean(), factor * _stated(population, n)),
            share(np.quantile(excess, 0.9), factor * _stated(population, n, 0.9)),
        )

    return worst_ratio(ratio, _populations(), st.sampled_from([1, 5, 50]), generators, examples=100)


def _one_guess_a_case(m: int) -> Problem:
    """Each case has one vote, from one of m experts who all guess."""
    case = np.arange(2 * m)
    votes = Votes.from_triples(case, case // 2, np.ones(2 * m), (2 * m, m))
    return Problem(votes, case % 2, intercept=False)


def _crowd(m: int) -> Problem:
    """m experts who err together all vote on 2,000 cases."""
    panel = simulate.crowd(2000, m, rng=0)
    return Problem(panel.votes, panel.labels, intercept=False)


def _against_m(populations: list[Problem], n: int, factor: float) -> Outcome:
    rng = np.random.default_rng(0)
    excess = [float(_excesses(each, n, effort(40, 5), rng).mean()) for each in populations]
    bound = [factor * _stated(each, n) for each in populations]
    ratios = np.divide(excess, bound)
    measured = {"least ratio": ratios.min(), "worst ratio": ratios.max(), "n": n}
    sizes = [each.shape[1] for each in populations]
    return Outcome(ratios.max() <= 1, measured | {"m": sizes, "excess": excess, "bound": bound})


@claim.check(TESTED, {"factor": 0.04}, decisive=False)
def guessers_on_the_box(factor: float = 1.0) -> Outcome:
    """With 256 cases of one guess each, the excess comes to a tenth of the bound near m = n."""
    sizes = effort([4, 16, 64, 128, 256, 512, 1024], [256])
    return _against_m(list(map(_one_guess_a_case, sizes)), 256, factor)


@claim.check(TESTED, {"factor": 0.005}, decisive=False)
def crowds_on_the_simplex(factor: float = 1.0) -> Outcome:
    """With 256 cases of a dense crowd, the excess on the simplex stays under its bound."""
    sizes = effort([4, 16, 64, 256, 1024], [64])
    return _against_m([_crowd(m).replace(feasible=sets.Simplex()) for m in sizes], 256, factor)
