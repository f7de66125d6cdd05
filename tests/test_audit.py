from itertools import islice

import numpy as np
import pytest
from scipy import stats

from pgdefer import Problem, audit, bounds, simulate, solve
from pgdefer.joint import ConvexJoint, JointObjective
from pgdefer.solvers import pgd
from pgdefer.solvers.auditing import Audit
from pgdefer.solvers.contraction import Contraction


def crowd(n_classes=2, **options):
    panel = simulate.crowd(60, 4, n_classes=n_classes, rng=0)
    return Problem(panel.votes, panel.labels, **options)


def descent(objective, smoothness, steps=30):
    return [at.x for at in islice(pgd.iterates(objective, objective.centre, 1 / smoothness), steps)]


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_poor_optimum_does_not_excuse_a_frozen_solver(n_classes):
    problem = crowd(n_classes)
    frozen = [problem.centre] * 500
    assert not audit(problem, frozen, "pgd", optimum=problem.centre).holds
    assert audit(problem, descent(problem, problem.smoothness), "pgd", optimum=problem.centre).holds


def test_a_true_optimum_sets_the_radius():
    problem = Problem([[1, np.nan], [0, np.nan], [0, np.nan]], [1, 0, 1], intercept=False)
    far = np.array([solve(problem, tol=1e-13).x[0], 1.0])  # the silent expert's weight is free
    report = audit(problem, descent(problem, problem.smoothness), "pgd", optimum=far)
    assert report.radius == pytest.approx(np.linalg.norm(problem.centre - far))


def test_many_runs_are_judged_by_their_mean():
    """With only a ridge, each step of coordinate descent settles one of the 4 weights."""
    problem, rng = (
        Problem(np.full((1, 4), np.nan), [1], intercept=False, ridge=1.0),
        np.random.default_rng(0),
    )

    def run():
        x = problem.centre
        for j in rng.integers(4, size=7):
            yield x.copy()
            x[j] = 0

    def rate(factor):
        return lambda steps, smoothness, radius: factor**steps * radius**2 / 2

    runs = [list(run()) for _ in range(200)]
    assert sum(not audit(problem, each, rate(0.75)).holds for each in runs[:40]) > 20
    assert audit(problem, runs, rate(0.75)).verdict == "undecided"  # it is met with equality
    assert audit(problem, runs, rate(0.82)).holds
    assert audit(problem, (run() for _ in range(50)), rate(0.9)).holds
    assert audit(problem, np.array(runs), rate(0.7)).verdict == "fails"
    with pytest.raises(ValueError, match="run 1 has 3 iterates"):
        audit(problem, [runs[0], runs[1][:3]], "pgd")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_diverged_runs_never_help_a_rate(n_classes):
    problem = crowd(n_classes)
    frozen, diverged = [problem.centre] * 200, [problem.centre] + [problem.upper] * 199
    assert audit(problem, [frozen] * 20 + [diverged], "pgd").verdict == "fails"
    solved = [problem.centre, solve(problem, tol=1e-13).x]
    report = audit(problem, [solved] * 97 + [diverged[:2]] * 3, lambda *_: 0.0)
    assert (report.verdict, report.first_violation) == ("fails", 1)


def test_runs_that_cannot_tell_do_not_hold():
    report = Audit.of(np.array([[0.1], [0.9], [0.5]]), lambda *_: 1.0, 1.0, 1.0, 0.0)
    assert (report.verdict, report.holds, report.first_violation) == ("undecided", False, None)
    assert report.worst_ratio > 1
    assert "3 runs cannot tell" in report.status


@pytest.mark.parametrize("shape", [0.3, 1, 30])
def test_chance_seldom_gives_a_verdict_on_a_rate_that_is_met_with_equality(shape):
    draws = np.random.default_rng(0).gamma(shape, 1 / shape, (200, 30, 10))
    verdicts = [Audit.of(runs, lambda *_: 1.0, 1.0, 1.0, 0.0).verdict for runs in draws]
    assert verdicts.count("undecided") >= 197


def test_the_gap_and_stationarity_are_measured():
    problem = crowd(3)
    run = descent(problem, problem.smoothness)
    gaps = audit(problem, run, "pgd", measure="gap").observed
    assert gaps == pytest.approx([problem.gap(x) for x in run[1:]])
    moves = [np.linalg.norm(x - problem.project(x - problem.gradient(x))) for x in run[::-1]]
    least = audit(problem, run[::-1], "pgd", measure="stationarity", best_so_far=True).observed
    assert least == pytest.approx(np.minimum.accumulate(moves)[1:])


def test_the_joint_objectives_are_audited():
    features = np.random.default_rng(0).standard_normal((60, 2))
    convex = ConvexJoint(crowd(coding="paper"), features)
    assert audit(convex, descent(convex, convex.smoothness), "pgd").holds
    assert not audit(convex, [convex.centre] * 50, "pgd").holds

    joint = JointObjective(crowd(coding="paper", classifier=np.full(60, 0.5)), features)
    lipschitz = bounds.joint_smoothness((1 + (features**2).sum(axis=1).max()) / 4, 5)
    rate, run = bounds.stationarity(joint.value(joint.centre)), descent(joint, lipschitz)
    options = {"measure": "stationarity", "best_so_far": True, "smoothness": lipschitz}
    assert audit(joint, run, rate, **options).holds
    assert not audit(joint, [joint.centre] * 300, rate, **options).holds
    with pytest.raises(ValueError, match="without convexity"):
        audit(joint, run, "pgd", smoothness=lipschitz)
    with pytest.raises(ValueError, match="no L of its own"):
        audit(joint, run, rate, measure="stationarity")


def test_the_contraction_ignores_copies_of_an_expert():
    votes = simulate.crowd(200, 3, rng=0)
    matrix = votes.votes.to_matrix()
    problem = Problem(np.c_[matrix, matrix[:, 0]], votes.labels)
    run = solve(problem, "pgd", tol=1e-9, record=True)
    found = Contraction.of(problem, run.x, run.history.objective)
    assert 1 - found.measured == pytest.approx(1 - found.predicted, rel=0.02)


def test_the_margin_and_radius_of_many_runs():
    problem, rng = crowd(), np.random.default_rng(0)
    runs, best = rng.random((6, 4, 5)), solve(problem, tol=1e-13)
    report = audit(problem, runs, "pgd")
    excess = np.apply_along_axis(problem.value, 2, runs[:, 1:]) - best.objective
    above, below = (stats.ttest_1samp(excess, 0, alternative=way) for way in ("greater", "less"))
    assert (
        report.observed - report.margin >= above.confidence_interval(1 - 0.01 / 6).low - 1e-9
    ).all()
    assert report.high == pytest.approx(below.confidence_interval(0.99).high)
    assert report.radius**2 == pytest.approx(((runs[:, 0] - best.x) ** 2).sum() / 6)


def test_distances_are_measured_closely_even_from_a_rough_optimum():
    problem = crowd(3, ridge=0.1, intercept=False)
    run, best = descent(problem, problem.smoothness), solve(problem, tol=1e-15).x
    rough = problem.project(best + 1e-7)
    report = audit(problem, run, bounds.pgd_distance(0.1), measure="distance", optimum=rough)
    assert report.observed**0.5 == pytest.approx(np.linalg.norm(run[1:] - best, axis=1), abs=1e-4)
