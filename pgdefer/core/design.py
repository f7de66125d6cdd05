"""The design A of a problem, without building it: passes over it, and its Gram matrices."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from ..kernels import logistic, softmax, softmax_gram
from ..kernels.listed import Listed
from ..kernels.logistic_gram import gram_by_column, gram_by_row
from ..kernels.machine import LANES, WIDE
from ..kernels.packed import TILE, Packed
from ..kernels.passes import CURVATURE, GRADIENT, GRAM, SCORE, importance_sample
from ..kernels.threads import MAX_THREADS, run_together
from ..kernels.vectors import Vectors
from .checks import Flags, Floats, Indices
from .coding import Coding
from .layouts import Dense, Sparse, kinds_by_digit
from .members import Members
from .votes import Votes

NOTHING = np.empty(0)
_NO_ROWS = np.empty((0, 0))
_SPARE_LANES = np.zeros(LANES)

# Costs are counted in table look-ups, never in seconds, so that results are reproducible.
_LOOKUPS_PER_CASE = 5
_LOOKUPS_PER_CHUNK = 15_000
_LOOKUPS_PER_CALL = 40_000
_PRODUCTS_PER_LOOKUP = 35
_LANCZOS_PASSES = 60
_EXACT_UP_TO = 600


class Design(ABC):
    """The linear map from x = (W, b) to the scores, whose entries are scale * phi_ir * u_ij."""

    _kernel: Any
    _arrays: Any
    _store: Dense | Sparse
    targets: np.ndarray  # the labels as the kernel reads them; empty if only scores are wanted

    def __init__(self, members: Members, coding: Coding, scale: float) -> None:
        k, m = members.shape
        self._members, self._coding, self.scale, self.n_weights = members, coding, scale, k * m
        self.n_cases, self.n_classes = len(members.votes), coding.n_classes
        self.per_case_shape = (self.n_cases, self.n_classes)[: 1 + (self.n_classes > 2)]
        regions = members.membership
        self.density = (members.votes.n_votes / self.n_cases + members.n_others) / max(m, 1)
        self._bands = -(-k // LANES)
        self._visits_per_case = regions.n_visits / self.n_cases
        # A visit moves a vector of regions where a case alone moves one number.
        self._spread = 1.0 if regions.gate is None else 2 * self._visits_per_case
        self._regions_per_case = min(k, LANES * self._visits_per_case)

    @abstractmethod
    def _read(self, store: Any) -> None:
        """Take the votes from this layout."""

    def only(self, kept: Flags) -> Self:
        """The same design, in which the experts who are not ``kept`` never vote."""
        other, cases_per_table = copy.copy(self), self._members.membership.n_visits / self._bands
        other._read(self._store.only(kept, cases_per_table))
        return other

    def _plan(self, on_votes: float, on_cases: float, table_size: int) -> None:
        self._work, self._table_size = on_votes + on_cases, table_size
        self._n_chunks = self._chunks(self._work)
        self.pass_cost = self._work + 2 * table_size + _LOOKUPS_PER_CALL
        self.case_cost = self._work / self.n_cases
        self.vote_share = on_votes / self.pass_cost

    def _chunks(self, work: float) -> int:
        """They depend on the problem alone, so every thread count adds the same numbers.

        Their size grows with their number, as each has its own tables to clear and fold.
        """
        chunks = min((work / _LOOKUPS_PER_CHUNK) ** 0.7, work / (8 * self._table_size + 1))
        return min(1 << int(max(chunks, 1)).bit_length() - 1, MAX_THREADS)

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
    def gram_work(self, n_chosen: int) -> float:
        """The look-ups that `gram` takes per case."""

    def sweep(
        self,
        q: Floats,
        x: Floats,
        fixed_intercept: float,
        mode: int,
        stride: int,
        per_case: Floats = _NO_ROWS,
        per_visit: Floats = NOTHING,
    ) -> Floats:
        """Run a pass on every core, and return its sums by chunk. See `kernels.passes`."""
        n_chunks = self._n_chunks if stride == 1 else self._chunks(self._work / stride)
        sums = np.zeros((n_chunks, 2, self.n_weights * (mode >= GRADIENT) + self.n_classes))
        run_together(
            self._kernel, n_chunks, *self._arrays, self.targets, q, x, fixed_intercept, mode,
            stride, sums, per_case, per_visit,
        )  # fmt: skip
        return sums

    def scores(self, x: Floats, fixed_intercept: float = 0.0) -> Floats:
        """A x plus the offset: (n,) log-odds for two classes, and otherwise (n, C)."""
        scores = np.empty(self.per_case_shape)
        self.sweep(NOTHING, x, fixed_intercept, SCORE, 1, scores.reshape(1, -1))
        return scores

    def sample(
        self, q: Floats, x: Floats, fixed_intercept: float, n_cases: int, stride: int
    ) -> tuple[Floats, tuple[Indices, Floats, Floats]]:
        """Each case's curvature, or 0 if the stride skips it, and an `importance_sample`."""
        curvatures = np.zeros(self.n_cases)
        self.sweep(q, x, fixed_intercept, CURVATURE, stride, curvatures[None])
        return curvatures, importance_sample(curvatures, q, n_cases, stride)

    def largest_move(self, step: Floats, cases: Indices, stride: int) -> float:
        """The most that a step changes any class's lead, in some cases that the stride reads."""
        scores, offset = np.empty(self.per_case_shape), self._members.offset
        self.sweep(NOTHING, step, 0.0, SCORE, stride, scores.reshape(1, -1))
        moves = scores[cases] if offset is None else scores[cases] - offset[cases]
        return float((np.abs(moves) if moves.ndim == 1 else np.ptp(moves, axis=1)).max(initial=0))

    def largest_curvature(self, q: Floats, size: int) -> float:
        """lambda_max(sum_i q_i A_i' (I - 11' / C) A_i) / 2 in ``size`` parameters, rounded up."""
        if size < 32 or (size <= _EXACT_UP_TO and self.gram_cost(q.size, size) < _LANCZOS_PASSES):
            return max(float(np.linalg.eigvalsh(self._bounding_gram(q, size))[-1]), 0) * (1 + 1e-10)
        from scipy.sparse.linalg import LinearOperator, eigsh

        def times_gram(v: Floats) -> Floats:
            sums = self.sweep(q, np.array(v, float).ravel(), 0.0, GRAM, 1)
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
        """About how many passes `gram` costs."""
        work = n_cases * self.gram_work(n_chosen) + 8 * n_chosen**2
        return (work + _LOOKUPS_PER_CALL) / self.pass_cost


