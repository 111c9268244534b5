"""Reading a table as a dataset to learn from, with findings about its columns."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from bmfi.core import hints
from bmfi.core.bounds import MAX_CLASSES
from bmfi.core.dataset import Dataset, unit_weights
from bmfi.core.errors import DataError, SettingsError
from bmfi.core.findings import Finding, LeftOutColumn, settled
from bmfi.core.messages import counted, listed, option, quoted, warn
from bmfi.core.names import Names, look_alikes
from bmfi.core.table import Column, Table
from bmfi.core.text.labels import is_letter_code, merged_codes, merged_spellings, without_null_marks
from bmfi.core.text.numbers import PLAIN, is_missing
from bmfi.core.text.spelling import ColumnSpelling, MissingMarks, Spelling
from bmfi.tables.open import TableLike, open_table
from bmfi.tables.roles import (
    ColumnFinder,
    Roles,
    TrainingRoles,
    find_training_roles,
    row_requests,
    with_row_columns,
)
from bmfi.tables.source import ColumnRequest, Source
from bmfi.tables.whole import WholeTable, read_whole


def read_training_data(path: TableLike, given: Roles, spelling: Spelling) -> Dataset:
    """Read a table to learn from: a frame, a file, or `-` for standard input."""
    with open_table(path, spelling) as source:
        finder = ColumnFinder(source)
        roles = find_training_roles(source, finder, given)
        trusted = finder.several(given.trust, option("trust"))
        requests = _requests(source, roles)
        whole = read_whole(source, [*requests, *row_requests(source, roles.rows)])
        if not len(whole.lines):
            raise DataError(f"{source.name} has column names but no rows.")
        has_file_weights = whole.weights is not None
        if given.weights_are and given.weight is None and not has_file_weights:
            raise SettingsError(
                f"{option('weights_are')} needs weights, and {source.name} has none. Name their "
                f"column with {option('weight')}."
            )
        data = _dataset(source, roles, requests, whole, trusted)
    if given.target is None and not source.declares_all_kinds:
        settled(doubts_about_last_column(data, source.has_header), source=data.source)
    if not data.feature_names:
        warn(f"{data.source} has no features, so every row will get the same answer.")
    row_columns = whole.columns[len(requests) :]
    return with_row_columns(data, roles.rows, row_columns, has_file_weights, given.weights_are)


def _requests(source: Source, roles: TrainingRoles) -> list[ColumnRequest]:
    """The class, the features, and the other columns that formulas could use, in file order."""
    requests = [ColumnRequest(roles.target, "nominal")]
    for index in roles.features:
        kind = "nominal" if index in roles.nominal else source.kind(index)
        infer_kind = kind is None and not source.declares_all_kinds
        requests.append(ColumnRequest(index, kind or "nominal", infer_kind=infer_kind))
    for index in roles.set_aside:
        if index not in (roles.rows.fold, roles.rows.group) and (kind := source.amount_kind(index)):
            requests.append(ColumnRequest(index, kind, lenient=True))
    return sorted(requests, key=lambda request: request.index)


def _dataset(
    source: Source,
    roles: TrainingRoles,
    requests: list[ColumnRequest],
    whole: WholeTable,
    trusted: Collection[int],
) -> Dataset:
    """All the file's rows, without the columns of `RowRoles`."""
    findings, left_out, features = list(whole.findings), [], set(roles.features)
    columns: dict[int, Column] = {}
    for position, request in enumerate(requests):
        index, column = request.index, whole.columns[position]
        may_be_id = column.kind == "nominal" and index in features and index not in roles.nominal
        is_free_text = may_be_id and source.kind(index) is None and index not in trusted
        if is_free_text and (text_id := as_text_id(column)):
            left_out.append(text_id)
            continue
        columns[index], label_findings = with_final_labels(source, index, column)
        whole.columns[position] = columns[index]  # This frees the codes from before the sorting.
        findings += label_findings
    target = columns.pop(roles.target)
    feature_columns = [column for index, column in columns.items() if index in features]
    spellings = {
        column.name: spelling
        for column, spelling in zip(whole.columns, whole.spellings, strict=True)
        if spelling != ColumnSpelling()
    }
    findings += id_findings(left_out)
    findings += check_classes(source, roles.target, target)
    findings += empty_findings(feature_columns)
    findings += percent_findings([n for n, how in spellings.items() if how.percent])
    return Dataset(
        table=Table(source.name, tuple(columns.values()), whole.lines, source.line_word),
        feature_names=tuple(column.name for column in feature_columns),
        target=target,
        weights=unit_weights(len(whole.lines)) if whole.weights is None else whole.weights,
        labelled=~target.missing,
        column_names=tuple(source.names),
        spellings=spellings,
        missing_marks=tuple(source.spelling.missing),
        findings=tuple(findings),
        left_out=tuple(left_out),
        trusted=tuple(source.names[index] for index in sorted(trusted)),
        declares_class_order=source.declared_labels(roles.target) is not None,
    )


_ID_SHARE = 0.9  # Text that differs in more of the rows than this names rows and describes none.
_ID_ROWS = 8
_MANY_CLASSES = 20
_MOST_LABELS_COMPARED = 10_000


def as_text_id(column: Column) -> LeftOutColumn | None:
    """What is left to say of the column, if it is text that differs in nearly every row."""
    missing = column.missing
    known = len(missing) - int(missing.sum())
    if known < _ID_ROWS or len(column.labels) <= _ID_SHARE * known:
        return None
    return LeftOutColumn(column.name, len(column.labels), float(missing.mean()))


