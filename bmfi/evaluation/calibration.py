"""Whether probabilities mean what they say."""

from dataclasses import dataclass

import numpy as np

from bmfi.evaluation.scoring import Scorer

_BINS = 10


@dataclass(frozen=True)
class CalibrationBin:
    """The rows given a probability from `low` to `high`: its mean, and how often it came true."""

    low: float
    high: float
    rows: float
    predicted: float
    observed: float


@dataclass(frozen=True)
class Calibration:
    """`label` is the class whose probability is binned; None for each row's likeliest class."""

    log_loss: float
    expected_benefit_per_instance: float
    label: str | None
    bins: tuple[CalibrationBin, ...]


def calibration_of(
    scorer: Scorer, probabilities: np.ndarray, chosen: np.ndarray, important: str | None
) -> Calibration:
    """`probabilities` is (repeats, rows, classes)."""
    data, rows = scorer.plan.scored, np.arange(len(scorer.weights))
    log_loss = scorer.mean(-np.log(np.maximum(probabilities[:, rows, data.y], 1e-15)))
    expected = [
        scorer.matrix.expected(own, data.table)[rows, actions]
        for own, actions in zip(probabilities, chosen, strict=True)
    ]
    label = important if len(data.classes) == 2 else None
    watched = probabilities.argmax(axis=2)
    if label is not None:
        watched[:] = data.classes.index(label)
    predicted = np.take_along_axis(probabilities, watched[..., None], axis=2).ravel()
    weights = np.tile(scorer.weights, len(chosen)) / len(chosen)
    place = np.minimum((predicted * _BINS).astype(int), _BINS - 1)
    total, said, seen = (
        np.bincount(place, weights * values, _BINS).tolist()
        for values in (1, predicted, (watched == data.y).ravel())
    )
    bins = tuple(
        CalibrationBin(b / _BINS, (b + 1) / _BINS, total[b], said[b] / total[b], seen[b] / total[b])
        for b in range(_BINS)
        if total[b]
    )
    return Calibration(log_loss, scorer.mean(np.array(expected)), label, bins)
