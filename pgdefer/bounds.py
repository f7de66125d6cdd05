"""Convergence rates, as functions of the step count T, the smoothness L and R = |x_0 - x*|."""

import math
from collections.abc import Callable
from typing import Any

from .core import checks

Rate = Callable[[Any, float, float], Any]


def pgd(steps: Any, smoothness: float, radius: float) -> Any:
    """f(x_T) - f* <= L R^2 / (4 T) for projected gradient with step 1 / L. It is tight."""
    return smoothness * radius**2 / (4 * steps)


def fista(steps: Any, smoothness: float, radius: float) -> Any:
    """f(x_T) - f* <= 2 L R^2 / (T + 1)^2 for FISTA with step 1 / L and no restart."""
    return 2 * smoothness * radius**2 / (steps + 1) ** 2


def lower(steps: Any, smoothness: float, radius: float) -> Any:
    """f(x_T) - f* >= 3 L R^2 / (64 (T + 1)^2) on `simulate.chain` (2 T), from 0.

    It holds at that T, for any method that stays in the span of its gradients.
    """
    return 3 * smoothness * radius**2 / (64 * (steps + 1) ** 2)


def mirror(steps: Any, smoothness: float, radius: float) -> Any:
    """f(x_T) - f* <= L R^2 / (2 T) for entropic mirror descent with step 1 / L, on the simplex.

    Here L is `Problem.l1_smoothness`, and R^2 / 2 is the regions' KL(W*, W_0) plus
    |b* - b_0|^2 / 2. From the centre that is at most k log m + |b*|^2 / 2.
    """
    return smoothness * radius**2 / (2 * steps)


def pgd_distance(strong_convexity: float) -> Rate:
    """|x_T - x*|^2 <= (1 - mu / L)^(2 T) R^2 for projected gradient with step 1 / L."""

    def rate(steps: Any, smoothness: float, radius: float) -> Any:
        return (1 - strong_convexity / smoothness) ** (2 * steps) * radius**2

    return rate


def stationarity(fall: float) -> Rate:
    """The least |x - project(x - gradient)| so far, for projected gradient with step 1 / L.

    f need not be convex. ``fall`` is at least f(x_0) - f(x_T): f(x_0) will do for a loss.
    """

    def rate(steps: Any, smoothness: float, radius: float) -> Any:
        return (2 * max(smoothness, 1 / smoothness) * fall / steps) ** 0.5

    return rate


def joint_smoothness(classifier_smoothness: Any, n_members: Any, alpha: Any = 1) -> Any:
    """L = l + alpha (m + 1 + 2 l) for the paper's joint objective, without a ridge or learnt gate.

    l is the logistic classifier's (1 + max |features|^2) / 4.
    """
    return classifier_smoothness + alpha * (n_members + 1 + 2 * classifier_smoothness)


def sgd(step: float, noise: float) -> Rate:
    """E f(average_T) - f* <= (R^2 / h + T h sigma^2 / (1 - h L)) / (T + 1), at a step h < 1 / L.

    sigma is `Minibatches.noise`. At the solver's own step for T steps, and with rho = sqrt(km) / 2,
    this is at most L R^2 / T + sigma (R^2 / rho + rho) / sqrt(T).
    """

    def rate(steps: Any, smoothness: float, radius: float) -> Any:
        if noise and step * smoothness >= 1:
            raise ValueError(f"this rate needs a step under 1 / L = {1 / smoothness:g}, not {step}")
        unrest = noise and step * noise**2 / (1 - step * smoothness)
        return (radius**2 / step + steps * unrest) / (steps + 1)

    return rate


def excess_loss(
    n_cases: int,
    n_members: int,
    most_votes: int,
    n_regions: int = 1,
    *,
    scale: float = 4.0,
    n_classes: int = 2,
    intercept_bound: float = 0.0,
    simplex: bool = False,
    confidence: float | None = None,
) -> float:
    """The most log-loss that a fit to n independent cases loses on new ones, beyond its gap.

    It holds against the best feasible weights, whatever the experts. The claim ``sample-bound``
    has the assumptions and the proof.

    Parameters
    ----------
    n_cases, n_members, most_votes, n_regions : n, m, r and k
    scale, n_classes : as for `Problem`
    intercept_bound : B, for an intercept that is learnt in [-B, B]; 0 for a fixed one
    simplex : whether each region's weights sum to 1. The box's bound holds on any part of it
    confidence : float in (0, 1), optional
        The chance with which the bound holds. By default the bound is on the mean.
    """
    n, m = checks.as_count(n_cases, "n_cases", 1), checks.as_count(n_members, "n_members", 1)
    r, k = checks.as_count(most_votes, "most_votes"), checks.as_count(n_regions, "n_regions", 1)
    scale, free = checks.as_number(scale, "scale"), checks.as_n_classes(n_classes) - 1
    b = checks.as_number(intercept_bound, "intercept_bound")
    size = 4 * k * min(r, 2 * math.log(m)) if simplex else k * m * r
    mean = min(free, 2) * (scale * math.sqrt(size) + 2 * b * free) / math.sqrt(n)
    if confidence is None:
        return mean
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must lie between 0 and 1, not {confidence!r}")
    reach = scale * (min(r, 2) if simplex else r) + 2 * b * min(free, 2)
    return mean + reach * math.sqrt(-2 * math.log1p(-confidence) / n)
