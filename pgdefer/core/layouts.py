"""The two ways in which votes are stored. `Votes` chooses one and hides it."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from ..kernels import packing
from ..kernels.packed import TILE
from ..kernels.threads import share_out
from .checks import Flags, Floats, Indices, sums_by
from .coding import leanings

Triples = tuple[Indices, Indices, Floats]
ABSENT, SOFT = 2, 3  # the kinds of a two-class cell, after its answers
_VOTE_OF_KIND = np.array([0.0, 1.0, np.nan])
_NO_LABELS = np.empty(0, np.int16)
_CELLS_AT_ONCE = 1 << 22


def row_ranges(n_cases: int, width: int) -> Iterator[slice]:
    """Runs of rows that are small enough to hold as floats."""
    height = max(1, _CELLS_AT_ONCE // max(width, 1))
    return (slice(start, min(start + height, n_cases)) for start in range(0, n_cases, height))


@cache
def digits_of_codes(radix: int, digits: int) -> np.ndarray:
    """The class codes in each possible byte: (radix ** digits, digits)."""
    return (np.arange(radix**digits)[:, None] // radix ** np.arange(digits) % radix).astype(
        np.uint8
    )


@cache
def kinds_by_digit(radix: int, digits: int) -> np.ndarray:
    return digits_of_codes(radix, digits).T.copy()


def _byte_plan(n_experts: int, radix: int, cases_per_table: float) -> tuple[int, int]:
    """The tiles, and the votes to a byte. A table longer than its cases would not pay."""
    most = int(math.log(min(max(cases_per_table / 4, 4), 256) + 0.5, radix))
    n_tiles = -(-n_experts // (most * TILE))
    return n_tiles, -(-n_experts // (n_tiles * TILE)) if n_tiles else 1


@dataclass(frozen=True)
class Dense:
    """Two classes: hard votes several to a byte, and a column of floats per soft expert."""

    codes: np.ndarray  # (tiles, n, TILE)
    radix: int  # 3 if a hard expert ever abstains, or else 2
    digits: int
    hard_experts: Indices
    soft: Floats  # (soft experts, n), NaN for no vote
    soft_experts: Indices

    @classmethod
    def build(
        cls,
        blocks: Iterable[tuple[np.ndarray, np.ndarray]],
        n_cases: int,
        worst: np.ndarray,
    ) -> "Dense":
        """From blocks of (kinds, the soft experts' votes), and each expert's highest kind."""
        hard, soft_experts = np.flatnonzero(worst < SOFT), np.flatnonzero(worst == SOFT)
        radix = 3 if (worst == ABSENT).any() else 2
        n_tiles, digits = _byte_plan(hard.size, radix, n_cases)
        codes = np.empty((n_tiles, n_cases, TILE), np.uint8)
        soft = np.empty((soft_experts.size, n_cases))
        start = 0
        for kinds, soft_votes in blocks:
            hard_kinds = kinds.take(hard, axis=1) if soft_experts.size else kinds
            _pack(hard_kinds, radix, digits, start, codes)
            soft[:, start : start + len(kinds)] = soft_votes.T
            start += len(kinds)
        return cls(codes, radix, digits, hard, soft, soft_experts)

    @property
    def n_experts(self) -> int:
        return self.hard_experts.size + self.soft_experts.size

    def _hard(self, cases: slice, value_of_kind: np.ndarray) -> np.ndarray:
        table = value_of_kind[digits_of_codes(self.radix, self.digits)]
        hard = table.take(self.codes[:, cases].transpose(1, 0, 2), axis=0)
        width = len(self.codes) * TILE * self.digits
        return hard.reshape(len(hard), width)[:, : self.hard_experts.size]

    def matrix(self, cases: slice) -> Floats:
        hard = self._hard(cases, _VOTE_OF_KIND)
        if not self.soft_experts.size:
            return hard
        matrix = np.empty((len(hard), self.n_experts))
        matrix[:, self.hard_experts], matrix[:, self.soft_experts] = hard, self.soft[:, cases].T
        return matrix

    def triples(self) -> Triples:
        parts = []
        for rows in row_ranges(self.codes.shape[1], self.n_experts):
            if self.soft_experts.size:
                cast = (cells := self.matrix(rows)) == cells
            else:
                cast = (cells := self._hard(rows, np.arange(3, dtype=np.uint8))) != ABSENT
            places = np.flatnonzero(cast)
            case = np.repeat(np.arange(len(cast)), np.einsum("ij->i", cast, dtype=np.intp))
            vote = cells.ravel().take(places).astype(float, copy=False)
            places -= case * self.n_experts
            parts.append((case + rows.start if rows.start else case, places, vote))
        if len(parts) == 1:
            return parts[0]
        case, expert, vote = map(np.concatenate, zip(*parts, strict=True))
        return case, expert, vote

    def take(self, cases: Indices) -> "Dense":
        return replace(self, codes=self.codes.take(cases, 1), soft=self.soft.take(cases, 1))

    def only(self, kept: Flags, cases_per_table: float) -> "Dense":
        """For a pass alone: these experts' votes, packed for tables that serve so many cases."""
        places, soft = np.flatnonzero(kept[self.hard_experts]), kept[self.soft_experts]
        n_tiles, digits = _byte_plan(places.size, self.radix, cases_per_table)
        words, kinds = (
            np.zeros((n_tiles, self.codes.shape[1]), np.uint32),
            kinds_by_digit(self.radix, self.digits),
        )
        packing.regroup(self.codes, kinds, self.radix, places, digits, words)
        codes, hard = words.view(np.uint8).reshape(*words.shape, TILE), self.hard_experts[places]
        return Dense(codes, self.radix, digits, hard, self.soft[soft], self.soft_experts[soft])

    def _answers_in_codes(self) -> Floats:
        """(codes, digits * 2): 1 where a byte holds that answer in that digit."""
        kinds = digits_of_codes(self.radix, self.digits)
        return 1.0 * (kinds[..., None] == np.arange(2)).reshape(len(kinds), -1)

    def _bytes(self) -> Iterator[tuple[np.ndarray, Indices]]:
        """Each column of bytes, with its experts."""
        for byte, start in enumerate(range(0, self.hard_experts.size, self.digits)):
            experts = self.hard_experts[start : start + self.digits]
            yield self.codes[byte // TILE, :, byte % TILE], experts

    def _soft_answers(self) -> Iterator[tuple[int, Floats]]:
        """Each soft expert, with how much of each answer they give each case."""
        for expert, votes in zip(self.soft_experts, self.soft, strict=True):
            answer, strength = leanings(np.nan_to_num(votes, nan=0.5))
            yield expert, np.column_stack([1 - answer, answer]) * strength[:, None]

    def times(self, table: Floats) -> Floats:
        """For each case, the sum of ``table[expert, answer]`` over its votes."""
        sums, answers = np.zeros((self.codes.shape[1], table.shape[2])), self._answers_in_codes()
        for codes, experts in self._bytes():
            rows = table[experts].reshape(2 * experts.size, -1)
            sums += (answers[:, : len(rows)] @ rows).take(codes, axis=0)
        for expert, shares in self._soft_answers():
            sums += shares @ table[expert]
        return sums

    def transposed_times(self, rows: Floats) -> Floats:
        """For each expert and answer, the sum of ``rows[case]`` over those votes."""
        sums, answers = np.zeros((self.n_experts, 2, rows.shape[1])), self._answers_in_codes()
        columns = np.ascontiguousarray(rows.T)
        for codes, experts in self._bytes():
            index = codes.astype(np.intp)
            tally = np.array([np.bincount(index, column, len(answers)) for column in columns])
            sums[experts] = (tally @ answers).T.reshape(self.digits, 2, -1)[: experts.size]
        for expert, shares in self._soft_answers():
            sums[expert] = shares.T @ rows
        return sums

    def per_expert(self, weights: Floats) -> Floats:
        totals = np.full(self.n_experts, weights.sum())
        if self.radix > ABSENT:
            totals = self.transposed_times(weights[:, None]).sum(axis=(1, 2))
        totals[self.soft_experts] = ~np.isnan(self.soft) @ weights
        return totals

    def flip(self, flipped: Flags) -> "Dense":
        slots = np.zeros(len(self.codes) * TILE * self.digits, bool)
        slots[: self.hard_experts.size] = flipped[self.hard_experts]
        kinds = digits_of_codes(self.radix, self.digits)
        codes = self.codes.copy()
        for byte, chosen in enumerate(slots.reshape(-1, self.digits)):
            if chosen.any():
                recoded = (kinds ^ (chosen & (kinds < ABSENT))) @ self.radix ** np.arange(
                    self.digits
                )
                column = codes[byte // TILE, :, byte % TILE]
                column[:] = recoded.astype(np.uint8).take(column)
        soft = np.where(flipped[self.soft_experts, None], 1 - self.soft, self.soft)
        return replace(self, codes=codes, soft=soft)


@dataclass(frozen=True)
class Sparse:
    """Each case's votes in turn, by rising expert."""

    starts: np.ndarray  # (n + 1,) uint64
    entries: np.ndarray  # uint32: expert << bits | answer
    fractions: Floats  # empty unless a vote is soft; then every vote, and every answer is 1
    n_experts: int
    n_classes: int

    @cached_property
    def by_length(self) -> np.ndarray:
        return packing.order_by_length(self.starts)

    @classmethod
    def build(
        cls, per_case: np.ndarray, expert: Indices, vote: np.ndarray, n_experts: int, n_classes: int
    ) -> "Sparse":
        starts = _starts(per_case)
        entries, answers = expert.astype(np.uint32), vote.astype(np.uint16)
        entries <<= np.uint32((n_classes - 1).bit_length())
        hard = n_classes > 2 or vote.dtype.kind != "f" or (answers == vote).all()
        entries |= answers if hard else np.uint32(1)
        return cls(
            starts, entries, np.empty(0) if hard else vote.astype(float), n_experts, n_classes
        )

    @classmethod
    def of_answers(cls, per_case: np.ndarray, kinds: np.ndarray, n_classes: int) -> "Sparse":
        """From a matrix of bytes that are answers, or ``n_classes`` for no vote."""
        starts, bits = _starts(per_case), (n_classes - 1).bit_length()
        entries = np.empty(int(starts[-1]) + 1, np.uint32)
        packing.list_answers(kinds, n_classes, bits, entries)
        return cls(starts, entries[:-1], np.empty(0), kinds.shape[1], n_classes)

    def only(self, kept: Flags, cases_per_table: float) -> "Sparse":
        """These experts' votes."""
        starts, entries = packing.sift(self.starts, self.entries, self.bits, kept, _NO_LABELS)
        fractions = (
            self.fractions[kept[self.entries >> 1]] if self.fractions.size else self.fractions
        )
        return replace(self, starts=starts, entries=entries, fractions=fractions)

    def misses(self, labels: np.ndarray) -> "Sparse":
        """The hard votes that differ from their case's label."""
        everyone = np.ones(self.n_experts, bool)
        starts, entries = packing.sift(self.starts, self.entries, self.bits, everyone, labels)
        return replace(self, starts=starts, entries=entries.copy())

    @property
    def bits(self) -> int:
        return (self.n_classes - 1).bit_length()

    def triples(self) -> Triples:
        case = np.repeat(np.arange(self.starts.size - 1), np.diff(self.starts).astype(np.intp))
        vote = self.fractions if self.fractions.size else self.entries & (1 << self.bits) - 1
        return case, (self.entries >> self.bits).astype(np.intp), vote.astype(float)

    def answers(self) -> tuple[np.ndarray, np.ndarray, Floats]:
        """Each vote's expert and answer, and how much of that answer it is."""
        if self.fractions.size:
            return self.entries >> 1, *leanings(self.fractions)
        answer = self.entries & (1 << self.bits) - 1
        return self.entries >> self.bits, answer, np.ones(answer.size)

    def indicator(self, columns: np.ndarray, values: Floats, width: int) -> Any:
        """A scipy matrix with a row per case, from a column and a value for each vote."""
        from scipy.sparse import csr_array

        kind = np.int32 if max(width, columns.size) < 2**31 else np.int64
        arrays = values, columns.astype(kind), self.starts.astype(kind)
        return csr_array(arrays, shape=(self.starts.size - 1, width))

    @cached_property
    def _by_answer(self) -> Any:
        expert, answer, strength = self.answers()
        width = self.n_experts * self.n_classes
        return self.indicator(expert * np.uint32(self.n_classes) + answer, strength, width)

    def times(self, table: Floats) -> Floats:
        """For each case, the sum of ``table[expert, answer]`` over its votes."""
        return self._by_answer @ table.reshape(-1, table.shape[2])

    def transposed_times(self, rows: Floats) -> Floats:
        """For each expert and answer, the sum of ``rows[case]`` over those votes."""
        return (self._by_answer.T @ rows).reshape(self.n_experts, self.n_classes, rows.shape[1])

    def per_expert(self, weights: Floats) -> Floats:
        by_vote = np.repeat(weights, np.diff(self.starts).astype(np.intp))
        return sums_by(self.entries >> self.bits, by_vote, self.n_experts)

    def matrix(self, cases: slice) -> Floats:
        chosen = np.arange(*cases.indices(self.starts.size - 1))
        case, expert, vote = self.take(chosen).triples()
        matrix = np.full((chosen.size, self.n_experts), np.nan)
        matrix[case, expert] = vote
        return matrix

    def take(self, cases: Indices) -> "Sparse":
        starts, picked = runs_of(self.starts, cases)
        fractions = self.fractions[picked] if self.fractions.size else self.fractions
        entries = self.entries[picked]
        return replace(self, starts=starts, entries=entries, fractions=fractions)

    def flip(self, flipped: Flags) -> "Sparse":
        chosen = flipped[self.entries >> 1]
        if self.fractions.size:
            return replace(self, fractions=np.where(chosen, 1 - self.fractions, self.fractions))
        return replace(self, entries=self.entries ^ chosen)


def _pack(kinds: np.ndarray, radix: int, digits: int, first: int, codes: np.ndarray) -> None:
    def pack(rows: slice) -> None:
        packing.pack(kinds[rows], radix, digits, first + rows.start, codes)

    share_out(pack, len(kinds), kinds.shape[1] // 2)


def runs_of(starts: np.ndarray, cases: Indices) -> tuple[np.ndarray, Indices]:
    """Where these cases' runs would begin if laid end to end, and where their items are now."""
    old = starts.view(np.int64)
    counts = old[cases + 1] - old[cases]
    new = _starts(counts)
    return new, np.arange(int(new[-1])) + np.repeat(old[cases] - new[:-1].view(np.int64), counts)


def _starts(per_case: np.ndarray) -> np.ndarray:
    starts = np.zeros(per_case.size + 1, np.uint64)
    np.cumsum(per_case, out=starts[1:], dtype=np.uint64)
    return starts
