"""When having no vote is itself evidence: a rule that did not fire, or a case nobody reported."""

import numpy as np
from scipy.special import chdtrc, xlogy

from ...core.checks import Flags, Floats, Indices
from ...core.problem import Problem
from ...core.softmax import softmax
from ...core.votes import Votes
from ...solvers import solve_quietly
from ...solvers.result import intercepts

NOT_A_FLAGGER = -1
_BY_CHANCE = 1e-3
_FEWEST_FLAGS = 10
_LEAST_REACH = 0.05
_LEAST_PREFERENCE = 1.5


def silent_answers(votes: Votes, labels: Indices) -> Indices:
    """For each *flagger*, the answer that will stand for their silence; else `NOT_A_FLAGGER`.

    A flagger only ever gives one answer, and far more often to cases of that class than to others,
    going by the gold or by the other votes. If nobody gives any other answer, all are flaggers.
    """
    n_classes = votes.n_classes
    said = votes.counts(np.ones((len(votes), 1)))[:, :, 0]
    flag, flags = said.argmax(axis=1), said.max(axis=1)
    flagging = (flags >= _FEWEST_FLAGS) & (flags == said.sum(axis=1)) & (flags < labels.size)
    if flagging.any():
        case, voter, _ = votes.triples()
        flagging &= flags == np.bincount(voter, minlength=flags.size)  # or some were soft
    if flagging.any() and np.count_nonzero(said.sum(axis=0)) > 1:
        gold, tallies = labels[:, None] == np.arange(n_classes), votes.sums()
        # Most such experts in a crowd have only seen a few cases, and need no closer look.
        on_gold = votes.counts(gold)[np.arange(flag.size), flag, flag]
        in_all = np.einsum("ic,i->c", tallies, 1 / np.maximum(votes.per_case, 1))[flag] - flags
        flagging &= (on_gold > _LEAST_REACH * gold.sum(axis=0)[flag]) | (
            flags > _LEAST_REACH * in_all
        )
        for expert in np.flatnonzero(flagging):
            flagged = 1.0 * np.bincount(case[voter == expert], minlength=len(votes))
            others = tallies - np.outer(flagged, np.arange(n_classes) == flag[expert])
            others /= np.maximum(others.sum(axis=1, keepdims=True), 1)
            chance = min(_chance(flagged, classes, flag[expert]) for classes in (gold, others))
            flagging[expert] = chance < _BY_CHANCE / len(said)
    return np.append(np.where(flagging, (flag + 1) % n_classes, NOT_A_FLAGGER), NOT_A_FLAGGER)


def _chance(flagged: np.ndarray, classes: np.ndarray, flag: int) -> float:
    """That flags would favour their class this much if they ignored it (a G-test)."""
    table = np.array([flagged @ classes, (1 - flagged) @ classes])
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / max(table.sum(), 1e-9)
    own, rest = table[:, flag], table.sum(axis=1) - table[:, flag]
    elsewhere = rest[0] / max(rest.sum(), 1e-9)
    # A worker who was dealt one small batch of a class is no flagger, nor is a busy and lazy one
    # whose batches leaned a little.
    if own[0] <= max(_LEAST_PREFERENCE * elsewhere, _LEAST_REACH) * own.sum():
        return 1.0
    ratio = 2 * np.sum(xlogy(table, table) - xlogy(table, expected))
    return float(chdtrc(classes.shape[1] - 1, ratio))


def with_silence(votes: Votes, answers: Indices) -> Votes:
    """The votes, with flaggers' blanks filled in. ``answers`` may add flaggers after the rest."""
    flaggers = np.flatnonzero(answers != NOT_A_FLAGGER)
    if not flaggers.size:
        return votes
    case, expert, vote = votes.triples()
    blank, flags = np.ones((len(votes), flaggers.size), bool), answers[expert] != NOT_A_FLAGGER
    blank[case[flags], np.searchsorted(flaggers, expert[flags])] = False
    silent, column = np.nonzero(blank)
    return Votes.from_triples(
        np.append(case, silent),
        np.append(expert, flaggers[column]),
        np.append(vote, answers[flaggers[column]]),
        (len(votes), answers.size),
        n_classes=votes.n_classes,
    )


def shift_toward(logits: Floats, labels: Indices, weights: Floats) -> Floats:
    """The (C,) log-odds to add so that the mean probabilities are the labels' rates."""
    n_classes = logits.shape[1]
    n = labels.size + n_classes
    # One more case, of each class in part, keeps the shift finite for a class that is never seen.
    intercepts_alone = Problem(
        Votes.from_triples([], [], [], (n, 1), n_classes=n_classes),
        np.append(labels, np.arange(n_classes)),
        sample_weight=np.append(weights, np.full(n_classes, 1 / n_classes)),
        offset=np.vstack([logits, np.tile(logits.mean(axis=0), (n_classes, 1))]),
    )
    return intercepts(solve_quietly(intercepts_alone))


def speaks(silent: Flags, logits: Floats, labels: Indices, weights: Floats) -> bool:
    """Whether cases with no votes differ in class from the rest, beyond what the logits expect."""

    def fit(rows: Flags) -> float:
        shift = shift_toward(logits[rows], labels[rows], weights[rows])
        found = softmax(logits[rows] + shift)[np.arange(rows.sum()), labels[rows]]
        return float(weights[rows] @ np.log(found))

    if min(silent.sum(), (~silent).sum()) < _FEWEST_FLAGS:
        return False
    ratio = 2 * (fit(silent) + fit(~silent) - fit(silent | ~silent))
    return bool(chdtrc(logits.shape[1] - 1, ratio) < _BY_CHANCE)
