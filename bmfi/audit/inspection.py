"""The look at a table before training: what each column holds, and what could mislead."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from bmfi.audit.correlated import correlated_findings, rows_to_correlate
from bmfi.audit.drift import order_finding
from bmfi.audit.special_codes import likely_codes, special_finding
from bmfi.audit.table import audit_of
from bmfi.card.settings import for_numeric_features, own_or_common
from bmfi.core.content import sample_by_class
from bmfi.core.dataset import Dataset
from bmfi.core.findings import Finding, standing
from bmfi.core.records import Result, written_as
from bmfi.core.table import Column, Kind, class_counts

_SAMPLE_CELLS = 1_000_000
_LEAST_SAMPLE, _MOST_SAMPLE = 2000, 100_000
_RANGE_COUNTS = (4, 16, 64)
_FEW_VALUES = 6  # A numeric column with no more values than this is treated as labels.
_PRIOR_ROWS = (1, 10, 100)
_MOST_COUNTS = 2_000_000  # Labels times classes. Past this, the rarest labels are pooled.


@dataclass(frozen=True)
class ColumnSummary:
    """One column.

    strength: the share of the uncertainty about the class that the column alone removes, from 0
        to 1, on rows that are held out. It is None for an ID that reading left out.
    """

    name: str
    kind: Kind
    missing_share: float
    distinct: int
    strength: float | None


@dataclass(frozen=True, repr=False, kw_only=True)
class Inspection(Result):
    """What `inspect` found. `classes` has the rows of each class, or their weight."""

    headline = ("source", "rows", "target", "columns", "findings")

    source: str = written_as("data")
    rows: int
    target: str = written_as("class")
    classes: dict[str, float]
    columns: tuple[ColumnSummary, ...]
    findings: tuple[Finding, ...]

    def findings_on(self, column: str) -> list[str]:
        """The kinds of the findings that are about `column`."""
        return [finding.kind for finding in self.findings if finding.column == column]

    def to_dict(self) -> dict[str, Any]:
        """A row for each column."""
        rows = [asdict(column) for column in self.columns]
        table = {field.name: [row[field.name] for row in rows] for field in fields(ColumnSummary)}
        return table | {"findings": [" ".join(self.findings_on(name)) for name in table["name"]]}


def inspect(data: Dataset, special: Mapping[str, Sequence[float]]) -> Inspection:
    """Describe each column, and say what training would do. `special` are the known codes."""
    data = data.without_weightless_rows()
    known_codes = for_numeric_features("special", special, data, False)
    audit = audit_of(data, in_use=known_codes)
    mended = audit.data
    findings = [*mended.findings, *correlated_findings(mended, rows_to_correlate(audit.hashes))]
    columns = [
        ColumnSummary(column.name, "nominal", column.missing_share, column.distinct, None)
        for column in data.left_out
    ]
    features = data.features
    for column, strength in zip(features, strengths(data, features, audit.hashes), strict=True):
        values, counts = _known_values(column)
        missing_share = 1 - int(counts.sum()) / len(data)
        columns.append(
            ColumnSummary(column.name, column.kind, missing_share, len(values), strength)
        )
        if column.kind == "numeric" and column.name in mended.feature_names:
            known = own_or_common(known_codes, column.name) or ()
            findings += _special_findings(column, values, counts, known)
    if mended.times is None and not any(finding.kind == "drift" for finding in findings):
        findings += filter(None, [order_finding(mended)])
    place = {name: j for j, name in enumerate(data.column_names)}
    return Inspection(
        source=data.source,
        rows=len(data),
        target=data.target.name,
        classes=dict(zip(data.classes, data.class_weights.tolist(), strict=True)),
        columns=tuple(sorted(columns, key=lambda column: place.get(column.name, 0))),
        findings=standing(findings, data.trusted),
    )


def _known_values(column: Column) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values that are not missing, in order, and the rows that have each."""
    if column.kind == "nominal":
        counts = column.label_counts()
        return np.flatnonzero(counts), counts[counts > 0]
    values, counts = np.unique(column.values, return_counts=True)
    known = ~np.isnan(values)
    return values[known], counts[known]


def _special_findings(
    column: Column, values: np.ndarray, counts: np.ndarray, known: Sequence[float]
) -> list[Finding]:
    finite = np.isfinite(values)
    codes = set(likely_codes(values[finite], counts[finite]))
    if codes <= set(known):
        return []
    # The option has to name the known codes too, as it takes the place of the one given.
    listed = sorted(codes.union(values[np.isin(values, known)].tolist()))
    share = counts[np.isin(values, listed)].sum() / len(column.values)
    return [special_finding(column.name, listed, float(share))]


def strengths(data: Dataset, columns: Sequence[Column], hashes: np.ndarray) -> list[float]:
    """For each column, the share of the class's entropy that it removes: Theil's U, from 0 to 1.

    Each row is predicted from the other rows in its range or with its label, so that noise and
    IDs score 0. `hashes` are those of the rows, by which a long table is sampled.
    """
    class_count = len(data.classes)
    size = min(max(_SAMPLE_CELLS // max(len(columns), 1), _LEAST_SAMPLE), _MOST_SAMPLE)
    rows, stands_for = sample_by_class(hashes, data.y, max(size // class_count, 30))
    y, weights = data.y[rows], data.weights[rows] * stands_for
    # A row whose weight is a count holds many observations, and just one of them is left out.
    observations = weights if data.weights_are == "relative" else stands_for
    totals = np.bincount(y, weights, class_count)
    if np.count_nonzero(totals) < 2:
        return [0.0] * len(columns)
    # The ranges are cut as if the classes were equally common, so that a rare class gets some.
    balanced = weights / totals[y]
    return [
        max(
            _entropy_removed(cells, y, weights, observations, totals)
            for cells in _divisions(column.take(rows), balanced, class_count)
        )
        for column in columns
    ]


def _divisions(column: Column, weights: np.ndarray, class_count: int) -> list[np.ndarray]:
    """Each row's cell, for some coarse and fine ways to divide the column."""
    values, cells = np.unique(column.values, return_inverse=True)
    if column.kind == "nominal" or len(values) <= _FEW_VALUES:
        rank = np.argsort(np.argsort(-np.bincount(cells), kind="stable"))
        return [np.minimum(rank, _MOST_COUNTS // class_count)[cells]]
    shares = np.bincount(cells, weights) / weights.sum()
    middles = (shares.cumsum() - shares / 2).round(9)
    return [
        np.where(np.isnan(values), count + 1, (middles * count).astype(np.intp))[cells]
        for count in _RANGE_COUNTS
    ]


def _entropy_removed(
    cells: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    observations: np.ndarray,
    totals: np.ndarray,
) -> float:
    shape = int(cells.max()) + 1, y, len(totals)
    counts = class_counts(cells, *shape, weights)
    cell, k = np.nonzero(counts)
    held, in_cell = counts[cell, k], counts.sum(axis=1)[cell]
    left_out = np.minimum(class_counts(cells, *shape, weights * observations)[cell, k] / held, held)
    prior = totals[k] / totals.sum()
    smoothing = np.array(_PRIOR_ROWS)[:, None] * np.average(observations, weights=weights)
    predicted = (held - left_out + smoothing * prior) / (in_cell - left_out + smoothing)
    least_loss = (-np.log(predicted) @ held).min()
    return round(max(0.0, float(1 - least_loss / (-np.log(prior) @ held))), 4)
