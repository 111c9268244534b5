"""How a delimited file is split: its separator, and its records of cells."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import islice

from bmfi.core.bounds import MAX_LINE_CHARS
from bmfi.core.errors import DataError
from bmfi.core.text.numbers import is_number
from bmfi.tables.files.input import Block

_SEPARATORS = "\t;|,"
_SAMPLE_RECORDS = 60
_EXCEL_HINT = re.compile(r'"?sep=([\t;|,])"?[\t;|,]*\n', re.IGNORECASE)
# R's write.table puts a space between cells, and quotes around every name.
_R_HEADER = re.compile(r'"[^"\n]*+"(?: "[^"\n]*+")++\n')
_QUOTED = re.compile(r'"[^"\n]*+"')
_NO_DECIMAL_COMMA = re.compile(r"[\t;|]|(?<![0-9]),|,(?![0-9])")
_PADDING = " \t\n\x00\u00a0\u3000\u200b\ufeff"

csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_CHARS))


@dataclass(frozen=True)
class Record:
    """One row of cells, which spans lines if a quoted value does. `text` is as in the file."""

    line: int
    last_line: int
    cells: list[str]
    text: str = ""


def tidy(text: str) -> str:
    """A cell without its padding, and with accents in one form."""
    text = text.strip(_PADDING)
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def is_blank(cells: Iterable[str]) -> bool:
    return not any(cell.strip(_PADDING) for cell in cells)


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":  # A space at the end of a line starts no cell.
        lines = (line.rstrip(" \n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def cells_as_written(record: Record, separator: str) -> list[str]:
    """The record's cells with the spaces before them, unless those stand before a quote."""
    if separator == " " or " " not in record.text or has_padded_quote(record.text, separator):
        return record.cells
    cells = next(csv.reader(_lines(record.text), delimiter=separator))
    return cells + record.cells[len(cells) :]


def has_padded_quote(text: str, separator: str) -> bool:
    if " " not in text or ' "' not in text:  # Looking for one character is many times faster.
        return False
    return bool(re.search(rf'(?:^|[\n{re.escape(separator)}]) ++"', text))


def _lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r".*\n", text))


def records(block: Block, separator: str, source: str) -> Iterator[Record]:
    """The records that are not blank, with their cells not yet tidied."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for text in _lines(block.text):
            taken.append(text)
            yield text

    line = block.first_line
    for cells in _reader(lines(), separator):
        if len(taken) > 1 or (cells and cells[-1].endswith("\n")):
            try:  # Two stray quotes would otherwise swallow the rows between them.
                list(_reader(taken, separator, strict=True))
            except csv.Error:
                raise _unclosed(source, line) from None
        if not is_blank(cells):
            yield Record(line, line + len(taken) - 1, cells, "".join(taken))
        line += len(taken)
        taken.clear()


def _unclosed(source: str, line: int) -> DataError:
    return DataError(
        f"{source}, line {line}: a quote opens a value and does not close it. "
        'Close it, and write a quote inside a quoted value as "".'
    )


@cache
def _closed_quotes(separator: str) -> re.Pattern[str]:
    """Matches a text as far as the first quoted value that does not end."""
    sep = re.escape(separator)
    field = rf' *+(?:"(?:[^"]++|"")*+"|(?!"))[^{sep}\n]*+'
    return re.compile(rf"(?:{field}(?:{sep}{field})*+\n)*+")


def _may_end_inside_quotes(text: str, separator: str) -> bool:
    """A quick test: an open value means that the last lone quote stands at the start of a cell."""
    if (last_quote := text.rfind('"')) < 0:
        return False
    # The line of the last quote mostly has a lone one, which spares a pass over the rest.
    for start in (text.rfind("\n", 0, last_quote) + 1, 0):
        earlier, lone_quote, _ = text[start:].replace('""', "").rpartition('"')
        if lone_quote:
            before = earlier.rpartition("\n")[2]
            return before.rstrip(" ")[-1:] in ("", separator) or before.endswith(separator)
    return False


def whole_records(blocks: Iterable[Block], separator: str, source: str) -> Iterator[Block]:
    """The blocks, cut anew so that none ends inside a quoted value."""
    rest = None
    for block in blocks:
        if rest:
            block = Block.joining([rest, block])
        rest = None
        if _may_end_inside_quotes(block.text, separator):
            closed = _closed_quotes(separator).match(block.text)
            assert closed
            whole = Block(block.first_line, closed[0].count("\n"), closed[0])
            if whole.line_count < block.line_count:
                rest = block.after(whole.line_count)
            block = whole
        if block.text:
            yield block
        if rest and len(rest.text) > MAX_LINE_CHARS:
            break
    if rest:
        raise _unclosed(source, rest.first_line)


def find_separator(block: Block, spaces: bool = False) -> tuple[str, Block]:
    """The separator that splits the most lines alike, and the block without Excel's `sep=` line.

    With `spaces`, it may be a space even if no name is in quotes.
    """
    if hint := _EXCEL_HINT.match(block.text):
        return hint[1], block.after(1)
    if _R_HEADER.match(block.text):
        return " ", block
    best, best_fit = ",", (0, 0)
    for separator in _SEPARATORS:
        if separator in block.text:
            fit = _usual_width(_first_rows(_lines(block.text), separator))
            if fit > best_fit:
                best, best_fit = separator, fit
    return " " if spaces and _is_split_by_spaces(block) else best, block


def _first_rows(lines: Iterable[str], separator: str) -> list[list[str]]:
    rows = (row for row in _reader(lines, separator) if not is_blank(row))
    return list(islice(rows, _SAMPLE_RECORDS))


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """How many of the rows have the most common width above 1, and that width."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _is_split_by_spaces(block: Block) -> bool:
    """Whether spaces split the lines alike, and are not just those within one column's values."""
    lines = list(islice(filter(str.strip, _lines(block.text)), _SAMPLE_RECORDS))
    # A title or a footnote may hold any mark, but the rows hold none but decimal commas.
    marked = [bool(_NO_DECIMAL_COMMA.search(_QUOTED.sub("", line))) for line in lines]
    if sum(marked) > len(lines) / 10:
        return False
    rows = _first_rows((line for line, mark in zip(lines, marked, strict=True) if not mark), " ")
    count, width = _usual_width(rows)
    if not count or count < 0.8 * (len(rows) - 1):
        return False
    # R gives the column of row names no name.
    header = next(row for row in rows if len(row) in (width, width - 1))
    if len(header) < 2 or (len(rows[0]) == 1 and len(rows) == count + 1):
        return False
    if "," in "".join(header):
        return False
    return width > 2 or any(is_number(cell) for row in rows for cell in row)
