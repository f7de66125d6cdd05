import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from pgdefer import Problem, audit, cost_path, simulate, solve, solve_minimax, with_dropout
from pgdefer.joint import fit_joint
from pgdefer.sets import Knapsack, Simplex
from pgdefer.solvers import solve_quietly
from pgdefer.testing import check_solver, feasible_sets, problems
from tests.awkward import awkward_arguments
from tests.oracles import Formulas


class Ball:
    """Within 0.3 of the middle of the box."""

    def project(self, weights):
        return 0.5 + (weights - 0.5) * 0.3 / max(np.linalg.norm(weights - 0.5), 0.3)

    def linear_minimum(self, gradient):
        return 0.5 - 0.3 * gradient / max(np.linalg.norm(gradient), 1e-300)

    def constraints(self, weights):
        import cvxpy

        return [cvxpy.norm(weights - 0.5) <= 0.3]


def crowd(feasible, n_classes=2, n=80, m=5, **options):
    panel = simulate.crowd(n, m, n_classes=n_classes, rng=0)
    return Problem(panel.votes, panel.labels, feasible=feasible, **options)


def lowest(feasible, gradient):
    """The least gradient . w over the set, by linear programming."""
    row = {"eq" if isinstance(feasible, Simplex) else "ub": np.ones(gradient.size) * feasible.costs}
    options = {f"A_{kind}": [costs] for kind, costs in row.items()}
    options |= {f"b_{kind}": [feasible.total] for kind in row}
    return linprog(gradient, bounds=(0, 1), **options).fun


def is_in(feasible, weights):
    spent = np.sum(weights * feasible.costs, axis=-1) - feasible.total
    spent = np.abs(spent) if isinstance(feasible, Simplex) else spent
    return (spent <= 1e-12 * feasible.total).all() and 0 <= weights.min() <= weights.max() <= 1


@settings(max_examples=60)
@given(feasible_sets(4), arrays(float, 4, elements=st.integers(-30, 30).map(lambda i: i / 10)))
def test_projections_and_linear_minima_are_exact(feasible, v):
    nearest, corner = feasible.project(v), feasible.linear_minimum(v)
    assert is_in(feasible, nearest)
    assert is_in(feasible, corner)
    assert v @ corner == pytest.approx(lowest(feasible, v), abs=1e-9)
    assert (nearest - v) @ nearest == pytest.approx(lowest(feasible, nearest - v), abs=1e-9)
    assert np.array_equal(feasible.project(nearest), nearest)


@pytest.mark.parametrize("far", [1e9, 1e99])
def test_a_far_point_is_projected(far):
    assert_allclose(Simplex().project([far, 0, -far]), [1, 0, 0])
    assert_allclose(Knapsack(1, [3, 7, 0]).project([far, far, far]), [1 / 3, 0, 1])


@settings(max_examples=30)
@given(problems(max_classes=4, feasible=feasible_sets))
def test_auto_and_cvxpy_agree_and_early_gaps_are_true(problem):
    result = solve(problem, tol=1e-10)
    assert is_in(problem.feasible, result.weights)
    assert solve_quietly(problem, "cvxpy").objective == pytest.approx(result.objective, abs=1e-6)
    for method in "auto", "pgd", "fista", "sgd":
        early = solve_quietly(problem, method, max_iter=2)
        assert is_in(problem.feasible, early.weights)
        assert early.objective - result.objective <= early.gap + 1e-12


def test_auto_converges_on_awkward_problems():
    for seed in range(120):
        arguments, rng = awkward_arguments(seed, 2 + seed % 3), np.random.default_rng(seed)
        arguments.pop("ridge", None)
        problem = Problem(**arguments)
        costs = 10 ** rng.uniform(-2, 2, problem.shape[1]) * (rng.random(problem.shape[1]) < 0.8)
        feasible = Knapsack(rng.choice([0, 0.3, 2]), costs) if seed % 2 else Simplex()
        result = solve(problem.replace(feasible=feasible), tol=1e-8)
        assert is_in(feasible, result.weights)
        formulas, size = Formulas(**arguments), result.weights.size
        g = formulas.gradient(result.x)
        rows = g[:size].reshape(problem.shape)
        least = sum(row @ feasible.linear_minimum(row) for row in rows)
        least += np.minimum(g * formulas.lower, g * formulas.upper)[size:].sum()
        assert result.gap == pytest.approx(g @ result.x - least, abs=1e-10), seed


