"""A promise is broken with probability at most 1 - confidence, whatever the model."""

import numpy as np
from scipy.stats import binom

from pgdefer.operations.gold import Gold
from pgdefer.operations.mean_test import p_value
from pgdefer.operations.promising import as_targets, draft, until_one_fails

from ..verdicts import TESTED, Claim, Outcome, effort

claim = Claim(
    "promise",
    "The chance that `promise` returns a policy which breaks its bound is at most 1 - confidence.",
    "The gold is sampled, with the chances given, and the model has not seen it. Its units are "
    "independent, and none can weigh more than the heaviest that was drawn. Later cases, and the "
    "experts' answers and availability, are distributed as in the replay. Gold is always right. "
    "Nothing is assumed of the model. With unequal chances or clusters, the level of Gaffke's test "
    "is taken from simulation.",
    recorded=TESTED,
)


@claim.check(TESTED, {"bound": 0.5})
def equal_weights_give_the_binomial_tail(bound: float = 1.0) -> Outcome:
    """With k errors among n equal cases, the p-value is P(Binomial(n, rate) <= k)."""
    error = 0.0
    for n, rate in (1, 0.9), (30, 0.2), (149, 0.02), (1000, 0.05), (20_000, 0.01):
        for k in range(0, int(n * rate) - 1 if n > 1 else 1, max(int(n * rate) // 10, 1)):
            found = p_value(np.where(np.arange(n) < k, 1 - rate, -rate), bound * (1 - rate))
            error = max(error, abs(found / binom.cdf(k, n, rate) - 1))
    return Outcome(error < 1e-6, {"relative error": error})


@claim.check(TESTED, {"weighted": False}, {"clustered": False}, {"stops": False})
def broken_at_most_one_time_in_twenty(
    weighted: bool = True, clustered: bool = True, stops: bool = True
) -> Outcome:
    """Every policy of a path just breaks the bound, and errs on other cases than the rest."""
    rng, draws, rate = np.random.default_rng(0), effort(1000, 60), 0.1001
    terms = draft(2, as_targets([0, 1], 0.1, None, None), {}, 1.0)
    broken = {}
    for design in "equal", "unequal chances", "clusters":
        made = 0
        for _ in range(draws):
            # The errors all fall on the half of the cases that may be drawn less often.
            rare = rng.random(300) < (0.2 if design == "unequal chances" else 0.5)
            weights = np.where(rare & weighted & (design == "unequal chances"), 4.0, 1.0)
            units = np.repeat(
                np.arange(300), rng.integers(4, 13, 300) if design == "clusters" else 1
            )
            gold = Gold(0 * units, weights[units], units if clustered else np.arange(units.size))
            path = [(True, 1 * (rare & (rng.random(300) < 2 * rate))[units]) for _ in range(10)]
            runs = [path] if stops else [[each] for each in path]
            made += any(any(until_one_fails(run, gold, terms)) for run in runs)
        broken[design] = made / draws
    # A test that is exact would pass 5% in half of all runs, so the count has its own margin.
    return Outcome(max(broken.values()) * draws <= binom.ppf(0.99, draws, 0.05), broken)
