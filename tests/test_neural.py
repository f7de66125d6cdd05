import pickle
import re
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from scipy import sparse

from benchmarks.networks import rings_and_quadrants
from pgdefer import (
    DeferralClassifier,
    Deferrer,
    NeuralClassifier,
    NeuralGate,
    Problem,
    Votes,
    balanced,
    neural,
    simulate,
    solve,
    with_dropout,
)
from pgdefer.committees.deferrer import decisions
from pgdefer.testing import problem_arguments

torch = pytest.importorskip("torch", reason="the torch extra is not installed")
torch.set_num_threads(1)


def through_the_module(problem, x, loss, **options):
    """The module's value and gradient, for weights D = W' phi."""
    x, (k, m) = torch.tensor(x, requires_grad=True), problem.shape
    weights = x[: k * m].view(k, m)
    weights = weights[0] if k == 1 else torch.tensor(problem.membership.toarray()) @ weights
    intercept = x[k * m :] if problem.learns_intercept else problem.fixed_intercept
    if problem.n_classes > 2:
        intercept = torch.cat([x.new_zeros(1), intercept]) if problem.learns_intercept else None
    per_case = {name: getattr(problem, name) for name in ("signals", "offset", "sample_weight")}
    votes = torch.tensor(problem.votes.to_matrix())
    value = loss(
        weights,
        votes,
        problem.labels,
        problem.classifier,
        intercept=intercept,
        **per_case,
        **options,
    )
    value.backward()
    return value.item(), x.grad.numpy()


def some_point(problem):
    return problem.project(np.random.default_rng(0).random(problem.n_parameters))


@settings(max_examples=80)
@given(problem_arguments(max_classes=5, ridge=0.0))
def test_the_loss_has_the_problems_value_and_gradient(arguments):
    problem = Problem(**arguments)
    x = some_point(problem)
    value, gradient = through_the_module(problem, x, neural.DeferralLoss.of(problem))
    assert value == pytest.approx(problem.value(x), abs=1e-10)
    assert gradient == pytest.approx(problem.gradient(x), abs=1e-10)


