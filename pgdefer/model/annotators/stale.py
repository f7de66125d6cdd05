"""The votes that an expert cast before they changed, which say little of them now."""

from dataclasses import dataclass, replace

import numpy as np

from ...committees import Committee
from ...core.checks import Indices
from ...core.votes import Votes
from ..cases import Cases
from .difficulty import Observations
from .drift import CLEAR, Baseline, Change


def changes_among(seen: Observations) -> list[Change]:
    """Between the earlier and the later of these cases, which are in the order of time."""
    return Baseline.blank(seen).changes(seen, CLEAR)


def without_stale(cases: Cases, since: Indices) -> Cases:
    """With only the votes on cases whose place in time is at least their expert's ``since``."""
    pairs = Committee.of(cases.votes, len(cases.experts))
    fresh = pairs.subset(np.argsort(cases.in_time)[pairs.case] >= since[pairs.expert])
    return replace(cases, votes=fresh.restrict(cases.votes))


def as_strangers(cases: Cases, since: Indices) -> Cases:
    """With the stale votes under new names. Routing went by them, so a likelihood needs them."""
    (case, expert, vote), (n, m) = cases.votes.triples(), cases.votes.shape
    expert = expert + m * (np.argsort(cases.in_time)[case] < since[expert])
    votes = Votes.from_triples(case, expert, vote, (n, 2 * m), n_classes=cases.n_classes)
    return replace(cases, votes=votes, experts=[*cases.experts, *(_Former(j) for j in range(m))])


@dataclass(frozen=True)
class _Former:
    expert: int


def stale_notes(cases: Cases, fresh: Cases, since: Indices) -> list[str]:
    if not (changed := [repr(cases.experts[j]) for j in np.flatnonzero(since)]):
        return []
    return [
        f"The answers of {len(changed):,} expert(s) changed part of the way through the cases "
        f"({', '.join(changed[:5])}{', ...' * (len(changed) > 5)}). They are judged on their votes "
        f"since, and {cases.votes.n_votes - fresh.votes.n_votes:,} earlier ones are set aside."
    ]
