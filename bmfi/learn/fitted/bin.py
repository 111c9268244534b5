"""Stage 1, bin: each feature's first bins, fine enough to hold any shape that the data show."""

import heapq
import math
from collections.abc import Sequence
from functools import partial
from statistics import NormalDist

import numpy as np

from bmfi.card.bins import Binning, seen_labels
from bmfi.card.settings import Settings
from bmfi.core.content import evenly_spaced
from bmfi.core.dataset import Dataset
from bmfi.core.table import Column
from bmfi.core.threads import for_columns
from bmfi.learn.cut_values import point_intervals, shortest_cut
from bmfi.learn.fitted import tuning
from bmfi.learn.fitted.rows import Rows
from bmfi.learn.fitted.terms import BEND, MISSING, STEP, TREND, FitTerm
from bmfi.learn.given_bins import given_feature, special_codes
from bmfi.learn.ties import first_greatest

_PLACES_AT_ONCE = 256
_MOST_GIVEN_CUTS = 128


class FirstTerms:
    """The features in their first bins, each made when it is first asked for."""

    def __init__(self, data: Dataset, sample: Rows, settings: Settings) -> None:
        # Features go in order of name, so that the order of a file's columns breaks no tie.
        self.names = sorted(data.feature_names)
        self._make = partial(first_term, data=data, sample=sample, settings=settings)
        self._made: dict[str, FitTerm | None] = {}
        self._rows = len(sample)

    def terms(self, names: Sequence[str]) -> list[FitTerm]:
        """The terms of these features, but for those whose rows are all alike."""
        new = [name for name in names if name not in self._made]
        self._made.update(zip(new, for_columns(self._make, new, self._rows), strict=True))
        return [term for name in names if (term := self._made[name]) is not None]


def first_term(name: str, data: Dataset, sample: Rows, settings: Settings) -> FitTerm | None:
    """The feature in its first bins; None if all of its rows are alike, and it has no given bins.

    Given cuts are added to the candidates and replace none. So the cuts of a card, given back,
    leave the full model as it was.
    """
    column = data.table[name]
    given = given_feature(column, settings).binning if name in settings.bins else None
    if column.kind == "nominal":
        binning = seen_labels(column)  # A sample can miss a rare label, so all rows are read.
        if not binning.labels or (not given and len(binning.labels) + column.missing.any() < 2):
            return None
        return FitTerm.of_labels(binning, binning.slot_count, sample.vote_columns)
    return _numeric_term(sample.table[name], sample, special_codes(column, settings), given)


def _numeric_term(
    column: Column, sample: Rows, special: tuple[float, ...], given: Binning | None
) -> FitTerm | None:
    values, counts = point_intervals(column.values, sample.y, sample.weights, sample.class_count)
    if given is None and len(values) + counts[-1].any() < 2:
        return None
    counts = counts[:-1]
    if special:
        is_real = ~np.isin(values, special)
        values, counts = values[is_real], counts[is_real]
    places, class_places = _candidate_places(counts)
    gaps = zip(values[places - 1].tolist(), values[places].tolist(), strict=True)
    cuts = np.array([shortest_cut(low, high, column.kind) for low, high in gaps])
    if given is not None:
        cuts = np.union1d(
            cuts, np.array(given.cuts)[evenly_spaced(len(given.cuts), _MOST_GIVEN_CUTS)]
        )
        places = np.searchsorted(values, cuts, "right")
    shares, means = _shares_and_means(values, counts @ np.ones(sample.class_count), places)
    binning = Binning(column.name, column.kind, tuple(cuts.tolist()), special=special)
    return _range_term(binning, shares, means, np.isin(places, class_places), sample.vote_columns)


