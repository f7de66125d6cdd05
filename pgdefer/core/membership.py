"""Cases' memberships of regions."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..kernels.machine import LANES
from ..kernels.ranking import blend
from ..kernels.regions import Gate, list_visits
from . import checks
from .checks import Floats, Indices
from .layouts import runs_of

# Loose enough for probabilities that were computed in float32.
_SUM_TOLERANCE = 1e-5


@dataclass(frozen=True, eq=False)
class Membership:
    """phi, of shape (cases, regions), as the passes read it. With one region there is no gate."""

    n_cases: int
    n_regions: int
    gate: Gate | None

    @classmethod
    def of(cls, phi: Any, n_cases: int) -> "Membership":
        """Check and copy a dense or scipy sparse matrix. ``None`` is a single region."""
        if isinstance(phi, Membership):
            if phi.n_cases == n_cases:
                return phi
            phi = phi.to_sparse() if phi.n_regions > 1 else None
        if phi is None:
            return cls(n_cases, 1, None)
        sparse = checks.is_scipy_sparse(phi)
        phi = phi if sparse else checks.as_numbers(phi, "membership")
        if phi.ndim != 2 or phi.shape[0] != n_cases or not phi.shape[1]:
            raise ValueError(f"membership needs a row per case ({n_cases}), not shape {phi.shape}")
        checks.check_limit(phi.shape[1], checks.MAX_WEIGHTS, "regions")
        gate, totals = _sparse_gate(phi) if sparse else _dense_gate(phi)
        error = np.abs(totals - 1)
        if not (worst := error.max()) <= _SUM_TOLERANCE:
            case = int(np.argmax(error))
            row = phi.tocsr()[[case]].data if sparse else phi[case]
            if not (row >= 0).all():
                share = row[np.argmin(row >= 0)]
                raise ValueError(f"membership must be >= 0, but case {case} has {share}")
            raise ValueError(
                f"each row of membership must sum to 1, but row {case} sums to {totals[case]}"
            )
        if worst > 1e-14:
            gate.shares.reshape(-1, LANES)[:] /= totals[gate.cases, None]
        return cls(n_cases, phi.shape[1], gate if phi.shape[1] > 1 else None)

    @property
    def n_visits(self) -> int:
        return self.n_cases if self.gate is None else self.gate.cases.size

    @cached_property
    def _rows(self) -> tuple[Indices, np.ndarray, Floats]:
        if self.gate is None:
            return np.empty(0, np.intp), np.empty(0, np.uint32), np.empty(0)
        places = np.flatnonzero(self.gate.shares)
        regions = (self.gate.bands[places // LANES] * LANES + places % LANES).astype(np.uint32)
        starts = np.searchsorted(places, self.gate.starts.astype(np.intp) * LANES)
        return starts, regions, self.gate.shares[places]

    @property
    def starts(self) -> Indices:
        """With `regions` and `shares`, phi by compressed rows. All are empty with one region."""
        return self._rows[0]

    @property
    def regions(self) -> np.ndarray:
        return self._rows[1]

    @property
    def shares(self) -> Floats:
        return self._rows[2]

    def take(self, cases: Indices) -> "Membership":
        if (gate := self.gate) is None:
            return Membership(cases.size, 1, None)
        starts, visits = runs_of(gate.starts, cases)
        own = np.repeat(np.arange(cases.size, dtype=np.uint32), np.diff(starts).astype(np.intp))
        shares = gate.shares.reshape(-1, LANES)[visits].ravel()
        return Membership(cases.size, self.n_regions, Gate(starts, own, gate.bands[visits], shares))

    def to_sparse(self) -> Any:
        """phi as a new scipy CSR array."""
        from scipy.sparse import csr_array

        if self.gate is None:
            return csr_array(np.ones((self.n_cases, 1)))
        arrays = (self.shares, self.regions.astype(np.intp), self.starts)
        return csr_array(arrays, shape=(self.n_cases, self.n_regions), copy=True)

    def blend(self, table: Floats, case: Indices, member: Indices) -> Floats:
        """phi(case) . table[:, member] for each pair. With the weights as the table, that is D."""
        if self.gate is None:
            return table[0, member]
        return blend(np.array(table, order="C"), *self._rows, case, member)

    def masses(self, case_weights: Floats) -> Floats:
        """phi' q: the weight of the cases in each region."""
        if (gate := self.gate) is None:
            return np.ones(1)
        q, n_bands = case_weights[gate.cases], -(-self.n_regions // LANES)
        lanes = gate.shares.reshape(-1, LANES).T
        by_lane = [checks.sums_by(gate.bands, q * shares, n_bands) for shares in lanes]
        return np.ravel(by_lane, "F")[: self.n_regions]


def _dense_gate(phi: np.ndarray) -> tuple[Gate, Floats]:
    n, room = len(phi), len(phi) * -(-phi.shape[1] // LANES)
    cases, bands = np.empty(room, np.uint32), np.empty(room, np.uint32)
    gate, totals = (
        Gate(np.empty(n + 1, np.uint64), cases, bands, np.empty(room * LANES)),
        np.empty(n),
    )
    count = list_visits(np.require(phi, float, ["C", "A", "W", "E"]), gate, totals)
    if count < room:
        shares = gate.shares[: count * LANES]
        gate = Gate(gate.starts, cases[:count].copy(), bands[:count].copy(), shares.copy())
    return gate, totals


def _sparse_gate(phi: Any) -> tuple[Gate, Floats]:
    phi = phi.tocsr(copy=True)
    phi.check_format(full_check=True)
    phi.sum_duplicates()
    n, values = phi.shape[0], checks.as_numbers(phi.data, "membership")
    case, band = np.repeat(np.arange(n), np.diff(phi.indptr)), phi.indices // LANES
    is_new = (np.diff(case, prepend=-1) != 0) | (np.diff(band, prepend=-1) != 0)
    shares = np.zeros(np.count_nonzero(is_new) * LANES)
    shares[(np.cumsum(is_new) - 1) * LANES + phi.indices % LANES] = values
    starts = np.searchsorted(case[is_new], np.arange(n + 1)).astype(np.uint64)
    gate = Gate(starts, case[is_new].astype(np.uint32), band[is_new].astype(np.uint32), shares)
    return gate, checks.sums_by(case, np.where(values >= 0, values, np.nan), n)
