"""Unbiased estimates of a problem's gradient, from a few cases at a time."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Flags, Floats, Indices, Seed
from ..core.matrix import entries_per_case, written_out
from ..core.problem import Problem
from ..kernels.batch import batch_gradient

_ENTRIES_AT_ONCE = 20_000  # batches are drawn ahead, to spread the cost of unpacking votes
_MOST_ENTRIES = 5 * 10**7
_MOST_KEPT = 5 * 10**6  # entries in a design matrix that is written out once and for all

_Rows = tuple[np.ndarray, ...]  # some cases, as `batch_gradient` reads them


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
        votes, members = problem.votes, problem.members
        self.dropout = checks.as_per_expert(dropout, "dropout", votes.shape[1], 1)
        self._rng, self._cumulative = np.random.default_rng(rng), np.cumsum(problem.sample_weight)
        self._mass, self._penalty = float(self._cumulative[-1]), problem.penalty_terms
        self._labels = problem.labels
        self._constants = problem.offset.reshape(len(votes), -1) + (problem.fixed_intercept or 0.0)
        self._entries_per_case = entries_per_case(members)
        self._ahead: Iterator[tuple[_Rows, Indices]] = iter(())
        self._check_size(self.batch_size)

        # A case's residual moves a weight by at most scale * phi, and the intercepts by sqrt(2).
        intercepts = problem.learns_intercept * min(problem.n_classes - 1, 2)
        longest = problem.scale**2 * (votes.per_case + members.n_others) + intercepts
        second_moment = self._mass * float(problem.sample_weight @ longest)
        self.noise = float(np.sqrt(second_moment / self.batch_size))

    def step(self, n_steps: int) -> float:
        """1 / (L + sigma sqrt(n_steps) / rho), where rho = sqrt(km) / 2 stands in for R."""
        k, m = self.problem.shape
        damping = self.noise * np.sqrt(max(n_steps, 1) * 4 / (k * m))
        return 1 / max(self.problem.smoothness + float(damping), 1 / checks.MAX_MAGNITUDE)

    def gradient(self, x: Any, cases: Any = None) -> Floats:
        """The estimate at x from a new batch, or from the ``cases`` with these indices.

        Unless the design matrix is large or there is dropout, the first call writes it out. A later
        call then costs only its cases' entries and the length of x.
        """
        problem, limit = self.problem, checks.MAX_MAGNITUDE
        x = checks.as_vector(x, "x", problem.n_parameters, -limit, limit, per="parameter")
        if cases is None:
            return self.draw(x)
        cases = checks.as_indices(cases, "cases", problem.n_cases)
        self._check_size(checks.as_count(cases.size, "the number of cases", 1))
        return self._gradient(x, *self._rows(cases))

    def draw(self, x: Floats) -> Floats:
        """`gradient` from a new batch, at a float64 vector of the right length, unchecked."""
        if (batch := next(self._ahead, None)) is None:
            count = int(_ENTRIES_AT_ONCE / (self.batch_size * self._entries_per_case)) + 1
            darts = self._rng.random(count * self.batch_size) * self._mass
            rows, places = self._rows(np.searchsorted(self._cumulative[:-1], darts, "right"))
            self._ahead = ((rows, own) for own in places.reshape(count, -1))
            batch = next(self._ahead)
        return self._gradient(x, *batch)

    def _check_size(self, n_cases: int) -> None:
        checks.check_limit(n_cases * self._entries_per_case, _MOST_ENTRIES, "entries in a batch")

    def _gradient(self, x: Floats, rows: _Rows, cases: Indices) -> Floats:
        gradient = np.empty(x.size)
        batch_gradient(*rows, cases, x, self._mass, self._penalty, gradient)
        return gradient

    @cached_property
    def _all_rows(self) -> _Rows | None:
        if self.dropout.any() or self._entries_per_case * self.problem.n_cases > _MOST_KEPT:
            return None
        return self._packed(self.problem.design_matrix(), slice(None))

    def _rows(self, cases: Indices) -> tuple[_Rows, Indices]:
        """Rows that include these cases, and their places there."""
        if self._all_rows is not None:
            return self._all_rows, np.array(cases)

        def kept(expert: Indices) -> Flags:
            return self._rng.random(expert.size) >= self.dropout[expert]

        problem = self.problem
        given = problem.members.take(cases), problem.coder, problem.scale, problem.learns_intercept
        matrix = written_out(*given, kept if self.dropout.any() else None)
        return self._packed(matrix, cases), np.arange(cases.size)

    def _packed(self, matrix: Any, cases: Indices | slice) -> _Rows:
        starts, columns = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
        return starts, columns, matrix.data, self._constants[cases], self._labels[cases]
