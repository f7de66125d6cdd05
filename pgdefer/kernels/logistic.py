"""One fused pass over votes of two classes: scores, log-loss, gradient and the Hessian's diagonal.

A hard vote is never multiplied by its weight. Each stored code (a byte that packs several dense
votes, or one sparse vote) indexes a small table of partial scores. On the way back, each case adds
its residual and curvature to a tally under the same index, and the tallies are folded into sums
per member. The arithmetic is all float64.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from . import passes
from .compiler import VECTORISED, compiled
from .elementary import exp_below_zero, twice_atanh
from .machine import add_pair, inner, prefetch
from .passes import CURVATURE, GRADIENT, GRAM, LOSS, RESIDUAL, SCORE, WINDOW

TILE = 4
_BLOCK = 8 * WINDOW


class Arrays(NamedTuple):
    """The design matrix, implicitly. An array that does not apply is empty."""

    codes: np.ndarray  # (tiles, n, TILE) bytes of `digits` votes each, in base `radix`
    radix: int
    digits: int
    packed_members: np.ndarray  # the member of each digit, in order
    starts: np.ndarray  # (n + 1,) where each case's sparse votes begin
    entries: np.ndarray  # 2 * member + class
    fractions: np.ndarray  # if any sparse vote is soft, each one's u; their units are then 1
    by_length: np.ndarray  # each window's cases, from the fewest votes to the most
    soft: np.ndarray  # (soft members, n) coded votes u
    soft_members: np.ndarray
    units: np.ndarray  # (members, 3) u for a vote of 0, for a vote of 1, and 0 for no vote
    offset: np.ndarray
    n_cases: int
    table_size: int
    scale: float
    n_members: int
    n_regions: int
    visit_starts: np.ndarray  # (n + 1,); a visit is one non-zero membership of a case
    visit_cases: np.ndarray
    visit_regions: np.ndarray
    visit_shares: np.ndarray


@inner({"contract"})
def _logistic(
    scores: np.ndarray,
    signs: np.ndarray,
    weights: np.ndarray,
    losses: np.ndarray,
    residuals: np.ndarray,
    curvatures: np.ndarray,
) -> None:
    """Each case's log-loss and its weighted derivatives."""
    for i in range(signs.size):
        sign = np.float64(signs[i])
        margin = sign * scores[i]
        tail = exp_below_zero(-abs(margin))
        both = 1.0 / ((1.0 + tail) * (2.0 + tail))
        likelier = (2.0 + tail) * both
        # log(1 + tail) = 2 atanh(tail / (2 + tail))
        losses[i] = twice_atanh(tail * (1.0 + tail) * both) + max(-margin, 0.0)
        residuals[i] = -sign * weights[i] * likelier * (tail if margin > 0 else 1.0)
        curvatures[i] = weights[i] * tail * likelier * likelier


@inner(VECTORISED)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@inner(VECTORISED)
def _sum(a: np.ndarray) -> float:
    total = 0.0
    for i in range(a.size):
        total += a[i]
    return total


@inner()
def _fill_table(design: Arrays, x: np.ndarray, table: np.ndarray) -> None:
    """The partial score of every code, in every region."""
    m, radix, digits, members = design.n_members, design.radix, design.digits, design.packed_members
    units = design.units
    if design.starts.size:
        for region in range(design.n_regions):
            for member in range(m):
                j = uint64(region * m + member)
                table[j + j] = units[member, 0] * x[j]
                table[j + j + uint64(1)] = units[member, 1] * x[j]
        return
    n_bytes, n_codes = design.codes.shape[0] * TILE, radix**digits
    for region in range(design.n_regions):
        for byte in range(n_bytes):
            cell = table[(region * n_bytes + byte) * n_codes :]
            cell[0], filled = 0.0, 1
            for slot in range(byte * digits, (byte + 1) * digits):
                member = members[min(slot, members.size - 1)]
                weight = x[region * m + member] if slot < members.size else 0.0
                for digit in range(radix - 1, -1, -1):
                    part = weight * units[member, digit]
                    for code in range(uint64(filled)):
                        cell[uint64(digit * filled) + code] = cell[code] + part
                filled *= radix


