"""The product D_classifier F(x) costs the joint objective its convexity."""

from ..joint_model import Case, Witness
from ..verdicts import REFUTED, Claim, Outcome

claim = Claim(
    "joint-convexity",
    "The joint objective is convex in the classifier and the deferrer together.",
    "The paper's coding, alpha = 1, F = logistic(theta x), and one case: x = 1, y = 1, no vote.",
    recorded=REFUTED,
)


@claim.check(REFUTED, {"alpha": 0})
def midpoint_above_the_chord(alpha: int = 1) -> Outcome:
    """Halfway from (theta, D_classifier) = (-3, 0) to (-1, 1), it lies above its chord."""
    value = Witness((Case(x=1, votes=(0,), label=1),), intercept=False, alpha=alpha).enclose
    height = value([0, 0.5, -2, 0]) - (value([0, 0, -3, 0]) + value([0, 1, -1, 0])) / 2
    return Outcome(height.a > 0, {"height": float(height.a)})
