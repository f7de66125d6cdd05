"""The model's formulas in plain NumPy, sharing nothing with the package."""

import warnings
from contextlib import suppress

import numpy as np
from scipy.special import softmax


class Formulas:
    """A is (cases, classes, parameters), whatever the number of classes."""

    def __init__(
        self, votes, labels, classifier=None, coding="signed", scale=None, intercept=None,
        membership=None, sample_weight=None, offset=None, costs=None, ridge=0.0, prior=0.0,
        evidence=None, signals=None, n_classes=2,
    ):  # fmt: skip
        (n, experts), eye = votes.shape, np.eye(n_classes)
        if n_classes > 2:
            answers = 1.0 * (votes[..., None] == np.arange(n_classes))
        elif coding == "paper":
            answers = np.nan_to_num(votes[..., None] * eye[1])
        else:
            answers = np.nan_to_num(np.maximum((2 * votes[..., None] - 1) * [-1, 1], 0))
        u = answers if evidence is None else np.einsum("ijv,jvc->ijc", answers, evidence)
        if signals is not None:
            u = np.concatenate([u, signals], axis=1)
        if classifier is not None:
            p = classifier if np.ndim(classifier) == 2 else np.c_[1 - classifier, classifier]
            u = np.concatenate([u, p[:, None]], axis=1)
        u = u * eye[1] if coding == "paper" else u
        phi = np.ones((n, 1)) if membership is None else membership
        k, m = phi.shape[1], u.shape[1]
        scale = scale or (2 if coding == "paper" else 4)
        learnt = coding == "signed" if intercept is None else intercept
        self.y = np.asarray(labels).astype(int)
        self.q = np.ones(n) if sample_weight is None else np.asarray(sample_weight, float)
        self.q = self.q / self.q.sum()
        self.shift = np.zeros((n, n_classes))
        if offset is not None:
            self.shift += offset if np.ndim(offset) == 2 else np.outer(offset, eye[1])
        if coding == "paper" and intercept is None:
            self.shift -= eye[1]
        self.A = scale * np.einsum("ir,ijc->icrj", phi, u).reshape(n, n_classes, k * m)
        costs = 0.0 if costs is None else costs
        costs = costs * (np.arange(m) < experts) if np.ndim(costs) == 0 else costs
        self.price = np.outer(self.q @ phi, costs).ravel()
        self.ridge = np.broadcast_to(ridge, (k, m)).ravel()
        self.prior = np.broadcast_to(prior, (k, m)).ravel()
        self.lower, self.upper = np.zeros(k * m), np.ones(k * m)
        if learnt:
            most = (~np.isnan(votes)).sum(axis=1).max() + m - experts
            bound = np.full(n_classes - 1, 20 + scale * most)
            self.A = np.concatenate([self.A, np.tile(eye[:, 1:], (n, 1, 1))], axis=2)
            self.lower, self.upper = np.append(self.lower, -bound), np.append(self.upper, bound)
            self.price, self.ridge, self.prior = (
                np.append(a, 0 * bound) for a in (self.price, self.ridge, self.prior)
            )

    def leads(self):
        """A and the shift, less those of each case's own class."""
        own = np.arange(self.y.size), self.y
        return self.A - self.A[own][:, None], self.shift - self.shift[own][:, None]

    def scores(self, x):
        scores = self.A @ x + self.shift
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def losses(self, x):
        rows, shift = self.leads()
        return np.logaddexp.reduce(rows @ x + shift, axis=1)

    def penalty(self, x):
        return self.price @ x + self.ridge @ (x - self.prior) ** 2 / 2

    def value(self, x):
        return self.q @ self.losses(x) + self.penalty(x)

    def gradient(self, x):
        rows, shift = self.leads()
        slope = np.tensordot(self.q[:, None] * softmax(rows @ x + shift, axis=1), rows)
        return slope + self.price + self.ridge * (x - self.prior)

    def _covariance(self, p):
        centred = self.A - p[:, None] @ self.A
        rows = (centred * np.sqrt(self.q[:, None] * p)[..., None]).reshape(p.size, -1)
        return rows.T @ rows

    def hessian(self, x):
        return self._covariance(softmax(self.A @ x + self.shift, axis=1)) + np.diag(self.ridge)

    def smoothness(self):
        n_classes = self.shift.shape[1]
        bound = self._covariance(np.full(self.shift.shape, 1 / n_classes)) * n_classes / 2
        return np.linalg.eigvalsh(bound)[-1] + self.ridge.max()

    def cvxpy_losses(self, x, more=0):
        """Each case's log-loss as an expression; ``more`` is added to the (n, C) scores."""
        import cvxpy as cp

        n, n_classes = self.shift.shape
        scores = cp.reshape(self.A.reshape(n * n_classes, -1) @ x, (n, n_classes), order="C")
        scores = scores + self.shift + more
        if n_classes == 2:
            return cp.logistic(cp.multiply(1 - 2 * self.y, scores[:, 1] - scores[:, 0]))
        return cp.log_sum_exp(scores, axis=1) - scores[np.arange(n), self.y]

    def gap(self, x):
        g = self.gradient(x)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            d = np.clip(np.nan_to_num(-g / self.ridge), self.lower - x, self.upper - x)
        return np.sum(-g * d - self.ridge * d**2 / 2)

    def random_point(self, seed=0):
        return np.random.default_rng(seed).uniform(
            np.maximum(self.lower, -3), np.minimum(self.upper, 3)
        )


def cvxpy_optimum(formulas, loss):
    """The least ``loss(each case's log-loss)`` plus the penalties, evaluated at cvxpy's answer."""
    import cvxpy as cp

    x = cp.Variable(formulas.lower.size)
    losses = formulas.cvxpy_losses(x)
    penalty = formulas.price @ x + formulas.ridge @ cp.square(x - formulas.prior) / 2
    program = cp.Problem(
        cp.Minimize(loss(losses) + penalty), [formulas.lower <= x, x <= formulas.upper]
    )
    values = []
    for fraction in (0.95, 0.7):  # Clarabel stalls now and then, at one step length or the other
        with suppress(cp.SolverError), warnings.catch_warnings(action="ignore"):
            program.solve(
                "CLARABEL",
                max_step_fraction=fraction,
                tol_gap_abs=1e-10,
                tol_gap_rel=1e-10,
                tol_feas=1e-10,
            )
            x.value = np.clip(x.value, formulas.lower, formulas.upper)
            values.append(program.objective.value)
    return min(values)
