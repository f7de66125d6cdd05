import cvxpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pgdefer import ConvergenceWarning, Problem, audit, bounds, simulate, solve
from pgdefer.solvers import METHODS, solve_quietly
from pgdefer.testing import check_solver, problem_arguments, problems
from tests.awkward import solve_and_confirm
from tests.oracles import Formulas


@pytest.fixture(scope="module")
def panel():
    simulated = simulate.biased_panel(200, rng=0)
    return Problem(simulated.votes, simulated.labels)


def iterates_of(problem, method, steps, **options):
    found = []
    solve_quietly(problem, method, 0, steps, callback=lambda step: found.append(step.x), **options)
    return found


@settings(max_examples=150)
@given(problems() | problems(max_classes=8))
def test_auto_converges_and_cvxpy_agrees(problem):
    result = solve(problem, tol=1e-10)
    assert result.converged
    assert solve_quietly(problem, "cvxpy").objective == pytest.approx(result.objective, abs=1e-6)


@pytest.mark.parametrize("tol", [1e-6, 1e-10])
def test_auto_converges_on_awkward_problems(tol):
    once_stalled = [1219, 2494, 4529, 4911, 5625, 5686, 5981, 8377]
    assert all(solve_and_confirm(seed, tol).converged for seed in [*range(400), *once_stalled])
    assert all(solve_and_confirm(seed, tol, 3 + seed % 6).converged for seed in range(60))


@pytest.mark.parametrize("difficulty", [0, 0.03, 0.5])
def test_auto_converges_on_large_problems_with_duplicate_experts(difficulty):
    crowd = simulate.crowd(30_000, 30, difficulty=difficulty, rng=1)
    votes = np.tile(crowd.votes.to_matrix(), 2)
    result = solve(Problem(votes, crowd.labels), tol=1e-10)
    assert Formulas(votes, crowd.labels).gap(result.x) <= 1.1e-10


@given(problem_arguments())
def test_pgd_and_fista_are_the_textbook_algorithms(arguments):
    formulas, problem = Formulas(**arguments), Problem(**arguments)
    for method in ("pgd", "fista"):
        x = y = (formulas.lower + formulas.upper) / 2
        t = 1
        for found in iterates_of(problem, method, 6, step=0.01):
            assert_allclose(found, x, atol=1e-10)
            following = np.clip(y - 0.01 * formulas.gradient(y), formulas.lower, formulas.upper)
            next_t = (1 + np.sqrt(1 + 4 * t * t)) / 2 if method == "fista" else 1
            x, y, t = following, following + (t - 1) / next_t * (following - x), next_t


@given(problems(), st.sampled_from(["pgd", "fista"]))
def test_pgd_and_fista_obey_their_bounds(problem, method):
    found = iterates_of(problem, method, 40)
    assert audit(problem, [*found, found[-1]][:41], method).holds


@pytest.mark.parametrize(
    ("method", "options"), [("pgd", {"step": "backtracking"}), ("fista", {"restart": True})]
)
def test_the_variants_converge_in_fewer_steps(panel, method, options):
    plain, variant = solve(panel, method, 1e-8), solve(panel, method, 1e-8, **options)
    assert variant.objective == pytest.approx(plain.objective, abs=1e-6)
    assert variant.n_iter < plain.n_iter / 2


