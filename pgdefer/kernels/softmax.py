"""One fused pass over votes of many classes: scores, log-loss, gradient and the Hessian's diagonal.

A block's scores lie class by class, so that the softmax runs along the cases. Under the identity
table a vote is a *point*: it adds its weight to one score, and reads one residual back. Members
who give whole vectors, and regions, are the work of `vectors`, and are compiled only if present.

When every expert votes on every case, most votes are right. The pass then reads only the *misses*:
it counts everyone for the label, and a miss moves a weight from there to the answer given.
"""

from typing import NamedTuple

import numpy as np

from . import passes, vectors
from .compiler import VECTORISED, compiled
from .elementary import exp_below_zero, log_above_one
from .listed import Listed, case_in_turn
from .machine import add_pair, inner, uint64
from .passes import GRADIENT, GRAM, LOSS, SCORE, WINDOW
from .regions import Gate, lanes_of, lay_out, read_out
from .vectors import BLOCK, PITCH, Vectors

_LABEL, _WEIGHT, _LOSS, _TOP, _TOTAL, _WRONG = range(6)
N_PER_CASE = 6


class Sizes(NamedTuple):
    n_classes: int
    bits: int  # of an entry's answer
    n_members: int
    n_regions: int
    scale: float
    direct: bool  # the votes are points, and there is one region
    n_voters: int  # if only misses are listed, the number of experts; or else 0


@inner()
def add_intercepts(sizes: Sizes, x: np.ndarray, count: int, scores: np.ndarray) -> None:
    """To a flat (classes, PITCH) of scores. They are 0 unless x has them."""
    n_weights = sizes.n_regions * sizes.n_members
    for c in range(1, 1 + x.size - n_weights):
        intercept, row = x[n_weights + c - 1], scores[c * PITCH :]
        for t in range(count):
            row[t] += intercept