@inner(VECTORISED)
def _fold_tally(design: Arrays, tally: np.ndarray, slope: np.ndarray, bend: np.ndarray) -> None:
    """Add the tallies to each weight's first and second derivative."""
    m, radix, digits, members = design.n_members, design.radix, design.digits, design.packed_members
    units = design.units
    if design.starts.size:
        for region in range(design.n_regions):
            for member in range(m):
                j, no, yes = region * m + member, units[member, 0], units[member, 1]
                slope[j] += no * tally[4 * j] + yes * tally[4 * j + 2]
                bend[j] += no * no * tally[4 * j + 1] + yes * yes * tally[4 * j + 3]
        return
    n_bytes, n_codes = design.codes.shape[0] * TILE, radix**digits
    for region in range(design.n_regions):
        for byte in range(n_bytes):
            cell = tally[2 * (region * n_bytes + byte) * n_codes :]
            left = n_codes
            for slot in range((byte + 1) * digits - 1, byte * digits - 1, -1):
                left //= radix
                for digit in range(radix):
                    first = second = 0.0
                    for code in range(uint64(left)):
                        place = uint64(2) * (uint64(digit * left) + code)
                        first += cell[place]
                        second += cell[place + uint64(1)]
                        if digit:
                            add_pair(cell, code, cell[place], cell[place + uint64(1)])
                    if slot < members.size:
                        u = units[members[slot], digit]
                        slope[region * m + members[slot]] += u * first
                        bend[region * m + members[slot]] += u * u * second


