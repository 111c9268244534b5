"""Telling rows apart, and sampling them, by what they hold and not by where they stand."""

from collections.abc import Callable, Iterable

import numpy as np

from bmfi.core.packed import sparse_values
from bmfi.core.table import Column, Kind, code_counts, row_blocks
from bmfi.core.threads import in_parallel

_ROWS_IN_CACHE = 1 << 16
_HALF = np.uint64(32)
_ODD = np.uint64(0x9E3779B97F4A7C15)  # Fibonacci hashing uses this: 2**64 over the golden ratio.


def row_hashes(
    columns: Iterable[Column], rows: int, as_hashed: Callable[[Column], Column] | None = None
) -> np.ndarray:
    """A 64-bit number for each row. Rows with equal values in `columns` get the same one.

    `as_hashed` gives some rows of a column in the form that is to count.
    """
    if rows <= _ROWS_IN_CACHE:
        return _block_hashes(map(as_hashed, columns) if as_hashed else columns, rows)
    hashes, whole = np.empty(rows, np.uint64), list(columns)

    def fill(part: slice) -> None:
        some = (column.take(part) for column in whole)
        hashes[part] = row_hashes(some, part.stop - part.start, as_hashed)

    list(in_parallel(fill, row_blocks(rows, _ROWS_IN_CACHE)))
    return hashes


def _block_hashes(columns: Iterable[Column], rows: int) -> np.ndarray:
    hashes = np.zeros(rows, np.uint64)
    for column in columns:
        if (stored := sparse_values(column)) and stored.default == 0:
            hashes[stored.rows] += _bits(stored.present, column.kind)
        else:
            hashes += _bits(column.values, column.kind)
        _stir(hashes)
    _stir(hashes)
    return hashes


def _bits(values: np.ndarray, kind: Kind) -> np.ndarray:
    if kind == "nominal":
        return values.astype(np.uint64)
    return (values + 0.0).view(np.uint64)  # Adding 0 turns -0 into 0.


def combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One hash from two."""
    hashes = first * _ODD + second
    _stir(hashes)
    return hashes


def _stir(hashes: np.ndarray) -> None:
    # A product only carries bits upward, so the high half is first folded into the low one.
    hashes ^= hashes >> _HALF
    hashes *= _ODD


def class_first(hashes: np.ndarray, y: np.ndarray, class_bits: int) -> np.ndarray:
    """Keys that sort by class, and within a class by hash."""
    keys = hashes >> np.uint64(class_bits)
    for part in row_blocks(len(y)):
        keys[part] |= y[part].astype(np.uint64) << np.uint64(64 - class_bits)
    return keys


def sample_by_class(
    hashes: np.ndarray, y: np.ndarray, most_of_a_class: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of each class, and for each row the number of rows that it stands for.

    They are evenly spaced in the order of the hashes, so shuffling a table changes nothing, and a
    row with many copies is drawn as often as its share deserves.
    """
    sizes = code_counts(y)
    # Sorting one key of class, hash and position is several times as quick as an argsort.
    class_bits, row_bits = len(sizes).bit_length(), len(y).bit_length()
    keys = class_first(hashes, y, class_bits)
    keys &= ~np.uint64((1 << row_bits) - 1)
    for part in row_blocks(len(y)):
        keys[part] |= np.arange(part.start, part.stop, dtype=np.uint64)
    keys.sort()
    drawn = np.minimum(sizes, most_of_a_class)
    starts = sizes.cumsum() - sizes
    places = [
        start + evenly_spaced(size, most_of_a_class)
        for start, size in zip(starts, sizes, strict=True)
    ]
    rows = (keys[np.concatenate(places)] & np.uint64((1 << row_bits) - 1)).astype(np.intp)
    return rows, np.repeat(sizes / np.maximum(drawn, 1), drawn)


def rows_by_hash(hashes: np.ndarray, about: int) -> np.ndarray:
    """About so many rows. A limit on the hash keeps or drops a row with all of its copies."""
    return np.flatnonzero(hashes <= np.uint64(min(2**64 - 1, 2**64 * about // len(hashes))))


def evenly_spaced(count: int, most: int) -> np.ndarray:
    """At most `most` of the positions below `count`."""
    drawn = min(count, most)
    return (2 * np.arange(drawn) + 1) * count // (2 * max(drawn, 1))
