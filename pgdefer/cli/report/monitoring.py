"""The page that ``monitor --report`` writes. It names no case, and its figures hold no names."""

from argparse import Namespace
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...fairness.equal_rates import FEWEST_CASES
from ...model.model import Model
from ...model.policy import ERROR_RATE
from ...operations.monitoring import Monitoring
from ...operations.summary import percent, summary
from ..figures import new_figure
from . import privacy, write_page

_BLUE, _ORANGE = "#1f5fa8", "#c2571a"
_MOST_GROUPS, _MOST_EXPERTS = 12, 6


def write_monitoring(found: Monitoring, model: Model, table: Any, arguments: Namespace) -> None:
    sizes = Counter(() if table.groups is None else table.groups)
    named = [name for name, size in sizes.most_common(_MOST_GROUPS) if size >= FEWEST_CASES]
    notes = privacy.withheld(table.notes) + found.notes
    if unnamed := len(sizes) - len(named):
        notes.append(f"{unnamed:,} small group(s) are not shown.")
    by_group, trend, figures = found.by_group, found.trend, {}
    followed = [] if trend is None else found.changed[:_MOST_EXPERTS]
    if trend is not None:
        figures["trend"] = _trend(trend, model)
        if followed:
            figures["experts"] = _overruled([trend[f"overruled[{name}]"] for name in followed])
    inputs = [arguments.model, arguments.file, *arguments.more_files, arguments.truth]
    write_page(
        "monitoring.html",
        arguments.report,
        arguments.argv,
        filter(None, [*inputs, *(arguments.answers or ()), *(arguments.gold or ())]),
        figures,
        found=found,
        classes=model.classes,
        sentences=summary(found, model),
        notes=notes,
        n_cases=len(table.ids),
        n_votes=table.votes.n_votes,
        groups=[]
        if by_group is None
        else [(name, sizes[name], by_group.loc[name]) for name in named],
        followed=followed,
        share=percent,
        when=_when,
    )


def _when(start: Any) -> str:
    return (
        str(start).removesuffix(" 00:00:00") if isinstance(start, pd.Timestamp) else f"{start:.12g}"
    )


def _figure(n_panels: int, starts: pd.Index) -> tuple[Figure, Any]:
    figure, panels = new_figure(n_panels)
    figure.set_size_inches(7.4, 3.1)
    for axes in panels if isinstance(starts, pd.DatetimeIndex) else ():
        axes.xaxis.set_major_locator(ticks := AutoDateLocator(minticks=3, maxticks=6))
        axes.xaxis.set_major_formatter(ConciseDateFormatter(ticks))
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    return figure, panels


def _trend(trend: pd.DataFrame, model: Model) -> Figure:
    figure, (left, right) = _figure(2, starts := trend.index)
    if trend.error_rate.notna().any():
        reach = np.abs(
            trend[["error_low", "error_high"]].to_numpy().T - trend.error_rate.to_numpy()
        )
        left.errorbar(
            starts, trend.error_rate, reach, fmt="o", color=_BLUE, markersize=4, label="by gold"
        )
    left.plot(starts, trend.stated_error, "s--", color=_ORANGE, markersize=3, label="as stated")
    for target in model.policy.targets if model.policy else ():
        if target.measure == ERROR_RATE:
            left.axhline(target.bound, color="0.25", linewidth=1, label="promised")
    left.set(ylabel="error rate", ylim=(0, None))
    figure.legend(loc="outside upper left", ncols=3, frameon=False)
    right.plot(starts, trend.questions, "o-", color=_BLUE, markersize=4)
    right.set(ylabel="questions per case", ylim=(0, 1.15 * trend.questions.max() or 1))
    return figure


def _overruled(shares: list[pd.Series]) -> Figure:
    figure, (axes,) = _figure(1, shares[0].index)
    for number, (own, marker) in enumerate(zip(shares, "os^vDP", strict=False), 1):
        axes.plot(own.dropna(), marker=marker, markersize=4, label=f"({number})")
    axes.set(ylabel="answers against the decision", ylim=(0, None))
    axes.legend()
    return figure
