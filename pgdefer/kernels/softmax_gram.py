"""The Hessian of the many-class log-loss, over chosen cases and parameters.

Its entry for two parameters is the covariance of their vectors under each case's probabilities.
An intercept's vector is a point, so a parameter's entries with all the intercepts form one vector.
"""

import numpy as np

from . import vectors
from .compiler import compiled
from .listed import Listed
from .machine import LANES, inner, load, minus, plus, spread, store, times, total, uint64
from .passes import clear, slots_of, symmetrise
from .regions import Gate, lanes_of, lay_out
from .softmax import N_PER_CASE, Sizes, add_intercepts, normalise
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
def _dot(vector: np.ndarray, table: np.ndarray, row: int) -> float:
    sums, c = times(load(vector, 0), load(table, row)), uint64(LANES)
    while c < uint64(vector.size):
        sums = plus(sums, times(load(vector, c), load(table, row + c)))
        c += uint64(LANES)
    return total(sums)


@inner({"contract"})
def _add_scaled(target: np.ndarray, factor: float, source: np.ndarray, end: int) -> None:
    c = uint64(0)
    while c < end:
        store(target, c, plus(load(target, c), times(spread(factor), load(source, c))))
        c += uint64(LANES)


@inner({"contract"})
def _add_points(
    shares: np.ndarray,
    weight: float,
    picked: np.ndarray,
    values: np.ndarray,
    n_points: int,
    by_class: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Add each pair's covariance once, in the row of the later one. The points come first.

    ``by_class`` gets the covariances with the intercepts: a row per slot, then one per class.
    """
    slots, rows, factors, means = picked[_SLOT], picked[_ROW], values[_FACTOR], values[_MEAN]
    width, n_slots, one = uint64(shares.size), uint64(gram.shape[0]), uint64(1)
    for c in range(one, uint64(by_class.shape[0]) - n_slots):
        _add_scaled(by_class[n_slots + c], -weight * shares[c], shares, c + one)
    _add_scaled(by_class[n_slots], weight, shares, width)  # the diagonal's other term
    for a in range(n_points):
        means[a] = factors[a] * shares[rows[a]]
        target, own, answer = gram[slots[a]], weight * means[a], rows[a]
        _add_scaled(by_class[slots[a]], -own, shares, width)
        by_class[slots[a], answer] += own
        for b in range(a + one):
            target[slots[b]] += own * (factors[b] * np.float64(rows[b] == answer) - means[b])


@inner({"contract"})
def _add_vectors(
    table: np.ndarray,
    shares: np.ndarray,
    weight: float,
    picked: np.ndarray,
    factors: np.ndarray,
    n_points: int,
    count: int,
    centred: np.ndarray,
    by_class: np.ndarray,
    gram: np.ndarray,
) -> None:
    """The same for the rest."""
    slots, rows, width, lanes = picked[_SLOT], picked[_ROW], uint64(shares.size), uint64(LANES)
    for a in range(n_points, count):
        own, target, factor = table[rows[a] :], gram[slots[a]], spread(weight * factors[a])
        mean = spread(_dot(shares, table, rows[a]))
        for c in range(uint64(0), width, lanes):
            store(centred, c, times(times(factor, load(shares, c)), minus(load(own, c), mean)))
        _add_scaled(by_class[slots[a]], 1.0, centred, width)
        for b in range(n_points, a + uint64(1)):
            target[slots[b]] += factors[b] * _dot(centred, table, rows[b])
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
    weights = np.empty((k + -k % lanes_of(gate)) * m)
    lists = vectors.new_lists(others, listed, n_classes)
    lay_out(gate, x, k, m, sizes.scale, weights)
    slot_of, scores = slots_of(chosen, k * m + n_classes - 1), np.empty(n_classes * PITCH)
    picked, values = np.empty((2, size + 1), np.uint64), np.empty((2, size + 1))
    sums, per_case = np.zeros((size, size)), np.zeros((N_PER_CASE, BLOCK))
    centred = np.empty(lists.by_case.shape[1])
    by_class = np.zeros((size + n_classes, centred.size))
    for start in range(0, cases.size, BLOCK):
        block = cases[start : start + BLOCK]
        clear(scores)
        add_intercepts(sizes, x, block.size, scores)
        vectors.enlist(sizes, listed, others, gate, weights, block, True, lists)
        vectors.gather(n_classes, others, lists, block, with_offset, scores)
        normalise(n_classes, block.size, scores, per_case)
        vectors.transpose(n_classes, block.size, scores, lists)
        for t in range(block.size):
            case, factors, shares = block[t], values[_FACTOR], lists.by_case[t]
            points = _pick(sizes, gate, lists, case, 2 * t, slot_of, picked, factors, uint64(0))
            count = _pick(sizes, gate, lists, case, 2 * t + 1, slot_of, picked, factors, points)
            _add_points(shares, q[start + t], picked, values, points, by_class, sums)
            _add_vectors(
                others.table, shares, q[start + t], picked, factors, points, count, centred,
                by_class, sums,
            )  # fmt: skip
    for c in range(1, n_classes):
        own = np.int64(slot_of[k * m + c - 1])
        if own < size:
            sums[own, own] = by_class[size, c]
            for slot in range(size):
                other = chosen[slot] - k * m + 1
                if other <= c:
                    sums[own, slot] += by_class[slot, c] if other < 1 else by_class[size + c, other]
    symmetrise(sums)
    return sums
