"""The rows of an ARFF file: dense or sparse, with or without weights."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain

import numpy as np

from bmfi.core.errors import DataError
from bmfi.core.messages import listed, quoted
from bmfi.core.packed import PackedColumn, Sparse
from bmfi.core.table import Column, Kind
from bmfi.core.text.dates import century_in_doubt
from bmfi.core.text.spelling import Spelling
from bmfi.core.threads import in_parallel
from bmfi.tables import source
from bmfi.tables.conversion import century_doubt, first_year_of
from bmfi.tables.files.input import Block, OpenInput, with_enough_lines
from bmfi.tables.formats.arff_syntax import (
    Attribute,
    SparseCells,
    arff_number,
    only_token,
    read_header,
    split_rows,
    unquoted,
)
from bmfi.tables.source import BadCell, Batch, ColumnRequest, Source

_LEFT_OUT = ""  # The token for a value that a sparse row leaves out. No real token is empty.


class ArffSource(Source):
    declares_all_kinds = True

    def __init__(self, opened: OpenInput, spelling: Spelling) -> None:
        self.name, self.row_count = opened.name, opened.estimated_lines()
        self.spelling = replace(spelling, decimal="point")  # ARFF knows no other mark.
        blocks = opened.blocks(spelling.encoding)
        self._attributes, first = read_header(self.name, blocks)
        self._blocks = chain([first], blocks)
        self.names = [attribute.name for attribute in self._attributes]

    def kind(self, index: int) -> Kind | None:
        return self._attributes[index].kind

    def declared_labels(self, index: int) -> tuple[str, ...] | None:
        return self._attributes[index].labels

    def declares_numbers(self, index: int) -> bool:
        return self.kind(index) in ("numeric", "date")

    def batches(
        self, requests: Sequence[ColumnRequest], all_at_once: bool = False
    ) -> Iterator[Batch]:
        for request in requests:
            kind = self.kind(request.index)
            if request.kind != "nominal" and (kind == "date") != (request.kind == "date"):
                raise DataError(
                    f"{self.name}: the attribute {quoted(self.names[request.index])} is "
                    f"{kind or 'a string'}, but was {request.kind} in training. Declare it the "
                    "same way."
                )
        blocks = with_enough_lines(self._blocks)
        if all_at_once:
            blocks = self._within_limit(blocks, len(requests))
        return in_parallel(lambda block: self._batch(block, requests), blocks)

    def _within_limit(self, blocks: Iterator[Block], columns: int) -> Iterator[Block]:
        """A short sparse file can stand for very many cells, so count its lines before parsing."""
        lines = 0
        for block in blocks:
            lines += block.line_count
            self.check_size(lines, columns)
            yield block

    def _batch(self, block: Block, requests: Sequence[ColumnRequest]) -> Batch:
        if len(block.text) >= source.QUICK_PATH_CHARS and (quick := self._quick(block, requests)):
            return quick
        rows = split_rows(block, len(self.names), self.name)
        values = _Values(self._attributes, np.array(rows.lines, int), self.spelling)
        if rows.is_dense:
            tokens = rows.dense_columns(self.names, {request.index for request in requests})
            columns = [values.of_tokens(tokens[request.index], request) for request in requests]
        else:
            columns = _SparseColumns(rows.sparse_cells, values).for_requests(requests)
        return Batch(columns, values.lines, rows.weights, values.bad_cells)

    def _quick(self, block: Block, requests: Sequence[ColumnRequest]) -> Batch | None:
        """By pyarrow, for lines with exactly one token between commas, also in unwanted columns."""
        if block.text.lstrip().startswith("{"):
            return None
        from bmfi.tables.arrow import split_block

        as_text = {request.index for request in requests if request.kind == "nominal"}
        every = range(len(self.names))
        numbers = {j for j in every if self.kind(j) == "numeric"} - as_text
        texts = [j for j in every if j not in numbers]
        split = split_block(
            block,
            self.names,
            numbers=numbers,
            texts=texts,
            separator=",",
            quoting=False,
            missing=["?", " ?"],
        )
        if split is None:
            return None
        found, lines = split
        for j in texts:
            tokens = [only_token(text) for text in found[j].labels]
            if None in tokens:
                return None
            found[j] = found[j].renamed(tokens)
        values = _Values(self._attributes, lines, self.spelling)
        columns = [values.of_tokens(found[request.index], request) for request in requests]
        return Batch(columns, lines, None, values.bad_cells)


class _Values:
    """Turns one block's tokens into values, and collects the cells that are bad."""

    def __init__(
        self, attributes: Sequence[Attribute], lines: np.ndarray, spelling: Spelling
    ) -> None:
        self.attributes, self.lines = attributes, lines
        self.bad_cells: list[BadCell] = []
        self._spelling, self._missing = spelling, frozenset(spelling.missing)

    def of_tokens(self, tokens: Column, request: ColumnRequest) -> Column:
        if tokens.kind != "nominal":  # pyarrow has parsed it.
            return tokens
        attribute = self.attributes[request.index]
        if request.kind == attribute.kind != "nominal":
            return self._parsed(tokens, attribute, request)
        return self._labels(tokens, attribute)

    def _parsed(self, tokens: Column, attribute: Attribute, request: ColumnRequest) -> Column:
        assert attribute.kind is not None
        first_year = first_year_of(request, self._spelling) if attribute.kind == "date" else None
        parsed = [self._value(token, attribute, first_year) for token in tokens.labels]
        if attribute.kind == "date" and first_year is None and not request.lenient:
            self._check_centuries(tokens, attribute, parsed)
        if None in parsed and not request.lenient:
            row = tokens.first_row_with([i for i, value in enumerate(parsed) if value is None])
            noun = "date" if attribute.kind == "date" else "number"
            form = f" to match {quoted(attribute.date_pattern)}" if attribute.date_pattern else ""
            problem = f"{quoted(tokens.label_at(row))} is not a {noun}"
            advice = f"Correct it{form}, or write ? for a missing value."
            self.bad_cells.append(BadCell(int(self.lines[row]), tokens.name, problem, advice))
        values = np.array([math.nan if value is None else value for value in (*parsed, None)])
        return type(tokens)(tokens.name, attribute.kind, tokens.looked_up(values))

    def _check_centuries(
        self, tokens: Column, attribute: Attribute, dates: list[float | None]
    ) -> None:
        in_doubt = [
            code
            for code, (token, date) in enumerate(zip(tokens.labels, dates, strict=True))
            if century_in_doubt(date, partial(attribute.parse, unquoted(token)))
        ]
        if in_doubt:
            row = tokens.first_row_with(in_doubt)
            text = unquoted(tokens.label_at(row))
            self.bad_cells.append(century_doubt(text, int(self.lines[row]), tokens.name))

    def _value(self, token: str, attribute: Attribute, first_year: int | None) -> float | None:
        if token == _LEFT_OUT:
            return 0.0
        text = unquoted(token)
        if token == "?" or text in self._missing:
            return math.nan
        return attribute.parse(text) if first_year is None else attribute.parse(text, first_year)

    def _labels(self, tokens: Column, attribute: Attribute) -> Column:
        left_out = "0" if attribute.kind == "numeric" else next(iter(attribute.labels or ()), None)
        special = {"?": None, _LEFT_OUT: left_out}
        column = tokens.renamed(
            [special[t] if t in special else unquoted(t) for t in tokens.labels]
        )
        if attribute.labels is None:
            return column
        if undeclared := set(column.labels) - attribute.label_set - self._missing:
            row = column.first_row_with([i for i, x in enumerate(column.labels) if x in undeclared])
            problem = (
                f"{quoted(column.label_at(row))} is not one of the declared labels "
                f"({listed(attribute.labels)})"
            )
            advice = "Correct it, or add it to the @attribute line."
            self.bad_cells.append(BadCell(int(self.lines[row]), column.name, problem, advice))
        return column


