"""Cases' memberships of regions, as a list of the non-zero ones."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..kernels.ranking import blend
from . import checks
from .checks import Floats, Indices

# Loose enough for probabilities that were computed in float32.
_SUM_TOLERANCE = 1e-5


@dataclass(frozen=True)
class Membership:
    """phi, of shape (cases, regions), by compressed rows. With one region the arrays are empty."""

    n_cases: int
    n_regions: int
    starts: Indices
    cases: np.ndarray
    regions: np.ndarray
    shares: Floats

    @classmethod
    def of(cls, phi: Any, n_cases: int) -> "Membership":
        """Check and copy a dense or scipy sparse matrix. ``None`` is a single region."""
        if phi is None:
            return cls(n_cases, 1, *_NO_VISITS)
        if isinstance(phi, Membership):
            if phi.n_cases == n_cases:
                return phi
            phi = phi.to_sparse() if phi.n_regions > 1 else None
            return cls.of(phi, n_cases)
        sparse = checks.is_scipy_sparse(phi)
        phi = phi if sparse else checks.as_numbers(phi, "membership")
        if phi.ndim != 2 or phi.shape[0] != n_cases:
            raise ValueError(f"membership needs a row per case ({n_cases}), not shape {phi.shape}")
        checks.check_limit(phi.shape[1], checks.MAX_WEIGHTS, "regions")
        if sparse:
            phi = phi.tocsr(copy=True)
            phi.check_format(full_check=True)
            phi.sum_duplicates()
            starts, regions = phi.indptr.astype(np.intp), phi.indices.astype(np.uint32)
            shares = checks.as_numbers(phi.data, "membership").astype(float)
        elif phi.all():
            starts = np.arange(n_cases + 1) * phi.shape[1]
            regions = np.tile(np.arange(phi.shape[1], dtype=np.uint32), n_cases)
            shares = phi.astype(float, order="C").ravel()
        else:
            cells = np.flatnonzero(phi != 0)
            starts = np.searchsorted(cells, np.arange(n_cases + 1) * phi.shape[1])
            regions, shares = (
                (cells % phi.shape[1]).astype(np.uint32),
                phi.take(cells).astype(float),
            )
        cases = np.repeat(np.arange(n_cases, dtype=np.uint32), np.diff(starts))
        if shares.size and not shares.min() >= 0:
            visit = np.argmin(shares >= 0)
            raise ValueError(
                f"membership must be >= 0, but case {cases[visit]} has {shares[visit]}"
            )
        totals = (
            np.bincount(cases, shares, n_cases) if sparse else np.einsum("ir->i", phi, dtype=float)
        )
        if (error := np.abs(totals - 1)).max() > _SUM_TOLERANCE:
            case = np.argmax(error)
            raise ValueError(
                f"each row of membership must sum to 1, but row {case} sums to {totals[case]}"
            )
        if phi.shape[1] == 1:
            return cls(n_cases, 1, *_NO_VISITS)
        if error.max() > 1e-14:
            shares /= totals[cases]
        return cls(n_cases, phi.shape[1], starts, cases, regions, shares)

    def to_sparse(self) -> Any:
        """phi as a new scipy CSR array."""
        from scipy.sparse import csr_array

        if self.n_regions == 1:
            return csr_array(np.ones((self.n_cases, 1)))
        arrays = (self.shares, self.regions.astype(np.intp), self.starts)
        return csr_array(arrays, shape=(self.n_cases, self.n_regions), copy=True)

    def blend(self, table: Floats, case: Indices, member: Indices) -> Floats:
        """phi(case) . table[:, member] for each pair. With the weights as the table, that is D."""
        if self.n_regions == 1:
            return table[0, member]
        return blend(
            np.array(table, order="C"), self.starts, self.regions, self.shares, case, member
        )

    def masses(self, case_weights: Floats) -> Floats:
        """phi' q: the weight of the cases in each region."""
        if self.n_regions == 1:
            return np.ones(1)
        return checks.sums_by(self.regions, case_weights[self.cases] * self.shares, self.n_regions)


_NO_VISITS = (np.empty(0, np.intp), np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0))
