"""How much likelier an interaction makes the rows, once the other votes have made room for it."""

from collections.abc import Hashable, Sequence

import numpy as np

from bmfi.core.table import row_blocks
from bmfi.learn.fitted import tuning
from bmfi.learn.fitted.design import along_diagonal, dense, indicators
from bmfi.learn.fitted.rows import Rows
from bmfi.learn.fitted.terms import Axes, FitTerm
from bmfi.learn.ties import greatest_first

_FLAT_PRIOR_SPREAD = 1e3
_MOST_AXES = 250
_LEAST_PRECISION = 0.2  # An axis that the data hold less firmly than this is left to the prior.
_ROWS_AT_ONCE = 2048


def directions_of(rows: Rows, terms: Sequence[FitTerm], drawn: np.ndarray) -> np.ndarray:
    """(drawn rows, directions): how the base vote and the terms' firmest axes move each score."""
    base = np.full((len(drawn), 1), _FLAT_PRIOR_SPREAD)
    if not terms:
        return base
    axes = [Axes.of(term, term.curvature) for term in terms]
    precision = np.concatenate([one.eigenvalues for one in axes])
    precision *= terms[0].curvature.sum(axis=0).max()
    firm = greatest_first(precision)[:_MOST_AXES]
    to_votes = along_diagonal([one.to_votes for one in axes])
    to_votes = dense(to_votes[:, firm[precision[firm] > _LEAST_PRECISION]])
    starts = np.cumsum([0, *(term.size for term in terms)])
    places = np.column_stack([rows.bins(term.source)[drawn] for term in terms]) + starts[:-1]
    return np.hstack([base, indicators(places, starts[-1]) @ to_votes])


class Evidence:
    """For one vote column, the loss as a quadratic in the votes of all the candidates.

    met: (candidates, rows). residuals: (2, rows), the slopes and curvature under the rows' `p`.
    The overlap of the candidates with each other and with the `directions` is a matter of shares,
    which the `drawn` rows tell well enough. The corners of the same conditions are one of the
    `families`.
    """

    def __init__(
        self,
        met: np.ndarray,
        families: Sequence[Hashable],
        residuals: np.ndarray,
        p: np.ndarray,
        directions: np.ndarray,
        drawn: np.ndarray,
        weights: np.ndarray,
    ) -> None:
        by_row = np.vstack([residuals, residuals[1] * np.abs(1 - 2 * p)])
        sums = [by_row[:, rows] @ met[:, rows].T for rows in row_blocks(len(p), _ROWS_AT_ONCE)]
        self.slopes, curvature, skewed = np.sum(sums, axis=0)
        # Corners differ so little in their evidence that any roughness here would choose among
        # them. So each is judged as the lightest of its family is, on which they all depend most.
        of_family = {families[j]: j for j in greatest_first(curvature)}
        lightest = [of_family[family] for family in families]
        self.skewness = (skewed / (curvature + 1e-9))[lightest]

        roots = np.sqrt(residuals[1, drawn] * weights)
        others, candidates = directions.T * roots, met[:, drawn] * roots
        across, among_others = others @ candidates.T, others @ others.T + np.eye(len(others))
        # A candidate that the drawn rows miss is taken to overlap with nothing.
        alone = candidates @ candidates.T + 1e-9 * np.eye(len(met))
        unabsorbed = alone - across.T @ np.linalg.solve(among_others, across)
        scale = np.sqrt((curvature + 1e-9) / alone.diagonal())[lightest]
        self.hessian = unabsorbed * np.outer(scale, scale)

    def log_bayes_factors(self) -> np.ndarray:
        """In nats, for each candidate."""
        variances = np.array(tuning.VOTE_VARIANCES)[:, None]
        precision = np.maximum(self.hessian.diagonal(), 0) + 1 / variances
        # Where one class is rare, a count is closer to Poisson than to normal, and a large
        # deviation is less surprising than its square suggests.
        u = np.maximum(self.skewness * np.abs(self.slopes) / precision, 1e-3)
        discount = 2 * ((1 + u) * np.log1p(u) - u) / u**2
        factors = (discount * self.slopes**2 / precision - np.log(precision * variances)) / 2
        return np.logaddexp.reduce(factors, axis=0) - np.log(len(variances))

    def accept(self, candidate: int) -> None:
        """From now on, judge the others as additions to this one."""
        row = self.hessian[candidate]
        shares = row / (row[candidate] + 1 / tuning.ROUND_VARIANCE)
        self.slopes = self.slopes - shares * self.slopes[candidate]
        self.slopes[candidate] = 0
        self.hessian = self.hessian - np.outer(shares, row)
