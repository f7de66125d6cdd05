"""The notebook copies the classifier's output, so the deferrer's loss sends it no gradient."""

from dataclasses import replace
from itertools import islice

import numpy as np
import sympy as sp
from sklearn.linear_model import LogisticRegression

from pgdefer import Problem, simulate
from pgdefer.joint import JointObjective, fit_joint
from pgdefer.solvers import pgd

from ..algebra import convexity, follows, given, point, projected_step, projection, smoothness
from ..joint_model import THETA
from ..search import optimum
from ..verdicts import PROVED, REFUTED, TESTED, Claim, Outcome
from .optimal_classifier import MARGIN, NO_INTERCEPT, WITH_INTERCEPT, Trap

claim = Claim(
    "detached-update",
    "With the classifier detached, the steps tend to the best classifier for L_clf alone, and to "
    "the best deferrer for that classifier, which need not minimise J.",
    "A logistic classifier whose loss has a minimum, a linear deferrer and exact gradients. The "
    "classifier's steps are then those of pgd-rate. The deferrer's are at most 1 / L and have an "
    "infinite sum, as under alpha = 1 - t^-0.5, and it is their weighted mean that converges.",
    recorded=PROVED,
)


@claim.check(PROVED, {"allowance": 1})
def the_deferrer_follows(allowance: int = 2) -> bool:
    """A step h gives 2 h (f(x') - f(z)) <= |x - z|^2 - |x' - z|^2 + 4 h drift.

    Here f is the loss under the final classifier, and the step follows the loss under the present
    one, which differs by at most a drift that tends to 0. Sum this, and divide by the sum of h.
    """
    step, now, z = 1 / (1 + sp.Symbol("s", nonnegative=True)), point("t"), point("z")
    then, cut = projected_step("next", now, step)
    final_then, final_z, drift = sp.symbols("final_next final_z drift", real=True)
    fall = (now.x - z.x) ** 2 - (then.x - z.x) ** 2
    return follows(
        fall + 2 * allowance * step * drift - 2 * step * (final_then - final_z),
        (2 * step, convexity(z, now)),
        (2 * step, smoothness(then, now)),
        (2, projection(cut, then, z)),
        (2 * step, given("the drift at the next point", drift - (final_then - then.f))),
        (2 * step, given("the drift at z", drift - (z.f - final_z))),
        squares=[(sp.factor(1 - step), then.x - now.x)],
    )


@claim.check(REFUTED, {"trap": WITH_INTERCEPT}, decisive=False)
def it_escapes_the_first_trap(trap: Trap = NO_INTERCEPT) -> bool:
    """All over the first box of optimal-classifier, L_clf alone pushes theta down and out."""
    return replace(trap.witness, alpha=0).exceeds(0.01, trap.sides, THETA)


@claim.check(TESTED, {"detach": False}, decisive=False)
def it_ends_in_the_second(detach: bool = True) -> Outcome:
    """Started at the second trap's better point, the package's detached steps end in the trap."""
    witness, sides, better = WITH_INTERCEPT
    joint, (low, high) = witness.in_package(detach=detach), np.transpose(sides)
    last = next(islice(pgd.iterates(joint, np.array(better), 1.0), 1500, None))
    rise = last.value - joint.value(better)
    return Outcome(((low <= last.x) & (last.x <= high)).all() and rise > MARGIN, {"rise": rise})


@claim.check(TESTED, {"detach": False})
def package_reaches_both(detach: bool = True) -> Outcome:
    """The detached steps and `fit_joint` both end at scikit-learn's classifier and its deferrer."""
    panel = simulate.crowd(100, 3, rng=0)
    features = np.random.default_rng(1).standard_normal((100, 2)) + panel.labels[:, None]
    padded = np.c_[features, np.ones(100)]  # our ridge is on the intercept too
    alone = LogisticRegression(fit_intercept=False, tol=1e-10).fit(padded, panel.labels)
    problem = Problem(panel.votes, panel.labels, alone.predict_proba(padded)[:, 1], "paper")
    wanted = np.append(optimum(problem).x, alone.coef_)
    joint = JointObjective(problem, features, classifier_ridge=0.01, detach=detach)
    stepped = next(islice(pgd.iterates(joint, joint.centre, 0.5), 500, None)).x
    found = fit_joint(problem, features, classifier_ridge=0.01, tol=1e-8, detach=detach)
    assert found.classifier is not None
    theta = [*found.classifier.coefficients[:, 0], *found.classifier.intercepts]
    error = np.abs([stepped - wanted, np.append(found.result.x, theta) - wanted]).max()
    return Outcome(error < 1e-4, {"largest error": error})
