"""The deferral loss as a PyTorch module."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..core import checks
from ..core.coding import CODINGS, Coding
from ..core.groups import encode
from ..core.problem import Problem
from ..core.votes import Votes, as_votes
from ..fairness.minimax import FAIRNESS


def _eager_and_precise(method: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A sum in bfloat16 stops growing after 256 terms, and the compiler cannot trace `Votes`."""

    @torch.compiler.disable
    @wraps(method)
    def run(self: Any, weights: Tensor, *arguments: Any, **options: Any) -> Tensor:
        weights = weights.to(torch.promote_types(weights.dtype, torch.float32))
        with torch.autocast(weights.device.type, enabled=False):
            return method(self, weights, *arguments, **options)

    return run


class DeferralLoss(torch.nn.Module):
    """`Problem`'s objective on a batch, less its ridge, for weights D from any model::

        sum_i q_i (logsumexp_c score_ic - score_i,y_i + D_i . costs)
        score_ic = scale * sum_j D_ij u_ijc + b_c + offset_ic

    Gradients flow to the weights, classifier, signals, intercept and offset. The module has no
    parameters of its own. It works in at least single precision, under autocast too, and
    `torch.compile` leaves it out of the compiled graph.

    Parameters
    ----------
    coding, n_classes, scale, evidence, costs : as for `Problem`
    dropout : float or (experts,)
        The chance that a vote is hidden, afresh in each call, in training mode only.
    fairness : None, "balanced", "minimax", "balanced_by_label" or "minimax_by_label"
        Take the mean, or the worst, of the log-losses of the groups that are in the batch.
    generator : torch.Generator, optional
        For dropout. By default it is PyTorch's global one.
    """

    def __init__(
        self,
        coding: str = "signed",
        n_classes: int = 2,
        *,
        scale: float | None = None,
        evidence: Any = None,
        costs: Any = None,
        dropout: Any = 0.0,
        fairness: str | None = None,
        generator: "torch.Generator | None" = None,
    ) -> None:
        super().__init__()
        checks.check_choice(fairness, "fairness", (None, *FAIRNESS))
        n_experts = 0 if evidence is None else len(evidence)
        self.coder = Coding.of(coding, n_experts, checks.as_n_classes(n_classes), _plain(evidence))
        self.scale = (
            CODINGS[coding].scale if scale is None else checks.as_number(scale, "scale", 1e-6)
        )
        self.costs, self.dropout = _plain(0.0 if costs is None else costs), _plain(dropout)
        self.fairness, self.generator = fairness, generator

    @classmethod
    def of(cls, problem: Problem, **options: Any) -> "DeferralLoss":
        """With the problem's coding, classes, scale, evidence and costs."""
        own: dict[str, Any] = {
            "scale": problem.scale,
            "evidence": problem.evidence,
            "costs": problem.costs,
        }
        return cls(problem.coding, problem.n_classes, **own | options)

    @_eager_and_precise
    def forward(
        self,
        weights: Tensor,
        votes: Any,
        labels: Any,
        classifier: Any = None,
        *,
        sample_weight: Any = None,
        sensitive_features: Any = None,
        **terms: Any,
    ) -> Tensor:
        """The loss. ``terms`` are those of `scores`: signals, intercept and offset."""
        votes = as_votes(_plain(votes), self.coder.n_classes)
        scores, (n, n_experts) = self.scores(weights, votes, classifier, **terms), votes.shape
        labels = checks.as_numbers(_plain(labels), "labels")
        checks.check_length(labels, "labels", n)
        checks.check_codes(labels, "labels", self.coder.n_classes)
        labels = labels.astype(np.intp)
        q = checks.as_shares(
            np.ones(n) if sample_weight is None else _plain(sample_weight), "sample_weight", n
        )
        loss = self._combined(log_losses(scores, labels), labels, q, sensitive_features)
        if not np.any(self.costs):
            return loss
        m = weights.shape[-1]
        costs = self.costs if np.ndim(self.costs) else self.costs * (np.arange(m) < n_experts)
        costs = checks.as_vector(costs, "costs", m, 0, checks.MAX_MAGNITUDE, per="member")
        return loss + _like(q, weights) @ (weights.expand(n, m) @ _like(costs, weights))

    @_eager_and_precise
    def scores(
        self,
        weights: Tensor,
        votes: Any,
        classifier: Any = None,
        *,
        signals: Any = None,
        intercept: Any = None,
        offset: Any = None,
    ) -> Tensor:
        """(n, C) scores, or with two classes (n,) the log-odds of label 1.

        Parameters
        ----------
        weights : D, (n, m) or (m,), for the experts, then the signals, then the classifier
        votes : Votes, or (n, experts) with NaN for no vote
        classifier : (n, C) probabilities, or with two classes (n,) those of label 1
        signals : (n, s, C)
        intercept, offset : (C,) and (n, C), or with two classes a number and (n,)
            The intercept is by default -1 in the paper's coding, and otherwise 0.
        """
        coder: Any = self.coder  # its arithmetic works on tensors too
        votes = as_votes(_plain(votes), self.coder.n_classes)
        (n, n_experts), each = votes.shape, (coder.n_classes,) * (coder.n_classes > 2)
        others = []
        if signals is not None:
            shape = (n, np.shape(signals)[1] if np.ndim(signals) == 3 else 1, coder.n_classes)
            others += coder.of_vectors(_shaped(signals, "signals", shape, weights)).unbind(1)
        if classifier is not None:
            if not each and np.shape(classifier) == (n, 2):
                classifier = classifier[:, 1]
            classifier = _shaped(classifier, "classifier", (n, *each), weights)
            checks.check_range(_plain(classifier), "classifier", 0, 1)
            others.append(coder.of_classifier(classifier))
        m = n_experts + len(others)
        if weights.shape not in ((n, m), (m,)):
            raise ValueError(
                f"weights need shape {(n, m)} or {(m,)}, with one for each expert, signal and "
                f"classifier, not {tuple(weights.shape)}"
            )
        by_case = weights.expand(n, m).reshape(n, m, *(1,) * len(each))
        case, expert, u = self._heard(votes)
        said = by_case[case, expert] * _like(u, weights)
        total = weights.new_zeros(n, *each).index_add(
            0, torch.as_tensor(case, device=said.device), said
        )
        for member, vector in enumerate(others, n_experts):
            total = total + by_case[:, member] * vector
        if intercept is None:
            intercept = np.full(each, CODINGS[coder.name].intercept or 0.0)
        scores = self.scale * total + _shaped(intercept, "intercept", each, weights)
        return scores if offset is None else scores + _shaped(offset, "offset", (n, *each), weights)

    def _heard(self, votes: Votes) -> tuple[Any, Any, Any]:
        """The case, expert and u of each vote that dropout leaves."""
        evidence, n_experts = self.coder.evidence, votes.shape[1]
        if evidence is not None and len(evidence) != n_experts:
            raise ValueError(
                f"the evidence is of {len(evidence)} experts, and the votes of {n_experts}"
            )
        case, expert, vote = votes.triples()
        rates = checks.as_per_expert(self.dropout, "dropout", n_experts, 1)
        if self.training and rates.any():
            device = "cpu" if self.generator is None else self.generator.device
            draws = torch.rand(vote.size, generator=self.generator, device=device)
            kept = _plain(draws) >= rates[expert]
            case, expert, vote = case[kept], expert[kept], vote[kept]
        return case.astype(np.int64), expert.astype(np.int64), self.coder.of_votes(expert, vote)

    def _combined(self, losses: Tensor, labels: Any, q: Any, sensitive_features: Any) -> Tensor:
        if self.fairness is None:
            return _like(q, losses) @ losses
        if sensitive_features is None:
            raise ValueError(
                f"fairness={self.fairness!r} needs sensitive_features, the group of each case"
            )
        fairness, codes = FAIRNESS[self.fairness], encode(_plain(sensitive_features), q.size)[0]
        if fairness.by_label:
            codes = codes * self.coder.n_classes + labels
        masses = np.bincount(codes, q)
        sums = losses.new_zeros(masses.size).index_add(
            0, torch.as_tensor(codes, device=losses.device), _like(q, losses) * losses
        )
        means = sums[np.flatnonzero(masses)] / _like(masses[masses > 0], losses)
        return means.max() if fairness.minimax else means.mean()


