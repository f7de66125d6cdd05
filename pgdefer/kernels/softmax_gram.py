"""The Hessian of the many-class log-loss, over chosen cases and parameters.

Its entry for two parameters is the covariance of their vectors under each case's probabilities.
An intercept's vector is a point, like a vote's under the identity table.
"""

import numpy as np
from numba import uint64

from .compiler import VECTORISED, compiled
from .machine import inner
from .softmax import BLOCK, Arrays, Block, first_vector, new_block, normalise, score


@inner()
def _list_chosen(
    design: Arrays,
    block: Block,
    t: int,
    slot_of: np.ndarray,
    listed: np.ndarray,
    factors: np.ndarray,
) -> int:
    """Case t's chosen parameters: in ``listed`` each one's slot, row and whether it is a point."""
    case, count, spare = np.int64(block.cases[t]), uint64(0), uint64(factors.size - 1)
    gated, middle = design.n_regions > 1, first_vector(design, block, t)
    first, end = (design.visit_starts[case], design.visit_starts[case + 1]) if gated else (0, 1)
    for v in range(first, end):
        base = uint64(design.visit_regions[v] * design.n_members if gated else 0)
        factor = design.scale * (design.visit_shares[v] if gated else 1.0)
        for e in range(block.ends[t], block.ends[t + 1]):
            listed[0, count], listed[1, count] = slot_of[base + block.members[e]], block.rows[e]
            listed[2, count], factors[count] = e < middle, factor
            count += uint64(listed[0, count] < spare)
    for c in range(1, design.n_classes):
        listed[0, count], listed[1, count] = slot_of[block.weights.size + c - 1], c
        listed[2, count], factors[count] = 1, 1.0
        count += uint64(listed[0, count] < spare)
    return count


@inner(VECTORISED)
def _add_case(
    design: Arrays,
    shares: np.ndarray,
    weight: float,
    listed: np.ndarray,
    factors: np.ndarray,
    count: int,
    work: np.ndarray,
    gram: np.ndarray,
) -> None:
    """Add each pair's covariance once, in the row of the later one."""
    n_classes, vectors = uint64(design.n_classes), design.vectors
    slots, rows, is_point = listed[0], listed[1], listed[2]
    means, line = work[-1], work[-2]
    # work[c, a] = weight * p_c * factor_a * (u_ac - mean_a)
    for a in range(count):
        if is_point[a]:
            means[a] = factors[a] * shares[rows[a]]
        else:
            mean = 0.0
            for c in range(n_classes):
                mean += shares[c] * vectors[rows[a] + c]
            means[a] = factors[a] * mean
    for c in range(n_classes):
        share, target = -weight * shares[c], work[c]
        for a in range(count):
            target[a] = share * means[a]
    for a in range(count):
        if is_point[a]:
            work[rows[a], a] += weight * means[a]
        else:
            for c in range(n_classes):
                work[c, a] += weight * factors[a] * shares[c] * vectors[rows[a] + c]

    in_order = True
    for a in range(count):
        end, target, factor = a + uint64(1), gram[slots[a]], factors[a]
        in_order &= slots[a] == a
        if is_point[a]:
            source = work[rows[a]]
        else:
            source = line
            for b in range(end):
                line[b] = 0.0
            for c in range(n_classes):
                u, part = vectors[rows[a] + c], work[c]
                for b in range(end):
                    line[b] += u * part[b]
        if in_order:
            for b in range(end):
                target[b] += factor * source[b]
        else:
            for b in range(end):
                target[slots[b]] += factor * source[b]


@compiled()
def gram(
    design: Arrays, x: np.ndarray, cases: np.ndarray, weights: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """The weighted sum of the cases' Hessians at x, or at equal probabilities if x is empty."""
    size, n_weights = chosen.size, design.n_regions * design.n_members
    block = new_block(design, x if x.size else np.zeros(n_weights))
    slot_of = np.empty(n_weights + design.n_classes - 1, np.uint64)
    for j in range(slot_of.size):
        slot_of[j] = size
    for slot in range(size):
        slot_of[chosen[slot]] = slot
    listed, factors = np.empty((3, size + 1), np.uint64), np.empty(size + 1)
    sums, work = np.zeros((size, size)), np.empty((design.n_classes + 2, size))
    for start in range(0, cases.size, BLOCK):
        count = min(BLOCK, cases.size - start)
        for t in range(count):
            block.cases[t] = cases[start + t]
        score(design, block, count, design.offset.size > 0 and x.size > 0, True)
        normalise(block, count)
        for t in range(count):
            shares = block.scores[t * block.intercepts.size :]
            filled = _list_chosen(design, block, t, slot_of, listed, factors)
            _add_case(design, shares, weights[start + t], listed, factors, filled, work, sums)
    for a in range(size):
        for b in range(a):
            sums[a, b] = sums[b, a] = sums[a, b] + sums[b, a]
    return sums
