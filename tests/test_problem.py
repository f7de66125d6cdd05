import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from pgdefer import Problem, Votes, simulate, solve
from pgdefer.testing import problem_arguments, problems
from tests.awkward import awkward_arguments
from tests.oracles import Formulas


def in_layout(arguments, layout):
    changes = {
        "votes": Votes.from_matrix(
            arguments["votes"], n_classes=arguments.get("n_classes", 2), layout=layout
        )
    }
    if layout == "sparse" and arguments.get("membership") is not None:
        changes["membership"] = sparse.coo_array(arguments["membership"])
    return Problem(**arguments | changes)


def assert_matches_formulas(arguments):
    formulas = Formulas(**arguments)
    x = formulas.random_point()
    for layout in ("dense", "sparse"):
        problem = in_layout(arguments, layout)
        assert_array_equal([problem.lower, problem.upper], [formulas.lower, formulas.upper])
        assert_allclose(problem.value(x), formulas.value(x), rtol=1e-12, atol=1e-14)
        assert_allclose(problem.gradient(x), formulas.gradient(x), rtol=1e-10, atol=1e-11)
        assert_allclose(problem.scores(x), formulas.scores(x), rtol=1e-12, atol=1e-11)
        assert_allclose(problem.gap(x), formulas.gap(x), rtol=1e-9, atol=1e-11)
        hessian = formulas.hessian(x)
        assert_allclose(problem.hessian(x), hessian, rtol=1e-9, atol=1e-10)
        assert_allclose(problem.at(x).diagonal, hessian.diagonal(), rtol=1e-9, atol=1e-10)
        exact = min(formulas.smoothness(), problem.smoothness_bound)
        assert exact * (1 - 1e-13) - 1e-20 <= problem.smoothness <= exact * 1.002 + 1e-13
        assert np.linalg.eigvalsh(hessian)[-1] <= problem.smoothness * (1 + 1e-12) + 1e-20


@settings(max_examples=200)
@given(problem_arguments() | problem_arguments(max_classes=8))
def test_small_problems_match_the_formulas(arguments):
    assert_matches_formulas(arguments)


