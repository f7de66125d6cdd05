"""Seeded panels of simulated experts."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .core import checks
from .core.checks import Floats, Indices, Seed
from .core.layouts import row_ranges
from .core.problem import Problem
from .core.votes import Votes

_SEPARATION = 1.5  # of the classes, as a queue's classifier sees them, in standard deviations


@dataclass(frozen=True, eq=False)
class Panel:
    """Simulated votes, with the truth behind them.

    Attributes
    ----------
    votes : Votes
    labels : (n,) class codes
    groups : (n,) each case's group or region
    accuracy : (groups, experts) each expert's chance of being right in each group
    features : (n, d), for `specialists` only
    """

    votes: Votes
    labels: Indices
    groups: Indices
    accuracy: Floats
    features: Floats | None = None


def crowd(
    n_cases: int,
    n_experts: int,
    *,
    n_classes: int = 2,
    votes_per_case: float | None = None,
    difficulty: float = 0.5,
    workload_tail: float = 1.0,
    rng: Seed = None,
) -> Panel:
    """Experts who are right with probability U(0.55, 0.9), and tend to fail on the same cases.

    Here and in the other panels, each case has a lure among the wrong classes. A wrong vote goes
    to it with probability ``difficulty``, and otherwise to any wrong class.

    Parameters
    ----------
    votes_per_case : float, optional
        Makes a sparse crowd: each case draws about this many experts. By default all vote.
    difficulty : float in [0, 1]
        The correlation of the experts' latent errors. At 0 they are independent, and a few dozen
        of them make the data separable.
    workload_tail : float
        In a sparse crowd the j-th busiest expert is drawn in proportion to j ** -workload_tail.
    """
    _check_size(n_cases, n_experts, n_classes)
    rng = np.random.default_rng(rng)
    labels, groups = rng.integers(0, n_classes, n_cases), np.zeros(n_cases, np.intp)
    accuracy = rng.uniform(0.55, 0.9, (1, n_experts))
    if votes_per_case is None:
        return Panel(
            _everyone_votes(labels, groups, accuracy, difficulty, n_classes, rng),
            labels,
            groups,
            accuracy,
        )
    mean = checks.as_number(votes_per_case, "votes_per_case", high=n_experts)
    workload = rng.permutation(n_experts) + 1.0
    workload **= -checks.as_number(workload_tail, "workload_tail", high=10)
    case = np.repeat(np.arange(n_cases), rng.poisson(mean, n_cases))
    expert = rng.choice(n_experts, case.size, p=workload / workload.sum())
    cells = np.sort(case * n_experts + expert)
    case, expert = np.divmod(cells[np.diff(cells, prepend=-1) > 0], n_experts)
    right = _are_right(accuracy[0, expert], rng.standard_normal(n_cases)[case], difficulty, rng)
    lures = _lures(n_cases, n_classes, rng)[case]
    answers = _answers(right, labels[case], lures, difficulty, n_classes, rng)
    votes = Votes.from_triples(case, expert, answers, (n_cases, n_experts), n_classes=n_classes)
    return Panel(votes, labels, groups, accuracy)


def biased_panel(
    n_cases: int = 1000,
    against: tuple[int, int] = (6, 14),
    *,
    n_classes: int = 2,
    difficulty: float = 0.5,
    labels: Any = None,
    groups: Any = None,
    rng: Seed = None,
) -> Panel:
    """The paper's panel: ``against[g]`` experts are biased against group g, for g = 0 and 1.

    An expert is right with probability p ~ U(0.6, 1) on the group they favour and q ~ U(0.6, p) on
    the other. The paper's experts are independent: ``difficulty=0``. Give ``labels`` and ``groups``
    (0 or 1) for each of the ``n_cases`` to put the panel on real cases.
    """
    _check_size(n_cases, sum(against), n_classes)
    rng = np.random.default_rng(rng)
    favoured = rng.uniform(0.6, 1, sum(against))
    slighted = np.repeat([0, 1], against) == np.arange(2)[:, None]
    accuracy = np.where(slighted, rng.uniform(0.6, favoured), favoured)
    labels, groups = (
        rng.integers(0, size, n_cases) if given is None else checks.as_indices(given, name, size)
        for name, given, size in [("labels", labels, n_classes), ("groups", groups, 2)]
    )
    checks.check_length(labels, "labels", n_cases)
    checks.check_length(groups, "groups", n_cases)
    return Panel(
        _everyone_votes(labels, groups, accuracy, difficulty, n_classes, rng),
        labels,
        groups,
        accuracy,
    )


def specialists(
    n_cases: int,
    n_regions: int = 4,
    *,
    n_classes: int = 2,
    n_features: int = 2,
    skill: float = 0.95,
    rng: Seed = None,
) -> Panel:
    """An expert per region, right with probability ``skill`` there and guessing elsewhere.

    Features are standard normal, a case's region is the nearest of some random centres, and the
    label is independent of both.
    """
    _check_size(n_cases, n_regions, n_classes)
    rng = np.random.default_rng(rng)
    centres = rng.standard_normal((n_regions, checks.as_count(n_features, "n_features", 1)))
    features = rng.standard_normal((n_cases, n_features))
    groups = np.argmax(features @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)
    labels = rng.integers(0, n_classes, n_cases)
    accuracy = np.where(np.eye(n_regions), checks.as_number(skill, "skill", high=1), 1 / n_classes)
    return Panel(
        _everyone_votes(labels, groups, accuracy, 0.0, n_classes, rng),
        labels,
        groups,
        accuracy,
        features,
    )


@dataclass(frozen=True, eq=False)
class Queue:
    """A simulated review queue.

    Attributes
    ----------
    table : DataFrame of every expert's votes, and a classifier's probabilities ``p_0``, ``p_1``...
    labels : (n,) class codes
    costs : the price of a question to each expert, in the order of their columns
    """

    table: Any
    labels: Indices
    costs: dict[str, float]


def review_queue(
    n_cases: int,
    *,
    people: Any = ((0.985, 1.2), (0.96, 0.6), (0.94, 0.35), (0.9, 0.2)),
    judges: Any = ((0.93, 0.03), (0.91, 0.008), (0.88, 0.001)),
    shares: Any = (0.8, 0.2),
    difficulty: float = 0.2,
    likeness: float = 0.7,
    rng: Seed = None,
) -> Queue:
    """Dear people, cheap LLM judges who err together, and a calibrated classifier.

    The experts are named ``person_1``, ``judge_1`` and so on, and are the same for every ``rng``.

    Parameters
    ----------
    people, judges : pairs of an expert's accuracy and the price of a question
    shares : each class's share of the cases
    difficulty, likeness : float in [0, 1]
        The correlation of any two members' latent errors, and the higher one of two judges'.
    """
    import pandas as pd
    from scipy.special import softmax

    n_classes, each = len(shares), np.arange(n_cases)
    _check_size(n_cases, len(people) + len(judges), n_classes)
    difficulty = checks.as_number(difficulty, "difficulty", high=1)
    likeness = checks.as_number(likeness, "likeness", difficulty, 1)
    rng = np.random.default_rng(rng)
    labels, lures = rng.choice(n_classes, n_cases, p=shares), _lures(n_cases, n_classes, rng)
    noise, (rest, habit) = rng.standard_normal((n_cases, n_classes)), rng.normal(size=(2, n_cases))
    misled = (noise[each, (labels + lures) % n_classes] - noise[each, labels]) / np.sqrt(2)
    hardness = np.sqrt(difficulty) * misled + np.sqrt(1 - difficulty) * rest
    own = 1 - difficulty / likeness if likeness else 0.0
    kinds = [("person", people, hardness, difficulty)]
    kinds += [("judge", judges, np.sqrt(1 - own) * hardness + np.sqrt(own) * habit, likeness)]
    columns, costs = {}, {}
    for kind, experts, shared, correlation in kinds:
        for number, (accuracy, cost) in enumerate(experts, 1):
            right = _are_right(np.full(n_cases, accuracy), shared, correlation, rng)
            name = f"{kind}_{number}"
            columns[name] = 1.0 * _answers(right, labels, lures, correlation, n_classes, rng)
            costs[name] = cost
    seen = noise + _SEPARATION * np.eye(n_classes)[labels]
    chances = softmax(_SEPARATION * seen + np.log(shares), axis=1)
    columns |= {f"p_{c}": chances[:, c] for c in range(n_classes)}
    return Queue(pd.DataFrame(columns), labels, costs)


def chain(n_experts: int) -> Problem:
    """A problem on which, from 0, each gradient reaches only one more expert.

    There is no intercept. For each j, a case on which j says yes and j + 1 says no appears with
    both labels equally, as does one on which only the last expert says yes. One on which only the
    first says yes is positive with chance expit(4). Nothing is drawn: the cases carry weights.
    `bounds.lower` is proved on it.
    """
    _check_size(1, n_experts, 2)
    expert = np.tile(np.arange(n_experts), 2)
    yes = np.repeat([0, 1], n_experts)
    kind = expert + yes
    yes[0] = 1  # the first expert has nobody before them to contradict
    kinds = Votes.from_triples(kind, expert, yes, (n_experts + 1, n_experts))
    positive = np.r_[1 / (1 + np.exp(-4)), np.full(n_experts, 0.5)]
    return Problem(
        kinds.take(np.tile(np.arange(n_experts + 1), 2)),
        np.repeat([0, 1], n_experts + 1),
        intercept=False,
        sample_weight=np.r_[1 - positive, positive],
    )


def _check_size(n_cases: int, n_experts: int, n_classes: int) -> None:
    checks.as_n_classes(n_classes)
    checks.check_limit(checks.as_count(n_cases, "n_cases", 1), checks.MAX_CASES, "cases")
    checks.check_limit(checks.as_count(n_experts, "n_experts", 1), checks.MAX_EXPERTS, "experts")


def _are_right(
    accuracy: Floats, hardness: Floats, difficulty: float, rng: np.random.Generator, rows: Any = ...
) -> np.ndarray:
    """A Gaussian copula: errors are correlated, and each expert keeps their own accuracy."""
    from scipy.special import ndtri

    difficulty = checks.as_number(difficulty, "difficulty", high=1)
    threshold = ndtri(accuracy)[rows]
    own = rng.standard_normal(threshold.shape, np.float32)
    return np.sqrt(difficulty) * hardness + np.sqrt(1 - difficulty) * own < threshold


def _lures(n_cases: int, n_classes: int, rng: np.random.Generator) -> Indices:
    """How many classes past its label, round the circle, each case's lure lies."""
    return np.ones(n_cases, np.intp) if n_classes == 2 else rng.integers(1, n_classes, n_cases)


def _answers(
    right: np.ndarray,
    labels: Indices,
    lures: Indices,
    difficulty: float,
    n_classes: int,
    rng: np.random.Generator,
) -> np.ndarray:
    if n_classes == 2:
        return right == labels
    stray = rng.integers(1, n_classes, right.shape)
    miss = np.where(rng.random(right.shape, np.float32) < difficulty, lures, stray)
    return (labels + miss * ~right) % n_classes


def _everyone_votes(
    labels: Indices,
    groups: Indices,
    accuracy: Floats,
    difficulty: float,
    n_classes: int,
    rng: np.random.Generator,
) -> Votes:
    checks.check_limit(labels.size * accuracy.shape[1], checks.MAX_CELLS, "simulated votes")
    hardness, lures = rng.standard_normal((labels.size, 1)), _lures(labels.size, n_classes, rng)

    def block(rows: slice) -> np.ndarray:
        right = _are_right(accuracy, hardness[rows], difficulty, rng, groups[rows])
        return _answers(right, labels[rows, None], lures[rows, None], difficulty, n_classes, rng)

    blocks = map(block, row_ranges(labels.size, accuracy.shape[1]))
    return Votes.from_blocks(blocks, n_classes=n_classes)
