"""The model file's baseline and policy."""

from typing import Any

from ...core import checks
from ..annotators.difficulty import BAND_EDGES, LEVELS, Difficulty
from ..annotators.drift import TILTS, Baseline
from ..policy import MEASURES, Policy, Target
from .arrays import array

Content = dict[str, Any]


def baseline_content(baseline: Baseline) -> Content:
    difficulty = baseline.difficulty
    return {
        "skills": difficulty.skills.tolist(),
        "slopes": difficulty.slopes.tolist(),
        "mixes": difficulty.mixes.tolist(),
        "bands": difficulty.bands.tolist(),
        "shares": baseline.shares.tolist(),
        "median": baseline.median,
        "unsure": baseline.unsure.tolist(),
        "experts": baseline.experts.tolist(),
        "classes": baseline.classes.tolist(),
        "classifier": baseline.classifier.tolist(),
    }


def baseline_from(saved: Content, m: int, n_classes: int) -> Baseline:
    def read(name: str, shape: tuple[int, ...], low: float = -1e12, high: float = 1e12) -> Any:
        return array(saved[name], f"the baseline's {name}", shape, low, high)

    return Baseline(
        difficulty=Difficulty(
            read("skills", (m + 1, n_classes)),
            read("slopes", (m + 1,)),
            read("mixes", (m + 1, n_classes, n_classes), 0, 1),
            read("bands", (BAND_EDGES.size + 1, LEVELS.size), 1e-100),
        ),
        shares=read("shares", (n_classes,), 1e-12, 1),
        median=read("median", (), 0, 1),
        unsure=read("unsure", (n_classes,), 0, 1),
        experts=read("experts", (m, n_classes + 1, TILTS.size)),
        classes=read("classes", (n_classes, TILTS.size)),
        classifier=read("classifier", (2, TILTS.size)),
    )


def policy_content(policy: Policy) -> Content:
    return {
        "targets": [list(target) for target in policy.targets],
        "confidence": policy.confidence,
        "price": policy.price,
        "rounds": policy.rounds,
        "costs": {str(name): cost for name, cost in policy.costs.items()},
        "other_cost": policy.other_cost,
        "lean": policy.lean.tolist(),
        "gold_cost": policy.gold_cost,
        "doubt": policy.doubt,
    }


def policy_from(saved: Content, n_classes: int) -> Policy:
    def number(name: str, high: float = checks.MAX_MAGNITUDE) -> float:
        return checks.as_number(saved[name], f"the policy's {name}", 0, high)

    targets = [Target(*each) for each in saved["targets"]]
    checks.as_count(len(targets), "the number of targets", 1)
    for measure, label, bound in targets:
        checks.check_choice(measure, "a target's measure", MEASURES)
        checks.check_limit(checks.as_count(label, "a target's class") + 1, n_classes, "classes")
        checks.as_number(bound, "a target's bound", 1e-12, 1 - 1e-12)
    number("rounds", 1000)
    return Policy(
        targets=targets,
        confidence=number("confidence", 1),
        price=number("price"),
        rounds=checks.as_count(saved["rounds"], "the policy's rounds"),
        costs={name: checks.as_number(cost, "a cost") for name, cost in saved["costs"].items()},
        other_cost=None if saved["other_cost"] is None else number("other_cost"),
        lean=array(saved["lean"], "the policy's lean", (n_classes,), 0),
        gold_cost=None if saved["gold_cost"] is None else number("gold_cost"),
        doubt=number("doubt"),
    )
