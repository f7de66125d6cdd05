"""Train a neural gate and classifier with the deferrer, then certify its last layer."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core import checks
from ..core.checks import Indices, Seed
from ..core.groups import encode
from ..core.problem import Problem
from ..fairness.minimax import fair_problem, solve_fairly
from ..joint.fitting import with_classifier, with_regions
from ..solvers import starting_point
from ..solvers.result import Result
from .loss import DeferralLoss, log_losses
from .network import Network
from .perceptron import Perceptron, own_torch_modes

_STEPS_PER_LOOK = 20
_PATIENCE = 15  # looks without a better held-out loss
_HELD_OUT, _MOST_HELD_OUT = 0.15, 4000
_SELECTION = 0.35
_MEMORY = 0.98  # of the running average of the parameters, which is what is judged and kept


@dataclass(frozen=True, eq=False)
class NeuralResult:
    """Trained networks, and the best deferrer for them. Other networks may be better.

    Attributes
    ----------
    classifier, gate : `Network`, or None for what was not learnt
    problem : the convex problem for this classifier and gate
    result : its certified solution
    n_iter : the steps of training
    """

    classifier: Network | None = field(repr=False)
    gate: Network | None = field(repr=False)
    problem: Problem
    result: Result
    n_iter: int


@own_torch_modes()
def fit_networks(
    problem: Problem,
    features: Any = None,
    *,
    gate_features: Any = None,
    n_regions: int | None = None,
    hidden: Sequence[int] = (128, 32),
    alpha: float = 1.0,
    detach: bool = False,
    dropout: Any = 0.0,
    fairness: str | None = None,
    sensitive_features: Any = None,
    batch_size: int = 200,
    learning_rate: float = 0.01,
    max_iter: int = 3000,
    rng: Seed = 0,
) -> NeuralResult:
    """Run Adam on L_clf + alpha f, where D(x) = W' softmax(gate(x)), and then solve for W.

    Some cases are held out of the training, and each network is kept as it was when it did best on
    them. The final solve uses every case.

    Parameters
    ----------
    problem : Problem
        Its weights, costs and ridge apply. A learnt classifier becomes its last member.
    features, gate_features : (n, d) dense or scipy sparse; give either or both
    n_regions : int, optional
        The gate's outputs. By default there is one per expert, up to 12.
    hidden : the widths of each network's hidden layers
    detach : bool
        Train the classifier on L_clf alone, as the authors' notebook does.
    dropout : float or (experts,)
        The chance that a vote is hidden, afresh in each step of the training.
    fairness, sensitive_features : as for `fit_joint`
    """
    rng, n = np.random.default_rng(rng), problem.n_cases
    batch_size, max_iter = (
        checks.as_count(batch_size, "batch_size", 1),
        checks.as_count(max_iter, "max_iter"),
    )
    if features is None and gate_features is None:
        raise ValueError("there is nothing to learn without features")
    if problem.feasible is not None:
        raise ValueError("networks are trained on the box: for a feasible set, use fit_joint")
    if features is not None and problem.classifier is None:
        problem = with_classifier(problem)
    if gate_features is not None:
        problem = with_regions(problem, n_regions)
    fair_problem(problem, fairness, sensitive_features)  # refuses bad options before the training
    outputs = 1 if problem.n_classes == 2 else problem.n_classes
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    model = _Joint(
        problem,
        None if features is None else Perceptron(features, n, hidden, outputs, rng),
        None
        if gate_features is None
        else Perceptron(gate_features, n, hidden, problem.shape[0], rng),
        DeferralLoss.of(problem, dropout=dropout, fairness=fairness, generator=generator),
        None if fairness is None else encode(sensitive_features, n)[0],
        detach,
    )
    cases = rng.permutation(np.flatnonzero(problem.sample_weight))
    held_out, training = np.split(cases, [min(int(_HELD_OUT * cases.size), _MOST_HELD_OUT)])
    model, n_iter = _train(
        model,
        batches(training, batch_size, rng),
        held_out if held_out.size else training,
        checks.as_number(alpha, "alpha"),
        checks.as_number(learning_rate, "learning_rate", 1e-12, 1),
        max_iter,
    )
    classifier, gate = (
        None if net is None else net.frozen() for net in (model.classifier, model.gate)
    )
    if classifier is not None:
        problem = problem.replace(classifier=classifier.probabilities(features))
    if gate is not None:
        problem = problem.replace(membership=gate.memberships(gate_features))
    result = solve_fairly(problem, fairness, sensitive_features, start=model.x.detach().numpy())
    return NeuralResult(classifier, gate, problem, result, n_iter)


def batches(cases: Indices, size: int, rng: np.random.Generator) -> Iterator[Indices]:
    """Without end, each drawn afresh and without replacement."""
    while True:
        yield rng.choice(cases, min(size, cases.size), replace=False)


class _Joint(torch.nn.Module):
    """The networks and the problem's x, which map case numbers to L_clf and f."""

    def __init__(
        self,
        problem: Problem,
        classifier: Perceptron | None,
        gate: Perceptron | None,
        loss: DeferralLoss,
        groups: Indices | None,
        detach: bool,
    ) -> None:
        super().__init__()
        self.problem, self.classifier, self.gate, self.loss = problem, classifier, gate, loss
        self.detached = detach
        self.membership: Any = None if gate else problem.membership
        self.per_case = {
            "labels": problem.labels,
            "classifier": problem.classifier,
            "signals": problem.signals,
            "offset": problem.offset,
            "sample_weight": problem.sample_weight,
            "sensitive_features": groups,
        }
        weights = problem.unpack(starting_point(problem, None))[0]
        if gate:  # equal regions are a saddle point, so each starts with an expert of its own
            votes_cast = np.bincount(problem.votes.triples()[1], minlength=problem.shape[1])
            busiest = np.argsort(-votes_cast, kind="stable")[: len(weights)]
            weights[np.arange(busiest.size), busiest] = 0.75
        self.x = torch.nn.Parameter(torch.tensor(problem.pack(weights), dtype=torch.float32))
        arrays = (problem.lower, problem.upper, *problem.penalty_terms[1:])
        self.lower, self.upper, self.ridge, self.prior = torch.tensor(
            np.array(arrays), dtype=torch.float32
        )

    def forward(self, cases: Indices) -> tuple[Tensor, Tensor]:
        problem, (k, m) = self.problem, self.problem.shape
        batch = {name: rows[cases] for name, rows in self.per_case.items() if rows is not None}
        weights, free, own_loss = self.x[: k * m].view(k, m), self.x[k * m :], self.x.new_zeros(())
        if self.classifier:
            logits, q = self.classifier(cases).squeeze(1), batch["sample_weight"]
            own_loss = self.x.new_tensor(q / q.sum()) @ log_losses(logits, batch["labels"])
            logits = logits.detach() if self.detached else logits
            batch["classifier"] = logits.sigmoid() if logits.ndim == 1 else logits.softmax(1)
        if self.gate:
            weights = self.gate(cases).softmax(1) @ weights
        elif k > 1:
            weights = self.x.new_tensor(self.membership[cases].toarray()) @ weights
        intercept: Any
        if problem.n_classes > 2:
            intercept = torch.nn.functional.pad(free, (problem.n_classes - len(free), 0))
        else:
            intercept = free if problem.learns_intercept else problem.fixed_intercept
        f = self.loss(
            weights.expand(cases.size, m), problem.votes.take(cases), intercept=intercept, **batch
        )
        return own_loss, f + self.ridge @ (self.x - self.prior) ** 2 / 2

    def gate_penalty(self) -> "Tensor | float":
        """A group lasso on each dense feature, so that the gate can ignore those that are noise."""
        if not self.gate or checks.is_scipy_sparse(self.gate.features):
            return 0.0
        lengths = self.gate.layers[0][:-1].norm(dim=1)
        return _SELECTION / np.sqrt(self.problem.n_cases) * lengths.sum()

    def twin(self) -> "_Joint":
        """A copy for evaluation, with parameters of its own and the same data."""
        features = [net.features for net in (self.classifier, self.gate) if net]
        data = [self.problem, self.per_case, self.membership, self.loss.generator, *features]
        return copy.deepcopy(self, {id(each): each for each in data}).eval().requires_grad_(False)


