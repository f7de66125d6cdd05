"""The field's ways to ask one expert: two surrogate losses, and a combination by Bayes' rule.

Each was published for one expert who is always there. Here every recorded vote is a training
example, each expert has parameters of their own that are shrunk toward the pool's, and a case goes
to the best of those who voted on it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax, logsumexp, softmax

from pgdefer import Votes
from pgdefer.core.checks import Floats, Indices

_LEAST_PROBABILITY = 1e-6


@dataclass(frozen=True, eq=False)
class Sample:
    """Votes and labels, a classifier's held-out probabilities, and dense features, if any."""

    votes: Votes
    labels: Indices
    classifier: Floats
    features: Floats

    def take(self, rows: Indices) -> "Sample":
        return Sample(
            self.votes.take(rows), self.labels[rows], self.classifier[rows], self.features[rows]
        )

    @cached_property
    def logs(self) -> Floats:
        """log p and log(1 - p), as (2, n, C)."""
        return np.log(np.maximum([self.classifier, 1 - self.classifier], _LEAST_PROBABILITY))


class Offer(NamedTuple):
    """For each case: the decision alone, the decision after one question, and its priority."""

    alone: Indices
    helped: Indices
    priority: Floats

    def asked(self, questions: float) -> np.ndarray:
        """The cases of highest positive priority, up to this many questions a case."""
        rank = np.argsort(np.argsort(-self.priority, kind="stable"))
        return (rank < int(questions * rank.size)) & (self.priority > 0)

    def decisions(self, questions: float) -> Indices:
        return np.where(self.asked(questions), self.helped, self.alone)


def softmax_loss(
    g: Floats, d: Floats, case: Indices, truth: Floats, own: Floats, right: Floats, share: Floats
) -> tuple[float, Floats, Floats]:
    """Mozannar and Sontag's -own log s_y - right log s_defer, for s = softmax(g, d).

    ``g`` is each case's class logits and ``d`` each vote's logit of deferring. It returns the sum
    over the votes, each at its ``share``, and the derivatives in both.
    """
    classes = logsumexp(g, axis=1)
    total, mass = np.logaddexp(classes[case], d), share * (own + right)
    deferred, per_case = np.exp(d - total), partial(np.bincount, case, minlength=len(g))
    loss = mass @ total - per_case(share * own) @ (g * truth).sum(axis=1) - (share * right) @ d
    by_g = per_case(mass * (1 - deferred))[:, None] * np.exp(g - classes[:, None])
    return loss, by_g - per_case(share * own)[:, None] * truth, mass * deferred - share * right


def one_vs_all_loss(
    g: Floats, d: Floats, case: Indices, truth: Floats, own: Floats, right: Floats, share: Floats
) -> tuple[float, Floats, Floats]:
    """Verma and Nalisnick's: a logistic loss for each class, and one for the expert being right."""
    weight = np.bincount(case, share * own, len(g))
    loss = weight @ (np.logaddexp(0, g) - truth * g).sum(axis=1)
    loss += share @ (np.logaddexp(0, d) - right * d)
    return loss, weight[:, None] * (expit(g) - truth), share * (expit(d) - right)


class _Heads:
    """Linear class and deferral logits, on the classifier's output and the features."""

    def __init__(self, sample: Sample) -> None:
        (n, n_classes), p = sample.classifier.shape, sample.classifier
        self.case, expert, self.vote = sample.votes.triples()
        self.logs, self.rows = sample.logs / 4, np.c_[np.ones(n), sample.features]
        doubt = [p.max(axis=1), (p * self.logs[0]).sum(axis=1), self.logs[1].min(axis=1)]
        self.pooled = np.column_stack([p, *doubt, self.rows])
        # An expert's own offset, and one more for each class that the classifier suspects.
        width = n_classes + 1
        self.personal = sparse.csr_array(
            (
                np.c_[np.ones(n), p][self.case].ravel(),
                (expert[:, None] * width + np.arange(width)).ravel(),
                np.arange(expert.size + 1) * width,
            ),
            (expert.size, sample.votes.shape[1] * width),
        )
        sizes = 2, self.rows.shape[1] * n_classes, self.pooled.shape[1], self.personal.shape[1]
        self.ends = np.cumsum(sizes)

    def ridges(self, on_features: float, on_experts: float) -> Floats:
        ridges = np.full(self.ends[-1], 0.01)
        _, classes, pooled, personal = np.split(ridges, self.ends[:-1])
        classes[self.logs.shape[2] :] = on_features
        pooled[pooled.size - self.rows.shape[1] + 1 :] = on_features
        personal[:] = on_experts
        return ridges

    def logits(self, x: Floats) -> tuple[Floats, Floats]:
        slopes, classes, pooled, personal = np.split(x, self.ends[:-1])
        g = np.tensordot(slopes, self.logs, 1) + self.rows @ classes.reshape(self.rows.shape[1], -1)
        return g, (self.pooled @ pooled)[self.case] + self.personal @ personal

    def gradient(self, by_g: Floats, by_d: Floats) -> Floats:
        return np.r_[
            np.tensordot(self.logs, by_g),
            (self.rows.T @ by_g).ravel(),
            np.bincount(self.case, by_d, len(by_g)) @ self.pooled,
            by_d @ self.personal,
        ]


