"""The convex problem of weighing members' votes, for a fixed classifier."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..kernels.passes import GRADIENT, LOSS, experts_in_play, finish
from . import checks, duality
from .checks import MAX_MAGNITUDE, Floats, Indices, read_only
from .coding import CODINGS, Coding
from .constraints import Box, FeasibleSet, constraint_of
from .design import design_of
from .layouts import row_ranges
from .matrix import entries_per_case, written_out
from .members import Members
from .objective import Objective, Point
from .votes import Votes, as_votes

_MAX_SCALE = 1e6
_MAX_HESSIAN_SIZE = 4200
_MAX_MATRIX_ENTRIES = 3 * 10**8
_ROUGH_CASES = 1500
_WORTH_NARROWING = 0.35  # the least share of a pass that it must save


class Derivatives(NamedTuple):
    """A point, and the weighted log-loss's derivatives there in what a model could feed it."""

    point: Point
    residuals: Floats  # in each score: (n,), or (n, C) past two classes
    curvatures: Floats  # the second derivative in each score
    by_visit: Floats  # in each share of the gate: if none is 0, (n, k in whole lanes), flat


class Problem(Objective):
    """Minimise, over weights W in [0, 1]^(k x m) and intercepts b_c in [-B, B] with b_0 = 0::

        f(W, b) = sum_i q_i (logsumexp_c score_ic - score_i,y_i)
                  + sum_i q_i D_i . costs + sum_rj ridge_rj (W_rj - prior_rj)^2 / 2

        score_ic = scale * sum_j D_ij u_ijc + b_c + offset_ic,   D_i = W' phi_i,   B = 20 + scale r

    The m members are the experts, then the signals, then the classifier; u_ij is member j's vector
    for case i, or zeros for no vote, and r is the most members that speak on a case. With two
    classes only the log-odds score_i1 - score_i0 matter, and that one number is called the score.
    Methods take the vector x: W by rows, then b_1, b_2, ... if they are learnt. Every input is
    copied.

    Parameters
    ----------
    votes : Votes, or a matrix (n, experts) with NaN for no vote
    labels : (n,) class codes 0, ..., C - 1
    classifier : (n, C) probabilities, or with two classes (n,) those of label 1; optional
    coding : "signed" or "paper"
        "signed" has scale 4 and a learnt b, and with two classes a vote v adds 2v - 1 to the
        log-odds. "paper" has two classes, scale 2 and b = -1, and v adds v.
    scale : float, optional
        Replaces the coding's.
    intercept : bool, optional
        True learns b and False fixes it at 0, whatever the coding.
    membership : (n, k) dense or scipy sparse, optional
        phi: non-negative rows that sum to 1.
    sample_weight : (n,), optional
        q, once scaled to sum to 1.
    offset : (n, C), or with two classes (n,); optional
    costs : float or (m,), optional
        A scalar is each expert's cost, and leaves the other members free.
    ridge, prior : float, (m,) or (k, m)
    evidence : (experts, C, C) in [0, 1], optional
        Expert j's answer v has u = evidence[j, v]. By default it is the identity. A soft vote v is
        |2v - 1| of the answer that it leans to.
    signals : (n, s, C) in [0, 1], optional
        The vectors u of s further members, which need not sum to 1.
    n_classes : int, optional
        For a matrix of votes. By default it is that of the classifier, evidence or signals, or 2.
    feasible : `sets.Simplex`, `sets.Knapsack` or a `sets.FeasibleSet` of your own, optional
        Each region's weights must also lie in this set.
    """

    convex = True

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
        *,
        evidence: Any = None,
        signals: Any = None,
        n_classes: int | None = None,
        feasible: FeasibleSet | None = None,
    ) -> None:
        if not (intercept is None or isinstance(intercept, (bool, np.bool_))):
            raise ValueError(f"intercept must be True, False or None, not {intercept!r}")
        if n_classes is None and not isinstance(votes, Votes):
            n_classes = _classes_shown(classifier, evidence, signals)
        self._votes = votes = as_votes(votes, n_classes)
        n, n_experts = votes.shape
        self._coding = Coding.of(coding, n_experts, votes.n_classes, evidence)
        own, self._intercept = CODINGS[coding], intercept
        self._scale = (
            own.scale if scale is None else checks.as_number(scale, "scale", 1e-6, _MAX_SCALE)
        )
        self._fixed_intercept = own.intercept if intercept is None else None if intercept else 0.0
        self._b = self._fixed_intercept or 0.0
        labels = checks.as_numbers(labels, "labels")
        checks.check_length(labels, "labels", n)
        checks.check_codes(labels, "labels", votes.n_classes)
        self._members = Members.of(votes, signals, classifier, membership, offset)
        self._shape = k, m = self._members.shape
        if m == 0:
            raise ValueError("a problem needs at least one expert, signal or classifier")
        checks.check_limit(k * m, checks.MAX_WEIGHTS, "weights (regions times members)")
        self.constraint = constraint_of(feasible, self._shape)
        self._q = self._cost_weight = (
            np.full(n, 1 / n)
            if sample_weight is None
            else checks.as_shares(sample_weight, "sample_weight", n)
        )
        self._design = design_of(self._members, self._coding, self._scale, labels)

        lower, upper = np.zeros((2, k * m + self.learns_intercept * (votes.n_classes - 1)))
        upper[: k * m] = 1
        upper[k * m :] = bound = 20 + self._scale * self.most_votes
        lower[k * m :] = -bound
        self._set_penalty(lower, upper, costs, ridge, prior)
        self._stride = 1

    def _set_penalty(
        self, lower: Floats, upper: Floats, costs: Any, ridge: Any, prior: Any
    ) -> None:
        k, m = self._shape
        self._penalty = np.zeros((3, lower.size))
        price, convexity, centre = self._penalty[:, : k * m].reshape(3, k, m)
        self._costs = np.zeros(m)
        if costs is not None:
            costs = _per_member(costs, "costs", 0.0, [(m,)])
            self._costs[: m if np.ndim(costs) else self._votes.shape[1]] = costs
            price[:] = np.outer(self._members.membership.masses(self._cost_weight), self._costs)
        convexity[:] = _per_member(ridge, "ridge", 0.0, [(m,), (k, m)])
        centre[:] = _per_member(prior, "prior", -MAX_MAGNITUDE, [(m,), (k, m)])
        self.box = Box(lower, upper, self._penalty[1])

    # What the problem was made from.

    @property
    def votes(self) -> Votes:
        return self._votes

    @property
    def labels(self) -> np.ndarray:
        return np.maximum(self._design.targets, 0).astype(np.intp)

    @property
    def n_classes(self) -> int:
        return self._votes.n_classes

    @property
    def classifier(self) -> Floats | None:
        """(n, C) probabilities, or with two classes (n,) those of label 1."""
        return _shown(self._members.classifier)

    @property
    def signals(self) -> Floats | None:
        return _shown(self._members.signals)

    @property
    def evidence(self) -> Floats | None:
        """The table, or None for the identity."""
        return self._coding.evidence

    @property
    def feasible(self) -> FeasibleSet | None:
        """The set of each region's weights, or None for the whole box."""
        return None if self.constraint is None else self.constraint.feasible

    @property
    def coding(self) -> str:
        return self._coding.name

    @property
    def coder(self) -> Coding:
        """What turns this problem's votes, signals and classifier into their u."""
        return self._coding

    @property
    def members(self) -> Members:
        """The cases without their labels, as the package's other modules take them."""
        return self._members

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
        return self._members.membership.to_sparse() if self._shape[0] > 1 else None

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
        """(n, C), or with two classes (n,)."""
        offset = self._members.offset
        return np.zeros(self._design.per_case_shape) if offset is None else read_only(offset)

    @property
    def costs(self) -> Floats:
        return read_only(self._costs)

    @property
    def ridge(self) -> Floats:
        """(m,), or (k, m) if it differs between regions."""
        ridge = self._penalty[1, : self._design.n_weights].reshape(self._shape)
        return read_only(ridge[0] if (ridge == ridge[0]).all() else ridge)

    @property
    def prior(self) -> Floats:
        return read_only(self._penalty[2, : self._design.n_weights].reshape(self._shape))

    @property
    def penalty_terms(self) -> Floats:
        """Rows price, ridge and prior, in the layout of x."""
        return read_only(self._penalty)

    @property
    def n_cases(self) -> int:
        return self._design.n_cases

    @property
    def shape(self) -> tuple[int, int]:
        """(k, m), the numbers of regions and members."""
        return self._shape

    @property
    def most_votes(self) -> int:
        """r, the most votes that any case has, the signals and the classifier included."""
        return self._votes.most_per_case + self._members.n_others

    def replace(self, **changes: Any) -> "Problem":
        """The problem with some constructor arguments changed. The votes are shared."""
        penalty = {"costs": self.costs, "ridge": self.ridge, "prior": self.prior}
        if changes.keys() <= penalty.keys():
            other = self._weighted(self._q)
            other._set_penalty(self.box.lower, self.box.upper, **penalty | changes)
            return other
        members, n_experts = self._members, self._votes.shape[1]
        arguments: dict[str, Any] = {
            "votes": self._votes,
            "labels": self.labels,
            "classifier": members.classifier,
            "coding": self.coding,
            "scale": self._scale if changes.get("coding", self.coding) == self.coding else None,
            "intercept": self._intercept,
            "membership": members.membership,
            "sample_weight": self._cost_weight,
            "offset": members.offset,
            "evidence": self.evidence,
            "signals": members.signals,
            "feasible": self.feasible,
            "n_classes": None if isinstance(changes.get("votes"), Votes) else self.n_classes,
        }
        # A penalty that is the same everywhere also fits other members and regions.
        arguments |= {name: _simplest(values) for name, values in penalty.items()}
        each = _simplest(self._costs[:n_experts]) if n_experts else 0.0
        arguments["costs"] = self._costs if np.ndim(each) or self._costs[n_experts:].any() else each
        other = Problem(**arguments | changes)
        if "sample_weight" in changes or self._q is self._cost_weight:
            return other
        return other._weighted(self._q)

    def take(self, cases: Any, sample_weight: Any = None) -> "Problem":
        """The problem on the cases with these indices, which keep their weights unless given."""
        cases = checks.as_indices(cases, "cases", self.n_cases)
        return self.replace(
            labels=self.labels[cases],
            sample_weight=self._q[cases] if sample_weight is None else sample_weight,
            **self._members.take(cases)._asdict(),
        )

    def reweighted(self, case_weights: Any) -> "Problem":
        """The problem with these weights, as they are, on the log-loss but not on the costs."""
        n = self.n_cases
        return self._weighted(checks.as_vector(case_weights, "case_weights", n, 0, MAX_MAGNITUDE))

    def _weighted(self, q: Floats) -> "Problem":
        other = copy.copy(self)
        other._q = q
        vars(other).pop("smoothness", None)
        return other

    # The parameter layout.

    def pack(self, weights: Any, intercept: Any = 0.0) -> Floats:
        """The vector x for weights (k, m) and an intercept, which is ignored if b is fixed."""
        x, n_weights = np.empty(self.n_parameters), self._design.n_weights
        x[:n_weights].reshape(self._shape)[:] = _per_member(
            weights, "weights", -MAX_MAGNITUDE, [self._shape[1:], self._shape]
        )
        if self.learns_intercept:
            x[n_weights:] = free_intercepts(intercept, self.n_classes)
        return x

    def unpack(self, x: Floats) -> tuple[Floats, Any]:
        """The weights (k, m) in a vector x, and b: a float, or (C,) past two classes."""
        x, n_weights = np.array(x, float), self._design.n_weights
        checks.check_length(x, "x", self.n_parameters, per="parameter")
        weights = x[:n_weights].reshape(self._shape)
        if self.n_classes == 2:
            return weights, float(x[-1]) if self.learns_intercept else self._fixed_intercept
        intercept = np.zeros(self.n_classes)
        intercept[1 : 1 + x.size - n_weights] = x[n_weights:]
        return weights, intercept

    # The function.

    def at(self, x: Floats, *outputs: Floats) -> Point:
        """Evaluate x, unchecked. ``outputs`` are the kernel's ``per_case`` and ``per_visit``."""
        if x.shape != self.box.lower.shape:
            raise ValueError(f"x needs {self.n_parameters} parameters, not shape {x.shape}")
        design, stride, (lower, upper, _) = self._design, self._stride, self.box
        sums = design.sweep(self._q, x, self._b, GRADIENT, stride, *outputs)
        gradient, diagonal = np.empty(x.size), np.empty(x.size)
        value, gap, excess = finish(
            sums,
            design.n_weights,
            self._scale,
            stride,
            x,
            self._penalty,
            lower,
            upper,
            gradient,
            diagonal,
        )
        if self.constraint is not None:
            return self._point(x, value, gradient, diagonal)
        return Point(x, value, gradient, diagonal, gap, gap, excess)

    def expected_gap(self, point: Point) -> float:
        return min(duality.plan(self._design, self.box, point).expected, point.gap)

    def tightened(self, point: Point, tol: float = np.inf) -> Point:
        wanted = min(tol, point.gap, duality.MOST)
        if wanted < max(point.excess, duality.LEAST):
            return point
        if (plan := duality.plan(self._design, self.box, point)).expected > wanted:
            return point
        gap = min(duality.gap(self._design, self._q, self._b, self.box, point, plan), point.gap)
        return Point(*point[:4], gap, gap, np.inf, point.lagrangian)

    def derivatives(self, x: Floats) -> Derivatives:
        """`at`, with the derivatives that a classifier or a gate learns from."""
        per_case = np.empty((2, *self._design.per_case_shape))
        gate = self._members.membership.gate
        by_visit = np.empty(0 if gate is None else gate.shares.size)
        point = self.at(x, per_case.reshape(2, -1), by_visit)
        return Derivatives(point, per_case[0], per_case[1], by_visit)

    def scores(self, x: Any) -> Floats:
        """Each case's scores (n, C), or with two classes (n,) the log-odds of label 1."""
        return self._design.scores(self._parameters(x), self._b)

    def design_matrix(self) -> Any:
        """A as a new scipy CSR array, with ``scores(x).ravel() == A @ x + scores(0 * x).ravel()``.

        It has a column per parameter, and a row per case or, past two classes, row i C + c.
        """
        from scipy.sparse import vstack

        members, n, each = self._members, self.n_cases, entries_per_case(self._members)
        checks.check_limit(n * each, _MAX_MATRIX_ENTRIES, "entries in a design matrix")
        parts = (
            members.take(np.arange(rows.start, rows.stop)) for rows in row_ranges(n, int(each))
        )
        given = self._coding, self._scale, self.learns_intercept
        return vstack([written_out(part, *given) for part in parts], "csr")

    def losses(self, x: Any) -> Floats:
        """Each case's log-loss."""
        losses = np.empty((1, self.n_cases))
        self._design.sweep(self._q, self._parameters(x), self._b, LOSS, 1, losses)
        return losses[0]

    def gradients_by_part(
        self, part: Indices, q: Floats
    ) -> Callable[[Floats], tuple[Floats, Floats]]:
        """A function from x to each part's log-loss under q, and its gradient as a row."""
        order, labels = np.argsort(part, kind="stable"), self.labels
        parts = [
            (design_of(self._members.take(rows), self._coding, self._scale, labels[rows]), q[rows])
            for rows in np.split(order, np.cumsum(np.bincount(part))[:-1])
        ]

        def evaluate(x: Floats) -> tuple[Floats, Floats]:
            sums = np.empty((len(parts), self._design.n_weights + self.n_classes))
            for row, (design, weights) in zip(sums, parts, strict=True):
                design.sweep(weights, x, self._b, GRADIENT, 1)[:, 0].sum(axis=0, out=row)
            sums[:, : self._design.n_weights] *= self._scale
            return sums[:, -1], sums[:, : x.size]

        return evaluate

    def penalty(self, x: Any) -> float:
        """The cost and ridge terms of f."""
        x, (price, ridge, prior) = self._parameters(x), self._penalty
        return float(np.sum(price * x + ridge * (x - prior) ** 2 / 2))

    def hessian(self, x: Any) -> Floats:
        """The Hessian at x, as a dense matrix."""
        checks.check_limit(self.n_parameters, _MAX_HESSIAN_SIZE, "parameters in a Hessian")
        return self.sampled_hessian(self._parameters(x), np.arange(self.n_parameters), self.n_cases)

    def sampled_hessian(self, x: Floats, chosen: Indices, n_cases: int) -> Floats:
        _, sample = self._design.sample(self._q, x, self._b, n_cases, self._hessian_stride(n_cases))
        hessian = self._design.gram(x, *sample, chosen)
        hessian.flat[:: chosen.size + 1] += self.box.convexity[chosen]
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

    @property
    def may_narrow(self) -> bool:  # type: ignore[override]
        return self._stride == 1 and self._design.vote_share > _WORTH_NARROWING

    def narrowed(self, point: Point, unsettled: Indices) -> "Problem | None":
        (k, m), n_experts = self._shape, self._votes.shape[1]
        kept, (_, upper, ridge) = np.zeros(n_experts, bool), self.box
        idle = experts_in_play(point.x, point.diagonal, ridge, upper, unsettled, k, m, kept)
        if self._design.vote_share * idle <= _WORTH_NARROWING:
            return None
        other, upper = copy.copy(self), upper.copy()
        upper[: k * m].reshape(k, m)[:, :n_experts] *= kept
        other.box, other._design = self.box._replace(upper=upper), self._design.only(kept)
        return other

    # The constants.

    @property
    def smoothness_bound(self) -> float:
        """(scale^2 r + min(C - 1, 2)) / 4 + max ridge, the min only if b is learnt; at least L.

        The first term grows with the sum of the weights, if `reweighted` has changed it.
        """
        return self._smoothness_with(self.most_votes)

    @property
    def l1_smoothness(self) -> float:
        """L in the norm that is l1 on each region's weights. It is the bound at r = 1."""
        return self._smoothness_with(1)

    def _smoothness_with(self, n_votes: int) -> float:
        reach = self._scale**2 * n_votes + self.learns_intercept * min(self.n_classes - 1, 2)
        mass = 1.0 if self._q is self._cost_weight else float(self._q.sum())
        return mass * reach / 4 + float(self.ridge.max())

    @cached_property
    def smoothness(self) -> float:
        """L = lambda_max(sum_i q_i A_i' (I - 11' / C) A_i) / 2 + max ridge, rounded up.

        With two classes that is lambda_max(A' diag(q) A) / 4 + max ridge. It is cut to the bound.
        """
        largest = self._design.largest_curvature(self._q, self.n_parameters)
        return min(largest + float(self.ridge.max()), self.smoothness_bound)

    def __repr__(self) -> str:
        k, m = self._shape
        kind = f"{self.coding} coding" if self.n_classes == 2 else f"{self.n_classes} classes"
        within = "" if self.feasible is None else f", on a {type(self.feasible).__name__}"
        return f"Problem({self.n_cases} cases, {m} members, {k} region(s), {kind}{within})"


