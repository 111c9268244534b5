"""The distinct values of a numeric feature, and the number to write at a cut between two."""

import math
import sys

import numpy as np

from bmfi.core.table import Kind, class_counts

_FEW_CLASSES = 4
_DATE_UNITS_MS = (86_400_000, 3_600_000, 60_000, 1000, 1)


def point_intervals(
    values: np.ndarray, y: np.ndarray, weights: np.ndarray, class_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The sorted distinct values, and each one's class weights with a last row for "missing"."""
    if class_count > _FEW_CLASSES or (weights != 1).any():
        distinct, place = np.unique(values, return_inverse=True)
        distinct = distinct[~np.isnan(distinct)]
        return distinct, class_counts(place, len(distinct) + 1, y, class_count, weights)
    # Sorting each class's values and merging the runs is several times as fast as one argsort.
    by_class, repeats = zip(
        *(_tally(values.compress(y == k)) for k in range(class_count)), strict=True
    )
    runs = np.concatenate(by_class)
    order = np.argsort(runs, kind="stable")
    classes = np.repeat(np.arange(class_count, dtype=np.int8), list(map(len, by_class))).take(order)
    ordered = runs.take(order)
    is_new = _is_new(ordered)
    distinct = ordered.compress(is_new & ~np.isnan(ordered))
    place, row_counts = is_new.cumsum() - 1, np.concatenate(repeats).take(order)
    return distinct, class_counts(place, len(distinct) + 1, classes, class_count, row_counts)


def _tally(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values in order, and how often each occurs. This sorts `values` in place."""
    values.sort()
    firsts = np.flatnonzero(_is_new(values))
    return values.take(firsts), np.diff(firsts, append=len(values))


def _is_new(ordered: np.ndarray) -> np.ndarray:
    """Whether each value differs from the last. Missing values sort last, and count as one."""
    is_new = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_new[1:])
    is_new[np.searchsorted(ordered, np.nan) + 1 :] = False
    return is_new


def midpoint(low: float, high: float) -> float:
    """A finite cut halfway, with low <= cut < high, free of binary rounding where it can be."""
    if math.isinf(low):
        return 0.0 if math.isinf(high) else max(high - max(1, abs(high)), -sys.float_info.max)
    middle = low / 2 + high / 2
    return next(cut for cut in (float(f"{middle:.15g}"), middle, low) if low <= cut < high)


def shortest_cut(low: float, high: float, kind: Kind) -> float:
    """The roundest number with low <= cut < high; of equally round ones, the most central.

    The cut is `low` itself only if that is whole, or exact in a 32-bit float. Otherwise a system
    that stores the column in 32 bits could put the rows of that value above the cut.
    """
    middle = midpoint(low, high)
    if low <= 0 < high:
        return 0.0
    if kind == "date":
        for unit in _DATE_UNITS_MS:
            for count in _around(middle / unit):
                if low <= count * unit < high:
                    return float(count * unit)
    low_is_exact = float(low).is_integer() or (abs(low) < 2**24 and float(np.float32(low)) == low)
    size = math.floor(math.log10(abs(middle) or 1))
    for exponent in range(size, max(size - 16, -300), -1):
        for count in _around(middle / 10.0**exponent):
            cut = float(f"{count}e{exponent}")
            if math.isfinite(cut) and (low < cut < high or (cut == low and low_is_exact)):
                return cut
    return low if math.isfinite(low) else middle


def _around(number: float) -> tuple[int, int, int]:
    nearest = round(number)
    return nearest, nearest - 1, nearest + 1
