"""Small panels of experts, and the exact worth of asking them, by enumerating their answers.

The arithmetic is the same for floats and for fractions. A *mass* is a case's probabilities times
the chance of the answers so far, so that risks add up over the answers.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np


def random_panel(
    rng: np.random.Generator, n_cases: int, n_experts: int, n_classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities and records. An expert knows the class 20% to 80% of the time, else guesses."""
    knows = rng.uniform(0.2, 0.8, (n_experts, 1, 1))
    guesses = rng.dirichlet(np.ones(n_classes), (n_experts, n_classes))
    records = knows * np.eye(n_classes) + (1 - knows) * guesses
    return rng.dirichlet(np.ones(n_classes), n_cases), records


def exact_record(right_on_0: str, right_on_1: str) -> np.ndarray:
    no, yes = Fraction(right_on_0), Fraction(right_on_1)
    return np.array([[no, 1 - no], [1 - yes, yes]])


def error_rate(mass: np.ndarray) -> Any:
    return mass.sum() - mass.max()


def fall(mass: np.ndarray, records: Sequence[np.ndarray], risk: Any = error_rate) -> Any:
    """The expected fall in ``risk`` from the answers of all these independent experts."""
    outcomes = [mass]
    for record in records:
        outcomes = [outcome * answer for outcome in outcomes for answer in record.T]
    return risk(mass) - sum(map(risk, outcomes))


def least_error(mass: np.ndarray, records: Sequence[np.ndarray], questions: int) -> Any:
    """The error rate of the best way to ask in turn, by dynamic programming."""
    if not questions:
        return error_rate(mass)
    return min(
        sum(
            least_error(mass * answer, [*records[:j], *records[j + 1 :]], questions - 1)
            for answer in record.T
        )
        for j, record in enumerate(records)
    )
