"""Published voting: the BMFI paper's intervals, and its VM1 and VM2 votes."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bmfi.card.bins import Binning, seen_labels
from bmfi.card.settings import MERGE_RULES, Settings
from bmfi.card.terms import Term
from bmfi.card.voting import PublishedVoting
from bmfi.core.dataset import Dataset
from bmfi.core.errors import SettingsError
from bmfi.core.messages import option, progress
from bmfi.core.table import Column
from bmfi.learn.cut_values import midpoint, point_intervals
from bmfi.learn.published.merge_rules import TIE, merge, same_action_starts, tie_breaker
from bmfi.stakes.matrix import BenefitMatrix

_ROWS_FOR_THREADS = 100_000  # With fewer, two threads would mostly wait for each other.


def published_votes(
    data: Dataset, matrix: BenefitMatrix, settings: Settings
) -> tuple[PublishedVoting, tuple[Term, ...]]:
    """The voting that the settings lead to, and the features with their votes."""
    method, rules = method_and_rules(data, matrix, settings)
    features = published_features(data, matrix, method, rules, settings.unscaled)
    return PublishedVoting(method, rules), features


def method_and_rules(
    data: Dataset, matrix: BenefitMatrix, settings: Settings
) -> tuple[str, tuple[str, ...]]:
    """The voting method and merge rules, by the paper's rule of thumb where none are chosen."""
    method = settings.voting
    if method == "paper":
        stakes = np.ptp(matrix.mean(data.table, data.weights), axis=0)
        highest = stakes[data.class_weights > 0].max()
        # The mean of a formula is rounded differently for another order of the rows.
        rarest_matters = stakes[data.rarest_class] >= highest * (1 - TIE)
        method = "vm1" if rarest_matters and not matrix.has_extra_actions else "vm2"
    if method == "vm1" and matrix.has_extra_actions:
        raise SettingsError(
            "VM1 can only answer with a class, and the matrix has other actions. "
            f"Use {option('voting', 'vm2')} or fitted."
        )
    usual = MERGE_RULES if method == "vm1" else ("sb", "hc")
    chosen = usual if settings.generalize is None else settings.generalize
    return method, tuple(rule for rule in MERGE_RULES if rule in chosen)


def published_features(
    data: Dataset, matrix: BenefitMatrix, method: str, rules: Sequence[str], unscaled: bool = False
) -> tuple[Term, ...]:
    """Every feature that has values, with votes by `method`, "vm1" or "vm2"."""
    # VM1 is VM2 under the matrix in which only a right answer counts.
    worth = matrix.mean(data.table, data.weights) if method == "vm2" else np.eye(len(data.classes))
    merger = _Merger(data, matrix, worth, rules)
    class_totals = _class_totals(data)

    def feature_of(column: Column) -> Term:
        if column.kind == "nominal":
            binning = seen_labels(column)
            counts = binning.counts(binning.slots(column), data.target, data.weights)
        else:
            binning, counts = merger.intervals(column)
        shares = counts / class_totals  # The paper calls these shares r.
        if not unscaled:
            shares[:-1] /= shares[:-1].sum(axis=1, keepdims=True)
        shares[-1] = 0  # A missing value does not vote.
        return Term(binning, counts, shares @ worth.T + 0.0)

    columns = [column for column in data.features if not column.missing.all()]
    features: list[Term] = []
    with ThreadPoolExecutor(2) as pool:
        each = pool.map if len(data) >= _ROWS_FOR_THREADS else map
        for feature in each(feature_of, columns):
            features.append(feature)
            progress("Merging intervals", len(features), len(columns))
    return tuple(features)


def _class_totals(data: Dataset) -> np.ndarray:
    """Divisors that give a class without rows a share of 0."""
    return np.where(data.class_weights > 0, data.class_weights, np.inf)


class _Merger:
    """Merges the distinct values of numeric features into intervals.

    Class weights times one of the `_to_...` matrices give the sums that a merge rule reads. Ties
    in them are broken by the names' sorted order, and so never by rounding.
    """

    def __init__(
        self, data: Dataset, matrix: BenefitMatrix, worth: np.ndarray, rules: Sequence[str]
    ) -> None:
        self._data, self._rules = data, rules
        class_ties = tie_breaker(_sorted_rank(data.classes))
        action_ties = tie_breaker(_sorted_rank(matrix.actions))
        self._to_frequencies = np.eye(len(data.classes)) - class_ties
        self._to_votes = _above_worst(worth.T, action_ties) / _class_totals(data)[:, None]
        self._to_earnings = _above_worst(matrix.numbers.T, action_ties)
        self._row_earnings = None
        if matrix.per_row:
            earnings = _above_worst(matrix.earnings(data.y, data.table), action_ties)
            self._row_earnings = earnings.T * data.weights

    def intervals(self, column: Column) -> tuple[Binning, np.ndarray]:
        """The merged intervals, and their class weights with a last row for "missing"."""
        data = self._data
        values, counts = point_intervals(column.values, data.y, data.weights, len(data.classes))
        if self._row_earnings is None:
            earnings = self._to_earnings.T @ counts[:-1].T
        else:
            value_of_row = np.unique(column.values, return_inverse=True)[1]
            sums = [np.bincount(value_of_row, of_action) for of_action in self._row_earnings]
            earnings = np.vstack(sums)[:, : len(values)]

        starts = same_action_starts(earnings) if "sb" in self._rules else np.arange(len(values))
        if set(self._rules) - {"sb"} and len(starts) > 1:
            joined = np.add.reduceat(counts[:-1].T, starts, axis=1)
            kept = merge(
                self._to_frequencies.T @ joined,
                np.add.reduceat(earnings, starts, axis=1),
                self._to_votes.T @ joined,
                self._rules,
            )
            starts = starts[kept]
        cuts = tuple(map(midpoint, values[starts[1:] - 1].tolist(), values[starts[1:]].tolist()))
        merged_counts = np.add.reduceat(counts, np.append(starts, len(values)))
        return Binning(column.name, column.kind, cuts), merged_counts


def _above_worst(amounts: np.ndarray, action_ties: np.ndarray) -> np.ndarray:
    """Amounts with a column an action, less the worst in their row, and with ties broken.

    Only the differences between actions matter. Without this, a large sum that is added to every
    benefit would make real differences look like rounding.
    """
    gains = amounts - amounts.min(axis=1, keepdims=True)
    return gains - (gains.max() or 1.0) * action_ties


def _sorted_rank(names: Sequence[str]) -> np.ndarray:
    return np.argsort(sorted(range(len(names)), key=names.__getitem__))
