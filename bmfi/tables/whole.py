"""Joining a table's batches into whole columns, each of the kind that its values show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bmfi.core.bounds import NARROW_TABLE_COLUMNS
from bmfi.core.findings import Finding
from bmfi.core.messages import quoted
from bmfi.core.packed import OnDisk, PackedColumn, Sparse, sparse_values
from bmfi.core.table import Column, Kind, code_type
from bmfi.core.text import kinds
from bmfi.core.text.booleans import spell_booleans
from bmfi.core.text.dates import FIRST_YEARS, first_year_for
from bmfi.core.text.numbers import is_missing, is_number
from bmfi.core.text.spelling import ColumnSpelling
from bmfi.tables.conversion import Conversion, not_of_kind
from bmfi.tables.files.spool import spool_errors
from bmfi.tables.source import BadCell, Batch, ColumnRequest, Source

MOST_BYTES_IN_MEMORY = 160_000_000  # Past this, the columns of numbers move to temporary files.


@dataclass(frozen=True, eq=False)
class WholeTable:
    """All the rows, with a column and a spelling for each request.

    `weights` is None if the file gives none.
    """

    columns: list[Column]
    spellings: list[ColumnSpelling]
    lines: np.ndarray
    weights: np.ndarray | None
    findings: list[Finding]


def read_whole(source: Source, requests: Sequence[ColumnRequest]) -> WholeTable:
    conversion = Conversion(source, requests)
    shapes = [(source.names[request.index], request.kind) for request in requests]
    growing = GrowingTable(shapes, source.row_count)
    for batch in conversion.batches(all_at_once=True):
        source.check_size(growing.rows + len(batch.lines), len(requests))
        growing.add(batch)
    whole = growing.finished()
    columns = whole.columns
    findings: list[Finding] = []
    spellings = [conversion.spelling(position) for position in range(len(requests))]
    for position, request in enumerate(requests):
        if request.infer_kind:
            inferred = with_inferred_kind(conversion, request, columns[position], whole.lines)
            columns[position], spellings[position] = inferred.column, inferred.spelling
            findings += inferred.findings
        if columns[position].kind == "date":
            spellings[position] = _with_first_year(spellings[position], columns[position], source)
    conversion.bad_cells.refuse_if_any()
    return WholeTable(columns, spellings, whole.lines, whole.weights, findings)


def _with_first_year(spelling: ColumnSpelling, dates: Column, source: Source) -> ColumnSpelling:
    """In new rows, a two-digit year is read as training's were, or else to lie near its dates."""
    first_year, values = source.spelling.first_year, dates.values
    if first_year is None and np.isfinite(values).any():
        first_year = first_year_for(np.nanmin(values), np.nanmax(values))
    return replace(spelling, first_year=None if first_year == FIRST_YEARS[-1] else first_year)


@dataclass(frozen=True, eq=False)
class Inferred:
    column: Column
    spelling: ColumnSpelling = ColumnSpelling()
    findings: tuple[Finding, ...] = ()


def with_inferred_kind(
    conversion: Conversion, request: ColumnRequest, texts: Column, lines: np.ndarray
) -> Inferred:
    """Cells that do not fit the kind are added to the conversion's bad cells."""
    if conversion.source.holds_codes(texts):
        return Inferred(texts)
    is_mixed_boolean = spell_booleans(texts.labels) and not all(
        is_number(text) or is_missing(text) for text in texts.labels
    )
    if is_mixed_boolean:
        return Inferred(texts)
    kind = kinds.likely_kind(texts)
    if kind == "nominal":
        return _as_labels(conversion, texts, lines)
    is_large = 8 * len(lines) * len(conversion.requests) > MOST_BYTES_IN_MEMORY
    request = replace(request, kind=kind)
    column, bad_cells, spelling = conversion.parse_whole(request, texts, lines, compact=is_large)
    if bad_cells and not any(cell.is_ambiguous for cell in bad_cells):
        unread = np.unique(texts.values[column.missing & ~texts.missing]).tolist()
        words = [code for code in unread if not is_missing(texts.labels[code])]
        if kinds.words_make_labels(texts, kind, words):
            reason = "is not a date" if kind == "date" else "is not a number"
            return _labels_with_warning(conversion, texts, words, lines, reason)
    conversion.bad_cells.add(bad_cells)
    return Inferred(column, spelling)


def _as_labels(conversion: Conversion, texts: Column, lines: np.ndarray) -> Inferred:
    """Labels, with a word about those that were perhaps meant as numbers."""
    with_units = kinds.labels_with_units(texts)
    if with_units and len(texts.labels) > kinds.FEW_LABELS:
        row = texts.first_row_with(with_units)
        problem = f"{quoted(texts.label_at(row))} is a number with a unit"
        cell = BadCell(int(lines[row]), texts.name, problem, "Remove the units.", may_be_label=True)
        conversion.bad_cells.add([cell])
    elif with_units:
        return _labels_with_warning(conversion, texts, with_units, lines, "has a unit")
    elif words := kinds.words_among_numbers(texts):
        if len(words) > kinds.FEW_WORDS:
            return _labels_with_warning(conversion, texts, words, lines, "is not a number")
        row = texts.first_row_with(words)
        cell = not_of_kind("numeric", texts.label_at(row), int(lines[row]), texts.name, True)
        conversion.bad_cells.add([cell])
    return Inferred(texts)


