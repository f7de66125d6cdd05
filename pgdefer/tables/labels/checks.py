"""Values that would pass for classes, but are more likely slips or ways to give no answer.

Nothing is dropped here. A doubt ends in a refusal, which --missing or --classes settles.
"""

import re
from difflib import SequenceMatcher
from functools import lru_cache
from statistics import median

import numpy as np
import scipy

from ...core.checks import MAX_CLASSES
from ..cells.cells import Cells, Meaning
from ..cells.spelling import listed
from .ballots import VoteCells

Counts = dict[Meaning, int]

_NO_ANSWER = re.compile(
    r"\?+|\.|skip(ped)?|ignored?|abstain(ed)?|missing|blank|no.answer|tbd|todo|unlabell?ed|"
    r"n[./]a|not.applicable|#[a-z/0]+[!?]"
)
# These are classes if the gold uses them too.
_DOUBT = re.compile(
    r"(un|not.)(sure|clear|certain|known|decided)|maybe|pass|none|i?dk|"
    r"(i.)?(don.?t|do.not|can.?t|can.?not).(know|tell|decide|say)"
)
# A class that should have turned up this often stays away by chance once in a thousand times.
EXPECTED = 7
_PAIRS = 50
_SHOWN = 30


def refuse_strays(
    classes: list[Meaning],
    gold: Cells | None,
    in_gold: Counts,
    ballots: VoteCells,
    in_votes: Counts,
) -> None:
    totals = {m: in_gold.get(m, 0) + in_votes.get(m, 0) for m in classes}
    # With only two values, one is a stray only if it is a well-known way to give no answer.
    if len(classes) == 2 and not any(_NO_ANSWER.fullmatch(str(m)) for m in totals.keys() - in_gold):
        return
    complete = gold is not None and not gold.missing.any()
    doubts = {
        m: why
        for m in sorted(classes, key=lambda m: (totals[m], str(m)))
        if not (m in in_gold and isinstance(m, float) and gold and gold.source.from_code)
        and (
            why := _by_name(m, totals, m in in_gold)
            or _by_counts(m, totals, in_gold, in_votes, complete)
        )
    }
    if not doubts and (lonely := _unshared(classes, in_gold, ballots)) is not None:
        doubts[lonely] = "on which the workers agree no more than by chance"
    for meaning, why in doubts.items():
        cells = gold if gold is not None and meaning in in_gold else ballots.cells
        every = sorted(map(_shown, classes)) if len(classes) <= _SHOWN else ["A", "B", "..."]
        marked = cells.look_up({meaning: 0}) == 0
        cells.fail_at(
            marked,
            f"{why}: correct it, {cells.source.as_missing(cells.first(marked))} if it means no "
            f"answer, or give {cells.source.as_classes(every)} if it is a class",
        )


def refuse_ratings(in_gold: Counts, votes: Cells, in_votes: Counts) -> None:
    scale = sorted(meaning for meaning in in_votes if isinstance(meaning, float))
    others = [rating for rating in scale if rating not in in_gold]
    if len(in_gold) == 2 and len(others) > 1 and len(scale) > 2 and min(in_gold.values()) > 2:
        votes.fail_at(
            votes.numbers == others[-1],
            f"but the gold has only {listed(map(_shown, in_gold))}. If the votes are ratings, "
            f"{votes.source.as_ratings(scale[0], scale[-1])}; if they are classes, give "
            f"{votes.source.as_classes(list(map(_shown, {**in_gold, **in_votes}))[:_SHOWN])}",
        )


def _by_name(meaning: Meaning, totals: Counts, is_gold: bool) -> str | None:
    if isinstance(meaning, float):
        others = [m for m in totals if isinstance(m, float) and m != meaning]
        if meaning == -1 and others and min(others) >= 0:
            return "and -1 may be a class or no answer"
        if 0 < meaning < 1 and set(others) == {0, 1}:
            return "which is a fraction among 0 and 1"
        apart = min((abs(meaning - other) for other in others), default=np.inf)
        in_a_run = others and np.ptp(others) == len(others) - 1
        if not is_gold and (not others or (in_a_run and apart > max(3, len(others)))):
            return "which is unlike the other answers"
        return None
    if _NO_ANSWER.fullmatch(meaning) or (_DOUBT.fullmatch(meaning) and not is_gold):
        return "which may mean no answer"
    if not is_gold and sum(isinstance(m, str) for m in totals) == 1:
        return "which is a word among numbers"
    return None


