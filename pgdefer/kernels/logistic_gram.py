"""Weighted Gram matrices of chosen rows and columns of a two-class design matrix.

Column k m is the intercept's, and ``kinds[digit, code]`` unpacks a vote. BLAS is not used: its
threads spin for a while after each call, and take a core from the passes that follow.
"""

import numpy as np

from .compiler import compiled
from .listed import Listed
from .logistic import LogOdds
from .machine import LANES, WIDE, inner, load_wide, plus, spread_wide, times, total, uint64
from .packed import TILE, Packed
from .passes import slots_of, symmetrise
from .regions import Gate

_ROWS_AT_ONCE = 128


@inner()
def _add_products(columns: np.ndarray, size: int, gram: np.ndarray) -> None:
    """Add ``columns @ columns.T`` to the lower triangle, eight sums at a time."""
    for i in range(0, size, 4):
        a0, a1, a2, a3 = columns[i], columns[i + 1], columns[i + 2], columns[i + 3]
        for j in range(0, min(i + 4, size), 2):
            b0, b1 = columns[j], columns[j + 1]
            s00 = s10 = s20 = s30 = s01 = s11 = s21 = s31 = spread_wide(0.0)
            for t in range(0, _ROWS_AT_ONCE, WIDE):
                u0, u1, u2, u3 = (
                    load_wide(a0, t),
                    load_wide(a1, t),
                    load_wide(a2, t),
                    load_wide(a3, t),
                )
                v0, v1 = load_wide(b0, t), load_wide(b1, t)
                s00, s01 = plus(s00, times(u0, v0)), plus(s01, times(u0, v1))
                s10, s11 = plus(s10, times(u1, v0)), plus(s11, times(u1, v1))
                s20, s21 = plus(s20, times(u2, v0)), plus(s21, times(u2, v1))
                s30, s31 = plus(s30, times(u3, v0)), plus(s31, times(u3, v1))
            lefts = total(s00), total(s10), total(s20), total(s30)
            rights = total(s01), total(s11), total(s21), total(s31)
            for row in range(min(4, size - i)):
                if j <= i + row:
                    gram[i + row, j] += lefts[row]
                if j < i + row:
                    gram[i + row, j + 1] += rights[row]


