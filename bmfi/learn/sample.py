"""Ordering and sampling training rows by what they hold, so that a file's order has no say."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bmfi.core.content import class_first, evenly_spaced, row_hashes
from bmfi.core.dataset import Dataset
from bmfi.core.packed import Cells, PackedColumn, sparse_values
from bmfi.core.table import Column, row_blocks
from bmfi.core.threads import in_parallel

_SIEVE_SIZE = 1 << 21


@dataclass(frozen=True, eq=False)
class _Unitless:
    """A column in a form that no change of unit and no renaming alters.

    A number counts as its share of the column's greatest, and a label as its number of rows.
    `order` places the column among the others, again by content.
    `ready` is the whole of it in that form, if it is sparse and so takes little room.
    """

    column: Column
    scale: np.ndarray
    order: tuple[str, int, str]
    ready: Column | None = None

    @classmethod
    def of(cls, column: Column, weights: np.ndarray | None) -> Self:
        if column.kind == "nominal":
            counts = column.label_counts()
            if weights is not None:
                with_missing = np.bincount(column.values + np.intp(1), weights, len(counts) + 1)
                counts = _whole(with_missing[1:])
            counts = np.append(counts, 0)
            return cls(column, counts, (column.kind, int(counts.max()), column.name))
        values = column.values
        greatest = max(np.fmax.reduce(values), -np.fmin.reduce(values))
        scale = greatest if 0 < greatest < np.inf else 1.0
        is_large = values > scale / np.pi
        large = np.count_nonzero(is_large) if weights is None else _whole(weights @ is_large)
        return cls(column, np.array(scale), (column.kind, int(large), column.name))

    @classmethod
    def of_sparse(cls, columns: Sequence[Column], weights: np.ndarray | None) -> Iterator[Self]:
        """The same for sparse numbers among zeros, many columns at once."""
        remaining = iter(columns)
        for cells in Cells.batches([*filter(None, map(sparse_values, columns))]):
            values, owners, greatest = cells.values, cells.owners, np.zeros(len(cells.columns))
            np.fmax.at(greatest, owners, np.abs(values))
            scales = np.where((greatest > 0) & (greatest < np.inf), greatest, 1.0)
            is_large = values > scales[owners] / np.pi
            weighed = is_large if weights is None else is_large * weights[cells.rows]
            large = _whole(np.bincount(owners, weighed, len(scales))).tolist()
            shares = cells.holding(_shares(values, scales[owners]), 0)
            for stored, scale, size, column in zip(shares, scales, large, remaining, strict=False):
                ready = PackedColumn.of("", "nominal", stored)
                yield cls(column, scale, (column.kind, size, column.name), ready)

    def part(self, rows: slice) -> Column:
        if self.ready is not None:
            return self.ready.take(rows)
        values = self.column.take(rows).values  # A packed column then unpacks only these rows.
        if self.column.kind == "nominal":
            return Column("", "nominal", self.scale.take(values))
        return Column("", "nominal", _shares(values, self.scale))


def _is_among_zeros(column: Column) -> bool:
    stored = sparse_values(column)
    return stored is not None and column.kind != "nominal" and stored.default == 0


def _shares(values: np.ndarray, scale: np.ndarray) -> np.ndarray:
    # Seven digits are left of each share, so rounding in a change of unit goes unseen.
    with np.errstate(over="ignore"):
        return (values / scale + 0).astype(np.float32).view(np.int32)


def _whole(weights: np.ndarray) -> np.ndarray:
    """Rounded at a fraction that sums of weights never fall on, so their order has no say."""
    return np.floor(weights + 1 / np.e).astype(np.int64)


class _Content:
    """Hashes of the rows that depend on their features alone. A count is so many copies."""

    def __init__(self, data: Dataset) -> None:
        self.weights = None if (data.weights == 1).all() else data.weights
        sparse = [column for column in data.features if _is_among_zeros(column)]
        columns = [*_Unitless.of_sparse(sparse, self.weights)]
        columns += (_Unitless.of(c, self.weights) for c in data.features if not _is_among_zeros(c))
        self._columns = sorted(columns, key=lambda one: one.order)
        self._rows = len(data)

    def unitless_hashes(self) -> np.ndarray:
        """For each row, a hash that is the same in any units and under any names."""
        hashes = np.empty(self._rows, np.uint64)

        def fill(part: slice) -> None:
            columns = (one.part(part) for one in self._columns)
            hashes[part] = row_hashes(columns, part.stop - part.start)

        list(in_parallel(fill, row_blocks(self._rows)))
        return hashes

    def in_order(self, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """The `rows` in the order of their `keys`.

        Rows can differ and yet have one key, as with two equally common labels. Their exact values
        then decide, and last their weights.
        """
        order = np.argsort(keys)
        if np.diff(keys[order]).all():
            return rows[order]
        columns = (one.column.take(rows) for one in self._columns)
        exact = row_hashes((c.sorted_labels() if c.labels else c for c in columns), len(rows))
        weights = () if self.weights is None else (self.weights[rows],)
        return rows[np.lexsort((*weights, exact, keys))]


def content_order(data: Dataset) -> np.ndarray:
    """The positions of the rows, in an order that looks random and that their content decides."""
    content = _Content(data)
    classes = data.target.sorted_labels().values.astype(np.uint64)
    return content.in_order(np.arange(len(data)), content.unitless_hashes() + classes)


def in_effective_rows(data: Dataset) -> Dataset:
    """With weights that say how many observed rows each row is worth as evidence."""
    if data.weights_are == "counts":
        return data
    weights = data.weights / data.weights.sum() * data.effective_rows
    return replace(data, weights=weights, weights_are="counts")


def balanced_sample(data: Dataset, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """About `size` rows: all those of the rare classes, and equally many of each common one.

    A row is drawn in proportion to its weight, so a heavy one comes many times. Also returns each
    drawn row's weight in the sample, and how many times that it stands for. The rows of each class
    come in the order of their hashes, so any evenly spaced part of the sample is a sample too.
    """
    counts, totals = data.target.label_counts(), data.class_weights
    sizes = np.maximum(counts, np.ceil(totals.round(6)).astype(int))
    rising = np.sort(sizes)
    even_shares = (size - (rising.cumsum() - rising)) // np.arange(len(rising), 0, -1)
    most = int(sizes.max() if len(data) <= size else max(1, even_shares.max()))
    content = _Content(data)
    keys = class_first(content.unitless_hashes(), data.y, len(data.classes).bit_length())
    order = None if content.weights is None else content.in_order(np.arange(len(data)), keys)
    starts = counts.cumsum() - counts
    classes = sorted(np.flatnonzero(counts), key=lambda k: (totals[k].round(6), data.classes[k]))
    ranks = []
    for k in classes:
        within = evenly_spaced(counts[k], most)
        if order is not None and sizes[k] > most:
            below = data.weights[order[starts[k] : starts[k] + counts[k]]].cumsum()
            within = below.searchsorted((np.arange(most) + 0.5) * below[-1] / most, "right")
        ranks.append(starts[k] + within)
    drawn, all_ranks = np.array(list(map(len, ranks))), np.concatenate(ranks)
    rows = _rows_at_ranks(content, keys, all_ranks) if order is None else order[all_ranks]
    is_whole = np.repeat(sizes[classes] <= most, drawn)
    each = np.repeat(totals[classes] / drawn, drawn)
    weights = np.where(is_whole, data.weights[rows], np.minimum(each, 1))
    return rows, weights, np.where(is_whole, 1, np.maximum(each, 1))


def _rows_at_ranks(content: _Content, keys: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """The rows that would stand at `ranks`, were all sorted by their `keys`.

    Sorting the keys alone is several times as quick as sorting the rows by them. A sieve then
    finds the few rows that may have one of the wanted keys.
    """
    ordered = np.sort(keys)
    wanted = ordered[ranks]
    rank_among_equals = ranks - ordered.searchsorted(wanted)
    sieve = np.zeros(_SIEVE_SIZE, bool)
    sieve[wanted % _SIEVE_SIZE] = True
    passes = [sieve[keys[part] % _SIEVE_SIZE] for part in row_blocks(len(keys))]
    rows = np.flatnonzero(np.concatenate(passes))
    rows = content.in_order(rows, keys[rows])
    return rows[keys[rows].searchsorted(wanted) + rank_among_equals]
