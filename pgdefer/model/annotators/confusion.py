"""Each expert's record: the chance of each answer in each class, from few votes or many.

Arrays are indexed [expert, class, answer]. The last expert is a newcomer, who has cast no vote.
"""

from typing import Any

import numpy as np
from scipy import sparse

from ...core.checks import Floats, check_limit
from ...core.votes import Votes

MAX_CELLS = 3 * 10**7
# How many votes each prior is worth. An expert's skill and their lean toward some answers are
# shrunk toward the crowd's, and then their table toward the crowd's at that skill and lean.
_CROWD_VOTES, _SKILL_VOTES, _LEAN_VOTES = 10, 10, 20
TABLE_VOTES = (2, 5, 12, 30)
_REGION_VOTES = 10
# No expert speaks for the crowd with more votes than this.
_LOUDEST = 200
# One answer, and no other, to this many cases of other classes is a habit and not a judgement.
_HABIT = 10


def count(votes: Votes, classes: Floats) -> Floats:
    """The answers that each expert gave in each class, for (n, C) weights of the classes."""
    return np.pad(votes.counts(classes).swapaxes(1, 2), ((0, 1), (0, 0), (0, 0)))


def total(votes: Votes, table: Floats) -> Floats:
    """(n, C): the sum over each case's votes of ``table[expert, class, answer]``."""
    return votes.sums(evidence=table[:-1].swapaxes(1, 2))


def expected_tables(counts: Floats) -> Floats:
    """The crowd's table, moved to each expert's own skill and lean."""
    n_classes = counts.shape[1]
    right = np.eye(n_classes, dtype=bool)
    seen = np.einsum("jcv->jc", counts)
    crowd = np.einsum("j,jcv->cv", _LOUDEST / (_LOUDEST + seen.sum(axis=1)), counts)
    mix = crowd.sum(axis=1) + 1
    mix /= mix.sum()
    accuracy = (np.trace(crowd) + 2 * (0.7 + 0.3 / n_classes)) / (crowd.sum() + 2)
    crowd += _CROWD_VOTES * np.where(right, accuracy, (1 - accuracy) / (n_classes - 1))
    crowd /= crowd.sum(axis=1, keepdims=True)

    # One round of proportional fitting: to the expert's right answers, then to their use of each.
    asked = seen + _SKILL_VOTES * mix
    votes, expected = asked.sum(axis=1), asked @ np.diag(crowd)
    hits = np.einsum("jcc->j", counts) + _SKILL_VOTES * mix @ np.diag(crowd)
    skill = hits / (votes - hits) * (votes - expected) / expected
    tables = _normalised(crowd * np.where(right, skill[:, None, None], 1))
    said = np.einsum("jcv->jv", counts) + _LEAN_VOTES * mix @ crowd
    tables *= (said / np.einsum("jc,jcv->jv", seen + _LEAN_VOTES * mix, tables))[:, None]
    return _normalised(tables)


def shrunk(counts: Floats, expected: Floats, prior_votes: float) -> Floats:
    """The records. One whose expert always gives one answer is the same in every class."""
    tables = _normalised(counts + prior_votes * expected)
    said = np.einsum("jcv->jv", counts)
    votes, favourite = said.sum(axis=1), said.argmax(axis=1)
    against = votes - counts[np.arange(len(counts)), favourite, favourite]
    by_chance = votes * (1 - np.einsum("jcv->c", counts) / max(votes.sum(), 1e-9))[favourite]
    only_one = said.max(axis=1) >= votes * (1 - 1e-9)
    habitual = only_one & (against >= np.maximum(_HABIT, 0.6 * by_chance))
    tables[habitual] = tables[habitual].mean(axis=1, keepdims=True)
    return tables


def regional_tables(votes: Votes, classes: Floats, gate: Any, tables: Floats) -> Floats:
    """(regions, experts + 1, C, C): the record in each of a gate's regions, shrunk to the whole."""
    gate = sparse.csc_array(gate)
    check_limit(gate.shape[1] * tables.size, MAX_CELLS, "cells in the records of all regions")
    counts = (count(votes, gate[:, [r]].toarray() * classes) for r in range(gate.shape[1]))
    return np.array([_normalised(own + _REGION_VOTES * tables) for own in counts])


def log_evidence(tables: Floats, most: float) -> Floats:
    """Each answer's log-likelihood less its minimum over the classes, and at most ``most``."""
    logs = np.log(tables.swapaxes(0, 1), order="C")  # classes first, which NumPy reduces fastest
    np.maximum(logs, logs.max(axis=0) - most, out=logs)
    return (logs - logs.min(axis=0)).swapaxes(0, 1)


def informativeness(tables: Floats, shares: Floats) -> Floats:
    """The root of the information that each expert's answer holds about the class."""
    answers = np.einsum("c,jcv->jv", shares, tables)
    information = np.einsum("c,jcv->j", shares, tables * np.log(tables / answers[:, None]))
    return np.sqrt(information * (information > 1e-12) + 0.0)


def _normalised(tables: Floats) -> Floats:
    tables /= np.einsum("jcv->jc", tables)[:, :, None]
    return tables
