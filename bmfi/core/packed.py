"""Columns whose values are stored more compactly than as one array in memory."""

import mmap
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import IO, Any, Self

import numpy as np

from bmfi.core.table import Column, Kind, looked_up

MOST_ROWS_COPIED = 1_000_000  # A larger selection from values on disk stays on disk.
_CELLS_AT_ONCE = 1 << 18


class PackedColumn(Column):
    """A column whose values are `stored` in one of the forms below, and unpacked at each use.

    Code that works on one column at a time therefore holds only that one in full.
    """

    stored: Any

    @classmethod
    def of(cls, name: str, kind: Kind, stored: Any, labels: tuple[str, ...] = ()) -> Self:
        return cls(name, kind, stored, labels)

    @property
    def values(self) -> np.ndarray:
        return self.stored if isinstance(self.stored, np.ndarray) else self.stored.unpacked()

    @values.setter
    def values(self, stored: Any) -> None:
        """Only for the dataclass's `__init__`. `dataclasses.replace` may pass it a plain array."""
        object.__setattr__(self, "stored", stored)

    @property
    def held(self) -> np.ndarray:
        return self.stored.held() if isinstance(self.stored, Sparse) else self.values

    def label_counts(self) -> np.ndarray:
        if not isinstance(stored := self.stored, Sparse):
            return super().label_counts()
        counts = np.bincount(stored.present[stored.present >= 0], minlength=len(self.labels))
        if stored.default >= 0:
            counts[stored.default] += stored.length - len(stored.rows)
        return counts

    def take(self, rows: np.ndarray | slice) -> Self:
        if isinstance(self.stored, np.ndarray):
            return super().take(rows)
        return self.with_values(self.stored.take(rows))

    @classmethod
    def take_each(cls, columns: Sequence[Self], rows: np.ndarray | slice) -> list[Self]:
        sparse = [column.stored for column in columns if isinstance(column.stored, Sparse)]
        taken = chain.from_iterable(cells.take(rows) for cells in Cells.batches(sparse))
        return [
            column.with_values(next(taken))
            if isinstance(column.stored, Sparse)
            else column.take(rows)
            for column in columns
        ]

    def looked_up(self, lookup: np.ndarray) -> Any:
        if isinstance(self.stored, Sparse):
            return self.stored.looked_up(lookup)
        return super().looked_up(lookup)


@dataclass(frozen=True, eq=False)
class Sparse:
    """`length` values, which are all `default` but for those `present` in `rows`, in any order."""

    length: int
    rows: np.ndarray
    present: np.ndarray
    default: Any

    def unpacked(self) -> np.ndarray:
        # Unlike `np.full` and indexing, these do not hand the interpreter to another thread.
        default = np.array(self.default, self.present.dtype)
        values = np.frombuffer(bytearray(default.tobytes()) * self.length, default.dtype)
        values.put(self.rows, self.present)
        return values

    def held(self) -> np.ndarray:
        if len(self.rows) == self.length:
            return self.present
        values = np.empty(len(self.present) + 1, self.present.dtype)
        values[:-1], values[-1] = self.present, self.default
        return values

    def take(self, rows: np.ndarray | slice) -> "Sparse":
        if isinstance(rows, slice) and rows == slice(0, self.length):
            return self
        if isinstance(rows, slice) and (part := range(self.length)[rows]).step == 1:
            inside = (self.rows >= part.start) & (self.rows < part.stop)
            within = self.rows[inside] - part.start
            return Sparse(len(part), within, self.present[inside], self.default)
        values = self.unpacked()[rows]
        differing = np.flatnonzero(values != self.default).astype(np.int32)
        return Sparse(len(values), differing, values[differing], self.default)

    def looked_up(self, lookup: np.ndarray) -> "Sparse":
        return Sparse(self.length, self.rows, lookup[self.present], lookup[self.default])

    @staticmethod
    def joining(parts: Sequence["Sparse"]) -> "Sparse":
        """The parts, which must have the same default, one after another."""
        if len(parts) == 1:
            return parts[0]
        rows, start = [], 0
        for part in parts:
            rows.append(part.rows + start)
            start += part.length
        present = np.concatenate([part.present for part in parts])
        return Sparse(start, np.concatenate(rows), present, parts[0].default)


