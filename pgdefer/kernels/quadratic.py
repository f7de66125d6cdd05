"""The tuned solver's step: minimise a quadratic model of the objective over the box.

The model's matrix is ``diag(diagonal) + dense + sum_t factor_t v_t v_t'``, with ``dense`` on
some ``chosen`` coordinates and the vectors v_t from BFGS updates.
It is only ever multiplied by vectors.
"""

import numpy as np

from .compiler import VECTORISED, compiled


@compiled(VECTORISED)
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(a.size):
        total += a[j] * b[j]
    return total


@compiled(VECTORISED)
def _multiply(
    diagonal: np.ndarray,
    dense: np.ndarray,
    chosen: np.ndarray,
    vectors: np.ndarray,
    factors: np.ndarray,
    v: np.ndarray,
    product: np.ndarray,
) -> None:
    for j in range(v.size):
        product[j] = diagonal[j] * v[j]
    picked = dense[-1]
    for i in range(chosen.size):
        picked[i] = v[chosen[i]]
    for i in range(0, chosen.size, 4):
        a = b = c = d = 0.0
        for j in range(picked.size):
            a, b = a + dense[i, j] * picked[j], b + dense[i + 1, j] * picked[j]
            c, d = c + dense[i + 2, j] * picked[j], d + dense[i + 3, j] * picked[j]
        for row in range(min(4, chosen.size - i)):
            product[chosen[i + row]] += (a, b, c, d)[row]
    for t in range(factors.size):
        amount = 0.0
        for j in range(v.size):
            amount += vectors[t, j] * v[j]
        amount *= factors[t]
        for j in range(v.size):
            product[j] += amount * vectors[t, j]


@compiled(VECTORISED)
def _minimise(
    diagonal: np.ndarray,
    dense: np.ndarray,
    chosen: np.ndarray,
    vectors: np.ndarray,
    factors: np.ndarray,
    inverse: np.ndarray,
    gradient: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    accuracy: float,
    budget: int,
    step: np.ndarray,
) -> None:
    """Conjugate gradients on a face of the box, then a projected search, and again.

    Bounds are released only at a face's minimiser, which rules out zigzagging.
    """
    size = gradient.size
    work = np.zeros((8, size))
    slope, free, move, residual = work[0], work[1], work[2], work[3]
    direction, product, trial, weighted = work[4], work[5], work[6], work[7]
    for j in range(size):
        slope[j], step[j] = gradient[j], 0.0
    target, release = -1.0, True
    while budget > 0:
        norm = 0.0
        for j in range(size):
            inside = (low[j] < step[j]) & (step[j] < high[j])
            inward = (step[j] > low[j]) if slope[j] > 0 else (step[j] < high[j])
            leaving = (free[j] > 0) & ((step[j] > low[j]) if move[j] < 0 else (step[j] < high[j]))
            free[j] = inverse[j] if inside | (inward if release else leaving) else 0.0
            move[j], residual[j] = 0.0, -slope[j]
            direction[j] = free[j] * residual[j]
            norm += direction[j] * residual[j]
        if target < 0:
            target = accuracy * accuracy * norm
        if norm <= target:
            if release:
                return
            release = True
            continue

        while norm > target and budget > 0:
            budget -= 1
            _multiply(diagonal, dense, chosen, vectors, factors, direction, product)
            curvature = _dot(direction, product)
            if not curvature > 0:
                budget = 0
                break
            length, new_norm, far = norm / curvature, 0.0, False
            for j in range(size):
                move[j] += length * direction[j]
                residual[j] -= length * product[j]
                weighted[j] = free[j] * residual[j]
                new_norm += weighted[j] * residual[j]
                far |= abs(move[j]) > 2.0 * (high[j] - low[j])
            for j in range(size):
                direction[j] = weighted[j] + new_norm / norm * direction[j]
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
                reach = step[j] + length * move[j]
                trial[j] = min(max(reach, low[j]), high[j])
                if length <= safe and not release:  # land on the bound despite rounding
                    bound = high[j] if move[j] > 0 else low[j]
                    if abs(bound - step[j]) <= abs(move[j]) * length * (1 + 1e-12) and move[j] != 0:
                        trial[j] = bound
                direction[j] = trial[j] - step[j]
            if release:
                for j in range(size):
                    product[j] = -residual[j] - slope[j]
                break
            budget -= 1
            _multiply(diagonal, dense, chosen, vectors, factors, direction, product)
            linear = _dot(slope, direction)
            if length <= safe or (linear < 0 and 0.5 * _dot(direction, product) <= -0.99 * linear):
                break
            length = 0.5 * length if length > max(2 * safe, 1e-3) else safe
        for j in range(size):
            step[j] = trial[j]
            slope[j] += product[j]


