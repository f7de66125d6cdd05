"""Minimax over many groups, by a primal-dual interior-point method.

It minimises floor . L(x) + strength t + penalties, subject to L_g(x) + room_g = t and room >= 0.
When hundreds of groups tie at the optimum this is nearly a linear programme, on which a smoothed
maximum crawls. The iterates prove nothing: `minimax` certifies them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg

from ...core.checks import Floats
from ...core.groups import Groups
from ...core.problem import Problem

_TO_THE_BOUNDARY = 0.995
_LONGEST_MOVE = 3.0  # of any score; the log-loss is near quadratic no farther
_INSIDE = 0.05  # how far from its bounds the start is
_MOST_PRODUCTS = 100
_FAINT = 0.3  # a group's or a weight's term that the preconditioner may leave out


class _Iterate(NamedTuple):
    x: Floats
    t: float
    room: Floats  # to the lower bounds, to the upper bounds, and from each group's loss to t
    prices: Floats  # their multipliers

    def moved(self, change: "_Iterate", longest: float, share: float) -> "_Iterate":
        """By at most ``longest``, and at most ``share`` of the way to where anything is 0."""
        primal, dual = (
            share / max(float((-more / values).max()), share / longest)
            for values, more in [(self.room, change.room), (self.prices, change.prices)]
        )
        return _Iterate(
            self.x + primal * change.x,
            self.t + primal * change.t,
            self.room + primal * change.room,
            self.prices + dual * change.prices,
        )

    @property
    def slack(self) -> float:
        return float(self.room @ self.prices)


class InteriorPoint:
    """For one floor after another. Each starts from where the first was about as far from done."""

    def __init__(self, problem: Problem, groups: Groups) -> None:
        self._problem, self._groups = problem, groups
        self._by_group = problem.gradients_by_part(groups.codes, groups.within)
        self._first: tuple[Floats, list[_Iterate]] | None = None

    def iterates(self, floor: Floats, x: Floats, least: float) -> Iterator[tuple[Floats, Floats]]:
        """Feasible points, with weights that are all but at a bound put there, and multipliers.

        They end once the complementary slack is below ``least``.
        """
        problem, (lower, upper, _), n = self._problem, self._problem.box, x.size
        strength, trail = 1 - floor.sum(), list[_Iterate]()
        if self._first is None:
            self._first, now = (floor, trail), self._start(x, strength)
        else:
            far = np.abs(floor - self._first[0]).sum()
            now = min(self._first[1], key=lambda each: abs(np.log(each.slack / far)))
        while now.slack > least or not trail:
            trail.append(now)
            weighted = problem.reweighted(self._groups.case_weights(floor + now.prices[2 * n :]))
            newton, products = _Newton(weighted, now, *self._by_group(now.x)), now.room * now.prices
            # Mehrotra's rule: aim as low as a full step could go, and correct for its second order.
            full = newton.step(-products, strength)
            target = products.mean() * max((now.moved(full, 1, 1).slack / now.slack) ** 2, 1e-3)
            # While x is far from optimal for these multipliers, it must keep its room to move.
            target = max(target, min(products.mean(), 0.01 * newton.gap / products.size))
            change = newton.step(target - products - full.room * full.prices, strength)
            moved = np.abs(problem.scores(now.x + change.x) - problem.scores(now.x)).max()
            now = now.moved(change, _LONGEST_MOVE / max(moved, _LONGEST_MOVE), _TO_THE_BOUNDARY)
            pressed = (now.prices / now.room)[: 2 * n].reshape(2, n) > 1e3 * newton.diagonal
            multipliers = now.prices[2 * n :]
            point = np.select(list(pressed), [lower, upper], now.x.clip(lower, upper))
            yield point, multipliers / multipliers.sum()

    def _start(self, x: Floats, strength: float) -> _Iterate:
        lower, upper, _ = self._problem.box
        x = np.clip(x, lower + _INSIDE, upper - _INSIDE)
        losses = self._groups.means(self._problem.losses(x))
        t = losses.max() + 0.1
        room = np.concatenate([x - lower, upper - x, t - losses])
        return _Iterate(x, t, room, strength / np.sum(1 / (t - losses)) / room)


class _Newton:
    """Newton's equations, reduced to (H + Z + J' D J) dx = b, with J's rows centred under D."""

    def __init__(self, weighted: Problem, now: _Iterate, losses: Floats, jacobian: Floats) -> None:
        point, n, stiffness = weighted.at(now.x), now.x.size, now.prices / now.room
        self._weighted, self._now, self._gradient = weighted, now, point.gradient
        self._barrier, self._d = stiffness[:n] + stiffness[n : 2 * n], stiffness[2 * n :]
        self._excess, self.diagonal = losses + now.room[2 * n :] - now.t, point.diagonal
        self.gap, self._rows = point.gap, sparse.csr_array(jacobian)
        self._columns = self._rows.T
        self._centre = self._columns @ self._d / self._d.sum()
        self._factor(jacobian)

    def _factor(self, jacobian: Floats) -> None:
        """diag(H + Z) + J' D J, on its smaller side, for the groups and weights that matter."""
        self._inverse = 1 / (self.diagonal + self._barrier)
        squares = self._rows.power(2)
        self._strong = np.flatnonzero(self._d * (squares @ self._inverse) > _FAINT)
        self._free = np.flatnonzero(self._inverse * (squares.T @ self._d) > _FAINT)
        rows = jacobian[self._strong].take(self._free, axis=1) - self._centre[self._free]
        rows *= np.sqrt(self._d[self._strong, None])
        rows *= np.sqrt(self._inverse[self._free])
        self._is_wide, self._cholesky = rows.shape[0] < rows.shape[1], None
        if rows.size:
            # By SciPy's BLAS alone: NumPy's has threads of its own, and the two would fight.
            gram = linalg.blas.dsyrk(1.0, rows.T, trans=self._is_wide)
            gram[np.diag_indices_from(gram)] += 1 + 1e-13 * gram.diagonal()
            self._cholesky = linalg.cholesky(gram, overwrite_a=True, check_finite=False)

    def _precondition(self, v: Floats) -> Floats:
        solved, free, strong = self._inverse * v, self._free, self._strong
        if self._cholesky is None:
            return solved
        if not self._is_wide:
            root = np.sqrt(self._inverse[free])
            solved[free] = root * self._divided(root * v[free])
            return solved
        own, pulls, root = np.zeros(v.size), np.zeros(self._d.size), np.sqrt(self._d[strong])
        own[free] = solved[free]
        pulls[strong] = root * self._divided(root * self._forward(own)[strong])
        solved[free] -= (self._inverse * self._backward(pulls))[free]  # Woodbury's identity
        return solved

    def _divided(self, v: Floats) -> Floats:
        return linalg.blas.dtrsv(self._cholesky, linalg.blas.dtrsv(self._cholesky, v, trans=1))

    def _forward(self, v: Floats) -> Floats:
        return self._rows @ v - self._centre @ v

    def _backward(self, pulls: Floats) -> Floats:
        return self._columns @ pulls - pulls.sum() * self._centre

    def _times(self, v: Floats) -> Floats:
        # A difference of gradients stands for H v, so that the passes need no mode for it.
        length = 1e-6 / (np.abs(v).max() + 1e-300)
        bent = (self._weighted.at(self._now.x + length * v).gradient - self._gradient) / length
        return bent + self._barrier * v + self._backward(self._d * self._forward(v))

    def _solve(self, right: Floats) -> Floats:
        matrix, inverse = (
            LinearOperator((right.size,) * 2, f, dtype=float)
            for f in (self._times, self._precondition)
        )
        # What is left over shows in the certificate, so it must fall with the slack.
        allowed = self._now.slack / np.sqrt(right.size)
        return cg(matrix, right, rtol=0, atol=allowed, maxiter=_MOST_PRODUCTS, M=inverse)[0]

    def step(self, wanted: Floats, strength: float) -> _Iterate:
        """The change that adds ``wanted`` to room * prices, and meets the other conditions."""
        (x, _, room, prices), d = self._now, self._d
        below, above, own = np.split(prices + wanted / room, [x.size, 2 * x.size])
        own += d * self._excess
        shift = (own.sum() - strength) / d.sum()
        more = own - prices[2 * x.size :] - shift * d
        dx = self._solve(below - above - self._gradient - self._columns @ more)
        dt = shift + self._centre @ dx
        more_room = np.concatenate([dx, -dx, dt - self._excess - self._rows @ dx])
        return _Iterate(dx, dt, more_room, (wanted - prices * more_room) / room)
