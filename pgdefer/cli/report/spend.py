"""Errors against money, and what each expert costs and earns: the figure and the tables."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, PercentFormatter

from ...evaluation.findings import OURS, Findings, money
from ..figures import new_figure

PER = 1000  # cases
_MOST_EXPERTS = 20
_STYLES = ("#1f5fa8", "o-"), ("#c2571a", "s--")


def measure(result: Findings) -> str:
    if not result["gold"]:
        return "decisions unlike everyone's"
    return "cost of errors per case" if "cost" in result["everyone"] else "errors"


def _loss(point: Findings) -> list[float]:
    """The value and its interval."""
    if "cost" in point:
        return [point["cost"], *point["cost_interval"]]
    return [1 - each for each in (point["accuracy"], *point["accuracy_interval"][::-1])]


def figure(result: Findings) -> Figure:
    drawn, (axes,) = new_figure()
    curves = result["spend"]["curves"]
    for (rule, curve), (colour, style) in zip(curves.items(), _STYLES, strict=True):
        x, (y, low, high) = [PER * p["spend"] for p in curve], np.transpose([*map(_loss, curve)])
        axes.plot(x, y, style, color=colour, label=rule, markersize=4, zorder=2 + (rule == OURS))
        if rule == OURS:
            axes.fill_between(x, low, high, color=colour, alpha=0.13, linewidth=0)
    paid = [PER * point["spend"] for curve in curves.values() for point in curve if point["spend"]]
    if paid and max(paid) > 30 * min(paid):
        axes.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(min(paid))), linscale=0.3)
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.10g}"))
    axes.set(xlabel=f"spend per {PER:,} cases", ylabel=measure(result))
    axes.set(xlim=(0, None), ylim=(0, None))
    if "cost" not in result["everyone"]:
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return drawn


def curve_table(result: Findings) -> tuple[list[str], list[list[str]]]:
    """Our points, beside what the cascade reaches for the same money."""
    ours, cascade = result["spend"]["curves"].values()
    spends, losses = [p["spend"] for p in cascade], [_loss(p)[0] for p in cascade]
    rows, form = [], ".4f" if "cost" in result["everyone"] else ".2%"
    for point in ours:
        value, low, high = (format(each, form) for each in _loss(point))
        rival = np.interp(point["spend"], spends, losses, left=np.nan)
        theirs = "-" if np.isnan(rival) else format(rival, form)
        rows.append([money(PER * point["spend"]), f"{value} ({low}, {high})", theirs])
    return [f"spend per {PER:,} cases", measure(result), "cascade"], rows


def expert_table(result: Findings) -> tuple[list[str], list[list[str]]]:
    """Those who cost the most, for `PER` cases."""
    rows = [
        [
            each["name"],
            f"{each['price']:g}",
            f"{PER * each['questions']:,.0f}",
            money(PER * each["spend"]),
            f"{PER * each['saves']:,.1f}",
            money(each["spend"] / each["saves"]) if each["saves"] > 0 else "-",
        ]
        for each in result["spend"]["experts"][:_MOST_EXPERTS]
    ]
    return [
        f"per {PER:,} cases",
        "price",
        "questions",
        "spend",
        "errors saved",
        "spend per error",
    ], rows