@pytest.mark.parametrize("by_label", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_fair_losses_are_the_mean_and_the_worst_group(n_classes, by_label):
    panel, suffix = (
        simulate.biased_panel(60, (2, 1), n_classes=n_classes, rng=0),
        "_by_label" * by_label,
    )
    problem = Problem(panel.votes, panel.labels, costs=0.1, sample_weight=np.arange(60))
    x, cells = some_point(problem), panel.groups * n_classes + by_label * panel.labels
    within = [(cells == cell) * problem.sample_weight for cell in np.unique(cells)]
    worst = max((problem.reweighted(q / q.sum()) for q in within), key=lambda own: own.value(x))
    for name, wanted in (
        ("balanced", balanced(problem, panel.groups, by_label=by_label)),
        ("minimax", worst),
    ):
        loss = neural.DeferralLoss(n_classes=n_classes, costs=0.1, fairness=name + suffix)
        value, gradient = through_the_module(problem, x, loss, sensitive_features=panel.groups)
        assert value == pytest.approx(wanted.value(x))
        assert gradient == pytest.approx(wanted.gradient(x))


def test_dropout_is_fresh_unbiased_and_off_in_evaluation():
    panel, rates = simulate.crowd(200, 3, rng=0), [0.1, 0.5, 0.9]
    problem = Problem(panel.votes, panel.labels, np.full(200, 0.6))
    loss = neural.DeferralLoss(dropout=rates, generator=torch.Generator().manual_seed(0))
    values = [through_the_module(problem, problem.centre, loss)[0] for _ in range(100)]
    expected = with_dropout(problem, rates, n_masks=None).value(problem.centre)
    assert abs(np.mean(values) - expected) < 4 * np.std(values) / 10 < 0.03
    whole = through_the_module(problem, problem.centre, loss.eval())[0]
    assert whole == pytest.approx(problem.value(problem.centre))


def test_gradients_reach_the_classifier_and_the_signals():
    votes, rng = [[0, 2], [np.nan, 1]], np.random.default_rng(0)
    inputs = [
        torch.tensor(rng.uniform(0.1, 0.9, shape), requires_grad=True)
        for shape in ((2, 4), (2, 3), (2, 1, 3))
    ]
    loss = neural.DeferralLoss(n_classes=3)
    assert torch.autograd.gradcheck(lambda d, p, s: loss(d, votes, [0, 1], p, signals=s), inputs)


MODES = {
    "autocast": lambda: torch.autocast("cpu", torch.bfloat16),
    "another default device": lambda: torch.device("meta"),
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
}


@pytest.mark.parametrize("mode", ["autocast", "another default device", "compile"])
@pytest.mark.parametrize(("n_classes", "fairness"), [(2, "balanced"), (3, "minimax"), (2, None)])
def test_the_loss_is_the_same_in_any_of_torchs_modes(mode, n_classes, fairness):
    panel = simulate.biased_panel(3000, (2, 1), n_classes=n_classes, rng=0)
    votes, generator = torch.tensor(panel.votes.to_matrix()), torch.Generator()
    loss = neural.DeferralLoss(
        n_classes=n_classes, costs=0.1, dropout=0.2, fairness=fairness, generator=generator
    )

    def step(weights):
        return loss(weights.clamp(0, 1), votes, panel.labels, sensitive_features=panel.groups)

    # Halves are exact in bfloat16, which is what a network under autocast hands over.
    exact = torch.full((3,), 0.5, dtype=torch.float64, requires_grad=True)
    dtype = torch.bfloat16 if mode == "autocast" else torch.float32
    weights = exact.detach().to(dtype).requires_grad_()
    generator.manual_seed(0)
    (wanted := step(exact)).backward()
    generator.manual_seed(0)
    with MODES.get(mode, nullcontext)():
        found = (torch.compile(step, backend="eager") if mode == "compile" else step)(weights)
    found.backward()
    assert found.item() == pytest.approx(wanted.item(), rel=1e-4)
    assert weights.grad.double().numpy() == pytest.approx(exact.grad.numpy(), rel=1e-2)


@pytest.mark.parametrize("mode", MODES)
def test_training_is_the_same_in_any_of_torchs_modes(mode, monkeypatch):
    monkeypatch.setattr("pgdefer.neural.notebook.STEPS", 3)
    panel = simulate.specialists(50, rng=0)
    problem, x = Problem(panel.votes, panel.labels), panel.features

    def train():
        found = neural.fit_networks(problem, x, gate_features=x, max_iter=3, dropout=0.2)
        recipe = neural.fit_notebook(panel.votes, panel.labels, x, dropout=0.2)
        networks = found.classifier, found.gate, *recipe.deferrers
        return np.column_stack([*(n.logits(x) for n in networks), recipe.decisions(panel.votes, x)])

    with MODES[mode]():
        inside = train()
    assert np.array_equal(inside, train())


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"weights": (2, 2)}, "weights need shape"),
        ({"classifier": [2.0, -1.0]}, "classifier must be in"),
        ({"classifier": [0.5]}, "classifier needs shape"),
        ({"labels": [0, 2]}, "labels"),
        ({"votes": [[0, 3], [1, 1]]}, "vote"),
    ],
)
def test_the_loss_refuses_bad_input(changes, cause):
    given = {
        "weights": (2, 3),
        "votes": np.eye(2),
        "labels": [0, 1],
        "classifier": [0.5, 0.5],
    } | changes
    with pytest.raises(ValueError, match=cause):
        neural.DeferralLoss()(torch.ones(given.pop("weights")), **given)


def test_a_gate_learns_rings_and_quadrants_and_its_last_layer_is_certified():
    panel, test = (rings_and_quadrants(n, seed) for n, seed in ((4000, 0), (5000, 1)))
    found = neural.fit_networks(Problem(panel.votes, panel.labels), gate_features=panel.features)
    phi = found.gate.memberships(test.features)
    said = decisions(Deferrer.of(found.problem, found.result).scores(test.votes, membership=phi))
    oracle = test.votes.to_matrix()[np.arange(5000), test.groups]
    assert np.mean(said == test.labels) > np.mean(oracle == test.labels) - 0.02
    frozen = Problem(panel.votes, panel.labels, membership=found.gate.memberships(panel.features))
    assert found.result.objective - solve(frozen, tol=1e-9).objective <= found.result.gap <= 1e-6


