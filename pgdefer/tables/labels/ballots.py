"""The cells that hold votes, with the case and the expert of each."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...core.checks import Flags, Floats, Indices
from ..cells.cells import Cells
from ..cells.source import Source


@dataclass(frozen=True, eq=False)
class Distributions:
    """Answers that came as a column per class: row r is what ``worker[r]`` said of ``case[r]``."""

    source: Source
    columns: list[str]
    shares: Floats  # (rows, columns). Each row adds up to 1.
    case: Indices
    worker: Indices


@dataclass(frozen=True, eq=False)
class VoteCells:
    """``case`` is None if row r is case r, and ``worker`` is None if column c is expert c.

    A worker of -1 is unknown.
    """

    cells: Cells
    case: Indices | None
    worker: Indices | None
    experts: list[str]
    distributions: list[Distributions] = field(default_factory=list)

    def keep(self, rows: Flags) -> "VoteCells":
        """These rows of ``cells``, and the workers who have one. For use before distributions."""
        if rows.all():
            return self
        case = None if self.case is None else self.case[rows]
        kept = replace(self, cells=self.cells.take(np.flatnonzero(rows)), case=case)
        if self.worker is None:
            return kept
        worker = self.worker[rows]
        stays = np.bincount(worker + 1, minlength=len(self.experts) + 1)[1:] > 0
        experts = [name for name, flag in zip(self.experts, stays, strict=True) if flag]
        return replace(kept, worker=np.append(stays.cumsum() - 1, -1)[worker], experts=experts)
