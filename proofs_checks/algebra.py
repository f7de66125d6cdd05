"""Exact arguments: identities, and inequalities as weighted sums of known ones.

A vector is written as one real symbol. That loses nothing: the expressions are linear in function
values and in inner products, so an identity in one coordinate holds summed over any number.
"""

from typing import Any, NamedTuple

import sympy as sp

from .verdicts import note_premise

Expr = Any
HALF = sp.Rational(1, 2)


def logistic(score: Expr) -> Expr:
    return 1 / (1 + sp.exp(-score))


def log_loss(score: Expr, label: Expr) -> Expr:
    return sp.log(1 + sp.exp(-(2 * label - 1) * score))


def equal(left: Expr, right: Expr) -> bool:
    """Whether two rational functions of symbols and exponentials are the same."""
    return sp.cancel(sp.together(sp.expand(left - right))) == 0


class Premise(NamedTuple):
    """A quantity that is taken to be >= 0, and why."""

    why: str
    quantity: Expr


def given(why: str, quantity: Expr) -> Premise:
    return Premise(why, sp.sympify(quantity))


def follows(goal: Expr, *premises: tuple[Expr, Premise], squares: Any = ()) -> bool:
    """Whether goal >= 0 follows from premises that are each >= 0.

    It does if goal = sum(weight * premise) + sum(weight * root^2), with no negative weight. No
    machine can tell whether a premise is true, so each is printed with the verdict. One that merely
    restates the goal is rejected.
    """
    terms = [(weight, root**2) for weight, root in squares]
    for weight, premise in premises:
        if not isinstance(premise, Premise):
            raise ValueError(f'say why {premise} is >= 0: write given("the reason", {premise})')
        note_premise(f"{premise.why}: {premise.quantity} >= 0")
        if _is_a_multiple(goal, premise.quantity):
            return False
        terms.append((weight, premise.quantity))
    return all(sp.sympify(weight).is_nonnegative for weight, _ in terms) and equal(
        goal, sum(weight * term for weight, term in terms)
    )


def _is_a_multiple(goal: Expr, quantity: Expr) -> bool:
    ours, theirs = (sp.expand(each).as_content_primitive()[1] for each in (goal, quantity))
    return bool(ours == theirs)


class At(NamedTuple):
    """A point x, with the function's value f and gradient g there."""

    x: Expr
    f: Expr
    g: Expr


def point(name: str, x: Expr = None) -> At:
    """A point about which nothing is known, except perhaps where it is."""
    free, f, g = sp.symbols(f"x_{name} f_{name} g_{name}", real=True)
    return At(free if x is None else x, f, g)


# The textbook inequalities. Units are such that L = 1.


def _above_tangent(a: At, b: At) -> Expr:
    return a.f - b.f - b.g * (a.x - b.x)


def convexity(a: At, b: At) -> Premise:
    """A convex f lies above its tangent at b."""
    return given("convexity", _above_tangent(a, b))


def smoothness(a: At, b: At) -> Premise:
    """A 1-smooth f, convex or not, lies at most |a - b|^2 / 2 above its tangent at b."""
    return given("smoothness", (a.x - b.x) ** 2 / 2 - _above_tangent(a, b))


def smooth_convexity(a: At, b: At) -> Premise:
    """An f that is convex and 1-smooth on the whole space clears its tangent by this much."""
    return given("smooth convexity", _above_tangent(a, b) - (a.g - b.g) ** 2 / 2)


def projection(cut: Expr, landed: At, feasible: At) -> Premise:
    """What a projection cuts off points away from every feasible point."""
    return given("projection", cut * (landed.x - feasible.x))


def projected_step(name: str, start: At, step: Expr = 1) -> tuple[At, Expr]:
    """project(x - step g), and the part that the projection cut off."""
    cut = sp.Symbol(f"cut_{name}", real=True)
    return point(name, start.x - step * start.g - cut), cut
