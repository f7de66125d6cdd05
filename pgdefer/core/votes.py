"""Who voted what on which case."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..kernels.packing import INVALID, classify, survey
from ..kernels.threads import share_out
from . import checks
from .checks import Floats
from .layouts import ABSENT, SOFT, Dense, Sparse, Triples, row_ranges

# Below this share of cells with a vote, listing the votes is faster than packing the cells.
_DENSE_FROM = 0.15
_MOST_KINDS = 250
_BYTES_AT_ONCE = 10**9


@dataclass(frozen=True, eq=False, repr=False)
class Votes:
    """An immutable table of votes: a row per case, a column per expert, gaps allowed.

    A vote is a class code below ``n_classes``; with two classes it may be any number in [0, 1].
    Build a table with `from_matrix`, `from_triples` or `from_blocks`. For two classes, each picks
    the dense or the sparse layout from the share of cells that hold a vote, unless ``layout`` names
    one. More classes have only the sparse layout.

    Attributes
    ----------
    shape : (cases, experts)
    n_classes : C
    n_votes : the number of votes cast
    most_per_case : the most votes that any case has
    """

    store: Dense | Sparse
    shape: tuple[int, int]
    _per_case: np.ndarray
    n_classes: int = 2
    n_votes: int = field(init=False)
    most_per_case: int = field(init=False)

    def __post_init__(self) -> None:
        most = int(self._per_case.max())
        object.__setattr__(self, "most_per_case", most)
        object.__setattr__(self, "n_votes", int(self._per_case.sum()))
        object.__setattr__(self, "_per_case", self._per_case.astype(np.min_scalar_type(most)))

    @classmethod
    def from_matrix(cls, matrix: Any, *, n_classes: int = 2, layout: str | None = None) -> "Votes":
        """From an array or DataFrame of shape (cases, experts), with NaN for no vote."""
        if checks.is_scipy_sparse(matrix):
            raise ValueError(
                'a scipy sparse matrix cannot tell "no" from "no vote": use Votes.from_triples, '
                "or pandas sparse columns with fill_value=NaN"
            )
        if checks.is_pandas(matrix, "DataFrame") and any(map(_is_sparse_type, matrix.dtypes)):
            triples = _frame_triples(matrix)
            return cls.from_triples(*triples, matrix.shape, n_classes=n_classes, layout=layout)
        matrix = checks.as_numbers(matrix, "votes")
        n_cases, n_experts = _checked_shape(matrix.shape)
        n_classes = _checked_classes(n_classes, n_experts)
        checks.check_limit(matrix.size, checks.MAX_CELLS, "cells in a matrix of votes")
        kinds, absent = _kinds(matrix, n_classes), min(n_classes, _MOST_KINDS)
        worst, per_case = _survey(kinds, absent)
        if (worst == absent + INVALID).any():
            case, expert = np.argwhere(kinds == absent + INVALID)[0]
            allowed = (
                "in [0, 1] (or a class code, given n_classes)"
                if n_classes == 2
                else f"a whole number from 0 to {n_classes - 1}"
            )
            raise ValueError(
                f"a vote must be {allowed} or NaN, but case {case} has {matrix[case, expert]} "
                f"from expert {expert}"
            )
        store: Dense | Sparse
        if _wants_dense(layout, int(per_case.sum()), matrix.size, n_classes):
            store = Dense.build([(kinds, matrix[:, worst == SOFT])], n_cases, worst)
        elif n_classes == absent and worst.max(initial=0) <= absent:
            store = Sparse.of_answers(per_case, kinds, n_classes)
        else:
            case, expert = np.divmod(np.flatnonzero(kinds != absent), max(n_experts, 1))
            store = Sparse.build(per_case, expert, matrix[case, expert], n_experts, n_classes)
        return cls(store, (n_cases, n_experts), per_case, n_classes)

    @classmethod
    def from_triples(
        cls,
        case: Any,
        expert: Any,
        vote: Any,
        shape: tuple[int, int],
        *,
        n_classes: int = 2,
        layout: str | None = None,
    ) -> "Votes":
        """From three arrays of equal length. A pair may appear once; a NaN vote is no vote."""
        n_cases, n_experts = shape = _checked_shape(shape)
        n_classes = _checked_classes(n_classes, n_experts)
        case = checks.as_indices(case, "case", n_cases)
        expert = checks.as_indices(expert, "expert", n_experts)
        vote = checks.as_numbers(vote, "vote")
        checks.check_length(expert, "expert", case.size, per="entry of case")
        checks.check_length(vote, "vote", case.size, per="entry of case")
        if (absent := vote != vote).any():
            case, expert, vote = case[~absent], expert[~absent], vote[~absent]
        check_votes(vote, "vote", n_classes)
        cell = case * n_experts + expert
        if (cell[1:] <= cell[:-1]).any():
            order = np.argsort(cell)
            cell, expert, vote = cell[order], expert[order], vote[order]
            if (repeats := cell[1:][cell[1:] == cell[:-1]]).size:
                raise ValueError(
                    f"expert {repeats[0] % n_experts} votes more than once on case "
                    f"{repeats[0] // n_experts}"
                )
        per_case = np.bincount(case, minlength=n_cases)
        dense = _wants_dense(layout, vote.size, n_cases * n_experts, n_classes)
        if dense and n_cases * n_experts <= _BYTES_AT_ONCE and (vote == (vote > 0)).all():
            kinds = np.full(shape, ABSENT, np.uint8)
            kinds.ravel()[cell] = vote > 0
            packed = Dense.build([(kinds, np.empty((n_cases, 0)))], n_cases, _survey(kinds)[0])
            return cls(packed, shape, per_case)
        store = Sparse.build(per_case, expert, vote, n_experts, n_classes)
        votes = cls(store, shape, per_case, n_classes)
        return _stack_densely([votes]) if dense else votes

    @classmethod
    def _from_sorted(
        cls,
        per_case: np.ndarray,
        expert: np.ndarray,
        vote: np.ndarray,
        n_experts: int,
        n_classes: int,
    ) -> "Votes":
        """From votes that are known to be valid, by case and then by rising expert."""
        shape = _checked_shape((per_case.size, n_experts))
        if _wants_dense(
            None, vote.size, shape[0] * n_experts, _checked_classes(n_classes, n_experts)
        ):
            return cls.from_triples(np.arange(shape[0]).repeat(per_case), expert, vote, shape)
        return cls(
            Sparse.build(per_case, expert, vote, n_experts, n_classes), shape, per_case, n_classes
        )

    @classmethod
    def _of_one_case(cls, cast: dict[int, float], n_experts: int, n_classes: int) -> "Votes":
        """From valid votes by rising expert. The checks would take longer than the scoring."""
        expert, vote = np.array(list(cast), np.intp), np.array(list(cast.values()), float)
        votes, per_case = object.__new__(cls), np.array([count := len(cast)])
        store = Sparse.build(per_case, expert, vote, n_experts, n_classes)
        vars(votes).update(store=store, shape=(1, n_experts), n_classes=n_classes)
        vars(votes).update(_per_case=per_case, n_votes=count, most_per_case=count)
        return votes

    @classmethod
    def from_blocks(
        cls, blocks: Iterable[Any], *, n_classes: int | None = None, layout: str | None = None
    ) -> "Votes":
        """From matrices of consecutive rows. Each is compressed before the next is drawn.

        ``n_classes`` is by default 2, or that of the blocks if they are `Votes`.
        """
        parts: list[Votes] = []
        for block in blocks:
            if np.shape(block)[:1] == (0,):
                continue
            try:
                parts.append(as_votes(block, n_classes))
                n_classes = parts[0].n_classes
            except ValueError as error:
                raise ValueError(f"in block {len(parts)}: {error}") from None
            if parts[-1].shape[1] != parts[0].shape[1]:
                raise ValueError(
                    f"block {len(parts) - 1} has {parts[-1].shape[1]} experts, but the first "
                    f"has {parts[0].shape[1]}"
                )
        heights = [part.shape[0] for part in parts]
        shape = _checked_shape((sum(heights), parts[0].shape[1] if parts else 0))
        n_votes, n_classes = sum(part.n_votes for part in parts), parts[0].n_classes
        if _wants_dense(layout, n_votes, shape[0] * shape[1], n_classes):
            return _stack_densely(parts)
        per_case = np.concatenate([part._per_case for part in parts])
        expert, vote = map(np.concatenate, zip(*(p.triples()[1:] for p in parts), strict=True))
        store = Sparse.build(per_case, expert, vote, shape[1], n_classes)
        return cls(store, shape, per_case, n_classes)

    @property
    def layout(self) -> str:
        """``"dense"`` or ``"sparse"``."""
        return "dense" if isinstance(self.store, Dense) else "sparse"

    @property
    def nbytes(self) -> int:
        """The memory that the table takes."""
        arrays = [self._per_case, *vars(self.store).values()]
        return sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))

    @property
    def per_case(self) -> np.ndarray:
        """The number of votes in each case."""
        return self._per_case.astype(np.intp)

    def per_expert(self, case_weights: Floats) -> Floats:
        """The total weight of the cases on which each expert votes."""
        return self.store.per_expert(checks.as_vector(case_weights, "case_weights", len(self)))

    def triples(self) -> Triples:
        """Arrays (case, expert, vote) of the votes cast, by case and then by expert."""
        return self.store.triples()

    def to_matrix(self) -> Floats:
        """The table as floats, with NaN for no vote."""
        return self.store.matrix(slice(None))

    def sums(self, weights: Any = 1.0, evidence: Any = None) -> Floats:
        """(n, C): each case's sum of ``weights[expert] * evidence[expert, answer]`` over its votes.

        By default that is the tally of each class. Here and in `counts`, a soft vote v is
        |2v - 1| of the answer that it leans to.
        """
        n_experts, n_classes, limit = self.shape[1], self.n_classes, checks.MAX_MAGNITUDE
        weights = np.full(n_experts, weights) if np.ndim(weights) == 0 else weights
        weights = checks.as_vector(weights, "weights", n_experts, -limit, limit, per="expert")
        if evidence is not None:
            shape, axes = (n_experts, n_classes, n_classes), "experts, answers, classes"
            table = checks.as_table(evidence, "evidence", shape, axes, -limit, limit)
        elif isinstance(self.store, Sparse):  # a vote then costs one addition, not C
            expert, answer, strength = self.store.answers()
            return self.store.indicator(answer, weights[expert] * strength, n_classes).toarray()
        else:
            table = np.eye(2)
        return self.store.times(weights[:, None, None] * table)

    def counts(self, classes: Any) -> Floats:
        """(experts, answers, classes): how often each expert gave each answer to each class.

        ``classes`` is (n,) labels, or (n, any) how much each case counts toward each column: its
        probabilities, perhaps times a weight.
        """
        rows, limit = checks.as_numbers(classes, "classes"), checks.MAX_MAGNITUDE
        width = rows.shape[1] if rows.ndim == 2 else self.n_classes
        checks.check_limit(self.shape[1] * self.n_classes * width, checks.MAX_EVIDENCE, "counts")
        if rows.ndim != 2:
            checks.check_length(rows, "classes", len(self))
            checks.check_codes(rows, "classes", width)
            rows = rows[:, None] == np.arange(width)
        rows = checks.as_table(rows, "classes", (len(self), width), "cases, classes", -limit, limit)
        return self.store.transposed_times(rows.astype(float, copy=False))

    def take(self, cases: Any) -> "Votes":
        """The table of the cases with these indices, in their order."""
        cases = checks.as_indices(cases, "cases", self.shape[0])
        shape = _checked_shape((cases.size, self.shape[1]))
        return Votes(self.store.take(cases), shape, self._per_case[cases], self.n_classes)

    def flip(self, experts: Any) -> "Votes":
        """The table with 1 - v for each vote v of the experts with these indices."""
        if self.n_classes > 2:
            raise ValueError("only votes of two classes can be flipped: use an evidence table")
        flipped = np.zeros(self.shape[1], bool)
        flipped[checks.as_indices(experts, "experts", self.shape[1])] = True
        return (
            Votes(self.store.flip(flipped), self.shape, self._per_case) if flipped.any() else self
        )

    def __getitem__(self, cases: Any) -> "Votes":
        """Rows by slice, mask or indices, so that scikit-learn's splitters can cut the table."""
        return self.take(np.arange(len(self))[cases])

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        cases, experts = self.shape
        kind = self.layout if self.n_classes == 2 else f"{self.n_classes} classes"
        return f"Votes({cases} cases, {experts} experts, {self.n_votes} votes, {kind})"