def free_intercepts(intercept: Any, n_classes: int) -> Floats:
    """b_1, b_2, ... from one number for them all, or from (C,) numbers less their first."""
    if np.ndim(intercept) == 0:
        return np.full(n_classes - 1, float(intercept))
    values = checks.as_vector(intercept, "intercept", n_classes, per="class")
    return values[1:] - values[0]


def _classes_shown(*tables: Any) -> int:
    shapes = (np.shape(table) for table in tables if table is not None)
    return next((max(shape[-1], 2) for shape in shapes if len(shape) > 1), 2)


def _simplest(values: Any) -> Any:
    """Without the leading axes along which nothing varies."""
    while values.ndim and (values == values[0]).all():
        values = values[0]
    return values


def _shown(array: Floats | None) -> Floats | None:
    return None if array is None else read_only(array)


def _per_member(values: Any, name: str, low: float, shapes: list[tuple[int, ...]]) -> Any:
    if isinstance(values, float):
        return checks.as_number(values, name, low)
    array = checks.as_numbers(values, name)
    if array.ndim and array.shape not in shapes:
        raise ValueError(
            f"{name} must be one number or have shape {' or '.join(map(str, shapes))}, with a "
            f"value for each expert, signal and classifier in that order, not shape {array.shape}"
        )
    checks.check_range(array, name, low, MAX_MAGNITUDE)
    return array
