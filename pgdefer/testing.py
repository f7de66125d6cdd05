"""Hypothesis strategies for problems, and a hunt for one on which a solver is wrong.

This module needs the ``testing`` extra.
"""

from collections.abc import Callable
from typing import Any

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from .core.objective import rounding
from .core.problem import Problem
from .core.votes import Votes
from .sets import Knapsack, Simplex
from .solvers import solve_quietly

__all__ = ["check_solver", "feasible_sets", "problem_arguments", "problems"]


def _numbers(low: float, high: float) -> st.SearchStrategy[float]:
    """Thousandths: they shrink to readable witnesses, and still reach both ends."""
    return st.integers(round(1000 * low), round(1000 * high)).map(lambda i: i / 1000)


def _memberships(n: int, k: int) -> st.SearchStrategy[np.ndarray]:
    one_hot = arrays(np.intp, n, elements=st.integers(0, k - 1)).map(lambda r: np.eye(k)[r])
    masses = arrays(float, (n, k), elements=st.integers(0, 4))
    soft = masses.map(lambda a: a + (a.sum(1, keepdims=True) == 0)).map(
        lambda a: a / a.sum(1, keepdims=True)
    )
    return one_hot | soft


def feasible_sets(n_members: int) -> st.SearchStrategy[Simplex | Knapsack]:
    """The simplex, and knapsacks from empty to slack. Some members may be free."""
    costs = _numbers(0, 2) | arrays(float, n_members, elements=_numbers(0, 2))
    return st.just(Simplex()) | st.builds(Knapsack, _numbers(0, 3), costs)


@st.composite
def problem_arguments(
    draw: st.DrawFn,
    max_cases: int = 12,
    max_experts: int = 5,
    max_regions: int = 3,
    max_classes: int = 2,
    **fixed: Any,
) -> dict[str, Any]:
    """Keyword arguments for `Problem`, as plain arrays, over all its options.

    ``fixed`` pins arguments, as in ``problem_arguments(coding="paper", ridge=0.0)``. Given
    ``max_classes`` above 2, or ``n_classes``, they include the classes, evidence and signals.
    The problems are on the box, unless ``feasible`` is a set, or a function such as
    `feasible_sets` from the number of members to a set or a strategy for one.
    """
    n, experts = draw(st.integers(1, max_cases)), draw(st.integers(1, max_experts))
    arguments: dict[str, Any] = {}

    def choose(name: str, strategy: st.SearchStrategy[Any]) -> Any:
        arguments[name] = fixed.pop(name) if name in fixed else draw(strategy)
        return arguments[name]

    def shares(*shape: int) -> st.SearchStrategy[np.ndarray]:
        return arrays(float, shape, elements=_numbers(0, 1))

    classes, evidence, signals = 2, fixed.get("evidence"), fixed.get("signals")
    if max_classes > 2 or "n_classes" in fixed:
        as_paper = fixed.get("coding") == "paper"
        classes = choose("n_classes", st.integers(2, 2 if as_paper else max_classes))
        tables = st.nothing() if as_paper else shares(experts, classes, classes)
        evidence = choose("evidence", st.none() | tables)
        signals = choose("signals", st.none() | shares(n, 1, classes) | shares(n, 2, classes))
    hard, absent = st.integers(0, classes - 1), st.just(np.nan)
    soft = _numbers(0, 1) if classes == 2 else hard
    vote = draw(st.sampled_from([hard, hard | absent, hard | absent | soft]))
    choose("votes", arrays(float, (n, experts), elements=vote, fill=st.nothing()))
    choose("labels", arrays(np.intp, n, elements=hard, fill=st.nothing()))
    probabilities = shares(n) if classes == 2 else _memberships(n, classes)
    classifier = choose("classifier", st.none() | probabilities)
    regions = st.integers(1, max_regions).flatmap(lambda k: _memberships(n, k))
    membership = choose("membership", st.none() | regions)
    k = 1 if membership is None else membership.shape[1]
    m = experts + (0 if signals is None else signals.shape[1]) + (classifier is not None)

    def per_member(high: float) -> st.SearchStrategy[Any]:
        return _numbers(0, high) | arrays(float, m, elements=_numbers(0, high))

    choose(
        "coding", st.sampled_from(["signed", "paper"][: 1 + (classes == 2 and evidence is None)])
    )
    choose("scale", st.none() | _numbers(0.25, 8))
    choose("intercept", st.sampled_from([None, False, True]))
    choose("sample_weight", st.none() | arrays(float, n, elements=_numbers(0, 5)).filter(np.any))
    per_case = n if classes == 2 else (n, classes)
    choose("offset", st.none() | arrays(float, per_case, elements=_numbers(-5, 5)))
    choose("costs", st.none() | per_member(0.5))
    extremes = st.sampled_from([1e-4, 100.0])
    choose("ridge", st.just(0.0) | per_member(1) | extremes | shares(k, m))
    choose("prior", st.just(0.0) | per_member(1) | shares(k, m))
    if callable(maker := fixed.get("feasible")):
        made = maker(m)
        fixed["feasible"] = draw(made) if isinstance(made, st.SearchStrategy) else made
    return arguments | fixed


