"""Finding the classes, and putting them in an order that owes nothing to their frequencies."""

import re
from collections import Counter

import numpy as np

from ...core.checks import MAX_CLASSES, Flags
from ..cells.cells import Cells, Meaning, meanings, undressed
from ..cells.spelling import listed, quoted
from ..options import Options
from .ballots import VoteCells
from .checks import refuse_ratings, refuse_strays
from .classes import PAIRS, SIDE, Classes
from .column_names import NEGATION, split_names, words

Spellings = dict[Meaning, Counter[str]]


def find_classes(gold: Cells | None, ballots: VoteCells, options: Options) -> Classes:
    """The declared classes, or else those that the gold and the votes hold between them."""
    votes = ballots.cells
    if options.classes is not None:
        return _declared(list(options.classes), options, votes)
    in_gold = {} if gold is None else _spellings(gold, ~gold.missing)
    strengths = _strengths(votes, list(in_gold), options)
    in_votes = _spellings(votes, ~votes.missing & ~strengths)
    spellings = in_votes | in_gold
    if named := _of_columns(ballots, [_name(m, spellings) for m in spellings]):
        return _in_order(named, options.positive, votes)
    if not (spellings or strengths.any()):
        votes.source.fail(f"there are no answers in {listed(votes.names)}, and so no class")
    found = _classes(list(in_gold), list(in_votes))
    if len(found) == 1 and found[0] not in SIDE:
        own = gold if gold is not None and in_gold else votes
        own.fail_at(
            ~own.missing,
            "as does every other, which makes one class: add cases of the other class, or name "
            f"both, as in {own.source.as_classes(['a', 'b'])}",
        )
    if len(found) < 2:
        found = _completed(found, spellings)
    counts = [{m: c.total() for m, c in part.items()} for part in (in_gold, in_votes)]
    refuse_ratings(counts[0], votes, counts[1])
    if strengths.any() and len(in_gold) > 2:
        refuse_strays(list(in_gold), gold, counts[0], ballots, {})
        votes.fail_at(
            strengths,
            f"but the gold has {len(in_gold)} classes, and a probability or a rating needs two: "
            "give a column per class, as in judge_CLASS",
        )
    if (strengths.any() or options.positive is not None) and len(in_gold) <= 2:
        # There can be only two classes, so any other value is refused when it is decoded.
        found = sorted(found, key=lambda m: (m not in in_gold, -counts[1].get(m, 0), str(m)))[:2]
    refuse_strays(found, gold, counts[0], ballots, counts[1])
    return _in_order([_name(m, spellings) for m in found], options.positive, votes)


def answers_in(cells: Cells, wanted: Flags) -> list[str]:
    """One spelling for each meaning of the ``wanted`` values."""
    spellings = _spellings(cells, wanted)
    return [_name(meaning, spellings) for meaning in spellings]


def _of_columns(ballots: VoteCells, seen: list[str]) -> list[str] | None:
    """The classes that columns are named after, if they take in all that have been ``seen``."""
    for part in ballots.distributions:
        own = split_names(part.columns)[1]
        spelled = {words(name): name for name in seen}
        if set(spelled) <= set(map(words, own)) and all(own):
            return own if set(seen) <= set(own) else [spelled.get(words(n), n) for n in own]
    return None


def _declared(names: list[str], options: Options, votes: Cells) -> Classes:
    if not (2 <= len(names) == len(set(names)) <= MAX_CLASSES and all(names)):
        raise ValueError(f"--classes needs from 2 to {MAX_CLASSES:,} different names, as in a,b")
    if not options.need_labels:
        return Classes(tuple(names), options.positive_known)
    return _in_order(names, options.positive, votes)


def _strengths(votes: Cells, gold: list[Meaning], options: Options) -> Flags:
    """The values that are ratings or probabilities, and so say how strongly, not which class."""
    numbers = votes.numbers
    if options.ratings is not None or options.cut is not None:
        return ~np.isnan(numbers)
    fraction = votes.fractions & ~np.isin(numbers, [m for m in gold if isinstance(m, float)])
    inside = votes.in_unit_range
    if votes.source.from_code and len(gold) == 2 and all(isinstance(m, str) for m in gold):
        return inside
    # Half stars are fractions too, but most of their fellows lie above 1.
    return inside & fraction.any() & (inside.sum() > (numbers > 1).sum())


def _spellings(cells: Cells, wanted: Flags) -> Spellings:
    texts = cells.values.filter(wanted)[: 20 * MAX_CLASSES].to_pylist()
    if len(set(found := meanings(texts))) > MAX_CLASSES or len(texts) < wanted.sum():
        cells.source.fail(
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
    common = sorted(text for text in found if 2 * found[text] >= max(found.values()))
    # Spam beside ham would sort first, so a class with several usual spellings follows the rest.
    styles = Counter[tuple[bool, bool]]()
    for other, own in spellings.items() if common[1:] else ():
        for text, count in own.items() if (other in SIDE) == (meaning in SIDE) else ():
            styles[_style(text)] += count
    return undressed(max(common, key=lambda t: (styles[_style(t)], _style(t), found[t])))


def _style(text: str) -> tuple[bool, bool]:
    return text.islower(), text.isupper()


def _in_order(names: list[str], positive: str | None, votes: Cells) -> Classes:
    meaning = dict(zip(names, meanings(names), strict=True))
    order = sorted(names, key=lambda name: (isinstance(meaning[name], str), meaning[name], name))
    if len(order) > 2:
        if positive is not None:
            votes.source.fail(
                f"--positive is for two classes, but there are {len(order)}: {listed(order)}"
            )
        return Classes(tuple(order))
    yes_no = {SIDE.get(m) for m in meaning.values()} == {0, 1}
    natural = [
        [no, yes]
        for no, yes in (order, order[::-1])
        if (SIDE[meaning[yes]] if yes_no else _negates(meaning[no], meaning[yes]))
    ]
    order = natural[0] if natural else order
    if positive is not None:
        [wanted] = meanings([positive])
        wanted = meaning[order[SIDE[wanted]]] if yes_no and wanted in SIDE else wanted
        if wanted not in meaning.values():
            votes.source.fail(
                f"--positive {quoted(str(positive))} is not a class: give "
                + " or ".join(map(quoted, order))
            )
        order = order if wanted == meaning[order[1]] and positive != order[0] else order[::-1]
    return Classes(tuple(order), bool(natural) or positive is not None)


def _negates(no: Meaning, yes: Meaning) -> bool:
    """As non-toxic does toxic."""
    bare = (re.sub(r"[\W_]+", " ", str(meaning)) for meaning in (yes, no))
    return re.fullmatch(NEGATION + re.escape(next(bare)), next(bare)) is not None
