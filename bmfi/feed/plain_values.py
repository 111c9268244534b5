"""Single values for a model's columns, read as the full reader would if they can mean one thing."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from bmfi.card.familiar import familiar_values
from bmfi.card.model import Model
from bmfi.core.text.dates import parse_date
from bmfi.core.text.numbers import PLAIN, is_missing
from bmfi.core.text.spelling import ColumnSpelling, MissingMarks
from bmfi.feed.reading import is_flag
from bmfi.tables.few_rows import EPOCH, NotPlain

_MILLISECOND = timedelta(milliseconds=1)
_NUMBER_TYPES = frozenset([float, int, Decimal, np.float64, np.int64, np.int32])
_WHOLE_NUMBER_TYPES = frozenset([int, np.int64, np.int32])
_BOOLEAN_TYPES = frozenset([bool, np.bool_])
_LARGEST_WHOLE_NUMBER = 2**53
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class PlainReader:
    def __init__(self, model: Model) -> None:
        marks = MissingMarks(model.missing_marks)
        self._marks = marks if model.missing_marks else ()
        self._marked_numbers, self._marked_dates = set(marks.numbers), set(marks.dates)
        self._flags = {name for name in model.needed_columns if is_flag(model, name)}
        spellings = {
            name: model.spellings.get(name, ColumnSpelling()) for name in model.needed_columns
        }
        self._percents = {name for name, spelling in spellings.items() if spelling.percent}
        self._commas = {name for name, spelling in spellings.items() if spelling.decimal == "comma"}
        self._labels = {one.name: one.known for one in familiar_values(model) if one.labels}
        # Most values are labels just as training spelled them, and those need no further look.
        self._exact_labels = {
            name: {
                x for x in known.names if x == x.strip() and x not in ("", "?") and x not in marks
            }
            for name, known in self._labels.items()
        }
        by_kind = {"numeric": self._number, "date": self._date, "nominal": self._label}
        self._readers = [(name, by_kind[kind]) for name, kind in model.needed_columns.items()]

    def values(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """A float for each number or date, with NaN for missing; a text or None for each label."""
        if not self._readers:  # Nothing would tell one row from a dict of whole columns.
            raise NotPlain
        try:
            return {name: read(name, record[name]) for name, read in self._readers}
        except (KeyError, OverflowError, ValueError):
            raise NotPlain from None

    def columns(self, cells: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
        """The same for whole columns."""
        try:
            return {name: [read(name, v) for v in cells[name]] for name, read in self._readers}
        except (OverflowError, ValueError):
            raise NotPlain from None

    def _number(self, name: str, value: Any) -> float:
        if type(value) in _NUMBER_TYPES:
            number = float(value)
        elif type(value) is str:
            if is_missing(value) or value in self._marks:
                return math.nan
            if not PLAIN.fullmatch(value) or (name in self._commas and "." in value):
                raise NotPlain
            number = float(value)
        elif type(value) in _BOOLEAN_TYPES and name in self._flags and not self._marks:
            return float(value)
        elif _is_none(value):
            return math.nan
        else:
            raise NotPlain
        if name in self._percents and abs(number) > 1:
            raise NotPlain
        return math.nan if number in self._marked_numbers else number

    def _date(self, name: str, value: Any) -> float:
        if _is_none(value):
            return math.nan
        moment: float | None = None
        if type(value) is str:
            if is_missing(value) or value in self._marks:
                return math.nan
            if _ISO_DATE.match(value):
                moment = parse_date(value, "ymd")
        elif type(value) is date:
            moment = (value - EPOCH.date()) / _MILLISECOND
        elif isinstance(value, datetime):
            with_zone = value if value.tzinfo else value.replace(tzinfo=UTC)
            moment = (with_zone - EPOCH) / _MILLISECOND
        if moment is None or not moment.is_integer():
            raise NotPlain
        return math.nan if moment in self._marked_dates else moment

    def _label(self, name: str, value: Any) -> str | None:
        if type(value) is str:
            if value in self._exact_labels.get(name, ()):
                return value
            text = value
        elif _is_none(value):
            return None
        elif type(value) in _BOOLEAN_TYPES:
            text = "true" if value else "false"
        elif type(value) in _WHOLE_NUMBER_TYPES and abs(value) < _LARGEST_WHOLE_NUMBER:
            text = str(value)
        elif type(value) is float and value.is_integer() and abs(value) < _LARGEST_WHOLE_NUMBER:
            text = str(int(value))
        else:
            raise NotPlain
        if text in ("", "?") or text in self._marks:
            return None
        known = self._labels.get(name)
        if text != text.strip() or known is None or known.find_label(text) is None:
            raise NotPlain
        return text


def _is_none(value: Any) -> bool:
    if type(value) is float:
        return math.isnan(value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")
