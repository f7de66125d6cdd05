"""The design A of a problem, which is never built: passes over it, and its Gram matrices."""

from abc import ABC, abstractmethod
from functools import cache
from typing import Any

import numpy as np

from ..kernels import logistic, softmax, softmax_gram
from ..kernels.logistic import TILE
from ..kernels.logistic_gram import gram_by_column, gram_by_row
from ..kernels.machine import LANES
from ..kernels.passes import GRAM, SCORE
from ..kernels.threads import MAX_THREADS, run_together
from .checks import Floats, Indices
from .coding import Coding
from .layouts import Dense, Sparse, digits_of_codes
from .members import Members
from .votes import Votes

NOTHING = np.empty(0)
_NO_ROWS = np.empty((0, 0))
_NO_INDICES = np.empty(0, np.intp)
_NOT_DENSE = (np.empty((0, 0, TILE), np.uint8), 2, 1, _NO_INDICES)
_NOT_SPARSE = (np.empty(0, np.uint64), np.empty(0, np.uint32), NOTHING, np.empty(0, np.uint8))
_SPARE_LANES = np.zeros(LANES)

# Costs are counted in table look-ups, never in seconds, so that results are reproducible.
_LOOKUPS_PER_CASE = 5
_LOOKUPS_PER_CHUNK = 60_000
_LOOKUPS_PER_CALL = 40_000
_PRODUCTS_PER_LOOKUP = 50
_LANCZOS_PASSES = 60
_EXACT_UP_TO = 600