def design_of(
    members: Members, coding: Coding, scale: float, labels: np.ndarray = NOTHING
) -> Design:
    return (_TwoClasses if coding.n_classes == 2 else _ManyClasses)(members, coding, scale, labels)


def coded_sums(votes: Votes, coding: Coding) -> Floats:
    """Each case's sum of u over its votes."""
    members = Members.of(votes, None, None, None, None)
    return design_of(members, coding, 1.0).scores(np.ones(votes.shape[1]))


class _TwoClasses(Design):
    """One score a case, the log-odds."""

    _kernel = staticmethod(logistic.sweep)

    def __init__(self, members: Members, coding: Coding, scale: float, labels: np.ndarray) -> None:
        super().__init__(members, coding, scale)
        signs = labels.astype(np.int8)
        self.targets = signs + signs - np.int8(1)
        store, cases_per_table = members.votes.store, members.membership.n_visits / self._bands
        if (
            isinstance(store, Dense)
            and self._bands > 1
            and cases_per_table < store.radix**store.digits
        ):
            store = store.only(np.ones(store.n_experts, bool), cases_per_table)
        self._read(store)

    def _read(self, store: Dense | Sparse) -> None:
        self._store = store
        members, coding, gate = self._members, self._coding, self._members.membership.gate
        (n, n_experts), (k, m) = members.votes.shape, members.shape
        units = np.zeros((m, 3))
        units[:n_experts, :2] = coding.units(n_experts)
        soft, soft_members = members.others(coding), np.arange(n_experts, m)
        packed = listed = None
        if isinstance(store, Dense):
            n_codes = store.radix**store.digits
            packed = Packed(store.codes, store.radix, store.digits, n_codes, store.hard_experts)
            table_size, lookups = len(store.codes) * TILE * max(n_codes, WIDE), store.codes.size
            self._entries_per_case = store.n_experts + members.n_others + 0.0
            if store.soft_experts.size:
                soft = [*coding.of_votes(store.soft_experts[:, None], store.soft), *soft]
                soft_members = np.append(store.soft_experts, soft_members)
        else:
            coded = store.fractions
            if coded.size:
                coded, units[:, 1] = coding.of_votes(store.entries >> 1, coded), 1.0
            listed = Listed(store.starts, store.entries, store.by_length, coded)
            table_size, lookups = 2 * m, store.entries.size
            self._entries_per_case = lookups / n + members.n_others
        table_size *= 1 if gate is None else self._bands * LANES
        columns = np.array(soft) if soft else _NO_ROWS
        offset = NOTHING if members.offset is None else members.offset
        cases = logistic.LogOdds(columns, soft_members, units, offset, n, k, table_size, self.scale)
        self._arrays = cases, packed, listed, gate
        on_cases = self._spread * columns.size / 2 + _LOOKUPS_PER_CASE * n
        self._plan(self._spread * lookups, on_cases, table_size)

    def gram(
        self, x: Floats, cases: Indices, q: Floats, curvatures: Floats, chosen: Indices
    ) -> Floats:
        design, packed, listed, gate = self._arrays
        by_column, by_row = self._gram_works(chosen.size)
        kinds = kinds_by_digit(packed.radix, packed.digits) if packed else kinds_by_digit(2, 1)
        if by_column < by_row:
            return gram_by_column(design, packed, gate, kinds, cases, curvatures, chosen)
        return gram_by_row(design, packed, listed, gate, kinds, cases, curvatures, chosen)

    def _bounding_gram(self, q: Floats, size: int) -> Floats:
        return self.gram(NOTHING, np.arange(q.size), q, q / 4, np.arange(size))

    def gram_work(self, n_chosen: int) -> float:
        return min(self._gram_works(n_chosen))

    def _gram_works(self, n_chosen: int) -> tuple[float, float]:
        """For the two kernels. Sparse votes have no columns to read."""
        entries, size = self._entries_per_case * self._regions_per_case, self.n_weights
        by_row = 20 + 2 * entries + min(entries * n_chosen / size + 1, n_chosen) ** 2 / 3
        if self._arrays[1] is None:
            return np.inf, by_row
        by_column = 5 + 0.7 * n_chosen + n_chosen**2 / _PRODUCTS_PER_LOOKUP
        return by_column, by_row if self._bands > 1 else np.inf


