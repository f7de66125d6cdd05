"""A question's value is the expected fall in the cost of the best decision."""

import numpy as np
import sympy as sp

from pgdefer.committees import question_values

from ..algebra import Expr, equal, follows, given
from ..asking import fall, random_panel
from ..verdicts import PROVED, TESTED, Claim, Outcome, effort

claim = Claim(
    "question-value",
    "A question's value is never negative, and is zero exactly when some decision stays best "
    "whatever the answer.",
    "The probabilities and the record are right, and the answer depends on the case only through "
    "its class. The algebra is run for 2, 3 and 4 classes; it is the same sum for any number.",
    recorded=PROVED,
)


def _value_and_regrets(n_classes: int, row_sum: Expr) -> tuple[Expr, list[Expr]]:
    """The value, and for each answer the regret of keeping the decision that is best now."""
    classes = range(n_classes)
    p, kept = (sp.symbols(f"{name}:{n_classes}", real=True) for name in ("p", "K"))
    rows = [sp.symbols(f"T{c}_:{n_classes - 1}", real=True) for c in classes]
    record = [[*row, row_sum - sum(row)] for row in rows]
    least = sp.symbols(f"least:{n_classes}", real=True)  # min_d sum_c p_c T[c, v] K[c, d]
    value = sum(p[c] * kept[c] for c in classes) - sum(least)
    return value, [sum(p[c] * record[c][v] * kept[c] for c in classes) - least[v] for v in classes]


@claim.check(PROVED, {"row_sum": 2})
def never_negative(row_sum: int = 1) -> bool:
    """After each answer, the best decision costs no more than the present one."""
    why = "a minimum is at most its term for the present decision"
    return all(
        follows(value, *((1, given(why, regret)) for regret in regrets))
        for value, regrets in (_value_and_regrets(size, row_sum) for size in (2, 3, 4))
    )


@claim.check(PROVED, {"row_sum": 2})
def zero_exactly_when_nothing_changes(row_sum: int = 1) -> bool:
    """The value is the sum of the present decision's regrets, so it is 0 only if each is."""
    return all(
        equal(value, sum(regrets))
        for value, regrets in (_value_and_regrets(size, row_sum) for size in (2, 3, 4))
    )


@claim.check(TESTED, {"transposed": True})
def package_computes_it(transposed: bool = False) -> Outcome:
    """`question_values` is that fall, and is 0 just where no answer changes the decision."""
    rng, error, wrong, zeros = np.random.default_rng(0), 0.0, 0, 0
    for n_classes in (2, 3, 6) * effort(20, 1):
        chances, records = random_panel(rng, 20, 4, n_classes)
        costs = rng.uniform(1, 5, records.shape[1:]) * (1 - np.eye(n_classes))
        values = question_values(chances, records, error_costs=costs.T if transposed else costs)
        for (case, expert), value in np.ndenumerate(values):
            p, record = chances[case], records[expert]
            exact = fall(p, [record], lambda mass, costs=costs: (mass @ costs).min())
            stays = (((p * record.T) @ costs).argmin(axis=1) == (p @ costs).argmin()).all()
            error, wrong = max(error, abs(value - exact)), wrong + (stays != (value == 0))
            zeros += int(stays)
    return Outcome(error < 1e-12 and not wrong and zeros > 0, {"error": error, "zeros": zeros})
