"""Accuracy against questions on the real crowds, by the replay that ``pgdefer evaluate`` runs."""

from typing import Any

import numpy as np

from pgdefer.cli import figures
from pgdefer.cli.report import charts
from pgdefer.evaluation.assessment import evaluate
from pgdefer.model.cases import Cases
from pgdefer.model.routing import Limits
from pgdefer.model.settings import Settings
from pgdefer.operations.replay import Deployment

from .crowds import WITH_CLASSIFIER
from .error_rates import COMPAS_FEATURES
from .harness import Run, table
from .suite import real

ROUNDS = 4
_SHOWN = 0, 0.1, 0.25, 0.5, 1, 2
_THRESHOLD = "confidence threshold"
# The crowd, the rounds, the questions per case, and the least accuracy.
_TARGETS = [
    ("mturk", ROUNDS, 0.25, 0.918),
    ("mturk", ROUNDS, 1, 0.929),
    ("mturk", 1, 1, 0.924),
    ("music", ROUNDS, 1, 0.875),
    ("cifar10h", ROUNDS, 0.5, 0.980),
]


def _at(curve: list[dict[str, Any]], questions: float) -> float:
    """The accuracy of the last point that asks no more than this, but for a total's rounding."""
    return [point for point in curve if point["questions"] <= 1.02 * questions][-1]["accuracy"]


def measure(run: Run) -> dict[str, Any]:
    if run.data is None:
        print("\nThe real crowds are skipped: name their folder with --data.")
        return {}
    results, rows, leads = {}, [], []
    for name, options in (WITH_CLASSIFIER | {"compas": {"features": COMPAS_FEATURES}}).items():
        given = real(run.data, name, **options)
        for rounds in ROUNDS, 1:
            results[name, rounds] = result = evaluate(
                Cases.of(given),
                np.array(given.classes, object),
                Settings(featurize=True),
                n_repeats=5 if run.full else 1,
                deployment=Deployment(Limits(rounds=rounds)),
            )
            curves = result["questions"]
            leads += [_at(curves["pgdefer"], q) - _at(curves[_THRESHOLD], q) for q in _SHOWN]
            rows.append(_row(f"{name}, {rounds} round(s)", curves["pgdefer"], result))
        rows.append(_row(f"{name}, {_THRESHOLD}", curves[_THRESHOLD], None))
        figure = charts.questions(results[name, ROUNDS])
        figures.save(figure, run.output / f"questions-{name}.png")
    header = ["questions a case", *map(str, _SHOWN), "everyone", "within half a point"]
    table("Held-out accuracy", header, rows)
    for name, rounds, questions, least in _TARGETS if run.full else ():
        found = _at(results[name, rounds]["questions"]["pgdefer"], questions)
        statement = f"{name}, {questions} a case in {rounds} round(s): {found:.4f}"
        run.target(f"{statement}, at least {least}", found >= least)
    # About the standard error of a paired difference on a thousand cases.
    run.target(f"never behind the threshold rule by 0.005: {min(leads):+.4f}", min(leads) > -0.005)
    return {f"{name}, {rounds}": each["questions"] for (name, rounds), each in results.items()}


def _row(name: str, curve: list[dict[str, Any]], result: Any) -> list[str]:
    cells = [name, *(f"{_at(curve, questions):.3f}" for questions in _SHOWN)]
    if result is None:
        return [*cells, "", ""]
    everyone, enough = result["everyone"], result["enough_questions"]
    asking_all = f"{everyone['accuracy']:.3f} ({everyone['questions']:.1f})"
    return [*cells, asking_all, "-" if enough is None else f"{enough:.2f}"]