class _ManyClasses(Design):
    """A score for each class."""

    _kernel = staticmethod(softmax.sweep)

    def __init__(self, members: Members, coding: Coding, scale: float, labels: np.ndarray) -> None:
        super().__init__(members, coding, scale)
        self.targets = labels.astype(np.int16)
        (k, m), n, n_classes, store = (
            members.shape,
            self.n_cases,
            self.n_classes,
            members.votes.store,
        )
        evidence = NOTHING if coding.evidence is None else coding.evidence.ravel()
        table = np.zeros(evidence.size + n * members.n_others * n_classes + LANES)
        table[: evidence.size] = evidence
        others = table[evidence.size : -LANES].reshape(n, members.n_others, n_classes)
        for member, u in enumerate(members.others(coding)):
            others[:, member] = u
        offset = NOTHING if members.offset is None else np.append(members.offset, _SPARE_LANES)
        most = members.votes.most_per_case + members.n_others
        self._vectors = Vectors(table, evidence.size, members.n_others, most, offset)
        assert isinstance(store, Sparse)
        self._listed, direct = _as_listed(store), k == 1 and not evidence.size
        by_misses = direct and labels.size > 0 and store.entries.size == n * store.n_experts
        self._sizes = softmax.Sizes(
            n_classes, store.bits, m, k, scale, direct, by_misses * store.n_experts
        )
        self._members_per_case = store.entries.size / n + members.n_others
        self._read(store.misses(self.targets) if by_misses else store)

    def _read(self, store: Sparse) -> None:
        self._store = store
        vectors, n, gate = self._vectors, self.n_cases, self._members.membership.gate
        points_alone = self._sizes.direct and not vectors.n_signals and not vectors.offset.size
        self._arrays = self._sizes, _as_listed(store), None if points_alone else vectors, gate
        self._vectors_per_case = (
            self._members_per_case if vectors.evidence_size else vectors.n_signals
        )
        per_point = 1.5 * self._spread
        per_vector = per_point + 3 + self.n_classes / LANES
        on_votes = store.entries.size * (per_vector if vectors.evidence_size else per_point)
        on_cases = n * (5 + 2 * self.n_classes + vectors.n_signals * per_vector)
        self._plan(on_votes, on_cases, self.n_weights)

    def gram(
        self, x: Floats, cases: Indices, q: Floats, curvatures: Floats, chosen: Indices
    ) -> Floats:
        sizes, listed, gate = self._sizes, self._listed, self._members.membership.gate
        given = (x, True) if x.size else (np.zeros(self.n_weights), False)
        gram = softmax_gram.gram(
            sizes, listed, self._vectors, gate, *given, cases.view(np.uint64), q, chosen
        )
        # Where one class is all but certain, rounding is all that is left of a covariance.
        gram.flat[:: chosen.size + 1] += 4e-16 * max(self.scale**2, 1) * q.sum()
        return gram

    def _bounding_gram(self, q: Floats, size: int) -> Floats:
        # Equal probabilities, which an empty x stands for, give the Hessian (I - 11' / C) / C.
        return self.gram(NOTHING, np.arange(q.size), q * self.n_classes / 2, q, np.arange(size))

    def gram_work(self, n_chosen: int) -> float:
        n_classes, members = self.n_classes, self._members_per_case
        share = self._regions_per_case * min(max(n_chosen - n_classes + 1, 0) / self.n_weights, 1)
        filled, vectors = share * members, share * self._vectors_per_case
        by_pair = filled**2 / 2 + vectors**2 / 2 * n_classes / LANES / 2
        return 25 + 4 * members + (filled + n_classes / 2) * (6 + n_classes / LANES) + by_pair


def _as_listed(store: Sparse) -> Listed:
    return Listed(store.starts, store.entries, store.by_length, NOTHING)