@pytest.mark.parametrize(("n_classes", "form"), [(2, np.array), (3, sparse.csr_array)])
def test_a_classifier_learns_what_no_linear_one_can(n_classes, form):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((900, 2))
    labels = (np.arctan2(*features.T) % np.pi * n_classes // np.pi).astype(int)
    votes = Votes.from_matrix(rng.integers(n_classes, size=(600, 2)), n_classes=n_classes)
    problem, given = (
        Problem(votes, labels[:600]),
        form(100 * features[:600] if form is np.array else features[:600]),
    )
    options = {"max_iter": 200, "hidden": (32,), "fairness": "minimax", "dropout": 0.2}
    found = neural.fit_networks(problem, given, sensitive_features=features[:600, 0] > 1, **options)
    said = found.classifier.logits(
        form(100 * features[600:] if form is np.array else features[600:])
    )
    assert np.mean((said[:, 0] > 0 if n_classes == 2 else said.argmax(1)) == labels[600:]) > 0.9
    assert found.result.converged
    assert found.result.weights[0, -1] > 0.9


def test_training_repeats_and_only_an_attached_classifier_hears_the_votes():
    panel, state = simulate.specialists(50, rng=0), torch.get_rng_state()
    problem = Problem(panel.votes, panel.labels, prior=0.5, classifier=np.full(50, 0.5))

    def logits(problem, detach):
        found = neural.fit_networks(problem, panel.features, max_iter=5, detach=detach, dropout=0.5)
        return found.classifier.logits(panel.features)

    others = problem.replace(votes=1 - panel.votes.to_matrix())
    assert np.array_equal(logits(problem, True), logits(others, True))
    assert not np.allclose(logits(problem, False), logits(others, False))
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("fairness", [None, "minimax"])
def test_the_notebooks_recipe_learns(fairness):
    panel = simulate.biased_panel(300, (1, 2), rng=0)
    features = np.random.default_rng(1).standard_normal((300, 4)) + 2 * panel.labels[:, None] - 1
    model = neural.fit_notebook(
        panel.votes, panel.labels, features, fairness=fairness, sensitive_features=panel.groups
    )
    assert len(model.deferrers) == (5 if fairness else 1)
    assert np.mean(model.decisions(panel.votes, features) == panel.labels) > 0.9


def test_the_pages_examples_run():
    """They are fenced as ``py``, so that the test of the other pages needs no PyTorch."""
    page = (Path(__file__).parents[1] / "docs" / "neural.md").read_text()
    names = {}
    exec("".join(re.findall(r"^```py\n(.*?)^```", page, re.DOTALL | re.MULTILINE)), names)
    assert names["found"].result.converged
    assert [name for name in neural.__all__ if name not in page] == []


@pytest.mark.parametrize("classifier", [None, NeuralClassifier(hidden=(32, 16), max_iter=500)])
def test_the_estimator_routes_and_decides_by_a_neural_gate(classifier):
    panel = rings_and_quadrants(6000, 2)
    X, y = np.column_stack([panel.votes.to_matrix(), panel.features]), panel.labels
    model = DeferralClassifier(classifier, slice(4), NeuralGate(hidden=(32, 16), max_iter=1000))
    model = pickle.loads(pickle.dumps(model.fit(X[:3000], y[:3000])))
    X, y, regions = X[3000:], y[3000:], panel.groups[3000:]
    assert model.gap_ <= 1e-6
    assert classifier is None or model.gate_ is model.classifier_.gate_
    assert model.score(X, y) > 0.9
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.03)
    questions = model.route(X, budget=1)
    assert np.mean(questions.expert == regions[questions.case]) > 0.9
