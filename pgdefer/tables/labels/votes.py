"""From ballots to votes, by the rules under which a model's own table was read."""

import numpy as np
import pyarrow as pa

from ...core.checks import Floats
from ..cells.cells import Cells
from ..cells.spelling import listed
from ..options import Options
from .ballots import VoteCells
from .classes import Classes
from .tally import Tally, tally


def read_votes(ballots: VoteCells, coding: Classes, ids: pa.Array, options: Options) -> Tally:
    cells = ballots.cells
    if options.ratings is None and options.cut is None:
        said = coding.decode(cells)
        _check_no(cells, coding, options)
    else:
        said = decode_ratings(cells, coding, options)
    return tally(ballots, said, ids, coding)


def decode_ratings(cells: Cells, coding: Classes, options: Options) -> Floats:
    if len(coding.names) > 2:
        cells.source.fail(f"--ratings and --cut are for two classes, not {listed(coding.names)}")
    ends = None if options.ratings is None else (options.ratings[0], options.ratings[1])
    return coding.decode_ratings(cells, ends, options.cut)


def says_no_with_minus_one(cells: Cells, coding: Classes) -> bool:
    return -1 in cells.numbers or (-1 in coding.meanings and 0 not in cells.numbers)


def _check_no(cells: Cells, coding: Classes, options: Options) -> None:
    """Where one of 0 and -1 has meant no, the other is as likely to mean no answer."""
    if len(coding.names) > 2 or {0, -1} <= set(coding.meanings):
        return
    if options.need_labels:
        if -1 in cells.numbers and -1 not in coding.meanings:
            cells.source.note(
                f"read -1 as a vote for no; {cells.source.as_missing('-1')} if it is no answer."
            )
        return
    minus_one = options.minus_one
    if minus_one is None:  # The model does not say, but its classes may.
        if set(coding.sides) != {0, 1}:
            return
        minus_one = -1 in coding.meanings
    used, other = (-1, 0) if minus_one else (0, -1)
    cells.refuse(
        (cells.numbers == other) & ~(np.abs(cells.numbers - 0.5) < 0.5).any(),
        f"which the model's own table did not use: {cells.source.as_missing(str(other))} if it "
        f"means no answer, or write no as {used}",
    )