def id_findings(left_out: Sequence[LeftOutColumn]) -> list[Finding]:
    names = [column.name for column in left_out]
    message = (
        f"{listed(names)} {'is' if len(names) == 1 else 'are'} left out as text that differs in "
        "nearly every row, like an ID. To keep such a column, use {trust}."
    )
    return [Finding("id", name, message, ignore=[name], trust=None) for name in names]


def empty_findings(features: Sequence[Column]) -> list[Finding]:
    names = [column.name for column in features if _is_empty(column)]
    message = f"There are no values in {listed(names)}."
    return [Finding("empty", name, message, ignore=[name]) for name in names]


def _is_empty(column: Column) -> bool:
    held = column.held
    if column.kind == "nominal":
        return bool(held.max() < 0)
    return math.isnan(held[0]) and bool(np.isnan(held).all())


def percent_findings(names: Sequence[str]) -> list[Finding]:
    message = f"The percentages in {listed(names)} are read as fractions, so that 25% is 0.25."
    return [Finding("percent", name, message) for name in names]


def with_final_labels(source: Source, index: int, column: Column) -> tuple[Column, list[Finding]]:
    """Labels as declared; or else merged and sorted, so that the rows' order changes nothing."""
    if column.kind != "nominal":
        return column, []
    if (declared := source.declared_labels(index)) is not None:
        marks = MissingMarks(source.spelling.missing)
        return column.recoded(Names([label for label in declared if label not in marks])), []
    column = merged_codes(column)
    findings = []
    if not source.declares_all_kinds:
        column, merged = merged_spellings(without_null_marks(column))
        if merged:
            findings.append(_merged_finding(column.name, merged))
    if len(column.labels) < _MOST_LABELS_COMPARED:
        words = sorted(label for label in column.labels if not is_letter_code(label))
        if alike := look_alikes(words):
            message = (
                f"In {quoted(column.name)}, {quoted(alike[0])} and {quoted(alike[1])} look alike "
                "but count as two labels. If they mean the same, spell them the same."
            )
            findings.append(Finding("similar_labels", column.name, message))
    return column.sorted_labels(), findings


def _merged_finding(name: str, merged: list[list[str]]) -> Finding:
    examples = [f"{listed(others, 3)} as {quoted(kept)}" for kept, *others in merged[:3]]
    if len(merged) > len(examples):
        examples.append(f"and so on for {counted(len(merged) - len(examples), 'more label')}")
    message = f"In {quoted(name)}, spellings of one label count as one: {'; '.join(examples)}."
    return Finding("merged_labels", name, message)


def doubts_about_last_column(data: Dataset, has_header: bool) -> list[Finding]:
    """Whether the last column, which is the class by default, can have been meant as the class."""
    name, empty_share = data.target.name, 1 - data.labelled.mean()
    if hints.may_name_an_outcome(name):
        return []
    likelier = [
        column.name
        for column in data.features
        if hints.names_the_outcome(column.name)
        and 1 < len(np.unique(column.values)) <= _MANY_CLASSES
    ]
    if likelier:
        doubt = f"{quoted(likelier[0])} is named like an outcome"
    # Without a header, a key that only some rows add at their end becomes the last column.
    elif (0.5 if has_header else 0.1) < empty_share < 1:
        doubt = f"it is empty in {empty_share:.0%} of the rows"
    else:
        return []
    message = (
        f"by default the class is the last column, {quoted(name)}, but {doubt}. Name the class, "
        f"with {{target}} or {option('target', name)}."
    )
    return [Finding("default_class", name, message, target=next(iter(likelier), "COLUMN"))]


def check_classes(source: Source, index: int, column: Column) -> list[Finding]:
    """Refuse a class column that is clearly the wrong one, and warn of a doubtful one."""
    count, rows = len(column.labels), len(column.values)
    the_class = f"the class, {quoted(column.name)},"
    is_declared = source.declared_labels(index) is not None
    if count > MAX_CLASSES:
        raise DataError(
            f"{source.name}: {the_class} has {count:,} different values, over the limit of "
            f"{MAX_CLASSES:,}. bmfi predicts labels, not numbers; choose the right column with "
            f"{option('target')}."
        )
    if not is_declared and count > max(_MANY_CLASSES, rows / 2):
        raise DataError(
            f"{source.name}: {the_class} has {count:,} different values in {counted(rows, 'row')}, "
            f"so it looks like a measurement or an ID. Choose the right column with "
            f"{option('target')}."
        )
    name, labels = column.name, column.labels
    if count > _MANY_CLASSES:
        if is_declared or not all(map(PLAIN.fullmatch, labels)):
            return []
        message = f"holds {count} different numbers, each taken as a class. Check {{target}}."
        return [Finding("class", name, f"The class, {quoted(name)}, {message}", target=None)]
    return _split_classes(name, labels, is_declared)


def _split_classes(name: str, labels: Sequence[str], is_declared: bool) -> list[Finding]:
    """Labels that would each be a class of its own, though they may be none or one."""
    start = f"The class, {quoted(name)}, has"
    # Genotypes such as Aa and aa differ in nothing but case, and mean to.
    if alike := look_alikes(
        label for label in labels if len(label) != 2 or not is_letter_code(label)
    ):
        message = (
            f"{start} both {quoted(alike[0])} and {quoted(alike[1])}. If they are one class, "
            "spell them the same. If they are two, confirm that with {trust}."
        )
        return [Finding("split_class", name, message, trust=[name])]
    marks = [] if is_declared else [label for label in labels if is_missing(label)]
    if marks and len(labels) - len(marks) > 1:
        message = (
            f"{start} the label {quoted(marks[0])}. If it means unknown, skip those rows with "
            "{missing}. If it is a class, confirm that with {trust}."
        )
        return [Finding("split_class", name, message, missing=marks[:1], trust=[name])]
    return []
