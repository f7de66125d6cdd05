"""What one answer is expected to do for a case, over (case, expert) pairs listed case by case."""

import numpy as np

from .compiler import VECTORISED, compiled

NEGLIGIBLE = 1e-14  # a class with less chance is passed over


@compiled(VECTORISED)
def answer_chances(
    case: np.ndarray,
    expert: np.ndarray,
    probabilities: np.ndarray,
    records: np.ndarray,
    visits: np.ndarray,
    regions: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """(pairs, classes, answers): each expert's record, blended over the case's regions."""
    n_classes = probabilities.shape[1]
    chances = np.zeros((case.size, n_classes, n_classes))
    for pair in range(case.size):
        i, j = case[pair], expert[pair]
        first, end = (visits[i], visits[i + 1]) if len(records) > 1 else (0, 1)
        for visit in range(first, end):
            region, share = (np.intp(regions[visit]), shares[visit]) if visits.size else (0, 1.0)
            for c in range(n_classes):
                if probabilities[i, c] >= NEGLIGIBLE:
                    for v in range(n_classes):
                        chances[pair, c, v] += share * records[region, j, c, v]
    return chances


@compiled(VECTORISED)
def condition(
    chances: np.ndarray,
    case: np.ndarray,
    expert: np.ndarray,
    starts: np.ndarray,
    voter: np.ndarray,
    answer: np.ndarray,
    records: np.ndarray,
    family: np.ndarray,
    within: np.ndarray,
    overlap: float,
) -> None:
    """Move the ``chances`` toward the answers that each case has, by `dependence.PolyaUrn`."""
    n_classes, last = chances.shape[1], -1
    weight, square = np.empty(family.size), (n_classes, n_classes)
    seen, expected, pull = np.empty(n_classes), np.empty(square), 0.0
    own_seen, own_expected = np.empty(n_classes), np.empty(square)
    for pair in range(case.size):
        first, end, j = starts[case[pair]], starts[case[pair] + 1], expert[pair]
        if first == end:
            continue
        if case[pair] != last:
            last, pull = case[pair], 0.0
            seen.fill(0.0)
            expected.fill(1e-300)
            for vote in range(first, end):
                k, summed = voter[vote], 1.0
                for other in range(first, end):
                    if other != vote:
                        summed += within[k] if family[voter[other]] == family[k] else overlap
                weight[k] = 1 / summed
                pull += _add_vote(seen, expected, answer[vote], records[k], overlap / summed)
        own_pull = pull
        for c in range(n_classes):
            own_seen[c] = seen[c]
            for v in range(n_classes):
                own_expected[c, v] = expected[c, v]
        for vote in range(first, end):
            k = voter[vote]
            if family[k] == family[j]:
                extra = (within[j] - overlap) * weight[k]
                own_pull += _add_vote(own_seen, own_expected, answer[vote], records[k], extra)
        own_pull = min(own_pull, 1 - NEGLIGIBLE)
        for c in range(n_classes):
            total = 1e-300
            for v in range(n_classes):
                chances[pair, c, v] *= 1 - own_pull + own_pull * own_seen[v] / own_expected[c, v]
                total += chances[pair, c, v]
            for v in range(n_classes):
                chances[pair, c, v] /= total


@compiled(VECTORISED)
def _add_vote(
    seen: np.ndarray, expected: np.ndarray, answer: int, record: np.ndarray, weight: float
) -> float:
    seen[answer] += weight
    for c in range(seen.size):
        for v in range(seen.size):
            expected[c, v] += weight * (record[c, v] + NEGLIGIBLE)
    return weight


@compiled(VECTORISED)
def expected_falls(
    chances: np.ndarray,
    case: np.ndarray,
    probabilities: np.ndarray,
    regrets: np.ndarray,
    stakes: np.ndarray,
    plain: bool,
    ahead: np.ndarray,
) -> np.ndarray:
    """Each pair's expected fall in (1 - ahead) least regret + ahead Gini impurity.

    The impurity of the masses w = probabilities * stakes is sum(w) - sum(w^2) / sum(w). ``plain``
    says that every mistake on a class costs its stake, which saves a loop over the decisions.
    ``regrets`` and ``stakes`` have a row for each case, or one for all.
    """
    n_classes = probabilities.shape[1]
    falls = np.zeros(case.size)
    top, total, square = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    risk = np.empty((n_classes, n_classes))
    for pair in range(case.size):
        own = case[pair] if len(regrets) > 1 else 0
        top_now = total_now = square_now = 0.0
        for v in range(n_classes):
            top[v] = total[v] = square[v] = 0.0
        if not plain:
            risk.fill(0.0)
        for c in range(n_classes):
            chance = probabilities[case[pair], c]
            if chance < NEGLIGIBLE:
                continue
            mass = chance * stakes[own, c]
            top_now = max(top_now, mass)
            total_now += mass
            square_now += mass * mass
            for v in range(n_classes):
                joint = mass * chances[pair, c, v]
                top[v] = joint if joint > top[v] else top[v]
                total[v] += joint
                square[v] += joint * joint
            if not plain:
                for d in range(n_classes):
                    regret = chance * regrets[own, c, d]
                    for v in range(n_classes):
                        risk[d, v] += regret * chances[pair, c, v]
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
        fall = kept + ahead[pair] * (purity - kept)
        falls[pair] = fall if fall > NEGLIGIBLE * n_classes * total_now else 0.0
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
