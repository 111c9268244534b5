"""Making a training table safe to learn from: without IDs and leaks, and with honest folds."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from bmfi.audit.drift import Drift, find_drift
from bmfi.audit.duplicates import copied_share, copy_groups
from bmfi.audit.ids import Grouping, find_groups, id_finding, is_id
from bmfi.audit.leaks import find_leaks
from bmfi.audit.rare_labels import rare_label_findings
from bmfi.audit.stakes import matrix_findings, stray_class_finding
from bmfi.card.derived import with_derived_features
from bmfi.card.given import BASE, GivenBins, given_features
from bmfi.card.settings import Settings
from bmfi.core import hints, splits
from bmfi.core.content import combined, row_hashes
from bmfi.core.dataset import Dataset
from bmfi.core.findings import Finding, settled, standing
from bmfi.core.messages import quoted
from bmfi.core.packed import sparse_values
from bmfi.core.table import Column
from bmfi.stakes.matrix import BenefitMatrix

COPIES = "copies of a row"  # The name of the groups, if they are no column's.
_LONG_TABLE = 50_000
_LARGEST_JOINED_GROUP = 0.2
_MOST_JOINING_ROUNDS = 20
_NAMED_SPLIT = "The split that you named is used all the same, so held-out figures may flatter."
_COPIES_COUNT = (
    "Folds keep a row and its copies together. In training each copy counts as a row, so remove "
    "any that are mistakes."
)


@dataclass(frozen=True, eq=False)
class Audit:
    """`data` as it is to be learned from, with its findings, and a hash of each row's content."""

    data: Dataset
    hashes: np.ndarray


def audited(data: Dataset, matrix: BenefitMatrix, settings: Settings) -> Audit:
    """The audit of a table that is to be learned from, with its derived features.

    A leak is refused.
    """
    data = with_derived_features(data, settings)
    # A column that the stakes or the settings use as a feature or an amount is no ID and no clock.
    in_use = {*matrix.columns, *settings.monotone, *settings.special, settings.spend or ""}
    data = replace(data, findings=(*data.findings, *matrix_findings(matrix, data)))
    # A whole card that is given back must meet the audit that it met when it was learned.
    audit = audit_of(data, in_use, settings.bins) if BASE in settings.bins else None
    if audit is None or not {*given_features(settings.bins)} <= {*audit.data.feature_names}:
        audit = audit_of(data, {*in_use, *settings.bins}, settings.bins)
    settled(audit.data.findings, source=data.source)
    return audit


def audit_of(
    data: Dataset, in_use: Collection[str] = (), bins: Mapping[str, GivenBins] = {}
) -> Audit:
    """Mend what can be mended, and refuse nothing. Rows count once each, whatever their weight.

    The classes decide only what is left out and how folds are made stricter, never which feature
    is kept, so that looking at all rows cannot flatter a held-out figure.
    """
    rows = data.without_weightless_rows()
    if len(rows) < len(data):
        return _on_all_rows(audit_of(rows, in_use, bins), data)
    sample = _screening_rows(len(data))
    suspects = [column for column in _not_nearly_constant(data) if column.name not in data.trusted]
    may_go = [column for column in suspects if column.name not in in_use]
    if len(data.feature_names) == 1:  # The only feature is what the table is about.
        may_go = [column for column in may_go if _may_name_rows(column)]
    ids = [c for c in may_go if is_id(c, sample, is_first=c.name == data.column_names[0])]
    data = _without(data, ids)
    hashes = _content_hashes(data)
    findings = [*data.findings, *(id_finding(column.name) for column in ids)]

    is_named = any(role is not None for role in (data.folds, data.groups, data.times))
    may_go = [column for column in may_go if column not in ids]
    groupings, copied, groups = _rows_that_belong_together(data, may_go, hashes, sample)
    data = _without(data, [grouping.column for grouping in groupings if grouping.is_id])
    together = data.groups or groups
    units = None if together is None else together.values

    suspects = [column for column in suspects if column.name in data.feature_names]
    findings += find_leaks(data, suspects, hashes, rows_repeat=units is not None)
    clocks = [column for column in may_go if column.name in data.feature_names]
    drift = None if data.times is not None else find_drift(data, clocks, units)
    follows_time = drift is not None and not is_named and _leaves_rows_to_train(drift, groups)
    if not is_named:
        data = replace(data, groups=groups)
    if drift is not None and follows_time:
        data = replace(_without(data, [] if drift.is_feature else [drift.times]), times=drift.times)

    findings += (_group_finding(one, one is groupings[0], is_named) for one in groupings)
    findings += [_duplicates_finding(copied, is_named)] if copied else []
    findings += [_drift_finding(drift, follows_time, is_named)] if drift else []
    findings += rare_label_findings(data, bins)
    findings += filter(None, [stray_class_finding(data)])
    return Audit(replace(data, findings=standing(findings, data.trusted)), hashes)


