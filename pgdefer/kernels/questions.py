"""What one answer is expected to do for a case, over (case, expert) pairs listed case by case."""

import numpy as np

from .compiler import VECTORISED, compiled

_NEGLIGIBLE = 1e-14


@compiled(VECTORISED)
def expected_falls(
    starts: np.ndarray,
    expert: np.ndarray,
    probabilities: np.ndarray,
    regrets: np.ndarray,
    stakes: np.ndarray,
    plain: bool,
    records: np.ndarray,
    visits: np.ndarray,
    regions: np.ndarray,
    shares: np.ndarray,
    is_open: np.ndarray,
    ahead: np.ndarray,
) -> np.ndarray:
    """On open cases, each pair's expected fall in (1 - ahead) least regret + ahead Gini impurity.

    The impurity of the masses w = probabilities * stakes is sum(w) - sum(w^2) / sum(w). ``plain``
    says that every mistake on a class costs its stake, which saves a loop over the decisions.
    ``regrets`` and ``stakes`` have a row for each case, or one for all.
    """
    n_classes = probabilities.shape[1]
    falls = np.zeros(expert.size)
    top, total, square = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    row, risk = np.empty(n_classes), np.empty((n_classes, n_classes))
    for case in range(starts.size - 1):
        if not is_open[case]:
            continue
        own = case if len(regrets) > 1 else 0
        for pair in range(starts[case], starts[case + 1]):
            top_now = total_now = square_now = 0.0
            for v in range(n_classes):
                top[v] = total[v] = square[v] = 0.0
            if not plain:
                risk.fill(0.0)
            for c in range(n_classes):
                chance = probabilities[case, c]
                if chance < _NEGLIGIBLE:
                    continue
                mass = chance * stakes[own, c]
                top_now = max(top_now, mass)
                total_now += mass
                square_now += mass * mass
                for v in range(n_classes):
                    row[v] = records[0, expert[pair], c, v] if len(records) == 1 else 0.0
                if len(records) > 1:
                    for visit in range(visits[case], visits[case + 1]):
                        for v in range(n_classes):
                            row[v] += shares[visit] * records[regions[visit], expert[pair], c, v]
                for v in range(n_classes):
                    joint = mass * row[v]
                    top[v] = joint if joint > top[v] else top[v]
                    total[v] += joint
                    square[v] += joint * joint
                if not plain:
                    for d in range(n_classes):
                        regret = chance * regrets[own, c, d]
                        for v in range(n_classes):
                            risk[d, v] += regret * row[v]
            kept, purity = -top_now, -square_now / (total_now + 1e-300)
            for v in range(n_classes):
                kept += top[v]
                purity += square[v] / (total[v] + 1e-300)
            if not plain:
                kept = np.inf
                for d in range(n_classes):
                    regret = 0.0
                    for v in range(n_classes):
                        regret += risk[d, v]
                        top[v] = risk[d, v] if d == 0 or risk[d, v] < top[v] else top[v]
                    kept = min(kept, regret)
                for v in range(n_classes):
                    kept -= top[v]
            fall = kept + ahead[case] * (purity - kept)
            falls[pair] = fall if fall > _NEGLIGIBLE * n_classes * total_now else 0.0
    return falls


@compiled()
def can_change(
    starts: np.ndarray,
    expert: np.ndarray,
    probabilities: np.ndarray,
    regrets: np.ndarray,
    decisions: np.ndarray,
    sway: np.ndarray,
    most: np.ndarray,
) -> np.ndarray:
    """False for a case whose decision stands whatever ``most`` of its experts answer.

    ``sway[j, b, c]`` is the most that an answer of j's can add to log(p_c / p_b).
    """
    n_classes = probabilities.shape[1]
    is_open, bounds = np.zeros(decisions.size, np.bool_), np.empty((2, n_classes))
    for case in range(decisions.size):
        own, best = case if len(regrets) > 1 else 0, decisions[case]
        for c in range(n_classes):
            for side in range(2):
                summed = largest = 0.0
                for pair in range(starts[case], starts[case + 1]):
                    step = sway[expert[pair], c, best] if side else sway[expert[pair], best, c]
                    summed, largest = summed + step, max(largest, step)
                reach = min(summed, most[case] * largest, 300.0)
                bounds[side, c] = probabilities[case, c] * np.exp(-reach if side else reach)
        for rival in range(n_classes):
            lead = 0.0
            for c in range(n_classes):
                saved = regrets[own, c, best] - regrets[own, c, rival]
                lead += saved * (bounds[0, c] if saved > 0 else bounds[1, c])
            if lead > 0:
                is_open[case] = True
                break
    return is_open


@compiled()
def running_products(starts: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """For each pair, the product of the factors before it in its case."""
    products = np.ones(factors.size)
    for case in range(starts.size - 1):
        for pair in range(starts[case] + 1, starts[case + 1]):
            products[pair] = products[pair - 1] * factors[pair - 1]
    return products
