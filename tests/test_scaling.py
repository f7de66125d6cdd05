import numpy as np
import pytest

from benchmarks import scaling
from benchmarks.suite import simulated
from pgdefer import solve


def auto(problem, tol):
    return solve(problem, tol=tol)


def test_a_solver_keeps_its_whole_name_and_gets_the_tolerance():
    solvers = scaling.Entrants.of([f"{__name__}:auto"], 1e-3).solvers
    assert list(solvers) == ["auto", "pgd", "fista", "cvxpy", f"{__name__}:auto"]
    assert solvers[f"{__name__}:auto"].keywords == {"tol": 1e-3}
    for name in "auto", f"{__name__}:absent", "no_such_module:solve":
        with pytest.raises(ValueError, match=name):
            scaling.Entrants.of([name])


def test_an_answer_is_judged_as_it_is(monkeypatch):
    monkeypatch.setattr(scaling, "seconds", lambda function: function() or 1.0)
    arguments = simulated(30, 3)
    assert scaling._point(lambda problem: problem.lower - 1, arguments, np.inf) == "infeasible"
    assert scaling._point(lambda problem: problem.centre, arguments, 0.0) == "inexact"
    assert scaling._point(lambda problem: problem.centre, arguments, np.inf)["steps"] == 0


def test_an_exponent_leaves_out_overhead_and_needs_four_points():
    points = {size: {"seconds": max(1.0, size / 100)} for size in 2 ** np.arange(14)}
    assert scaling._exponent(points)[0] == pytest.approx(1)
    assert scaling._exponent({size: points[size] for size in 2 ** np.arange(11)}) is None
