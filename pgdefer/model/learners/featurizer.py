"""The built-in classifier's features, as plain data that a model file can hold."""

import unicodedata
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from ...core.checks import Floats, Indices, fold
from ...core.layouts import row_ranges

# Saved models depend on everything in `tidy` and `hashed_grams`, so they must never change.
HASH_BITS = 20
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LONGEST_GRAM = 5
# Rows of text have length 1. On this scale one ridge suits the other columns too.
TABULAR_SCALE = 0.3
# A number is cut off this many times its column's usual range beyond that range.
_FENCE = 3.0


def is_prose(column: pd.Series) -> bool:
    """Text to read, as against the names of categories."""
    return pd.api.types.infer_dtype(column) == "string" and column.str.contains(" ").mean() > 0.5


def tidy(texts: list[str]) -> list[str]:
    """Without differences of letter case, spacing and Unicode composition."""
    return [f" {' '.join(unicodedata.normalize('NFC', text).lower().split())} " for text in texts]


def hashed_grams(texts: list[str]) -> Any:
    """Counts of each tidy text's character 2- to 5-grams, in 2^20 buckets. Nothing is learnt."""
    mean_length = sum(map(len, texts)) // len(texts)
    return sparse.vstack(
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
    return sparse.csr_array(arrays, (len(texts), 2**HASH_BITS))


class Numeric(NamedTuple):
    """A column's values are cut to [low, high] and standardised. A blank is the mean."""

    mean: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> "Numeric":
        if not values.size:
            return cls(0.0, 1.0, 0.0, 0.0)
        # Distinct values, so that a column that is mostly zero keeps the rest.
        distinct = np.unique(values)
        trim = max(distinct.size // 10, int(distinct.size > 3))
        low, high = distinct[trim], distinct[-1 - trim]
        if distinct.size == 3:
            step = np.diff(distinct).min()
            low, high = distinct[1] - step, distinct[1] + step
        low, high = low - _FENCE * (high - low), high + _FENCE * (high - low)
        values = values[(low <= values) & (values <= high)]
        return cls(float(values.mean()), float(values.std()) or 1.0, float(low), float(high))


@dataclass(frozen=True, eq=False)
class Featurizer:
    """TF-IDF of the grams seen twice or more, standardised numbers, and one-hot categories."""

    buckets: Indices
    idf: Floats
    numeric: dict[str, Numeric]
    categories: dict[str, list[str]]

    @classmethod
    def fit(cls, grams: Any, table: pd.DataFrame | None) -> "Featurizer":
        buckets, idf = np.empty(0, np.intp), np.empty(0)
        if grams is not None:
            frequency = np.bincount(grams.indices, minlength=grams.shape[1])
            buckets = np.flatnonzero(frequency >= 2)
            idf = 1 + np.log((1 + grams.shape[0]) / (1 + frequency[buckets]))
        numeric, categories = {}, {}
        for name, column in () if table is None else table.items():
            known = column.dropna()
            if not pd.api.types.is_numeric_dtype(column):
                categories[name] = sorted(known.astype(str).unique())
            else:
                numeric[name] = Numeric.of(known.to_numpy(float))
        return cls(buckets, idf, numeric, categories)

    @property
    def n_features(self) -> int:
        return max(
            self.buckets.size + len(self.numeric) + sum(map(len, self.categories.values())), 1
        )

    def transform(self, n_cases: int, grams: Any, table: pd.DataFrame | None) -> Any:
        blocks = []
        if table is not None:
            # The reader finds columns by our names, but gives them as the file spells them.
            ours = {fold(name): name for name in (*self.numeric, *self.categories)}
            table = table.rename(columns=lambda name: ours.get(fold(name), name))
        if self.buckets.size:
            tfidf = grams[:, self.buckets]
            tfidf.data = (1 + np.log(tfidf.data)) * self.idf[tfidf.indices]
            lengths = np.sqrt(tfidf.power(2).sum(axis=1))
            tfidf.data /= np.repeat(lengths, np.diff(tfidf.indptr))
            blocks.append(tfidf)
        if table is not None and self.numeric:
            mean, spread, low, high = np.transpose(list(self.numeric.values()))
            values = table[list(self.numeric)].to_numpy(float).clip(low, high)
            blocks.append(sparse.csr_array(TABULAR_SCALE * np.nan_to_num((values - mean) / spread)))
        for name, levels in self.categories.items():
            assert table is not None
            level = pd.Index(levels, dtype=object).get_indexer(table[name].astype(object))
            rows = np.flatnonzero(level >= 0)
            ones = np.full(rows.size, TABULAR_SCALE)
            blocks.append(sparse.csr_array((ones, (rows, level[rows])), (n_cases, len(levels))))
        if not sum(block.shape[1] for block in blocks):
            return sparse.csr_array((n_cases, 1))
        features = blocks[0] if len(blocks) == 1 else sparse.hstack(blocks, "csr")
        features.indices, features.indptr = (
            features.indices.astype(np.int32),
            features.indptr.astype(np.int32),
        )
        return features
