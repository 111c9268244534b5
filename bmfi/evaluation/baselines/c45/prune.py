"""Pruning a grown C4.5 tree, as J48 does with its default options."""

import math
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bmfi.evaluation.baselines.c45.grow import EPSILON, Node, TrainingRows

CONFIDENCE = 0.25  # This is J48's option -C.
_Z = NormalDist().inv_cdf(1 - CONFIDENCE)
_SLACK = 0.1 + EPSILON  # The smaller tree wins unless it is this many errors worse.


def prune(root: Node, rows: TrainingRows) -> None:
    _collapse(root)
    _Pruner(rows).prune(root, np.arange(len(rows)), rows.weights)


def _collapse(node: Node) -> float:
    """Make a leaf of each subtree that does not lower the training error. Returns that error."""
    if node.children:
        errors = sum(map(_collapse, node.children.values()))
        if errors < node.errors - 1e-3:
            return errors
        node.children = {}
    return node.errors


class _Division(NamedTuple):
    """Some rows, as a node's split divides them.

    counts: the class weights of each branch that gets any rows.
    missing_shares: the part of a row with a missing value that each gets; None if there is none.
    """

    rows: np.ndarray
    weights: np.ndarray
    branches: np.ndarray
    counts: dict[int, list[float]]
    missing_shares: dict[int, float] | None

    def rows_in(self, branch: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows that go down `branch`, and their weights there."""
        if self.missing_shares is None:
            chosen = (self.branches == branch).nonzero()[0]
            return self.rows[chosen], self.weights[chosen]
        is_missing = self.branches < 0
        chosen = ((self.branches == branch) | is_missing).nonzero()[0]
        weights = self.weights[chosen]
        weights[is_missing[chosen]] *= self.missing_shares[branch]
        return self.rows[chosen], weights


class _Pruner:
    def __init__(self, rows: TrainingRows) -> None:
        self.columns = [column.values for column in rows.columns]
        self.class_count = rows.class_count
        # Cells of branches by classes start with the missing values, whose branch is -1.
        self.cell_in_branch_0 = rows.y + rows.class_count
        self.subtree_errors: dict[Node, float] = {}

    def prune(self, node: Node, rows: np.ndarray, weights: np.ndarray) -> float:
        """Prune from the bottom up, with subtree raising. Returns the estimated errors."""
        as_leaf = _estimated_errors(*node.counts)
        if not node.children:
            return as_leaf
        division = self._divide(node, rows, weights)
        # After a subtree is raised it has more rows, and so new counts and perhaps new branches.
        as_tree, children = 0.0, {}
        for branch, counts in division.counts.items():
            child = children[branch] = node.children.get(branch) or Node(counts)
            has_same_rows = child.counts == counts
            child.counts = counts
            if not child.children:
                as_tree += _estimated_errors(*counts)
            elif has_same_rows and child in self.subtree_errors:
                as_tree += self.subtree_errors[child]
            else:
                as_tree += self.prune(child, *division.rows_in(branch))
        node.children = children

        largest = _largest_child(node)
        as_raised = as_leaf
        if largest.children:
            as_raised = self._errors_if_given(largest, rows, weights)
        if as_leaf <= min(as_tree, as_raised) + _SLACK:
            node.children = {}
            return as_leaf
        if as_raised <= as_tree + _SLACK:
            node.feature, node.threshold = largest.feature, largest.threshold
            node.children = largest.children
            return self.prune(node, rows, weights)
        self.subtree_errors[node] = as_tree
        return as_tree

    def _errors_if_given(self, node: Node, rows: np.ndarray, weights: np.ndarray) -> float:
        """The estimated errors of a pruned subtree if it got these rows, old and new."""
        division = self._divide(node, rows, weights)
        errors = 0.0
        for branch, counts in division.counts.items():
            child = node.children.get(branch)
            if child is None or not child.children:
                errors += _estimated_errors(*counts)
            elif counts == child.counts:  # This subtree would get no new rows.
                errors += self.subtree_errors[child]
            else:
                errors += self._errors_if_given(child, *division.rows_in(branch))
        return errors

    def _divide(self, node: Node, rows: np.ndarray, weights: np.ndarray) -> _Division:
        branches = node.branches(self.columns[node.feature][rows])
        classes = self.class_count
        sums = np.bincount(branches * classes + self.cell_in_branch_0[rows], weights).tolist()
        sums += [0.0] * (-len(sums) % classes)  # The last branch may lack the last classes.
        missing, *known = [sums[start : start + classes] for start in range(0, len(sums), classes)]
        counts = {branch: in_branch for branch, in_branch in enumerate(known) if any(in_branch)}
        if not any(missing):
            return _Division(rows, weights, branches, counts, None)
        known_weight = sum(map(sum, counts.values()))
        shares = {branch: sum(in_branch) / known_weight for branch, in_branch in counts.items()}
        for branch, share in shares.items():
            pairs = zip(counts[branch], missing, strict=True)
            counts[branch] = [count + share * missing_count for count, missing_count in pairs]
        return _Division(rows, weights, branches, counts, shares)


def _largest_child(node: Node) -> Node:
    """Of children that weigh the same, Weka takes the last."""
    children = list(node.children.values())
    weights = [sum(child.counts) for child in children]
    least = max(weights) - EPSILON
    return [child for child, weight in zip(children, weights, strict=True) if weight >= least][-1]


@lru_cache(maxsize=4096)  # Most leaves are small, and so alike.
def _estimated_errors(*counts: float) -> float:
    """A pessimistic count of the errors of a leaf with these class weights."""
    weight = sum(counts)
    if weight < EPSILON:
        return 0.0
    errors = weight - max(counts)
    if errors >= 1:
        return _upper_bound(weight, errors)
    without_errors = weight * (1 - CONFIDENCE ** (1 / weight))
    return without_errors + errors * (_upper_bound(weight, 1.0) - without_errors)


def _upper_bound(weight: float, errors: float) -> float:
    """The upper end of Wilson's interval for the errors."""
    if errors + 0.5 >= weight:
        return max(weight, errors)
    rate, z_squared = (errors + 0.5) / weight, _Z * _Z
    margin = _Z * math.sqrt(rate * (1 - rate) / weight + z_squared / (4 * weight * weight))
    return weight * (rate + z_squared / (2 * weight) + margin) / (1 + z_squared / weight)