def test_awkward_problems_match_the_formulas():
    for seed in range(150):
        assert_matches_formulas(awkward_arguments(seed, 2 if seed % 3 else 3 + seed // 3 % 6))


@pytest.mark.parametrize("options", [{"n_experts": 40}, {"n_experts": 150, "votes_per_case": 9}])
@pytest.mark.parametrize(
    ("k", "n_classes", "with_evidence"), [(1, 2, False), (3, 2, True), (1, 5, False), (2, 3, True)]
)
def test_problems_of_many_chunks_match_the_formulas(options, k, n_classes, with_evidence):
    rng, n, experts = np.random.default_rng(0), 20_011 // (n_classes - 1), options["n_experts"]
    panel = simulate.crowd(n, rng=0, n_classes=n_classes, **options)
    arguments = {
        "n_classes": n_classes,
        "classifier": rng.dirichlet(np.ones(n_classes), n),
        "membership": rng.dirichlet(np.ones(k), n),
        "offset": rng.normal(size=(n, n_classes)),
        "evidence": rng.random((experts, n_classes, n_classes)) if with_evidence else None,
    }
    assert_matches_formulas({"votes": panel.votes.to_matrix(), "labels": panel.labels} | arguments)


def test_lanczos_never_underestimates():
    panel = simulate.crowd(400, 1500, rng=0)
    exact = Formulas(panel.votes.to_matrix(), panel.labels).smoothness()
    assert exact * 1.0005 < Problem(panel.votes, panel.labels).smoothness < exact * 1.002


def test_the_compiled_log_loss_is_exact_to_rounding_and_never_overflows():
    scores = np.concatenate([np.linspace(-290, 290, 20_001), [0, 1e-300, -1e5, -1e308]])
    problem = Problem(np.full((scores.size, 1), np.nan), np.ones(scores.size), offset=scores)
    assert_allclose(problem.losses([0, 0]), np.logaddexp(0, -scores), rtol=2e-15)
    extreme = Problem([[1], [1]], [1, 0], offset=[1e308, 1e308])
    assert extreme.value([1, 0]) == pytest.approx(5e307)
    assert_allclose(extreme.gradient([1, 0]), [2, 0.5])


@given(problems(), st.integers(0, 100))
def test_the_gap_is_never_below_the_suboptimality(problem, seed):
    best = solve(problem, tol=1e-10)
    far = np.random.default_rng(seed).uniform(problem.lower, problem.upper)
    for share in (1, 1e-2, 1e-5):
        x = problem.project(best.x + share * (far - best.x))
        assert problem.gap(x) >= problem.value(x) - best.objective - 1e-12


@given(problem_arguments(costs=None, ridge=0.01, prior=0.3, classifier=None))
def test_the_order_of_rows_and_experts_does_not_matter(arguments):
    rng = np.random.default_rng(0)
    rows, experts = map(rng.permutation, arguments["votes"].shape)
    per_case = ("labels", "membership", "sample_weight", "offset")
    moved = {name: arguments[name][rows] for name in per_case if arguments[name] is not None}
    moved["votes"] = arguments["votes"][rows][:, experts]
    first, second = (solve(Problem(**a), tol=1e-11) for a in (arguments, arguments | moved))
    assert second.objective == pytest.approx(first.objective, abs=1e-10)
    assert_allclose(second.weights, first.weights[:, experts], atol=1e-4)


@given(problem_arguments(sample_weight=None))
def test_whole_weights_equal_repeated_rows(arguments):
    counts = np.random.default_rng(0).integers(1, 4, len(arguments["labels"]))
    per_case = ("votes", "labels", "classifier", "membership", "offset")
    repeated = {
        name: np.repeat(arguments[name], counts, 0)
        for name in per_case
        if arguments[name] is not None
    }
    weighted = solve(Problem(**arguments | {"sample_weight": counts}), tol=1e-10)
    assert solve(Problem(**arguments | repeated), tol=1e-10).objective == pytest.approx(
        weighted.objective, abs=1e-9
    )


@given(problem_arguments())
def test_replace_equals_building_afresh(arguments):
    for changes in (
        {"ridge": 0.5, "costs": 0.1},
        {"labels": 1 - arguments["labels"]},
        {"sample_weight": None},
    ):
        formulas = Formulas(**arguments | changes)
        x = formulas.random_point()
        assert Problem(**arguments).replace(**changes).value(x) == pytest.approx(
            formulas.value(x), rel=1e-12
        )


def test_callers_arrays_are_neither_changed_nor_kept():
    rng = np.random.default_rng(0)
    arguments = {
        "votes": rng.random((9, 2)),
        "labels": np.arange(9.0) % 2,
        "classifier": rng.random(9),
        "membership": rng.dirichlet([1, 1], 9),
        "sample_weight": rng.random(9),
        "offset": rng.random(9),
        "costs": rng.random(3),
        "ridge": rng.random(3),
        "prior": rng.random((2, 3)),
    }
    originals = {name: array.copy() for name, array in arguments.items()}
    problem = Problem(**arguments)
    before = solve(problem).objective
    for name, array in arguments.items():
        assert_array_equal(array, originals[name])
        array[...] = 7
    assert solve(problem).objective == before
    with pytest.raises(ValueError, match="read-only"):
        problem.lower[0] = 1


def test_the_constants_of_the_papers_coding():
    problem = Problem(np.ones((3, 5)), [0, 1, 1], coding="paper", ridge=0.25)
    assert problem.smoothness == problem.smoothness_bound == 5.25
    assert (problem.strong_convexity, problem.fixed_intercept) == (0.25, -1)
    assert problem.replace(intercept=True).strong_convexity == 0


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"labels": [0, 2]}, r"labels\[1\] is 2"),
        ({"labels": [0, None]}, r"labels\[1\] is nan"),
        ({"labels": [0]}, "labels needs one value per case"),
        ({"classifier": [0, 1.5]}, r"classifier\[1\] is 1.5"),
        ({"coding": "other"}, "coding must be one of"),
        ({"scale": 0}, "scale must be"),
        ({"intercept": 0.5}, "intercept must be"),
        ({"membership": [[0.5, 0.4], [1, 0]]}, "row 0 sums to 0.9"),
        ({"membership": [[2, -1], [1, 0]]}, "case 0 has -1"),
        ({"membership": [[np.nan, 1], [1, 0]]}, "case 0 has nan"),
        ({"membership": [[1.0]]}, "a row per case"),
        ({"membership": sparse.csr_array(([1.0, 1], [0, 9], [0, 1, 2]), (2, 2))}, "must be <"),
        ({"sample_weight": [0, 0]}, "zero for every case"),
        ({"sample_weight": [1, -1]}, r"sample_weight\[1\] is -1"),
        ({"offset": [0, np.inf]}, "offset must be finite"),
        ({"costs": [1, 2, 3]}, "costs must be one number or have shape"),
        ({"ridge": -1}, "ridge must be"),
        ({"prior": np.nan}, "prior must be"),
        ({"votes": np.empty((2, 0))}, "at least one expert"),
    ],
)
def test_bad_input_is_refused_with_the_cause(changes, cause):
    with pytest.raises(ValueError, match=cause):
        Problem(**{"votes": [[1, 0], [0, 1]], "labels": [0, 1]} | changes)


def test_only_a_feasible_point_of_the_right_size_has_a_certificate():
    problem = Problem([[1, 0]], [1])
    with pytest.raises(ValueError, match="feasible"):
        problem.gap([2, 0, 0])
    with pytest.raises(ValueError, match="per parameter"):
        problem.gap([0])
