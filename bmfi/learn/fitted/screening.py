"""Telling features from noise, by score tests at a set false discovery rate."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import NormalDist

import numpy as np

from bmfi.core.packed import Cells, sparse_values
from bmfi.core.table import row_blocks
from bmfi.core.threads import for_columns
from bmfi.learn.fitted import tuning
from bmfi.learn.fitted.bin import FirstTerms
from bmfi.learn.fitted.design import Design, probabilities_of
from bmfi.learn.fitted.rows import Rows
from bmfi.learn.fitted.solver import CURVATURE_FLOOR
from bmfi.learn.fitted.terms import Axes, FitTerm

# On a large table the test would weigh every wiggle alike, and so lose sight of a weak trend.
_MOST_PRECISION = 10.0
_NAMES_AT_ONCE = 100
_LEAST_CHI_SQUARE = 4.0
_RIDGE = 0.25  # This keeps one surprising row at the end of a column from looking like a step.


def passing(
    names: Sequence[str], offered: FirstTerms, rows: Rows, scores: np.ndarray, known: int
) -> list[str]:
    """Those of `names` that add to the rows' `scores`, beside `known` features that have passed."""
    is_wide = len(offered.names) > tuning.WIDE_TABLE
    tested = promising(names, rows, scores) if is_wide else names
    if not (terms := offered.terms(tested)):
        return []
    chances = p_values(rows.design(terms), terms, scores)
    passed = discoveries(np.append(chances, np.ones(len(names) - len(tested))), known)
    return [term.feature_names[0] for term, passes in zip(terms, passed, strict=False) if passes]


def p_values(design: Design, terms: Sequence[FitTerm], scores: np.ndarray) -> np.ndarray:
    """For each term, the chance that noise would seem to add as much to the rows' `scores`."""
    p = probabilities_of(scores)
    expected = p * design.weights[:, None]
    residuals = design.by_term(design.observed - design.sums(expected))
    curvatures = design.by_term(design.sums(expected * (1 - p)) + CURVATURE_FLOOR)
    return np.array(list(map(_p_value, terms, residuals, curvatures)))


def _p_value(term: FitTerm, residuals: np.ndarray, curvature: np.ndarray) -> float:
    """A variance component score test: the squared residuals, weighted as the prior expects.

    The statistic is a weighted sum of chi-squares, which Satterthwaite's method matches with one
    chi-square of the same mean and variance.
    """
    totals = curvature.sum(axis=0)
    variance = min(tuning.FIRST_VARIANCE, _MOST_PRECISION / totals.max())
    axes = Axes.of(replace(term, variances=variance * term.prior_shape), curvature)
    residuals = residuals - curvature * (residuals.sum(axis=0) / totals)
    if standing_out(residuals, curvature).any():
        return 0.0
    if axes.rotation is None:
        precision = axes.to_votes[:, None] ** 2 * curvature
        slopes = axes.to_votes[:, None] * residuals
        leverage = axes.to_votes[:, None] ** 2 / (1 + precision)
        weights = precision / (1 + precision) * (1 - curvature / totals)
        spread = (precision / (1 + precision)) ** 2 * (1 - curvature / totals)
    else:
        centred = axes.to_votes - axes.means
        precision = (centred**2).T @ curvature
        slopes = centred.T @ residuals
        leverage = centred**2 @ (1 / (1 + precision))
        weights = precision / (1 + precision)
        spread = weights**2
    statistic, mean = float((slopes**2 / (1 + precision)).sum()), float(weights.sum())
    if mean < 1e-6:
        return 1.0
    # The classes' residuals sum to 0, so one column repeats the others. The last term is for
    # bins with few expected rows, whose squared residuals have heavier tails than a chi-square.
    columns = curvature.shape[1]
    overlap = 1 if columns == 1 else columns / (columns - 1)
    statistic_variance = overlap * (2 * spread.sum() + (curvature * leverage**2).sum())
    chance = chi_square_tail(statistic / mean, 2 * mean**2 / statistic_variance)
    # A feature of very many labels would fill the card, so it needs evidence in proportion.
    return (
        min(1.0, chance * max(1, term.size / tuning.MANY_LABELS)) if term.basis is None else chance
    )


