"""Intervals and tests for a mean benefit, or for the difference between two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

LEVEL = 0.95
DRAWS = 1000
BCOST_SMOOTHING = 0.1  # added to each cell of the confusion matrix; BDeltaCost adds nothing
_MOST_SMOOTHING = 1.0  # in all cells together, or many classes would drown the data
_MOST_KINDS = 20_000  # past this many kinds of row, resampling gives the normal curve anyway


@dataclass(frozen=True)
class Estimate:
    """A mean, its 95% interval, and the two-sided p-value for its being 0."""

    mean: float
    low: float
    high: float
    p_value: float


def corrected_t(per_fold: np.ndarray, folds: int, mean: float | None = None) -> Estimate:
    """Nadeau and Bengio's corrected resampled t-test, which allows for shared training rows."""
    from scipy.special import stdtr, stdtrit

    n = len(per_fold)
    mean = float(per_fold.mean()) if mean is None else mean
    error = float(np.sqrt((1 / n + 1 / (folds - 1)) * per_fold.var(ddof=1))) if n > 1 else 0.0
    if error <= 1e-12 * abs(mean):
        return Estimate(mean, mean, mean, float(mean == 0 or n < 2))
    reach = float(stdtrit(n - 1, (1 + LEVEL) / 2)) * error
    return Estimate(mean, mean - reach, mean + reach, float(2 * stdtr(n - 1, -abs(mean) / error)))


def _of_draws(mean: float, draws: np.ndarray) -> Estimate:
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
    tail = min(float((draws <= 0).mean()), float((draws >= 0).mean()))
    return Estimate(mean, low, high, min(1.0, 2 * tail))


def bcost(confusion: np.ndarray, benefits: np.ndarray, rng: np.random.Generator) -> Estimate:
    """Margineantu and Dietterich's BCost: redraw the smoothed confusion matrix."""
    counts, rows = confusion.ravel(), round(confusion.sum())
    smoothed = counts + min(BCOST_SMOOTHING, _MOST_SMOOTHING / len(counts))
    values, kind = np.unique(benefits, return_inverse=True)
    shares = np.bincount(kind.ravel(), smoothed) / smoothed.sum()
    draws = np.array([rng.multinomial(rows, shares) @ values for _ in range(DRAWS)]) / rows
    return _of_draws(float(counts @ benefits.ravel() / rows), draws)


def resampled(values: np.ndarray, weights: np.ndarray, rng: np.random.Generator) -> Estimate:
    """The weighted mean of `values`, with rows drawn anew.

    For the differences between two methods under a fixed matrix this is BDeltaCost: drawing rows
    is drawing from the table of (A's action, B's action, class).
    """
    values, weights = values[weights > 0], weights[weights > 0]
    mean, rows = float(np.average(values, weights=weights)), len(values)
    kinds, counts = np.unique(values + 1j * weights, return_counts=True)
    if len(kinds) > _MOST_KINDS:
        error = np.linalg.norm(weights * (values - mean)) / weights.sum()
        return _of_draws(mean, mean + error * rng.standard_normal(100 * DRAWS))
    draws = np.empty(DRAWS)
    for i in range(DRAWS):
        drawn = rng.multinomial(rows, counts / rows) * kinds.imag
        draws[i] = drawn @ kinds.real / drawn.sum()
    return _of_draws(mean, draws)


def holm(p_values: Sequence[float]) -> list[float]:
    """P-values adjusted so that the chance of any false alarm among them stays at the level."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    stepped = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum(np.maximum.accumulate(stepped), 1)
    return adjusted.tolist()


def verdict(difference: Estimate, p_value: float) -> str:
    if p_value > 1 - LEVEL or difference.low <= 0 <= difference.high:
        return "cannot tell"
    return "better" if difference.mean > 0 else "worse"