@inner()
def _gather(
    design: Arrays, x: np.ndarray, table: np.ndarray, first: Any, parts: np.ndarray
) -> None:
    """``parts[v]``: the weighted votes of visit ``first + v``, by its region's weights."""
    gated, count, first = design.n_regions > 1, uint64(parts.size), uint64(first)
    cases, regions = design.visit_cases, design.visit_regions
    stride = uint64(table.size // design.n_regions)
    starts, entries, fractions = design.starts, design.entries, design.fractions
    for v in range(count):
        parts[v] = 0.0
    if starts.size:
        by_length, last = design.by_length, uint64(starts.size - 1)
        for turn in range(count):
            v = turn if gated else turn - turn % uint64(WINDOW) + by_length[first + turn]
            case = uint64(cases[first + v]) if gated else first + v
            base = regions[first + v] * stride if gated else uint64(0)
            # The order of visits hides the stream from the processor, so announce the next window.
            ahead = (case if gated else first + turn) + uint64(WINDOW)
            prefetch(entries, starts[min(ahead, last)])
            total = 0.0
            if fractions.size:
                for e in range(starts[case], starts[case + uint64(1)]):
                    total += table[base + entries[e]] * fractions[e]
            else:
                for e in range(starts[case], starts[case + uint64(1)]):
                    total += table[base + entries[e]]
            parts[v] = total
    size = uint64(design.radix**design.digits)
    for tile in range(design.codes.shape[0]):
        codes, corner = design.codes[tile], uint64(tile * TILE) * size
        for v in range(count):
            case = uint64(cases[first + v]) if gated else first + v
            base = corner + regions[first + v] * stride if gated else corner
            total = parts[v]
            for byte in range(uint64(TILE)):
                total += table[base + byte * size + codes[case, byte]]
            parts[v] = total
    for column in range(design.soft_members.size):
        soft, member = design.soft[column], design.soft_members[column]
        if gated:
            for v in range(count):
                weight = x[regions[first + v] * design.n_members + member]
                parts[v] += weight * soft[cases[first + v]]
        else:
            weight = x[member]
            for v in range(count):
                parts[v] += weight * soft[first + v]


@inner(VECTORISED)
def _scatter(
    design: Arrays,
    first: Any,
    residuals: np.ndarray,
    curvatures: np.ndarray,
    tally: np.ndarray,
    slope: np.ndarray,
    bend: np.ndarray,
) -> None:
    """The transpose of `_gather`, for each visit's residual and curvature."""
    gated, count, first = design.n_regions > 1, uint64(residuals.size), uint64(first)
    cases, regions = design.visit_cases, design.visit_regions
    stride = uint64(tally.size // (2 * design.n_regions))
    starts, entries, fractions = design.starts, design.entries, design.fractions
    if starts.size:
        by_length = design.by_length
        for turn in range(count):
            v = turn if gated else turn - turn % uint64(WINDOW) + by_length[first + turn]
            case = uint64(cases[first + v]) if gated else first + v
            base = regions[first + v] * stride if gated else uint64(0)
            residual, curvature = residuals[v], curvatures[v]
            if fractions.size:
                for e in range(starts[case], starts[case + uint64(1)]):
                    u = fractions[e]
                    add_pair(tally, base + entries[e], residual * u, curvature * u * u)
            else:
                for e in range(starts[case], starts[case + uint64(1)]):
                    add_pair(tally, base + entries[e], residual, curvature)
    size = uint64(design.radix**design.digits)
    for tile in range(design.codes.shape[0]):
        codes, corner = design.codes[tile], uint64(tile * TILE) * size
        for v in range(count):
            case = uint64(cases[first + v]) if gated else first + v
            base = corner + regions[first + v] * stride if gated else corner
            residual, curvature = residuals[v], curvatures[v]
            for byte in range(uint64(TILE)):
                add_pair(tally, base + byte * size + codes[case, byte], residual, curvature)
    for column in range(design.soft_members.size):
        soft, member = design.soft[column], design.soft_members[column]
        if gated:
            for v in range(count):
                u, j = soft[cases[first + v]], regions[first + v] * design.n_members + member
                slope[j] += residuals[v] * u
                bend[j] += curvatures[v] * u * u
        else:
            residual = curvature = 0.0
            for v in range(count):
                residual += residuals[v] * soft[first + v]
                curvature += curvatures[v] * soft[first + v] * soft[first + v]
            slope[member] += residual
            bend[member] += curvature


@compiled()
def sweep(
    design: Arrays,
    signs: np.ndarray,
    weights: np.ndarray,
    x: np.ndarray,
    fixed_intercept: float,
    mode: int,
    stride: int,
    sums: np.ndarray,
    per_case: np.ndarray,
    per_visit: np.ndarray,
    counters: np.ndarray,
    bell: np.ndarray,
    leads: bool,
) -> bool:
    """One thread's part of a pass, as `passes` describes. ``signs`` are the labels as -1 and 1."""
    n, n_chunks, gated = design.n_cases, sums.shape[0], design.n_regions > 1
    visit_starts, visit_cases, shares = design.visit_starts, design.visit_cases, design.visit_shares
    table, tally = np.empty(design.table_size), np.empty(2 * design.table_size * (mode >= GRADIENT))
    if passes.begin(counters, bell, leads, n_chunks):
        _fill_table(design, x, table)
    intercept = x[-1] if x.size > design.n_regions * design.n_members else fixed_intercept
    block = _BLOCK if stride == 1 else WINDOW
    case_values, visit_values = np.empty((4, min(_BLOCK, n))), np.empty((2, min(_BLOCK, n)))
    scores, losses = case_values[SCORE], case_values[LOSS]
    residuals, curvatures = case_values[RESIDUAL], case_values[CURVATURE]

    for _ in range(n_chunks):
        chunk, beginning, end = passes.claim(counters, n_chunks, n)
        if chunk >= n_chunks:
            break
        slope, bend = sums[chunk, 0], sums[chunk, 1]
        for j in range(tally.size):
            tally[j] = 0.0
        for start in range(beginning, end, block * stride):
            stop = min(start + block, end)
            count = stop - start
            first = visit_starts[start] if gated else start
            visits = (visit_starts[stop] if gated else stop) - first
            if visits > visit_values.shape[1]:
                visit_values = np.empty((2, visits))
            parts, visit_bends = visit_values[0, :visits], visit_values[1, :visits]
            _gather(design, x, table, first, parts)
            block_cases, block_shares = visit_cases[first:], shares[first:]
            if gated:
                ends, visit = visit_starts[start + 1 :], uint64(0)
                for i in range(count):
                    total = 0.0
                    while visit < uint64(ends[i] - first):
                        total += block_shares[visit] * parts[visit]
                        visit += uint64(1)
                    scores[i] = design.scale * total + intercept
            else:
                for i in range(count):
                    scores[i] = design.scale * parts[i] + intercept
            block_weights, block_offset = weights[start:stop], design.offset[start:stop]
            if mode == GRAM:
                for i in range(count):
                    residuals[i], curvatures[i] = 0.25 * block_weights[i] * scores[i], 0.0
            else:
                for i in range(block_offset.size):
                    scores[i] += block_offset[i]
                if mode != SCORE:
                    block_signs = signs[start:stop]
                    _logistic(scores, block_signs, block_weights, losses, residuals, curvatures)
                    slope[-1] += _dot(block_weights, losses)
            for row in range(per_case.shape[0]):
                source = case_values[mode if mode < GRADIENT else RESIDUAL + row]
                target = per_case[row, start:stop]
                for i in range(count):
                    target[i] = source[i]
            if mode < GRADIENT:
                continue
            slope[-2] += _sum(residuals[:count])
            bend[-2] += _sum(curvatures[:count])
            if gated:
                for v in range(visits):
                    case, share = uint64(block_cases[v] - start), block_shares[v]
                    if per_visit.size:
                        per_visit[first + v] = design.scale * parts[v] * residuals[case]
                    parts[v], visit_bends[v] = residuals[case] * share, curvatures[case] * share**2
            else:
                parts, visit_bends = residuals[:count], curvatures[:count]
            _scatter(design, first, parts, visit_bends, tally, slope, bend)
        if mode >= GRADIENT:
            _fold_tally(design, tally, slope, bend)
        passes.deliver(counters)
    return passes.wait(counters, bell, leads, n_chunks)