class _SparseColumns:
    """Columns that hold only the cells which a block of sparse rows writes out."""

    def __init__(self, cells: SparseCells, values: _Values) -> None:
        self._cells, self._values = cells, values

    def for_requests(self, requests: Sequence[ColumnRequest]) -> list[Column]:
        return [
            self._numbers(request) or self._values.of_tokens(self._tokens(request.index), request)
            for request in requests
        ]

    @cached_property
    def _as_numbers(self) -> tuple[np.ndarray, set[int]]:
        """Every cell as a number, and the columns where one is none. One pass serves them all."""
        tokens = self._cells.tokens
        parsed = [math.nan if t == "?" else arff_number(unquoted(t)) for t in tokens.labels]
        numbers = np.array([math.nan if value is None else value for value in parsed], float)
        failed = np.array([value is None for value in parsed], bool)
        failed_cells = np.flatnonzero(tokens.looked_up(failed))
        columns = np.searchsorted(self._cells.column_starts, failed_cells, "right") - 1
        return tokens.looked_up(numbers), set(np.unique(columns).tolist())

    def _numbers(self, request: ColumnRequest) -> Column | None:
        """None unless numbers are declared and asked for, and every cell is one."""
        attribute = self._values.attributes[request.index]
        if not request.kind == attribute.kind == "numeric":
            return None
        numbers, failed = self._as_numbers
        if request.index in failed:
            return None
        part = self._cells.of_column(request.index)
        stored = Sparse(len(self._values.lines), self._cells.rows[part], numbers[part], 0.0)
        return PackedColumn.of(attribute.name, "numeric", stored)

    def _tokens(self, index: int) -> Column:
        part, row_count = self._cells.of_column(index), len(self._values.lines)
        name, tokens = self._values.attributes[index].name, self._cells.tokens
        written = Column.of_texts(name, [tokens.labels[k] for k in tokens.values[part].tolist()])
        if len(written.values) == row_count:
            return written
        stored = Sparse(row_count, self._cells.rows[part], written.values, len(written.labels))
        return PackedColumn.of(name, "nominal", stored, (*written.labels, _LEFT_OUT))