def _labels_with_warning(
    conversion: Conversion, texts: Column, codes: list[int], lines: np.ndarray, reason: str
) -> Inferred:
    row = texts.first_row_with(codes)
    message = (
        f"{conversion.source.line_word} {lines[row]}, column {quoted(texts.name)}: "
        f"{quoted(texts.label_at(row))} {reason}, so the whole column is read as labels. Correct "
        "it, name it with {missing}, or confirm with {nominal}."
    )
    finding = Finding("labels", texts.name, message, nominal=[texts.name], missing=None)
    return Inferred(texts, findings=(finding,))


class GrowingTable:
    """Columns that grow a batch at a time, in little more memory than the result takes.

    `expected_rows` may be wrong. It only saves copying columns, or holding them at all.
    """

    def __init__(self, shapes: Sequence[tuple[str, Kind]], expected_rows: int) -> None:
        self.rows, self._expected_rows = 0, expected_rows
        number_count = sum(kind != "nominal" for _, kind in shapes)
        self._most_rows_in_memory = MOST_BYTES_IN_MEMORY // (8 * max(1, number_count))
        # Each column needs a file of its own, and a process may open only so many.
        self._may_use_disk = number_count <= NARROW_TABLE_COLUMNS
        room = min(expected_rows + expected_rows // 20, MOST_BYTES_IN_MEMORY // max(1, len(shapes)))
        self._columns = [
            _GrowingColumn(name, kind, room)
            if kind == "nominal"
            else _GrowingColumn(name, kind, min(room, self._most_rows_in_memory))
            for name, kind in shapes
        ]
        self._lines = _GrowingArray(np.int32, room)
        self._weights: dict[int, np.ndarray] = {}  # Each batch that has any, by its first row.

    def add(self, batch: Batch) -> None:
        if not len(batch.lines):
            return
        for growing, column in zip(self._columns, batch.columns, strict=True):
            growing.add(column)
        fits_int32 = batch.lines.max() < 2**31
        self._lines.append(batch.lines.astype(np.int32 if fits_int32 else np.int64))
        if batch.weights is not None:
            self._weights[self.rows] = batch.weights
        self.rows += len(batch.lines)
        if self._may_use_disk and max(self.rows, self._expected_rows) > self._most_rows_in_memory:
            for growing in self._columns:
                growing.move_numbers_to_disk()

    def finished(self) -> Batch:
        weights = None
        if self._weights:
            weights = np.ones(self.rows)
            for start, some in self._weights.items():
                weights[start : start + len(some)] = some
        columns = [column.finished() for column in self._columns]
        return Batch(columns, self._lines.unpacked(), weights)


class _GrowingArray:
    """One array with room to spare, which takes no memory until it is written to.

    Keeping the parts and joining them at the end would leave their memory behind as holes.
    """

    def __init__(self, dtype: type, first_room: int) -> None:
        self._room: np.ndarray = np.zeros(0, dtype)
        self._length = 0
        self._first_room = first_room

    def append(self, values: np.ndarray) -> None:
        start, end = self._length, self._length + len(values)
        dtype = np.promote_types(self._room.dtype, values.dtype)
        if end > len(self._room) or dtype != self._room.dtype:
            larger = np.empty(max(end, 3 * start, self._first_room), dtype)
            larger[:start] = self._room[:start]
            self._room = larger
        self._room[start:end] = values
        self._length = end

    def unpacked(self) -> np.ndarray:
        return self._room[: self._length]


class _GrowingColumn:
    """Values stay sparse for as long as they come so. Dense ones are in memory or on disk."""

    def __init__(self, name: str, kind: Kind, first_room: int) -> None:
        self._name, self._kind = name, kind
        self._code_of: dict[str, int] = {}
        self._sparse: list[Sparse] = []
        self._has_dense_values = False
        self._dense: _GrowingArray | OnDisk
        self._dense = _GrowingArray(np.int8 if kind == "nominal" else float, first_room)

    def add(self, column: Column) -> None:
        values = self._codes(column) if self._kind == "nominal" else _without_minus_zero(column)
        if isinstance(values, Sparse) and self._can_stay_sparse(values):
            self._sparse.append(values)
            return
        with spool_errors():
            for part in (*self._sparse, values):
                self._dense.append(part.unpacked() if isinstance(part, Sparse) else part)
        self._sparse, self._has_dense_values = [], True

    def _codes(self, column: Column) -> np.ndarray | Sparse:
        """The batch's labels as positions among all the labels so far."""
        code_of = self._code_of
        codes = [code_of.setdefault(label, len(code_of)) for label in column.labels]
        return column.looked_up(np.array([*codes, -1], code_type(len(code_of))))

    def _can_stay_sparse(self, values: Sparse) -> bool:
        same_default = not self._sparse or values.default == self._sparse[0].default
        return same_default and not self._has_dense_values

    def move_numbers_to_disk(self) -> None:
        if self._kind == "nominal" or isinstance(self._dense, OnDisk) or not self._has_dense_values:
            return
        with spool_errors():
            values, self._dense = self._dense.unpacked(), OnDisk()
            self._dense.append(values)

    def finished(self) -> Column:
        labels = tuple(self._code_of)
        if self._sparse:
            return PackedColumn.of(self._name, self._kind, Sparse.joining(self._sparse), labels)
        if isinstance(self._dense, OnDisk):
            return PackedColumn.of(self._name, self._kind, self._dense)
        return Column(self._name, self._kind, self._dense.unpacked(), labels)


def _without_minus_zero(column: Column) -> np.ndarray | Sparse:
    """-0.0 plus 0.0 is 0.0, so that the two cannot hash or print differently."""
    if stored := sparse_values(column):
        return Sparse(stored.length, stored.rows, stored.present + 0.0, stored.default)
    return column.values + 0.0
