"""Which cases to send for gold, so that a few labels measure the error rate well."""

import numpy as np

from ..core import checks
from ..core.checks import Floats, Indices, Seed
from .following import Outcome

# This part of the sample is spread evenly. It bounds the weight of a case on which the model is
# sure, and so the harm if the model is wrong there.
EVEN_SHARE = 0.3


def draw(found: Outcome, size: int, rng: Seed = None) -> tuple[Indices, Floats]:
    """The cases to check, in their order, and the chance that each had.

    With q the stated chance of an error, chances that follow sqrt(q (1 - q)) give the least
    variance if q is right. The cases that a policy hands on are added, each with a chance of 1.
    """
    size, rng = checks.as_count(size, "the size of the sample", 1), np.random.default_rng(rng)
    decisions, doubt, handed_on = found.decisions, found.doubt, found.handed_on
    rest, chances = rng.permutation(np.flatnonzero(~handed_on)), np.ones(doubt.size)
    if size >= rest.size:
        return np.arange(doubt.size), chances
    spread = np.sqrt((doubt * (1 - doubt))[rest].clip(1e-12))
    chances[rest] = _capped(EVEN_SHARE + (1 - EVEN_SHARE) * spread / spread.mean(), size)
    rest = rest[np.lexsort((doubt[rest], decisions[rest]))]
    chosen = np.union1d(np.flatnonzero(handed_on), rest[_pivotal(chances[rest], rng)])
    return chosen, chances[chosen]


def _capped(sizes: Floats, total: int) -> Floats:
    """Chances that sum to ``total``, in proportion to the sizes but for those that reach 1."""
    falling = np.sort(sizes)[::-1]
    scales = (total - np.arange(total)) / np.cumsum(falling[::-1])[::-1][:total]
    return np.minimum(sizes * scales[np.argmax(falling[:total] * scales <= 1)], 1)


def _pivotal(chances: Floats, rng: np.random.Generator) -> Indices:
    """Deville and Tille's pivotal method: neighbours trade chance until one has 0 or 1.

    Each keeps its expected chance, the size is fixed, and the sample is spread along the order.
    """
    chances, undecided = chances.copy(), np.flatnonzero(chances < 1)
    while undecided.size > 1:
        first, second = undecided[:-1:2], undecided[1::2]
        both = chances[first] + chances[second]
        more = np.minimum(both, 1)
        less = both - more
        wins = rng.random(both.size) * (more - less) < chances[first] - less
        chances[first], chances[second] = np.where(wins, more, less), np.where(wins, less, more)
        undecided = undecided[(chances[undecided] > 0) & (chances[undecided] < 1)]
    return np.flatnonzero(chances > 0.5)
