"""The conditions that each feature can offer to an interaction, and what each costs to name.

A cost is in nats: the log of the number of like conditions that could have been picked instead.
The more there were, the more evidence it takes to believe that this one is no accident.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bmfi.card.bins import Binning, Range
from bmfi.card.terms import AllOf, Condition
from bmfi.core.content import evenly_spaced
from bmfi.core.table import Column
from bmfi.learn import shapes
from bmfi.learn.fitted import tuning
from bmfi.learn.fitted.rows import Rows
from bmfi.learn.fitted.terms import STEP, FitTerm
from bmfi.learn.ties import first_greatest, greatest_first

_BLOCK = 2500  # Past this many features, pairs are sought within blocks of them only.
_WORK = 8e9  # The multiplications that one block may take.

Part = tuple[int, int]  # A feature's position, and the number of one of its conditions.
Candidate = tuple[Part, ...]


class Split(NamedTuple):
    """A condition and its opposite among the known values, as cells of a feature.

    A cell is a bin, or all the rare labels. The opposite is empty if a card could not print it.
    The scan of all pairs tries only the `coarse` splits.
    """

    cells: Sequence[int]
    opposite: Sequence[int]
    rivals: int
    coarse: bool = True
    direction: int = 0


class Conditions:
    """The conditions of all the searched features. Conditions 2i and 2i + 1 are opposites.

    cells: (features, rows), the cell of each row.
    meets: (features, conditions, cells), whether the cell meets the condition.
    costs: (features, conditions), with the feature's own; infinity where there is no condition.
    signs: the sign that `monotone` requires of the vote of a line with the condition, or 0.
    """

    def __init__(
        self,
        terms: Sequence[FitTerm],
        rows: Rows,
        directions: Mapping[str, int],
        feature_costs: Sequence[float],
    ) -> None:
        self.binnings = [term.source for term in terms if isinstance(term.source, Binning)]
        self.cell_of_bin, splits = zip(*(_splits(t, rows, directions) for t in terms), strict=True)
        features = zip(self.binnings, self.cell_of_bin, strict=True)
        self.cells = np.stack([cell.astype(np.int16)[rows.bins(one)] for one, cell in features])
        shape = len(terms), 2 * max(1, *map(len, splits))
        self.meets = np.zeros((*shape, 1 + max(map(max, self.cell_of_bin))), bool)
        self.costs, self.signs = np.full(shape, np.inf), np.zeros(shape, int)
        self.coarse: list[Part] = []
        for j, of_feature in enumerate(splits):
            for i, split in enumerate(of_feature):
                self.coarse += [(j, 2 * i)] * split.coarse
                self.signs[j, 2 * i : 2 * i + 2] = -split.direction, split.direction
                for number, cells in enumerate((split.cells, split.opposite), 2 * i):
                    if cells:
                        self.meets[j, number, list(cells)] = True
                        self.costs[j, number] = feature_costs[j] + math.log(split.rivals)

    def met(self, candidates: Sequence[Candidate], cells: np.ndarray) -> np.ndarray:
        """(candidates, rows): whether the rows that have these `cells` meet all the conditions."""
        parts = {part for candidate in candidates for part in candidate}
        of_part = {part: self.meets[part].take(cells[part[0]]) for part in parts}
        met = np.ones((len(candidates), cells.shape[1]), bool)
        for row, candidate in zip(met, candidates, strict=True):
            for part in candidate:
                row &= of_part[part]
        return met

    def naming_costs(
        self, candidates: Sequence[Candidate], found: Sequence[Candidate]
    ) -> np.ndarray:
        """A condition of an interaction that is `found` already, or its opposite, is one of few."""
        known, costs = {part for candidate in found for part in candidate}, self.costs.copy()
        for j, number in known:
            both = [number, number ^ 1]
            costs[j, both] = np.minimum(costs[j, both], math.log(1 + 2 * len(known)))
        # Two conditions in either order are one candidate. A third gets no such discount, since it
        # must earn the trouble of reading it.
        return np.array([sum(costs[part] for part in one) for one in candidates]) - math.log(2)

    def as_source(self, candidate: Candidate) -> AllOf:
        return AllOf(tuple(map(self._condition, candidate)))

    def _condition(self, part: Part) -> Condition:
        binning, cell_of_bin = self.binnings[part[0]], self.cell_of_bin[part[0]]
        slots = np.flatnonzero(self.meets[part][cell_of_bin][binning.bin_of_slot]).tolist()
        if binning.kind == "nominal":
            return Condition(Binning(binning.name, "nominal", labels=binning.labels), tuple(slots))
        if slots[0] >= binning.interval_count:
            uncut = Binning(binning.name, binning.kind, special=binning.special)
            return Condition(uncut, (slots[0] - len(binning.cuts),))
        ends = (None, *binning.cuts, None)
        values = Range(ends[slots[0]], ends[slots[-1] + 1], binning.kind)
        return Condition.of_range(binning.name, values, binning.special)


def _splits(
    term: FitTerm, rows: Rows, directions: Mapping[str, int]
) -> tuple[np.ndarray, list[Split]]:
    """The cell of each of the feature's bins, and its splits."""
    binning = term.source
    assert isinstance(binning, Binning)
    weights = np.bincount(rows.bins(binning), rows.weights, term.size)
    if binning.kind == "nominal":
        return _label_sets(term, binning, weights)
    return np.arange(term.size), _ranges(term, binning, weights, directions.get(binning.name, 0))


