"""One fused pass over votes of two classes: scores, log-loss, gradient and the Hessian's diagonal.

The votes are either packed or listed, and the other is None, so only one kind is compiled.
The arithmetic is all float64.
"""

from typing import NamedTuple

import numpy as np

from . import listed as by_entry
from . import packed as by_code
from . import passes
from .compiler import VECTORISED, compiled
from .elementary import exp_below_zero, twice_atanh
from .listed import Listed
from .machine import (
    LANES,
    add_lanes,
    add_pair,
    inner,
    load,
    plus,
    spread,
    store,
    times,
    total,
    uint64,
)
from .packed import Packed
from .passes import CURVATURE, GRADIENT, GRAM, LOSS, RESIDUAL, SCORE, WINDOW
from .regions import Gate, lanes_of, lay_out, read_out

_BLOCK = 4 * WINDOW


class LogOdds(NamedTuple):
    """The design, besides its hard votes and its gate."""

    soft: np.ndarray  # (soft members, n) coded votes u
    soft_members: np.ndarray
    units: np.ndarray  # (members, 3) u for a vote of 0, for a vote of 1, and 0 for no vote
    offset: np.ndarray  # or empty
    n: int
    n_regions: int
    table_size: int
    scale: float


@inner({"contract"})
def _logistic(signs: np.ndarray, weights: np.ndarray, values: np.ndarray, with_loss: bool) -> None:
    """From each case's score, its log-loss and its weighted derivatives.

    Short loops keep more cases in flight than one long one would.
    """
    scores, losses = values[SCORE], values[LOSS]
    residuals, curvatures = values[RESIDUAL], values[CURVATURE]
    for i in range(signs.size):
        losses[i] = exp_below_zero(-abs(scores[i]))
    for i in range(signs.size):
        sign, tail = np.float64(signs[i]), losses[i]
        both = 1.0 / ((1.0 + tail) * (2.0 + tail))
        likelier = (2.0 + tail) * both
        losses[i] = tail * (1.0 + tail) * both  # log(1 + tail) = 2 atanh(tail / (2 + tail))
        residuals[i] = -sign * weights[i] * likelier * (tail if sign * scores[i] > 0 else 1.0)
        curvatures[i] = weights[i] * tail * likelier * likelier
    for i in range(signs.size * with_loss):
        wrong = -np.float64(signs[i]) * scores[i]
        losses[i] = twice_atanh(losses[i]) + (wrong if wrong > 0 else 0.0)


@inner(VECTORISED)
def _add_totals(weights: np.ndarray, values: np.ndarray, sums: np.ndarray) -> None:
    """The loss, and the intercept's derivatives."""
    loss = slope = bend = 0.0
    for i in range(uint64(weights.size)):
        loss += weights[i] * values[LOSS, i]
        slope, bend = slope + values[RESIDUAL, i], bend + values[CURVATURE, i]
    sums[0, -1] += loss
    sums[0, -2] += slope
    sums[1, -2] += bend


@inner(VECTORISED)
def _gather_soft(cases: LogOdds, weights: np.ndarray, start: int, scores: np.ndarray) -> None:
    for column in range(cases.soft_members.size):
        soft, weight = cases.soft[column, start:], weights[cases.soft_members[column]]
        for i in range(scores.size):
            scores[i] += weight * soft[i]


@inner(VECTORISED)
def _scatter_soft(
    cases: LogOdds, start: int, residuals: np.ndarray, curvatures: np.ndarray, own: np.ndarray
) -> None:
    for column in range(cases.soft_members.size):
        soft, slope, bend = cases.soft[column, start:], 0.0, 0.0
        for i in range(residuals.size):
            slope, bend = slope + residuals[i] * soft[i], bend + curvatures[i] * soft[i] * soft[i]
        add_pair(own, cases.soft_members[column], slope, bend)


