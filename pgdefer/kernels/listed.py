"""Sparse two-class votes in a pass. As in `packed`, a vote indexes a table and a tally."""

from typing import NamedTuple

import numpy as np

from .compiler import VECTORISED
from .machine import (
    LANES,
    add_lanes,
    add_pair,
    inner,
    load,
    plus,
    prefetch,
    spread,
    store,
    times,
    uint64,
)
from .passes import WINDOW
from .regions import Gate, lanes_of


class Listed(NamedTuple):
    starts: np.ndarray  # (n + 1,) where each case's votes begin
    entries: np.ndarray  # member << bits | answer
    by_length: np.ndarray  # each window's cases, from the fewest votes to the most
    coded: np.ndarray  # empty, unless some vote is soft: then each one's u, and the units are 1


@inner()
def case_in_turn(listed: Listed, turn: int) -> int:
    """The order of visits hides the stream from the processor, so this fetches the next window."""
    ahead = min(uint64(turn) + uint64(WINDOW), uint64(listed.starts.size - 1))
    prefetch(listed.entries, listed.starts[ahead])
    return uint64(turn) - uint64(turn) % uint64(WINDOW) + listed.by_length[uint64(turn)]


@inner()
def fill(gate: Gate | None, weights: np.ndarray, units: np.ndarray, table: np.ndarray) -> None:
    """The partial score of every entry: a flat (bands, members, answers, lanes)."""
    lanes, m = uint64(lanes_of(gate)), uint64(units.shape[0])
    for band in range(uint64(weights.size) // (m * lanes)):
        for member in range(m):
            at = (band * m + member) * lanes
            for lane in range(lanes):
                table[at + at + lane] = units[member, 0] * weights[at + lane]
                table[at + at + lanes + lane] = units[member, 1] * weights[at + lane]


@inner(VECTORISED)
def fold(gate: Gate | None, tally: np.ndarray, units: np.ndarray, own: np.ndarray) -> None:
    """Add the tallies by entry to ``own``, the derivatives by member."""
    lanes, m = uint64(lanes_of(gate)), uint64(units.shape[0])
    span = lanes + lanes
    for band in range(uint64(own.size) // (m * span)):
        for member in range(m):
            at, no, yes = (band * m + member) * span, units[member, 0], units[member, 1]
            for lane in range(lanes):
                slope, bend = at + at + lane, at + at + lanes + lane
                own[at + lane] += no * tally[slope] + yes * tally[slope + span]
                own[at + lanes + lane] += no * no * tally[bend] + yes * yes * tally[bend + span]


@inner()
def gather(listed: Listed, table: np.ndarray, start: int, scores: np.ndarray) -> None:
    """Add the votes of the cases from ``start`` to their scores."""
    starts, entries, coded = listed.starts, listed.entries, listed.coded
    for turn in range(start, start + scores.size):
        case, total = case_in_turn(listed, turn), 0.0
        if coded.size:
            for e in range(starts[case], starts[case + uint64(1)]):
                total += table[entries[e]] * coded[e]
        else:
            for e in range(starts[case], starts[case + uint64(1)]):
                total += table[entries[e]]
        scores[case - uint64(start)] += total


@inner()
def scatter(
    listed: Listed, start: int, residuals: np.ndarray, curvatures: np.ndarray, tally: np.ndarray
) -> None:
    """The transpose of `gather`."""
    starts, entries, coded = listed.starts, listed.entries, listed.coded
    for turn in range(uint64(residuals.size)):
        i = turn - turn % uint64(WINDOW) + listed.by_length[uint64(start) + turn]
        case, residual, curvature = uint64(start) + i, residuals[i], curvatures[i]
        if coded.size:
            for e in range(starts[case], starts[case + uint64(1)]):
                add_pair(tally, entries[e], residual * coded[e], curvature * coded[e] * coded[e])
        else:
            for e in range(starts[case], starts[case + uint64(1)]):
                add_pair(tally, entries[e], residual, curvature)


@inner()
def gather_visits(
    listed: Listed, gate: Gate, table: np.ndarray, m: int, start: int, stop: int, parts: np.ndarray
) -> None:
    """Add the votes to the partial scores, a lane per region, of these cases' visits."""
    starts, entries, coded, lanes = listed.starts, listed.entries, listed.coded, uint64(LANES)
    for turn in range(start, stop):
        case = case_in_turn(listed, turn)
        for v in range(gate.starts[case], gate.starts[case + uint64(1)]):
            corner, at = gate.bands[v] * uint64(2 * m), (v - gate.starts[start]) * lanes
            part = load(parts, at)
            for e in range(starts[case], starts[case + uint64(1)]):
                row = load(table, (corner + entries[e]) * lanes)
                part = plus(part, times(row, spread(coded[e])) if coded.size else row)
            store(parts, at, part)


@inner()
def scatter_visits(
    listed: Listed,
    gate: Gate,
    m: int,
    start: int,
    stop: int,
    slopes: np.ndarray,
    bends: np.ndarray,
    tally: np.ndarray,
) -> None:
    """The transpose of `gather_visits`."""
    starts, entries, coded, lanes = listed.starts, listed.entries, listed.coded, uint64(LANES)
    for turn in range(start, stop):
        case = case_in_turn(listed, turn)
        for v in range(gate.starts[case], gate.starts[case + uint64(1)]):
            corner, at = gate.bands[v] * uint64(2 * m), (v - gate.starts[start]) * lanes
            slope, bend = load(slopes, at), load(bends, at)
            for e in range(starts[case], starts[case + uint64(1)]):
                if coded.size:
                    u = spread(coded[e])
                    add_lanes(tally, corner + entries[e], times(slope, u), times(bend, times(u, u)))
                else:
                    add_lanes(tally, corner + entries[e], slope, bend)
