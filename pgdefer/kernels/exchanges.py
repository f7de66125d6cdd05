"""Min-cost flow on a graph whose nodes are experts and whose edges move one question.

An edge j -> l replaces j by l in the committee that loses least by it. The node *nobody* follows
the experts: an edge to it drops a question, and an edge from it adds one. The *sink* comes last,
and its arcs carry the limits. A case's worth is a valuation with gross substitutes, so a plan is
optimal once it is within the limits and no edge gains at the nodes' prices.
"""

import heapq
from typing import NamedTuple

import numpy as np

from .compiler import compiled

_ROUNDING = 1e-13


class Offers(NamedTuple):
    """The questions that could be asked, case by case and by falling worth within a case.

    A committee whose members have worths w_0 >= w_1 >= ... is worth sum_r discount_r w_r.
    """

    starts: np.ndarray  # (cases + 1,)
    expert: np.ndarray  # (pairs,)
    worth: np.ndarray  # (pairs,)
    discount: np.ndarray  # (pairs,): a case's r-th entry is for its r-th member; it never rises
    most: np.ndarray  # (cases,): the largest committee, at most the case's number of pairs
    fill: bool  # whether every committee must be that large


class Seats(NamedTuple):
    """The cases that each node holds, and a tournament tree of their cheapest edges.

    A leaf covers ``block`` seats. A node with fewer seats has no tree, and is scanned instead.
    """

    starts: np.ndarray  # (nodes + 1,)
    case: np.ndarray  # (seats,), or -1
    vacant: np.ndarray  # (seats,): a node's free seats follow its first ``load`` entries
    of_pair: np.ndarray  # (pairs,)
    block: int
    trees: np.ndarray  # (nodes + 1,): where each tree's rows begin; its root is row 1
    stale: np.ndarray  # (rows,)
    loss: np.ndarray  # (rows, nodes): the cheapest edge to each node
    via: np.ndarray  # (rows, nodes): its case


@compiled()
def _gains(
    offers: Offers, held: np.ndarray, case: int, without: int, charge: np.ndarray, out: np.ndarray
) -> bool:
    """What each pair would add to the committee less the pair ``without``. False if it is full."""
    starts, expert, worth, discount, most, _ = offers
    first, rank, demotion = starts[case], 0, 0.0
    for pair in range(first, starts[case + 1]):
        rank += held[pair] and pair != without
    if rank >= most[case]:
        return False
    for pair in range(starts[case + 1] - 1, first - 1, -1):
        if held[pair] and pair != without:
            rank -= 1
            demotion += (discount[first + rank] - discount[first + rank + 1]) * worth[pair]
            out[pair - first] = -np.inf
        else:
            out[pair - first] = (
                discount[first + rank] * worth[pair] - demotion - charge[expert[pair]]
            )
    return True