def _on_all_rows(audit: Audit, data: Dataset) -> Audit:
    """The audit of the rows that have some weight, for a table that has others too."""
    has_weight, part = data.weights > 0, audit.data

    def spread(values: np.ndarray) -> np.ndarray:
        filled = np.full(len(data), values.min())
        filled[has_weight] = values
        return filled

    def role(named: Column | None, chosen: Column | None) -> Column | None:
        return named or (chosen and replace(chosen, values=spread(chosen.values)))

    whole = replace(
        data,
        feature_names=part.feature_names,
        groups=role(data.groups, part.groups),
        times=role(data.times, part.times),
        findings=part.findings,
    )
    return Audit(whole, spread(audit.hashes))


def _without(data: Dataset, columns: list[Column]) -> Dataset:
    return data.without_features({column.name for column in columns})


def _content_hashes(data: Dataset) -> np.ndarray:
    return row_hashes([*sorted(data.features, key=lambda c: c.name), data.target], len(data))


def _may_name_rows(column: Column) -> bool:
    return hints.names_an_id(column.name) or hints.names_a_record(column.name)


def _screening_rows(rows: int) -> np.ndarray | None:
    """Random rows of a long table, enough to hold about 200 pairs if every row had a twin."""
    if rows < _LONG_TABLE:
        return None
    return np.unique(np.random.default_rng(0).integers(rows, size=20 * math.isqrt(rows)))


def _not_nearly_constant(data: Dataset) -> list[Column]:
    """A column that has one value in all but a few rows is no ID, and gives no class away.

    A wide table of word counts holds little else.
    """
    sizes = data.target.label_counts()
    few = sizes[sizes > 0].min() / 10
    return [column for column in data.features if _varies_in_more_than(few, column)]


def _varies_in_more_than(rows: float, column: Column) -> bool:
    if (stored := sparse_values(column)) and len(stored.rows) <= rows:
        return False
    values = column.values
    # A value that all but so many rows have is the median of any twice as many, and one.
    usual = np.sort(values[: 2 * int(rows) + 1].astype(float))[int(rows)]
    # Most columns show that they vary in their first rows, which spares a pass over them.
    parts = (values[: int(3 * rows) + 1], values)
    return any(np.count_nonzero(part != usual) > rows for part in parts)


def _rows_that_belong_together(
    data: Dataset, columns: list[Column], hashes: np.ndarray, sample: np.ndarray | None
) -> tuple[list[Grouping], float, Column | None]:
    """The IDs that repeat, the share of copies that no group holds, and groups that hold both."""
    copied = _copied_share(data, hashes, data.groups)
    groupings = find_groups(columns, data.target, hashes, data.groups, sample)
    if copied:
        # Every value repeats with its row, so a column counts only if it numbers the copies.
        most_rows = 1.5 / (1 - copied)
        groupings = [g for g in groupings if g.named or (g.consecutive and g.rows_each < most_rows)]
    if not groupings:
        return [], copied, Column(COPIES, "numeric", copy_groups(hashes)) if copied else None
    groups = _group_column(groupings[0].column)
    if data.groups is not None:
        return groupings, copied, groups
    # A row may have been entered again under another ID.
    data = _without(data, [grouping.column for grouping in groupings if grouping.is_id])
    hashes = _content_hashes(data)
    if copied := _copied_share(data, hashes, groups):
        groups = replace(groups, values=_joined(groups.values, copy_groups(hashes)))
    return groupings, copied, groups