def standing_out(residuals: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """Which bins have quite other odds than expected, and beyond chance, however few their rows."""
    ratios = np.abs(residuals) / curvature
    # This is the deviance of a Poisson count, which errs on the low side.
    effects = 2 * curvature * ((1 + ratios) * np.log1p(ratios) - ratios)
    is_clear = effects > tuning.BEYOND_CHANCE + 2 * math.log(effects.size)
    return (is_clear & (ratios > 1 - math.exp(-tuning.STEEP_STEP))).any(axis=1)


def chi_square_tail(ratio: float, freedom: float) -> float:
    """The chance that a chi-square exceeds `ratio` times its mean, after Wilson and Hilferty."""
    variance = 2 / (9 * freedom)
    return NormalDist().cdf((1 - variance - ratio ** (1 / 3)) / variance**0.5)


def discoveries(chances: np.ndarray, known: int = 0) -> np.ndarray:
    """Which p-values pass Benjamini and Hochberg's test, beside `known` ones that have passed.

    The number of features that are noise is estimated as Storey does: half of them have a p-value
    above one half. So a table with few signs of noise keeps its weak features too.
    """
    noise = min(known + len(chances), 2 * (1 + int((chances > 0.5).sum())))
    rising = np.sort(chances)
    limits = tuning.FALSE_DISCOVERY_RATE * (known + np.arange(1, len(rising) + 1)) / noise
    limits = np.minimum(limits, 0.5)
    return chances <= limits[rising <= limits].max(initial=0)


def promising(names: Sequence[str], rows: Rows, scores: np.ndarray) -> list[str]:
    """The features whose best single cut might add something to the rows' `scores`.

    About a tenth of all noise passes. The bar is well below that of the full test, which on so wide
    a table asks for far more than two standard errors.
    """
    slopes, curvature = rows.residuals(probabilities_of(scores))
    slopes -= curvature * (slopes.sum(axis=0) / curvature.sum(axis=0))
    by_row = np.ascontiguousarray(np.hstack([slopes, curvature]).T)
    totals = by_row.sum(axis=1, keepdims=True)
    # Labels have no order to cut, and their full test is quick.
    columns = [column for name in names if len((column := rows.table[name]).labels) <= 2]
    sparse = {column.name: stored for column in columns if (stored := sparse_values(column))}
    dense = [column for column in columns if column.name not in sparse]

    def among(part: slice) -> list[bool]:
        return [_is_promising(column.values, by_row, totals) for column in dense[part]]

    batches = Cells.batches([*sparse.values()], len(by_row))
    verdicts = chain(
        *for_columns(among, row_blocks(len(dense), _NAMES_AT_ONCE), len(rows)),
        *(_are_promising(cells, by_row, totals) for cells in batches),
    )
    passes = dict(zip([*(column.name for column in dense), *sparse], verdicts, strict=True))
    return [name for name in names if passes.get(name, True)]


def _is_promising(values: np.ndarray, by_row: np.ndarray, totals: np.ndarray) -> bool:
    """`by_row` has a line of slopes for each vote column, and then a line of curvature for each."""
    values = np.fmin(values, np.inf)  # Missing values become one more value, above all others.
    order = np.argsort(values)
    values = values.take(order)
    cuts = np.flatnonzero(values[1:] != values[:-1])
    if not len(cuts):
        return False
    below = by_row.take(order, axis=1).cumsum(axis=1).take(cuts, axis=1)
    return bool(_good_cuts(below, totals, len(cuts)).any())


def _are_promising(cells: Cells, by_row: np.ndarray, totals: np.ndarray) -> list[bool]:
    """The same for sparse columns, in each of which the rows with the default count as one."""
    count, of_present = len(cells.columns), by_row.take(cells.rows, axis=1)
    of_default = totals - [np.bincount(cells.owners, line, count) for line in of_present]
    present, defaults = zip(*((one.present, one.default) for one in cells.columns), strict=True)
    values = np.fmin(np.concatenate([*present, defaults]), np.inf)
    owners = np.append(cells.owners, np.arange(count))
    order = np.lexsort((values, owners))
    values, owners = values[order], owners[order]
    cuts = np.flatnonzero((values[1:] != values[:-1]) & (owners[1:] == owners[:-1]))
    owners = owners[cuts]
    running = np.hstack([of_present, of_default]).take(order, axis=1).cumsum(axis=1)
    below = running.take(cuts, axis=1) - owners * totals  # Each earlier column has added these.
    is_good = _good_cuts(below, totals, np.bincount(owners)[owners])
    return np.isin(np.arange(count), owners[is_good]).tolist()


def _good_cuts(below: np.ndarray, totals: np.ndarray, cut_count: np.ndarray | int) -> np.ndarray:
    """Which cuts pass the bar, from the sums of the rows `below` each and their column's cuts."""
    columns = len(totals) // 2
    slopes, curvature = below[:columns], below[columns:]
    variance = curvature * (1 - curvature / totals[columns:]) + _RIDGE
    # The best of many cuts and classes is larger by chance alone.
    bar = _LEAST_CHI_SQUARE + np.log(cut_count) / 2 + 2 * math.log(columns)
    return np.asarray((slopes**2 > bar * variance).any(axis=0))
