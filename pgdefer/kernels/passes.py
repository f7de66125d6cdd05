"""What the passes for two classes and for many have in common.

A pass works through unclaimed chunks of cases, as `threads.run_together` describes.
``sums[chunk]`` gets the chunk's derivatives: row 0 the first and row 1 the second, in each weight
(without the scale) and then in each intercept; ``sums[chunk, 0, -1]`` is its loss. The intercepts
follow the weights in x, unless they are fixed. Only every ``stride``-th window of cases is read.

Unless they are empty, ``per_case`` gets the mode's value for each case (for ``GRADIENT``, a row
of residuals and a row of curvatures) and ``per_visit`` the loss's derivative in each share of
the gate.

Indices are unsigned wherever a loop is hot, since numba tests signed ones for wrap-around.
"""

import numpy as np

from .certificate import box_gap
from .compiler import VECTORISED, compiled
from .machine import fetch_add, inner, uint64
from .threads import CLAIMED, FINISHED, NUMBER, PATIENCE

# The first four name a value per case. As modes, they ask for that value and no derivatives.
# GRAM replaces the loss by the quadratic that bounds it, so the gradient is that matrix times x.
SCORE, LOSS, RESIDUAL, CURVATURE, GRADIENT, GRAM = range(6)
WINDOW = 256  # listed cases are visited by length within a window, so that loops are predictable
_SPINS = 200_000  # the leader's: about a millisecond


@inner()
def begin(counters: np.ndarray, bell: np.ndarray, leads: bool, n_chunks: int) -> bool:
    """Ring the bell if this thread leads, and say whether any chunk is left."""
    if leads:
        fetch_add(bell, 0, counters[NUMBER] - bell[0])
    return counters[CLAIMED] < n_chunks


@inner()
def claim(counters: np.ndarray, n_chunks: int, n_cases: int) -> tuple[int, int, int]:
    """The next chunk, its first case and its end. None is left if the chunk is past the last."""
    chunk, n_windows = fetch_add(counters, CLAIMED, 1), (n_cases + WINDOW - 1) // WINDOW
    end = min(n_windows * (chunk + 1) // n_chunks * WINDOW, n_cases)
    return chunk, n_windows * chunk // n_chunks * WINDOW, end


@inner()
def deliver(counters: np.ndarray) -> None:
    fetch_add(counters, FINISHED, 1)


@inner()
def wait(counters: np.ndarray, bell: np.ndarray, leads: bool, n_chunks: int) -> bool:
    """Briefly: the leader for the last chunk, and a helper for the next pass."""
    for _ in range(_SPINS if leads else counters[PATIENCE]):
        if leads:
            if fetch_add(counters, FINISHED, 0) == n_chunks:
                return True
        elif fetch_add(bell, 0, 0) > counters[NUMBER]:
            return True
    return False


@inner()
def clear(array: np.ndarray) -> None:
    for j in range(array.size):
        array[j] = 0.0


@compiled()
def slots_of(chosen: np.ndarray, n_parameters: int) -> np.ndarray:
    """Each parameter's place among those chosen. The rest share a spare one, to save a branch."""
    slots = np.empty(n_parameters, np.uint64)
    for j in range(n_parameters):
        slots[j] = chosen.size
    for slot in range(chosen.size):
        slots[chosen[slot]] = slot
    return slots


@inner()
def symmetrise(gram: np.ndarray) -> None:
    """Complete a matrix to which each pair was added once, on either side of the diagonal."""
    for a in range(uint64(gram.shape[0])):
        for b in range(a):
            gram[a, b] = gram[b, a] = gram[a, b] + gram[b, a]


@compiled()
def finish(
    sums: np.ndarray,
    n_weights: int,
    scale: float,
    stride: int,
    x: np.ndarray,
    penalty: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    gradient: np.ndarray,
    diagonal: np.ndarray,
) -> tuple[float, float, float]:
    """f, the gap and an estimate of f - f*, from the chunks in a fixed order.

    ``penalty`` has the rows price, ridge and prior.
    """
    for chunk in range(1, sums.shape[0]):
        for row in range(2):
            for j in range(sums.shape[2]):
                sums[0, row, j] += sums[chunk, row, j]
    value = stride * sums[0, 0, -1]
    for j in range(x.size):
        factor = scale if j < n_weights else 1.0
        price, ridge, away = penalty[0, j], penalty[1, j], x[j] - penalty[2, j]
        value += price * x[j] + 0.5 * ridge * away * away
        gradient[j] = stride * factor * sums[0, 0, j] + price + ridge * away
        diagonal[j] = stride * factor * factor * sums[0, 1, j] + ridge
    gap = box_gap(x, gradient, lower, upper, penalty[1])
    return value, gap, box_gap(x, gradient, lower, upper, diagonal)


@compiled(VECTORISED)
def importance_sample(
    curvatures: np.ndarray, q: np.ndarray, size: int, stride: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """About ``size`` cases, evenly spaced in cumulative curvature.

    Their q and their curvatures are raised to stand for all, of which one in ``stride`` was read.
    """
    n, size = curvatures.size, min(size, curvatures.size)
    total, by_window = 0.0, np.empty(n // WINDOW + 1)
    for window in range(by_window.size):
        part, own = 0.0, curvatures[window * WINDOW : (window + 1) * WINDOW]
        for i in range(own.size):
            part += own[i]
        total, by_window[window] = total + part, part
    spacing = total / size if size < n else 0.0
    cases, weights, shares = np.empty(size + 2, np.intp), np.empty(size + 2), np.empty(size + 2)
    # The sum is kept in fixed point, and the case that carries it to a whole number stays.
    whole, bits = 2.0**32, uint64(32)
    owed, rate = uint64(whole / 2), whole / max(spacing, 1e-290)
    for window in range(by_window.size):
        if by_window[window] > 0:
            for i in range(uint64(window * WINDOW), uint64(min((window + 1) * WINDOW, n))):
                cases[owed >> bits], due = i, curvatures[i] * rate
                owed += uint64(np.int64(due if due < whole else whole))
    count = owed >> bits
    for t in range(count):
        shares[t] = stride * max(curvatures[cases[t]], spacing)
        weights[t] = q[cases[t]] * (shares[t] / curvatures[cases[t]])
    return cases[:count], weights[:count], shares[:count]


@compiled()
def experts_in_play(
    x: np.ndarray,
    diagonal: np.ndarray,
    ridge: np.ndarray,
    upper: np.ndarray,
    unsettled: np.ndarray,
    k: int,
    m: int,
    kept: np.ndarray,
) -> float:
    """Mark the experts with a weight, or an unsettled one. Return the rest's share of the votes.

    It is judged by curvature, which is about in proportion, among those not already shut out.
    """
    for j in unsettled:
        if j < k * m and j % m < kept.size:
            kept[j % m] = True
    idle = total = 0.0
    for expert in range(kept.size):
        curvature = 0.0
        for j in range(expert, k * m, m):
            curvature += (diagonal[j] - ridge[j]) * upper[j]
            kept[expert] |= x[j] != 0
        idle, total = idle + curvature * (not kept[expert]), total + curvature
    return idle / total if total > 0 else 0.0
