"""Problems that make the bounds tight, random inputs, and the model's formulas in numpy."""

from typing import Any

import numpy as np

from pgdefer import Problem
from pgdefer.committees.deferrer import Deferrer
from pgdefer.core.checks import Floats, Indices
from pgdefer.solvers import solve_quietly
from pgdefer.testing import problems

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


def two_contenders(m: int, n_classes: int) -> Problem:
    """`tied`, between classes 1 and 2 of many. At an optimum the curvature meets its bound."""
    return Problem(np.ones((2, m)), [1, 2], n_classes=n_classes)


def any_problems(**options: Any) -> Any:
    """A strategy for problems of 2 to 6 classes, with evidence and signals or without."""
    return problems(max_classes=6, **options)


def class_vectors(problem: Problem) -> Floats:
    """u, (n, m, C), with zeros for no vote."""
    n_classes, (case, expert, vote) = problem.n_classes, problem.votes.triples()
    u, n_experts = np.zeros((problem.n_cases, problem.shape[1], n_classes)), problem.votes.shape[1]
    answer = np.round(vote).astype(int)
    if problem.evidence is not None:
        strength = np.abs(2 * vote - 1) if n_classes == 2 else np.ones(vote.size)
        u[case, expert] = strength[:, None] * problem.evidence[expert, answer]
    else:
        u[case, expert] = np.c_[1 - vote, vote] if n_classes == 2 else np.eye(n_classes)[answer]
    if problem.signals is not None:
        u[:, n_experts : n_experts + problem.signals.shape[1]] = problem.signals
    if (own := problem.classifier) is not None:
        u[:, -1] = np.c_[1 - own, own] if n_classes == 2 else own
    return u * [0, 1] if problem.coding == "paper" else u


def memberships(problem: Problem) -> Floats:
    """phi, (n, k)."""
    return np.ones((problem.n_cases, 1)) if problem.shape[0] == 1 else problem.membership.toarray()


def class_design(problem: Problem) -> Floats:
    """A, written out as (n, C, parameters): scores = A x + constants."""
    n, n_classes = problem.n_cases, problem.n_classes
    rows = problem.scale * np.einsum("ik,ijc->ickj", memberships(problem), class_vectors(problem))
    ones = np.tile(np.eye(n_classes)[:, 1 : n_classes * problem.learns_intercept], (n, 1, 1))
    return np.concatenate([rows.reshape(n, n_classes, -1), ones], axis=2)


def design_matrix(problem: Problem) -> Floats:
    """With two classes, the A of the log-odds."""
    return np.diff(class_design(problem), axis=1)[:, 0]


def deferral_weights(problem: Problem, weights: Floats) -> Floats:
    """D, (n, m)."""
    return memberships(problem) @ weights


def random_deferrer(problem: Problem, rng: np.random.Generator) -> Deferrer:
    """Any weights, with a learnt intercept near enough to 0 that the votes matter."""
    start = problem.pack(problem.unpack(feasible_point(problem, rng))[0], rng.normal())
    return Deferrer.of(problem, solve_quietly(problem, "pgd", max_iter=0, start=start), 0.0)


def new_cases(problem: Problem) -> dict[str, Any]:
    """The problem's cases, as a `Deferrer` takes them."""
    names = "votes", "classifier", "membership", "offset", "signals"
    return {name: getattr(problem, name) for name in names}


def random_groups(problem: Problem, rng: np.random.Generator) -> Indices:
    return rng.integers(0, 3, problem.n_cases)


def group_means(groups: Indices) -> Floats:
    """The matrix that averages over each group's cases."""
    members = np.unique(groups)[:, None] == groups
    return members / members.sum(axis=1, keepdims=True)
