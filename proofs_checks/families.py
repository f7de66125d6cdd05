"""Problems that make the bounds tight, random inputs, and the model's formulas in numpy."""

from typing import Any

import numpy as np

from pgdefer import Problem
from pgdefer.committees.deferrer import Deferrer
from pgdefer.core.checks import Floats, Indices
from pgdefer.solvers import solve_quietly

from .search import feasible_point


def tied(m: int) -> Problem:
    """m experts all say 1 on two cases, one of each label. At the optimum the curvature is m."""
    return Problem(np.ones((2, m)), [0, 1], coding="paper")


def ramp(m: int, cost: float) -> Problem:
    """L = m, but an offset has settled the only case: f is cost * sum(D), to within 1e-21."""
    return Problem(np.ones((1, m)), [1], coding="paper", offset=[50.0], costs=cost)


def unanimous(m: int, cost: float) -> Problem:
    """m experts are all right about one case. Nearly all of them must be priced out, slowly."""
    return Problem(np.ones((1, m)), [1], coding="paper", costs=cost)


def coded_votes(problem: Problem) -> Floats:
    """u, (n, m), with NaN for no vote."""
    votes = np.full((problem.n_cases, problem.shape[1]), np.nan)
    case, expert, vote = problem.votes.triples()
    votes[case, expert] = vote
    if problem.classifier is not None:
        votes[:, -1] = problem.classifier
    return votes if problem.coding == "paper" else 2 * votes - 1


def memberships(problem: Problem) -> Floats:
    """phi, (n, k)."""
    return np.ones((problem.n_cases, 1)) if problem.shape[0] == 1 else problem.membership.toarray()


def design_matrix(problem: Problem) -> Floats:
    """A, written out: score = A x + constants."""
    rows = np.einsum("ik,ij->ikj", memberships(problem), np.nan_to_num(coded_votes(problem)))
    ones = np.ones((problem.n_cases, int(problem.learns_intercept)))
    return np.hstack([problem.scale * rows.reshape(problem.n_cases, -1), ones])


def deferral_weights(problem: Problem, weights: Floats) -> Floats:
    """D, (n, m)."""
    return memberships(problem) @ weights


def random_deferrer(problem: Problem, rng: np.random.Generator) -> Deferrer:
    """Any weights, with a learnt intercept near enough to 0 that the votes matter."""
    start = problem.pack(problem.unpack(feasible_point(problem, rng))[0], rng.normal())
    return Deferrer.of(problem, solve_quietly(problem, "pgd", max_iter=0, start=start), 0.0)


def new_cases(problem: Problem) -> dict[str, Any]:
    """The problem's cases, as a `Deferrer` takes them."""
    return {
        name: getattr(problem, name) for name in ("votes", "classifier", "membership", "offset")
    }


def random_groups(problem: Problem, rng: np.random.Generator) -> Indices:
    return rng.integers(0, 3, problem.n_cases)


def group_means(groups: Indices) -> Floats:
    """The matrix that averages over each group's cases."""
    members = np.unique(groups)[:, None] == groups
    return members / members.sum(axis=1, keepdims=True)
