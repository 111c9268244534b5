"""A term while it is fitted: what its votes are made of, and how large each part is expected to be.

A numeric feature's votes are a straight-line trend, plus a smooth bend, plus a step at each cut,
plus a vote for each special code and one for "missing". A nominal feature has a vote for each
label, and an interaction has one vote. Each of these coefficients has a normal prior, which is the
penalty of the fit.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bmfi.card.bins import Binning
from bmfi.card.terms import AllOf
from bmfi.learn.fitted import tuning

PARTS = STEP, TREND, BEND, LABEL, MISSING, INTERACTION = range(6)
_LEAST_SINGULAR_SHARE = 1e-5


@dataclass(frozen=True, eq=False)
class FitTerm:
    """A feature or an interaction.

    source: what puts each row into one of the term's bins.
    basis: (bins, coefficients); None where each bin has a coefficient of its own.
    parts: which of PARTS each coefficient is.
    prior_shape: each coefficient's prior variance, before the penalty's strength is learned.
    variances: each coefficient's prior variance.
    coefficients: (coefficients, vote columns).
    freedom: how far the data, not the prior, set each coefficient, in degrees of freedom.
    curvature: (bins, vote columns), the loss's second derivative for each vote.
    prior_votes: the votes that the penalty pulls toward.
    """

    source: Binning | AllOf
    basis: np.ndarray | None
    parts: np.ndarray
    prior_shape: np.ndarray
    variances: np.ndarray
    coefficients: np.ndarray
    freedom: np.ndarray
    curvature: np.ndarray
    prior_votes: np.ndarray

    @classmethod
    def unfitted(
        cls,
        source: Binning | AllOf,
        basis: np.ndarray | None,
        parts: np.ndarray,
        variances: np.ndarray,
        vote_columns: int,
    ) -> Self:
        votes = np.zeros((len(parts) if basis is None else len(basis), vote_columns))
        zeros = np.zeros((len(parts), vote_columns))
        return cls(source, basis, parts, variances, variances, zeros, zeros[:, 0], votes + 1, votes)

    @classmethod
    def of_labels(cls, source: Binning | AllOf, size: int, vote_columns: int) -> Self:
        """With a coefficient for each of `size` bins."""
        return cls.unfitted(source, None, np.full(size, LABEL), np.ones(size), vote_columns)

    @classmethod
    def of_interaction(cls, source: AllOf, vote_columns: int) -> Self:
        basis, shape = np.array([[0.0], [1.0]]), np.array([tuning.INTERACTION_VARIANCE])
        term = cls.unfitted(source, basis, np.array([INTERACTION]), shape, vote_columns)
        return replace(term, variances=np.array([tuning.ROUND_VARIANCE]))

    @property
    def feature_names(self) -> tuple[str, ...]:
        return feature_names(self.source)

    @property
    def size(self) -> int:
        """The number of bins."""
        return len(self.curvature)

    @property
    def votes(self) -> np.ndarray:
        fitted = self.coefficients if self.basis is None else self.basis @ self.coefficients
        return self.prior_votes + fitted

    @property
    def effect(self) -> float:
        return effect_of(self.votes, self.curvature)

    def keeping_cuts(self, kept: np.ndarray) -> Self:
        """A numeric feature with only these cuts. A joined range gets the mean of its votes."""
        binning = self.source
        assert self.basis is not None and isinstance(binning, Binning)
        starts = np.concatenate([[0], kept + 1, np.arange(binning.interval_count, self.size)])
        weights = self.curvature.sum(axis=1, keepdims=True)
        return replace(
            self,
            source=replace(binning, cuts=tuple(binning.cuts[i] for i in kept)),
            basis=np.add.reduceat(self.basis * weights, starts) / np.add.reduceat(weights, starts),
            curvature=np.add.reduceat(self.curvature, starts),
            prior_votes=self.prior_votes[starts],
        )


def feature_names(source: Binning | AllOf) -> tuple[str, ...]:
    if isinstance(source, AllOf):
        return tuple(condition.binning.name for condition in source.conditions)
    return (source.name,)


def centred(votes: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    return votes - (curvature * votes).sum(axis=0) / curvature.sum(axis=0)


def effect_of(votes: np.ndarray, curvature: np.ndarray) -> float:
    """Twice the loss that giving all these bins one vote would add, to second order."""
    return float((curvature * centred(votes, curvature) ** 2).sum())


@dataclass(frozen=True, eq=False)
class Axes:
    """Coordinates in which a term's prior is the unit ball and its curvature is diagonal.

    to_votes: (bins, axes), or the diagonal of it.
    rotation: (coefficients, axes), or None for no rotation.
    eigenvalues: each axis's curvature, as a share of a vote column's total.
    means: each axis's mean vote. The base vote makes up for it, so the two do not interfere.
    """

    to_votes: np.ndarray
    rotation: np.ndarray | None
    eigenvalues: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, term: FitTerm, curvature: np.ndarray) -> Self:
        shares = curvature.sum(axis=1) / curvature.sum()
        spread = np.sqrt(term.variances)
        if term.basis is None:
            return cls(spread, None, term.variances * shares, spread * shares)
        basis = term.basis * spread
        centred = (basis - shares @ basis) * np.sqrt(shares)[:, None]
        if len(spread) > term.size + 2:  # After ranges are joined, most directions change no vote.
            _, singular_values, transposed = np.linalg.svd(centred, full_matrices=False)
            # Rounding noise would pick the directions that have no curvature, so they are left out.
            kept = singular_values >= _LEAST_SINGULAR_SHARE * singular_values[0]
            eigenvalues, rotation = singular_values[kept] ** 2, transposed[kept].T
        else:
            eigenvalues, rotation = np.linalg.eigh(centred.T @ centred)
        to_votes = basis @ rotation
        return cls(to_votes, rotation, np.maximum(eigenvalues, 0), shares @ to_votes)

    def position(self, term: FitTerm) -> np.ndarray:
        """The term's coefficients on these axes."""
        standardised = term.coefficients / np.sqrt(term.variances)[:, None]
        return standardised if self.rotation is None else self.rotation.T @ standardised

    def moved(self, term: FitTerm, position: np.ndarray, curvature: np.ndarray) -> FitTerm:
        """The term with its coefficients at `position`, and their degrees of freedom."""
        data_precision = self.eigenvalues[:, None] * curvature.sum(axis=0)
        freedom = data_precision / (1 + data_precision)
        if self.rotation is None:
            freedom *= 1 - freedom / freedom.sum(axis=0)  # The labels' mean belongs to the base.
        else:
            position, freedom = self.rotation @ position, self.rotation**2 @ freedom
        # Adding the same amount to every class's vote changes nothing, so one column is not free.
        columns = curvature.shape[1]
        free_share = 1 if columns == 1 else 1 - 1 / columns
        return replace(
            term,
            coefficients=position * np.sqrt(term.variances)[:, None],
            freedom=free_share * freedom.sum(axis=1),
            curvature=curvature,
        )