@inner()
def _add_points(
    sizes: Sizes,
    listed: Listed,
    weights: np.ndarray,
    cases: np.ndarray,
    firsts: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Add the cases' votes to their scores. They take turns, so that no addition waits."""
    starts, entries, pitch, count = listed.starts, listed.entries, uint64(PITCH), uint64(cases.size)
    bits, mask, shortest = uint64(sizes.bits), uint64((1 << sizes.bits) - 1), uint64(entries.size)
    for t in range(count):
        firsts[t] = starts[cases[t]]
        shortest = min(shortest, starts[cases[t] + uint64(1)] - firsts[t])
    for turn in range(shortest):
        later = entries[turn:]
        for t in range(count):
            entry = later[firsts[t]]
            scores[(entry & mask) * pitch + t] += weights[entry >> bits]
    for t in range(count):
        for e in range(firsts[t] + shortest, starts[cases[t] + uint64(1)]):
            scores[(entries[e] & mask) * pitch + t] += weights[entries[e] >> bits]


@inner()
def _add_hits(
    n_classes: int, everyone: float, count: int, scores: np.ndarray, per_case: np.ndarray
) -> None:
    """Give each label the weight of those who did not miss."""
    left = per_case[_TOTAL]
    for t in range(count):
        left[t] = everyone
    for c in range(n_classes):
        row = scores[c * PITCH :]
        for t in range(count):
            left[t] -= row[t]
    for t in range(uint64(count)):
        scores[uint64(per_case[_LABEL, t]) * uint64(PITCH) + t] += left[t]


@inner()
def _scatter_misses(
    sizes: Sizes,
    listed: Listed,
    cases: np.ndarray,
    labels: np.ndarray,
    pairs: np.ndarray,
    tally: np.ndarray,
) -> tuple[float, float]:
    """Add what each miss changes, and return the derivatives of an expert who never misses."""
    starts, entries, pitch, one = listed.starts, listed.entries, uint64(2 * PITCH), uint64(1)
    bits, mask, slopes, bends = uint64(sizes.bits), uint64((1 << sizes.bits) - 1), 0.0, 0.0
    for t in range(cases.size):
        own, hit = pairs[2 * t :], uint64(labels[cases[t]]) * pitch
        slope, bend = own[hit], own[hit + one]
        slopes, bends = slopes + slope, bends + bend
        for e in range(starts[cases[t]], starts[cases[t] + one]):
            at = (entries[e] & mask) * pitch
            add_pair(tally, entries[e] >> bits, own[at] - slope, own[at + one] - bend)
    return slopes, bends


@inner()
def _scatter_points(
    sizes: Sizes, listed: Listed, cases: np.ndarray, pairs: np.ndarray, tally: np.ndarray
) -> None:
    starts, entries, pitch = listed.starts, listed.entries, uint64(2 * PITCH)
    bits, mask = uint64(sizes.bits), uint64((1 << sizes.bits) - 1)
    for t in range(cases.size):
        own = pairs[2 * t :]
        for e in range(starts[cases[t]], starts[cases[t] + uint64(1)]):
            at = (entries[e] & mask) * pitch
            add_pair(tally, entries[e] >> bits, own[at], own[at + uint64(1)])


@inner({"contract"})
def normalise(n_classes: int, count: int, scores: np.ndarray, per_case: np.ndarray) -> None:
    """Turn the scores into probabilities, and each case's own score into its loss.

    The wrong classes are also summed apart, since 1 - p would lose a small sum to rounding.
    """
    labels, wrong = per_case[_LABEL], per_case[_WRONG]
    losses, tops, totals = per_case[_LOSS], per_case[_TOP], per_case[_TOTAL]
    for t in range(count):
        tops[t], totals[t], wrong[t] = scores[t], 0.0, 0.0
    for c in range(1, n_classes):
        row = scores[c * PITCH :]
        for t in range(count):
            tops[t] = row[t] if row[t] > tops[t] else tops[t]
    for c in range(n_classes):
        row = scores[c * PITCH :]
        for t in range(count):
            row[t] = exp_below_zero(row[t] - tops[t])
        for t in range(count):
            totals[t] += row[t]
            wrong[t] += 0.0 if labels[t] == c else row[t]
    for t in range(count):
        losses[t] = (tops[t] - losses[t]) + log_above_one(totals[t])
        totals[t] = 1.0 / totals[t]
        wrong[t] *= totals[t]
    for c in range(n_classes):
        row = scores[c * PITCH :]
        for t in range(count):
            row[t] *= totals[t]


@inner()
def _centre(n_classes: int, count: int, scores: np.ndarray, per_case: np.ndarray) -> None:
    """For ``GRAM``: the "probabilities" whose residuals are (I - 11' / C) scores / 2."""
    for t in range(count):
        mean = 0.0
        for c in range(n_classes):
            mean += scores[c * PITCH + t] / n_classes
        for c in range(n_classes):
            scores[c * PITCH + t] = (scores[c * PITCH + t] - mean) / 2
        per_case[_WRONG, t] = -scores[int(per_case[_LABEL, t]) * PITCH + t]


@inner(VECTORISED)
def _differentiate(
    n_classes: int,
    count: int,
    shares: np.ndarray,
    per_case: np.ndarray,
    pairs: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Each score's residual and curvature, side by side; add up the intercepts' and the loss."""
    labels, q, losses, loss = per_case[_LABEL], per_case[_WEIGHT], per_case[_LOSS], 0.0
    for t in range(count):
        loss += q[t] * losses[t]
    sums[0, -1] += loss
    wrong = per_case[_WRONG]
    for c in range(n_classes):
        row, own, slope, bend = shares[c * PITCH :], pairs[2 * c * PITCH :], 0.0, 0.0
        for t in range(uint64(count)):
            share, rest = row[t], wrong[t]
            residual = q[t] * (-rest if labels[t] == c else share)
            curvature = q[t] * share * (rest if labels[t] == c else 1.0 - share)
            own[t + t], own[t + t + uint64(1)] = residual, curvature
            slope, bend = slope + residual, bend + curvature
        if c:
            sums[0, c - 1 - n_classes] += slope
            sums[1, c - 1 - n_classes] += bend


@inner()
def _report(
    n_classes: int,
    mode: int,
    cases: np.ndarray,
    scores: np.ndarray,
    pairs: np.ndarray,
    losses: np.ndarray,
    per_case: np.ndarray,
) -> None:
    """Write out the losses, the scores, both derivatives, or the curvatures summed over classes."""
    for t in range(cases.size):
        case, bend = np.int64(cases[t]), 0.0
        if mode == LOSS:
            per_case[0, case] = losses[t]
        elif mode == SCORE:
            for c in range(n_classes):
                per_case[0, case * n_classes + c] = scores[c * PITCH + t]
        elif mode == GRADIENT:
            for c in range(n_classes):
                for order in range(2):
                    per_case[order, case * n_classes + c] = pairs[2 * (c * PITCH + t) + order]
        else:
            for c in range(n_classes):
                bend += pairs[2 * (c * PITCH + t) + 1]
            per_case[0, case] = bend


@compiled()
def sweep(
    sizes: Sizes,
    listed: Listed,
    others: Vectors | None,
    gate: Gate | None,
    labels: np.ndarray,
    q: np.ndarray,
    x: np.ndarray,
    _fixed_intercept: float,
    mode: int,
    stride: int,
    sums: np.ndarray,
    per_case: np.ndarray,
    per_visit: np.ndarray,
    counters: np.ndarray,
    bell: np.ndarray,
    leads: bool,
) -> bool:
    """One thread's part of a pass, as `passes` describes. Fixed intercepts are 0."""
    n_chunks, n_classes, k, m = sums.shape[0], sizes.n_classes, sizes.n_regions, sizes.n_members
    if not passes.begin(counters, bell, leads, n_chunks):
        return passes.wait(counters, bell, leads, n_chunks)
    weights = np.empty((k + -k % lanes_of(gate)) * m)
    lay_out(gate, x, k, m, sizes.scale, weights)
    everyone = 0.0
    for j in range(sizes.n_voters):
        everyone += weights[j]
    tally = np.empty(2 * weights.size * (mode >= GRADIENT))
    values, indices = np.zeros((N_PER_CASE, BLOCK)), np.empty((2, BLOCK), np.uint64)
    scores, pairs = np.empty(n_classes * PITCH), np.empty(2 * n_classes * PITCH)
    if others is not None:
        lists = vectors.new_lists(others, listed, n_classes)

    for _ in range(n_chunks):
        chunk, beginning, end = passes.claim(counters, n_chunks, listed.starts.size - 1)
        if chunk >= n_chunks:
            break
        passes.clear(tally)
        slope = bend = 0.0
        for window in range(beginning, end, WINDOW * stride):
            for start in range(window, min(window + WINDOW, end), BLOCK):
                count = min(BLOCK, end - start)
                cases = indices[0, :count]
                for t in range(count):
                    cases[t] = case_in_turn(listed, start + t)
                if labels.size:
                    for t in range(uint64(count)):
                        values[_LABEL, t] = labels[cases[t]]
                if mode != SCORE:
                    for t in range(uint64(count)):
                        values[_WEIGHT, t] = q[cases[t]]
                passes.clear(scores)
                if gate is None and sizes.direct:
                    _add_points(sizes, listed, weights, cases, indices[1], scores)
                    if sizes.n_voters:
                        _add_hits(n_classes, everyone, count, scores, values)
                add_intercepts(sizes, x, count, scores)
                if others is not None:
                    vectors.enlist(
                        sizes, listed, others, gate, weights, cases, not sizes.direct, lists
                    )
                    vectors.gather(n_classes, others, lists, cases, mode != GRAM, scores)
                if mode != SCORE:
                    for t in range(uint64(count)):
                        values[_LOSS, t] = scores[uint64(labels[cases[t]] * PITCH) + t]
                    if mode == GRAM:
                        _centre(n_classes, count, scores, values)
                    else:
                        normalise(n_classes, count, scores, values)
                if mode > LOSS:
                    _differentiate(n_classes, count, scores, values, pairs, sums[chunk])
                if per_case.size:
                    _report(n_classes, mode, cases, scores, pairs, values[_LOSS], per_case)
                if mode < GRADIENT:
                    continue
                if gate is None and sizes.n_voters:
                    more = _scatter_misses(sizes, listed, cases, labels, pairs, tally)
                    slope, bend = slope + more[0], bend + more[1]
                elif gate is None and sizes.direct:
                    _scatter_points(sizes, listed, cases, pairs, tally)
                if others is not None:
                    vectors.transpose(n_classes, count, scores, lists)
                    vectors.differentiate(others, lists, cases, labels, q, pairs)
                    vectors.scatter(gate, weights, m, lists, cases, tally, per_visit)
        if mode >= GRADIENT:
            for j in range(0, 2 * sizes.n_voters, 2):
                tally[j], tally[j + 1] = tally[j] + slope, max(tally[j + 1] + bend, 0.0)
            read_out(gate, tally, k, m, sums[chunk])
        passes.deliver(counters)
    return passes.wait(counters, bell, leads, n_chunks)
