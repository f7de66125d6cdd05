"""Dense two-class votes, several to a byte, in a pass.

A hard vote is never multiplied by its weight. Each byte indexes a small table of partial scores. On
the way back, each case adds its residual and curvature to a tally under the same index, and the
tallies are folded into sums per member.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from .compiler import VECTORISED
from .machine import LANES, add_lanes, add_pair, inner, load, plus, store
from .regions import Gate, lanes_of

TILE = 4


class Packed(NamedTuple):
    codes: np.ndarray  # (tiles, n, TILE) bytes of `digits` votes each, in base `radix`
    radix: int
    digits: int
    n_codes: int  # radix ** digits
    members: np.ndarray  # the member of each digit, in order


@inner()
def fill(
    packed: Packed, gate: Gate | None, weights: np.ndarray, units: np.ndarray, table: np.ndarray
) -> None:
    """The partial score of every code: a flat (bands, bytes, codes, lanes)."""
    lanes, m, members = uint64(lanes_of(gate)), units.shape[0], packed.members
    n_bytes = packed.codes.shape[0] * TILE
    for band in range(weights.size // (m * lanes_of(gate))):
        for byte in range(n_bytes):
            cell, filled = table[(band * n_bytes + byte) * packed.n_codes * lanes_of(gate) :], lanes
            for lane in range(lanes):
                cell[lane] = 0.0
            for slot in range(byte * packed.digits, min((byte + 1) * packed.digits, members.size)):
                own = uint64(band * m + members[slot]) * lanes
                for digit in range(packed.radix - 1, -1, -1):
                    u, shift = units[members[slot], digit], uint64(digit) * filled
                    for lane in range(lanes):
                        part = u * weights[own + lane]
                        for code in range(lane, filled, lanes):
                            cell[shift + code] = cell[code] + part
                filled *= uint64(packed.radix)


@inner(VECTORISED)
def fold(
    packed: Packed, gate: Gate | None, tally: np.ndarray, units: np.ndarray, own: np.ndarray
) -> None:
    """Add the tallies by code to ``own``, the derivatives by member."""
    lanes, m, members = uint64(lanes_of(gate)), units.shape[0], packed.members
    n_bytes, two = packed.codes.shape[0] * TILE, uint64(2)
    for band in range(own.size // (2 * m * lanes_of(gate))):
        for byte in range(n_bytes):
            cell = tally[2 * (band * n_bytes + byte) * packed.n_codes * lanes_of(gate) :]
            left = uint64(packed.n_codes) * lanes  # pairs
            for slot in range((byte + 1) * packed.digits - 1, byte * packed.digits - 1, -1):
                left //= uint64(packed.radix)
                if slot >= members.size:
                    continue
                for digit in range(packed.radix):
                    u, shift = units[members[slot], digit], uint64(digit) * left
                    for pair in range(lanes):
                        first = second = 0.0
                        for code in range(pair, left, lanes):
                            a, b = (
                                cell[two * (shift + code)],
                                cell[two * (shift + code) + uint64(1)],
                            )
                            first, second = first + a, second + b
                            if digit:
                                add_pair(cell, code, a, b)
                        first *= u if two * pair < lanes else u * u
                        second *= u if two * pair + uint64(1) < lanes else u * u
                        add_pair(
                            own, uint64(band * m + members[slot]) * lanes + pair, first, second
                        )


@inner()
def gather(packed: Packed, table: np.ndarray, start: int, scores: np.ndarray) -> None:
    """Add the votes of the cases from ``start`` to their scores."""
    size = uint64(packed.n_codes)
    for tile in range(packed.codes.shape[0]):
        codes, cell = packed.codes[tile, start:], table[tile * TILE * packed.n_codes :]
        for i in range(uint64(scores.size)):
            total = scores[i]
            for byte in range(uint64(TILE)):
                total += cell[byte * size + codes[i, byte]]
            scores[i] = total


@inner()
def scatter(
    packed: Packed, start: int, residuals: np.ndarray, curvatures: np.ndarray, tally: np.ndarray
) -> None:
    """The transpose of `gather`."""
    size = uint64(packed.n_codes)
    for tile in range(packed.codes.shape[0]):
        codes, cell = packed.codes[tile, start:], tally[2 * tile * TILE * packed.n_codes :]
        for i in range(uint64(residuals.size)):
            residual, curvature = residuals[i], curvatures[i]
            for byte in range(uint64(TILE)):
                add_pair(cell, byte * size + codes[i, byte], residual, curvature)


@inner()
def gather_visits(
    packed: Packed, gate: Gate, table: np.ndarray, first: int, parts: np.ndarray
) -> None:
    """Add the votes to the partial scores, a lane per region, of the visits from ``first``."""
    size, lanes = uint64(packed.n_codes), uint64(LANES)
    cases, bands, n_tiles = gate.cases[first:], gate.bands[first:], uint64(packed.codes.shape[0])
    for tile in range(n_tiles):
        codes = packed.codes[tile]
        for v in range(uint64(parts.size // LANES)):
            corner, part = (bands[v] * n_tiles + tile) * uint64(TILE) * size, load(parts, v * lanes)
            for byte in range(uint64(TILE)):
                part = plus(
                    part, load(table, (corner + byte * size + codes[cases[v], byte]) * lanes)
                )
            store(parts, v * lanes, part)


@inner()
def scatter_visits(
    packed: Packed, gate: Gate, first: int, slopes: np.ndarray, bends: np.ndarray, tally: np.ndarray
) -> None:
    """The transpose of `gather_visits`."""
    size, lanes = uint64(packed.n_codes), uint64(LANES)
    cases, bands, n_tiles = gate.cases[first:], gate.bands[first:], uint64(packed.codes.shape[0])
    for tile in range(n_tiles):
        codes = packed.codes[tile]
        for v in range(uint64(slopes.size // LANES)):
            corner, case = (bands[v] * n_tiles + tile) * uint64(TILE) * size, cases[v]
            slope, bend = load(slopes, v * lanes), load(bends, v * lanes)
            for byte in range(uint64(TILE)):
                add_lanes(tally, corner + byte * size + codes[case, byte], slope, bend)