@compiled()
def demand(offers: Offers, charge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each case's best committee when expert j charges ``charge[j]``: its pairs, and their gains.

    With gross substitutes, adding the best pair while it gains is exact, for every size.
    """
    held, gain, count = np.zeros(offers.worth.size, np.bool_), np.empty(charge.size), 0
    room = 0
    for most in offers.most:  # To load numba's sum would import SciPy's BLAS.
        room += most
    taken, gains = np.empty(room, np.intp), np.empty(room)
    for case in range(offers.most.size):
        first, best = offers.starts[case], int(np.intp(0))
        while _gains(offers, held, case, np.intp(-1), charge, gain):
            for place in range(offers.starts[case + 1] - first):
                if place == 0 or gain[place] > gain[best]:
                    best = place
            if gain[best] <= 0 and not offers.fill:
                break
            held[first + best], taken[count], gains[count] = True, first + best, gain[best]
            count += 1
    return taken[:count], gains[:count]


@compiled()
def temptations(offers: Offers, held: np.ndarray, charge: np.ndarray) -> np.ndarray:
    """The most that each pair would gain by joining its committee or by replacing a member."""
    best, gain = np.full(held.size, -np.inf), np.empty(charge.size)
    for case in range(offers.most.size):
        first, end = offers.starts[case], offers.starts[case + 1]
        for own in range(first, end + 1):
            if (own == end or held[own]) and _gains(offers, held, case, own, charge, gain):
                given_up = gain[own - first] if own < end else 0.0
                for pair in range(first, end):
                    best[pair] = max(best[pair], gain[pair - first] - given_up)
    return best


@compiled()
def _scan(
    offers: Offers,
    held: np.ndarray,
    toll: np.ndarray,
    node: int,
    cases: np.ndarray,
    loss: np.ndarray,
    via: np.ndarray,
    reached: np.ndarray,
    gain: np.ndarray,
) -> int:
    """Lower ``loss`` to the node's edges through ``cases``. List and count the nodes reached."""
    nobody, count = toll.size, 0
    for case in cases:
        if case < 0:
            continue
        first, end, own = offers.starts[case], offers.starts[case + 1], -1
        for pair in range(first, end):
            if offers.expert[pair] == node:
                own = pair
        if not _gains(offers, held, np.intp(case), own, toll, gain):
            continue
        given_up = gain[own - first] if own >= 0 else 0.0
        for pair in range(first, end):
            target, lost = offers.expert[pair], given_up - gain[pair - first]
            if pair == own:
                target, lost = nobody, np.inf if offers.fill else given_up
            if lost < loss[target]:
                if loss[target] == np.inf:
                    reached[count] = target
                    count += 1
                loss[target], via[target] = lost, case
    return count


@compiled()
def _refresh(
    offers: Offers,
    held: np.ndarray,
    toll: np.ndarray,
    seats: Seats,
    node: int,
    reached: np.ndarray,
    gain: np.ndarray,
) -> None:
    """Recompute the stale rows of a node's tree, children first."""
    base, stale, loss, via = seats.trees[node], seats.stale, seats.loss, seats.via
    leaves, row = (seats.trees[node + 1] - base) // 2, 1
    while stale[base + 1]:
        here, left = base + row, base + 2 * row
        if row >= leaves:
            first = seats.starts[node] + (row - leaves) * seats.block
            cases = seats.case[first : min(first + seats.block, seats.starts[node + 1])]
            for target in range(loss.shape[1]):
                loss[here, target] = np.inf
            _scan(offers, held, toll, node, cases, loss[here], via[here], reached, gain)
        elif stale[left] or stale[left + 1]:
            row = 2 * row + (not stale[left])
            continue
        else:
            for target in range(loss.shape[1]):
                child = left + (loss[left + 1, target] < loss[left, target])
                loss[here, target], via[here, target] = loss[child, target], via[child, target]
        stale[here] = False
        row //= 2


@compiled()
def _spoil(seats: Seats, node: int, seat: int) -> None:
    base = seats.trees[node]
    leaves = (seats.trees[node + 1] - base) // 2
    row = leaves + (seat - seats.starts[node]) // seats.block
    while leaves and row and not seats.stale[base + row]:
        seats.stale[base + row] = True
        row //= 2


@compiled()
def _move(
    offers: Offers, held: np.ndarray, seats: Seats, load: np.ndarray, case: int, old: int, new: int
) -> None:
    """Give the case's question for ``old`` to ``new``. Either may be nobody."""
    for pair in range(offers.starts[case], offers.starts[case + 1]):
        expert = np.intp(offers.expert[pair])
        if expert == new:
            seats.of_pair[pair] = seats.vacant[seats.starts[new] + load[new]]
            seats.case[seats.of_pair[pair]], held[pair] = case, True
            load[new] += 1
        if held[pair]:
            _spoil(seats, expert, np.intp(seats.of_pair[pair]))
        if expert == old:
            load[old] -= 1
            seats.vacant[seats.starts[old] + load[old]] = seats.of_pair[pair]
            seats.case[seats.of_pair[pair]], held[pair] = -1, False
    if not offers.fill:
        _spoil(seats, load.size, seats.starts[load.size] + case)


@compiled()
def _has_room(limit: np.ndarray, flow: np.ndarray, node: int, outward: bool) -> bool:
    """Whether a unit can go from the node to the sink, or (``outward``) from the sink to it."""
    return flow[node] > 0 if outward == (node < flow.size - 1) else flow[node] < limit[node]


@compiled()
def settle(
    offers: Offers,
    held: np.ndarray,
    toll: np.ndarray,
    seats: Seats,
    limit: np.ndarray,
    flow: np.ndarray,
    excess: np.ndarray,
    price: np.ndarray,
    scale: float,
) -> None:
    """Send each unit of excess along a shortest path to a deficit, and update the prices.

    ``held`` must be the demand at ``price``. ``flow``, within ``limit``, runs from each expert to
    the sink, and from the sink to nobody. Excess that has no path stays where it is.

    Nobody and the sink neighbour every expert, so a search through them covers the whole graph.
    An expert's excess therefore stops at them, and their own searches serve many deficits at once.
    """
    nobody, sink = toll.size, toll.size + 1
    load = np.zeros(nobody, np.intp)
    for case in range(offers.most.size):
        for pair in range(offers.starts[case], offers.starts[case + 1]):
            if held[pair]:
                seats.of_pair[pair] = seats.starts[offers.expert[pair]] + load[offers.expert[pair]]
                seats.case[seats.of_pair[pair]] = case
                load[offers.expert[pair]] += 1
    distance, loss, gain = np.full(sink + 1, np.inf), np.full(sink + 1, np.inf), np.empty(sink)
    done, via = np.zeros(sink + 1, np.bool_), np.empty(sink + 1, np.int32)
    before, through = np.empty(sink + 1, np.intp), np.empty(sink + 1, np.intp)
    reached, seen = np.empty(sink + 1, np.intp), np.empty(sink + 1, np.intp)
    ends, moved_in, search = np.empty(sink + 1, np.intp), np.zeros(offers.most.size, np.intp), 0

    for source in range(sink + 1):
        while excess[source] > 0:
            distance[source], seen[0], n_seen, n_ends, length = 0.0, source, 1, 0, 0.0
            queue, wanted = [(0.0, source)], 1 if source < nobody else excess[source]
            while queue:
                far, rank = heapq.heappop(queue)
                node = rank if rank >= 0 else -1 - rank
                if done[node]:
                    continue
                done[node], count = True, 0
                if excess[node] < 0 or source < nobody <= node:
                    ends[n_ends], length = node, far
                    n_ends += 1
                    wanted -= max(-excess[node], 1)
                    if wanted <= 0:
                        break
                if node == sink:
                    for target in range(sink):
                        if _has_room(limit, flow, target, True):
                            reached[count], loss[target] = target, 0.0
                            count += 1
                elif seats.trees[node] == seats.trees[node + 1]:
                    cases = seats.case[seats.starts[node] : seats.starts[node + 1]]
                    count = _scan(offers, held, toll, node, cases, loss, via, reached, gain)
                else:
                    _refresh(offers, held, toll, seats, node, reached, gain)
                    root, count = seats.trees[node] + 1, sink
                    for target in range(sink):
                        reached[target] = target
                        loss[target] = seats.loss[root, target]
                        via[target] = seats.via[root, target]
                if node < sink and _has_room(limit, flow, node, False):
                    reached[count], loss[sink] = sink, 0.0
                    count += 1
                margin = _ROUNDING * (scale + far + abs(price[node]))
                for target in reached[:count]:
                    step, loss[target] = loss[target] + price[target] - price[node], np.inf
                    further = far + step if step > margin else far
                    # A tie keeps the earlier edge. The path then has no shortcut, which is what
                    # lets two of its edges change one committee and still add up.
                    if not done[target] and further + margin < distance[target]:
                        if distance[target] == np.inf:
                            seen[n_seen] = target
                            n_seen += 1
                        distance[target] = further
                        before[target], through[target] = node, via[target]
                        soon = excess[target] < 0 or target >= nobody  # first among equals
                        heapq.heappush(queue, (further, -1 - target if soon else target))

            for node in seen[:n_seen]:
                price[node] += max(length - distance[node], 0.0)
                distance[node], done[node] = np.inf, False
            if not n_ends:
                break
            search += 1
            for end in ends[:n_ends]:
                node = end
                while node != source:  # has an earlier path of this search spoilt an edge?
                    start = before[node]
                    if sink in (start, node):
                        if not _has_room(limit, flow, min(start, node), start == sink):
                            break
                    elif moved_in[through[node]] == search:
                        break
                    node = start
                if node != source:
                    continue
                excess[source] -= 1
                excess[end] += 1
                while end != source:
                    start = before[end]
                    if end == sink:
                        flow[start] += 1 if start < nobody else -1
                    elif start == sink:
                        flow[end] -= 1 if end < nobody else -1
                    else:
                        _move(offers, held, seats, load, through[end], start, end)
                        moved_in[through[end]] = search
                    end = start
