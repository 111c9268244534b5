"""The design matrix, arranged for the sums that fitting repeats, and the log loss over it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np

from bmfi.core.content import evenly_spaced
from bmfi.core.table import class_counts, row_blocks
from bmfi.core.threads import in_parallel

_CHUNK_CELLS = 1 << 16  # So many rows x vote columns are worked on at once, to stay in cache.
_MOST_JOINT_BINS = 4096
_ROWS_PER_JOINT_BIN = 32
_MOST_ROWS_READY = 1_200_000  # Past this, a chunk's matrix is made anew from its codes each time.
_PILOT_ROWS = 3000
_SHORT_AXIS = 32
# Importing scipy.sparse takes longer than fitting a small table, whose matrices are just as quick
# when they are dense.
_MOST_DENSE_CELLS = 400_000

Matrix = Any  # A NumPy array or a SciPy sparse array. Both have `@`, `.T` and indexing.
BinsOf = Callable[[slice | np.ndarray], Sequence[np.ndarray]]  # Each term's bin, for some rows.
_Result = TypeVar("_Result")


def from_rows(values: np.ndarray, places: np.ndarray, ends: np.ndarray, width: int) -> Matrix:
    """Row i has `values` at the columns `places`, both taken from `ends[i]` to `ends[i + 1]`."""
    height = len(ends) - 1
    if height * width > _MOST_DENSE_CELLS:
        from scipy import sparse

        return sparse.csr_array((values, places, ends), shape=(height, width))
    matrix = np.zeros((height, width))
    matrix[np.repeat(np.arange(height), np.diff(ends)), places] = values
    return matrix


def indicators(places: np.ndarray, width: int, ones: np.ndarray | None = None) -> Matrix:
    """Each row has ones at its row of `places`. Matrices may share their store of `ones`."""
    ones = np.ones(places.size) if ones is None else ones[: places.size]
    ends = np.arange(0, places.size + 1, places.shape[1], dtype=np.int32)
    return from_rows(ones, np.ascontiguousarray(places, np.int32).ravel(), ends, width)


def along_diagonal(blocks: Sequence[np.ndarray]) -> Matrix:
    """A block-diagonal matrix. A block of one dimension is itself a diagonal."""
    # scipy.sparse.block_diag spends longer on its checks than a small table's whole solve takes.
    places, per_row, start = [], [], 0
    for block in blocks:
        columns = np.arange(start, start + block.shape[-1], dtype=np.int32)
        places.append(columns if block.ndim == 1 else np.tile(columns, len(block)))
        per_row.append(np.full(len(block), block.size // len(block)))
        start += block.shape[-1]
    ends = np.concatenate([[0], *per_row]).cumsum().astype(np.int32)
    values = np.concatenate([block.ravel() for block in blocks])
    return from_rows(values, np.concatenate(places), ends, start)


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


@dataclass(frozen=True, eq=False)
class _Chunk:
    """Some of the rows, as a (rows, joint bins) matrix of ones, and its transpose."""

    rows: slice
    matrix: Matrix
    transposed: Matrix


class Design:
    """Which bin of each term each row is in, the rows' weights, and the totals to fit.

    The bins of all terms are numbered in one run. On large tables neighbouring terms are looked
    up together, in a small table of their joint bins, which saves most of each pass.

    The loss needs no row's class, only `observed`: the weight of each vote column's class in each
    bin. Two classes need one column of votes, the log odds of the second; more need one each.
    """

    observed: np.ndarray
    counts: np.ndarray  # (bins, classes). Only a design that is fitted to classes has them.

    def __init__(
        self, bins_of: BinsOf, sizes: Sequence[int], weights: np.ndarray, columns: int
    ) -> None:
        self.weights, self.columns = weights, columns
        self.starts = np.cumsum([0, *sizes])
        self._bins_of, self._sizes = bins_of, sizes
        is_dense = len(weights) * sum(sizes) <= _MOST_DENSE_CELLS  # Joint bins would only widen it.
        most = 1 if is_dense else min(_MOST_JOINT_BINS, len(weights) // _ROWS_PER_JOINT_BIN)
        self._groups = _groups(sizes, most)
        members = [self._members(group) for group in self._groups]
        places = np.concatenate([member.ravel() for member in members])
        per_row = np.concatenate([np.full(len(member), member.shape[1]) for member in members])
        ends = np.append(0, per_row.cumsum())
        self._joint_to_bins = from_rows(np.ones(len(places)), places, ends, self.starts[-1])
        self._bins_to_joint = self._joint_to_bins.T
        self._offsets = np.cumsum([0, *map(len, members)]).tolist()
        step = max(_CHUNK_CELLS // columns, 4 * self._offsets[-1] // len(members), 1024)
        self._ones = np.ones(min(step, len(weights)) * len(members))  # All chunks share these.
        self._stored = list(in_parallel(self._to_store, row_blocks(len(weights), step)))

    @classmethod
    def for_classes(
        cls,
        bins_of: BinsOf,
        sizes: Sequence[int],
        weights: np.ndarray,
        y: np.ndarray,
        class_count: int,
    ) -> Self:
        design = cls(bins_of, sizes, weights, 1 if class_count == 2 else class_count)

        def by_class(chunk: _Chunk) -> np.ndarray:
            classes = y[chunk.rows]
            rows = np.arange(len(classes))
            return class_counts(rows, len(rows), classes, class_count, weights[chunk.rows])

        design.counts = design._summed(by_class)
        design.observed = design.counts[:, -design.columns :]
        return design

    def _members(self, group: range) -> np.ndarray:
        """For each joint bin of a group, the bin of each of its terms."""
        grid = np.indices([self._sizes[j] for j in group]).reshape(len(group), -1).T
        return grid + self.starts[group.start : group.stop]

    def _to_store(self, rows: slice) -> _Chunk | tuple[slice, np.ndarray]:
        """The rows' chunk; on a very long table only their joint bins, in as few bytes as do."""
        bins = self._bins_of(rows)
        joint = np.empty((len(self._groups), rows.stop - rows.start), np.int32)
        for code, group, offset in zip(joint, self._groups, self._offsets, strict=False):
            code[:] = bins[group[0]]
            for j in group[1:]:
                code *= self._sizes[j]
                code += bins[j]
            code += offset
        if len(self.weights) <= _MOST_ROWS_READY:
            return self._chunk(rows, joint.T)
        return rows, np.ascontiguousarray(joint.T, np.min_scalar_type(self._offsets[-1]))

    def _chunk(self, rows: slice, joint: np.ndarray) -> _Chunk:
        matrix = indicators(joint, self._offsets[-1], self._ones)
        return _Chunk(rows, matrix, matrix.T)

    def _each_chunk(self, work: Callable[[_Chunk], _Result]) -> Iterator[_Result]:
        """The results come in the order of the rows, so their sum is the same on any machine."""
        return in_parallel(
            lambda stored: work(stored if isinstance(stored, _Chunk) else self._chunk(*stored)),
            self._stored,
        )

    def _summed(self, values_of: Callable[[_Chunk], np.ndarray]) -> np.ndarray:
        joint = sum(self._each_chunk(lambda chunk: chunk.transposed @ values_of(chunk)))
        return self._bins_to_joint @ joint

    def by_term(self, values: np.ndarray) -> list[np.ndarray]:
        """Values for all bins, divided among the terms."""
        return np.split(values, self.starts[1:-1])

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The rows' (rows, any) values, summed in each bin."""
        return self._summed(lambda chunk: values[chunk.rows])

    @cached_property
    def pilot(self) -> tuple[Matrix, np.ndarray]:
        """A few of the rows, as a (rows, bins) matrix and weights: enough to see correlations."""
        return self.pilot_from(np.arange(len(self.weights)), self.weights)

    def pilot_from(
        self, sample: np.ndarray, weights: np.ndarray, most: int = _PILOT_ROWS
    ) -> tuple[Matrix, np.ndarray]:
        """A pilot among the rows `sample`, which stand for all rows under these `weights`."""
        some = evenly_spaced(len(sample), most)
        places = np.column_stack(self._bins_of(sample[some])) + self.starts[:-1]
        return indicators(places, self.starts[-1]), weights[some] * (len(sample) / len(some))

    def loss(self, votes: np.ndarray, base: np.ndarray) -> tuple[float, np.ndarray]:
        """The weighted log loss, and its gradient for the (bins, columns) `votes`."""
        joint_votes = self._joint_to_bins @ votes

        def of_chunk(chunk: _Chunk) -> tuple[float, np.ndarray]:
            scores, weights = chunk.matrix @ joint_votes, self.weights[chunk.rows]
            scores += base
            probabilities, log_totals = softmax_parts(scores)
            probabilities *= weights[:, None]
            return float(np.einsum("i,i", log_totals, weights)), chunk.transposed @ probabilities

        loss, expected = 0.0, np.zeros(joint_votes.shape)
        for chunk_loss, chunk_expected in self._each_chunk(of_chunk):
            loss += chunk_loss
            expected += chunk_expected
        loss -= float((self.observed * votes).sum())
        loss -= float(self.observed[: self.starts[1]].sum(axis=0) @ base)
        return loss, self._bins_to_joint @ expected - self.observed

    def curvature(self, votes: np.ndarray, base: np.ndarray) -> np.ndarray:
        """The loss's second derivative for each vote."""
        joint_votes = self._joint_to_bins @ votes

        def of_rows(chunk: _Chunk) -> np.ndarray:
            p = probabilities_of(chunk.matrix @ joint_votes + base)
            return p * (1 - p) * self.weights[chunk.rows, None]

        return self._summed(of_rows)


