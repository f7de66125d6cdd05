"""The votes that an expert cast before they changed, which say little of them now."""

from dataclasses import replace

import numpy as np

from ...committees import Committee
from ...core.checks import Floats, Indices
from ..cases import Cases
from .difficulty import Ballots
from .drift import Baseline

# Votes are set aside only on much clearer evidence than an alarm needs.
_BY_CHANCE = 1e-3
_PARTS, _WORTH_A_LOOK = 24, 4.0  # the second is in standard errors


def may_have_changed(cases: Cases, posterior: Floats) -> bool:
    """A quick look, which spares most fits the search: does anyone's disagreement have a step?

    It is also set off by a change in routing or in the classes, which the search then sees through.
    """
    case, expert, vote = cases.votes.triples()
    part = np.empty(len(cases), np.intp)
    part[cases.in_time] = np.arange(len(cases)) * _PARTS // len(cases)
    cell, size = expert * _PARTS + part[case], len(cases.experts) * _PARTS
    differs = np.rint(vote) != posterior.argmax(axis=1)[case]
    seen, events = (
        np.bincount(cell, a, size).reshape(-1, _PARTS).cumsum(axis=1) for a in (None, differs)
    )
    early, rate = seen / seen[:, -1:].clip(1), events[:, -1:] / seen[:, -1:].clip(1)
    variance = seen * (1 - early) * rate * (1 - rate)
    return bool(((events - seen * rate) ** 2 > _WORTH_A_LOOK**2 * (variance + 0.5)).any())


def change_points(ballots: Ballots) -> dict[int, int]:
    """For each expert who has changed, the first case since. The cases are in the order of time."""
    changes = Baseline.blank(ballots).changes(ballots, _BY_CHANCE)
    return {each.subject: each.start for each in changes if each.subject >= 0}


def without_stale(cases: Cases, since: Indices) -> Cases:
    """With only the votes on cases whose place in time is at least their expert's ``since``."""
    pairs = Committee.of(cases.votes, len(cases.experts))
    fresh = pairs.subset(np.argsort(cases.in_time)[pairs.case] >= since[pairs.expert])
    return replace(cases, votes=fresh.restrict(cases.votes))


def stale_notes(cases: Cases, fresh: Cases, since: Indices) -> list[str]:
    if not (changed := [repr(cases.experts[j]) for j in np.flatnonzero(since)]):
        return []
    return [
        f"The answers of {len(changed):,} expert(s) changed part of the way through the cases "
        f"({', '.join(changed[:5])}{', ...' * (len(changed) > 5)}). They are judged on their votes "
        f"since, and {cases.votes.n_votes - fresh.votes.n_votes:,} earlier ones are set aside."
    ]
