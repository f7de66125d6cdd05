"""One case's questions over the rounds to go, by backward induction on the tree of its answers.

A case is reduced to two sides: its present decision is right (0), or it is not (1). An answer
agrees with the decision or dissents. With two classes nothing is lost. With more, a switch to side
1 may pick the wrong rival, and each dissent lowers that chance by a factor of its own.

Experts are asked in a fixed order, any number in a round, and the asking may stop after any round.
A tree is a heap: node 1 has no answers, and node i has the children 2 i (agrees) and 2 i + 1.
"""

import numpy as np

from .compiler import VECTORISED, compiled

DEPTH = 7  # the most experts in a tree
_STRONGEST = 2  # of them are there for their value, and the rest for their value per charge
_ROUNDING = 1e-12
_WRONG_RIVAL = 2  # the column of `dissents` that follows those of the sides


@compiled(VECTORISED)
def dissents(
    chances: np.ndarray, case: np.ndarray, sides: np.ndarray, odds: np.ndarray
) -> np.ndarray:
    """(pairs, 3): the chance of dissent on each side, and its factor on picking a wrong rival.

    ``sides`` is (cases, 2, classes), each class's share of a side. ``odds`` has the ratio of the
    sides' expected losses.

    An answer dissents if it overturns the decision, or has half as much log-odds against it as the
    strongest has. One that says little either way then counts as agreeing.
    """
    n_classes = chances.shape[1]
    found, said = np.zeros((case.size, 3)), np.empty((2, n_classes))
    named = np.empty(n_classes)
    for pair in range(case.size):
        said.fill(1e-100)
        named.fill(0.0)
        likeliest = missed = 0.0
        for c in range(n_classes):
            share = sides[case[pair], 1, c]
            likeliest = max(likeliest, share)
            for v in range(n_classes):
                named[v] = max(named[v], share * chances[pair, c, v])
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
            overturns = named[v] > odds[case[pair]] * said[0, v]
            if overturns or said[1, v] > np.sqrt(strongest) * said[0, v]:
                found[pair, 0] += said[0, v]
                found[pair, 1] += said[1, v]
                missed += said[1, v] - named[v]
        found[pair, _WRONG_RIVAL] = min(missed / (found[pair, 1] * (1 - likeliest) + _ROUNDING), 1)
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
    """Fill (2, nodes) with the chance of each side and node, by `dependence.PolyaUrn`."""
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
def _stop(
    tree: np.ndarray, pairs: np.ndarray, loss: np.ndarray, dissent: np.ndarray, work: np.ndarray
) -> None:
    """Put the loss from deciding at each node in row 0. ``loss`` is as in `values.Sides`."""
    work[1, 1] = loss[2]
    for level in range(pairs.size):
        factor = dissent[pairs[level], _WRONG_RIVAL]
        for node in range(1 << level, 2 << level):
            work[1, 2 * node], work[1, 2 * node + 1] = work[1, node], work[1, node] * factor
    for node in range(1, 2 << pairs.size):
        switching = tree[0, node] * loss[0] + tree[1, node] * work[1, node]
        work[0, node] = min(switching, tree[1, node] * loss[1])


@compiled(VECTORISED)
def _induct(
    tree: np.ndarray,
    pairs: np.ndarray,
    loss: np.ndarray,
    dissent: np.ndarray,
    charge: np.ndarray,
    rounds: int,
    work: np.ndarray,
) -> tuple[float, int]:
    """The least expected sum of charges and loss, and how many it asks in the first round."""
    depth, size = pairs.size, 0
    _stop(tree, pairs, loss, dissent, work)
    for node in range(1, 2 << depth):
        work[0, node] = min(work[0, node], (tree[0, node] + tree[1, node]) * loss[3])
    for _ in range(min(rounds, depth)):
        # Row 0 is the cost to go, and row 1 that of asking everyone down to the level ``end``.
        # Levels are improved from the root down, so each is read before this round changes it.
        for end in range(1, depth + 1):
            for node in range(1 << end, 2 << end):
                work[1, node] = work[0, node]
            before = work[0, 1]
            for level in range(end - 1, -1, -1):
                fee = charge[pairs[level]]
                for node in range(1 << level, 2 << level):
                    asking = (tree[0, node] + tree[1, node]) * fee
                    work[1, node] = work[1, 2 * node] + work[1, 2 * node + 1] + asking
                    work[0, node] = min(work[0, node], work[1, node])
            if work[0, 1] < before * (1 - _ROUNDING):
                size = end
    return work[0, 1], size


@compiled()
def _shortlist(first: int, end: int, value: np.ndarray, charge: np.ndarray, out: np.ndarray) -> int:
    """List the pairs for a tree, by falling value per charge, and count them."""
    count = 0
    for turn in range(min(DEPTH, end - first)):
        best, merit = -1, 0.0
        for pair in range(first, end):
            own = value[pair] if turn >= DEPTH - _STRONGEST else value[pair] / charge[pair]
            for earlier in range(count):
                own *= out[earlier] != pair
            if own > merit:
                best, merit = pair, own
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
    order = np.empty(DEPTH, np.intp)
    fewer, best = order.copy(), order.copy()
    for case in range(room.size):
        depth = _shortlist(starts[case], starts[case + 1], value, charge, order)
        if not depth:
            continue
        _grow(tree, order[:depth], priors[case], dissent, family, within, overlap)
        loss, reach = losses[case], min(depth, room[case])
        least, size = _induct(tree, order[:reach], loss, dissent, charge, rounds, work)
        for place in range(size):
            best[place] = order[place]
        while depth > 1:
            depth, reach, lowest, dropped = depth - 1, min(depth - 1, reach), np.inf, 0
            for place in range(depth + 1):
                _without(tree, depth + 1, place, other)
                for kept in range(depth):
                    fewer[kept] = order[kept + (kept >= place)]
                cost, asked = _induct(other, fewer[:reach], loss, dissent, charge, rounds, work)
                if cost < lowest * (1 - _ROUNDING):
                    lowest, dropped = cost, place
                if cost < least * (1 - _ROUNDING):
                    least, size = cost, asked
                    for kept in range(asked):
                        best[kept] = fewer[kept]
            _without(tree, depth + 1, dropped, other)
            tree, other = other, tree
            for place in range(dropped, depth):
                order[place] = order[place + 1]
        for place in range(size):
            gains[best[place]] = (min(priors[case, 1] * loss[1], loss[3]) - least) / size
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
    falls, tree, work = np.zeros(len(dissent)), np.empty((2, 2 << DEPTH)), np.empty((2, 2 << DEPTH))
    for case in range(starts.size - 1):
        pairs = np.arange(starts[case], min(starts[case + 1], starts[case] + DEPTH))
        _grow(tree, pairs, priors[case], dissent, family, within, overlap)
        _stop(tree, pairs, losses[case], dissent, work)
        before = work[0, 1]
        for level in range(1, pairs.size + 1):
            after = 0.0
            for node in range(1 << level, 2 << level):
                after += work[0, node]
            falls[pairs[level - 1]], before = max(before - after, 0.0), after
    return falls