@st.composite
def problems(draw: st.DrawFn, **options: Any) -> Problem:
    """Small problems in either layout. The options are those of `problem_arguments`."""
    arguments = draw(problem_arguments(**options))
    return _build(arguments, draw(st.sampled_from(["dense", "sparse"])))


def _build(arguments: dict[str, Any], layout: str) -> Problem:
    n_classes = arguments.get("n_classes", 2)
    votes = Votes.from_matrix(arguments["votes"], n_classes=n_classes, layout=layout)
    stored: dict[str, Any] = {"votes": votes}
    return Problem(**arguments | stored)


def check_solver(
    solver: Callable[[Problem], Any],
    *,
    tol: float = 1e-6,
    max_examples: int = 200,
    seed: int = 0,
    **options: Any,
) -> None:
    """Raise AssertionError, with a small problem as its witness, if ``solver`` is ever wrong.

    ``solver(problem)`` returns a vector x, a pair (weights, intercept), or an object with
    ``weights`` and ``intercept``. It is wrong if that point is infeasible or more than ``tol``
    above the optimum, or if the object's ``objective``, ``gap`` or ``converged`` is untrue.
    The options are those of `problem_arguments`.
    """

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=max_examples,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
    )
    @hypothesis.given(problem_arguments(**options), st.sampled_from(["dense", "sparse"]))
    def is_right(arguments: dict[str, Any], layout: str) -> None:
        problem = _build(arguments, layout)
        if fault := _fault(problem, solver(problem), tol):
            raise AssertionError(f"{fault}, on Problem(**{arguments})")

    is_right()


def _fault(problem: Problem, answer: Any, tol: float) -> str | None:
    if hasattr(answer, "weights"):
        x = problem.pack(answer.weights, answer.intercept)
    else:
        x = problem.pack(*answer) if isinstance(answer, tuple) else np.asarray(answer, float)
    if not ((problem.lower <= x) & (x <= problem.upper)).all():
        return f"the answer {x} is outside the box"
    if fault := problem.violation(x):
        return f"the answer {x} {fault}"
    value = problem.value(x)
    excess, slack = value - solve_quietly(problem, tol=1e-11).objective, rounding(value)
    if not abs(getattr(answer, "objective", value) - value) <= 1000 * slack:
        return f"the objective is reported as {answer.objective}, but is {value}"
    if not getattr(answer, "gap", np.inf) >= excess - slack:
        return f"the gap is reported as {answer.gap}, but the answer is {excess} above the optimum"
    if excess > tol + slack:
        return f"the answer is {excess:.3g} above the optimum"
    if getattr(answer, "converged", False) and getattr(answer, "gap", 0) > tol:
        return f"converged is reported with a gap of {answer.gap}"
    return None
