"""The design matrix A of a problem: passes over it, and a few of its rows written out."""

from functools import cache

import numpy as np

from ..kernels.gram import gram_by_column, gram_by_row
from ..kernels.sweep import GRAM, TILE, Design, sweep
from ..kernels.threads import MAX_THREADS, run_together
from .checks import Floats, Indices
from .layouts import Dense, digits_of_codes
from .membership import Membership
from .votes import Votes

NOTHING = np.empty(0)
_NO_ROWS = np.empty((0, 0))
_NO_INDICES = np.empty(0, np.intp)
_NOT_DENSE = (np.empty((0, 0, TILE), np.uint8), 2, 1, _NO_INDICES)
_NOT_SPARSE = (np.empty(0, np.uint64), np.empty(0, np.uint32), NOTHING, np.empty(0, np.uint8))

# Costs are counted in table look-ups, never in seconds, so that results are reproducible.
_LOOKUPS_PER_CASE = 5
_LOOKUPS_PER_CHUNK = 60_000
_LOOKUPS_PER_CALL = 40_000
_PRODUCTS_PER_LOOKUP = 50
_LANCZOS_PASSES = 60
_EXACT_UP_TO = 600


class DesignMatrix:
    """The n x (k m) matrix with entries scale * phi_ir * u_ij, which is never built."""

    def __init__(
        self,
        votes: Votes,
        classifier: Floats | None,
        membership: Membership,
        no: float,
        scale: float,
    ) -> None:
        n, n_experts = votes.shape
        k, m = membership.n_regions, n_experts + (classifier is not None)
        store = votes.store
        soft, soft_members = _NO_ROWS, _NO_INDICES
        if isinstance(store, Dense):
            if k > 1 and membership.shares.size < k * store.radix**store.digits:
                store = votes.repack(membership.shares.size // k).store
            assert isinstance(store, Dense)
            stored = (store.codes, store.radix, store.digits, store.hard_experts, *_NOT_SPARSE)
            self._table_size = k * len(store.codes) * TILE * store.radix**store.digits
            lookups = store.codes.size
            if store.soft_experts.size:
                soft, soft_members = np.nan_to_num(no + (1 - no) * store.soft), store.soft_experts
        else:
            stored = (*_NOT_DENSE, store.starts, store.entries, store.fractions, store.by_length)
            self._table_size = 2 * k * m
            lookups = store.entries.size
        if classifier is not None:
            coded = no + (1 - no) * classifier[None]
            soft = np.concatenate([soft, coded]) if soft.size else coded
            soft_members = np.concatenate([soft_members, [n_experts]])
        visits = (membership.starts, membership.cases, membership.regions, membership.shares)
        self._arrays = Design(*stored, soft, soft_members, no, scale, m, k, *visits)
        spread = max(1.0, membership.shares.size / n)
        work = spread * (lookups + soft.size) + _LOOKUPS_PER_CASE * n
        # The chunks depend on the problem alone, so every thread count adds the same numbers.
        chunks = work / max(_LOOKUPS_PER_CHUNK, 16 * self._table_size)
        self._n_chunks = min(1 << int(max(chunks, 1)).bit_length() - 1, MAX_THREADS)
        self._pass_cost = work + 2 * self._table_size + _LOOKUPS_PER_CALL
        self._entries_per_case = spread * (m if isinstance(store, Dense) else votes.n_votes / n + 1)
        self.n_weights = k * m

    def sweep(
        self,
        signs: np.ndarray,
        case_weights: Floats,
        offset: Floats,
        x: Floats,
        intercept: float,
        mode: int,
        stride: int,
        per_case: Floats = _NO_ROWS,
        per_visit: Floats = NOTHING,
    ) -> Floats:
        """Run `kernels.sweep.sweep` on every core, and return its sums by chunk."""
        n_chunks = max(self._n_chunks // stride, 1)
        sums = np.zeros((n_chunks, 2, self.n_weights + 2))
        run_together(
            sweep, n_chunks, self._arrays, signs, case_weights, offset, x, intercept, mode, stride,
            self._table_size, sums, per_case, per_visit,
        )  # fmt: skip
        return sums

    def gram(self, cases: Indices, weights: Floats, chosen: Indices) -> Floats:
        """A' diag(weights) A over some cases and columns. Column k m is the intercept's."""
        arrays = self._arrays
        units = _units(arrays.radix, arrays.digits, arrays.no)
        by_column, by_row = self._gram_costs(chosen.size)
        kernel = gram_by_column if by_column < by_row else gram_by_row
        return kernel(arrays, units, cases, weights, chosen)

    def largest_eigenvalue(self, case_weights: Floats, with_intercept: bool) -> float:
        """Of A' diag(q) A, rounded up."""
        n, size = case_weights.size, self.n_weights + with_intercept
        if size < 32 or (size <= _EXACT_UP_TO and self.gram_cost(n, size) < _LANCZOS_PASSES):
            gram = self.gram(np.arange(n), case_weights, np.arange(size))
            return float(np.linalg.eigvalsh(gram)[-1]) * (1 + 1e-10)
        from scipy.sparse.linalg import LinearOperator, eigsh

        signs = np.ones(n, np.int8)

        def times_gram(v: Floats) -> Floats:
            v = np.array(v, float).ravel()
            sums = self.sweep(signs, case_weights, NOTHING, v, v[-1] * with_intercept, GRAM, 1)
            product = sums[:, 0].sum(axis=0)
            product[:-2] *= self._arrays.scale
            return product[:size]

        start = times_gram(np.random.default_rng(0).standard_normal(size))
        if not start.any():
            return 0.0
        operator = LinearOperator((size, size), times_gram, dtype=float)
        found = eigsh(operator, 1, which="LA", v0=start, tol=1e-8, return_eigenvectors=False)
        return float(found[0]) * (1 + 1e-3)

    def gram_cost(self, n_cases: int, n_chosen: int) -> float:
        """About how many passes over the votes `gram` costs."""
        work = n_cases * min(self._gram_costs(n_chosen)) + 8 * n_chosen**2
        return (work + _LOOKUPS_PER_CALL) / self._pass_cost

    def _gram_costs(self, n_chosen: int) -> tuple[float, float]:
        """Per case, for the two kernels. Sparse votes have no columns to read."""
        filled = self._entries_per_case * n_chosen / self.n_weights + 1
        by_row = 40 + 4 * self._entries_per_case + filled**2 / 2
        if self._arrays.starts.size:
            return np.inf, by_row
        return 10 + 1.5 * n_chosen + n_chosen**2 / _PRODUCTS_PER_LOOKUP, by_row


@cache
def _units(radix: int, digits: int, no: float) -> Floats:
    return np.array([no, 1.0, 0.0])[digits_of_codes(radix, digits).T].copy()
