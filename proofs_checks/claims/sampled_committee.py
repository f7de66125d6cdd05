"""The poster: the weights can choose small committees."""

from dataclasses import replace
from itertools import product

import numpy as np
import sympy as sp
from hypothesis import strategies as st

from pgdefer import Problem
from pgdefer.committees import sampled_committee
from pgdefer.committees.deferrer import decisions

from ..algebra import Expr, equal, follows
from ..families import any_problems, deferral_weights, new_cases, random_deferrer
from ..search import generators, largest_error, share, worst_ratio
from ..verdicts import PROVED, TESTED, Claim, Outcome

claim = Claim(
    "sampled-committee",
    "c members drawn in proportion to D give an unbiased score, and flip the decision with "
    "probability at most exp(-c score^2 / (2 scale^2 |D|_1^2)).",
    "Draws are independent, and Hoeffding's inequality is taken as known. The paper's coding has "
    "four times that exponent. Past two classes it is summed over the best class's leads on its "
    "rivals. Near a score of 0 the bound says nothing.",
    recorded=PROVED,
)


def _exponent(size: Expr, score: Expr, scale: Expr, total: Expr) -> Expr:
    return size * score**2 / (2 * scale**2 * total**2)


@claim.check(PROVED, {"factor": 2})
def from_hoeffding(factor: int = 1) -> bool:
    """Each member adds scale D_j u_j to a draw's mean, and the draw's range gives the exponent."""
    c, scale, total, weight = sp.symbols("c scale total D", positive=True)
    score, u = sp.symbols("score u", real=True)
    draw = scale * total * u
    signed, paper = (2 * c * score**2 / (draw.subs(u, 1) - draw.subs(u, no)) ** 2 for no in (-1, 0))
    claimed = factor * _exponent(c, score, scale, total)
    unbiased = equal(weight / total * draw, scale * weight * u)
    return unbiased and follows(signed - claimed) and follows(paper - 4 * claimed)


def _every_committee(problem: Problem, rng: np.random.Generator, power: int) -> tuple:
    """The full scores, the flip bound, and the chance and the scores of every draw of 3."""
    deferrer, inputs = random_deferrer(problem, rng), new_cases(problem)
    n, m = problem.n_cases, problem.shape[1]
    drawn = sampled_committee(deferrer, 3, n, inputs.pop("membership"), rng)
    shares = deferral_weights(problem, deferrer.weights) ** power
    shares = np.where(shares.any(axis=1, keepdims=True), shares, 1)
    shares /= shares.sum(axis=1, keepdims=True)
    draws = list(product(range(m), repeat=3))
    scores = [replace(drawn, draws=np.tile(each, (n, 1))).scores(**inputs) for each in draws]
    chances = [shares[:, each].prod(axis=1) for each in draws]
    full = deferrer.scores(**new_cases(problem))
    return full, drawn.flip_bound(full), np.array(chances), np.array(scores)


@claim.check(TESTED, {"power": 0})
def package_is_unbiased(power: int = 1) -> Outcome:
    """Averaged over every possible committee of 3, the package's score is the full vote's."""

    def error(problem: Problem, rng: np.random.Generator) -> float:
        full, _, chances, scores = _every_committee(problem, rng, power)
        return np.abs(np.einsum("dn,dn...->n...", chances, scores) - full).max()

    return largest_error(error, any_problems(max_experts=3), generators, examples=60)


@claim.check(TESTED, {"factor": 0.2})
def package_bound_holds(factor: float = 1.0) -> Outcome:
    """The exact chance of a flip, over every committee of 3, is under the package's bound."""

    def ratio(problem: Problem, rng: np.random.Generator) -> float:
        full, bound, chances, scores = _every_committee(problem, rng, 1)
        flips = (chances * (np.array(list(map(decisions, scores))) != decisions(full))).sum(axis=0)
        return max(map(share, flips, factor * bound))

    return worst_ratio(ratio, any_problems(max_experts=3, intercept=False, offset=None), generators)


@claim.check(TESTED, {"size": 9})
def package_reports_that_bound(size: int = 3) -> Outcome:
    """`flip_bound` is the proved formula, for a committee of 3 and of 6."""

    def error(problem: Problem, times: int, rng: np.random.Generator) -> float:
        deferrer, inputs = random_deferrer(problem, rng), new_cases(problem)
        drawn = sampled_committee(deferrer, 3 * times, problem.n_cases, inputs["membership"], rng)
        scores = deferrer.scores(**inputs)
        total = deferral_weights(problem, deferrer.weights).sum(axis=1)
        some = total > 0
        ranked = np.sort(scores if scores.ndim == 2 else np.c_[0 * scores, scores])[some]
        leads = ranked[:, -1:] - ranked[:, :-1]
        exponent = _exponent(size * times, leads, problem.scale, total[some, None])
        proved = np.exp(-exponent * (4 if problem.coding == "paper" else 1)).sum(axis=1).clip(max=1)
        return np.abs(drawn.flip_bound(scores)[some] - proved).max(initial=0)

    return largest_error(error, any_problems(), st.sampled_from([1, 2]), generators, examples=60)


@claim.check(TESTED, {"power": 2})
def package_draws_in_proportion(power: int = 1) -> Outcome:
    """Over 100,000 draws each member's share is within 0.01, six standard errors, of D / |D|_1."""
    problem, rng = Problem([[1, 0, 1, 1]], [1], [0.7]), np.random.default_rng(0)
    deferrer = replace(random_deferrer(problem, rng), weights=np.array([[0.1, 0, 0.9, 0.4, 0.6]]))
    draws = sampled_committee(deferrer, 100_000, 1, rng=rng).draws[0]
    wanted = deferrer.weights[0] ** power
    error = np.abs(np.bincount(draws) / draws.size - wanted / wanted.sum()).max()
    return Outcome(error < 0.01, {"largest error": error})
