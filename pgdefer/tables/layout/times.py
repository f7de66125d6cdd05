"""When each case came."""

import numpy as np
import pandas as pd

from ..cells.spelling import quoted
from .joins import CaseIndex


def read_times(cases: CaseIndex, name: str) -> np.ndarray:
    """Numbers, or dates in UTC. A case with several rows has the earliest of their times."""
    source = cases.source_of(name)
    cells = source.sheet.select([name])
    values = pd.Series(cells.numbers)
    if values[~cells.missing].isna().any():
        # 03/04 is March in some countries and April in others, so only ISO 8601 is read.
        texts = pd.Series(cells.texts).where(~cells.missing)
        values = pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce").dt.tz_localize(
            None
        )
    cells.refuse(
        values.isna().to_numpy() & ~cells.missing,
        "but a time must be a number, or a date as in 2025-03-31 or 2025-03-31 14:05",
    )
    case = np.arange(len(cases)) if source.case is None else source.case
    times = values.iloc[cells.codes[0]].groupby(case).min().reindex(range(len(cases)))
    if times.isna().any():
        task = cases.ids[int(times.isna().argmax())].as_py()
        source.sheet.fail(f"task {quoted(task)} has no time in column {quoted(name)}")
    return times.to_numpy()
