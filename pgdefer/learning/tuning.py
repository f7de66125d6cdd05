"""Choose, by cross-validation, which weights the ridge pulls toward and how hard."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..committees.pooling import PRIOR_VOTES, effective_size, pooled_fit, records
from ..core.checks import Flags, Floats, Indices, sums_by
from ..core.problem import Problem
from ..core.votes import Votes
from ..solvers import solve_quietly
from ..solvers.result import Result

# Precisions of a normal prior on a vote's log-odds, from nearly pooled to nearly free.
_PRECISIONS = np.geomspace(3000, 0.1, 10)
_UNTUNED_PRECISION = 10.0
_N_FOLDS = 5
_ENOUGH_HELD_OUT = 5000


def stratified_folds(strata: np.ndarray, n_folds: int, rng: np.random.Generator) -> Indices:
    """Each case's fold. Unlike scikit-learn's splitter, this takes strata of any size."""
    order = rng.permutation(strata.size)
    order = order[np.argsort(strata[order], kind="stable")]
    folds = np.empty(strata.size, np.intp)
    folds[order] = np.arange(strata.size) % n_folds
    return folds


def split_sides(votes: Votes) -> Votes:
    """Expert j becomes two: 2j casts their "no" votes and 2j + 1 their "yes" votes."""
    case, expert, vote = votes.triples()
    shape = (votes.shape[0], 2 * votes.shape[1])
    return Votes.from_triples(case, 2 * expert + (vote > 0.5), vote, shape)


@dataclass(frozen=True, eq=False)
class Shrunk:
    """A problem on flipped and perhaps split votes, whose prior is the pooled fit."""

    problem: Problem
    flipped: Flags
    sided: bool
    newcomer: float

    def at(self, precision: float) -> Problem:
        ridge = precision * self.problem.scale**2 / effective_size(self.problem)
        return self.problem.replace(ridge=ridge)


def shrunk(problem: Problem, sides: Votes | None = None, may_flip: bool = True) -> Shrunk:
    """Flip the experts who are reliably wrong, then pool.

    Given ``sides``, each expert's "no" and "yes" get a weight each, and the prior follows the
    likelihood ratio that their record gives that answer.
    """
    n_experts = problem.votes.shape[1]
    right, seen = (counts.sum(axis=1) for counts in records(problem))
    rates = (right + 1) / (seen + 2)
    # Sensitivity + specificity - 1 is zero for any vote that ignores the case.
    z = (rates.sum(axis=0) - 1) / np.sqrt((rates * (1 - rates) / (seen + 2)).sum(axis=0))
    flipped = (z < -1) & may_flip
    if sides is None:
        problem = problem.replace(votes=problem.votes.flip(np.flatnonzero(flipped)))
        shape, typical, tallies = np.ones(n_experts), 1.0, None
    else:
        costs = np.append(np.repeat(problem.costs[:n_experts] / 2, 2), problem.costs[n_experts:])
        upright = sides.flip(np.flatnonzero(np.repeat(flipped, 2)))
        problem = problem.replace(votes=upright, costs=costs)
        right = np.where(flipped, seen - right, right)
        shape, typical, tallies = _evidence(problem, right, seen, flipped)
    pooled = pooled_fit(problem, tallies)
    problem = problem.replace(prior=pooled.weights(shape))
    return Shrunk(problem, flipped, sides is not None, pooled.shared * typical)


def _evidence(
    problem: Problem, right: Floats, seen: Floats, flipped: Flags
) -> tuple[Floats, float, Floats]:
    """The log likelihood ratio of each side's vote, a typical one, and their sum in each case.

    A case's sum leaves that case out of the records. Otherwise the votes would look better than
    they are, and crowd out the classifier.
    """
    crowd = (right.sum(axis=1, keepdims=True) + 1) / (seen.sum(axis=1, keepdims=True) + 2)
    right, seen = right + PRIOR_VOTES * crowd, seen + PRIOR_VOTES

    def log_ratios(rates: Floats) -> Floats:
        return np.maximum(np.log(rates / (1 - rates[::-1])), 0)

    own = log_ratios(right / seen)
    unit = max(own.max(), 1e-9)
    case, side, vote = problem.votes.triples()
    label, expert = problem.labels[case], side >> 1
    count = problem.sample_weight[case] * effective_size(problem)
    hit = count * np.where(label, vote, 1 - vote)
    same = (right[label, expert] - hit) / (seen[label, expert] - count)
    other = (right / seen)[1 - label, expert]
    ratio = np.where((vote > 0.5) == label, same / (1 - other), other / (1 - same))
    evidence = np.clip(np.log(ratio) / unit, 0, 1)
    tallies = sums_by(case, evidence * (2 * vote - 1), problem.n_cases)
    shape = np.where(flipped, own[::-1], own).T.ravel() / unit
    return shape, min(float(log_ratios(crowd).mean() / unit), 1.0), tallies


@dataclass(frozen=True, eq=False)
class Tuned:
    shrunk: Shrunk
    precision: float
    held_out_loss: float


def tune(problem: Problem, rng: np.random.Generator, may_flip: bool = True) -> Tuned:
    """Flips and priors are found again in every fold, so the held-out losses are honest."""
    q = problem.sample_weight
    used = int(np.count_nonzero(q))
    if used < 2 * _N_FOLDS:
        return Tuned(shrunk(problem, None, may_flip), _UNTUNED_PRECISION, np.inf)
    folds = stratified_folds(np.where(q > 0, problem.labels, -1), _N_FOLDS, rng)
    held_out = [
        folds == fold for fold in range(min(_N_FOLDS, -(-_N_FOLDS * _ENOUGH_HELD_OUT // used)))
    ]
    shares = q * np.any(held_out, axis=0)
    shares /= shares.sum()

    def best_on_path(sides: Votes | None) -> tuple[float, float, Votes | None]:
        training = [q * ~mask for mask in held_out]
        fits = [shrunk(problem.reweighted(w / w.sum()), sides, may_flip) for w in training]
        means: list[float] = []
        for losses in _path(fits, held_out):
            means.append(float(np.sum(shares * losses)))
            if len(means) > np.argmin(means) + 2:
                break
        return min(means), float(_PRECISIONS[np.argmin(means)]), sides

    choices = [best_on_path(None)]
    # Where everyone always votes, the intercept already absorbs each expert's lean.
    if problem.votes.n_votes < 0.9 * q.size * problem.votes.shape[1]:
        choices.append(best_on_path(split_sides(problem.votes)))
    loss, precision, sides = min(choices, key=lambda choice: choice[0])
    return Tuned(shrunk(problem, sides, may_flip), precision, loss)


def _path(fits: list[Shrunk], held_out: list[Flags]) -> Iterator[Floats]:
    """Each case's held-out loss plus the cost term, for each precision in turn, warm-started."""
    results: list[Result | None] = [None] * len(fits)
    for precision in _PRECISIONS:
        losses = np.zeros(held_out[0].size)
        for fold, (fit, mask) in enumerate(zip(fits, held_out, strict=True)):
            result = results[fold] = solve_quietly(fit.at(precision), tol=1e-4, start=results[fold])
            losses[mask] = fit.problem.losses(result.x)[mask] + fit.problem.penalty(result.x)
        yield losses