def as_votes(votes: Any, n_classes: int | None = None) -> Votes:
    """A table as it is, or from a matrix. With no ``n_classes``, a matrix has two classes."""
    if not isinstance(votes, Votes):
        return Votes.from_matrix(votes, n_classes=2 if n_classes is None else n_classes)
    if n_classes not in (None, votes.n_classes):
        raise ValueError(f"the votes have {votes.n_classes} classes, not {n_classes}")
    return votes


def check_votes(cast: np.ndarray, name: str, n_classes: int) -> None:
    if n_classes == 2:
        checks.check_range(cast, name, 0, 1)
    else:
        checks.check_codes(cast, name, n_classes)


def _checked_classes(n_classes: Any, n_experts: int) -> int:
    count = checks.as_n_classes(n_classes)
    # An expert and an answer share 32 bits.
    checks.check_limit(n_experts, 2**32 >> (count - 1).bit_length(), f"experts of {count} classes")
    return count


def _checked_shape(shape: Any) -> tuple[int, int]:
    if np.shape(shape) != (2,):
        raise ValueError(f"votes must have the shape (cases, experts), not {shape}")
    n_cases = checks.as_count(shape[0], "the number of cases", least=1)
    n_experts = checks.as_count(shape[1], "the number of experts")
    checks.check_limit(n_cases, checks.MAX_CASES, "cases")
    checks.check_limit(n_experts, checks.MAX_EXPERTS, "experts")
    return n_cases, n_experts