@pytest.mark.parametrize("feasible", [Simplex(), Knapsack(0.4), Ball()])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_method_reaches_the_optimum_and_obeys_its_rate(feasible, n_classes):
    regions = np.random.default_rng(0).dirichlet([1, 1], 80)
    problem = crowd(feasible, n_classes, membership=regions)
    least = solve(problem, "cvxpy", 1e-4).objective
    assert solve(problem).objective == pytest.approx(least, abs=1e-6)
    assert least > solve(problem.replace(feasible=None)).objective + 1e-4
    assert solve_quietly(problem, "sgd", max_iter=500, rng=0).objective < least + 0.03
    for method in ["pgd", "fista", "mirror"][: 2 + isinstance(feasible, Simplex)]:
        run = []
        solve_quietly(problem, method, 0, 150, callback=lambda at, run=run: run.append(at.x))
        assert audit(problem, run, method).holds
    assert not audit(problem, [problem.centre] * 400, "fista").holds
    with pytest.raises(ValueError, match=r"iterate 1 lies .* outside the feasible set"):
        audit(problem, [problem.centre, problem.upper], "pgd")


def test_mirror_descent_is_the_textbook_algorithm():
    problem = crowd(Simplex())
    x, step = problem.centre, 4 / (4**2 + 1)
    for _ in range(5):
        g = problem.gradient(x)
        weights = x[:5] * np.exp(-step * g[:5])
        x = np.append(weights / weights.sum(), x[5] - step * g[5])
    seen = []
    solve_quietly(problem, "mirror", 0, 5, callback=seen.append)
    assert_allclose(seen[-1].x, x)
    assert not audit(problem, [problem.centre] * 5000, "mirror").holds


def test_a_large_panel_on_the_simplex_takes_few_steps():
    result = solve(crowd(Simplex(), n=8000, m=300))
    assert result.n_iter < 30
    assert is_in(Simplex(), result.weights)


def test_the_set_carries_over_to_other_problems_and_solvers():
    problem, groups = crowd(Simplex(), costs=np.arange(5) / 100), np.arange(80) % 2
    features = np.random.default_rng(0).standard_normal((80, 2))
    for result in (
        solve(with_dropout(problem.take(np.arange(40)), 0.2)),
        solve_minimax(problem, groups),
        fit_joint(problem, features, gate_features=features, n_regions=2).result,
        cost_path(problem, [0, 1])[1].result,
    ):
        assert result.converged
        assert is_in(Simplex(), result.weights)
    with pytest.raises(ValueError, match="give multipliers"):
        cost_path(problem)


def test_check_solver_judges_against_the_set():
    check_solver(solve, max_examples=15, feasible=lambda m: Knapsack(1, np.arange(m)))
    check_solver(solve, max_examples=15, feasible=Ball())
    with pytest.raises(AssertionError, match="outside the feasible set"):
        check_solver(lambda problem: problem.lower, max_cases=1, max_regions=1, feasible=Simplex())


class Upside(Ball):
    def linear_minimum(self, gradient):
        return super().linear_minimum(-gradient)


class Outside(Ball):
    def project(self, weights):
        return weights - 1


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: crowd("simplex"), "feasible must be a set"),
        (lambda: crowd(Simplex), "feasible must be a set"),
        (lambda: crowd(Knapsack(1, [1, 2])), "has 2 costs"),
        (lambda: Knapsack(-1), "total must be"),
        (lambda: Knapsack(1, [1, np.nan]), "costs must be"),
        (lambda: solve(crowd(None), "mirror"), "needs a problem with feasible="),
        (lambda: solve(crowd(Upside())), "linear_minimum is not a minimum"),
        (lambda: solve(crowd(Outside())), r"project must be in \[0, 1\]"),
        (lambda: crowd(Simplex()).gap(np.zeros(6)), "outside the feasible set"),
    ],
)
def test_mistakes_are_named(attempt, cause):
    with pytest.raises(ValueError, match=cause):
        attempt()
