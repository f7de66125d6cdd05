"""With unlimited data and independent experts, the signed coding gives the true probabilities."""

from itertools import product

import numpy as np
import sympy as sp
from hypothesis import strategies as st
from scipy.special import expit, softmax

from pgdefer import Problem

from ..algebra import Expr, follows, given
from ..populations import accuracy_at, every_case, symmetric
from ..search import generators, largest_error, optimum
from ..verdicts import PROVED, TESTED, Claim, Outcome

claim = Claim(
    "consistent-signed",
    "For independent experts whose true confusion tables are given as `evidence`, the signed "
    "coding's optimum gives each case its true probabilities, for any number of classes. So it is "
    "calibrated and makes the Bayes decision.",
    "The loss is the whole population's, with no classifier, costs or ridge. Votes are independent "
    "given the label, who votes is independent of the label and the answers, and no answer is "
    "impossible. Expert j's evidence is each answer's log-likelihood, less its least over the "
    "classes, divided by the largest such difference rho_j. The box holds D_j = rho_j / scale, and "
    "the base rates' log-odds. Without `evidence`, it holds for experts who are equally accurate "
    "on every class and spread their errors evenly, and not in general.",
    recorded=PROVED,
)


@claim.check(PROVED, {"times": 2})
def the_posterior_is_feasible(times: int = 1) -> bool:
    """If two classes' scores differ by their log-odds, they still do after one more vote.

    They do before any vote, with b the base rates' log-odds. The identity is such evidence for an
    expert of accuracy a whose errors are all as likely, with rho = log(a (C - 1) / (1 - a)).
    """
    odds, one, other, least, rho, scale = sp.symbols(
        "odds T_c T_d T_least rho scale", positive=True
    )
    evidence = [(sp.log(likelihood) - sp.log(least)) / rho for likelihood in (one, other)]
    lead = sp.log(odds) + scale * (times * rho / scale) * (evidence[0] - evidence[1])
    by_bayes_rule = sp.expand_log(sp.log(odds * one / other))
    return sp.expand(lead - by_bayes_rule) == 0


@claim.check(PROVED, {"factor": 2})
def nothing_else_is_as_good(factor: Expr = 1) -> bool:
    """Saying s where the truth is p costs at least sum (sqrt(p) - sqrt(s))^2 more than saying p.

    That is this inequality summed over the classes, as p and s both sum to 1.
    """
    root_p, root_s = sp.symbols("root_p root_s", positive=True)
    p, s = root_p**2, root_s**2
    below_its_tangent = root_s / root_p - 1 - (sp.log(root_s) - sp.log(root_p))
    return follows(
        p * sp.expand_log(sp.log(p / s)) - factor * (root_p - root_s) ** 2 - (p - s),
        (2 * p, given("log x <= x - 1", below_its_tangent)),
    )


def _evidence(confusion: np.ndarray) -> np.ndarray:
    evidence = np.log(confusion / confusion.min(axis=2, keepdims=True))
    return evidence / evidence.max(axis=(1, 2), keepdims=True)


def _distance(confusion: np.ndarray, base_rates: np.ndarray, evidence: np.ndarray | None) -> float:
    """The most that the package's optimum differs from a true probability."""
    votes, labels, chances = every_case(confusion, base_rates)
    n_classes = base_rates.size
    problem = Problem(votes, labels, sample_weight=chances, evidence=evidence, n_classes=n_classes)
    scores = problem.scores(optimum(problem).x)[::n_classes]
    said = np.c_[expit(-scores), expit(scores)] if n_classes == 2 else softmax(scores, axis=1)
    truth = chances.reshape(-1, n_classes)
    return np.abs(said - truth / truth.sum(axis=1, keepdims=True)).max()


_SIZES = st.integers(1, 3), st.integers(2, 5), generators


@claim.check(TESTED, {"informed": False})
def package_with_evidence(informed: bool = True) -> Outcome:
    """For any confusion tables, of 2 to 5 classes, the package's optimum is the posterior."""

    def error(m: int, n_classes: int, rng: np.random.Generator) -> float:
        confusion = rng.uniform(0.2, 1, (m, n_classes, n_classes))
        confusion /= confusion.sum(axis=1, keepdims=True)
        evidence = _evidence(confusion) if informed else None
        return _distance(confusion, rng.dirichlet([5] * n_classes), evidence)

    return largest_error(error, *_SIZES, limit=1e-7, examples=60)


@claim.check(TESTED, {"best": 0.9999})
def package_with_the_identity(best: float = 0.9) -> Outcome:
    """So it is with no table, for experts who err evenly and whose log-odds the box holds."""

    def error(m: int, n_classes: int, rng: np.random.Generator) -> float:
        accuracies = [best, *rng.uniform(0.55, 0.9, m - 1)]
        return _distance(symmetric(accuracies, n_classes), rng.dirichlet([5] * n_classes), None)

    return largest_error(error, *_SIZES, limit=1e-7, examples=60)


@claim.check(TESTED, {"sensitivity": 0.98}, decisive=False)
def uneven_errors_need_the_tables(sensitivity: float = 0.55) -> Outcome:
    """With specificity 0.98 and sensitivity 0.55, a default `Problem` falls well short of Bayes.

    There are five experts, each of whom votes half the time. With the tables it meets Bayes.
    """
    table = np.array([[0.98, 1 - sensitivity], [0.02, sensitivity]])
    cases = np.array(list(product(*[range(3)] * 5, range(2))))  # an answer of 2 is no vote
    answers, labels = cases[:, :5], cases[:, 5]
    chances = np.vstack([table, [1, 1]])[answers, labels[:, None]].prod(axis=1)
    plain = Problem(np.where(answers == 2, np.nan, answers), labels, sample_weight=chances)
    informed = plain.replace(evidence=_evidence(np.array([table] * 5)))
    default, with_tables = (accuracy_at(each, optimum(each).x) for each in (plain, informed))
    bayes = chances.reshape(-1, 2).max(axis=1).sum() / chances.sum()
    return Outcome(
        default < bayes - 0.04 and abs(with_tables - bayes) < 1e-12,
        {"default": default, "with the tables": with_tables, "Bayes": bayes},
    )
