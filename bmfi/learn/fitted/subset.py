"""Choosing steps under a quadratic loss, prices and limits: forward selection, then swaps."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Self

import numpy as np

from bmfi.learn.fitted import tuning
from bmfi.learn.ties import first_greatest, greatest_first

_SWEEPS_AT_ONCE = 24


@dataclass(frozen=True, eq=False)
class Quadratic:
    """Least squares in the steps' sizes, for each vote column, with the `chosen` steps fitted.

    The sweep operator adds or drops a step without solving anew. Each sweep takes an outer product
    from the (columns, steps, steps) `gram`. These wait in `left` and `right`, to be taken many at
    once. A chosen step has its size in place of a slope. `effect` is what the chosen steps explain.
    """

    gram: np.ndarray
    left: np.ndarray
    right: np.ndarray
    diagonal: np.ndarray
    slopes: np.ndarray
    chosen: np.ndarray
    effect: float = 0.0

    @classmethod
    def of(cls, gram: np.ndarray, slopes: np.ndarray) -> Self:
        """With no step chosen. Sweeps lose fewest digits where the diagonal is 1."""
        scales = np.sqrt(gram.diagonal(axis1=1, axis2=2))
        gram, none = gram / scales[:, None] / scales[:, :, None], gram[:, :0]
        return cls(gram, none, none, 1 + 0 * scales, slopes / scales, np.zeros(gram.shape[1], bool))

    @cached_property
    def worth(self) -> np.ndarray:
        """For each step, the effect that adding it would gain, or that dropping it would lose."""
        return (self.slopes**2 / np.abs(self.diagonal)).sum(axis=0)

    def _row(self, step: int) -> np.ndarray:
        return self.gram[:, step] - (self.left[:, None, :, step] @ self.right)[:, 0]

    def toggled(self, step: int) -> Self:
        """With the step added, or dropped if it was chosen."""
        pivot, sign = self.diagonal[:, step], -1 if self.chosen[step] else 1
        row = self._row(step)
        row[:, step] = pivot - sign
        shares = row / pivot[:, None]
        gram, left = self.gram, np.hstack([self.left, shares[:, None]])
        right = np.hstack([self.right, row[:, None]])
        if left.shape[1] == _SWEEPS_AT_ONCE:
            gram, left, right = gram - left.swapaxes(1, 2) @ right, left[:, :0], right[:, :0]
        diagonal = self.diagonal - shares * row
        diagonal[:, step] = -1 / pivot
        slopes = self.slopes - shares * self.slopes[:, step, None]
        chosen = self.chosen ^ (np.arange(len(self.chosen)) == step)
        effect = self.effect + sign * self.worth[step]
        return type(self)(gram, left, right, diagonal, slopes, chosen, effect)

    def toggling(self, steps: np.ndarray) -> Self:
        fit = self
        for step in steps:
            fit = fit.toggled(step)
        return fit

    def worth_without(self, step: int) -> np.ndarray:
        """What `worth` would be for the steps that are not chosen, were this one dropped."""
        row = self._row(step)
        shares = row / self.diagonal[:, step, None]
        slopes = self.slopes - shares * self.slopes[:, step, None]
        curvature = np.maximum(self.diagonal - shares * row, 1e-12)
        return (slopes**2 / curvature).sum(axis=0) * ~self.chosen


@dataclass(frozen=True, eq=False)
class Costs:
    """What each step costs, and how much may be spent.

    term_of, step_lines, prices, signs: for each step its term, the lines that it adds, the price of
        a line, and the sign that it must have, or 0.
    entry_lines, required: for each term the lines that it adds by being there at all, and whether
        it must be there with all its steps.
    features: (terms, features), which ones each term reads.
    """

    term_of: np.ndarray
    step_lines: np.ndarray
    prices: np.ndarray
    signs: np.ndarray
    entry_lines: np.ndarray
    required: np.ndarray
    features: np.ndarray
    max_lines: float
    max_features: float

    def terms_in(self, chosen: np.ndarray) -> np.ndarray:
        present = self.required.copy()
        present[self.term_of[chosen]] = True
        return present

    def total(self, chosen: np.ndarray) -> float:
        """The price of these steps. A term enters at the price of its cheapest."""
        cheapest = np.full(len(self.required), np.inf)
        np.minimum.at(cheapest, self.term_of[chosen], self.prices[chosen])
        entries = np.where(np.isfinite(cheapest), cheapest, 0) @ self.entry_lines
        return float(entries + self.prices[chosen] @ np.maximum(self.step_lines[chosen], 0.1))

    def added_lines(self, chosen: np.ndarray) -> np.ndarray:
        """The lines that each step would add; infinity if it is chosen or would pass a limit."""
        present = self.terms_in(chosen)
        # A vote for "missing" costs no line once its feature is there, but must still do something.
        added = self.step_lines + np.where(present, 0, self.entry_lines)[self.term_of]
        lines = self.step_lines[chosen].sum() + self.entry_lines[present].sum()
        allowed = ~chosen & (added <= self.max_lines - lines)
        if np.isfinite(self.max_features):
            features = (self.features | self.features[present].any(axis=0)).sum(axis=1)
            allowed &= (features <= self.max_features)[self.term_of]
        return np.where(allowed, added + 0.1 * (self.step_lines == 0), np.inf)


def best_subset(empty: Quadratic, costs: Costs) -> np.ndarray:
    """A flag for each step."""
    fit = empty.toggling(np.flatnonzero(costs.required[costs.term_of]))
    nothing = empty.chosen
    best = _improved(fit, costs, nothing)
    is_interaction = (costs.features.sum(axis=1) > 1)[costs.term_of]
    if is_interaction.any():
        # An interaction looks cheap at first, and can then shut out features that are worth more.
        best = _better(
            best, _improved(_improved(fit, costs, is_interaction), costs, nothing), costs
        )
    return best.chosen


def _better(first: Quadratic, second: Quadratic, costs: Costs) -> Quadratic:
    net_effects = [fit.effect - costs.total(fit.chosen) for fit in (first, second)]
    return (first, second)[first_greatest(np.array(net_effects))]


def _improved(fit: Quadratic, costs: Costs, barred: np.ndarray) -> Quadratic:
    """Filled up, and then with steps dropped, or swapped for better ones, where that pays."""
    best = _filled(fit, costs, barred)
    for steps in islice(_removals(best, costs), tuning.MOST_REMOVALS):
        if best.chosen[steps].all() and (len(steps) > 1 or _may_go(best, steps[0], costs)):
            others = barred | np.isin(np.arange(len(barred)), steps)
            best = _better(best, _filled(best.toggling(steps), costs, others), costs)
    return best


def _may_go(fit: Quadratic, step: int, costs: Costs) -> bool:
    """Whether the step is too weak for the lines that it brings, or another would do better."""
    lines = costs.step_lines[step] + costs.entry_lines[costs.term_of[step]]
    return bool(fit.worth[step] < max(lines * costs.prices[step], fit.worth_without(step).max()))


def _filled(fit: Quadratic, costs: Costs, barred: np.ndarray) -> Quadratic:
    """With steps added, the most effect for each line first, while any fits and pays."""
    while True:
        per_line = fit.worth / costs.added_lines(fit.chosen)
        pays = ~barred & (per_line > costs.prices) & (costs.signs * fit.slopes[0] >= 0)
        if not pays.any():
            return fit
        fit = fit.toggled(first_greatest(per_line * pays))


def _removals(fit: Quadratic, costs: Costs) -> Iterator[np.ndarray]:
    """Sets of steps to try the card without: single steps, a few, and whole terms."""
    optional = np.flatnonzero(fit.chosen & ~costs.required[costs.term_of])
    weakest = optional[greatest_first(-fit.worth[optional])]
    yield from weakest[:, None]
    # A new feature needs two lines or more, which no single step frees.
    cuts = weakest[costs.step_lines[weakest] > 0]
    yield from (cuts[:count] for count in range(2, min(len(cuts), 4) + 1))
    terms = np.unique(costs.term_of[optional])
    worth = np.bincount(costs.term_of[optional], fit.worth[optional])[terms]
    for term in terms[greatest_first(-worth)[: tuning.TERMS_TRIED]]:
        yield optional[costs.term_of[optional] == term]
    if np.isfinite(costs.max_features):
        # A feature that interactions read is freed only when all its terms go together.
        for reads_feature in costs.features.T:
            steps = optional[reads_feature[costs.term_of[optional]]]
            if len(np.unique(costs.term_of[steps])) > 1:
                yield steps
