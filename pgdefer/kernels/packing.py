"""Loops that turn a matrix of votes into bytes.

A cell's *kind* is its answer, or one of three numbers from ``absent`` up: no vote, a soft vote
and an invalid one. Answers too large for a byte share the last kind below ``absent``.
"""

import numpy as np

from .compiler import compiled

SOFT, INVALID = 1, 2  # above absent


@compiled()
def classify(matrix: np.ndarray, n_classes: int, absent: int, kinds: np.ndarray) -> None:
    """The kind of each cell of a flat matrix."""
    last, top, none = n_classes - 1.0, absent - 1.0, np.float64(absent)
    between = none + (SOFT if n_classes == 2 else INVALID)
    for i in range(matrix.size):
        vote = matrix[i]
        kind = (vote if vote < top else top) if vote == np.floor(vote) else between
        kind = kind if (vote >= 0) & (vote <= last) else none + INVALID
        kinds[i] = np.int32(none if vote != vote else kind)


@compiled()
def survey(kinds: np.ndarray, absent: int, worst: np.ndarray, per_case: np.ndarray) -> None:
    """Each expert's highest kind, and the number of votes in each case."""
    none = np.uint8(absent)
    for i in range(kinds.shape[0]):
        row, missing = kinds[i], np.int32(0)
        for j in range(row.size):
            worst[j] = max(worst[j], row[j])
            missing = np.int32(missing + (row[j] == none))
        per_case[i] = row.size - missing
