"""The convex problem of weighing members' votes, for a fixed classifier."""

import copy
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..kernels.gram import importance_sample
from ..kernels.sweep import CURVATURE, GRADIENT, LOSS, SCORE, finish
from . import checks
from .checks import MAX_MAGNITUDE, Floats, Indices, read_only
from .design import NOTHING, DesignMatrix
from .membership import Membership
from .objective import Objective, Point
from .votes import Votes, as_votes


class Coding(NamedTuple):
    no: float  # u for a vote of 0
    scale: float
    intercept: float | None  # None: learnt


CODINGS = {"signed": Coding(-1.0, 4.0, None), "paper": Coding(0.0, 2.0, -1.0)}
_MAX_SCALE = 1e6
_MAX_HESSIAN_SIZE = 4200
_ROUGH_CASES = 1500


class Problem(Objective):
    """Minimise, over weights W in [0, 1]^(k x m) and an intercept b in [-B, B]::

        f(W, b) = sum_i q_i log(1 + exp(-(2 y_i - 1) score_i))
                  + sum_i q_i D_i . costs + sum_j ridge_j / 2 |W_.j - prior_j|^2

        score_i = scale * D_i . u_i + b + offset_i,    D_i = W' phi_i,    B = 20 + scale * r

    The m members are the experts and then the classifier, if there is one; r is the most votes
    that a case has. Methods take the vector x: W by rows, then b if it is learnt. Every input is
    copied.

    Parameters
    ----------
    votes : Votes, or a matrix (n, experts) with NaN for no vote
    labels : (n,) of 0 and 1
    classifier : (n,) probabilities, optional
        The last member's votes.
    coding : "signed" or "paper"
        "signed" has u = 2v - 1, scale 4 and a learnt b; "paper" has u = v, scale 2 and b = -1.
        No vote is u = 0 in both.
    scale : float, optional
        Replaces the coding's.
    intercept : bool, optional
        True learns b and False fixes it at 0, whatever the coding.
    membership : (n, k) dense or scipy sparse, optional
        phi: non-negative rows that sum to 1.
    sample_weight : (n,), optional
        q, once scaled to sum to 1.
    offset : (n,), optional
    costs : float or (m,), optional
        A scalar is each expert's cost, and leaves the classifier free.
    ridge : float or (m,)
    prior : float, (m,) or (k, m)
    """

    def __init__(
        self,
        votes: Any,
        labels: Any,
        classifier: Any = None,
        coding: str = "signed",
        scale: float | None = None,
        intercept: bool | None = None,
        membership: Any = None,
        sample_weight: Any = None,
        offset: Any = None,
        costs: Any = None,
        ridge: Any = 0.0,
        prior: Any = 0.0,
    ) -> None:
        checks.check_choice(coding, "coding", CODINGS)
        if not (intercept is None or isinstance(intercept, (bool, np.bool_))):
            raise ValueError(f"intercept must be True, False or None, not {intercept!r}")
        own = CODINGS[coding]
        self._votes = votes = as_votes(votes)
        n = votes.shape[0]
        self._coding, self._intercept = coding, intercept
        self._scale = (
            own.scale if scale is None else checks.as_number(scale, "scale", 1e-6, _MAX_SCALE)
        )
        self._fixed_intercept = own.intercept if intercept is None else None if intercept else 0.0
        self._signs = _signs(labels, n)
        self._classifier = (
            None if classifier is None else checks.as_vector(classifier, "classifier", n, 0, 1)
        )
        self._membership = Membership.of(membership, n)
        k, m = self._membership.n_regions, votes.shape[1] + (classifier is not None)
        if m == 0:
            raise ValueError("a problem needs at least one expert or a classifier")
        checks.check_limit(k * m, checks.MAX_WEIGHTS, "weights (regions times members)")
        self._shape = (k, m)
        self._q = (
            np.full(n, 1 / n)
            if sample_weight is None
            else checks.as_shares(sample_weight, "sample_weight", n)
        )
        self._offset = NOTHING if offset is None else checks.as_vector(offset, "offset", n)
        self._design = DesignMatrix(votes, self._classifier, self._membership, own.no, self._scale)

        size = k * m + self.learns_intercept
        self._lower, self._upper = np.zeros(size), np.ones(size)
        if self.learns_intercept:
            self._upper[-1] = 20 + self._scale * self.most_votes
            self._lower[-1] = -self._upper[-1]
        self._cost_weight = self._q
        self._set_penalty(costs, ridge, prior)
        self._stride = 1

    def _set_penalty(self, costs: Any, ridge: Any, prior: Any) -> None:
        k, m = self._shape
        self._penalty = np.zeros((3, self._lower.size))
        price, convexity, centre = self._penalty[:, : k * m].reshape(3, k, m)
        self._costs = np.zeros(m)
        if costs is not None:
            costs = _per_member(costs, "costs", 0.0, [(m,)])
            self._costs[: m if np.ndim(costs) else self._votes.shape[1]] = costs
            price[:] = np.outer(self._membership.masses(self._cost_weight), self._costs)
        convexity[:] = _per_member(ridge, "ridge", 0.0, [(m,)])
        centre[:] = _per_member(prior, "prior", -MAX_MAGNITUDE, [(m,), (k, m)])
        self._convexity = self._penalty[1]

    # What the problem was made from.

    @property
    def votes(self) -> Votes:
        return self._votes

    @property
    def labels(self) -> np.ndarray:
        return (self._signs > 0).astype(np.intp)

    @property
    def classifier(self) -> Floats | None:
        return None if self._classifier is None else read_only(self._classifier)

    @property
    def coding(self) -> str:
        return self._coding

    @property
    def scale(self) -> float:
        return self._scale

    @property
    def fixed_intercept(self) -> float | None:
        """b, or None if it is learnt."""
        return self._fixed_intercept

    @property
    def learns_intercept(self) -> bool:
        return self._fixed_intercept is None

    @property
    def membership(self) -> Any:
        """phi as a scipy CSR array, or None with one region."""
        return self._membership.to_sparse() if self._shape[0] > 1 else None

    @property
    def sample_weight(self) -> Floats:
        """q, which sums to 1."""
        return read_only(self._q)

    @property
    def cost_weight(self) -> Floats:
        """The q of the cost term. It differs from `sample_weight` only after `reweighted`."""
        return read_only(self._cost_weight)

    @property
    def offset(self) -> Floats:
        return read_only(self._offset) if self._offset.size else np.zeros(self.n_cases)

    @property
    def costs(self) -> Floats:
        return read_only(self._costs)

    @property
    def ridge(self) -> Floats:
        return read_only(self._penalty[1, : self._shape[1]])

    @property
    def prior(self) -> Floats:
        return read_only(self._penalty[2, : self._design.n_weights].reshape(self._shape))

    @property
    def n_cases(self) -> int:
        return self._signs.size

    @property
    def shape(self) -> tuple[int, int]:
        """(k, m): regions and members."""
        return self._shape

    @property
    def most_votes(self) -> int:
        """r: the most votes that any case has, the classifier's included."""
        return self._votes.most_per_case + (self._classifier is not None)

    def replace(self, **changes: Any) -> "Problem":
        """The problem with some constructor arguments changed. The votes are shared."""
        penalty = {"costs": self.costs, "ridge": self.ridge, "prior": self.prior}
        if changes.keys() <= penalty.keys():
            other = self.reweighted(self._q)
            other._set_penalty(**penalty | changes)
            return other
        arguments: dict[str, Any] = {
            "votes": self._votes,
            "labels": self._signs > 0,
            "classifier": self._classifier,
            "coding": self._coding,
            "scale": self._scale if changes.get("coding", self._coding) == self._coding else None,
            "intercept": self._intercept,
            "membership": None if "membership" in changes else self.membership,
            "sample_weight": self._cost_weight,
            "offset": self._offset if self._offset.size else None,
            "costs": self.costs if self.costs.any() else None,
        }
        # A ridge or prior that is the same everywhere also fits other members and regions.
        for name, values in ("ridge", self.ridge), ("prior", self.prior):
            while values.ndim and (values == values[0]).all():
                values = values[0]
            arguments[name] = values
        other = Problem(**arguments | changes)
        return other if "sample_weight" in changes else other.reweighted(self._q)

    def reweighted(self, case_weights: Floats) -> "Problem":
        """The problem with these float weights, as they are, on the log-loss but not the costs."""
        checks.check_length(case_weights, "case_weights", self.n_cases)
        other = copy.copy(self)
        other._q = case_weights
        vars(other).pop("smoothness", None)
        return other

    # The parameter layout.

    def pack(self, weights: Any, intercept: float = 0.0) -> Floats:
        """The vector x for weights (k, m) and an intercept, which is ignored if b is fixed."""
        x = np.full(self._lower.size, float(intercept))
        x[: self._design.n_weights].reshape(self._shape)[:] = _per_member(
            weights, "weights", -MAX_MAGNITUDE, [self._shape[1:], self._shape]
        )
        return x

    def unpack(self, x: Floats) -> tuple[Floats, float]:
        """The weights (k, m) and the intercept in a vector x."""
        x = np.array(x, float)
        checks.check_length(x, "x", self._lower.size, per="parameter")
        return x[: self._design.n_weights].reshape(self._shape), self._b(x)

    def _b(self, x: Floats) -> float:
        return float(x[-1]) if self._fixed_intercept is None else self._fixed_intercept

    # The function.

    def at(self, x: Floats, *outputs: Floats) -> Point:
        """Evaluate x, unchecked. ``outputs`` are the kernel's ``per_case`` and ``per_visit``."""
        if x.shape != self._lower.shape:
            raise ValueError(f"x needs {self._lower.size} parameters, not shape {x.shape}")
        sums = self._sweep(x, GRADIENT, self._stride, *outputs)
        gradient, diagonal = np.empty(x.size), np.empty(x.size)
        value = finish(sums, self._scale, self._stride, x, self._penalty, gradient, diagonal)
        return self._point(x, value, gradient, diagonal)

    def _sweep(self, x: Floats, mode: int, stride: int, *outputs: Floats) -> Floats:
        arrays = (self._signs, self._q, self._offset)
        return self._design.sweep(*arrays, x, self._b(x), mode, stride, *outputs)

    def _per_case(self, x: Any, kind: int) -> Floats:
        x, per_case = self._parameters(x), np.empty((1, self.n_cases))
        self._sweep(x, kind, 1, per_case)
        return per_case[0]

    def scores(self, x: Any) -> Floats:
        """Each case's score: the log-odds of label 1."""
        return self._per_case(x, SCORE)

    def losses(self, x: Any) -> Floats:
        """Each case's log-loss."""
        return self._per_case(x, LOSS)

    def penalty(self, x: Any) -> float:
        """The cost and ridge terms of f."""
        x, (price, ridge, prior) = self._parameters(x), self._penalty
        return float(np.sum(price * x + ridge * (x - prior) ** 2 / 2))

    def hessian(self, x: Any) -> Floats:
        """The Hessian at x, as a dense matrix."""
        checks.check_limit(self.n_parameters, _MAX_HESSIAN_SIZE, "parameters in a Hessian")
        return self.sampled_hessian(self._parameters(x), np.arange(self.n_parameters), self.n_cases)

    def sampled_hessian(self, x: Floats, chosen: Indices, n_cases: int) -> Floats:
        stride = self._hessian_stride(n_cases)
        per_case = np.zeros((1, self.n_cases))
        self._sweep(x, CURVATURE, stride, per_case)
        cases, weights = importance_sample(per_case[0], min(n_cases, self.n_cases))
        hessian = self._design.gram(cases, stride * weights, chosen)
        hessian.flat[:: chosen.size + 1] += self._convexity[chosen]
        return hessian

    def hessian_cost(self, n_chosen: int, n_cases: int) -> float:
        if n_chosen > _MAX_HESSIAN_SIZE:
            return np.inf
        stride = self._hessian_stride(n_cases)
        gram = self._design.gram_cost(min(n_cases, self.n_cases // self._stride), n_chosen)
        return 0.6 * self._stride / stride + gram * min(self._stride, 6)

    def _hessian_stride(self, n_cases: int) -> int:
        return max(self._stride, self.n_cases // max(16 * n_cases, 4096))

    def rough(self) -> "Problem | None":
        enough = max(_ROUGH_CASES, 20 * self.n_parameters)
        stride = min(self.n_cases // enough, self._votes.n_votes // (500 * self.n_parameters), 32)
        if stride < 4 or self._stride > 1:
            return None
        other = copy.copy(self)
        other._stride = stride
        return other

    # The constants.

    @property
    def smoothness_bound(self) -> float:
        """(scale^2 r + 1) / 4 + max ridge, the 1 only if b is learnt. It is at least L."""
        return (self._scale**2 * self.most_votes + self.learns_intercept) / 4 + float(
            self.ridge.max()
        )

    @cached_property
    def smoothness(self) -> float:
        """L = lambda_max(A' diag(q) A) / 4 + max ridge, rounded up."""
        largest = self._design.largest_eigenvalue(self._q, self.learns_intercept)
        return min(largest / 4 + float(self.ridge.max()), self.smoothness_bound)

    @property
    def strong_convexity(self) -> float:
        """mu = min ridge if b is fixed, and 0 if it is learnt, since b has no ridge."""
        return float(self._convexity.min())

    def __repr__(self) -> str:
        k, m = self._shape
        return f"Problem({self.n_cases} cases, {m} members, {k} region(s), {self._coding} coding)"


def _signs(labels: Any, n_cases: int) -> np.ndarray:
    labels = checks.as_numbers(labels, "labels")
    checks.check_length(labels, "labels", n_cases)
    positive = labels == 1
    if np.count_nonzero(positive) != np.count_nonzero(labels):
        case = np.argmax(~positive & (labels != 0))
        raise ValueError(f"labels must be 0 or 1, but labels[{case}] is {labels[case]}")
    signs = positive.view(np.int8)
    return signs + signs - np.int8(1)


def _per_member(values: Any, name: str, low: float, shapes: list[tuple[int, ...]]) -> Any:
    if isinstance(values, float):
        return checks.as_number(values, name, low)
    array = checks.as_numbers(values, name)
    if array.ndim and array.shape not in shapes:
        raise ValueError(
            f"{name} must be one number or have shape {' or '.join(map(str, shapes))}, with a "
            f"value for each expert and then for the classifier if any, not shape {array.shape}"
        )
    checks.check_range(array, name, low, MAX_MAGNITUDE)
    return array
