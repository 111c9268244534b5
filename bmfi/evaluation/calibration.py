"""Whether probabilities mean what they say, and what it is worth to act on them."""

from dataclasses import dataclass, replace

import numpy as np

from bmfi.evaluation.scoring import Outcome, Scorer

_BANDS = 10
_LEAST_PROBABILITY = 1e-15  # A wrong answer given with certainty still has a finite log loss.
_MOST_STEPS = 100


@dataclass(frozen=True)
class CalibrationBand:
    """The rows given a probability from `low` to `high`: its mean, and how often it came true."""

    low: float
    high: float
    rows: float
    predicted: float
    observed: float


@dataclass(frozen=True)
class DecisionPoint:
    """A point on Vickers and Elkin's decision curve for the important class.

    The net benefit of flagging rows is the true positives per row, less the false positives per
    row times the odds of `threshold`. `net_benefit` flags the rows at or above it, and
    `treat_all` all rows.
    """

    threshold: float
    net_benefit: float
    treat_all: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Calibration:
    """The figures of a model's probabilities. Published votes have none.

    brier: the mean squared error of one class's probability if there are two classes, and the sum
        of that over the classes if there are more.
    calibration_slope: the coefficient of the log odds in a logistic regression of the class on
        them. It is 1 if they are right, and below 1 if they are too extreme.
    calibration_intercept: that regression's intercept with the slope held at 1. It is 0 if the
        probabilities are right on average, and below 0 if they are too high.
    calibration: bands of the important class's probability, or with more than two classes, of
        that of each row's likeliest class.
    """

    brier: float | None = None
    log_loss: float | None = None
    expected_benefit_per_instance: float | None = None
    calibration_slope: float | None = None
    calibration_intercept: float | None = None
    calibration: tuple[CalibrationBand, ...] | None = None
    decision_curve: tuple[DecisionPoint, ...] | None = None


def calibration_of(
    scorer: Scorer, probabilities: np.ndarray | None, outcome: Outcome, has_lines: bool
) -> Calibration:
    """`probabilities` is (repeats, rows, classes). Without lines they have no slope."""
    if probabilities is None:
        return Calibration()
    data, repeats = scorer.plan.scored, len(probabilities)
    of_actual = probabilities[:, np.arange(len(data)), data.y]
    squared_errors = (probabilities**2).sum(axis=2) - 2 * of_actual + 1
    expected = np.array([scorer.matrix.expected(repeat, data.table) for repeat in probabilities])
    # The repeats are pooled, and each gets its part of a row's weight.
    weights = np.tile(scorer.weights, repeats) / repeats
    important = _Tally.of(
        probabilities[:, :, scorer.important], np.tile(scorer.is_important, repeats), weights
    )
    figures = Calibration(
        log_loss=scorer.mean(-np.log(np.maximum(of_actual, _LEAST_PROBABILITY))),
        expected_benefit_per_instance=scorer.mean(outcome.picked(expected)),
        decision_curve=important.decision_curve(),
    )
    if len(data.classes) != 2:
        came_true = (probabilities.argmax(axis=2) == data.y).ravel()
        likeliest = _Tally.of(probabilities.max(axis=2), came_true, weights)
        return replace(figures, brier=scorer.mean(squared_errors), calibration=likeliest.bands())
    return replace(
        figures,
        brier=scorer.mean(squared_errors / 2),
        calibration=important.bands(),
        calibration_slope=important.slope() if has_lines else None,
        calibration_intercept=important.intercept(),
    )


@dataclass(frozen=True, eq=False)
class _Tally:
    """Each different probability in rising order, its weight, and how much of that came true."""

    values: np.ndarray
    totals: np.ndarray
    true: np.ndarray

    @classmethod
    def of(cls, predicted: np.ndarray, came_true: np.ndarray, weights: np.ndarray) -> "_Tally":
        has_weight = weights > 0
        values, places = np.unique(predicted.ravel()[has_weight], return_inverse=True)
        totals = np.bincount(places, weights[has_weight])
        return cls(values, totals, np.bincount(places, (weights * came_true)[has_weight]))

    def bands(self) -> tuple[CalibrationBand, ...]:
        """As nearly equal in weight as they can be while equal probabilities stay together."""
        values, totals = self.values, self.totals
        middles = (totals.cumsum() - totals / 2) / totals.sum()
        bands = np.minimum((middles * _BANDS).astype(int), _BANDS - 1)
        starts = np.unique(bands, return_index=True)[1]
        rows, expected, observed = (
            np.add.reduceat(amounts, starts) for amounts in (totals, totals * values, self.true)
        )
        edges = np.r_[0, values[starts[1:]], 1]
        columns = np.column_stack([edges[:-1], edges[1:], rows, expected / rows, observed / rows])
        return tuple(CalibrationBand(*row) for row in columns.tolist())

    def decision_curve(self) -> tuple[DecisionPoint, ...]:
        # A rare class never gets a high probability, so its thresholds are ten times as fine.
        thresholds = np.arange(1, 100) / (100 if self.values[-1] > 0.1 else 1000)
        true, false = (
            np.r_[weights[::-1].cumsum()[::-1], 0] / self.totals.sum()
            for weights in (self.true, self.totals - self.true)
        )
        first, odds = np.searchsorted(self.values, thresholds), thresholds / (1 - thresholds)
        model, everyone = true[first] - odds * false[first], true[0] - odds * false[0]
        return tuple(map(DecisionPoint, thresholds.tolist(), model.tolist(), everyone.tolist()))

    def intercept(self) -> float | None:
        if not 0 < self.true.sum() < self.totals.sum():
            return None
        return self._regression(np.ones((len(self.values), 1)))[0]

    def slope(self) -> float | None:
        """None if a threshold separates the classes, as the best slope is then infinite."""
        log_odds = self._log_odds
        members, others = log_odds[self.true > 0], log_odds[self.true < self.totals]
        if not len(members) or not len(others):
            return None
        if members.min() >= others.max() or others.min() >= members.max():
            return None
        return 1 + self._regression(np.column_stack([np.ones(len(log_odds)), log_odds]))[1]

    @property
    def _log_odds(self) -> np.ndarray:
        clipped = np.clip(self.values, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
        return np.asarray(np.log(clipped) - np.log1p(-clipped))

    def _regression(self, columns: np.ndarray) -> list[float]:
        """The coefficients of `columns` that best correct the log odds, by Newton's method."""
        totals, true = self.totals / self.totals.sum(), self.true / self.totals.sum()

        def loss(log_odds: np.ndarray) -> float:
            return float(totals @ np.logaddexp(0, log_odds) - true @ log_odds)

        coefficients, log_odds = np.zeros(columns.shape[1]), self._log_odds
        least = loss(log_odds)
        for _ in range(_MOST_STEPS):
            chances = np.exp(-np.logaddexp(0, -log_odds))
            curvature = columns.T @ (columns * (totals * chances * (1 - chances))[:, None])
            step = np.linalg.lstsq(curvature, columns.T @ (true - totals * chances))[0]
            while (reached := loss(moved := log_odds + columns @ step)) > least + 1e-14:
                step /= 2
            coefficients, log_odds, least = coefficients + step, moved, reached
            if np.abs(step).max() < 1e-7:
                break
        return list(coefficients.tolist())
