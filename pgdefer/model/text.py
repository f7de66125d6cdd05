"""A case's text, as counts of hashed character grams."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import scipy

from ..core.layouts import row_ranges

# Saved models depend on everything in `tidy` and `hashed_grams`: never change them.
HASH_BITS = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LONGEST_GRAM = 5


def is_prose(column: pd.Series) -> bool:
    """Text to read, as against the names of categories."""
    return pd.api.types.infer_dtype(column) == "string" and column.str.contains(" ").mean() > 0.5


def tidy(texts: list[str]) -> list[str]:
    """Without differences of letter case, spacing and Unicode composition."""
    return [f" {' '.join(unicodedata.normalize('NFC', text).lower().split())} " for text in texts]


def hashed_grams(texts: list[str]) -> Any:
    """Counts of each tidy text's character 2- to 5-grams, in 2^20 buckets. Nothing is learnt."""
    mean_length = sum(map(len, texts)) // len(texts)
    return scipy.sparse.vstack(
        [_count_grams(texts[rows]) for rows in row_ranges(len(texts), 4 * mean_length)], "csr"
    )


def _count_grams(texts: list[str]) -> Any:
    letters = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4").astype(
        np.uint64
    )
    row = np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    hashes, cells = letters * _MULTIPLIER, []
    for reach in range(1, _LONGEST_GRAM):
        hashes = (hashes[:-1] ^ (hashes[:-1] >> np.uint64(32)) ^ letters[reach:]) * _MULTIPLIER
        bucket = (hashes >> np.uint64(64 - HASH_BITS)).astype(np.intp)
        cells.append((row[reach:] << HASH_BITS | bucket)[row[reach:] == row[:-reach]])
    cell, counts = np.unique(np.concatenate(cells), return_counts=True)
    starts = np.searchsorted(cell, np.arange(len(texts) + 1) << HASH_BITS)
    arrays = counts.astype(float), (cell % 2**HASH_BITS).astype(np.int32), starts.astype(np.int32)
    return scipy.sparse.csr_array(arrays, (len(texts), 2**HASH_BITS))
