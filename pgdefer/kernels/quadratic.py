"""The tuned solver's step: minimise a quadratic model of the objective over the feasible set.

The model's matrix is ``diag(diagonal) + R H R + sum_t factor_t v_t v_t'``, where H is a Hessian on
the leading coordinates, the diagonal R rescales it, and the vectors v_t come from BFGS updates. It
is only ever multiplied by vectors, which are padded with zeros to whole registers.

The set is the box, and perhaps a `budget`. Without one, none of the code for it is compiled.
"""

from typing import NamedTuple

import numpy as np

from .budget import Budget, Ties, level, reprice, restore, tie
from .compiler import VECTORISED, compiled
from .machine import WIDE, inner, plus, store, times, total, uint64
from .machine import load_wide as load
from .machine import spread_wide as spread


class _Matrix(NamedTuple):
    diagonal: np.ndarray
    hessian: np.ndarray  # padded
    spans: np.ndarray  # of its rows, and then of the vectors: see `_add_rows`
    roots: np.ndarray
    vectors: np.ndarray
    factors: np.ndarray
    rows: np.ndarray  # scratch
    amounts: np.ndarray  # more scratch


@inner({"contract"})
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    even = odd = spread(0.0)
    for j in range(0, a.size, WIDE):  # two sums take turns, so that neither waits
        even, odd = odd, plus(even, times(load(a, j), load(b, j)))
    return total(plus(even, odd))


@inner({"contract"})
def _add_rows(
    table: np.ndarray,
    spans: np.ndarray,
    rows: np.ndarray,
    amounts: np.ndarray,
    count: int,
    target: np.ndarray,
) -> None:
    """Add multiples of the table's rows, four at a time.

    Experts who vote in teams make the Hessian block diagonal, but for the intercepts. So a row is
    read only in the registers from ``spans[row, 0]`` to ``spans[row, 1]``, and in its last.
    """
    width, wide = uint64(target.size), uint64(WIDE)
    for t in range(count, count + -count % 4):
        rows[t], amounts[t] = rows[count - 1], 0.0
    for t in range(0, count, 4):
        a, b, c, d = rows[t], rows[t + 1], rows[t + 2], rows[t + 3]
        first = min(min(spans[a, 0], spans[b, 0]), min(spans[c, 0], spans[d, 0]))
        end = max(max(spans[a, 1], spans[b, 1]), max(spans[c, 1], spans[d, 1]))
        a, b, c, d = a * width, b * width, c * width, d * width
        wa, wb = spread(amounts[t]), spread(amounts[t + 1])
        wc, wd = spread(amounts[t + 2]), spread(amounts[t + 3])
        for run in range(first, end + uint64(1)):
            j = run * wide if run < end else width - wide
            part = plus(load(target, j), times(wa, load(table, a + j)))
            part = plus(part, times(wb, load(table, b + j)))
            part = plus(part, times(wc, load(table, c + j)))
            store(target, j, plus(part, times(wd, load(table, d + j))))


@inner({"contract"})
def _multiply(matrix: _Matrix, rank: int, v: np.ndarray, product: np.ndarray) -> None:
    hessian, roots, rows, amounts = matrix.hessian, matrix.roots, matrix.rows, matrix.amounts
    size, count = hessian.shape[0], 0
    # By symmetry a row serves as a column, and those that meet a zero are skipped.
    for i in range(size):
        rows[count], product[i] = i, 0.0
        amounts[count] = amount = roots[i] * v[i]
        count += amount != 0
    _add_rows(hessian, matrix.spans, rows, amounts, count, product[:size])
    for j in range(0, v.size, WIDE):
        part = times(load(matrix.diagonal, j), load(v, j))
        store(product, j, plus(part, times(load(roots, j), load(product, j))) if j < size else part)
    for t in range(rank):
        rows[t], amounts[t] = t, matrix.factors[t] * _dot(v, matrix.vectors[t])
    _add_rows(matrix.vectors, matrix.spans[size:], rows, amounts, rank * (v.size > 0), product)


