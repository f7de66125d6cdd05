"""Gaffke's test that a mean is below 0, for independent values with a known upper bound.

With E_0, E_1, ... independent and exponential, the p-value is

    P(E_0 bound + sum_i E_i x_i >= 0).

If each x_i is 1 - a or -a, that is exactly the binomial tail for a rate of a. Unlike that tail, it
also takes weighted cases and clusters. docs/claims.md says what is proved of it.
"""

import numpy as np

from ..core.checks import Floats

_STEP = 0.15
_NODES = _STEP * (np.arange(168) + 0.5).reshape(-1, 24)  # the midpoint rule, a row at a time


def rejects(values: Floats, bound: float, level: float, copies: float = 1.0) -> bool:
    """Whether `p_value` is at most ``level``. Chernoff's bound on it settles the clear cases."""
    x = values / bound
    s = min(max(-(copies * x.sum() + 1) / (copies * x @ x + 1), 0), 0.8)
    if -copies * np.log1p(-s * x).sum() - np.log1p(-s) <= np.log(level):
        return True
    return p_value(values, bound, copies) <= level


def p_value(values: Floats, bound: float, copies: float = 1.0) -> float:
    """For a sample that holds each value ``copies`` times. It is 1 where it would be about half."""
    from scipy.optimize import brentq

    x, counts = np.unique(values / bound, return_counts=True)
    x, counts = np.append(x, 1.0), np.append(copies * counts, 1.0)
    if counts @ x >= 0:
        return 1.0
    # The tail is the integral of M(s) / (2 pi i s) up a path, where M is the moment generating
    # function. One through the saddle point that bends to the right makes it one smooth hump.
    saddle = brentq(lambda s: counts @ (x / (1 - s * x)) - 1 / s, 1e-12, 1 - 1e-14, xtol=1e-14)
    width = (counts @ (x / (1 - saddle * x)) ** 2 + saddle**-2) ** -0.5
    total = 0.0
    for nodes in _NODES:
        s = saddle + width * ((np.cosh(nodes) - 1) / 2 + 1j * np.sinh(nodes))
        terms = (
            np.exp(-np.log(1 - np.outer(s, x)) @ counts)
            / s
            * (np.cosh(nodes) - 0.5j * np.sinh(nodes))
        )
        total += terms.real.sum()
        if abs(terms[-1]) <= 1e-10 * abs(total):
            break
    return float(total * width * _STEP / np.pi)
