"""One case's questions over the rounds to go, by backward induction on the tree of its answers.

A case is reduced to two sides: its present decision is right (0), or it is not (1). An answer
agrees with the decision or dissents. With two classes nothing is lost.

Experts are asked in a fixed order, any number in a round, and the asking may stop after any round.
A tree is a heap: node 1 has no answers, and node i has the children 2 i (agrees) and 2 i + 1.
"""

import numpy as np

from .compiler import VECTORISED, compiled

DEPTH = 7  # the most experts in a tree
_STRONGEST = 2  # of them are there for their value, and the rest for their value per charge
_ROUNDING = 1e-12


@compiled(VECTORISED)
def dissents(chances: np.ndarray, case: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """(pairs, 2): the chance of dissent on each side, given (cases, 2, classes) their classes.

    An answer dissents if it has half as much log-odds against the decision as the strongest has.
    One that names some unlikely class, and so says little, then counts as agreeing.
    """
    n_classes = chances.shape[1]
    found, said = np.zeros((case.size, 2)), np.empty((2, n_classes))
    for pair in range(case.size):
        said.fill(1e-100)
        for side in range(2):
            for c in range(n_classes):
                share = sides[case[pair], side, c]
                if share > 0:
                    for v in range(n_classes):
                        said[side, v] += share * chances[pair, c, v]
        strongest = 1.0
        for v in range(n_classes):
            strongest = max(strongest, said[1, v] / said[0, v])
        for v in range(n_classes):
            if said[1, v] > np.sqrt(strongest) * said[0, v]:
                found[pair, 0] += said[0, v]
                found[pair, 1] += said[1, v]
    return found


@compiled(VECTORISED)
def _grow(
    tree: np.ndarray,
    pairs: np.ndarray,
    prior: np.ndarray,
    dissent: np.ndarray,
    family: np.ndarray,
    within: np.ndarray,
    overlap: float,
) -> None:
    """Fill (2, nodes) with the chance of each side and node, by `dependence.Dependence`."""
    seen, summed, tree[:, 1] = np.empty(1 << pairs.size), np.ones(pairs.size), prior
    for depth in range(pairs.size):
        pair, width = pairs[depth], 1 << depth
        seen[0], pull, expected_0, expected_1 = 0.0, 0.0, 0.0, 0.0
        for bit in range(depth):
            place = depth - 1 - bit
            correlation = within[pair] if family[pairs[place]] == family[pair] else overlap
            weight = correlation / summed[place]
            summed[place] += correlation
            summed[depth] += correlation
            pull += weight
            expected_0 += weight * dissent[pairs[place], 0]
            expected_1 += weight * dissent[pairs[place], 1]
            for node in range(1 << bit):
                seen[(1 << bit) + node] = seen[node] + weight
        share = min(pull, 1 - _ROUNDING)
        for side in range(2):
            expected, yes = expected_1 if side else expected_0, dissent[pair, side]
            up, down = share / (expected + _ROUNDING), share / (pull - expected + _ROUNDING)
            for node in range(width):
                against = yes * (1 - share + up * seen[node])
                agreeing = (1 - yes) * (1 - share + down * (pull - seen[node]))
                chance = tree[side, width + node] / (against + agreeing)
                tree[side, 2 * (width + node)] = chance * agreeing
                tree[side, 2 * (width + node) + 1] = chance * against


@compiled(VECTORISED)
def _without(tree: np.ndarray, depth: int, place: int, out: np.ndarray) -> None:
    """The tree in which the expert at ``place`` is not asked."""
    below = depth - 1 - place
    for side in range(2):
        for node in range(1 << (depth - 1), 1 << depth):
            agreed = node + (node >> below << below)
            out[side, node] = tree[side, agreed] + tree[side, agreed + (1 << below)]
        for node in range((1 << (depth - 1)) - 1, 0, -1):
            out[side, node] = out[side, 2 * node] + out[side, 2 * node + 1]


@compiled(VECTORISED)
def _induct(
    tree: np.ndarray, loss: np.ndarray, charge: np.ndarray, rounds: int, work: np.ndarray
) -> tuple[float, int]:
    """The least expected sum of charges and loss, and how many it asks in the first round."""
    depth, size = charge.size, 0
    for node in range(1, 2 << depth):
        work[0, node] = min(tree[0, node] * loss[0], tree[1, node] * loss[1])
    for _ in range(min(rounds, depth)):
        # Row 0 is the cost to go, and row 1 that of asking everyone down to the level ``end``.
        # Levels are improved from the root down, so each is read before this round changes it.
        for end in range(1, depth + 1):
            for node in range(1 << end, 2 << end):
                work[1, node] = work[0, node]
            before = work[0, 1]
            for level in range(end - 1, -1, -1):
                for node in range(1 << level, 2 << level):
                    asking = (tree[0, node] + tree[1, node]) * charge[level]
                    work[1, node] = work[1, 2 * node] + work[1, 2 * node + 1] + asking
                    work[0, node] = min(work[0, node], work[1, node])
            if work[0, 1] < before * (1 - _ROUNDING):
                size = end
    return work[0, 1], size


@compiled()
def _shortlist(value: np.ndarray, charge: np.ndarray, out: np.ndarray) -> int:
    """List the positions of the experts for a tree, by falling value per charge, and count them."""
    count = 0
    for turn in range(min(DEPTH, value.size)):
        best, merit = -1, 0.0
        for place in range(value.size):
            own = value[place] if turn >= DEPTH - _STRONGEST else value[place] / charge[place]
            for earlier in range(count):
                own *= out[earlier] != place
            if own > merit:
                best, merit = place, own
        if best < 0:
            break
        place = count
        while place and value[out[place - 1]] * charge[best] < value[best] * charge[out[place - 1]]:
            out[place] = out[place - 1]
            place -= 1
        out[place], count = best, count + 1
    return count


@compiled()
def first_rounds(
    starts: np.ndarray,
    priors: np.ndarray,
    losses: np.ndarray,
    dissent: np.ndarray,
    family: np.ndarray,
    within: np.ndarray,
    overlap: float,
    value: np.ndarray,
    charge: np.ndarray,
    room: np.ndarray,
    rounds: int,
) -> np.ndarray:
    """For the pairs to ask now, an equal share of their case's expected gain; 0 for the others.

    The gain is net of all the rounds' charges. A weak expert may not be worth their place before a
    stronger one, so the order is thinned by backward elimination, and the best one seen is kept.
    """
    gains, nodes = np.zeros(value.size), 2 << DEPTH
    tree, other, work = np.empty((2, nodes)), np.empty((2, nodes)), np.empty((2, nodes))
    order, best = np.empty(DEPTH, np.intp), np.empty(DEPTH, np.intp)
    fees, fewer = np.empty(DEPTH), np.empty(DEPTH)
    for case in range(room.size):
        first, end, loss = starts[case], starts[case + 1], losses[case]
        depth = _shortlist(value[first:end], charge[first:end], order)
        if not depth:
            continue
        for place in range(depth):
            order[place] += first
            fees[place] = charge[order[place]]
        _grow(tree, order[:depth], priors[case], dissent, family, within, overlap)
        least, size = _induct(tree, loss, fees[: min(depth, room[case])], rounds, work)
        for place in range(size):
            best[place] = order[place]
        while depth > 1:
            depth, lowest, dropped = depth - 1, np.inf, 0
            for place in range(depth + 1):
                _without(tree, depth + 1, place, other)
                for kept in range(depth):
                    fewer[kept] = fees[kept + (kept >= place)]
                cost, asked = _induct(other, loss, fewer[: min(depth, room[case])], rounds, work)
                if cost < lowest * (1 - _ROUNDING):
                    lowest, dropped = cost, place
                if cost < least * (1 - _ROUNDING):
                    least, size = cost, asked
                    for kept in range(asked):
                        best[kept] = order[kept + (kept >= place)]
            _without(tree, depth + 1, dropped, other)
            tree, other = other, tree
            for place in range(dropped, depth):
                order[place], fees[place] = order[place + 1], fees[place + 1]
        for place in range(size):
            gains[best[place]] = (priors[case, 1] * loss[1] - least) / size
    return gains


@compiled()
def falls_in_turn(
    starts: np.ndarray,
    priors: np.ndarray,
    losses: np.ndarray,
    dissent: np.ndarray,
    family: np.ndarray,
    within: np.ndarray,
    overlap: float,
) -> np.ndarray:
    """The expected fall in loss from each of a case's first `DEPTH` pairs, after those before."""
    falls, tree = np.zeros(len(dissent)), np.empty((2, 2 << DEPTH))
    for case in range(starts.size - 1):
        pairs = np.arange(starts[case], min(starts[case + 1], starts[case] + DEPTH))
        _grow(tree, pairs, priors[case], dissent, family, within, overlap)
        before = priors[case, 1] * losses[case, 1]
        for level in range(1, pairs.size + 1):
            after = 0.0
            for node in range(1 << level, 2 << level):
                after += min(tree[0, node] * losses[case, 0], tree[1, node] * losses[case, 1])
            falls[pairs[level - 1]], before = max(before - after, 0.0), after
    return falls
