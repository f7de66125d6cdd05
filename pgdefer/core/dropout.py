"""Dropout of experts' votes, as an average over fixed masks, which keeps the problem convex."""

from functools import partial
from typing import Any

import numpy as np

from . import checks
from .checks import Seed
from .problem import Problem
from .votes import Votes

MAX_ENUMERATED_EXPERTS = 12
MAX_COPIED_VOTES = 5 * 10**8


def with_dropout(problem: Problem, rate: Any, n_masks: int | None = 8, rng: Seed = 0) -> Problem:
    """The problem whose loss is the mean over copies of the cases, each with some votes hidden.

    Copy c of case i is case ``c * n + i``, so per-case arrays such as groups extend with
    ``np.resize(groups, new.n_cases)``. Only votes are ever hidden, and the votes that remain
    are not rescaled, just as when an expert is absent.

    Parameters
    ----------
    rate : float or (experts,)
        The chance that a vote is hidden.
    n_masks : int or None
        The number of copies. None takes the exact expectation, over every subset of the experts.
    """
    n, n_experts = problem.votes.shape
    rates = checks.as_per_expert(rate, "rate", n_experts, 1)
    if n_masks is None:
        checks.check_limit(n_experts, MAX_ENUMERATED_EXPERTS, "experts for exact dropout")
    copies = 2**n_experts if n_masks is None else checks.as_count(n_masks, "n_masks", 1)
    checks.check_limit(
        copies * (problem.votes.n_votes + n), MAX_COPIED_VOTES, "votes under dropout"
    )
    case, expert, vote = problem.votes.triples()
    if n_masks is None:
        subsets = (np.arange(copies)[:, None] >> np.arange(n_experts) & 1).astype(bool)
        chances = np.where(subsets, 1 - rates, rates).prod(axis=1)
        masks = (subset[expert] for subset in subsets)
    else:
        generator, chances = np.random.default_rng(rng), np.full(copies, 1 / copies)
        masks = (generator.random(vote.size) >= rates[expert] for _ in range(copies))
    as_listed = partial(Votes.from_triples, n_classes=problem.n_classes, layout="sparse")
    votes = Votes.from_blocks(
        as_listed(case[kept], expert[kept], vote[kept], (n, n_experts)) for kept in masks
    )
    copied = problem.take(
        np.tile(np.arange(n), copies), np.outer(chances, problem.cost_weight).ravel()
    )
    return copied.replace(votes=votes).reweighted(np.outer(chances, problem.sample_weight).ravel())
