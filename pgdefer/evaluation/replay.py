"""Deployment, replayed on held-out cases with the votes that were really cast."""

from dataclasses import replace

import numpy as np

from ..committees import Committee, round_share
from ..learning.cases import Cases
from ..learning.model import Model
from ..learning.routing import Limits, Staff, route


def replay(model: Model, cases: Cases, limits: Limits, rounds: int = 1) -> Cases:
    """The cases with only the votes that `route` asks for, among those who voted."""
    cases, shape = model.read(cases), cases.votes.shape
    staff = Staff(experts=cases.experts, available=cases.votes)
    cells = np.empty(0, np.intp)

    def answered() -> Cases:
        asked = Committee(*np.divmod(cells, max(shape[1], 1)), shape)
        return replace(cases, votes=asked.restrict(cases.votes))

    for rounds_left in range(rounds, 0, -1):
        total = (
            None if limits.total is None else round_share(limits.total - cells.size, rounds_left)
        )
        asked = route(model, answered(), staff, replace(limits, total=total)).committee
        cells = np.union1d(cells, asked.case * shape[1] + asked.expert)
    return answered()
