"""A jointly convex variant, which is not the paper's model: the logit is added to the score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core import checks
from ..core.checks import Floats
from ..core.problem import Problem
from ..kernels.clock import working_time
from ..solvers import DEFAULT_MAX_ITER, auto, pgd
from ..solvers.driver import Callback, follow, summary
from ..solvers.result import Result
from .linear import Linear
from .objective import JointObjective


class ConvexJoint(JointObjective):
    """L_clf(theta) + alpha f(W, b; offset + w logit_theta) + ridge |theta|^2 / 2.

    The logit is linear in theta, so this is convex, and the ridge gives it a certificate.
    """

    convex = True

    def __init__(
        self,
        problem: Problem,
        features: Any,
        alpha: float = 1.0,
        w: float = 1.0,
        ridge: float = 1e-3,
    ) -> None:
        super().__init__(
            problem, features, None, alpha, checks.as_number(ridge, "ridge", low=1e-12)
        )
        self.w = checks.as_number(w, "w")
        self.box.convexity[:] = self._ridge
        self.box.convexity[: problem.n_parameters] = self.alpha * problem.box.convexity

    def _couple(self, logits: Floats, probabilities: Floats) -> dict[str, Floats]:
        return {"offset": self.problem.offset + self.w * self._repeat(logits)}

    def _through(
        self, weights: Floats, probabilities: Floats, phi: Any, slopes: Floats, bends: Floats
    ) -> tuple[Floats, Floats]:
        return self.w * slopes, self.w**2 * bends

    @cached_property
    def classifier_smoothness(self) -> float:
        """The smoothness l of L_clf with its ridge, rounded up."""
        from scipy import sparse
        from scipy.sparse.linalg import svds

        assert self._classifier is not None
        # Under fair weights the deferrer's loss may weigh a case more than L_clf does.
        root = np.sqrt(np.maximum(self._q, self._merge(self.problem.sample_weight)))[:, None]
        rows = sparse.hstack(
            [sparse.csr_array(self._classifier.features).multiply(root), root], "csr"
        )
        if min(rows.shape) <= 200:
            gram = rows @ rows.T if rows.shape[0] < rows.shape[1] else rows.T @ rows
            largest = np.linalg.eigvalsh(gram.toarray())[-1] * (1 + 1e-10)
        else:
            start = np.random.default_rng(0).standard_normal(min(rows.shape))
            largest = svds(rows, 1, v0=start, return_singular_vectors=False)[0] ** 2 * (1 + 1e-3)
        return float(largest / (4 if self._outputs == 1 else 2) + self._ridge[-1])

    @property
    def smoothness(self) -> float:
        """(1 + alpha w^2) l + alpha L, where L is the problem's."""
        own = (1 + self.alpha * self.w**2) * self.classifier_smoothness
        return own + self.alpha * self.problem.smoothness


@dataclass(frozen=True, eq=False)
class ConvexJointResult(Result):
    """A `Result` for the whole of `ConvexJoint`. New cases take ``w`` times the logit as offset."""

    classifier: Linear


def solve_convex_joint(
    joint: ConvexJoint,
    method: str = "auto",
    tol: float = 1e-6,
    max_iter: int | None = None,
    *,
    callback: Callback | None = None,
    record: bool = False,
) -> ConvexJointResult:
    """Minimise from the box's centre, with "auto" or with "pgd" at step 1 / smoothness."""
    began = working_time()
    checks.check_choice(method, "method", ("auto", "pgd"))
    tol = checks.as_number(tol, "tol")
    steps = DEFAULT_MAX_ITER[method] if max_iter is None else checks.as_count(max_iter, "max_iter")
    if method == "auto":
        iterates = auto.iterates(joint, joint.centre, tol)
    else:
        iterates = pgd.iterates(joint, joint.centre, 1 / joint.smoothness)
    run = follow(iterates, tol, steps, None, callback, record)
    theta = joint.split(run.best.x)[1]
    classifier = Linear(theta[:-1], theta[-1])
    result = ConvexJointResult(**summary(joint.problem, run, tol, began), classifier=classifier)
    result.warn_if_short()
    return result