def _by_counts(
    meaning: Meaning, totals: Counts, in_gold: Counts, in_votes: Counts, complete: bool
) -> str | None:
    own, n_gold, n_votes = totals[meaning], sum(in_gold.values()), sum(in_votes.values())
    others = {other: count for other, count in totals.items() if other != meaning}
    # Among many classes that are each seen a few times, being rare says nothing.
    typical = median(others.values())
    in_both = meaning in in_gold and meaning in in_votes
    is_uncommon = (100 if in_both else 5) * own <= typical
    alike = _resembles if is_uncommon else _same_but_for_marks
    if any(alike(meaning, other) for other, count in others.items() if count >= own):
        return "which looks like a slip"
    if in_both or _fills_a_gap(meaning, others):
        return None
    if 50 * own <= typical or (own == 1 and typical >= 8):
        return "which is very rare"
    if meaning in in_gold:
        renamed = in_votes.keys() - in_gold.keys() and own / n_gold * n_votes >= EXPECTED
        return "which no vote gives" if renamed else None
    covered = complete and (len(in_gold) == 2 or (len(in_gold) > 2 and min(in_gold.values()) > 2))
    # A long tail of classes that the gold shows once means that it has missed others too.
    missed = n_gold and min(in_gold.values()) > 1 and own / n_votes * n_gold >= EXPECTED
    # Gold on some of the cases may have been found, and so hold only some of the classes.
    if covered or (complete and missed):
        return "which is never a true label"
    return None


def _unshared(classes: list[Meaning], in_gold: Counts, ballots: VoteCells) -> Meaning | None:
    """An answer outside the gold that says nothing of its case, while the other answers do.

    A class draws agreement: where one worker gives it, the next is more likely to. A word for "no
    answer", in any language, falls on all cases alike.
    """
    if all(meaning in in_gold for meaning in classes):
        return None
    cells = ballots.cells
    answer = cells.look_up({meaning: code for code, meaning in enumerate(classes)})
    column, row = np.nonzero(~np.isnan(answer)[cells.codes])
    case = row if ballots.case is None else ballots.case[row]
    codes = answer[cells.codes[column, row]].astype(np.intp)
    counts = scipy.sparse.csr_array(
        (np.ones(case.size), (case, codes)), (case.max(initial=0) + 1, len(classes))
    )
    # For each answer, the pairs of votes on a case that start with it, and those that agree.
    pairs = (counts.sum(axis=1) - 1) @ counts
    agreeing = (counts * counts).sum(axis=0) - counts.sum(axis=0)
    if pairs.min() < _PAIRS or not agreeing.any():
        return None
    chance = pairs / pairs.sum()
    lift = (agreeing / pairs - chance) / (1 - chance)
    least, second = np.argsort(lift)[:2]
    # Three standard errors, with each pair counted from both ends.
    margin = 3 * np.sqrt(2 * np.maximum(agreeing[least], 1)) / pairs[least] / (1 - chance[least])
    stands_out = lift[least] < lift[second] / 5 and lift[least] + margin < lift[second] / 2
    return (
        classes[least]
        if stands_out and lift[second] > 0.2 and classes[least] not in in_gold
        else None
    )


def _fills_a_gap(meaning: Meaning, others: Counts) -> bool:
    return isinstance(meaning, float) and meaning - 1 in others and meaning + 1 in others


def _same_but_for_marks(one: Meaning, other: Meaning) -> bool:
    return isinstance(one, str) and isinstance(other, str) and _bare(one) == _bare(other)


@lru_cache(2 * MAX_CLASSES)
def _bare(word: str) -> str:
    """A plus or a minus at the end stays, as in grades."""
    return re.sub(r"(?<=[^\W\d])[ _-](?=\w)", "", word.strip(".,;:'\""))


def _resembles(one: Meaning, other: Meaning) -> bool:
    if not (isinstance(one, str) and isinstance(other, str)):
        return False
    letters = [sorted(filter(str.isalpha, word)) for word in (one, other)]
    if letters[0] == letters[1]:  # Swapped letters or stray punctuation, but not class1 and class2.
        return [*filter(str.isdigit, one)] == [*filter(str.isdigit, other)]
    return other.startswith(one) or SequenceMatcher(None, one, other).ratio() >= 0.75


def _shown(meaning: Meaning) -> str:
    return f"{meaning:.15g}" if isinstance(meaning, float) else meaning
