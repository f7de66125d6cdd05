"""Numbering the distinct strings of a long column.

With a million distinct ids, each look-up in a hash table misses the cache. Hashing every string
first lets the look-ups be fetched ahead, which Arrow's own encoder cannot do.
"""

import numpy as np

from .compiler import compiled
from .machine import prefetch

EXACT_UP_TO = 7  # Strings of at most this many bytes have different keys.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 16


@compiled()
def string_keys(offsets: np.ndarray, data: np.ndarray, keys: np.ndarray) -> int:
    """Fill in a 64-bit key for each string of an Arrow array. Returns the longest length."""
    longest = 0
    for row in range(keys.size):
        start, length = np.uint64(offsets[row]), offsets[row + 1] - offsets[row]
        key = np.uint64(length)
        for place in range(length):
            if place & 7 == 7:
                key = (key ^ key >> np.uint64(29)) * _ODD
            key = (key << np.uint64(8) | key >> np.uint64(56)) ^ np.uint64(
                data[start + np.uint64(place)]
            )
        keys[row] = key * _ODD
        longest = max(longest, length)
    return longest


@compiled()
def number_keys(keys: np.ndarray, bits: int, codes: np.ndarray, firsts: np.ndarray) -> int:
    """Fill in a code for each key, in order of appearance, and the first row of each code.

    Returns the number of codes, or -1 if they would fill over half of 2^bits slots.
    """
    table = np.zeros(2 << bits, np.uint64)  # Pairs of a key and its code + 1.
    shift, mask, count = np.uint64(64 - bits), table.size - 1, 0
    for row in range(keys.size):
        prefetch(table, 2 * np.int64(keys[min(row + _AHEAD, keys.size - 1)] >> shift))
        slot = 2 * np.int64(keys[row] >> shift)
        while table[slot + 1] and table[slot] != keys[row]:
            slot = (slot + 2) & mask
        if not table[slot + 1]:
            if 4 * count > mask:
                return -1
            firsts[count] = row
            count += 1
            table[slot], table[slot + 1] = keys[row], count
        codes[row] = np.int64(table[slot + 1]) - 1
    return count


@compiled()
def same_strings(
    offsets: np.ndarray,
    data: np.ndarray,
    value_offsets: np.ndarray,
    values: np.ndarray,
    codes: np.ndarray,
) -> bool:
    """Whether each string is the value that its code names, as it is unless two keys collided."""
    last, differs = codes.size - 1, 0
    for row in range(codes.size):
        prefetch(value_offsets, codes[min(row + 2 * _AHEAD, last)])
        prefetch(values, value_offsets[codes[min(row + _AHEAD, last)]])
        ours, theirs = np.uint64(offsets[row]), np.uint64(value_offsets[codes[row]])
        length = np.uint64(offsets[row + 1]) - ours
        if length != np.uint64(value_offsets[codes[row] + 1]) - theirs:
            return False
        for place in range(length):
            differs |= data[ours + np.uint64(place)] ^ values[theirs + np.uint64(place)]
    return not differs