class Cells:
    """The present cells of some sparse columns, end to end.

    A column of a few cells costs more in calls than in work, so many are worked on at once.

    owners: each cell's position among the `columns`.
    """

    def __init__(self, columns: Sequence[Sparse]) -> None:
        self.columns = columns
        self.rows = np.concatenate([column.rows for column in columns])
        self.owners = np.repeat(np.arange(len(columns)), [len(column.rows) for column in columns])

    @classmethod
    def batches(cls, columns: Sequence[Sparse], width: int = 1) -> Iterator[Self]:
        """The columns in their order, few enough at a time to hold `width` numbers for a cell."""
        start = size = 0
        for end, column in enumerate(columns, 1):
            size += (len(column.rows) + 1) * width
            if size >= _CELLS_AT_ONCE or end == len(columns):
                yield cls(columns[start:end])
                start, size = end, 0

    @property
    def values(self) -> np.ndarray:
        return np.concatenate([column.present for column in self.columns])

    def holding(self, values: np.ndarray, default: Any) -> Iterator[Sparse]:
        """Each column with other `values` in its cells."""
        end = 0
        for column in self.columns:
            start, end = end, end + len(column.rows)
            yield Sparse(column.length, column.rows, values[start:end], default)

    def take(self, rows: np.ndarray | slice) -> Iterator[Sparse]:
        """Those rows of each column."""
        rows = np.arange(self.columns[0].length)[rows]
        copies = np.bincount(rows, minlength=self.columns[0].length)
        # A cell comes once for each copy of its row. The copies of a row stand together here.
        places, first_place = np.argsort(rows), copies.cumsum() - copies
        cells = np.repeat(np.arange(len(self.rows)), copies[self.rows])
        copy_numbers = np.arange(len(cells)) - cells.searchsorted(cells)
        new_rows = places[first_place[self.rows[cells]] + copy_numbers].astype(np.int32)
        owners = self.owners[cells]
        within_column = cells - self.owners.searchsorted(owners)
        ends = owners.searchsorted(np.arange(len(self.columns) + 1)).tolist()
        for column, start, end in zip(self.columns, ends, ends[1:], strict=False):
            present = column.present[within_column[start:end]]
            yield Sparse(len(rows), new_rows[start:end], present, column.default)


@dataclass(frozen=True, eq=False)
class Coded:
    """Numbers as positions in a list of the `distinct` ones, whose last entry is for missing."""

    codes: np.ndarray
    distinct: np.ndarray

    def unpacked(self) -> np.ndarray:
        return looked_up(self.distinct, self.codes)

    def take(self, rows: np.ndarray | slice) -> "Coded":
        return Coded(self.codes[rows], self.distinct)


class OnDisk:
    """Floats in a temporary file, which goes when they do. Unpacking maps it into memory."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, _close_quietly, self._file)

    def append(self, values: np.ndarray) -> None:
        self._file.write(values.data)
        self._file.flush()

    def unpacked(self) -> np.ndarray:
        # The mapping ends, and its pages stop counting as ours, when the array is dropped.
        return np.frombuffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))

    def take(self, rows: np.ndarray | slice) -> "Selected | np.ndarray":
        return _selection(self, rows)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process cannot open the file, and so gets the values."""
        return np.array, (self.unpacked(),)


@dataclass(frozen=True, eq=False)
class Selected:
    """Many rows of values that are on disk. The columns of a table share the array of `rows`."""

    whole: "OnDisk | Selected | np.ndarray"
    rows: np.ndarray

    def unpacked(self) -> np.ndarray:
        whole = self.whole if isinstance(self.whole, np.ndarray) else self.whole.unpacked()
        return whole[self.rows]

    def take(self, rows: np.ndarray | slice) -> "Selected | np.ndarray":
        return _selection(self, rows)


def sparse_values(column: Column) -> Sparse | None:
    """The column's values as they are stored, if that is sparsely."""
    if isinstance(column, PackedColumn) and isinstance(column.stored, Sparse):
        return column.stored
    return None


def _selection(whole: OnDisk | Selected, rows: np.ndarray | slice) -> Selected | np.ndarray:
    if isinstance(rows, slice):
        if isinstance(whole, Selected):
            return Selected(whole.whole, whole.rows[rows]).unpacked()
        return whole.unpacked()[rows].copy()
    rows = np.asarray(rows)
    if rows.dtype == bool:
        rows = np.flatnonzero(rows)
    selected = Selected(whole, rows)
    return selected if len(rows) > MOST_ROWS_COPIED else selected.unpacked()


def _close_quietly(file: IO[bytes]) -> None:
    # After a failed write, closing tries the same write again.
    with suppress(OSError):
        file.close()
