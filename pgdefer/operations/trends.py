"""A monitored period, cut up by time."""

from typing import Any

import numpy as np
import pandas as pd

from ..core.checks import Floats, Indices
from ..model.cases import Cases
from ..model.model import Model
from .following import Outcome
from .replay import bills

_MOST_PERIODS = 20


def periods_of(times: np.ndarray) -> tuple[Indices, list[Any]]:
    """Each case's period, and when each starts. The times are sorted, and dates or numbers."""
    if times.dtype.kind == "M":
        for unit in "hDWMQY":
            starts = pd.DatetimeIndex(times).to_period(unit).start_time
            if starts.nunique() <= _MOST_PERIODS:
                break
        times = starts.to_numpy()
    values, period = np.unique(times, return_inverse=True)
    step = -(-values.size // _MOST_PERIODS)
    return period // step, pd.Index(values[::step]).tolist()


def trend(
    model: Model,
    cases: Cases,
    found: Outcome,
    period: Indices,
    errors: pd.DataFrame,
    shown: list[Any],
) -> pd.DataFrame:
    """``errors`` has each period's estimate. The experts who are ``shown`` get a column each."""
    size, n = len(errors), np.bincount(period)

    def mean(values: Floats) -> Floats:
        return np.bincount(period, values) / n

    columns = {
        "cases": n,
        "questions": mean(bills(model, cases)),
        "stated_error": mean(found.doubt),
        "error_rate": errors["value"],
        "error_low": errors["low"],
        "error_high": errors["high"],
    }
    for c, name in enumerate(model.classes):
        columns[f"decided[{name}]"] = mean(1.0 * (found.decisions == c))
    case, expert, vote = cases.votes.triples()
    for name in filter(cases.experts.__contains__, shown):
        own = expert == cases.experts.index(name)
        overruled = pd.Series(np.rint(vote[own]) != found.decisions[case[own]])
        by_period = overruled.groupby(period[case[own]]).mean().reindex(range(size))
        columns[f"overruled[{name}]"] = by_period.to_numpy()
    return pd.DataFrame(columns, errors.index).rename_axis("start")
