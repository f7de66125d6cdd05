"""What each mechanism of the model earns: one figure, with it and with it switched off."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from scipy.special import ndtri

from pgdefer import Votes
from pgdefer.evaluation import baselines
from pgdefer.evaluation.cross_validation import splits
from pgdefer.model.annotators.selection import Selection
from pgdefer.model.cases import NO_GOLD, Cases

from .confidence import excess_confidence
from .crowds import crowd, fitted, keeping_gold
from .harness import Run, table

_EM = "pgdefer.model.annotators.dawid_skene."
# What to replace, and with what, to switch each off.
SWITCHES: dict[str, tuple[str, Any]] = {
    "the weight fit": (
        "pgdefer.model.weighing._certified_scorer",
        lambda own, *_: (own.pooling.default_scorer, 0.0, np.zeros(own.classes.size)),
    ),
    "tiers": ("pgdefer.model.regions._N_TIERS", 1),
    "doubting the cases without gold": ("pgdefer.model.annotators.cross_validation._TRUSTS", ()),
    "checks on undeclared gold": (
        "pgdefer.model.annotators.selection._inferred",
        lambda own: Selection(np.full(len(own), own.has_gold.mean()), "sampled"),
    ),
    "not being found, as evidence": ("pgdefer.model.annotators.selection._NEVER_FOUND", 1.0),
    "convergence": (_EM + "_MOST_CYCLES", 1),
    "blocks": ("pgdefer.model.annotators.agreement._linked", lambda own, *_: np.full(len(own), -1)),
    "near-copies first": (_EM + "_GOLD_FOR_ANY_BLOCK", 0),
    "one coin under misfit": (_EM + "_PLAIN_MISFIT", np.inf),
    "one coin for few votes": (_EM + "_FEW_VOTES", 1e-9),
}


def measure(run: Run) -> dict[str, Any]:
    if run.data is None:
        return {}
    found = {}
    for name, (what, figure) in _figures(run.data).items():
        on = figure()
        with patch(*SWITCHES[name]):
            found[name] = {"figure": what, "on": on, "off": figure()}
    rows = [
        [name, own["figure"], f"{own['on']:.3f}", f"{own['off']:.3f}"]
        for name, own in found.items()
    ]
    table("What each mechanism earns", ["", "figure", "on", "off"], rows)
    return found


def _figures(data: Path) -> dict[str, tuple[str, Callable[[], float]]]:
    def real(name: str, checked: Callable[[Cases], Any]) -> Callable[[], float]:
        def accuracy() -> float:
            cases, right = crowd(data, name), list[bool]()
            for training, test in (map(cases.take, each) for each in splits(cases, 5, 1, 0)):
                gold = np.flatnonzero(training.has_gold & checked(training))
                right.extend(
                    fitted(keeping_gold(training, gold), test).argmax(axis=1) == test.labels
                )
            return float(np.mean(right))

        return accuracy

    def simulated(
        make: Callable[[int], tuple[Any, Any]], class_found: bool = False
    ) -> Callable[[], float]:
        def accuracy(seed: int) -> float:
            votes, labels = make(seed)
            gold = np.where(class_found & (labels == 1), labels, NO_GOLD)
            cases = Cases(votes=votes, experts=list(range(votes.shape[1])), labels=gold)
            return float(np.mean(fitted(cases, cases).argmax(axis=1) == labels))

        return lambda: float(np.mean([accuracy(seed) for seed in range(10)]))

    def weakest() -> float:
        return excess_confidence(4, 20, False, 1.0, 100)["the weaker half"]

    def overturned(own: Cases) -> Any:
        return baselines.majority(own.votes) != own.labels

    return {
        "the weight fit": ("web, all gold", real("web", lambda _: True)),
        "tiers": ("simulated, confidence less accuracy of the weaker half", weakest),
        "doubting the cases without gold": ("adult, all gold", real("adult", lambda _: True)),
        "checks on undeclared gold": ("product, overturned decisions", real("product", overturned)),
        "not being found, as evidence": (
            "simulated, every positive confirmed",
            simulated(_panel(3000, [0.8] * 2 + [0.7] * 3), True),
        ),
        "convergence": ("medtreat, no gold", real("medtreat", lambda _: False)),
        "blocks": (
            "simulated, 4 experts and 5 copies of the weakest",
            simulated(_panel(2000, [0.9, 0.85, 0.8, 0.6], copies=5)),
        ),
        "near-copies first": (
            "simulated, 12 experts who find the same cases hard",
            simulated(_panel(1500, np.linspace(0.65, 0.9, 12), 0.5)),
        ),
        "one coin under misfit": ("llmjudge, no gold", real("llmjudge", lambda _: False)),
        "one coin for few votes": (
            "simulated, 3 experts of 70% on 600 cases",
            simulated(_panel(600, [0.7] * 3)),
        ),
    }


def _panel(
    n: int, accuracy: Any, shared: float = 0, copies: int = 0
) -> Callable[[int], tuple[Any, Any]]:
    """``shared`` is the part of the variance of an expert's luck that all share on a case."""

    def make(seed: int) -> tuple[Any, Any]:
        rng = np.random.default_rng(seed)
        labels, luck = rng.integers(0, 2, n), rng.normal(size=(n, len(accuracy) + 1))
        right = shared**0.5 * luck[:, :1] + (1 - shared) ** 0.5 * luck[:, 1:] < ndtri(accuracy)
        votes = 1.0 * (right == labels[:, None])
        return Votes.from_matrix(np.hstack([votes, votes[:, [-1] * copies]])), labels

    return make