@compiled()
def gram_by_column(
    design: LogOdds,
    packed: Packed,
    gate: Gate | None,
    kinds: np.ndarray,
    cases: np.ndarray,
    weights: np.ndarray,
    chosen: np.ndarray,
) -> np.ndarray:
    """For dense votes: unpack the chosen columns of a few cases at a time, and multiply them."""
    m, k, size = design.units.shape[0], design.n_regions, chosen.size
    place = np.empty(m, np.intp)  # a packed member's digit, or -1 less a soft member's column
    for member in range(m):
        place[member] = m  # has no votes
    for digit in range(packed.members.size):
        place[packed.members[digit]] = digit
    for column in range(design.soft_members.size):
        place[design.soft_members[column]] = -1 - column
    gram, columns = np.zeros((size, size)), np.zeros((size + -size % 4, _ROWS_AT_ONCE + 8))
    factors, rows = np.zeros((k + LANES + 1, _ROWS_AT_ONCE)), np.empty(_ROWS_AT_ONCE, np.uint64)
    by_code = np.empty((size, packed.n_codes))
    for start in range(0, cases.size, _ROWS_AT_ONCE):
        for t in range(_ROWS_AT_ONCE):
            case = rows[t] = cases[min(start + t, cases.size - 1)]
            root = factors[-1, t] = np.sqrt(weights[start + t]) if start + t < cases.size else 0.0
            factors[0, t] = design.scale * root
            if gate is not None:
                for region in range(k):
                    factors[region, t] = 0.0
                for v in range(np.int64(gate.starts[case]), np.int64(gate.starts[case + 1])):
                    for lane in range(LANES):
                        share = gate.shares[v * LANES + lane]
                        factors[gate.bands[v] * LANES + lane, t] = design.scale * root * share
        for slot in range(size):
            region, member = divmod(chosen[slot], m)
            target, factor = columns[slot], factors[-1 if region == k else region]
            if region == k:
                for t in range(_ROWS_AT_ONCE):
                    target[t] = factor[t]
            elif place[member] < 0:
                soft = design.soft[-1 - place[member]]
                for t in range(_ROWS_AT_ONCE):
                    target[t] = factor[t] * soft[rows[t]]
            elif place[member] < m:
                byte, digit = divmod(place[member], packed.digits)
                codes, within = packed.codes[byte // TILE], uint64(byte % TILE)
                coded = by_code[slot]
                for code in range(packed.n_codes if start == 0 else 0):
                    coded[code] = design.units[member, kinds[digit, code]]
                for t in range(_ROWS_AT_ONCE):
                    target[t] = factor[t] * coded[codes[rows[t], within]]
        _add_products(columns, size, gram)
    symmetrise(gram)
    return gram


@inner()
def _coded_votes(
    design: LogOdds,
    packed: Packed | None,
    listed: Listed | None,
    kinds: np.ndarray,
    case: int,
    members: np.ndarray,
    coded: np.ndarray,
) -> int:
    """List a case's members and their coded votes u, and return how many there are."""
    count, units = uint64(0), design.units
    if listed is not None:
        for e in range(listed.starts[case], listed.starts[case + uint64(1)]):
            member, answer = listed.entries[e] >> uint64(1), listed.entries[e] & uint64(1)
            members[count] = member
            coded[count] = listed.coded[e] if listed.coded.size else units[member, answer]
            count += uint64(1)
    if packed is not None:
        for byte in range(packed.codes.shape[0] * TILE):
            code = packed.codes[byte // TILE, case, byte % TILE]
            left = packed.members.size - int(np.int64(count))
            for digit in range(min(packed.digits, left)):
                member = uint64(packed.members[count])
                members[count], coded[count] = member, units[member, kinds[digit, code]]
                count += uint64(1)
    for column in range(design.soft_members.size):
        members[count], coded[count] = design.soft_members[column], design.soft[column, case]
        count += uint64(1)
    return count


@compiled({"contract"})
def gram_by_row(
    design: LogOdds,
    packed: Packed | None,
    listed: Listed | None,
    gate: Gate | None,
    kinds: np.ndarray,
    cases: np.ndarray,
    weights: np.ndarray,
    chosen: np.ndarray,
) -> np.ndarray:
    """For rows with few non-zero entries: list each row's, and add up their products."""
    m, size = uint64(design.units.shape[0]), uint64(chosen.size)
    slot_of = slots_of(chosen, design.n_regions * design.units.shape[0] + 1)
    gram, members, coded = np.zeros((chosen.size, chosen.size)), np.empty(m, np.uint64), np.empty(m)
    slots, values = np.empty(chosen.size + 1, np.uint64), np.empty(chosen.size + 1)
    for t in range(cases.size):
        case, filled = uint64(cases[t]), uint64(0)
        n_votes = _coded_votes(design, packed, listed, kinds, case, members, coded)
        if gate is None:
            for e in range(n_votes):
                slots[filled], values[filled] = slot_of[members[e]], design.scale * coded[e]
                filled += uint64(slots[filled] < size)
        if gate is not None:
            lanes = uint64(LANES)
            for at in range(gate.starts[case] * lanes, gate.starts[case + uint64(1)] * lanes):
                base, factor = (gate.bands[at // lanes] * lanes + at % lanes) * m, gate.shares[at]
                for e in range(n_votes if factor else uint64(0)):
                    slots[filled] = slot_of[base + members[e]]
                    values[filled] = design.scale * factor * coded[e]
                    filled += uint64(slots[filled] < size)
        slots[filled], values[filled] = slot_of[-1], 1.0
        filled += uint64(slots[filled] < size)
        _add_pairs(slots, values, filled, weights[t], gram)
    symmetrise(gram)
    return gram


@inner({"contract"})
def _add_pairs(
    slots: np.ndarray, values: np.ndarray, count: int, weight: float, gram: np.ndarray
) -> None:
    """Add each product once. Two rows go together, which halves the loads and the branches."""
    one = uint64(1)
    for a in range(one, count, uint64(2)):
        upper, lower = gram[slots[a - one]], gram[slots[a]]
        first, second = weight * values[a - one], weight * values[a]
        for b in range(a):
            slot, value = slots[b], values[b]
            upper[slot] += first * value
            lower[slot] += second * value
        lower[slots[a]] += second * values[a]
    if count & one:
        row, last = gram[slots[count - one]], weight * values[count - one]
        for b in range(count):
            row[slots[b]] += last * values[b]
