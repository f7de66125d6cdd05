"""The poster: projected gradient finds the optimal classifier with the deferrer. Not always."""

from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from mpmath import iv

from pgdefer.solvers import pgd

from ..joint_model import INTERCEPT, Case, Witness
from ..verdicts import REFUTED, TESTED, Claim, Outcome

claim = Claim(
    "optimal-classifier",
    "Projected gradient on the joint objective always reaches its global minimum.",
    "The paper's coding, alpha = 1, a logistic classifier on one feature, and any steps up to 1/4. "
    "This is the poster's joint descent; for what the notebook runs, see detached-update.",
    recorded=REFUTED,
)


class Trap(NamedTuple):
    witness: Witness
    sides: Any  # (low, high) for each expert's weight, D_classifier, theta and theta_0
    better: tuple[float, ...]


NO_INTERCEPT = Trap(
    Witness((Case(-1, (1,), 1), Case(-2, (1,), 1, 2), Case(-4, (1,), 0)), intercept=False),
    sides=[(0.566, 0.596), (0.995, 1), (0.046, 0.066), (0, 0)],
    better=(1, 0.016, -0.079, 0),
)
# Simpson's paradox: x goes with the label, but against it among cases with the same votes.
_PARADOX = (
    Case(-1, (0, 1), 1, 3),
    Case(-1, (1, 0), 0, 5),
    Case(-1, (1, 0), 1, 4),
    Case(1, (0, 1), 0, 4),
    Case(1, (0, 1), 1, 6),
)
WITH_INTERCEPT = Trap(
    Witness(_PARADOX, intercept=True),
    sides=[(0.388, 0.389), (0.905, 0.906), (0, 0.0001), (0.034, 0.035), (0.3705, 0.3715)],
    better=(0, 0.523, 0.661, -0.072, 0.357),
)
TRAPS = [NO_INTERCEPT, WITH_INTERCEPT]
STEP, MARGIN = 0.25, 0.0005
_LEAKY = NO_INTERCEPT._replace(sides=[(0.566, 0.596), (0.995, 1), (0.060, 0.066), (0, 0)])
_NO_BETTER = NO_INTERCEPT._replace(better=(0.581, 1, 0.056, 0))


def _is_closed(trap: Trap, step: float) -> bool:
    """No step leaves the box: x_j - step g_j rises with x_j, and points inward on both faces."""
    witness, sides = trap.witness, trap.sides
    for j, (low, high) in enumerate(sides if witness.intercept else sides[:INTERCEPT]):
        if not (step * witness.enclose(sides, j, j)).b <= 1:
            return False
        for face, outward, wall in [(low, -1, 0), (high, 1, 1)]:
            held_by_projection = j < len(sides) - 2 and face == wall
            on_face = [*sides[:j], face, *sides[j + 1 :]]
            if not (held_by_projection or witness.exceeds(0, on_face, j, sign=outward)):
                return False
    return True


@claim.check(REFUTED, {"traps": [_LEAKY]}, {"traps": [_NO_BETTER]}, {"step": 2.0})
def trapped_for_ever(traps: list[Trap] = TRAPS, step: float = STEP) -> Outcome:
    """No step up to 1/4 leaves a stated box, yet a point outside beats all of it by 0.0005."""
    passed, measured = True, {}
    for trap in traps:
        lower = trap.witness.enclose(trap.better).b
        higher = trap.witness.exceeds((lower + iv.mpf(MARGIN)).b, trap.sides)
        passed = passed and higher and _is_closed(trap, step)
        measured[f"lower value {_kind(trap)}"] = float(lower)
    return Outcome(passed, measured)


@claim.check(TESTED, {"traps": [_LEAKY]}, {"traps": [_NO_BETTER]}, decisive=False)
def package_is_stuck(traps: list[Trap] = TRAPS) -> Outcome:
    """From two opposite corners of each box, the package stays inside, above the lower value."""
    passed, measured = True, {}
    for trap in traps:
        joint, (low, high) = trap.witness.in_package(), np.transpose(trap.sides)
        lower = joint.value(trap.better)
        passed = passed and abs(lower - float(trap.witness.enclose(trap.better).mid)) < 1e-12
        for corner in low, high:
            run = list(islice(pgd.iterates(joint, corner, STEP), 60))
            inside = all(((low <= at.x) & (at.x <= high)).all() for at in run)
            passed = passed and inside and run[-1].value > lower + MARGIN
        measured[f"stuck {_kind(trap)}"] = run[-1].value
    return Outcome(passed, measured)


@claim.check(REFUTED, {"trap": WITH_INTERCEPT}, decisive=False)
def an_intercept_dissolves_the_first(trap: Trap = NO_INTERCEPT) -> bool:
    """J falls as theta_0 rises, all over the first box, so that trap needs theta_0 held at 0."""
    return trap.witness.exceeds(0, trap.sides, INTERCEPT, sign=-1)


def _kind(trap: Trap) -> str:
    return "with an intercept" if trap.witness.intercept else "without an intercept"
