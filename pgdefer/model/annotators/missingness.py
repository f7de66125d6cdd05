"""Informative missingness: a rule that says yes or nothing, whose blank is an answer."""

from dataclasses import replace

import numpy as np
import scipy

from ...core.checks import Flags, Floats, Indices
from ...core.votes import Votes
from ..cases import Cases

NOT_A_FLAGGER = -1
_BY_CHANCE = 1e-3
_FEWEST_FLAGS = 10
# A flagger catches this share of their class, and this many times their share of the others.
_LEAST_RECALL, _LEAST_PREFERENCE = 0.05, 1.5


def with_flaggers(cases: Cases) -> tuple[Cases, Indices]:
    """The cases with the flaggers' blanks filled, and each expert's silent answer."""
    answers, votes = _silent_answers(cases.votes, cases.labels), cases.votes
    if (answers == NOT_A_FLAGGER).all():
        return cases, answers
    filled = with_blanks(votes.triples(), len(votes), answers)
    return replace(
        cases, votes=Votes.from_triples(*filled, votes.shape, n_classes=votes.n_classes)
    ), answers


def _silent_answers(votes: Votes, labels: Indices) -> Indices:
    """For each *flagger*, the answer that will stand for their silence; else `NOT_A_FLAGGER`.

    A flagger only ever gives one answer, and far more often to cases of that class than to others,
    going by the gold or the other votes. If nobody gives any other answer, all are flaggers.
    """
    (n, m), n_classes = votes.shape, votes.n_classes
    case, voter, vote = votes.triples()
    flag, flags = np.zeros(m, np.intp), np.bincount(voter, minlength=m)
    flag[voter] = vote
    flagging = np.bincount(voter, vote != flag[voter], m) == 0
    flagging &= (flags >= _FEWEST_FLAGS) & (flags < n)
    if flagging.any() and np.ptp(vote):
        gold, tallies = labels[:, None] == np.arange(n_classes), votes.sums()
        # Most such experts in a crowd have only seen a few cases, and need no closer look.
        sizes = np.einsum("ic,i->c", tallies, 1 / np.maximum(votes.per_case, 1))
        flagging &= flags > _LEAST_RECALL * (sizes[flag] - flags)
        for expert in np.flatnonzero(flagging):
            flagged = np.bincount(case[voter == expert], minlength=n) > 0
            others = tallies - np.outer(flagged, np.arange(n_classes) == flag[expert])
            others /= np.maximum(others.sum(axis=1, keepdims=True), 1)
            chance = min(
                _chance(flagged, own[:, flag[expert]], own.sum(axis=1) > 0)
                for own in (gold, others)
            )
            flagging[expert] = chance < _BY_CHANCE / m
    return np.append(np.where(flagging, (flag + 1) % n_classes, NOT_A_FLAGGER), NOT_A_FLAGGER)


def _chance(flagged: Flags, of_class: Floats, known: Flags) -> float:
    """That flags would favour their class this much if they ignored it (a G-test)."""
    flagged, of_class = flagged[known], 1.0 * of_class[known]
    table = np.array([flagged, ~flagged]) @ np.column_stack([of_class, 1 - of_class])
    recall, false_rate = table[0] / np.maximum(table.sum(axis=0), 1e-9)
    # A worker who was dealt batches flags one case of another class after another.
    false = flagged[of_class < 0.5]
    false_rate = max(false_rate, np.sum(false[1:] & false[:-1]) / (false.sum() + 1))
    if recall <= max(_LEAST_PREFERENCE * false_rate, _LEAST_RECALL):
        return 1.0
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return float(
        scipy.special.chdtrc(
            1, 2 * np.sum(scipy.special.xlogy(table, table) - scipy.special.xlogy(table, expected))
        )
    )


def with_blanks(
    triples: tuple[Indices, Indices, Floats], n_cases: int, answers: Indices
) -> tuple[Indices, Indices, Floats]:
    """Votes by case, with the blanks filled for each expert who has a silent answer."""
    flaggers = np.flatnonzero(answers != NOT_A_FLAGGER)
    if not flaggers.size:
        return triples
    case, expert, vote = triples
    blank, flags = np.ones((n_cases, flaggers.size), bool), answers[expert] != NOT_A_FLAGGER
    blank[case[flags], np.searchsorted(flaggers, expert[flags])] = False
    silent, column = np.nonzero(blank)
    case, expert = np.append(case, silent), np.append(expert, flaggers[column])
    order = np.lexsort((expert, case))
    return (
        case[order],
        expert[order],
        np.append(vote, answers[flaggers[column]].astype(float))[order],
    )