@inner()
def _is_zero(row: np.ndarray, run: int) -> bool:
    values = load(row, run * WIDE)
    return total(times(values, values)) == 0


@inner()
def _find_spans(hessian: np.ndarray, size: int, spans: np.ndarray) -> None:
    for i in range(len(hessian)):
        first, end, row = 0, len(hessian) // WIDE - 1, hessian[i]
        while first < end and _is_zero(row, first):
            first += 1
        while first < end and _is_zero(row, end - 1):
            end -= 1
        spans[i, 0], spans[i, 1] = first, end
    for i in range(len(hessian), len(spans)):
        spans[i, 0], spans[i, 1] = 0, size // WIDE - 1


@inner(VECTORISED)
def _add_secants(
    matrix: _Matrix,
    rank: int,
    history: np.ndarray,
    n_points: int,
    live: np.ndarray,
    now: np.ndarray,
    s: np.ndarray,
) -> int:
    """Make the BFGS updates, and return the new rank. ``now`` is the diagonal; ``s`` is scratch."""
    for t in range(max(n_points - len(history), 0), n_points):
        secant = history[t % len(history)]
        pushed, change = matrix.vectors[rank], matrix.vectors[rank + 1]
        # Curvature drifts as the weights grow, so bring the old secant to today's level.
        today = past = 0.0
        for i in range(live.size):
            s[i], change[i] = secant[0, live[i]], secant[1, live[i]]
            today, past = today + now[i] * s[i] * s[i], past + secant[2, live[i]] * s[i] * s[i]
        _multiply(matrix, rank, s, pushed)
        predicted, observed = _dot(s, pushed), _dot(s, change)
        drift = today / past if past > 0 else 1.0
        if predicted > 1e-280 and drift * observed > 1e-10 * predicted:
            matrix.factors[rank], matrix.factors[rank + 1] = -1.0 / predicted, drift / observed
            rank += 2
    return rank


@inner(VECTORISED)
def _minimise(
    matrix: _Matrix,
    rank: int,
    inverse: np.ndarray,
    slope: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    ties: Ties | None,
    accuracy: float,
    products: int,
    work: np.ndarray,
    step: np.ndarray,
) -> None:
    """Conjugate gradients on a face of the box, then a projected search, and again.

    Bounds are released only at a face's minimiser, which rules out zigzagging. ``work`` and
    ``step`` start as zeros, and ``slope`` as the gradient.
    """
    size, free, move, residual = slope.size, work[0], work[1], work[2]
    direction, product, trial, weighted = work[3], work[4], work[5], work[6]
    target, release = -1.0, True
    while products > 0:
        if ties is not None and release:
            reprice(ties, inverse, low, high, step, slope)
        for j in range(size):
            inside = (low[j] < step[j]) & (step[j] < high[j])
            inward = (step[j] > low[j]) if slope[j] > 0 else (step[j] < high[j])
            leaving = (free[j] > 0) & ((step[j] > low[j]) if move[j] < 0 else (step[j] < high[j]))
            free[j] = inverse[j] if inside | (inward if release else leaving) else 0.0
            move[j], residual[j] = 0.0, -slope[j]
        if ties is not None:
            level(ties, free, residual)
        norm = 0.0
        for j in range(size):
            direction[j] = free[j] * residual[j]
            norm += direction[j] * residual[j]
        if target < 0:
            target = accuracy * accuracy * norm
        if norm <= target:
            if release:
                return
            release = True
            continue

        while norm > target and products > 0:
            products -= 1
            _multiply(matrix, rank, direction, product)
            curvature = _dot(direction, product)
            if not curvature > 0:
                products = 0
                break
            length, new_norm, far = norm / curvature, 0.0, False
            for j in range(size):
                move[j] += length * direction[j]
                residual[j] -= length * product[j]
            if ties is not None:
                level(ties, free, residual)
            for j in range(size):
                weighted[j] = free[j] * residual[j]
                new_norm += weighted[j] * residual[j]
                far |= abs(move[j]) > 2.0 * (high[j] - low[j])
            ratio = new_norm / norm
            for j in range(size):
                direction[j] = weighted[j] + ratio * direction[j]
            norm = new_norm
            if far:
                break

        # Up to the first bound the model is sure to fall. Past it, halve until it does.
        safe = 1.0
        for j in range(size):
            room = (high[j] if move[j] > 0 else low[j]) - step[j]
            if abs(move[j]) * safe > abs(room):
                safe = room / move[j]
        release, length = safe >= 1.0, 1.0
        while True:
            for j in range(size):
                trial[j] = step[j] + length * move[j]
            if ties is not None:
                restore(ties, free, low, high, trial)
            for j in range(size):
                trial[j] = min(max(trial[j], low[j]), high[j])
                if length <= safe and not release:  # land on the bound despite rounding
                    bound = high[j] if move[j] > 0 else low[j]
                    if abs(bound - step[j]) <= abs(move[j]) * length * (1 + 1e-12) and move[j] != 0:
                        trial[j] = bound
                direction[j] = trial[j] - step[j]
            if release:
                for j in range(size):
                    product[j] = -residual[j] - slope[j]
                break
            products -= 1
            _multiply(matrix, rank, direction, product)
            linear = _dot(slope, direction)
            if length <= safe or (linear < 0 and 0.5 * _dot(direction, product) <= -0.99 * linear):
                break
            length = 0.5 * length if length > max(2 * safe, 1e-3) else safe
        for j in range(size):
            step[j] = trial[j]
            slope[j] += product[j]


