"""The distinct values of an Arrow column, in order of appearance, and each cell's code."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...kernels.numbering import EXACT_UP_TO, number_keys, same_strings, string_keys

COMPILED_FROM = 10**5  # Shorter columns are not worth compiling for.


def distinct(column: Any) -> tuple[pa.Array, np.ndarray]:
    column = column if isinstance(column, pa.ChunkedArray) else pa.chunked_array([column])
    if len(column) >= COMPILED_FROM and column.type == pa.string() and not column.null_count:
        keys, longest = _keys(column)
        codes, firsts = np.empty(keys.size, np.int32), np.empty(keys.size, np.intp)
        bits = 15
        while (count := number_keys(keys, bits, codes, firsts)) < 0:
            # Make room for new values to go on arriving at the rate so far.
            expected = 2 ** (bits - 1) * keys.size // (int(firsts[2 ** (bits - 1) - 1]) + 1)
            bits = min(expected.bit_length() + 1, max(22, bits + 2))
        # Chunk by chunk, since taking from the whole would first copy it.
        starts = np.cumsum([0, *map(len, column.chunks)])
        parts = list(zip(column.chunks, starts, starts[1:], strict=False))
        cuts = pairwise(np.searchsorted(firsts[:count], starts))
        values = pa.concat_arrays(
            [
                chunk.take(firsts[a:b] - start)
                for (chunk, start, _), (a, b) in zip(parts, cuts, strict=True)
            ]
        )
        if longest <= EXACT_UP_TO or all(
            same_strings(*_buffers(chunk), *_buffers(values), codes[a:b]) for chunk, a, b in parts
        ):
            return values, codes
    found = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return found.dictionary, found.indices.to_numpy()


def _keys(column: pa.ChunkedArray) -> tuple[np.ndarray, int]:
    keys, start, longest = np.empty(len(column), np.uint64), 0, 0
    for chunk in column.chunks:
        longest = max(longest, string_keys(*_buffers(chunk), keys[start : start + len(chunk)]))
        start += len(chunk)
    return keys, longest


def _buffers(strings: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """The offsets and the bytes, always read-only so that each kernel is compiled once."""
    offsets, data = (memoryview(part or b"").toreadonly() for part in strings.buffers()[1:])
    return np.frombuffer(offsets, np.int32)[strings.offset :], np.frombuffer(data, np.uint8)
