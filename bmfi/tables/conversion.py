"""A source's text as numbers and dates, each column read alike from its first row to its last.

Where the batches begin and end never changes a value: rows that could be read in two ways are
held back until a later row, or the end of the file, settles it.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property, lru_cache, partial

import numpy as np

from bmfi.core.messages import note, option, quoted
from bmfi.core.packed import Coded, PackedColumn
from bmfi.core.table import Column, Kind
from bmfi.core.text.booleans import truth_of
from bmfi.core.text.dates import FIRST_YEARS, century_in_doubt, parse_date
from bmfi.core.text.kinds import share_of
from bmfi.core.text.numbers import (
    DECIMAL_MARKS,
    has_percent_sign,
    is_missing,
    is_number,
    parse_clock,
)
from bmfi.core.text.spelling import ColumnSpelling, MissingMarks, Notation, Spelling
from bmfi.tables.files.spool import Spool
from bmfi.tables.source import BadCell, BadCells, Batch, ColumnRequest, Source

_ONE_SCALE = "Write all the column's numbers with a percent sign, or none."


def not_of_kind(kind: Kind, text: str, line: int, column: str, may_be_label: bool) -> BadCell:
    problem = f"{quoted(text)} is not a {'date' if kind == 'date' else 'number'}"
    advice = f"Correct it, or name it with {option('missing')} if it means a missing value."
    return BadCell(line, column, problem, advice, may_be_label)


def first_year_of(request: ColumnRequest, spelling: Spelling) -> int | None:
    """Where a column's two-digit years begin: as the user says, or else around training's dates."""
    if spelling.first_year is not None or request.remembered is None:
        return spelling.first_year
    return request.remembered.first_year or FIRST_YEARS[-1]


def century_doubt(text: str, line: int, column: str) -> BadCell:
    problem = f"the year in {quoted(text)} could be in the 1900s or the 2000s"
    advice = (
        "Write years in full, or give the first of the hundred years that they lie in, such as "
        f"{option('first_year', 1925)} for births or {option('first_year', 1990)} otherwise."
    )
    return BadCell(line, column, problem, advice, is_ambiguous=True)


@lru_cache(4096)  # The same days come up in every batch of a long file.
def _date(text: str, order: str, first_year: int | None) -> float | None:
    """NaN if `text` means missing; None if it is no date, or its century is in doubt."""
    if is_missing(text):
        return math.nan
    date = parse_date(text, order, first_year or FIRST_YEARS[-1])
    in_doubt = first_year is None and century_in_doubt(date, partial(parse_date, text, order))
    return None if in_doubt else date


def _is_bare(numbers: np.ndarray) -> np.ndarray:
    """Which numbers would mean something else with a percent sign."""
    return np.logical_and(np.isfinite(numbers), numbers)


class ColumnParser:
    """Call `observe` on each part of the column. Call `parse` while nothing is `in_doubt`."""

    def __init__(self, source: Source, request: ColumnRequest) -> None:
        self.source, self.request = source, request
        self.name = source.names[request.index]
        self.notation = Notation(request.kind, source.spelling)
        # Whether the numbers have percent signs. The first that is not 0 decides.
        self.percent: bool | None = None
        self._has_text = self._has_commas = False
        self._first_year = first_year_of(request, source.spelling)
        self._line_of: dict[str, int] = {}

    @property
    def in_doubt(self) -> bool:
        return self.notation.ambiguous is not None

    @property
    def spelling(self) -> ColumnSpelling:
        """What a model should remember of the column."""
        way = self.notation.way if self._has_text else None
        if self.request.kind == "date":
            return ColumnSpelling(date_order=way)
        # Plain numbers such as 0.5 say nothing of what a 1,250 from this source would mean, and
        # leaving them out makes the model the same as one from a format with typed numbers.
        if not (self._has_commas or self.source.separator == ";" or self.source.spelling.decimal):
            way = None
        return ColumnSpelling(decimal=way, percent=bool(self.percent))

    def observe(self, column: Column, lines: np.ndarray) -> None:
        if column.kind != "nominal":
            return
        self._has_text = True
        self._has_commas = self._has_commas or "," in "".join(column.labels)
        if self.notation.way is not None:
            return
        self.notation.observe(column.labels)
        for text in (self.notation.shown_by, self.notation.ambiguous):
            if text is not None and text not in self._line_of and text in column.labels:
                self._line_of[text] = int(lines[column.first_row_with([column.labels.index(text)])])

    def fallback(self, file_mark: str | None) -> str | None:
        """The way to read a column that is in doubt: as the file's other columns show, else as in
        training, else as is usual. None if there is no such way.
        """
        usual = self.notation.usual_way(self.source.separator)
        # Between commas, another column's "1,2" may be a list, so it does not overrule 1.234.
        overruled = usual is not None and self.source.separator == "," and file_mark == "comma"
        if self.request.kind == "numeric" and file_mark and not overruled:
            return file_mark
        return self._remembered_way() or usual

    def _remembered_way(self) -> str | None:
        remembered = self.request.remembered or ColumnSpelling()
        way = remembered.date_order if self.request.kind == "date" else remembered.decimal
        return way if way in self.notation.ways else None

    def settle(self, file_mark: str | None) -> list[BadCell]:
        """End the doubt by the fallback. Without one, the cell that caused it is a bad one."""
        text, way = self.notation.ambiguous, self.fallback(file_mark)
        assert text is not None
        if way is None:
            problem, advice = self.notation.doubt(text)
            if not self.request.lenient:
                return [BadCell(self._line_of[text], self.name, problem, advice, is_ambiguous=True)]
            where = self.source.where(self._line_of[text], self.name)
            note(f"{where}: {problem}, so formulas cannot use this column. {advice}")
            return []
        by_memory = way not in (file_mark, self.notation.usual_way(self.source.separator))
        self.notation.settle(way)
        if by_memory:
            note(
                f"{self.source.where(self._line_of[text], self.name)}: {quoted(text)} reads more "
                f"than one way, so the column is read as in training, {self.notation.in_words}."
            )
        return []

    def parse(
        self, column: Column, lines: np.ndarray, compact: bool = False
    ) -> tuple[Column, list[BadCell]]:
        """The column as numbers or dates, in which a bad cell is missing.

        If `compact`, each distinct value is stored once.
        """
        if column.kind != "nominal":
            return self._without_percent_signs(column, lines)
        if self.request.kind == "date":
            parsed = [
                _date(text, self.notation.ways[0], self._first_year) for text in column.labels
            ]
        else:
            parsed = self.notation.parse_all(column.labels)
        if self.request.is_flag:
            truths = map(truth_of, column.labels)
            parsed = [v if t is None else float(t) for v, t in zip(parsed, truths, strict=True)]
        if self.request.kind == "numeric":
            self._drop_other_scale(column.labels, parsed)
            self._add_clocks(column.labels, parsed)
        values = np.array([math.nan if value is None else value for value in (*parsed, None)])
        if self.in_doubt:  # Nothing could settle it, and `settle` has said so.
            values[:] = np.nan
        coded = Coded(column.values, values + 0.0)  # Adding 0.0 turns -0.0 into 0.0.
        if compact:
            result: Column = PackedColumn.of(column.name, self.request.kind, coded)
        else:
            result = Column(column.name, self.request.kind, coded.unpacked())
        if None not in parsed or self.request.lenient:
            return result, []
        is_bad = np.array([*(value is None for value in parsed), False]).take(column.values)
        if not is_bad.any():
            return result, []
        row = int(is_bad.argmax())
        return result, [self._bad_cell(column.label_at(row), int(lines[row]))]

    def _add_clocks(self, texts: Sequence[str], parsed: list[float | None]) -> None:
        """Read 0:07:23 as seconds, unless the column has numbers, whose unit is not known."""
        if self.percent is None and None in parsed:
            for i, text in enumerate(texts):
                if parsed[i] is None:
                    parsed[i] = parse_clock(text)

    def _drop_other_scale(self, texts: Sequence[str], parsed: list[float | None]) -> None:
        """Among 12% and 30%, a bare 25 could mean 25% or 2500%. Only 0 is safe on both scales."""
        if self.percent is False and not any(sign in "".join(texts) for sign in "%\uff05"):
            return
        for i, (text, value) in enumerate(zip(texts, parsed, strict=True)):
            if value and math.isfinite(value):
                if self.percent is None:
                    self.percent = has_percent_sign(text)
                if has_percent_sign(text) != self.percent:
                    parsed[i] = None

    def _without_percent_signs(
        self, column: Column, lines: np.ndarray
    ) -> tuple[Column, list[BadCell]]:
        """For values that the source has parsed itself."""
        if self.percent is False or column.kind == "date":
            return column, []
        if not np.count_nonzero(_is_bare(column.held)):
            return column, []
        if self.percent is None:
            self.percent = False
            return column, []
        is_bare = _is_bare(column.values)
        blanked = Column(column.name, column.kind, np.where(is_bare, np.nan, column.values))
        bad_cell = self._other_scale(int(lines[is_bare.argmax()]))
        return blanked, [] if self.request.lenient else [bad_cell]

    def _other_scale(self, line: int) -> BadCell:
        has = "no" if self.percent else "a"
        problem = f"the number has {has} percent sign, unlike those before it"
        return BadCell(line, self.name, problem, _ONE_SCALE)

    def _bad_cell(self, text: str, line: int) -> BadCell:
        if self.notation.parse(text) is not None:
            is_date = self.request.kind == "date"
            return century_doubt(text, line, self.name) if is_date else self._other_scale(line)
        may_be_label = self.request.remembered is None
        if self.notation.reads_another_way(text):
            shown_on = self._line_of.get(self.notation.shown_by or "")
            problem, advice = self.notation.conflict(
                text, f" on {self.source.line_word} {shown_on}"
            )
            return BadCell(line, self.name, problem, advice, may_be_label)
        return not_of_kind(self.request.kind, text, line, self.name, may_be_label)


class Conversion:
    """One pass over a source. Its bad cells are missing in the batches, and in `bad_cells`."""

    def __init__(self, source: Source, requests: Sequence[ColumnRequest]) -> None:
        self.source, self.requests = source, requests
        self.bad_cells = BadCells(source.name, source.line_word)
        self._marks = MissingMarks(source.spelling.missing)
        # The parsers are kept by their column's position among the requests.
        self._parsers = {
            position: ColumnParser(source, request)
            for position, request in enumerate(requests)
            if request.kind != "nominal"
        }

    def spelling(self, position: int) -> ColumnSpelling:
        """How the column at that position among the requests was written."""
        return self._parsers[position].spelling if position in self._parsers else ColumnSpelling()

    def batches(self, all_at_once: bool = False) -> Iterator[Batch]:
        self._observe_first_rows()
        with closing(Spool()) as held_back:
            for batch in self.source.batches(self.requests, all_at_once):
                self.bad_cells.add(batch.bad_cells)
                batch = self._without_marks(batch)
                for position, parser in self._parsers.items():
                    parser.observe(batch.columns[position], batch.lines)
                self._tell_decimal_marks()
                if any(parser.in_doubt for parser in self._parsers.values()):
                    held_back.add(batch.columns, [batch.lines, batch.weights])
                    continue
                yield from self._released(held_back)
                yield self._parsed(batch)
            for parser in self._parsers.values():
                if parser.in_doubt:
                    self.bad_cells.add(parser.settle(self._file_mark))
            yield from self._released(held_back)

    def parse_whole(
        self, request: ColumnRequest, column: Column, lines: np.ndarray, compact: bool
    ) -> tuple[Column, list[BadCell], ColumnSpelling]:
        """A whole column of text as `request` asks, with its first bad cell and its spelling."""
        parser = ColumnParser(self.source, request)
        parser.observe(column, lines)
        unsettled = parser.settle(self._file_mark) if parser.in_doubt else []
        parsed, bad_cells = parser.parse(column, lines, compact)
        return self._marks.blanked(parsed), unsettled + bad_cells, parser.spelling

    def _observe_first_rows(self) -> None:
        columns, lines = self.source.first_rows()
        for parser in self._parsers.values() if columns else ():
            parser.observe(self._marks.blanked(columns[parser.request.index]), lines)
            # Many columns have three decimals throughout, and holding the whole file back for
            # them would be slow. If a decimal comma does follow, it is refused.
            usual = parser.notation.usual_way(self.source.separator)
            if parser.in_doubt and usual and parser.fallback(self._file_mark) == usual:
                parser.settle(self._file_mark)
        self._tell_decimal_marks()

    def _tell_decimal_marks(self) -> None:
        for parser in self._parsers.values():
            if parser.notation.way in DECIMAL_MARKS:
                self.source.decimal_marks[parser.request.index] = DECIMAL_MARKS[parser.notation.way]

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark that the first rows show, if all the columns of numbers agree."""
        marks = set()
        for column in self.source.first_rows()[0].values():
            notation = Notation("numeric", Spelling())
            notation.observe(column.labels)
            if notation.way and notation.way not in marks and share_of(column, is_number) >= 0.5:
                marks.add(notation.way)
        return marks.pop() if len(marks) == 1 else None

    def _without_marks(self, batch: Batch) -> Batch:
        if not self.source.spelling.missing:
            return batch
        columns = [
            column if request.as_written else self._marks.blanked(column)
            for request, column in zip(self.requests, batch.columns, strict=True)
        ]
        return replace(batch, columns=columns)

    def _released(self, held_back: Spool) -> Iterator[Batch]:
        for columns, (lines, weights) in held_back:
            yield self._parsed(Batch(columns, lines, weights))

    def _parsed(self, batch: Batch) -> Batch:
        columns = list(batch.columns)
        for position, parser in self._parsers.items():
            was_text = columns[position].kind == "nominal"
            column, bad_cells = parser.parse(columns[position], batch.lines)
            columns[position] = self._marks.blanked(column) if was_text else column
            self.bad_cells.add(bad_cells)
        return Batch(columns, batch.lines, batch.weights)

    def checked_batches(self) -> Iterator[Batch]:
        """The batches before the first bad cell. The rest is read only to list the other ones."""
        for batch in self.batches():
            if not self.bad_cells:
                yield batch
        self.bad_cells.refuse_if_any()