class Design(ABC):
    """The linear map from x = (W, b) to the scores, whose entries are scale * phi_ir * u_ij."""

    _kernel: Any
    _arrays: Any
    label_type: type

    def __init__(self, members: Members, scale: float) -> None:
        k, m = members.shape
        self.scale, self.n_weights = scale, k * m
        self.n_cases, self.n_classes = len(members.votes), members.votes.n_classes
        self.per_case_shape = (self.n_cases, self.n_classes)[: 1 + (self.n_classes > 2)]
        self._visits_per_case = max(1.0, members.membership.shares.size / self.n_cases)

    def _plan(self, work: float, table_size: int) -> None:
        # The chunks depend on the problem alone, so every thread count adds the same numbers.
        chunks = work / max(_LOOKUPS_PER_CHUNK, 16 * table_size)
        self._n_chunks = min(1 << int(max(chunks, 1)).bit_length() - 1, MAX_THREADS)
        self._pass_cost = work + 2 * table_size + _LOOKUPS_PER_CALL

    @abstractmethod
    def as_targets(self, labels: np.ndarray) -> np.ndarray:
        """Checked labels, as the kernel reads them."""

    @abstractmethod
    def gram(
        self, x: Floats, cases: Indices, q: Floats, curvatures: Floats, chosen: Indices
    ) -> Floats:
        """The log-loss's Hessian at x over some cases, with weights q, and some parameters.

        ``curvatures`` are the cases' own, as the mode ``CURVATURE`` gives them under those weights.
        """

    @abstractmethod
    def _bounding_gram(self, q: Floats, size: int) -> Floats:
        """The matrix of the mode ``GRAM``, which is at least every Hessian."""

    @abstractmethod
    def _gram_work(self, n_chosen: int) -> float:
        """The look-ups that `gram` takes per case."""

    def sweep(
        self,
        targets: np.ndarray,
        q: Floats,
        x: Floats,
        fixed_intercept: float,
        mode: int,
        stride: int,
        per_case: Floats = _NO_ROWS,
        per_visit: Floats = NOTHING,
    ) -> Floats:
        """Run a pass on every core, and return its sums by chunk. See `kernels.passes`."""
        n_chunks = max(self._n_chunks // stride, 1)
        sums = np.zeros((n_chunks, 2, self.n_weights + self.n_classes))
        run_together(
            self._kernel, n_chunks, self._arrays, targets, q, x, fixed_intercept, mode, stride,
            sums, per_case, per_visit,
        )  # fmt: skip
        return sums

    def scores(self, x: Floats, fixed_intercept: float = 0.0) -> Floats:
        """A x plus the offset: (n,) log-odds for two classes, and otherwise (n, C)."""
        scores, targets = np.empty(self.per_case_shape), np.empty(0, self.label_type)
        self.sweep(targets, NOTHING, x, fixed_intercept, SCORE, 1, scores.reshape(1, -1))
        return scores

    def largest_curvature(self, targets: np.ndarray, q: Floats, size: int) -> float:
        """lambda_max(sum_i q_i A_i' (I - 11' / C) A_i) / 2 in ``size`` parameters, rounded up."""
        if size < 32 or (size <= _EXACT_UP_TO and self.gram_cost(q.size, size) < _LANCZOS_PASSES):
            return max(float(np.linalg.eigvalsh(self._bounding_gram(q, size))[-1]), 0) * (1 + 1e-10)
        from scipy.sparse.linalg import LinearOperator, eigsh

        def times_gram(v: Floats) -> Floats:
            sums = self.sweep(targets, q, np.array(v, float).ravel(), 0.0, GRAM, 1)
            product = sums[:, 0].sum(axis=0)
            product[: self.n_weights] *= self.scale
            return product[:size]

        start = times_gram(np.random.default_rng(0).standard_normal(size))
        if not start.any():
            return 0.0
        operator = LinearOperator((size, size), times_gram, dtype=float)
        found = eigsh(operator, 1, which="LA", v0=start, tol=1e-8, return_eigenvectors=False)
        return max(float(found[0]), 0) * (1 + 1e-3)

    def gram_cost(self, n_cases: int, n_chosen: int) -> float:
        """About how many passes over the votes `gram` costs."""
        work = n_cases * self._gram_work(n_chosen) + 8 * n_chosen**2
        return (work + _LOOKUPS_PER_CALL) / self._pass_cost


def design_of(members: Members, coding: Coding, scale: float) -> Design:
    return (_TwoClasses if coding.n_classes == 2 else _ManyClasses)(members, coding, scale)


def coded_sums(votes: Votes, coding: Coding) -> Floats:
    """Each case's sum of u over its votes."""
    members = Members.of(votes, None, None, None, None)
    return design_of(members, coding, 1.0).scores(np.ones(votes.shape[1]))


class _TwoClasses(Design):
    """One score a case, the log-odds."""

    _kernel, label_type = staticmethod(logistic.sweep), np.int8

    def __init__(self, members: Members, coding: Coding, scale: float) -> None:
        super().__init__(members, scale)
        votes, regions = members.votes, members.membership
        (n, n_experts), (k, m), store = votes.shape, members.shape, votes.store
        units = np.zeros((m, 3))
        units[:n_experts, :2] = coding.units(n_experts)
        soft: list[Floats] = []
        soft_members = np.arange(n_experts, m)
        if isinstance(store, Dense):
            if k > 1 and regions.shares.size < k * store.radix**store.digits:
                store = votes.repack(regions.shares.size // k).store
            assert isinstance(store, Dense)
            stored = (store.codes, store.radix, store.digits, store.hard_experts, *_NOT_SPARSE)
            table_size = k * len(store.codes) * TILE * store.radix**store.digits
            lookups, per_case = store.codes.size, float(m)
            if store.soft_experts.size:
                soft.extend(coding.of_votes(store.soft_experts[:, None], store.soft))
                soft_members = np.append(store.soft_experts, soft_members)
        else:
            coded = store.fractions
            if coded.size:
                coded, units[:, 1] = coding.of_votes(store.entries >> 1, coded), 1.0
            stored = (*_NOT_DENSE, store.starts, store.entries, coded, store.by_length)
            table_size, lookups, per_case = 2 * k * m, store.entries.size, votes.n_votes / n + 1
        soft += members.others(coding)
        columns = np.array(soft) if soft else _NO_ROWS
        offset = NOTHING if members.offset is None else members.offset
        visits = (regions.starts, regions.cases, regions.regions, regions.shares)
        self._arrays = logistic.Arrays(
            *stored, columns, soft_members, units, offset, n, table_size, scale, m, k, *visits
        )
        self._entries_per_case = self._visits_per_case * per_case
        self._plan(
            self._visits_per_case * (lookups + columns.size) + _LOOKUPS_PER_CASE * n, table_size
        )

    def as_targets(self, labels: np.ndarray) -> np.ndarray:
        signs = labels.astype(np.int8)
        return signs + signs - np.int8(1)

    def gram(
        self, x: Floats, cases: Indices, q: Floats, curvatures: Floats, chosen: Indices
    ) -> Floats:
        arrays, (by_column, by_row) = self._arrays, self._gram_works(chosen.size)
        kernel = gram_by_column if by_column < by_row else gram_by_row
        return kernel(arrays, _kinds(arrays.radix, arrays.digits), cases, curvatures, chosen)

    def _bounding_gram(self, q: Floats, size: int) -> Floats:
        return self.gram(NOTHING, np.arange(q.size), q, q / 4, np.arange(size))

    def _gram_work(self, n_chosen: int) -> float:
        return min(self._gram_works(n_chosen))

    def _gram_works(self, n_chosen: int) -> tuple[float, float]:
        """For the two kernels. Sparse votes have no columns to read."""
        filled = self._entries_per_case * n_chosen / self.n_weights + 1
        by_row = 40 + 4 * self._entries_per_case + filled**2 / 2
        if self._arrays.starts.size:
            return np.inf, by_row
        return 10 + 1.5 * n_chosen + n_chosen**2 / _PRODUCTS_PER_LOOKUP, by_row


class _ManyClasses(Design):
    """A score for each class."""

    _kernel, label_type = staticmethod(softmax.sweep), np.int16

    def __init__(self, members: Members, coding: Coding, scale: float) -> None:
        super().__init__(members, scale)
        votes, regions, store = members.votes, members.membership, members.votes.store
        assert isinstance(store, Sparse)
        (k, m), n, n_classes = members.shape, self.n_cases, self.n_classes
        evidence = NOTHING if coding.evidence is None else coding.evidence.ravel()
        vectors = np.zeros(evidence.size + n * members.n_others * n_classes + LANES)
        vectors[: evidence.size] = evidence
        others = vectors[evidence.size : -LANES].reshape(n, members.n_others, n_classes)
        for member, u in enumerate(members.others(coding)):
            others[:, member] = u
        offset = NOTHING if members.offset is None else np.append(members.offset, _SPARE_LANES)
        self._arrays = softmax.Arrays(
            store.starts, store.entries, store.by_length, store.bits, vectors, evidence.size,
            members.n_others, offset, votes.most_per_case + members.n_others, n_classes, scale,
            m, k, regions.starts, regions.regions, regions.shares,
        )  # fmt: skip
        self._members_per_case = votes.n_votes / n + members.n_others
        self._vectors_per_case = self._members_per_case if evidence.size else members.n_others
        per_vector = 1 + n_classes / LANES / 2
        self._case_work = 8 + 1.5 * n_classes + self._vectors_per_case * per_vector
        self._case_work += self._members_per_case * self._visits_per_case
        self._plan(n * self._case_work, k * m)

    def as_targets(self, labels: np.ndarray) -> np.ndarray:
        return labels.astype(np.int16)

    def gram(
        self, x: Floats, cases: Indices, q: Floats, curvatures: Floats, chosen: Indices
    ) -> Floats:
        return softmax_gram.gram(self._arrays, x, cases, q, chosen)

    def _bounding_gram(self, q: Floats, size: int) -> Floats:
        # Equal probabilities give the Hessian (I - 11' / C) / C.
        return self.gram(NOTHING, np.arange(q.size), q * self.n_classes / 2, q, np.arange(size))

    def _gram_work(self, n_chosen: int) -> float:
        share = self._visits_per_case * max(n_chosen - self.n_classes + 1, 0) / self.n_weights
        filled = share * self._members_per_case + self.n_classes - 1
        by_vector = share * self._vectors_per_case * self.n_classes * (2 + filled / 20)
        return 1.5 * self._case_work + filled * (5 + filled / 6 + self.n_classes / 10) + by_vector


@cache
def _kinds(radix: int, digits: int) -> np.ndarray:
    return digits_of_codes(radix, digits).T.copy()