@inner({"contract"})
def _blend(
    cases: LogOdds,
    gate: Gate,
    weights: np.ndarray,
    start: int,
    parts: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add the soft votes to the visits' partial scores, and those by their shares to the scores."""
    first, lanes, m = gate.starts[start], uint64(LANES), uint64(cases.units.shape[0])
    for v in range(uint64(parts.size // LANES)):
        case, part = gate.cases[first + v], load(parts, v * lanes)
        for column in range(uint64(cases.soft_members.size)):
            member = gate.bands[first + v] * m + uint64(cases.soft_members[column])
            part = plus(
                part, times(load(weights, member * lanes), spread(cases.soft[column, case]))
            )
        store(parts, v * lanes, part)
        scores[case - uint64(start)] += total(times(part, load(gate.shares, (first + v) * lanes)))


@inner({"contract"})
def _unblend(
    cases: LogOdds,
    gate: Gate,
    start: int,
    values: np.ndarray,
    parts: np.ndarray,
    bends: np.ndarray,
    own: np.ndarray,
    per_visit: np.ndarray,
) -> None:
    """The transpose of `_blend`. The partial scores give way to the visits' first derivatives."""
    first, lanes, m = gate.starts[start], uint64(LANES), uint64(cases.units.shape[0])
    for v in range(uint64(parts.size // LANES)):
        case, shares = gate.cases[first + v], load(gate.shares, (first + v) * lanes)
        residual = spread(values[RESIDUAL, case - uint64(start)])
        if per_visit.size:
            store(per_visit, (first + v) * lanes, times(residual, load(parts, v * lanes)))
        slope = times(residual, shares)
        bend = times(spread(values[CURVATURE, case - uint64(start)]), times(shares, shares))
        store(parts, v * lanes, slope)
        store(bends, v * lanes, bend)
        for column in range(uint64(cases.soft_members.size)):
            member = gate.bands[first + v] * m + uint64(cases.soft_members[column])
            u = spread(cases.soft[column, case])
            add_lanes(own, member, times(slope, u), times(bend, times(u, u)))


@compiled()
def sweep(
    cases: LogOdds,
    packed: Packed | None,
    listed: Listed | None,
    gate: Gate | None,
    signs: np.ndarray,
    q: np.ndarray,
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
    n_chunks, k, m, units = sums.shape[0], cases.n_regions, cases.units.shape[0], cases.units
    if not passes.begin(counters, bell, leads, n_chunks):
        return passes.wait(counters, bell, leads, n_chunks)
    weights, table = np.empty((k + -k % lanes_of(gate)) * m), np.empty(cases.table_size)
    pairs = 2 * (mode >= GRADIENT)
    own, tally = np.empty(pairs * weights.size), np.empty(pairs * (table.size + LANES))
    lay_out(gate, x, k, m, cases.scale, weights)
    if packed is not None:
        by_code.fill(packed, gate, weights, units, table)
    if listed is not None:
        by_entry.fill(gate, weights, units, table)
    intercept = x[-1] if x.size > k * m else fixed_intercept
    block, values, room = (
        _BLOCK if stride == 1 else WINDOW,
        np.empty((4, _BLOCK + 8)),
        np.empty((2, 0)),
    )

    for _ in range(n_chunks):
        chunk, beginning, end = passes.claim(counters, n_chunks, cases.n)
        if chunk >= n_chunks:
            break
        if mode >= GRADIENT:
            passes.clear(own)
            passes.clear(tally)
        for start in range(beginning, end, block * stride):
            stop = min(start + block, end)
            scores, offset = values[SCORE, : stop - start], cases.offset[start:stop]
            for i in range(scores.size):
                scores[i] = intercept
            for i in range(offset.size * (mode != GRAM)):
                scores[i] += offset[i]
            if gate is None:
                if packed is not None:
                    by_code.gather(packed, table, start, scores)
                if listed is not None:
                    by_entry.gather(listed, table, start, scores)
                _gather_soft(cases, weights, start, scores)
            if gate is not None:
                first = np.int64(gate.starts[start])
                size = (np.int64(gate.starts[stop]) - first) * LANES
                if size > room.shape[1]:
                    room = np.empty((2, size))
                parts, bends = room[0, :size], room[1, :size]
                passes.clear(parts)
                if packed is not None:
                    by_code.gather_visits(packed, gate, table, first, parts)
                if listed is not None:
                    by_entry.gather_visits(listed, gate, table, m, start, stop, parts)
                _blend(cases, gate, weights, start, parts, scores)

            residuals, curvatures = (
                values[RESIDUAL, : scores.size],
                values[CURVATURE, : scores.size],
            )
            block_q = q[start:stop]
            if mode == GRAM:
                for i in range(scores.size):
                    values[LOSS, i], residuals[i], curvatures[i] = 0, block_q[i] * scores[i] / 4, 0
            elif mode != SCORE:
                _logistic(signs[start:stop], block_q, values, mode != CURVATURE)
            for row in range(per_case.shape[0]):
                source = values[mode if mode < GRADIENT else RESIDUAL + row]
                target = per_case[row, start:stop]
                for i in range(scores.size):
                    target[i] = source[i]
            if mode < GRADIENT:
                continue

            _add_totals(block_q, values, sums[chunk])
            if gate is None:
                if packed is not None:
                    by_code.scatter(packed, start, residuals, curvatures, tally)
                if listed is not None:
                    by_entry.scatter(listed, start, residuals, curvatures, tally)
                _scatter_soft(cases, start, residuals, curvatures, own)
            if gate is not None:
                _unblend(cases, gate, start, values, parts, bends, own, per_visit)
                if packed is not None:
                    by_code.scatter_visits(packed, gate, first, parts, bends, tally)
                if listed is not None:
                    by_entry.scatter_visits(listed, gate, m, start, stop, parts, bends, tally)
        if mode >= GRADIENT:
            if packed is not None:
                if gate is None and packed.radix == 2:
                    slope, bend = sums[chunk, 0, -2], sums[chunk, 1, -2]
                    by_code.fold_bits(packed, tally, units, slope, bend, own)
                else:
                    by_code.fold(packed, gate, tally, units, own)
            if listed is not None:
                by_entry.fold(gate, tally, units, own)
            read_out(gate, own, k, m, sums[chunk])
        passes.deliver(counters)
    return passes.wait(counters, bell, leads, n_chunks)
