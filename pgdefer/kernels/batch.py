"""The gradient over a few cases, from their rows of the design matrix."""

import numpy as np

from .compiler import compiled


@compiled()
def batch_gradient(
    starts: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    constants: np.ndarray,
    labels: np.ndarray,
    cases: np.ndarray,
    x: np.ndarray,
    mass: float,
    penalty: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """``mass`` times the cases' mean gradient, plus that of the rows price, ridge and prior.

    ``constants`` has a column for each of a case's rows. With two classes, class 0 has no row.
    """
    width = constants.shape[1]
    first, shares = int(width == 1), np.empty(max(width, 2))
    for j in range(x.size):
        gradient[j] = penalty[0, j] + penalty[1, j] * (x[j] - penalty[2, j])
    for case in cases:
        shares[0], top, total = 0.0, 0.0 if first else -np.inf, 0.0
        for c in range(width):
            score = constants[case, c]
            for e in range(starts[case * width + c], starts[case * width + c + 1]):
                score += entries[e] * x[columns[e]]
            shares[first + c], top = score, max(top, score)
        for c in range(shares.size):
            shares[c] = np.exp(shares[c] - top)
            total += shares[c]
        for c in range(width):
            residual = (shares[first + c] / total - (labels[case] == first + c)) * mass / cases.size
            for e in range(starts[case * width + c], starts[case * width + c + 1]):
                gradient[columns[e]] += residual * entries[e]
