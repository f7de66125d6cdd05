"""The model file's baseline and policy."""

from typing import Any

from ...core import checks
from ..annotators.difficulty import BAND_EDGES, LEVELS, Difficulty
from ..annotators.drift import TILTS, Baseline
from ..policy import MEASURES, Policy, Target
from .fields import Array, Axes, ByName, Custom, Group, Maybe

SIZES = {"bands": BAND_EDGES.size + 1, "levels": LEVELS.size, "tilts": TILTS.size, "two": 2}
_LARGE = 1e12


def _targets(saved: Any, name: str, sizes: Axes) -> list[Target]:
    targets = [Target(*each) for each in saved]
    checks.as_count(len(targets), "the number of targets", 1)
    for measure, label, bound in targets:
        checks.check_choice(measure, "a target's measure", MEASURES)
        checks.check_limit(checks.as_count(label, "a target's class") + 1, sizes["C"], "classes")
        checks.as_number(bound, "a target's bound", 1e-12, 1 - 1e-12)
    return targets


BASELINE = Group(
    Baseline,
    difficulty=Group(
        Difficulty,
        skills=Array("m C", -_LARGE, _LARGE),
        slopes=Array("m", -_LARGE, _LARGE),
        bands=Array("bands levels", 1e-100, _LARGE),
    ),
    shares=Array("C", 1e-12, 1),
    median=Array("", 0, 1),
    unsure=Array("C", 0, 1),
    experts=Array("m-1 kinds tilts", -_LARGE, _LARGE),
    classes=Array("C tilts", -_LARGE, _LARGE),
    classifier=Array("two tilts", -_LARGE, _LARGE),
)
POLICY = Group(
    Policy,
    targets=Custom(lambda targets: [list(each) for each in targets], _targets),
    confidence=Array("", 0, 1),
    price=Array("", 0),
    rounds=Array("", 0, 1000, int),
    costs=ByName(Maybe(Array("", 0))),
    other_cost=Maybe(Array("", 0)),
    lean=Array("C", 0),
    gold_cost=Maybe(Array("", 0)),
    doubt=Array("", 0),
    hand_on=Maybe(Array("", 0)),
)
