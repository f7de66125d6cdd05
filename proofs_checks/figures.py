"""Figures, drawn from what the checks measured."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pgdefer.cli.figures import new_figure, save
from pgdefer.solvers import pgd

from .claims.optimal_classifier import STEP, WITH_INTERCEPT


def draw(claims: dict[str, Any], folder: Path) -> None:
    """Save each figure whose claims were all judged."""
    for name, panels in _FIGURES.items():
        if all(claim in claims for claim, _, _ in panels):
            figure, row = new_figure(len(panels))
            for axes, (claim, check, drawing) in zip(row, panels, strict=True):
                checks = claims[claim]["checks"]
                drawing(axes, *(checks[each]["measured"] for each in check.split()))
                axes.legend(fontsize=9)
            save(figure, folder / f"claims-{name}.png")


def _rate(axes: Any, found: dict[str, Any]) -> None:
    axes.plot(found["T"], found["closed form"], color="grey", label="closed form")
    axes.plot(found["T"], found["worst case"], "o", label="PEPit's worst case")
    axes.set(xlabel="steps T", ylabel="(f(x_T) - f*) / (L R²)", yscale="log")


def _steps(axes: Any, *families: dict[str, Any]) -> None:
    for label, found in zip(("crowds", "unanimous experts"), families, strict=True):
        axes.loglog(found["m"], np.multiply(found["steps"], found["eps"]), "o", label=label)
    m = np.array(families[0]["m"])
    axes.loglog(m, m**2 / 16, color="grey", label="bound: m² / 16", zorder=0)
    axes.set(xlabel="experts m", ylabel="steps to come within eps, times eps")


def _smoothness(name: str, title: str, xlabel: str, axes: Any, found: dict[str, Any]) -> None:
    formulas = {"pgd": r"$LR^2/4\epsilon$", "fista": r"$R\sqrt{2L/\epsilon}$"}
    for colour, (method, formula) in zip(("C0", "C1"), formulas.items(), strict=True):
        label = f"{method}: exponent {found[f'{method} exponent']:.2f}"
        axes.loglog(found[name], found[method], f"{colour}o-", markersize=4, label=label)
        bound = found[f"{method} bound"]
        axes.loglog(found[name], bound, f"{colour}--", label=f"its bound, {formula}")
    axes.set(title=title, xlabel=xlabel, ylabel=rf"steps to within $\epsilon$ = {found['eps']:g}")


def _long_steps(axes: Any, found: dict[str, Any]) -> None:
    axes.plot(found["step times L"], found["excess"], "o", label="8 tied experts")
    axes.axvline(2, color="grey", label="2 / L")
    axes.set(xlabel="step times L", ylabel="f - f* after 600 steps")


def _trap(axes: Any) -> None:
    joint = WITH_INTERCEPT.witness.in_package()
    trapped = np.mean(WITH_INTERCEPT.sides, axis=1)
    for start, label in [(trapped, "in the box"), (np.array([0, 0.5, 0.6, 0, 0.3]), "outside")]:
        run = islice(pgd.iterates(joint, start, STEP), 120)
        axes.plot([at.value for at in run], label=f"started {label}")
    axes.set(xlabel="steps", ylabel="joint objective, with an intercept")


def _risk(name: str, xlabel: str, axes: Any, found: dict[str, Any]) -> None:
    errors = 2 * np.array(found["standard error"])
    axes.errorbar(found[name], found["excess"], errors, fmt="o", label="mean, 2 standard errors")
    axes.loglog(found[name], found["theory"], color="grey", label="(m + 1) / (2n)")
    axes.set(xlabel=xlabel, ylabel="excess log-loss")


def _gold(title: str, axes: Any, found: dict[str, Any]) -> None:
    axes.loglog(found["m"], found["bound"], color="grey", label="bound")
    axes.loglog(found["m"], found["excess"], "o-", label="mean over samples")
    axes.set(title=title, xlabel=f"experts m, with {found['n']} cases", ylabel="excess log-loss")


def _both_sides(name: str, xlabel: str, ylabel: str, axes: Any, found: dict[str, Any]) -> None:
    for colour, method in ("C0", "pgd"), ("C1", "fista"):
        axes.loglog(found[name], found[f"{method} bound"], f"{colour}--", label=f"{method}'s bound")
        axes.loglog(found[name], found[method], f"{colour}o-", markersize=4, label=method)
    if "best in reach" in found:
        axes.loglog(found[name], found["best in reach"], "k:", label="the best point in reach")
    axes.loglog(found[name], found["lower bound"], "k", label="lower bound")
    axes.set(xlabel=xlabel, ylabel=ylabel)


def _mirror(axes: Any, found: dict[str, Any]) -> None:
    axes.loglog(found["m"], found["mirror bound"], "C0--", label="mirror descent's bound")
    for name, label in (
        ("mirror", "mirror descent"),
        ("pgd", "projected gradient, step 1 / L"),
        ("backtracking", "the same, with backtracking"),
    ):
        axes.loglog(found["m"], found[name], "o-", markersize=4, label=label)
    axes.set(xlabel="experts m, on the simplex", ylabel=f"steps to within {found['eps']:g}")
    axes.set_ylim(bottom=0.4)  # room for the legend


def _sgd(axes: Any, found: dict[str, Any]) -> None:
    axes.loglog(found["T"], found["bound"], color="grey", label="bound")
    axes.loglog(found["T"], found["excess"], "o", label=f"exponent {found['exponent']:.2f}")
    axes.set(xlabel="steps T", ylabel="f - f*, mean over runs")


_AGAINST_L = partial(_smoothness, "L", "A fixed classifier", "smoothness L (4 to 1,024 experts)")
_AGAINST_ELL = partial(_smoothness, "l", "Learnt jointly (convex variant)", "classifier's l")
_CHAIN_EXCESS = partial(_both_sides, "T", "steps T, on 2T experts", "(f(x_T) - f*) / (L R²)")
_CHAIN_STEPS = partial(_both_sides, "m", "experts m", "steps to come within 1 / (15 m²)")
# For each panel: a claim, the checks that it shows, and how.
_FIGURES: dict[str, list[tuple[str, str, Callable[..., None]]]] = {
    "pgd-rate": [("pgd-rate", "pepit", _rate)],
    "fista-rate": [("fista-rate", "pepit", _rate)],
    "lower-bound": [
        ("lower-bound", "solvers_lie_between", _CHAIN_EXCESS),
        ("lower-bound", "steps_lie_between", _CHAIN_STEPS),
    ],
    "mirror-rate": [("mirror-rate", "steps_against_experts", _mirror)],
    "sgd-rate": [("sgd-rate", "on_a_crowd", _sgd)],
    "polynomial-steps": [("polynomial-steps", "exponent_on_crowds exponent_on_unanimous", _steps)],
    "long-steps": [("long-steps", "package_shows_it", _long_steps)],
    "optimal-classifier": [("optimal-classifier", "", _trap)],
    "steps-against-smoothness": [
        ("pgd-rate", "steps_against_smoothness", _AGAINST_L),
        ("joint-convex-rate", "steps_against_l", _AGAINST_ELL),
    ],
    "sample-bound": [
        ("sample-bound", "guessers_on_the_box", partial(_gold, "The box: one guess a case")),
        ("sample-bound", "crowds_on_the_simplex", partial(_gold, "The simplex: a dense crowd")),
    ],
    "excess-risk": [
        ("excess-risk", "against_cases", partial(_risk, "n", "cases n, with 7 experts")),
        ("excess-risk", "against_experts", partial(_risk, "m", "experts m, with 2,000 cases")),
    ],
}