@inner()
def _room(x: float, slope: float, lower: float, upper: float) -> float:
    """How far a coordinate can move downhill."""
    return x - lower if slope > 0 else upper - x


@compiled()
def unsettled(
    x: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    firmly: float,
) -> np.ndarray:
    """The coordinates that can move, or are not pressed firmly against a bound.

    That is, with at least ``firmly`` times the strongest pull on any that can move.
    """
    strongest, count, found = 0.0, 0, np.empty(x.size, np.intp)
    for j in range(x.size):
        if _room(x[j], gradient[j], lower[j], upper[j]) > 0:
            strongest = max(strongest, gradient[j] ** 2 / (curvature[j] + 1e-140))
    for j in range(x.size):
        loose = gradient[j] ** 2 < firmly**2 * strongest * curvature[j] and lower[j] < upper[j]
        found[count] = j
        count += (loose | (_room(x[j], gradient[j], lower[j], upper[j]) > 0)) & (curvature[j] > 0)
    return found[:count]


@compiled()
def aligned_zeros(height: int, width: int) -> np.ndarray:
    """They begin on a cache line, so that no load of a row straddles two."""
    room = np.zeros(height * width + WIDE)
    first = -np.int64(room.ctypes.data) % 64 // 8
    return room[first : first + height * width].reshape(height, width)


