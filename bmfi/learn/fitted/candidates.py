"""A shortlist of interactions, from the residuals of the model so far.

Two conditions are judged by the contrast in their two-by-two table of residuals, which is what no
vote for either one alone could explain. So a pair is found even if each tells nothing by itself.
"""

from collections.abc import Iterable, Sequence
from itertools import combinations, product

import numpy as np

from bmfi.learn.fitted import tuning
from bmfi.learn.fitted.conditions import Candidate, Conditions
from bmfi.learn.fitted.design import indicators
from bmfi.learn.ties import first_greatest, first_least, greatest_first

_CELL_RIDGE = 0.5  # This keeps a few surprising rows in a near-empty cell from looking large.

Lead = tuple[int, Candidate]  # A vote column, and conditions that look promising for it.


def contrast(
    both: np.ndarray, first: np.ndarray, second: np.ndarray, all_rows: np.ndarray
) -> np.ndarray:
    """The chi-square of the interaction in a two-by-two table.

    Each argument holds the sums of the slopes and of the curvature, along its first axis.
    """
    cells = (both, first - both, second - both, all_rows - first - second + both)
    difference = variance = np.zeros(())
    for sign, (slopes, curvature) in zip((1, -1, -1, 1), cells, strict=True):
        cell_variance = 1 / (np.maximum(curvature, 0) + _CELL_RIDGE)
        difference = difference + sign * slopes * cell_variance
        variance = variance + cell_variance
    return difference**2 / variance


class Shortlist:
    """The search among some rows, which have these `cells`.

    residuals: (2, vote columns, rows), each row's slope and curvature.
    """

    def __init__(self, conditions: Conditions, cells: np.ndarray, residuals: np.ndarray) -> None:
        self.conditions, self.cells, self.residuals = conditions, cells, residuals
        features, _, width = conditions.meets.shape
        self.in_cells = indicators(cells.T + width * np.arange(features), features * width).T
        self.meets = conditions.meets[:, ::2].astype(float)
        self.alone, self.totals = self._sums(residuals), residuals.sum(axis=2)

    def candidates(self) -> list[Candidate]:
        """The best pairs, with finer conditions too, and the best of those with a third."""
        pairs = self._best_pairs()
        corners = self._corners(self._refined(pairs))
        numbers, promises = self._additions(corners)
        order = greatest_first(promises.ravel())[: tuning.TRIPLES]
        triples = [
            (corners[i][0], (*corners[i][1], (j, int(numbers[j, i]))))
            for j, i in (divmod(int(place), len(corners)) for place in order)
            if promises[j, i] > -np.inf
        ]
        refined = self._refined(triples)
        found = [parts for _, parts in self._corners(pairs) + corners + triples + refined]
        # Refining can leave one condition with nothing to do, so each is left out in turn.
        found += [pair for _, parts in refined for pair in combinations(parts, 2)]
        return list(dict.fromkeys(tuple(sorted(parts)) for parts in found))

    def _best_pairs(self) -> list[Lead]:
        """For the most promising pairs of features, the best of their coarse conditions."""
        coarse = self.conditions.coarse
        feature, number = np.array(coarse).T
        met = self.conditions.met([(part,) for part in coarse], self.cells).astype(float)
        costs, promises = self.conditions.costs[feature, number], []
        for of_column in self.residuals.swapaxes(0, 1):
            both = np.stack([met * values @ met.T for values in of_column])
            alone, totals = of_column @ met.T, of_column.sum(axis=1)[:, None, None]
            effects = contrast(both, alone[:, :, None], alone[:, None], totals)
            promises.append(effects - costs[:, None] - costs)
        promise = np.where(feature[:, None] < feature, promises, -np.inf)
        pairs: list[Lead] = []
        while len(pairs) < tuning.PAIRS and promise.max() > -np.inf:
            column, a, b = np.unravel_index(first_greatest(promise), promise.shape)
            pairs.append((int(column), (coarse[a], coarse[b])))
            promise[:, np.outer(feature == feature[a], feature == feature[b])] = -np.inf
        return pairs

    def _corners(self, leads: Iterable[Lead]) -> list[Lead]:
        """With each condition both ways round."""
        return [
            (column, corner)
            for column, parts in leads
            for corner in product(*([(j, number), (j, number ^ 1)] for j, number in parts))
            if all(self.conditions.costs[part] < np.inf for part in corner)
        ]

    def _refined(self, leads: Sequence[Lead]) -> list[Lead]:
        """With each condition in turn replaced by its feature's best, given the others."""
        for _ in leads[0][1] if leads else ():
            numbers, _ = self._additions([(column, parts[1:]) for column, parts in leads])
            leads = [
                (column, (*others, (j, int(numbers[j, i]))))
                for i, (column, ((j, _), *others)) in enumerate(leads)
            ]
        return list(leads)

    def _additions(self, leads: Sequence[Lead]) -> tuple[np.ndarray, np.ndarray]:
        """(features, leads): the feature's best condition to add to the lead, and its promise."""
        columns, parents = map(list, zip(*leads, strict=True))
        values = self.residuals[:, columns] * self.conditions.met(parents, self.cells)
        both, in_lead = self._sums(values), values.sum(axis=2)[:, None, None]
        effects = contrast(
            both, in_lead, self.alone[..., columns], self.totals[:, None, None, columns]
        )
        promises = effects - self.conditions.costs[:, ::2, None]
        for i, parent in enumerate(parents):
            promises[[j for j, _ in parent], :, i] = -np.inf
        best = first_least(-promises.swapaxes(0, 1))
        # The contrast is the same both ways round, so the side with the larger residuals is taken.
        inside = np.take_along_axis(both, best[None, :, None], axis=2)[:, :, 0]
        sides = [one[0] ** 2 / (one[1] + _CELL_RIDGE) for one in (inside, in_lead[:, 0] - inside)]
        has_opposite = np.take_along_axis(self.conditions.costs, 2 * best + 1, axis=1) < np.inf
        return 2 * best + (has_opposite & (sides[1] > 1.000001 * sides[0])), promises.max(axis=1)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        """(2, any, rows) values, summed for each even condition: (2, features, splits, any)."""
        in_cells = self.in_cells @ values.reshape(-1, values.shape[2]).T
        sums = self.meets @ in_cells.reshape(len(self.meets), -1, in_cells.shape[1])
        return np.moveaxis(sums.reshape(*sums.shape[:2], 2, -1), 2, 0)
