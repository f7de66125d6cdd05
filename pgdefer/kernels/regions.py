"""Regions in the passes. They are taken `LANES` at a time, so a few cost about as much as one.

A *band* is `LANES` consecutive regions, and a *visit* is a band in which a case has any share.
A pass given ``None`` for its gate has one region, and compiles none of the code for more.
"""

from typing import NamedTuple

import numpy as np

from .compiler import VECTORISED, compiled
from .machine import LANES, inner, uint64


class Gate(NamedTuple):
    starts: np.ndarray  # (n + 1,) where each case's visits begin
    cases: np.ndarray
    bands: np.ndarray
    shares: np.ndarray  # flat (visits, LANES)


@inner()
def lanes_of(gate: Gate | None) -> int:
    """The regions side by side in a table. It is a constant of each compiled version."""
    return 1 if gate is None else LANES


@inner()
def lay_out(
    gate: Gate | None, x: np.ndarray, k: int, m: int, scale: float, table: np.ndarray
) -> None:
    """scale * W, as a flat (bands, members, lanes)."""
    lanes = lanes_of(gate)
    for region in range(k + -k % lanes):
        first, row = uint64(region // lanes * m * lanes + region % lanes), x[region * m :]
        for member in range(uint64(m)):
            table[first + member * uint64(lanes)] = scale * row[member] if region < k else 0.0


@inner()
def read_out(gate: Gate | None, tally: np.ndarray, k: int, m: int, sums: np.ndarray) -> None:
    """Add a flat (bands, members, 2, lanes) of derivatives to two rows in the layout of x."""
    lanes = lanes_of(gate)
    for region in range(k):
        for order in range(2):
            first = uint64((region // lanes * m * 2 + order) * lanes + region % lanes)
            row = sums[order, region * m :]
            for member in range(uint64(m)):
                row[member] += tally[first + member * uint64(2 * lanes)]


@compiled(VECTORISED)
def list_visits(phi: np.ndarray, gate: Gate, totals: np.ndarray) -> int:
    """Fill a gate that has room for every visit, and each row's total: NaN if a share is < 0."""
    (n, k), count = phi.shape, uint64(0)
    for case in range(n):
        gate.starts[case], total, least = count, 0.0, 0.0
        for band in range(uint64((k + LANES - 1) // LANES)):
            mass = 0.0
            for lane in range(uint64(LANES)):
                region = band * uint64(LANES) + lane
                share = phi[case, region] if region < uint64(k) else 0.0
                gate.shares[count * uint64(LANES) + lane] = share
                mass, least = mass + share, min(least, share)
            gate.cases[count], gate.bands[count] = case, band
            count, total = count + uint64(mass != 0), total + mass
        totals[case] = total if least >= 0 else np.nan
    gate.starts[n] = count
    return count