class _Best:
    """The state of a module when its held-out loss was least."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.module, self.loss, self.idle = module, np.inf, 0
        self.state = copy.deepcopy(module.state_dict())

    def has_stalled(self, loss: float) -> bool:
        self.idle = 0 if loss < self.loss - 1e-4 else self.idle + 1
        if loss < self.loss:
            self.loss, self.state = loss, copy.deepcopy(self.module.state_dict())
        return self.idle >= _PATIENCE

    def restore(self) -> None:
        self.module.load_state_dict(self.state)


def _train(
    model: _Joint,
    drawn: Iterator[Indices],
    held_out: Indices,
    alpha: float,
    rate: float,
    max_iter: int,
) -> tuple[_Joint, int]:
    """The best running average of the model, and the steps taken."""
    optimiser, average = torch.optim.Adam(model.parameters(), rate, fused=True), model.twin()
    whole, own = _Best(average), _Best(average.classifier) if average.classifier else None
    step = 0
    for step in range(1, max_iter + 1):
        optimiser.zero_grad()
        own_loss, f = model(next(drawn))
        (own_loss + alpha * (f + model.gate_penalty())).backward()
        optimiser.step()
        with torch.no_grad():
            model.x.clamp_(model.lower, model.upper)
            for mean, latest in zip(average.parameters(), model.parameters(), strict=True):
                mean.lerp_(latest, max(1 - _MEMORY, 4 / (step + 3)))
        if step % _STEPS_PER_LOOK and step < max_iter:
            continue
        own_loss, f = map(float, average(held_out))
        stalled = whole.has_stalled(own_loss + alpha * f)
        if own and own.has_stalled(own_loss):
            # A classifier overfits long before a gate has sharpened, so it is settled first.
            own.restore()
            model.classifier = average.classifier
            whole, own = _Best(average), None
        elif stalled and not own:
            break
    whole.restore()
    return average, step
