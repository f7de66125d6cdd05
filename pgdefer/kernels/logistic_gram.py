"""Weighted Gram matrices of chosen rows and columns of a two-class design matrix.

Column k m is the intercept's, and ``kinds[digit, code]`` unpacks a vote.
BLAS is not used: its threads spin for a while after each call, and take a core from the passes
that follow.
"""

import numpy as np
from numba import uint64

from .compiler import VECTORISED, compiled
from .logistic import TILE, Arrays
from .machine import inner

_ROWS_AT_ONCE = 128


@inner()
def _coded_votes(
    design: Arrays, kinds: np.ndarray, case: int, members: np.ndarray, coded: np.ndarray
) -> int:
    """List a case's members and their coded votes u, and return how many there are."""
    count, digits, packed = 0, design.digits, design.packed_members
    codes, entries, fractions, units = design.codes, design.entries, design.fractions, design.units
    if design.starts.size:
        for e in range(design.starts[case], design.starts[case + 1]):
            members[count] = entries[e] >> 1
            coded[count] = fractions[e] if fractions.size else units[members[count], entries[e] & 1]
            count += 1
    for tile in range(codes.shape[0]):
        for byte in range(codes.shape[2]):
            code = codes[tile, case, byte]
            for digit in range(uint64(max(min(digits, packed.size - count), 0))):
                at = uint64(count)
                members[at], coded[at] = packed[at], units[packed[at], kinds[digit, code]]
                count += 1
    for column in range(design.soft_members.size):
        members[count], coded[count] = design.soft_members[column], design.soft[column, case]
        count += 1
    return count


@inner(VECTORISED)
def _add_products(columns: np.ndarray, gram: np.ndarray) -> None:
    """Add ``columns @ columns.T`` to the lower triangle, eight sums at a time."""
    for i in range(0, columns.shape[0], 4):
        a0, a1, a2, a3 = columns[i], columns[i + 1], columns[i + 2], columns[i + 3]
        for j in range(0, i + 4, 2):
            b0, b1 = columns[j], columns[j + 1]
            s00 = s10 = s20 = s30 = s01 = s11 = s21 = s31 = 0.0
            for t in range(_ROWS_AT_ONCE):
                s00, s01 = s00 + a0[t] * b0[t], s01 + a0[t] * b1[t]
                s10, s11 = s10 + a1[t] * b0[t], s11 + a1[t] * b1[t]
                s20, s21 = s20 + a2[t] * b0[t], s21 + a2[t] * b1[t]
                s30, s31 = s30 + a3[t] * b0[t], s31 + a3[t] * b1[t]
            for row, (left, right) in enumerate(((s00, s01), (s10, s11), (s20, s21), (s30, s31))):
                gram[i + row, j] += left
                gram[i + row, j + 1] += right


@compiled()
def _mirrored(lower: np.ndarray, size: int) -> np.ndarray:
    symmetric = np.empty((size, size))
    for i in range(size):
        for j in range(i + 1):
            symmetric[i, j] = symmetric[j, i] = lower[i, j]
    return symmetric


@compiled()
def gram_by_column(
    design: Arrays, kinds: np.ndarray, cases: np.ndarray, weights: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """For dense votes: unpack the chosen columns of a few cases at a time, and multiply them."""
    m, k, size = design.n_members, design.n_regions, chosen.size
    place = np.empty(m, np.intp)  # a packed member's digit, or -1 less a soft member's column
    for digit in range(design.packed_members.size):
        place[design.packed_members[digit]] = digit
    for column in range(design.soft_members.size):
        place[design.soft_members[column]] = -1 - column
    padded = size + -size % 4
    gram, columns = np.zeros((padded, padded)), np.zeros((padded, _ROWS_AT_ONCE + 8))
    factors, rows = np.zeros((k + 1, _ROWS_AT_ONCE)), np.zeros(_ROWS_AT_ONCE, np.uint64)
    codes, soft, stride = design.codes.ravel(), design.soft, design.codes.shape[1] * TILE
    for start in range(0, cases.size, _ROWS_AT_ONCE):
        for t in range(_ROWS_AT_ONCE):
            case = rows[t] = cases[min(start + t, cases.size - 1)]
            root = factors[k, t] = np.sqrt(weights[start + t]) if start + t < cases.size else 0.0
            for region in range(k):
                factors[region, t] = design.scale * root if k == 1 else 0.0
            if k > 1:
                for v in range(design.visit_starts[case], design.visit_starts[case + 1]):
                    factors[design.visit_regions[v], t] = (
                        design.scale * root * design.visit_shares[v]
                    )
        for slot in range(size):
            region, at = chosen[slot] // m, place[chosen[slot] % m]
            if region == k:
                for t in range(_ROWS_AT_ONCE):
                    columns[slot, t] = factors[k, t]
            elif at < 0:
                for t in range(_ROWS_AT_ONCE):
                    columns[slot, t] = factors[region, t] * soft[-1 - at, rows[t]]
            else:
                byte, digit = divmod(at, design.digits)
                corner = uint64(byte // TILE * stride + byte % TILE)
                units = design.units[chosen[slot] % m]
                for t in range(_ROWS_AT_ONCE):
                    code = codes[corner + uint64(TILE) * rows[t]]
                    columns[slot, t] = factors[region, t] * units[kinds[digit, code]]
        _add_products(columns, gram)
    return _mirrored(gram, size)


@compiled()
def gram_by_row(
    design: Arrays, kinds: np.ndarray, cases: np.ndarray, weights: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """For rows with few non-zero entries: list each row's, and add up their products."""
    m, gated, size = design.n_members, design.n_regions > 1, chosen.size
    # Entries that were not chosen go to a spare slot, which saves a branch.
    slot_of = np.full(design.n_regions * m + 1, size, np.uint32)
    for slot in range(size):
        slot_of[chosen[slot]] = slot
    gram, members, coded = np.zeros((size + 1, size + 1)), np.empty(m, np.uint32), np.empty(m)
    slots, values = np.empty(size + 2, np.uint32), np.empty(size + 2)
    for t in range(cases.size):
        case, root = cases[t], np.sqrt(weights[t])
        n_votes, filled = _coded_votes(design, kinds, case, members, coded), uint64(0)
        first, last = (
            (design.visit_starts[case], design.visit_starts[case + 1]) if gated else (0, 1)
        )
        for v in range(first, last):
            base = uint64(design.visit_regions[v] * m if gated else 0)
            factor = root * design.scale * (design.visit_shares[v] if gated else 1.0)
            for e in range(uint64(n_votes)):
                slots[filled], values[filled] = slot_of[base + members[e]], factor * coded[e]
                filled += uint64(slots[filled] < size)
        slots[filled], values[filled] = slot_of[-1], root
        for a in range(filled + uint64(1)):
            for b in range(a + uint64(1)):
                gram[max(slots[a], slots[b]), min(slots[a], slots[b])] += values[a] * values[b]
    return _mirrored(gram, size)