@compiled(VECTORISED)
def propose(
    x: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    stiff: np.ndarray,
    history: np.ndarray,
    n_points: int,
    hessian: np.ndarray,
    chosen: np.ndarray,
    hessian_damping: float,
    stretch: float,
    accuracy: float,
    budget: int,
) -> np.ndarray:
    """The point in the box that about minimises the model at x.

    ``curvature`` is the Hessian's diagonal at x. ``hessian`` is an earlier Hessian in the
    ``chosen`` coordinates, which is rescaled to that diagonal. Each row v of ``stiff`` adds
    v v'. ``history`` is a ring of (step, change of gradient,
    diagonal there), of which the last ``n_points`` apply. ``stretch`` lengthens the step.
    """
    size, capacity = x.size, history.shape[0]
    work = np.empty((7, size))
    diagonal, inverse, low, high = work[0], work[1], work[2], work[3]
    slope, step, root = work[4], work[5], work[6]
    padded = chosen.size + -chosen.size % 8
    dense = np.zeros((padded + 1, padded))  # the last row is scratch
    for j in range(size):
        low[j], high[j], slope[j] = lower[j] - x[j], upper[j] - x[j], stretch * gradient[j]
        # Damping in proportion to the gradient bounds the step where the loss has no curvature,
        # and vanishes at a solution.
        damping = abs(gradient[j]) / min(16.0 * (high[j] - low[j]) + 1e-100, 16.0) + 1e-140
        diagonal[j] = damping + curvature[j]
        inverse[j] = 1.0 / diagonal[j]
    for i in range(chosen.size):
        root[i] = np.sqrt(curvature[chosen[i]] / hessian[i, i]) if hessian[i, i] > 1e-140 else 0.0
        if root[i] > 0:
            diagonal[chosen[i]] -= curvature[chosen[i]] * (1.0 - hessian_damping)
    for i in range(chosen.size):
        for j in range(chosen.size):
            dense[i, j] = root[i] * root[j] * hessian[i, j]

    n_pairs = min(n_points, capacity)
    rank = stiff.shape[0]
    vectors, factors = np.empty((rank + 2 * n_pairs, size)), np.empty(rank + 2 * n_pairs)
    for t in range(rank):
        factors[t] = 1.0
        for j in range(size):
            vectors[t, j] = stiff[t, j]
    for t in range(n_points - n_pairs, n_points):
        s, y, then = history[t % capacity, 0], history[t % capacity, 1], history[t % capacity, 2]
        pushed, change = vectors[rank], vectors[rank + 1]
        _multiply(diagonal, dense, chosen, vectors, factors[:rank], s, pushed)
        # Curvature drifts as the weights grow, so bring the old secant to today's level.
        now = past = 0.0
        for j in range(size):
            now += curvature[j] * s[j] * s[j]
            past += then[j] * s[j] * s[j]
        drift = now / past if past > 0 else 1.0
        for j in range(size):
            change[j] = drift * y[j]
        predicted, observed = _dot(s, pushed), _dot(s, change)
        if predicted > 1e-280 and observed > 1e-10 * predicted:
            factors[rank], factors[rank + 1] = -1.0 / predicted, 1.0 / observed
            rank += 2

    _minimise(
        diagonal,
        dense,
        chosen,
        vectors,
        factors[:rank],
        inverse,
        slope,
        low,
        high,
        accuracy,
        budget,
        step,
    )
    proposal = np.empty(size)
    for j in range(size):
        inside = min(max(x[j] + step[j], lower[j]), upper[j])
        proposal[j] = lower[j] if step[j] <= low[j] else upper[j] if step[j] >= high[j] else inside
    return proposal


@compiled(VECTORISED)
def record(
    x: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    new_x: np.ndarray,
    new_gradient: np.ndarray,
    new_curvature: np.ndarray,
    slot: np.ndarray,
) -> tuple[float, float]:
    """Store a secant in ``slot``, and return the slopes along the step at its two ends."""
    before = after = 0.0
    for j in range(x.size):
        step = new_x[j] - x[j]
        slot[0, j], slot[1, j] = step, new_gradient[j] - gradient[j]
        slot[2, j] = 0.5 * (curvature[j] + new_curvature[j])
        before += gradient[j] * step
        after += new_gradient[j] * step
    return before, after
