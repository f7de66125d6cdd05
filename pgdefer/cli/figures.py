"""The commands' figures. They hold none of the users' text."""

import os
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from ..core.files import FilePath, replacing
from ..core.objective import rounding
from ..solvers.verification import Verification


def check_format(path: FilePath) -> str:
    """The format that the name asks for."""
    suffix = Path(path).suffix.lstrip(".").lower() or "png"
    if suffix not in FigureCanvasBase.get_supported_filetypes():
        raise ValueError(f"cannot save a figure as {os.fspath(path)}: use .png, .svg or .pdf")
    return suffix


def save(figure: Figure, path: FilePath) -> None:
    with replacing(path) as file:
        figure.savefig(file, format=check_format(path), dpi=130)


def new_figure(n_panels: int = 1) -> tuple[Figure, Any]:
    """This also drops the user's matplotlibrc, which may ask for LaTeX or for a missing font."""
    defaults = matplotlib.rcParamsDefault
    matplotlib.rcParams.update({key: defaults[key] for key in defaults if key != "backend"})
    figure = Figure(figsize=(7 if n_panels == 1 else 4.4 * n_panels, 4.4), layout="constrained")
    panels = figure.subplots(1, n_panels, squeeze=False)[0]
    for axes in panels:
        axes.grid(alpha=0.3)
    return figure, panels


def convergence(verification: Verification) -> Figure:
    figure, (axes,) = new_figure()
    formulas = {"pgd": r"$LR^2/4T$", "fista": r"$2LR^2/(T+1)^2$"}
    floor = rounding(verification.results["auto"].objective)
    for colour, (method, audit) in zip(("C0", "C1"), verification.audits.items(), strict=True):
        steps = np.arange(1, audit.observed.size + 1)
        axes.plot(steps, np.maximum(audit.observed, floor), colour, label=method)
        axes.plot(
            steps,
            np.maximum(audit.bound, floor),
            f"{colour}--",
            label=f"its bound, {formulas[method]}",
        )
    if late := verification.contraction:
        last_steps = np.geomspace(late.step / 20, late.step, 100)
        left = late.predicted ** (late.step - last_steps)
        shown = left > late.excess  # so that the line stays under 1
        label = r"pgd's last rate, $(1 - \mu/L)^{2T}$"
        axes.plot(last_steps[shown], late.excess / left[shown], "k:", label=label)
    axes.set(xlabel="step $T$", ylabel=r"$f(x_T) - f^*$, cut off at rounding error")
    axes.set_title("Suboptimality and its bounds")
    if any(audit.observed.size for audit in verification.audits.values()):
        axes.set(xscale="log", yscale="log")
    axes.legend(loc="lower left")
    return figure


def simulated_panel(report: dict[str, Any]) -> Figure:
    figure, panels = new_figure(3)
    labels = {
        "committee size": "experts asked per post",
        "cost": "experts with a weight, as their cost falls",
        "dropout": "share of votes hidden in training",
    }
    for axes, (name, xlabel) in zip(panels, labels.items(), strict=True):
        for method, points in report["curves"][name].items():
            axes.plot([p["x"] for p in points], [p["accuracy"] for p in points], "o-", label=method)
        axes.set(title=name.capitalize(), xlabel=xlabel, ylabel="test accuracy")
        axes.legend()
    return figure