def probabilities_of(scores: np.ndarray) -> np.ndarray:
    """The probability of each vote column's class."""
    return softmax_parts(scores)[0]


def log_loss(scores: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> float:
    """The `outcomes` may be probabilities, as the full model's are."""
    return float(weights @ (softmax_parts(scores)[1] - (scores * outcomes).sum(axis=1)))


def softmax_parts(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, and each row's log of the sum of exp(score) over all classes."""
    if scores.shape[1] == 1:
        # The first of two classes has the score 0.
        capped = np.minimum(scores, 500)
        odds = np.exp(capped)
        totals = odds + 1
        odds /= totals
        return odds, (np.log(totals) + (scores - capped))[:, 0]
    if scores.shape[1] < _SHORT_AXIS:  # NumPy is slow along a short axis.
        highest = np.ascontiguousarray(scores.T).max(axis=0)
    else:
        highest = scores.max(axis=1)
    odds = scores - highest[:, None]
    np.exp(odds, out=odds)
    totals = odds @ np.ones(scores.shape[1])
    odds /= totals[:, None]
    return odds, np.log(totals) + highest


def _groups(sizes: Sequence[int], most: int) -> list[range]:
    """Runs of terms whose joint bins number at most `most`."""
    groups, start, joint = [], 0, 1
    for j, size in enumerate(sizes):
        if j > start and joint * size > most:
            groups.append(range(start, j))
            start, joint = j, 1
        joint *= size
    return [*groups, range(start, len(sizes))]
