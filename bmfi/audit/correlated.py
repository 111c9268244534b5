"""Features that say nearly the same, so that their votes can offset each other."""

from collections.abc import Collection

import numpy as np

from bmfi.core.content import rows_by_hash
from bmfi.core.dataset import Dataset
from bmfi.core.findings import Finding
from bmfi.core.messages import listed
from bmfi.core.table import Column

_CORRELATED = 0.9
_FEWEST_ROWS = 30
_SAMPLE_ROWS = 3000
_MOST_COLUMNS = 500  # The work grows with the square of their number.


def rows_to_correlate(hashes: np.ndarray) -> np.ndarray:
    """All the rows of a short table and a sample of a long one, by their `hashes`."""
    return rows_by_hash(hashes, _SAMPLE_ROWS)


def correlated_findings(
    data: Dataset, rows: np.ndarray, in_use: Collection[str] | None = None
) -> list[Finding]:
    """One finding for each set of numeric features that are linked by a high rank correlation.

    With `in_use`, a pair counts only if it holds one of those features.
    """
    columns = [c for c in data.features if c.kind != "nominal" and c.name not in data.trusted]
    columns.sort(key=lambda column: (in_use is not None and column.name not in in_use, column.name))
    names = [column.name for column in columns[:_MOST_COLUMNS]]
    if len(names) < 2 or len(data) < _FEWEST_ROWS:
        return []
    sample = data.table.only(names).take(rows)
    ranks = np.array([_standard_ranks(column) for column in sample.columns])
    counted = sum(in_use is None or name in in_use for name in names)  # Those in use come first.
    correlations = np.zeros((len(names), len(names)))
    correlations[:counted] = np.abs(np.triu(ranks[:counted] @ ranks.T, 1)).round(6)
    set_of = np.arange(len(names))
    for i, j in np.argwhere(correlations >= _CORRELATED):
        if set_of[i] != set_of[j]:
            set_of[set_of == set_of[j]] = set_of[i]
    findings = []
    for number in np.flatnonzero(np.bincount(set_of) > 1):
        members = np.flatnonzero(set_of == number)
        closest = correlations[np.ix_(members, members)].max()
        ordered = [name for name in data.feature_names if name in {names[i] for i in members}]
        findings.append(_finding(ordered, closest))
    return findings


def _standard_ranks(column: Column) -> np.ndarray:
    """Ranks with a mean of 0 and a length of 1. A missing value takes the mean."""
    values = column.values
    known = ~np.isnan(values)
    counts = np.unique(values[known], return_counts=True)[1]
    ranks = np.zeros(len(known))
    # Two columns that differ from their usual value in the same few rows prove nothing.
    if known.sum() - counts.max(initial=0) >= _FEWEST_ROWS / 3:
        place = np.unique(values[known], return_inverse=True)[1]
        ranks[known] = (counts.cumsum() - counts / 2)[place] - known.sum() / 2
        ranks /= np.linalg.norm(ranks)
    return ranks


def _finding(names: list[str], closest: float) -> Finding:
    how_much = f"{'up to ' if len(names) > 2 else ''}{closest:.2f}"
    message = (
        f"{listed(names, 5)} are closely correlated ({how_much} by rank). Their votes can offset "
        "each other, so read them together, or leave one out, as with {ignore}."
    )
    return Finding("correlated", names[-1], message, ignore=[names[-1]])