def log_losses(scores: Tensor, labels: Any) -> Tensor:
    """Each case's log-loss, from (n, C) scores or from (n,) log-odds."""
    labels = torch.tensor(labels, device=scores.device)
    if scores.ndim == 1:
        return -torch.nn.functional.logsigmoid((2 * labels - 1) * scores)
    return torch.nn.functional.cross_entropy(scores, labels.long(), reduction="none")


def _plain(values: Any) -> Any:
    """A tensor as an array; anything else as it is."""
    if not isinstance(values, Tensor):
        return values
    values = values.detach().cpu()
    return (values.double() if values.is_floating_point() else values).numpy()[()]


def _like(values: Any, model: Tensor) -> Tensor:
    if isinstance(values, Tensor):
        return values.to(model)
    return torch.tensor(np.asarray(values, float), dtype=model.dtype, device=model.device)


def _shaped(values: Any, name: str, shape: tuple[int, ...], model: Tensor) -> Tensor:
    """Broadcasting would turn an (n, 1) column into a wrong loss, so shapes must match."""
    tensor = _like(values, model)
    if tensor.shape not in (shape, (*shape, 1) if len(shape) < 2 else shape):
        raise ValueError(f"{name} needs shape {shape}, not {tuple(tensor.shape)}")
    return tensor.reshape(shape)
