"""The recipe of the authors' notebook: two networks, 100 steps of plain SGD, and no certificate."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..core import checks
from ..core.checks import Flags, Floats, Indices, Seed
from ..core.groups import encode
from ..core.problem import Problem
from .loss import DeferralLoss, log_losses
from .network import Network
from .perceptron import Perceptron, own_torch_modes
from .training import batches

HIDDEN, STEPS, BATCH_SIZE, LEARNING_RATE, MINIMAX_ROUNDS = (128, 32), 100, 200, 0.3, 5


@dataclass(frozen=True, eq=False)
class NotebookModel:
    """A classifier, and a deferrer with a logistic output per member; for minimax, five pairs."""

    classifiers: list[Network]
    deferrers: list[Network]

    def decisions(self, votes: Any, features: Any) -> Flags:
        """The majority of the pairs' decisions. The notebook rounds the classifier's vote."""
        loss, said = DeferralLoss("paper"), []
        for classifier, deferrer in zip(self.classifiers, self.deferrers, strict=True):
            weights = torch.from_numpy(deferrer.logits(features)).sigmoid()
            said.append(loss.scores(weights, votes, classifier.probabilities(features) > 0.5) > 0)
        return np.mean(said, axis=0) > 0.5


@own_torch_modes()
def fit_notebook(
    votes: Any,
    labels: Any,
    features: Any,
    *,
    dropout: float = 0.0,
    fairness: str | None = None,
    sensitive_features: Any = None,
    rng: Seed = 0,
) -> NotebookModel:
    """Descend on L_clf + (1 - t^-0.5) L_D, in the paper's coding, with the classifier detached.

    "balanced" takes the sum of the groups' L_D. "minimax" trains five times on a weighted sum of
    the groups' whole losses, and after round r multiplies each weight by exp(loss / sqrt(r)).
    """
    checks.check_choice(fairness, "fairness", (None, "balanced", "minimax"))
    problem, rng = Problem(votes, labels, coding="paper"), np.random.default_rng(rng)
    n = problem.n_cases
    groups = np.zeros(n, np.intp) if fairness is None else encode(sensitive_features, n)[0]
    loss = DeferralLoss(
        "paper", dropout=dropout, generator=torch.Generator().manual_seed(int(rng.integers(2**63)))
    )
    model, shares = NotebookModel([], []), np.bincount(groups) / n
    for number in range(1, 1 + (MINIMAX_ROUNDS if fairness == "minimax" else 1)):
        own, deferrer = [
            Perceptron(features, n, HIDDEN, size, rng, as_given=True)
            for size in (1, problem.shape[1] + 1)
        ]
        last = _train(
            problem, own, deferrer, loss, groups, shares if fairness == "minimax" else None, rng
        )
        model.classifiers.append(own.frozen())
        model.deferrers.append(deferrer.frozen())
        shares = shares * np.exp(last / np.sqrt(number))
    return model


def _train(
    problem: Problem,
    classifier: Perceptron,
    deferrer: Perceptron,
    loss: DeferralLoss,
    groups: Indices,
    shares: Floats | None,
    rng: np.random.Generator,
) -> Floats:
    """Return each group's loss on the last batch."""
    optimiser = torch.optim.SGD([*classifier.parameters(), *deferrer.parameters()], LEARNING_RATE)
    drawn, numbers = batches(np.arange(problem.n_cases), BATCH_SIZE, rng), np.unique(groups)
    for t, cases in zip(range(1, STEPS + 1), drawn, strict=False):
        logits, labels, weights = (
            classifier(cases)[:, 0],
            problem.labels[cases],
            deferrer(cases).sigmoid(),
        )
        scores = loss.scores(weights, problem.votes.take(cases), logits.detach().sigmoid())
        own, deferred = log_losses(logits, labels), (1 - t**-0.5) * log_losses(scores, labels)
        members = own.new_tensor(numbers[:, None] == groups[cases])
        means = members / members.sum(1, keepdim=True).clamp(min=1)
        by_group = means @ (own + deferred)
        total = (
            own.mean() + (means @ deferred).sum()
            if shares is None
            else own.new_tensor(shares) @ by_group
        )
        optimiser.zero_grad()
        total.backward()
        optimiser.step()
    return by_group.detach().double().numpy()
