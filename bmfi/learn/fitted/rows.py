"""Training rows as the fit sees them: a bin for each term, a class, and a weight."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from bmfi.card.bins import Binning
from bmfi.card.terms import AllOf
from bmfi.core.dataset import Dataset
from bmfi.core.table import Table, class_counts, class_totals, code_type, looked_up, row_blocks
from bmfi.learn.design_effect import design_effect
from bmfi.learn.fitted.design import BinsOf, Design
from bmfi.learn.fitted.solver import Fit, solve
from bmfi.learn.fitted.terms import FitTerm

_ROWS_COUNTED_AT_ONCE = 1 << 17  # All rows at once would set the peak of memory on a long table.


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows to fit.

    classes: the positions, among the data's classes, of those that have rows. `y` counts through
        these. Of two, the important one is second, and the one column of votes is its log odds.
    weights: how many independent rows each row is worth as evidence.
    design_effect: what the weights were divided by, because the rows come in groups.
    """

    table: Table
    classes: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    design_effect: float = 1.0
    _bins: dict[Binning | AllOf, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Dataset, important: str | None) -> Self:
        classes = np.flatnonzero(data.class_weights)
        if len(classes) == 2 and data.classes[classes[0]] == important:
            classes = classes[::-1]
        position = np.zeros(len(data.classes), data.y.dtype)
        position[classes] = np.arange(len(classes))
        effect = design_effect(data)
        weights = data.weights if effect == 1 else data.weights / effect
        return cls(data.table, classes, looked_up(position, data.y), weights, effect)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def class_count(self) -> int:
        return len(self.classes)

    @property
    def vote_columns(self) -> int:
        return 1 if self.class_count == 2 else self.class_count

    @cached_property
    def class_weights(self) -> np.ndarray:
        return class_totals(self.y, self.weights, self.class_count)

    def as_counts(self, weights: np.ndarray) -> np.ndarray:
        """Sums of these rows' weights as the numbers of rows that the card shows."""
        return weights if self.design_effect == 1 else (weights * self.design_effect).round(6)

    @property
    def plain_base(self) -> np.ndarray:
        """The base vote of a model without features."""
        logs = np.log(self.class_weights / self.class_weights.sum())
        return np.diff(logs) if self.class_count == 2 else logs

    @property
    def outcomes(self) -> np.ndarray:
        """(rows, vote columns): 1 where the row has the column's class."""
        voted_for = np.arange(self.class_count)[-self.vote_columns :]
        return (self.y[:, None] == voted_for).astype(float)

    def residuals(self, p: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's weighted residuals under the probabilities `p`, and their curvature."""
        return (self.outcomes - p) * self.weights[:, None], p * (1 - p) * self.weights[:, None]

    def take(self, rows: np.ndarray | slice) -> Self:
        table, y, weights = self.table.take(rows), self.y[rows], self.weights[rows]
        return replace(self, table=table, y=y, weights=weights, _bins={})

    def weighted(self, factors: np.ndarray) -> Self:
        return replace(self, weights=self.weights * factors)

    def bins(self, source: Binning | AllOf) -> np.ndarray:
        """The bin of each row. Those of an interaction are 1 where it applies, and else 0."""
        if source not in self._bins:
            if isinstance(source, AllOf):
                bins = source.met(self.table).view(np.int8)
            else:
                bins = source.slots(self.table[source.name])
                if source.groups:
                    bins = looked_up(source.bin_of_slot.astype(code_type(source.slot_count)), bins)
            self._bins[source] = bins
        return self._bins[source]

    def counts(self, source: Binning | AllOf) -> np.ndarray:
        """The weight of each class in each of a feature's slots."""
        assert isinstance(source, Binning)
        slots, size = source.slots(self.table[source.name]), source.slot_count
        counts = np.zeros((size, self.class_count))
        for part in row_blocks(len(self), max(_ROWS_COUNTED_AT_ONCE, counts.size)):
            y, weights = self.y[part], self.weights[part]
            counts += class_counts(slots[part], size, y, self.class_count, weights)
        return counts

    def scores(self, terms: Sequence[FitTerm], base: np.ndarray) -> np.ndarray:
        """(rows, vote columns): the sum of each row's votes."""
        scores = np.tile(base, (len(self), 1))
        for term in terms:
            scores += term.votes.take(self.bins(term.source), axis=0)
        return scores

    def design(self, terms: Sequence[FitTerm]) -> Design:
        bins = [self.bins(term.source) for term in terms]
        return self._design(lambda rows: [one[rows] for one in bins], terms)

    def solved(self, terms: Sequence[FitTerm], base: np.ndarray) -> Fit:
        """The terms fitted to these rows, under the penalty that they have."""
        return solve(self.design(terms), terms, base) if terms else Fit([], self.plain_base)

    def large_design(self, terms: Sequence[FitTerm]) -> Design:
        """The same as `design`, but no column of bins is ever held whole."""

        def bins_of(rows: slice | np.ndarray) -> list[np.ndarray]:
            part = self.take(rows)
            return [part.bins(term.source) for term in terms]

        return self._design(bins_of, terms)

    def _design(self, bins_of: BinsOf, terms: Sequence[FitTerm]) -> Design:
        sizes = [term.size for term in terms]
        return Design.for_classes(bins_of, sizes, self.weights, self.y, self.class_count)
