"""exp and log to full precision, in forms that vectorise. libm's calls would not."""

import math

from .machine import binary_exponent, inner, power_of_two

# Taylor coefficients: exp(t) on |t| <= ln(2) / 2, and atanh(z) / z in z^2 on z <= 1/3. Each is cut
# where the remainder falls below 2^-53. Odd and even terms are summed apart, to halve the latency.
_EXP = tuple(1 / math.factorial(k) for k in range(14))
_ATANH = tuple(1 / (2 * k + 1) for k in range(16))
_LN2_HIGH, _LN2_LOW = 0.693145751953125, 1.4286068203094173e-06


@inner({"contract"})
def _polynomial(terms: tuple[float, ...], t: float) -> float:
    even, odd, square = terms[len(terms) - 2], terms[len(terms) - 1], t * t
    for k in range(len(terms) - 4, -1, -2):
        even, odd = even * square + terms[k], odd * square + terms[k + 1]
    return odd * t + even


@inner({"contract"})
def exp_below_zero(t: float) -> float:
    """exp(t) for t <= 0. Cutting it at 1e-130 keeps later products clear of slow subnormals."""
    t = t if t > -300.0 else -300.0
    halvings = (t * 1.4426950408889634 + 6755399441055744.0) - 6755399441055744.0  # rounds
    t = (t - halvings * _LN2_HIGH) - halvings * _LN2_LOW
    return _polynomial(_EXP, t) * power_of_two(halvings)


@inner({"contract"})
def twice_atanh(z: float) -> float:
    """log((1 + z) / (1 - z)) for 0 <= z <= 1/3."""
    return 2.0 * z * _polynomial(_ATANH, z * z)


@inner({"contract"})
def log_above_one(value: float) -> float:
    doublings = binary_exponent(value)
    rest = value * power_of_two(-doublings)
    return twice_atanh((rest - 1.0) / (rest + 1.0)) + doublings * 0.6931471805599453
