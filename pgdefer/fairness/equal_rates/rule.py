"""A decision rule that shifts each case's error costs by the groups that it may belong to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core import checks
from ...core.checks import Floats, Indices

MAX_RATES = 400  # classes x groups
_MAX_CELLS = 3 * 10**8  # cases x classes x groups


@dataclass(frozen=True, eq=False)
class Rule:
    """Decide the class d of least expected cost, where the cost under true class y is

        error_costs[y, d] + [d = y] sum_g shifts[y, g] P(g | case, y) - temperature * draw[d].

    The draws are Gumbel numbers made from the case's own probabilities. They settle near-ties in
    the proportions that the bound needs, and equal cases always get equal decisions.
    """

    error_costs: Floats
    shifts: Floats
    temperature: float = 0.0
    salt: int = 0

    def decide(self, probabilities: Any, membership: Any) -> Indices:
        """``membership`` is P(group | case, label) as (n, C, G), or each case's group number."""
        chances, belongs = by_class(probabilities, membership, *self.shifts.shape)
        rewards = np.einsum("yg,ygi->yi", self.shifts, belongs)
        noise = self.temperature * draws(fingerprints(chances, belongs), len(chances), self.salt)
        return (expected_costs(self.error_costs, chances) + chances * rewards - noise).argmin(0)


def by_class(
    probabilities: Any, membership: Any, n_classes: int, n_groups: int
) -> tuple[Floats, Floats]:
    """The two inputs, checked, with the cases last: (C, n) and (C, G, n)."""
    chances = checks.as_numbers(probabilities, "probabilities")
    if chances.ndim != 2 or chances.shape[1] != n_classes:
        raise ValueError(f"probabilities must be (cases, {n_classes}), not {chances.shape}")
    checks.check_range(chances, "probabilities", 0, 1)
    shape = n_classes, n_groups, len(chances)
    check_size(*shape)
    given = checks.as_numbers(membership, "membership")
    if given.shape == shape[2:]:
        known = checks.as_indices(given, "membership", n_groups)
        belongs = np.broadcast_to((known == np.arange(n_groups)[:, None]).astype(float), shape)
    elif given.shape == (len(chances), n_classes, n_groups):
        checks.check_range(given, "membership", 0, 1)
        belongs = np.ascontiguousarray(given.transpose(1, 2, 0), float)
    else:
        raise ValueError(
            f"membership must be a group number per case, or of shape "
            f"{(len(chances), n_classes, n_groups)}, not {given.shape}"
        )
    return np.ascontiguousarray(chances.T, float), belongs


def check_size(n_classes: int, n_groups: int, n_cases: int) -> None:
    checks.check_limit(n_classes * n_groups, MAX_RATES, "rates (classes x groups) under max_gap")
    checks.check_limit(
        n_cases * n_classes * n_groups, _MAX_CELLS, "cases x classes x groups under max_gap"
    )


def expected_costs(error_costs: Floats, chances: Floats) -> Floats:
    """(decisions, cases)."""
    return np.einsum("yd,yi->di", error_costs, chances)


# The decisions of saved models depend on the three functions below, so they must never change.


def fingerprints(chances: Floats, belongs: Floats) -> np.ndarray:
    """A hash per case. Single precision hides rounding that differs between machines or batches."""
    keys = np.zeros(chances.shape[1], np.uint64)
    for row in (*chances, *belongs[0]):
        keys = _scramble(keys ^ np.abs(row).astype(np.float32).view(np.uint32))
    return keys


def draws(keys: np.ndarray, n_classes: int, salt: Any) -> Floats:
    """Gumbel numbers (C, n) for each salt. With them, a score wins as often as its softmax."""
    streams = _scramble(np.add.outer(salt * n_classes, np.arange(n_classes)).astype(np.uint64))
    uniform = ((_scramble(keys ^ streams[..., None]) >> np.uint64(12)) + 0.5) / 2.0**52
    return -np.log(-np.log(uniform))


def _scramble(bits: np.ndarray) -> np.ndarray:
    """One step of the SplitMix64 generator."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(multiplier)
    return bits ^ (bits >> np.uint64(31))
