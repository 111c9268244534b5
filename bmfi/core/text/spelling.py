"""How a file writes its text, numbers, dates and missing values.

A column is written in one way throughout. The option that names the way decides. Without it, the
first value that reads in only one way decides for all the others, wherever it stands. If there is
none and some value reads in two ways, the caller settles it from what else it knows, or refuses.
"""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from bmfi.core.messages import option, quoted
from bmfi.core.options import (
    COLUMN,
    NAME,
    Form,
    Options,
    declare,
    label,
    one_of,
    several,
    whole_number,
)
from bmfi.core.table import Column, Kind
from bmfi.core.text.dates import DATE_ORDERS, depends_on_order, parse_date
from bmfi.core.text.numbers import DECIMAL_MARKS, PLAIN, is_missing, parse_number


def _missing_marks(marks: object) -> tuple[str, ...]:
    return tuple(filter(None, dict.fromkeys(label(mark).strip() for mark in several(marks))))


@dataclass(frozen=True, kw_only=True)
class Spelling(Options):
    """How a file writes text, numbers and dates.

    The decimal mark and the order of dates are worked out from the file unless it reads both ways.
    """

    topic = "Reading files"

    missing: Sequence[str] = declare(
        Form(_missing_marks, "TEXT", repeatable=True),
        "One more text that marks a missing value. Repeatable.",
        default=(),
    )
    sheet: str | int | None = declare(
        replace(COLUMN, metavar="NAME"), "The sheet of a workbook, by name or by number from 1."
    )
    encoding: str = declare(NAME, "The data's text encoding.", default="utf-8")
    decimal: str | None = declare(
        one_of("point", "comma"), "The decimal mark, if a file reads both ways."
    )
    date_order: str | None = declare(
        one_of(*DATE_ORDERS, metavar="ORDER"),
        "How to read dates such as 01/02/2024: dmy, mdy or ymd.",
    )
    first_year: int | None = declare(
        replace(whole_number(1000, 9900), metavar="YEAR"),
        "Two-digit years lie in the hundred years from this one.",
    )


@dataclass(frozen=True)
class ColumnSpelling:
    """How training read one column, which a model remembers for the rows to come.

    `decimal` and `date_order` are as in `Spelling`, or None if the column never showed one.
    `percent` says that its numbers were written with a percent sign. `first_year` begins the
    hundred years in which a two-digit year lies, where that is not 1950.
    """

    decimal: str | None = None
    date_order: str | None = None
    percent: bool = False
    first_year: int | None = None


_NOT_PLAIN = re.compile("[^-+0-9.eE]")
_IN_WORDS = {
    "point": "with a decimal point",
    "comma": "with a decimal comma",
    "dmy": "with the day first",
    "mdy": "with the month first",
    "ymd": "with the year first",
}