def _candidate_places(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Places to cut, given the (distinct values, classes) weights.

    Place i lies just below value i. Also returns the places that the classes asked for.
    """
    size = len(counts)
    below = np.zeros((size + 1, counts.shape[1]))  # The weight of each class below each place.
    np.cumsum(counts, axis=0, out=below[1:])
    for_classes = _class_cuts(below)
    if size <= tuning.QUANTILES:
        places = np.arange(1, size)
    else:
        weight_below = below @ np.ones(counts.shape[1])
        total = weight_below[-1]
        rounding = 1e-9 * total
        tails = 0.5 ** np.arange(1, tuning.TAIL_HALVINGS + 1) / tuning.QUANTILES
        tails = tails[tails * total + rounding >= tuning.TAIL_ROWS]
        shares = np.r_[np.arange(1, tuning.QUANTILES) / tuning.QUANTILES, tails, 1 - tails]
        # A value that many rows share, such as 0, often means something of its own.
        heavy = np.flatnonzero(np.diff(weight_below) > total / tuning.QUANTILES + rounding)
        quantiles = np.searchsorted(weight_below, shares * total - rounding)
        places = np.unique(np.concatenate([quantiles, heavy, heavy + 1, for_classes]))
        places = places[(places > 0) & (places < size)]
    return places, for_classes


def _class_cuts(below: np.ndarray) -> np.ndarray:
    """Greedy entropy splits, the best first, while they pay for their description."""
    found: list[int] = []
    waiting: list[tuple[float, int, int, int]] = []

    def consider(low: int, high: int) -> None:
        if high - low < 2:
            return
        place, gain = _best_split(below, low, high)
        classes = np.count_nonzero(below[high] - below[low])
        if gain > tuning.CLASS_CUT_EVIDENCE * (math.log(high - low) + classes):
            heapq.heappush(waiting, (-round(gain, 4), low, place, high))

    consider(0, len(below) - 1)
    while waiting and len(found) < tuning.MOST_CLASS_CUTS:
        _, low, place, high = heapq.heappop(waiting)
        found.append(place)
        consider(low, place)
        consider(place, high)
    return np.array(found, int)


def _best_split(below: np.ndarray, low: int, high: int) -> tuple[int, float]:
    """The place between `low` and `high` that saves most entropy, and what it saves.

    Among many places, a coarse grid is searched first and then the stretch around its best.
    """
    total = below[high] - below[low]
    first, last = low + 1, high - 1
    while True:
        stride = (last - first) // _PLACES_AT_ONCE + 1
        left = below[first : last + 1 : stride] - below[low]
        remaining = _information(left) + _information(total - left)
        best = first_greatest(_information(total) - remaining)
        place = first + best * stride
        if stride == 1:
            return place, float(_information(total) - remaining[best])
        first, last = max(first, place - stride), min(last, place + stride)


def _information(counts: np.ndarray) -> np.ndarray:
    """Weight times entropy, in nats, with classes on the last axis."""
    ones = np.ones(counts.shape[-1])
    total = counts @ ones
    by_class = counts * np.log(np.maximum(counts, 1e-300))
    return total * np.log(np.maximum(total, 1e-300)) - by_class @ ones


def _shares_and_means(
    values: np.ndarray, weights: np.ndarray, places: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each range's share of the rows, and its mean on a scale that no unit of measure changes."""
    if not len(values):
        return np.full(len(places) + 1, 1 / (len(places) + 1)), np.zeros(len(places) + 1)
    sizes = np.abs(values[[len(values) // 4, -1 - len(values) // 4, 0, -1]])
    unit = next((size for size in (sizes[:2].max(), *sizes) if 0 < size < np.inf), 1.0)
    with np.errstate(over="ignore"):
        scaled = np.clip(values / unit, -1e100, 1e100)
    ranges = np.repeat(np.arange(len(places) + 1), np.diff([0, *places, len(values)]))
    weight = np.bincount(ranges, weights, len(places) + 1)
    sums = np.bincount(ranges, weights * scaled, len(places) + 1)
    # A given range can be empty. Its mean is then taken from its neighbours'.
    filled = np.flatnonzero(weight)
    means = np.interp(np.arange(len(weight)), filled, sums[filled] / weight[filled])
    return weight / weight.sum(), means


def _range_term(
    binning: Binning,
    shares: np.ndarray,
    means: np.ndarray,
    class_cuts: np.ndarray,
    vote_columns: int,
) -> FitTerm:
    """A numeric feature, from each range's share of the rows and its mean value."""
    ranges, cuts, codes = binning.interval_count, len(binning.cuts), len(binning.special) + 1
    ranks = np.clip(shares.cumsum() - shares / 2, 1e-6, 1 - 1e-6)
    normal_scores = np.array(list(map(NormalDist().inv_cdf, ranks.tolist())))
    # One trend follows the values, and the other their ranks, which suits a skewed feature.
    trends = [_trend(means, shares), _standardised(normal_scores, shares)]
    # The bend is a parabola in the ranks. Fewer than four ranges can take any shape without it.
    bend = _standardised(normal_scores**2 * (ranges > 3), shares)
    steps = np.tri(ranges, cuts, -1)
    shapes = np.column_stack([steps - shares @ steps, *trends, bend])
    basis = np.zeros((ranges + codes, shapes.shape[1] + codes))
    basis[:ranges, :-codes], basis[ranges:, -codes:] = shapes, np.eye(codes)

    # A step may be larger where it spans more of the bell curve, as it does in the tails.
    spans = np.diff(normal_scores) + 1e-9
    step_variances = (
        tuning.STEPS_VARIANCE * spans / spans.sum() + tuning.CLASS_CUT_VARIANCE * class_cuts
    )
    parts = np.array([STEP] * cuts + [TREND, TREND, BEND] + [MISSING] * codes)
    variances = np.concatenate([step_variances, [0.5, 0.5, tuning.BEND_VARIANCE], [1] * codes])
    return FitTerm.unfitted(binning, basis, parts, variances, vote_columns)


def _trend(means: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The ranges' mean values, standardised, with far ones drawn in so as not to steer it."""
    trend = means / (np.abs(means).max() or 1)
    for _ in range(4):
        trend = _standardised(np.clip(trend, -tuning.TREND_REACH, tuning.TREND_REACH), shares)
    return trend


def _standardised(values: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """With a mean of 0 and a variance of 1 over the rows; all 0 if they do not vary."""
    centred = values - shares @ values
    spread = np.sqrt(shares @ centred**2)
    return centred / spread if spread > 1e-12 * (shares @ np.abs(values)) else 0 * centred
