"""The Hessian of the many-class log-loss, over chosen cases and parameters.

Its entry for two parameters is the covariance of their vectors under each case's probabilities.
An intercept's vector is a point, like a vote's under the identity table.
"""

import numpy as np
from numba import uint64

from . import vectors
from .compiler import compiled
from .listed import Listed
from .machine import LANES, inner, load, minus, plus, spread, store, times, total
from .passes import slots_of, symmetrise
from .regions import Gate, lanes_of, lay_out
from .softmax import Sizes, normalise, start_scores
from .vectors import BLOCK, PITCH, Lists, Vectors

_SLOT, _ROW = range(2)
_FACTOR, _MEAN = range(2)


@inner()
def _pick(
    sizes: Sizes,
    gate: Gate | None,
    lists: Lists,
    case: int,
    run: int,
    slot_of: np.ndarray,
    picked: np.ndarray,
    factors: np.ndarray,
    count: int,
) -> int:
    """Append the chosen parameters of one run of the lists, and return the new count."""
    spare, lanes = uint64(factors.size - 1), uint64(lanes_of(gate))
    first, end = uint64(0), uint64(1)
    if gate is not None:
        first, end = gate.starts[case] * lanes, gate.starts[case + uint64(1)] * lanes
    for at in range(first, end):
        base, factor = uint64(0), sizes.scale
        if gate is not None:
            base = (gate.bands[at // lanes] * lanes + at % lanes) * uint64(sizes.n_members)
            factor *= gate.shares[at]
        if factor:
            for e in range(lists.bounds[run], lists.bounds[run + 1]):
                slot = picked[_SLOT, count] = slot_of[base + lists.members[e]]
                picked[_ROW, count], factors[count] = lists.rows[e], factor
                count += uint64(slot < spare)
    return count


@inner({"contract"})
def _add_case(
    table: np.ndarray,
    shares: np.ndarray,
    weight: float,
    picked: np.ndarray,
    values: np.ndarray,
    n_points: int,
    count: int,
    centred: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Add each pair's covariance once, in the row of the later one. The points come first."""
    slots, rows, factors, means = picked[_SLOT], picked[_ROW], values[_FACTOR], values[_MEAN]
    width, lanes, one = uint64(shares.size), uint64(LANES), uint64(1)
    for a in range(n_points):
        means[a] = factors[a] * shares[rows[a]]
        target, own, answer = gram[slots[a]], weight * means[a], rows[a]
        for b in range(a + one):
            target[slots[b]] += own * (factors[b] * np.float64(rows[b] == answer) - means[b])
    for a in range(n_points, count):
        # centred_c = weight * factor * p_c (u_c - mean u)
        sums = spread(0.0)
        for c in range(uint64(0), width, lanes):
            sums = plus(sums, times(load(shares, c), load(table, rows[a] + c)))
        mean, factor, target = spread(total(sums)), spread(weight * factors[a]), gram[slots[a]]
        for c in range(uint64(0), width, lanes):
            away = minus(load(table, rows[a] + c), mean)
            store(centred, c, times(times(factor, load(shares, c)), away))
        leading = load(centred, 0)
        for b in range(n_points, a + one):
            sums, c = times(leading, load(table, rows[b])), lanes
            while c < width:
                sums, c = plus(sums, times(load(centred, c), load(table, rows[b] + c))), c + lanes
            target[slots[b]] += factors[b] * total(sums)
        for b in range(n_points):
            target[slots[b]] += factors[b] * centred[rows[b]]


@compiled()
def gram(
    sizes: Sizes,
    listed: Listed,
    others: Vectors,
    gate: Gate | None,
    x: np.ndarray,
    with_offset: bool,
    cases: np.ndarray,
    q: np.ndarray,
    chosen: np.ndarray,
) -> np.ndarray:
    """The sum of these cases' Hessians at x, with weights q."""
    n_classes, k, m, size = sizes.n_classes, sizes.n_regions, sizes.n_members, chosen.size
    weights, lists = (
        np.empty((k + -k % lanes_of(gate)) * m),
        vectors.new_lists(others, listed, n_classes),
    )
    lay_out(gate, x, k, m, sizes.scale, weights)
    slot_of, scores = slots_of(chosen, k * m + n_classes - 1), np.empty(n_classes * PITCH)
    picked, values = np.empty((2, size + 1), np.uint64), np.empty((2, size + 1))
    sums, per_case, centred = (
        np.zeros((size, size)),
        np.zeros((5, BLOCK)),
        np.empty(n_classes + LANES),
    )
    n_intercepts = uint64(0)
    for c in range(1, n_classes):
        slot = picked[_SLOT, n_intercepts] = slot_of[k * m + c - 1]
        picked[_ROW, n_intercepts], values[_FACTOR, n_intercepts] = c, 1.0
        n_intercepts += uint64(slot < uint64(size))
    for start in range(0, cases.size, BLOCK):
        block = cases[start : start + BLOCK]
        start_scores(sizes, x, block.size, scores)
        vectors.enlist(sizes, listed, others, gate, weights, block, True, lists)
        vectors.gather(n_classes, others, lists, block, with_offset, scores)
        normalise(n_classes, block.size, scores, per_case)
        vectors.transpose(n_classes, block.size, scores, lists)
        for t in range(block.size):
            case, factors, shares = block[t], values[_FACTOR], lists.by_case[t]
            points = _pick(sizes, gate, lists, case, 2 * t, slot_of, picked, factors, n_intercepts)
            count = _pick(sizes, gate, lists, case, 2 * t + 1, slot_of, picked, factors, points)
            _add_case(
                others.table, shares, q[start + t], picked, values, points, count, centred, sums
            )
    symmetrise(sums)
    return sums