def _copied_share(data: Dataset, hashes: np.ndarray, groups: Column | None) -> float:
    """Copies within one group stay in one fold, and so do no harm."""
    features = data.features
    share = copied_share(features, data.target, hashes) if len(features) > 1 else 0.0
    if not share or groups is None:
        return share
    rows = np.unique(combined(hashes, groups.values.astype(np.uint64)), return_index=True)[1]
    return copied_share([c.take(rows) for c in features], data.target.take(rows), hashes[rows])


def _group_column(column: Column) -> Column:
    """A number for each value of an ID. A row that lacks the ID is a group by itself."""
    numbers, missing = np.unique(column.values, return_inverse=True)[1], column.missing
    numbers[missing] = numbers.max() + 1 + np.arange(np.count_nonzero(missing))
    return Column(column.name, "numeric", numbers)


def _joined(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Groups that split neither `groups` nor `others`; or `groups`, if one would grow too large."""
    joined = groups
    for _ in range(_MOST_JOINING_ROUNDS):
        before = joined
        for sets in (others, groups):
            least = np.full(sets.max() + 1, joined.max())
            np.minimum.at(least, sets, joined)
            joined = least[sets]
        if (joined == before).all():
            break
    return joined if np.bincount(joined).max() <= _LARGEST_JOINED_GROUP * len(joined) else groups


def _leaves_rows_to_train(drift: Drift, groups: Column | None) -> bool:
    """Folds cannot follow both time and groups if the same groups return all the time."""
    if groups is None:
        return True
    times = drift.times.values
    periods = splits.time_splits(times, min(10, len(np.unique(times)) - 1))
    return all(
        2 * len(splits.without_shared_groups(split, groups.values).train_rows)
        >= len(split.train_rows)
        for split in periods
    )


def _group_finding(grouping: Grouping, makes_folds: bool, is_named: bool) -> Finding:
    name, rows = grouping.column.name, f"about {grouping.rows_each:,.1f} rows each"
    if grouping.is_id:
        message = f"{quoted(name)} is left out as an ID that repeats, with {rows}."
        advice = "If it describes the row, keep it with {trust}."
    else:
        message = f"Rows with the same {quoted(name)}, {rows}, agree as one person's rows do."
        advice = "If that is just what the column means, use {trust}."
    if is_named:
        message += f" {_NAMED_SPLIT}"
    elif makes_folds:
        message += " Folds keep such rows together, as under {group}."
    return Finding("group", name, f"{message} {advice}", group=name, trust=[name])


def _duplicates_finding(share: float, is_named: bool) -> Finding:
    message = f"About {share:.0%} of the rows are copies of others, far more than chance gives. "
    if is_named:
        return Finding("duplicates", None, f"{message}{_NAMED_SPLIT} Remove the copies.")
    return Finding("duplicates", None, message + _COPIES_COUNT)


def _drift_finding(drift: Drift, is_followed: bool, is_named: bool) -> Finding:
    name = drift.times.name
    message = f"The class drifts with {quoted(name)}: {drift.rates}. "
    if is_followed:
        message += "" if drift.is_feature else "It is no feature. "
        message += "Folds score later rows with earlier ones, as under {time}."
    elif is_named:
        message += f"{_NAMED_SPLIT} To score later rows with earlier ones, use {{time}}."
    else:
        message += "Folds cannot follow both it and the groups. To follow it instead, use {time}."
    message += " If it is not the date of the row, use {trust}."
    return Finding("drift", name, message, time=name, trust=[name])
