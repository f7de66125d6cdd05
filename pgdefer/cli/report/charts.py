"""An evaluation's figures. They hold none of the users' text."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ...evaluation.findings import OURS, Findings
from ..figures import new_figure
from . import spend

_BLUE = "#1f5fa8"
_RIVALS = [("#c2571a", "s--"), ("#3d8b5a", "^:"), ("#7a5aa6", "v-.")]


def all_of(result: Findings) -> dict[str, Figure]:
    drawn = {"questions": questions, "trade_off": trade_off, "calibration": calibration}
    drawn["spend"] = spend.figure
    figures = {name: draw(result) for name, draw in drawn.items() if result.get(name)}
    for figure in figures.values():
        figure.set_size_inches(7.4, 3.3)
    return figures


def _band(axes: Any, x: Any, points: list[Findings], name: str, label: str) -> None:
    axes.plot(x, [point[name] for point in points], "o-", color=_BLUE, label=label, zorder=3)
    low, high = np.transpose([point[f"{name}_interval"] for point in points])
    axes.fill_between(x, low, high, color=_BLUE, alpha=0.13, linewidth=0)


def questions(result: Findings) -> Figure:
    figure, (axes,) = new_figure()
    curves, everyone = result["questions"], result["everyone"]
    name = "cost" if "cost" in everyone else "accuracy"
    if ours := curves.get(OURS):
        _band(axes, [point["questions"] for point in ours], ours, name, OURS)
    rivals = (rule for rule in curves if rule != OURS)
    for rule, (colour, style) in zip(rivals, _RIVALS, strict=False):
        x, y = ([point[key] for point in curves[rule]] for key in ("questions", name))
        axes.plot(x, y, style, color=colour, label=rule, markersize=4)
    label = f"asking everyone ({everyone['questions']:.1f} questions)"
    axes.axhline(everyone[name], color="0.25", linewidth=1, label=label)
    measure = "accuracy" if result["gold"] else "same decision as from everyone"
    measure += ", checked cases only" * (result["gold"] and not result["fair_sample"])
    axes.set(xlabel="questions per case", ylabel="cost per case" if name == "cost" else measure)
    if name == "accuracy":
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return figure


def trade_off(result: Findings) -> Figure:
    figure, (left, right) = new_figure(2)
    points = [point for point in result["trade_off"] if point["gaps"]]
    name, bounds = (
        "cost" if "cost" in points[0] else "accuracy",
        [100 * p["max_gap"] for p in points],
    )
    _band(left, bounds, points, name, "held out")
    widest = [
        max((p["gaps"][c] for c in p["gaps"] if c in p["bounded"]), key=lambda gap: gap["gap"])
        for p in points
    ]
    _band(right, bounds, widest, "gap", "held out")
    right.plot(bounds, np.divide(bounds, 100), color="0.25", linewidth=1, label="allowed")
    if refused := [point for point in points if point["refused"]]:
        x, y = [100 * point["max_gap"] for point in refused], [point[name] for point in refused]
        left.plot(x, y, "X", color=_RIVALS[0][0], markersize=10, label="refused", zorder=4)
        left.legend()
    for axes, label in (left, name), (right, "widest gap (points)"):
        axes.set(xlabel="allowed gap (points)", ylabel=label)
    if name == "accuracy":
        left.yaxis.set_major_formatter(PercentFormatter(1))
    right.yaxis.set_major_formatter(PercentFormatter(1, symbol=None))
    right.legend()
    return figure


def calibration(result: Findings) -> Figure:
    figure, (left, right) = new_figure(2)
    bands = result["calibration"]["bands"]
    stated, real = (np.array([band[key] for band in bands]) for key in ("confidence", "accuracy"))
    reach = np.abs(np.transpose([band["accuracy_interval"] for band in bands]) - real)
    least = stated.min() - 0.03
    left.plot([least, 1], [least, 1], color="0.25", linewidth=1, label="as stated")
    left.errorbar(stated, real, reach, fmt="o", color=_BLUE, markersize=4, label="measured")
    left.set(xlabel="stated confidence", ylabel="share that is right")
    left.yaxis.set_major_formatter(PercentFormatter(1))
    left.legend()
    right.vlines(stated, 0, [band["cases"] for band in bands], color=_BLUE, linewidth=4)
    right.set(xlabel="stated confidence", ylabel="cases", xlim=left.get_xlim(), ylim=(0, None))
    for axes in left, right:
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure
