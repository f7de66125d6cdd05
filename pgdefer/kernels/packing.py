"""Loops that turn a matrix of votes into a layout, and one layout into a smaller one.

A cell's *kind* is its answer, or one of three numbers from ``absent`` up: no vote, a soft vote
and an invalid one. Answers too large for a byte share the last kind below ``absent``.
"""

import numpy as np

from .compiler import compiled
from .machine import uint64, word_at
from .packed import TILE
from .passes import WINDOW

SOFT, INVALID = 1, 2  # above absent
_NEAREST_CACHE = 16_000  # bytes


@compiled()
def classify(cells: np.ndarray, pitch: int, n_classes: int, absent: int, kinds: np.ndarray) -> None:
    """The kind of each cell of a matrix whose rows begin ``pitch`` apart in ``cells``."""
    last, top, none = n_classes - 1.0, absent - 1.0, np.float64(absent)
    between = none + (SOFT if n_classes == 2 else INVALID)
    height, width = kinds.shape
    if pitch == width:  # one long row vectorises best
        height, width = 1, kinds.size
    flat = kinds.reshape(-1)
    for i in range(height):
        row, target = cells[i * pitch :], flat[i * width :]
        # Whole vectors are quicker than a ragged end, which the next row then overwrites.
        for j in range(uint64(min(width + -width % 32, row.size, target.size))):
            vote = row[j]
            kind = (vote if vote < top else top) if vote == np.floor(vote) else between
            kind = kind if (vote >= 0) & (vote <= last) else none + INVALID
            target[j] = np.int32(none if vote != vote else kind)


@compiled()
def survey(kinds: np.ndarray, absent: int, worst: np.ndarray, per_case: np.ndarray) -> None:
    """Each expert's highest kind, and the number of votes in each case."""
    none = np.uint8(absent)
    for i in range(kinds.shape[0]):
        row, missing = kinds[i], np.int32(0)
        for j in range(row.size):
            worst[j] = max(worst[j], row[j])
            missing = np.int32(missing + (row[j] == none))
        per_case[i] = row.size - missing


@compiled()
def pack(kinds: np.ndarray, radix: int, digits: int, first: int, codes: np.ndarray) -> None:
    """Write each run of a row's kinds as a number in base ``radix``, the first least significant.

    A run is read as one 64-bit word. A single product then sums its bytes, each times its place
    value, into the word's top byte; no partial sum reaches 256, so nothing carries.
    """
    (height, width), cells = kinds.shape, kinds.reshape(-1)
    place_values, power = uint64(0), uint64(1)
    for place in range(digits):
        place_values += power << uint64(56 - 8 * place)
        power *= uint64(radix)
    rows_at_once = max(_NEAREST_CACHE // max(width, 1), 16)
    for top in range(0, height, rows_at_once):
        for byte in range(codes.shape[0] * TILE):
            count = min(max(width - byte * digits, 0), digits)
            mask = ~uint64(0) >> uint64(64 - 8 * count) if count else uint64(0)
            column, within = codes[byte // TILE, first:], uint64(byte % TILE)
            for i in range(uint64(top), uint64(min(top + rows_at_once, height))):
                at, word = i * uint64(width) + uint64(byte * digits), uint64(0)
                if at + uint64(8) <= uint64(cells.size):
                    word = word_at(cells, at) & mask
                else:
                    for place in range(uint64(count)):
                        word |= uint64(cells[at + place]) << uint64(8) * place
                column[i, within] = word * place_values >> uint64(56)


@compiled()
def regroup(
    codes: np.ndarray,
    kinds: np.ndarray,
    radix: int,
    places: np.ndarray,
    digits: int,
    target: np.ndarray,
) -> None:
    """Pack the votes in these rising ``places`` of ``codes`` afresh, ``digits`` to a byte.

    ``kinds[digit, code]`` unpacks a vote, and ``target`` is (tiles, n) zeros, a tile to a word.
    An old byte's whole part in a new tile is one look-up.
    """
    table, old_digits, slot = np.empty((TILE, 256), np.uint32), kinds.shape[0], 0
    while slot < places.size:
        old, new = places[slot] // (old_digits * TILE), slot // (digits * TILE)
        for byte in range(TILE):
            for code in range(256):
                table[byte, code] = 0
        while (
            slot < min(places.size, (new + 1) * digits * TILE)
            and places[slot] // (old_digits * TILE) == old
        ):
            value, kind = 1 << 8 * (slot // digits % TILE), kinds[places[slot] % old_digits]
            for _ in range(slot % digits):
                value *= radix
            row = table[places[slot] // old_digits % TILE]
            for code in range(kind.size):
                row[code] += kind[code] * value
            slot += 1
        source, words = codes[old], target[new]
        for i in range(uint64(words.size)):
            word = words[i]
            for byte in range(uint64(TILE)):
                word += table[byte, source[i, byte]]
            words[i] = word


@compiled()
def list_answers(kinds: np.ndarray, absent: int, bits: int, entries: np.ndarray) -> None:
    """``expert << bits | kind`` for each cell with a vote, by rows. ``entries`` has one spare."""
    count, width = uint64(0), uint64(kinds.shape[1])
    nobody = uint64(absent) * uint64(0x0101010101010101)
    for i in range(kinds.shape[0]):
        row = kinds[i]
        for start in range(uint64(0), width, uint64(8)):
            if start + uint64(8) > width or word_at(row, start) != nobody:
                for j in range(start, min(start + uint64(8), width)):
                    entries[count] = j << uint64(bits) | row[j]
                    count += uint64(row[j] != absent)


@compiled()
def sift(
    starts: np.ndarray, entries: np.ndarray, bits: int, kept: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The starts and entries of the votes by ``kept`` experts that differ from any ``labels``."""
    new_starts, new_entries, count = np.empty_like(starts), np.empty_like(entries), uint64(0)
    mask = uint64((1 << bits) - 1)
    for case in range(uint64(starts.size - 1)):
        new_starts[case], label = count, uint64(labels[case]) if labels.size else ~uint64(0)
        for e in range(starts[case], starts[case + uint64(1)]):
            new_entries[count] = entry = entries[e]
            count += uint64(kept[entry >> uint64(bits)] & (entry & mask != label))
    new_starts[-1] = count
    return new_starts, new_entries[:count]


@compiled()
def order_by_length(starts: np.ndarray) -> np.ndarray:
    """Each window's cases, from the fewest votes to the most: a counting sort."""
    n, longest = starts.size - 1, uint64(63)
    order, places = np.empty(n, np.uint8), np.empty(65, np.uint64)
    for first in range(0, n, WINDOW):
        own, count, target = starts[first:], uint64(min(WINDOW, n - first)), order[first:]
        for length in range(places.size):
            places[length] = 0
        for i in range(count):
            places[min(own[i + uint64(1)] - own[i], longest) + uint64(1)] += uint64(1)
        for length in range(1, places.size):
            places[length] += places[length - 1]
        for i in range(count):
            length = min(own[i + uint64(1)] - own[i], longest)
            target[places[length]] = i
            places[length] += uint64(1)
    return order