def surrogate(
    loss: Callable,
    alpha: float,
    on_features: float,
    on_experts: float,
    training: Sample,
    test: Sample,
) -> Offer:
    """``alpha`` weighs the classes' loss where the expert is right. The others are ridges."""
    heads = _Heads(training)
    case, truth = heads.case, np.eye(training.votes.n_classes)[training.labels]
    right, share = 1.0 * (heads.vote == training.labels[case]), 1 / training.votes.per_case[case]
    ridges, own = heads.ridges(on_features, on_experts), np.where(right, alpha, 1.0)
    # Without it, a stiff ridge would take L-BFGS thousands of steps.
    units = 1 / np.sqrt(ridges + len(truth) / 100)

    def objective(scaled: Floats) -> tuple[float, Floats]:
        x = units * scaled
        value, by_g, by_d = loss(*heads.logits(x), case, truth, own, right, share)
        return value + ridges @ x**2 / 2, units * (heads.gradient(by_g, by_d) + ridges * x)

    found = minimize(objective, 0 * units, jac=True, method="L-BFGS-B", options={"ftol": 1e-6})
    g, d = _Heads(test).logits(units * found.x)
    best, answer, _ = _best_voter(test.votes, d)
    # The expert's chance of being right less the classifier's, as each loss estimates them.
    if loss is softmax_loss:
        gain = np.exp(best - logsumexp(g, axis=1)) - softmax(g, axis=1).max(axis=1)
    else:
        gain = expit(best) - expit(g.max(axis=1))
    return Offer(g.argmax(axis=1), answer, gain)


def combination(strength: float, training: Sample, test: Sample) -> Offer:
    """Kerrigan, Smyth and Steyvers: temperature scaling, times a confusion matrix's row.

    Each expert's matrix has a Dirichlet prior of this ``strength`` around the pool's. The least
    confident cases are asked first.
    """
    truth = np.eye(training.votes.n_classes)[training.labels]
    sharpness = minimize_scalar(
        lambda a: -np.sum(truth * log_softmax(a * training.logs[0], axis=1)), bounds=(0.05, 20)
    ).x
    counts = training.votes.counts(truth)  # by expert, answer and class
    pool = counts.sum(axis=0) + 1
    tables = counts + strength * pool / pool.sum(axis=0)
    tables /= tables.sum(axis=1, keepdims=True)
    p = softmax(sharpness * test.logs[0], axis=1)
    accuracy = np.einsum("jcc,c->j", tables, truth.mean(axis=0))
    best, answer, expert = _best_voter(test.votes, accuracy[test.votes.triples()[1]])
    helped = (p * tables[expert, answer]).argmax(axis=1)
    return Offer(p.argmax(axis=1), helped, np.where(best > -np.inf, 1 / p.max(axis=1), 0))


def _best_voter(votes: Votes, merit: Floats) -> tuple[Floats, Indices, Indices]:
    """Each case's greatest merit among its votes, or -inf; that vote, and who cast it."""
    case, expert, vote = votes.triples()
    order = np.lexsort((-merit, case))
    first = order[np.unique(case[order], return_index=True)[1]]
    best, (answer, who) = np.full(len(votes), -np.inf), np.zeros((2, len(votes)), np.intp)
    best[case[first]], answer[case[first]], who[case[first]] = (
        merit[first],
        vote[first],
        expert[first],
    )
    return best, answer, who


_GRID = list(product((1.0, 0.7), (0.3, 10.0, 1e3), (0.1, 1.0, 10.0)))
# Each method's settings, as functions of the training and the test cases.
METHODS: dict[str, list[Callable[[Sample, Sample], Offer]]] = {
    "softmax surrogate": [partial(surrogate, softmax_loss, *each) for each in _GRID],
    "one-vs-all": [partial(surrogate, one_vs_all_loss, *each) for each in _GRID],
    "combination": [partial(combination, each) for each in (0.3, 1, 3, 10, 30, 100, 1e6)],
}
