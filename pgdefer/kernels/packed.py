"""Dense two-class votes, several to a byte, in a pass.

A hard vote is never multiplied by its weight. Each byte indexes a small table of partial scores. On
the way back, each case adds its residual and curvature to a tally under the same index, and the
tallies are folded into sums per member. With one region and no abstentions a byte is eight bits,
and the way back is quicker as a product with them, which stays in registers.
"""

from typing import NamedTuple

import numpy as np

from .machine import (
    LANES,
    WIDE,
    add_lanes,
    add_pair,
    inner,
    load,
    load_wide,
    plus,
    spread,
    spread_wide,
    store,
    times,
    uint64,
)
from .regions import Gate, lanes_of

TILE = 4

_room = np.empty(257 * WIDE)
BITS = _room[-_room.ctypes.data % 64 // 8 :][: 256 * WIDE]  # each byte's, on one cache line
BITS[:] = (np.arange(256)[:, None] >> np.arange(WIDE) & 1).ravel()


class Packed(NamedTuple):
    codes: np.ndarray  # (tiles, n, TILE) bytes of `digits` votes each, in base `radix`
    radix: int
    digits: int
    n_codes: int  # radix ** digits
    members: np.ndarray  # the member of each digit, in order
    bits: np.ndarray = BITS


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
                    part = spread(weights[own]) if gate is None else load(weights, own)
                    part, whole = times(part, spread(u)), filled - filled % uint64(LANES)
                    for code in range(uint64(0), whole, uint64(LANES)):
                        store(cell, shift + code, plus(load(cell, code), part))
                    for code in range(whole, filled):
                        cell[shift + code] = cell[code] + u * weights[own]
                filled *= uint64(packed.radix)


@inner()
def _sum_rows(cell: np.ndarray, start: int, size: int, span: int, sums: np.ndarray) -> None:
    """Sum a run of rows of ``span`` numbers, and add the run to the first one if it is not that."""
    low = high = spread(0.0)
    whole, lanes = size - size % uint64(2 * LANES), uint64(LANES)
    for at in range(uint64(0), whole, lanes + lanes):
        first, second = load(cell, start + at), load(cell, start + at + lanes)
        low, high = plus(low, first), plus(high, second)
        if start:
            add_lanes(cell, at // (lanes + lanes), first, second)
    store(sums, 0, low if span > lanes else plus(low, high))
    store(sums, lanes, high)
    if span < lanes:
        slope, bend = sums[0] + sums[2], sums[1] + sums[3]
        for pair in range(whole // span, size // span):
            a, b = cell[start + pair + pair], cell[start + pair + pair + uint64(1)]
            slope, bend = slope + a, bend + b
            if start:
                add_pair(cell, pair, a, b)
        sums[0], sums[1] = slope, bend


@inner({"contract"})
def fold(
    packed: Packed, gate: Gate | None, tally: np.ndarray, units: np.ndarray, own: np.ndarray
) -> None:
    """Add the tallies by code to ``own``, the derivatives by member. ``tally`` ends in scratch."""
    lanes, m, members = uint64(lanes_of(gate)), units.shape[0], packed.members
    n_bytes, span, sums = packed.codes.shape[0] * TILE, lanes + lanes, tally[-2 * LANES :]
    for band in range(own.size // (2 * m * lanes_of(gate))):
        for byte in range(n_bytes):
            cell = tally[2 * (band * n_bytes + byte) * packed.n_codes * lanes_of(gate) :]
            left = uint64(packed.n_codes) * span
            for slot in range((byte + 1) * packed.digits - 1, byte * packed.digits - 1, -1):
                left = left // uint64(2) if packed.radix == 2 else left // uint64(3)
                for digit in range(packed.radix if slot < members.size else 0):
                    _sum_rows(cell, uint64(digit) * left, left, span, sums)
                    u, at = units[members[slot], digit], uint64(band * m + members[slot]) * span
                    for lane in range(lanes):
                        own[at + lane] += u * sums[lane]
                        own[at + lanes + lane] += u * u * sums[lanes + lane]


@inner({"contract"})
def _scatter_bits(
    codes: np.ndarray, bits: np.ndarray, slopes: np.ndarray, bends: np.ndarray, tally: np.ndarray
) -> None:
    """For each byte of a tile, add up the derivatives of the cases in which each bit is 1."""
    wide = uint64(WIDE)
    s0 = b0 = s1 = b1 = s2 = b2 = s3 = b3 = spread_wide(0.0)
    for i in range(uint64(slopes.size)):
        slope, bend = spread_wide(slopes[i]), spread_wide(bends[i])
        u0, u1 = load_wide(bits, wide * codes[i, 0]), load_wide(bits, wide * codes[i, 1])
        u2, u3 = load_wide(bits, wide * codes[i, 2]), load_wide(bits, wide * codes[i, 3])
        s0, b0 = plus(s0, times(slope, u0)), plus(b0, times(bend, u0))
        s1, b1 = plus(s1, times(slope, u1)), plus(b1, times(bend, u1))
        s2, b2 = plus(s2, times(slope, u2)), plus(b2, times(bend, u2))
        s3, b3 = plus(s3, times(slope, u3)), plus(b3, times(bend, u3))
    sums = s0, b0, s1, b1, s2, b2, s3, b3
    for row in range(2 * TILE):
        store(tally, row * WIDE, plus(load_wide(tally, row * WIDE), sums[row]))


@inner()
def fold_bits(
    packed: Packed, tally: np.ndarray, units: np.ndarray, slope: float, bend: float, own: np.ndarray
) -> None:
    """`fold` for the sums by bit, given the sums over all the cases."""
    for byte in range(packed.codes.shape[0] * TILE):
        members, sums = packed.members[byte * packed.digits :], tally[2 * WIDE * byte :]
        for digit in range(min(packed.digits, members.size)):
            no, yes = units[members[digit], 0], units[members[digit], 1]
            first = no * (slope - sums[digit]) + yes * sums[digit]
            second = no * no * max(bend - sums[WIDE + digit], 0.0) + yes * yes * sums[WIDE + digit]
            add_pair(own, members[digit], first, second)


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
        if packed.radix == 2:
            _scatter_bits(
                codes, packed.bits, residuals, curvatures, tally[2 * tile * TILE * WIDE :]
            )
            continue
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
