"""The part of a model file that holds the rule for `max_gap`.

Further axes are G for its groups, L for its strata and K for the replays that it was fitted on.
"""

from ...fairness.equal_rates.stratified import GapRule
from .fields import Array, Axes, Group, Maybe

RULE_SIZES = {"two": 2, "four": 4}
RULE = Group(
    GapRule,
    bounds=Array("C", 0, 1),
    error_costs=Array("C C", 0),
    strengths=Array("m", 0),
    biases=Array("m", 0),
    starts=Array("L four", 0),
    shifts=Array("L C G"),
    temperatures=Array("L", 0),
    salts=Array("L", 0, 1e9, int),
    met=Array("L", 0, 1, bool),
    records=Maybe(Array("C G m two")),
    slopes=Maybe(Array("models C G four")),
    trust=Maybe(Array("models C two")),
    profiles=Array("K four", 0),
    kept=Array("K", 0, 1, bool),
)


def is_whole(rule: GapRule, n_named: int, sizes: Axes) -> bool:
    """``n_named`` groups have a name, and one more may stand for all the others."""
    guesses = rule.records is not None
    return (
        sizes["L"] > 0
        and sizes["G"] - n_named in ((0, 1) if guesses else (1,))
        and guesses == (rule.slopes is not None) == (rule.trust is not None)
        and sizes.get("models", 1) in (1, sizes["L"])
    )