def _ranges(term: FitTerm, binning: Binning, weights: np.ndarray, direction: int) -> list[Split]:
    count = binning.interval_count
    # A vote for one end of a feature could give its peak or valley a second turn.
    cuts = range(0) if shapes.turns(direction) else range(1, count)
    # The scan tries evenly spaced cuts, and those where the feature's own votes jump most.
    below = weights[:count].cumsum()[:-1] / max(weights[:count].sum(), 1e-300)
    even = np.searchsorted(below, np.arange(1, tuning.EVEN_CUTS) / tuning.EVEN_CUTS - 1e-9)
    jumps = (term.coefficients[term.parts == STEP] ** 2).sum(axis=1)
    chosen = {*np.minimum(even, count - 2), *greatest_first(jumps)[: tuning.STRONG_CUTS]}
    # Neighbouring cuts divide the rows almost alike, so many of them count as few rivals.
    rivals = min(len(cuts), tuning.EVEN_CUTS + tuning.STRONG_CUTS)
    coarse = [cut for cut in cuts if cut - 1 in chosen or len(cuts) == rivals]
    splits = [Split(range(c), range(c, count), rivals, c in coarse, direction) for c in cuts]
    if not direction:
        splits += [Split(range(*band), (), rivals**2, False) for band in combinations(coarse, 2)]
    codes = [cell for cell in range(count, term.size) if weights[cell]]
    known = range(count) if len(codes) == 1 and weights[:count].any() else ()
    return splits + [Split([cell], known, 1 + len(codes)) for cell in codes]


def _label_sets(
    term: FitTerm, binning: Binning, weights: np.ndarray
) -> tuple[np.ndarray, list[Split]]:
    """The common labels are cells 0, 1 and so on, in the order of their votes."""
    common = greatest_first(weights[:-1])[: tuning.COMMON_LABELS]
    common = common[weights[common] > 0]
    votes = term.votes[common] - term.votes[common].mean(axis=0)
    common = common[greatest_first(votes[:, first_greatest((votes**2).sum(axis=0))])]
    count = len(common)
    cell_of_bin = np.full(term.size, count)
    cell_of_bin[common], cell_of_bin[-1] = np.arange(count), count + 1

    known = range(count + bool((cell_of_bin == count).any()))
    listable = known if len(binning.labels) <= tuning.MOST_LISTED else ()
    singles = [(cell,) for cell in range(count if len(known) > 2 else len(known) - 1)]
    coarse = [*singles, *(range(end) for end in range(2, count - 1))]
    pairs = list(combinations(range(count), 2)) if len(known) > 3 else []
    splits = [Split([count + 1], (), 2)] if weights[-1] else []
    for sets, rivals in ((coarse, len(coarse)), (pairs, len(coarse) + len(pairs))):
        for cells in sets:
            opposite = [cell for cell in listable if cell not in cells]
            splits.append(Split(cells, opposite, rivals, sets is coarse))
    return cell_of_bin, splits


def searched_features(
    names: Sequence[str], fitted: Sequence[FitTerm], rows: Rows, residuals: np.ndarray
) -> list[str]:
    """The strongest `fitted` features, and those of the pairs that look most striking.

    To find those, each feature is cut in half and one matrix product is taken over some of the
    rows. Its work is capped, so it does not grow with the square of the features.
    """
    if len(names) <= tuning.SEARCHED_FEATURES:
        return list(names)
    strongest = greatest_first(np.array([term.effect for term in fitted]))[
        : tuning.STRONGEST_FEATURES
    ]
    chosen = {fitted[j].feature_names[0] for j in strongest}
    some = evenly_spaced(len(rows), int(_WORK / min(len(names), _BLOCK) ** 2))
    strengths, pairs = [], []
    for start in range(0, len(names), _BLOCK):
        block = names[start : start + _BLOCK]
        halves = np.stack([_halved(rows.table[name].take(some)) for name in block])
        products = np.abs((halves * residuals[some]) @ halves.T)
        np.fill_diagonal(products, 0)
        partners = products.round(6).argmax(axis=1)
        strengths.append(products.max(axis=1))
        pairs += [{name, block[partner]} for name, partner in zip(block, partners, strict=True)]
    for place in greatest_first(np.concatenate(strengths)):
        if len(chosen | pairs[place]) <= tuning.SEARCHED_FEATURES:
            chosen |= pairs[place]
    return sorted(chosen)


def _halved(column: Column) -> np.ndarray:
    """For each row, which half of the column it is in, with a mean of 0."""
    _, place, counts = np.unique(column.values, return_inverse=True, return_counts=True)
    # Numbers are halved in their order, and labels from the commonest down.
    order = np.arange(len(counts))
    if column.kind == "nominal":
        order = np.argsort(-counts, kind="stable")
    in_first_half = np.zeros(len(counts))
    in_first_half[order[: 1 + np.abs(2 * counts[order].cumsum() - len(place)).argmin()]] = 1
    return in_first_half[place] - in_first_half @ counts / len(place)
