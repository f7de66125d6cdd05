"""Finding the classes, and putting them in an order that owes nothing to their frequencies."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...core.checks import MAX_CLASSES, Flags
from ..cells.cells import Cells, Meaning, meanings
from ..cells.spelling import listed, quoted
from ..layout.ballots import VoteCells
from ..options import Options
from .checks import refuse_ratings, refuse_strays
from .classes import PAIRS, SIDE, Classes

Spellings = dict[Meaning, Counter[str]]

NEGATION = r"(not|non|no)[\W_]*"


def find_classes(gold: Cells | None, ballots: VoteCells, options: Options) -> Classes:
    """The declared classes, or else those that the gold and the votes hold between them."""
    votes = ballots.cells
    if options.classes is not None:
        return _declared(options.classes, options, votes)
    in_gold = {} if gold is None else _spellings(gold, ~gold.missing)
    strengths = _strengths(votes, list(in_gold), options)
    in_votes = _spellings(votes, ~votes.missing & ~strengths)
    if not (in_gold or in_votes or strengths.any()):
        votes.sheet.fail(f"there are no answers in {listed(votes.names)}")
    spellings = in_votes | in_gold
    found = _classes(list(in_gold), list(in_votes))
    if len(found) == 1 and found[0] not in SIDE:
        own = gold if gold is not None and in_gold else votes
        own.fail_at(
            ~own.missing,
            "as does every other: add cases of the other class, or name both with --classes",
        )
    if len(found) < 2:
        found = _completed(found, spellings)
    counts = [{m: c.total() for m, c in part.items()} for part in (in_gold, in_votes)]
    refuse_ratings(counts[0], votes, counts[1])
    if strengths.any() and len(in_gold) > 2:
        refuse_strays(list(in_gold), gold, counts[0], ballots, {})
        votes.fail_at(
            strengths,
            f"but the gold has {len(in_gold)} classes, and a probability or a rating needs two",
        )
    if (strengths.any() or options.positive is not None) and len(in_gold) <= 2:
        # There can be only two classes, so any other value is refused when it is decoded.
        found = sorted(found, key=lambda m: (m not in in_gold, -counts[1].get(m, 0), str(m)))[:2]
    refuse_strays(found, gold, counts[0], ballots, counts[1])
    coding = _in_order({m: _name(m, spellings) for m in found}, options.positive, votes)
    if unseen := [_name(m, spellings) for m in found if m not in in_gold and len(found) > 2]:
        votes.sheet.note(f"took {listed(unseen, 12)} as classes, from the votes alone.")
    return coding


def _declared(classes: Sequence[str], options: Options, votes: Cells) -> Classes:
    names = [str(name).strip() for name in classes]
    if not (2 <= len(names) == len(set(meanings(names))) <= MAX_CLASSES and all(names)):
        raise ValueError(f"--classes needs from 2 to {MAX_CLASSES:,} different names, as in a,b")
    if not options.need_labels:
        return Classes(tuple(names), options.positive_known)
    return _in_order(dict(zip(meanings(names), names, strict=True)), options.positive, votes)


def _strengths(votes: Cells, gold: list[Meaning], options: Options) -> Flags:
    """The values that are ratings or probabilities, and so say how strongly, not which class."""
    numbers = votes.numbers
    if options.ratings is not None or options.cut is not None:
        return ~np.isnan(numbers)
    fraction = (
        (numbers > 0) & (numbers < 1) & ~np.isin(numbers, [m for m in gold if isinstance(m, float)])
    )
    inside = (numbers >= 0) & (numbers <= 1)
    # Half stars are fractions too, but most of their fellows lie above 1.
    return inside & fraction.any() & (inside.sum() > (numbers > 1).sum())


def _spellings(cells: Cells, wanted: Flags) -> Spellings:
    texts = cells.values.filter(wanted)[: 20 * MAX_CLASSES].to_pylist()
    if len(set(found := meanings(texts))) > MAX_CLASSES or len(texts) < wanted.sum():
        cells.sheet.fail(
            f"the {wanted.sum():,} different answers in {listed(cells.names, 3)} are past the "
            f"limit of {MAX_CLASSES:,} classes: check the names of the columns"
        )
    spellings: Spellings = {}
    for meaning, text, count in zip(found, texts, cells.counts[wanted].tolist(), strict=True):
        spellings.setdefault(meaning, Counter())[text] = count
    return spellings


def _classes(gold: list[Meaning], votes: list[Meaning]) -> list[Meaning]:
    """The meanings, without those that are only another way to say yes or no."""
    both = list(dict.fromkeys([*gold, *votes]))
    if all(meaning in SIDE for meaning in both):
        # One for each side, as the gold spells it, and as a pair if there is one.
        paired = [m for seen in (gold, both) for pair in PAIRS if {*pair} <= {*seen} for m in pair]
        ranked = sorted(dict.fromkeys([*paired, *SIDE]), key=lambda meaning: meaning not in gold)
        return list({SIDE[m]: m for m in reversed(ranked) if m in both}.values())
    named = len(gold) == 2 and all(isinstance(meaning, str) for meaning in gold)
    return gold if named and all(meaning in SIDE for meaning in votes) else both


def _completed(found: list[Meaning], seen: Spellings) -> list[Meaning]:
    """The pair to which a lone yes or no belongs."""
    pairs = [pair for pair in PAIRS if set(found) <= set(pair)]
    return list(next((pair for pair in pairs if set(pair) <= set(seen)), pairs[0]))


def _name(meaning: Meaning, spellings: Spellings) -> str:
    if isinstance(meaning, float):
        return f"{meaning:.15g}"
    found = spellings.get(meaning) or Counter({meaning: 0})
    return min(found, key=lambda spelling: (-found[spelling], spelling))


def _in_order(names: dict[Meaning, str], positive: str | None, votes: Cells) -> Classes:
    order: Sequence[Meaning] = sorted(
        names, key=lambda meaning: (isinstance(meaning, str), meaning)
    )
    if len(order) > 2:
        if positive is not None:
            votes.sheet.fail(
                f"--positive is for two classes, but there are {len(order)}: "
                f"{listed(names[meaning] for meaning in order)}"
            )
        return Classes(tuple(names[meaning] for meaning in order))
    yes_no = {SIDE.get(meaning) for meaning in order} == {0, 1}
    natural = [
        pair for pair in (order, order[::-1]) if (SIDE[pair[1]] if yes_no else _negates(*pair))
    ]
    order = natural[0] if natural else order
    if positive is not None:
        [wanted] = meanings([positive])
        wanted = order[SIDE[wanted]] if yes_no and wanted in SIDE else wanted
        if wanted not in order:
            votes.sheet.fail(
                f"--positive {quoted(str(positive))} is not a class: give "
                + " or ".join(quoted(names[meaning]) for meaning in order)
            )
        order = order if wanted == order[1] else order[::-1]
    return Classes(
        tuple(names[meaning] for meaning in order), bool(natural) or positive is not None
    )


def _negates(no: Meaning, yes: Meaning) -> bool:
    """As non-toxic does toxic."""
    bare = (re.sub(r"[\W_]+", " ", str(meaning)) for meaning in (yes, no))
    return re.fullmatch(NEGATION + re.escape(next(bare)), next(bare)) is not None
