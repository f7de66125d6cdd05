"""The notebook copies the classifier's output, so the deferrer's loss sends it no gradient."""

from dataclasses import replace
from itertools import islice

import numpy as np
import sympy as sp
from sklearn.linear_model import LogisticRegression

from pgdefer import Problem, simulate
from pgdefer.joint import JointObjective, fit_joint
from pgdefer.solvers import pgd

from ..algebra import (
    convexity,
    equal,
    follows,
    given,
    point,
    projected_step,
    projection,
    smoothness,
)
from ..joint_model import THETA
from ..search import optimum
from ..verdicts import PROVED, REFUTED, TESTED, Claim, Outcome
from .optimal_classifier import MARGIN, NO_INTERCEPT, WITH_INTERCEPT, Trap

claim = Claim(
    "detached-update",
    "With the classifier detached, the iterates tend to a best classifier for L_clf alone, and to "
    "the set of best deferrers for that classifier, which need not minimise J.",
    "A logistic classifier whose loss has a minimum, a linear deferrer and exact gradients. The "
    "classifier's steps are those of `pgd-rate`. The deferrer's are at most 1 / L, for an L that "
    "holds under every classifier, and from some step on at least a fixed h > 0, as under the "
    "notebook's alpha = 1 - t^-0.5. It does not cover the notebook's networks or minibatches.",
    recorded=PROVED,
)


@claim.check(PROVED, {"allowance": 1}, {"pace": 2})
def the_deferrer_follows(allowance: int = 2, pace: int = 1) -> bool:
    """For any s in (0, 1], a step h gives e' <= (1 - s) e + s^2 |x - z|^2 / (2h) + 2 drift.

    Here e = f(x) - f(z) for the loss f under the final classifier. The step follows the loss under
    the present one, which differs by at most the drift. It beats the point a share s of the way
    to z.
    """
    step, share = (1 / (1 + sp.Symbol(name, nonnegative=True)) for name in ("slack", "odds"))
    now, z = point("t"), point("z")
    then, cut = projected_step("next", now, step)
    between = point("between", now.x + share * (z.x - now.x))
    final_now, final_then, final_z, drift = sp.symbols("F_t F_next F_z drift", real=True)
    allowed = (1 - pace * share) * (final_now - final_z) + (between.x - now.x) ** 2 / (2 * step)
    return follows(
        allowed + allowance * drift - (final_then - final_z),
        (share, convexity(z, now)),
        (1, smoothness(then, now)),
        (1 / step, projection(cut, then, between)),
        (1, given("the drift at the next point", drift - (final_then - then.f))),
        (sp.factor(1 - share), given("the drift at this point", drift - (now.f - final_now))),
        (share, given("the drift at z", drift - (z.f - final_z))),
        squares=[((1 / step - 1) / 2, then.x - now.x), (1 / (2 * step), then.x - between.x)],
    )


@claim.check(PROVED, {"power": 1})
def the_excess_vanishes(power: int = 2) -> bool:
    """e shrinks by 1 - s a step toward s K + 2 drift / s, where K = diameter^2 / (2h).

    The drift tends to 0, so limsup e <= s K. That holds for every s, so e tends to 0.
    """
    share, size, drift, excess = sp.symbols("s K drift e", positive=True)
    added = share**power * size + 2 * drift
    level = added / share
    shrinks = equal((1 - share) * excess + added - level, (1 - share) * (excess - level))
    return shrinks and sp.limit(level.subs(drift, 0), share, 0) == 0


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
    """The last iterate and `fit_joint` both reach scikit-learn's classifier and its deferrer."""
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
