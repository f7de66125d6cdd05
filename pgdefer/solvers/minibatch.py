"""Unbiased estimates of a problem's gradient, from a few cases at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices, Seed
from ..core.problem import Problem

_ENTRIES_AT_ONCE = 20_000  # batches are drawn ahead, to spread the cost of unpacking votes
_MOST_ENTRIES = 5 * 10**7


class _Batch(NamedTuple):
    """Some rows of the design matrix, as a list of entries: scores = A x + constants."""

    row: Indices
    column: Indices
    entry: Floats
    constants: Floats  # (cases, 1) log-odds, or (cases, C)
    targets: Floats  # the labels, in that shape


class Minibatches:
    """Gradients from cases drawn with replacement, in proportion to their sample weights.

    Parameters
    ----------
    dropout : float or (experts,)
        The chance that a vote is hidden, afresh each time that its case is drawn. The gradients
        are then unbiased for the loss's expectation over such masks.

    Attributes
    ----------
    noise : sigma, such that E |estimate - gradient|^2 <= sigma^2 at every x
    """

    def __init__(
        self, problem: Problem, batch_size: int = 32, dropout: Any = 0.0, rng: Seed = None
    ) -> None:
        self.problem, self.batch_size = problem, checks.as_count(batch_size, "batch_size", 1)
        votes, (k, m) = problem.votes, problem.shape
        self.dropout = checks.as_per_expert(dropout, "dropout", votes.shape[1], 1)
        self._rng, self._cumulative = np.random.default_rng(rng), np.cumsum(problem.sample_weight)
        self._labels, self._offset = problem.labels, problem.offset
        self._membership, self._penalty = problem.membership, problem.penalty_terms
        self._width = 1 if problem.n_classes == 2 else problem.n_classes
        speakers = votes.per_case + m - votes.shape[1]
        regions = 1 if k == 1 else self._membership.nnz / problem.n_cases
        self._entries_per_case = (float(speakers.mean()) * regions + 1) * self._width
        self._ahead: Iterator[_Batch] = iter(())
        self._check_size(self.batch_size)

        # A case's residual moves a weight by at most scale * phi, and the intercepts by sqrt(2).
        longest = problem.scale**2 * speakers + problem.learns_intercept * min(self._width, 2)
        second_moment = self._cumulative[-1] * float(problem.sample_weight @ longest)
        self.noise = float(np.sqrt(second_moment / self.batch_size))

    def step(self, n_steps: int) -> float:
        """1 / (L + sigma sqrt(n_steps) / rho), where rho = sqrt(km) / 2 stands in for R."""
        k, m = self.problem.shape
        damping = self.noise * np.sqrt(max(n_steps, 1) * 4 / (k * m))
        return 1 / max(self.problem.smoothness + float(damping), 1 / checks.MAX_MAGNITUDE)

    def gradient(self, x: Any, cases: Any = None) -> Floats:
        """The estimate at x from a new batch, or from the ``cases`` with these indices."""
        problem, limit = self.problem, checks.MAX_MAGNITUDE
        x = checks.as_vector(x, "x", problem.n_parameters, -limit, limit, per="parameter")
        if cases is None:
            return self.draw(x)
        cases = checks.as_indices(cases, "cases", problem.n_cases)
        self._check_size(checks.as_count(cases.size, "the number of cases", 1))
        return self._gradient(x, next(self._batches(cases, cases.size)))

    def draw(self, x: Floats) -> Floats:
        """`gradient` from a new batch, at a float64 vector of the right length, unchecked."""
        if (batch := next(self._ahead, None)) is None:
            count = int(_ENTRIES_AT_ONCE / (self.batch_size * self._entries_per_case)) + 1
            darts = self._rng.random(count * self.batch_size) * self._cumulative[-1]
            cases = np.searchsorted(self._cumulative[:-1], darts, "right")
            self._ahead = self._batches(cases, self.batch_size)
            batch = next(self._ahead)
        return self._gradient(x, batch)

    def _check_size(self, n_cases: int) -> None:
        checks.check_limit(n_cases * self._entries_per_case, _MOST_ENTRIES, "entries in a batch")

    def _gradient(self, x: Floats, batch: _Batch) -> Floats:
        row, column, entry, constants, targets = batch
        products = np.bincount(row, entry * x[column], constants.size)
        scores = constants + products.reshape(constants.shape)
        if self._width == 1:
            probabilities = (1 + np.tanh(scores / 2)) / 2
        else:
            probabilities = np.exp(scores - scores.max(axis=1, keepdims=True))
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        residuals = (probabilities - targets).ravel() * (self._cumulative[-1] / len(targets))
        price, ridge, prior = self._penalty
        return np.bincount(column, entry * residuals[row], x.size) + price + ridge * (x - prior)

    def _batches(self, cases: Indices, size: int) -> Iterator[_Batch]:
        problem, width, labels = self.problem, self._width, self._labels[cases, None]
        row, column, entry = self._entries(cases)
        constants = self._offset[cases].reshape(-1, width) + (problem.fixed_intercept or 0.0)
        targets = 1.0 * (labels if width == 1 else labels == np.arange(width))
        order = np.argsort(row // (size * width), kind="stable")
        row, column, entry = row[order], column[order], entry[order]
        edges = np.searchsorted(row // (size * width), np.arange(cases.size // size + 1)).tolist()
        row %= size * width
        for number in range(cases.size // size):
            own, rows = (
                slice(*edges[number : number + 2]),
                slice(number * size, (number + 1) * size),
            )
            yield _Batch(row[own], column[own], entry[own], constants[rows], targets[rows])

    def _entries(self, cases: Indices) -> tuple[Indices, Indices, Floats]:
        """The non-zero entries of these cases' rows of A, after dropout."""
        problem, width, (k, m) = self.problem, self._width, self.problem.shape
        case, member, u = self._voices(cases)
        voice, of_class = np.nonzero(u.reshape(-1, width))
        case, column = case[voice], member[voice]
        row, entry = case * width + of_class, problem.scale * u.reshape(-1, width)[voice, of_class]
        if k > 1:
            phi = self._membership[cases[case]].tocoo()
            row, column = row[phi.row], column[phi.row] + phi.col.astype(np.intp) * m
            entry = entry[phi.row] * phi.data
        if not problem.learns_intercept:
            return row, column, entry
        free = np.arange(problem.n_classes - 1)
        own_rows = np.add.outer(np.arange(cases.size) * width, free + (width > 1)).ravel()
        return (
            np.append(row, own_rows),
            np.append(column, np.tile(k * m + free, cases.size)),
            np.append(entry, np.ones(own_rows.size)),
        )

    def _voices(self, cases: Indices) -> tuple[Indices, Indices, Floats]:
        """The case, the member and the u of everyone who speaks."""
        problem, coder, n_experts = self.problem, self.problem.coder, self.problem.votes.shape[1]
        case, expert, vote = problem.votes.take(cases).triples()
        if self.dropout.any():
            kept = self._rng.random(vote.size) >= self.dropout[expert]
            case, expert, vote = case[kept], expert[kept], vote[kept]
        others = []
        if problem.signals is not None:
            others += list(coder.of_vectors(problem.signals[cases]).swapaxes(0, 1))
        if problem.classifier is not None:
            others.append(coder.of_classifier(problem.classifier[cases]))
        return (
            np.append(case, np.tile(np.arange(cases.size), len(others))),
            np.append(expert, np.repeat(n_experts + np.arange(len(others)), cases.size)),
            np.concatenate([coder.of_votes(expert, vote), *others]),
        )
