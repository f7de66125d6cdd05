"""The built-in classifier's features, as plain data that a model file can hold.

That file is made to be sent, so nothing here keeps a value of the table: what is rare is left out,
a category is kept as a digest, and a number's statistics are rounded.
"""

import hashlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from ...core.checks import Floats, Indices, fold

# Rows of text have length 1. On this scale one ridge suits the other columns too.
TABULAR_SCALE = 0.3
# A number is cut off this many times its column's usual range beyond that range.
_FENCE = 3.0
PRIOR = 10**0.5  # the spread of a normal prior on the coefficients of these features
FEWEST_USES = 5  # the cases that must have a gram, a category or a value in a column


def holds_vectors(column: pd.Series) -> bool:
    known = column.dropna()
    return len(known) > 0 and np.ndim(known.iloc[0]) == 1


def digest(category: str) -> str:
    """Saved models depend on this: never change it."""
    return hashlib.blake2b(category.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


class Numeric(NamedTuple):
    """A column's values are cut to [low, high] and standardised. A blank is the mean."""

    mean: float
    spread: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Floats) -> "Numeric":
        if values.size < FEWEST_USES:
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
        spread = float(f"{values.std():.2g}") or 1.0
        digits = 1 - int(np.floor(np.log10(spread)))
        step = 10.0**-digits
        mean, low, high = (
            round(float(v), digits) for v in (values.mean(), low - step, high + step)
        )
        return cls(mean, spread, low, high)


class Embedding(NamedTuple):
    """A column's vectors are centred, and scaled to a typical length of 1. A blank is the mean."""

    mean: Floats
    length: float

    @classmethod
    def of(cls, vectors: Floats) -> "Embedding":
        if len(vectors) < FEWEST_USES:
            return cls(np.zeros(vectors.shape[1]), 1.0)
        return cls(vectors.mean(axis=0), float(np.sqrt(vectors.var(axis=0).sum())) or 1.0)

    def scaled(self, column: pd.Series) -> Floats:
        known, scaled = column.notna().to_numpy(), np.zeros((len(column), self.mean.size))
        if any(np.shape(vector) != self.mean.shape for vector in column[known]):
            raise ValueError(
                f"column {column.name!r} must hold vectors of {self.mean.size} numbers, as it did "
                "when the model was fitted"
            )
        if known.any():
            scaled[known] = (np.stack(column[known].to_numpy()) - self.mean) / self.length
        return scaled


@dataclass(frozen=True, eq=False)
class Featurizer:
    """TF-IDF of grams, standardised numbers, one-hot categories and vectors, in that order."""

    buckets: Indices
    idf: Floats
    numeric: dict[str, Numeric]
    categories: dict[str, list[str]]  # the `digest` of each
    vectors: dict[str, Embedding]

    @classmethod
    def fit(cls, grams: Any, table: pd.DataFrame | None) -> "Featurizer":
        buckets, idf = np.empty(0, np.intp), np.empty(0)
        if grams is not None:
            frequency = np.bincount(grams.indices, minlength=grams.shape[1])
            buckets = np.flatnonzero(frequency >= FEWEST_USES)
            idf = 1 + np.log((1 + grams.shape[0]) / (1 + frequency[buckets]))
        numeric, categories, vectors = {}, {}, {}
        for name, column in () if table is None else table.items():
            known = column.dropna()
            if pd.api.types.is_numeric_dtype(column):
                numeric[name] = Numeric.of(known.to_numpy(float))
            elif holds_vectors(column):
                vectors[name] = Embedding.of(np.stack(known.to_numpy(), dtype=float))
            else:
                uses = known.astype(str).value_counts()
                categories[name] = sorted(map(digest, uses.index[uses >= FEWEST_USES]))
        return cls(buckets, idf, numeric, categories, vectors)

    @property
    def columns(self) -> list[str]:
        return [*self.numeric, *self.categories, *self.vectors]

    def blocks(self) -> list[tuple[str, slice]]:
        """The kind and the features of the text, of the numbers and categories, and of each vector.

        With no feature at all, one column of zeros stands in.
        """
        n_tabular = len(self.numeric) + sum(map(len, self.categories.values()))
        sizes = [("text", self.buckets.size), ("table", n_tabular)]
        sizes += [("vectors", each.mean.size) for each in self.vectors.values()]
        blocks, stop = [], 0
        for kind, size in sizes:
            if size:
                blocks.append((kind, slice(stop, stop := stop + size)))
        return blocks or [("table", slice(0, 1))]

    @property
    def n_features(self) -> int:
        return self.blocks()[-1][1].stop

    def transform(self, n_cases: int, grams: Any, table: pd.DataFrame | None) -> Any:
        blocks = []
        if table is not None:
            # The reader finds columns by our names, but gives them as the file spells them.
            ours = {fold(name): name for name in self.columns}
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
            blocks.append(
                scipy.sparse.csr_array(TABULAR_SCALE * np.nan_to_num((values - mean) / spread))
            )
        for name, levels in self.categories.items():
            assert table is not None
            codes, names = pd.factorize(table[name])
            digests = [digest(str(each)) for each in names]
            level = np.append(pd.Index(levels, dtype=object).get_indexer(digests), -1)[codes]
            rows = np.flatnonzero(level >= 0)
            ones = np.full(rows.size, TABULAR_SCALE)
            blocks.append(
                scipy.sparse.csr_array((ones, (rows, level[rows])), (n_cases, len(levels)))
            )
        for name, embedding in self.vectors.items():
            assert table is not None
            blocks.append(scipy.sparse.csr_array(embedding.scaled(table[name])))
        if not sum(block.shape[1] for block in blocks):
            return scipy.sparse.csr_array((n_cases, 1))
        features = blocks[0] if len(blocks) == 1 else scipy.sparse.hstack(blocks, "csr")
        features.indices, features.indptr = (
            features.indices.astype(np.int32),
            features.indptr.astype(np.int32),
        )
        return features
