"""Some columns of a few rows in memory, as lists of Python's own values.

Opening a table costs milliseconds however short it is. This takes the values out directly, but
only where `formats/frames.py` would find the same columns and see the same values in them.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from bmfi.core.bounds import MAX_COLUMNS
from bmfi.core.table import Kind
from bmfi.tables.formats.records import tidy

MOST_ROWS = 64  # At about twice as many, opening the table is as fast.
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "day": 86_400 * 10**9}
_POLARS_TEXTS = frozenset(["String", "Categorical", "Enum", "Null"])
_POLARS_NUMBERS = frozenset(
    ["Float64", "Boolean", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))]
)


class NotPlain(Exception):
    """The rows need the full reader."""


def may_be_few_rows(data: Any) -> bool:
    """Whether `data` is a list, or a pandas or polars frame, and is short enough."""
    is_pandas = hasattr(data, "iloc") and data.ndim == 2
    is_table = isinstance(data, list | tuple) or is_pandas or hasattr(data, "get_columns")
    return is_table and 0 < len(data) <= MOST_ROWS


def few_rows(data: Any, kinds: Mapping[str, Kind]) -> dict[str, Sequence[Any]]:
    """The columns `kinds` of one dict, or of what `may_be_few_rows`."""
    try:
        if isinstance(data, dict | list | tuple):
            return _of_records([data] if isinstance(data, dict) else data, kinds)
        return _of_pandas(data, kinds) if hasattr(data, "iloc") else _of_polars(data, kinds)
    except (KeyError, OverflowError, ValueError):
        raise NotPlain from None


def _check_shape(names: Collection[Any], needed: Mapping[str, Kind]) -> None:
    """Each needed name must be there as it is, and no other may turn into it when tidied."""
    others = {*names} - needed.keys()
    if (
        not needed
        or len(names) > MAX_COLUMNS
        or len(names) - len(others) != len(needed)
        or any(type(name) is not str or tidy(name) in needed for name in others)
    ):
        raise NotPlain


def _of_records(records: Any, kinds: Mapping[str, Kind]) -> dict[str, Sequence[Any]]:
    if {*map(type, records)} != {dict}:
        raise NotPlain
    _check_shape(set().union(*records), kinds)
    rows = [[record[name] for name in kinds] for record in records]
    return dict(zip(kinds, zip(*rows, strict=True), strict=True))


def _of_pandas(frame: Any, kinds: Mapping[str, Kind]) -> dict[str, Sequence[Any]]:
    names = frame.columns.tolist()
    levels = [name for name in frame.index.names if name is not None and name not in names]
    _check_shape([*names, *levels], kinds)
    dtypes = dict(zip(names, frame.dtypes.tolist(), strict=True))
    if not all(_keeps_its_values(dtypes[name], kind) for name, kind in kinds.items()):
        raise NotPlain
    # Taking out one column at a time would cost twice as much.
    columns = dict(zip(names, frame.to_numpy(object).T.tolist(), strict=True))
    return {name: columns[name] for name in kinds}


def _keeps_its_values(dtype: Any, kind: Kind) -> bool:
    """A float32 does not, as it is read by its shortest text.

    Dates are never numbers, nor the reverse, even in a column whose values are all missing.
    """
    if dtype.kind != "O":
        if kind == "date":
            return bool(dtype.kind == "M")
        return dtype.kind in "iub" or (dtype.kind == "f" and getattr(dtype, "itemsize", 0) == 8)
    if dtype.name == "category":
        return _keeps_its_values(dtype.categories.dtype, kind)
    return dtype.name in ("object", "str", "string")


def _of_polars(frame: Any, kinds: Mapping[str, Kind]) -> dict[str, Sequence[Any]]:
    _check_shape(frame.columns, kinds)
    columns = {}
    for name, kind in kinds.items():
        series = frame.get_column(name)
        dtype = type(series.dtype).__name__
        if dtype in _POLARS_TEXTS or (dtype in _POLARS_NUMBERS and kind != "date"):
            columns[name] = series.to_list()
        elif dtype in ("Date", "Datetime") and kind == "date":
            # polars may panic when it converts a date that Python cannot hold.
            unit = getattr(series.dtype, "time_unit", "day")
            columns[name] = _moments(series.to_physical().to_list(), _NANOSECONDS[unit])
        else:
            raise NotPlain
    return columns


def _moments(ticks: Iterable[int | None], nanoseconds: int) -> list[datetime | None]:
    return [
        None if count is None else EPOCH + timedelta(microseconds=count * nanoseconds // 1000)
        for count in ticks
    ]