@settings(max_examples=40)
@given(problem_arguments(), st.sampled_from(METHODS), st.integers(0, 2))
def test_a_short_run_describes_its_own_point(arguments, method, budget):
    formulas, result = (
        Formulas(**arguments),
        solve_quietly(Problem(**arguments), method, max_iter=budget),
    )
    assert result.n_iter <= budget
    assert ((formulas.lower <= result.x) & (result.x <= formulas.upper)).all()
    assert result.objective == pytest.approx(formulas.value(result.x), rel=1e-12, abs=1e-13)
    assert result.gap == Problem(**arguments).gap(result.x)
    assert result.gap <= formulas.gap(result.x) * (1 + 1e-9) + 1e-11
    assert result.converged == (result.gap <= 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"method": "pgd", "max_iter": 3},
        {"method": "pgd", "step": 100.0, "max_iter": 50},
        {"method": "fista", "time_limit": 0},
        {"method": "auto", "tol": 1e-30},
        {"method": "auto", "callback": lambda step: step.n_iter == 1},
        {"method": "cvxpy", "time_limit": 1e-6},
        {"method": "cvxpy", "solver": "SCS", "max_iter": 5},
        {"method": "cvxpy", "solver": "OSQP"},
    ],
)
def test_a_miss_warns_and_returns_the_smallest_gap(panel, options):
    with pytest.warns(ConvergenceWarning, match="above the tolerance"):
        result = solve(panel, record=True, **options)
    assert not result.converged
    assert result.gap == result.history.gap.min() == panel.gap(result.x)
    assert result.objective == panel.value(panel.pack(result.weights, result.intercept))
    assert result.n_iter < 1000


def test_a_failure_of_cvxpy_is_reported(panel, monkeypatch):
    def fail(*_, **__):
        raise cvxpy.SolverError

    monkeypatch.setattr(cvxpy.Problem, "get_problem_data", fail)
    with pytest.warns(ConvergenceWarning, match="CLARABEL failed"):
        assert solve(panel, "cvxpy").objective == panel.value(panel.centre)


@pytest.mark.parametrize("method", ["auto", "pgd", "fista"])
def test_a_solved_start_needs_no_steps(panel, method):
    solved = solve(panel)
    assert (
        solve(panel, method, start=solved).n_iter
        == solve(panel, method, start=solved.x).n_iter
        == 0
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "newton"}, "method must be one of"),
        ({"tol": float("nan")}, "tol must be"),
        ({"max_iter": -1}, "max_iter must be"),
        ({"step": 0.1}, "no option 'step'"),
        ({"method": "fista", "step": "backtracking"}, "step must be"),
        ({"method": "cvxpy", "start": np.zeros(21)}, "no start"),
        ({"method": "cvxpy", "solver": "none"}, "solver must be one of"),
        ({"start": [0.0]}, "per parameter"),
    ],
)
def test_bad_options_are_refused(panel, options, cause):
    with pytest.raises(ValueError, match=cause):
        solve(panel, **options)


def test_the_audit_rejects_a_rate_that_is_too_good_and_an_infeasible_run(panel):
    found = iterates_of(panel, "pgd", 300)
    report = audit(
        panel, iter(found), lambda steps, smoothness, radius: smoothness * radius**2 / steps**3
    )
    assert not report.holds
    assert report.observed[report.first_violation - 1] > report.bound[report.first_violation - 1]
    with pytest.raises(ValueError, match="iterate 1 lies"):
        audit(panel, [panel.centre, panel.upper + 1], "pgd")


def test_the_audit_accepts_a_distance_bound_that_is_met_with_equality():
    problem = Problem([[1, np.nan]], [1], ridge=0.1, intercept=False)
    found = iterates_of(problem, "pgd", 50, start=[solve(problem, tol=1e-14).x[0], 1])
    report = audit(problem, found, bounds.pgd_distance(0.1), measure="distance")
    assert report.holds
    assert report.worst_ratio > 0.99
    assert not audit(problem, found, bounds.pgd_distance(0.11), measure="distance").holds


def test_check_solver_passes_a_right_solver():
    check_solver(solve, max_examples=60)


@pytest.mark.parametrize(
    ("solver", "fault"),
    [
        (lambda problem: solve(problem.replace(ridge=0.0)).x, "above the optimum"),
        (lambda problem: solve(problem).x + 2, "outside the box"),
        (
            lambda problem: solve(problem.replace(offset=problem.offset + 1)),
            "objective is reported",
        ),
    ],
)
def test_check_solver_catches_a_wrong_one(solver, fault):
    with pytest.raises(AssertionError, match=fault):
        check_solver(solver, max_cases=2, max_experts=1, max_regions=1)
