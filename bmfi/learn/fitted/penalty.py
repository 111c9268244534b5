"""Learning from the training rows how far to shrink the votes, without holding any rows out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bmfi.learn.fitted import tuning
from bmfi.learn.fitted.design import probabilities_of
from bmfi.learn.fitted.rows import Rows
from bmfi.learn.fitted.solver import Fit, Hessian, best_line, solve
from bmfi.learn.fitted.terms import PARTS, STEP, FitTerm

_LEAST_PRECISION = 0.01  # Even loose axes have correlations that matter to the variance of a score.
_LEAST_LEFT = 0.05  # Without a row, at least this share of the evidence for its score is left.


def learn_penalty(rows: Rows, terms: Sequence[FitTerm], base: np.ndarray) -> Fit:
    """The terms with prior variances from MacKay's evidence updates, fitted under those.

    A coefficient's prior variance is its prior shape times three scales: one for its kind of part,
    one for that part of its feature, and, for a step, one of its own. Each scale moves to the
    squared size of its coefficients over their degrees of freedom, drawn toward the scale above it.
    So strong features and real jumps are penalised less, and noise more.
    """
    if not terms:
        return Fit([], rows.plain_base)
    design = rows.design(terms)
    shape = np.concatenate([term.prior_shape for term in terms])
    part = np.concatenate([term.parts for term in terms])
    feature_part = np.concatenate([j * len(PARTS) + term.parts for j, term in enumerate(terms)])
    ends = np.cumsum([len(term.parts) for term in terms])[:-1]
    part_scale = np.full(len(part), tuning.FIRST_VARIANCE)
    feature_scale, step_scale = np.ones(len(part)), np.ones(len(part))

    def with_scales(terms: Sequence[FitTerm]) -> list[FitTerm]:
        variances = np.split(shape * part_scale * feature_scale * step_scale, ends)
        return [replace(term, variances=v) for term, v in zip(terms, variances, strict=True)]

    is_many = len(rows) > tuning.MANY_ROWS
    for _ in range(tuning.ROUNDS_ON_MANY_ROWS if is_many else tuning.PENALTY_ROUNDS):
        terms, base, _ = solve(design, with_scales(terms), base)
        squares = np.concatenate([(term.coefficients**2).sum(axis=1) for term in terms]) / shape
        freedom = np.concatenate([term.freedom for term in terms])
        part_scale = tuning.FIRST_VARIANCE * _pooled(
            part,
            squares / (tuning.FIRST_VARIANCE * feature_scale * step_scale),
            freedom,
            tuning.PART_INERTIA,
        )
        feature_scale = _pooled(
            feature_part, squares / (part_scale * step_scale), freedom, tuning.FEATURE_INERTIA
        )
        alone = (squares / (part_scale * feature_scale) + tuning.STEP_INERTIA) / (
            freedom + tuning.STEP_INERTIA
        )
        step_scale = np.where(part == STEP, alone, 1)
    return solve(design, with_scales(terms), base)


def _pooled(
    group: np.ndarray, squares: np.ndarray, freedom: np.ndarray, inertia: float
) -> np.ndarray:
    """For each coefficient, its group's squares over its group's freedom, drawn toward 1."""
    ratios = (np.bincount(group, squares) + inertia) / (np.bincount(group, freedom) + inertia)
    return ratios[group]


def calibrated(rows: Rows, fit: Fit) -> Fit:
    """With all votes multiplied by the factor, if it is above 1, that suits unseen rows best.

    The penalty that ranks rows best is too strong where classes are well apart. The score that
    a row would have, had it been left out, is about one Newton step from the one that it has.
    """
    design = rows.design(fit.terms)
    design.pilot = design.pilot_from(np.arange(len(rows)), rows.weights, len(rows))
    curvatures = [term.curvature for term in fit.terms]
    hessian = Hessian(design, fit.terms, fit.base, curvatures, least_precision=_LEAST_PRECISION)
    scores, outcomes = rows.scores(fit.terms, fit.base), rows.outcomes
    p, variances = probabilities_of(scores), hessian.score_variances(design.pilot[0])
    left = np.maximum(1 - variances * p * (1 - p), _LEAST_LEFT)
    unseen = scores - variances * (outcomes - p) / left
    _, factor = best_line(unseen, outcomes, rows.weights, tuning.FACTOR_PRECISION)
    if factor < 1:
        return fit
    # The base vote keeps each class's mean probability over the rows as it is.
    shift, _ = best_line(factor * scores, outcomes, rows.weights, precision=1e12)
    terms = [replace(term, coefficients=factor * term.coefficients) for term in fit.terms]
    return Fit(terms, factor * fit.base + shift, fit.converged)