@compiled(VECTORISED)
def propose(
    x: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    budget: Budget | None,
    prices: np.ndarray,
    stiff: np.ndarray,
    history: np.ndarray,
    n_points: int,
    hessian: np.ndarray,
    chosen: np.ndarray,
    hessian_damping: float,
    stretch: float,
    accuracy: float,
    products: int,
) -> np.ndarray:
    """The feasible point that about minimises the model at x.

    ``curvature`` is the Hessian's diagonal at x. ``hessian`` is an earlier Hessian in the
    ``chosen`` coordinates, padded to a multiple of `WIDE`, and is rescaled to that diagonal.
    Each row v of ``stiff`` adds v v'. ``history`` is a ring of (step, change of gradient,
    diagonal there), of which the last ``n_points`` apply. ``stretch`` lengthens the step.
    Under a ``budget``, the gradient is the Lagrangian's, whose multipliers are ``prices``.
    """
    proposal, n_pairs = np.empty(x.size), min(n_points, len(history))
    live, count = np.empty(x.size + 1, np.uint64), chosen.size
    # The model leaves out what cannot move and lately did not, as most of a wide crowd.
    for j in range(x.size):
        proposal[j] = _room(x[j], gradient[j], lower[j], upper[j]) * abs(gradient[j])
    least_damping = 1e-140
    if budget is not None:  # or a flat coordinate would magnify the multipliers' rounding
        for j in range(x.size):
            least_damping += 1e-4 * proposal[j]
    for t in range(n_pairs):
        for j in range(x.size):
            proposal[j] += abs(history[t, 0, j])
    for i in range(chosen.size):
        live[i], proposal[chosen[i]] = chosen[i], -1.0
    for j in range(x.size):
        live[count] = j
        # Under a budget, one with no slope may be the one who takes up what the others leave.
        count += (proposal[j] > 0) | (budget is not None and proposal[j] == 0 == gradient[j])
        proposal[j] = x[j]

    size, rank = count + prices.size + -(count + prices.size) % WIDE, stiff.shape[0]
    work, vectors = aligned_zeros(np.int64(16), size), aligned_zeros(rank + 2 * n_pairs, size)
    diagonal, inverse, low, high, slope = work[7], work[8], work[9], work[10], work[11]
    step, roots, s, now = work[12], work[13], work[14], work[15]
    room = size + len(vectors) + 4
    scratch = np.empty(room, np.uint64), np.empty(room)
    spans = np.empty((len(hessian) + len(vectors), 2), np.uint64)
    _find_spans(hessian, size, spans)
    matrix = _Matrix(diagonal, hessian, spans, roots, vectors, np.empty(len(vectors)), *scratch)
    for i in range(count):
        j = live[i]
        low[i], high[i], slope[i] = lower[j] - x[j], upper[j] - x[j], stretch * gradient[j]
        # Damping in proportion to the gradient bounds the step where the loss has no curvature,
        # and vanishes at a solution.
        damping = abs(gradient[j]) / min(16.0 * (high[i] - low[i]) + 1e-100, 16.0) + least_damping
        now[i], diagonal[i] = curvature[j], damping + curvature[j]
        inverse[i] = 1.0 / diagonal[i]
        if i < chosen.size and hessian[i, i] > 1e-140:
            roots[i] = np.sqrt(now[i] / hessian[i, i])
            diagonal[i] = damping + now[i] * hessian_damping
    for t in range(rank):
        matrix.factors[t] = 1.0
        for i in range(count):
            vectors[t, i] = stiff[t, live[i]]
    rank = _add_secants(matrix, rank, history, n_points, live[:count], now, s)

    if budget is None:
        ties = None
    else:
        ties = tie(budget, x, live[:count], stretch * prices, slope, low, high)
        for i in range(count, count + prices.size):
            diagonal[i] = least_damping / (1.0 + budget.total) ** 2
            inverse[i] = 1.0 / diagonal[i]
    _minimise(matrix, rank, inverse, slope, low, high, ties, accuracy, products, work, step)
    for i in range(count):
        j = live[i]
        inside = min(max(x[j] + step[i], lower[j]), upper[j])
        proposal[j] = lower[j] if step[i] <= low[i] else upper[j] if step[i] >= high[i] else inside
    return proposal


@compiled(VECTORISED)
def record(
    x: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    new_x: np.ndarray,
    new_gradient: np.ndarray,
    new_curvature: np.ndarray,
    history: np.ndarray,
    place: int,
) -> tuple[float, float]:
    """Store a secant in ``history``, and return the slopes along the step at its two ends."""
    before, after, slot = 0.0, 0.0, history[place]
    for j in range(x.size):
        step = new_x[j] - x[j]
        slot[0, j], slot[1, j] = step, new_gradient[j] - gradient[j]
        slot[2, j] = 0.5 * (curvature[j] + new_curvature[j])
        before += gradient[j] * step
        after += new_gradient[j] * step
    return before, after
