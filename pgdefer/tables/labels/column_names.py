"""The class that a column's name speaks of, as p_cat does of cat."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ...core.checks import fold

NEGATION = r"(not|non|no)[\W_]*"

_WORDS = re.compile(r"(?<![^\W_])-\d+|\d+|[^\W\d_]+")
_PROBABILITY = ("p", "pr", "prob", "proba", "probs", "probability", "probabilities")
_FILLERS = {*_PROBABILITY, "class", "label", "of"}
_STARTS = re.compile(r"(?<=[\W_])|(?<=[a-z])(?=[A-Z])|(?<=[a-zA-Z])(?=\d)")
_ENDS = re.compile(r"(?=[\W_])")
_MARKS = " _-.:/|()[]"


def words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"(?<=\d)\.0\b", "", name))
    return tuple(_WORDS.findall(fold(spaced)))


def by_name(names: Sequence[str], classes: Sequence[str]) -> list[int | None]:
    """The class that each column's name holds as whole words, such as p_cat or prob2."""
    phrases = {words(name): code for code, name in enumerate(classes)}
    if len(names) == 1:
        return [_of_one(words(names[0]), phrases, len(classes))]
    parts = split_names(names)[1]
    if set(parts) == set(classes):  # Classes such as A>B and A<B differ in no word.
        return list(map(classes.index, parts))
    # The longest phrase wins, and then the last or else the first, as in model2_p1 or p1_model2.
    spans = [_spans(words(name), phrases) for name in names]
    readings = [
        [
            max(found, key=lambda s: (s[1] - s[0], side * s[0]))[2] if found else None
            for found in spans
        ]
        for side in (1, -1)
    ]
    return max(readings, key=lambda places: len(set(places) - {None}))


def by_number(names: Sequence[str], classes: Sequence[str]) -> list[int] | None:
    """Columns numbered from 0 or 1 are the sorted classes, as ``predict_proba`` gives them."""
    numbers = [re.findall(r"\d+", part)[-1:] for part in split_names(names)[1]]
    ordered = sorted(classes, key=_sort_key)
    for run in ([[str(start + c)] for c in range(len(classes))] for start in (0, 1)):
        if sorted(numbers) == sorted(run):
            return [classes.index(ordered[run.index(number)]) for number in numbers]
    return None


def split_names(names: Sequence[str]) -> tuple[str, list[str]]:
    """What the names share, and what is left of each: gpt_p_cat and gpt_p_dog are gpt's."""
    shared = _in_common(names)
    start = max(i for i in _cuts(names) if i <= shared)
    rests = [name[start:] for name in names]
    shared = _in_common([rest[::-1] for rest in rests])
    tail = rests[0][len(rests[0]) - shared :]
    tail = tail[found.start() :] if (found := _ENDS.search(tail)) else ""
    stem = (names[0][:start].rstrip(_MARKS) + tail).strip(_MARKS)
    filler = "|".join(_PROBABILITY)
    bare = re.sub(rf"^({filler})[\W_]+|[\W_]+({filler})$", "", stem, flags=re.IGNORECASE)
    return bare or stem, [rest.removesuffix(tail) for rest in rests]


def pattern_of(names: Sequence[str]) -> str:
    """As p_* is of p_cat and p_dog."""
    return "*".join(names[0].rsplit(split_names(names)[1][0] or "*", 1))


def alike(names: Sequence[str]) -> Iterator[list[str]]:
    """The sets of names that start or end with the same words, the largest first."""
    sets = defaultdict(list)
    for name in names:
        for cut in _cuts([name]) - {0, len(name)}:
            sets[name[:cut], ""].append(name)
            sets["", name[cut:]].append(name)
    found = dict.fromkeys(tuple(members) for members in sets.values() if len(members) > 1)
    return map(list, sorted(found, key=len, reverse=True))


def _in_common(texts: Sequence[str]) -> int:
    """How many characters they all start with."""
    return len(list(takewhile(lambda same: len(set(same)) == 1, zip(*texts, strict=False))))


def _cuts(names: Sequence[str]) -> set[int]:
    each = ({found.start() for found in _STARTS.finditer(name)} for name in names)
    return set.intersection(*each) | {0}


def _spans(
    words: tuple[str, ...], phrases: dict[tuple[str, ...], int]
) -> list[tuple[int, int, int]]:
    ranges = ((a, b) for a in range(len(words)) for b in range(a + 1, len(words) + 1))
    return [(a, b, phrases[words[a:b]]) for a, b in ranges if words[a:b] in phrases]


def _of_one(
    words: tuple[str, ...], phrases: dict[tuple[str, ...], int], n_classes: int
) -> int | None:
    if not (spans := _spans(words, phrases)) or n_classes > 2:
        return None
    start, end, code = max(spans, key=lambda span: span[1] - span[0])
    if any(other != code and not start <= a < b <= end for a, b, other in spans):
        return None  # As in spam_or_ham.
    rest = words[:start] + words[end:]
    if len("".join(words[start:end]).lstrip("-")) == 1 and not (rest and set(rest) <= _FILLERS):
        return None  # The 0 of model_0 is no class, and nor is the p of p.
    return 1 - code if start and re.fullmatch(NEGATION, words[start - 1]) else code


def _sort_key(name: str) -> tuple[bool, float | str]:
    try:
        return False, float(name)
    except ValueError:
        return True, name