def _wants_dense(layout: str | None, n_votes: int, n_cells: int, n_classes: int) -> bool:
    checks.check_choice(layout, "layout", (None, "dense", "sparse"))
    if n_classes > 2:
        return False
    return n_votes >= _DENSE_FROM * n_cells if layout is None else layout == "dense"


def _kinds(matrix: np.ndarray, n_classes: int = 2) -> np.ndarray:
    if matrix.shape[1] > 1 and abs(matrix.strides[0]) < abs(matrix.strides[1]):  # as in pandas
        return np.ascontiguousarray(_kinds(matrix.T, n_classes).T)
    kinds = np.empty(matrix.shape, np.uint8)

    def fill(rows: slice) -> None:
        classify(*_as_flat(matrix[rows]), n_classes, min(n_classes, _MOST_KINDS), kinds[rows])

    if matrix.size:
        share_out(fill, *matrix.shape)
    return kinds


def _as_flat(matrix: np.ndarray) -> tuple[Floats, int]:
    """Floats, and the distance between rows in them. Some columns of a wider table need no copy."""
    (height, width), (down, across) = matrix.shape, matrix.strides
    if not (matrix.dtype == float and matrix.flags.aligned and across == 8 and down >= 8 * width):
        matrix, down = np.require(matrix, float, ["C", "A"]), 8 * width
    # Always read-only, so that the loop is compiled once.
    return as_strided(matrix, [(height - 1) * down // 8 + width], [8], writeable=False), down // 8


def _survey(kinds: np.ndarray, absent: int = 2) -> tuple[np.ndarray, np.ndarray]:
    worst, per_case = np.zeros(kinds.shape[1], np.uint8), np.empty(len(kinds), np.int32)
    survey(kinds, absent, worst, per_case)
    return worst, per_case


def _stack_densely(parts: list[Votes]) -> Votes:
    per_case = np.concatenate([part._per_case for part in parts])
    shape = (per_case.size, parts[0].shape[1])
    checks.check_limit(shape[0] * shape[1], checks.MAX_CELLS, "cells in a dense table of votes")

    def matrices() -> Iterator[Floats]:
        return (part.store.matrix(rows) for part in parts for rows in row_ranges(*part.shape))

    worst = np.zeros(shape[1], np.uint8)
    for matrix in matrices():
        np.maximum(worst, _survey(_kinds(matrix))[0], out=worst)
    blocks = ((_kinds(matrix), matrix[:, worst == SOFT]) for matrix in matrices())
    return Votes(Dense.build(blocks, shape[0], worst), shape, per_case)


def _is_sparse_type(dtype: Any) -> bool:
    return checks.is_pandas(dtype, "SparseDtype")


def _frame_triples(frame: Any) -> Triples:
    cases, votes = [], []
    for name, column in frame.items():
        values = column.array
        if not _is_sparse_type(values.dtype):
            cases.append(np.arange(len(frame)))
        elif checks.is_missing(np.asarray(values.fill_value)):
            cases.append(values.sp_index.indices)
            values = values.sp_values
        else:
            raise ValueError(
                f"sparse column {name!r} is filled with {values.fill_value}, so it cannot tell "
                '"no" from "no vote": use fill_value=NaN'
            )
        votes.append(checks.as_numbers(values, f"column {name!r}"))
    expert = np.repeat(np.arange(len(cases)), [len(rows) for rows in cases])
    return np.concatenate(cases), expert, np.concatenate(votes)