class Notation:
    """How one column writes its numbers or dates, as far as its values have shown.

    `ways` are the decimal marks or date orders that fit every value so far, and `shown_by` is
    the value that ruled out the others.
    """

    def __init__(self, kind: Kind, spelling: Spelling) -> None:
        self._is_date = kind == "date"
        self._noun = "date" if self._is_date else "number"
        self._option = "date_order" if self._is_date else "decimal"
        self._all_ways = DATE_ORDERS if self._is_date else tuple(DECIMAL_MARKS)
        self._given = spelling.date_order if self._is_date else spelling.decimal
        self.ways = [self._given] if self._given else list(self._all_ways)
        self.shown_by: str | None = None
        # For each two ways, this holds the first value on which they differ.
        self._differences: dict[tuple[str, str], str] = {}

    @property
    def way(self) -> str | None:
        """The column's way, once only one is left."""
        return self.ways[0] if len(self.ways) == 1 else None

    @property
    def in_words(self) -> str:
        return _IN_WORDS[self.ways[0]]

    @property
    def ambiguous(self) -> str | None:
        """A value that the remaining ways read differently, if there is one."""
        if not self._differences:
            return None
        texts = (self._differences.get(pair) for pair in combinations(self.ways, 2))
        return next(filter(None, texts), None)

    def observe(self, texts: Iterable[str]) -> None:
        """Rule out the ways that cannot read these values. One that no way reads is passed over."""
        for text in texts:
            if len(self.ways) == 1:
                return
            if depends_on_order(text) if self._is_date else ("," in text or "." in text):
                self._observe_one(text)

    def _observe_one(self, text: str) -> None:
        values = {way: self._parse(text, way) for way in self.ways}
        fitting = [way for way, value in values.items() if value is not None]
        if not fitting or is_missing(text):
            return
        if len(fitting) < len(self.ways):
            self.ways, self.shown_by = fitting, text
        for one, other in combinations(fitting, 2):
            if values[one] != values[other]:
                earlier = self._differences.setdefault((one, other), text)
                # 1,234 is kept before 1.234, because no file's separator can settle it.
                if "," in text and "," not in earlier and not self._is_date:
                    self._differences[one, other] = text

    def usual_way(self, separator: str) -> str | None:
        """1.234 has a decimal point, except among semicolons, which go with decimal commas."""
        if self._is_date or separator == ";" or "," in (self.ambiguous or ""):
            return None
        return "point"

    def settle(self, way: str) -> None:
        self.ways, self.shown_by = [way], None

    def parse(self, text: str) -> float | None:
        """The value; NaN if `text` means missing; None if it cannot be read."""
        return self._parse(text, self.ways[0])

    def parse_all(self, texts: Sequence[str]) -> list[float | None]:
        if self.ways[0] == "point" and not _NOT_PLAIN.search("".join(texts)):
            with suppress(ValueError):  # Plain numbers are the usual case, and can go quickly.
                return list(map(float, texts))
        return list(map(self.parse, texts))

    def _parse(self, text: str, way: str) -> float | None:
        if not self._is_date:
            return parse_number(text, DECIMAL_MARKS[way])
        return math.nan if is_missing(text) else parse_date(text, way)

    def reads_another_way(self, text: str) -> bool:
        return any(self._parse(text, way) is not None for way in self._all_ways)

    def conflict(self, text: str, shown_at: str = "") -> tuple[str, str]:
        """What is wrong with a value that only another way reads, and what to do."""
        problem = f"{quoted(text)} is not a {self._noun} {self.in_words}"
        if self._given:
            given = option(self._option)
            return f"{problem}, as {given} says", f"Correct it, or change {given}."
        if self.shown_by:
            problem += f", like {quoted(self.shown_by)}{shown_at}"
            return problem, f"Write all the {self._noun}s in one way."
        problem += ", which is how the values before it were read"
        return problem, f"Correct it, or name the file's way with {option(self._option)}."

    def doubt(self, text: str) -> tuple[str, str]:
        """What is wrong with a value that reads in two ways, and what to do."""
        options = " or ".join(option(self._option, way) for way in self.ways)
        if self._is_date:
            return f"the date {quoted(text)} reads more than one way", f"Say which with {options}."
        advice = f"Say which mark is the decimal one with {options}."
        return f"{quoted(text)} could have decimals or thousands", advice


class MissingMarks:
    """A mark matches by its text. A number or date matches by value too: -999 is also -999.0."""

    def __init__(self, marks: Sequence[str]) -> None:
        self._texts = frozenset(marks)
        self.numbers = [float(mark) for mark in marks if PLAIN.fullmatch(mark)]
        dates = [parse_date(mark, "ymd") for mark in marks if not depends_on_order(mark)]
        self.dates = [date for date in dates if date is not None]

    def __contains__(self, text: str) -> bool:
        if text in self._texts:
            return True
        return bool(self.numbers and PLAIN.fullmatch(text)) and float(text) in self.numbers

    def blanked(self, column: Column) -> Column:
        """The column with every marked value made missing."""
        if not self._texts:
            return column
        if column.kind == "nominal":
            return column.renamed([None if text in self else text for text in column.labels])
        marked = np.isin(column.values, self.dates if column.kind == "date" else self.numbers)
        return replace(column, values=np.where(marked, np.nan, column.values))
