"""What each column is for: class, feature, or the weight, group, fold or date of its row."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bmfi.core.dataset import HEAVIEST, Dataset, WeightsAre, infer_weights_are
from bmfi.core.errors import DataError
from bmfi.core.messages import counted, note, option, quoted
from bmfi.core.names import Names, loose
from bmfi.core.options import COLUMN, COLUMNS, Options, declare, one_of
from bmfi.core.table import Column, Table
from bmfi.core.text.labels import merged_codes, without_null_marks
from bmfi.core.text.numbers import is_missing
from bmfi.core.text.spelling import ColumnSpelling
from bmfi.tables.source import ColumnRequest, Source, cells_as_labels

ColumnSpec = str | int
ColumnSpecs = Iterable[ColumnSpec] | ColumnSpec


@dataclass(frozen=True, kw_only=True)
class Roles(Options):
    """What the user says the columns are for. `ColumnFinder` finds them in a table."""

    topic = "Columns"

    target: ColumnSpec | None = declare(
        COLUMN,
        "The column to predict: its name, its number from 1, first or last.  [default: last]",
    )
    ignore: Sequence[ColumnSpec] = declare(
        COLUMNS, "Columns to keep out of the model. Formulas may still use them.", default=()
    )
    nominal: Sequence[ColumnSpec] = declare(
        COLUMNS, "Columns that hold labels, even if they look like numbers.", default=()
    )
    trust: Sequence[ColumnSpec] = declare(
        COLUMNS, "Take these columns as they are: no check drops or refuses them.", default=()
    )
    weight: ColumnSpec | None = declare(COLUMN, "Each row's sampling weight.")
    weights_are: WeightsAre | None = declare(
        one_of("counts", "relative", metavar="KIND"),
        "counts if a row stands for that many observed rows; relative if only the proportions "
        "matter.",
    )
    group: ColumnSpec | None = declare(
        COLUMN, "Rows with the same value, such as one customer's, are held out together."
    )
    time: ColumnSpec | None = declare(
        COLUMN, "Rows are scored by models trained on earlier rows only."
    )
    fold_column: ColumnSpec | None = declare(
        COLUMN,
        "A column whose values are the folds. It is not a feature.",
        topic="Validation",
        family="split",
    )
    keep: Sequence[ColumnSpec] = declare(
        COLUMNS,
        "Columns to copy into the saved predictions, such as an ID.",
        default=(),
        topic="Validation",
    )


class Header(Protocol):
    """The name of a table and the names of its columns."""

    @property
    def name(self) -> str: ...

    @property
    def names(self) -> Sequence[str]: ...


class ColumnFinder:
    """Finds the columns that options name: by name, by number from 1, or as `first` or `last`."""

    def __init__(self, source: Header) -> None:
        self.source = source
        self.named = [j for j, name in enumerate(source.names) if name]
        self._occurrences = Counter(source.names)
        self._distinct = Names(list(dict.fromkeys(filter(None, source.names))))
        self._last_position = {name: j for j, name in enumerate(source.names)}

    def find(self, name: str) -> int | None:
        """By name alone. If the name is repeated, this is the last column that has it."""
        found = self._distinct.find(name)
        return None if found is None else self._last_position[self._distinct.names[found]]

    def is_repeated(self, index: int) -> bool:
        return self._occurrences[self.source.names[index]] > 1

    def check_not_repeated(self, index: int, advice: str = "Rename one.") -> None:
        if self.is_repeated(index):
            name = quoted(self.source.names[index])
            raise DataError(f"{self.source.name}: two columns are named {name}. {advice}")

    def one(self, spec: ColumnSpec, option: str) -> int:
        index = self._position(spec, option)
        self.check_not_repeated(index)
        return index

    def optional(self, spec: ColumnSpec | None, option: str) -> int | None:
        return None if spec is None else self.one(spec, option)

    def several(self, specs: ColumnSpecs, option: str) -> list[int]:
        """Each spec is a column, or a list of them with commas and Weka's ranges, such as 1,3-5.

        A name that is repeated stands for all the columns that have it.
        """
        found: list[int] = []
        for spec in [specs] if isinstance(specs, str | int) else specs:
            if not isinstance(spec, str):
                found.append(self._position(spec, option))
            elif (index := self.find(spec.strip())) is not None:
                found += self._namesakes(index)
            elif "," in spec:
                found += self.several([part for part in spec.split(",") if part.strip()], option)
            elif span := re.fullmatch(r"(first|[0-9]+)-(last|[0-9]+)", spec.strip()):
                first, last = sorted(self._position(end, option) for end in span.groups())
                found += [j for j in self.named if first <= j <= last]
            else:
                found.append(self._position(spec, option))
        return list(dict.fromkeys(found))

    def _namesakes(self, index: int) -> list[int]:
        names = self.source.names
        if not self.is_repeated(index):
            return [index]
        return [j for j in self.named if names[j] == names[index]]

    def _position(self, spec: ColumnSpec, option: str) -> int:
        text = str(spec).strip()
        if (found := self.find(text)) is not None:
            return found
        if text.lower() in ("first", "last") and self.named:
            return self.named[0 if text.lower() == "first" else -1]
        if re.fullmatch("[0-9]{1,9}", text) and int(text) - 1 in self.named:
            return int(text) - 1
        alike = [name for name in self._distinct.names if loose(name) == loose(text)]
        advice = self._distinct.advice(text)
        if alike:
            advice = f"Write {' or '.join(map(quoted, alike))} exactly."
        raise DataError(f"{option}: {self.source.name} has no column {quoted(text)}. {advice}")


@dataclass(frozen=True)
class RowRoles:
    """The columns that say something about a row and are not learned from, by position.

    `kept` columns are copied to reports, and may be features as well.
    """

    fold: int | None = None
    weight: int | None = None
    group: int | None = None
    time: int | None = None
    kept: Sequence[int] = ()

    @property
    def by_option(self) -> dict[str, int]:
        """The columns that cannot be features, by the option that names them."""
        named = {
            "fold_column": self.fold,
            "weight": self.weight,
            "group": self.group,
            "time": self.time,
        }
        return {option(name): index for name, index in named.items() if index is not None}


@dataclass(frozen=True)
class TrainingRoles:
    """Every named column of a training file is the class, a feature, or set aside."""

    target: int
    features: list[int]
    set_aside: list[int]
    nominal: frozenset[int]
    rows: RowRoles


def find_training_roles(source: Source, finder: ColumnFinder, given: Roles) -> TrainingRoles:
    rows = RowRoles(
        fold=finder.optional(given.fold_column, option("fold_column")),
        weight=finder.optional(given.weight, option("weight")),
        group=finder.optional(given.group, option("group")),
        time=finder.optional(given.time, option("time")),
        kept=finder.several(given.keep, f"{option('keep')} or {option('by')}"),
    )
    ignored = set(finder.several(given.ignore, option("ignore")))
    labelled = frozenset(finder.several(given.nominal, option("nominal")))
    other_roles = dict.fromkeys(ignored, option("ignore"))
    other_roles |= {index: named for named, index in rows.by_option.items()}
    target = "last" if given.target is None else given.target
    class_index = _class_index(source, finder, target, other_roles)
    if source.declares_numbers(class_index) and class_index not in labelled:
        name = source.names[class_index]
        raise DataError(
            f"{source.name}: the class, {quoted(name)}, is {source.kind(class_index)}, and bmfi "
            f"predicts labels. Choose another with {option('target')}, or add "
            f"{option('nominal', [name])} if these are codes."
        )
    features = [j for j in finder.named if j != class_index and j not in other_roles]
    for index in features:
        finder.check_not_repeated(index, f"Rename one, or leave out both with {option('ignore')}.")
    set_aside = [j for j in sorted(other_roles) if not finder.is_repeated(j)]
    return TrainingRoles(class_index, features, set_aside, labelled, rows)


def _class_index(
    source: Source, finder: ColumnFinder, target: ColumnSpec, other_roles: dict[int, str]
) -> int:
    """By default the last column that has no other role."""
    if target == "last" and finder.find("last") in (None, *other_roles):
        free = [j for j in finder.named if j not in other_roles]
        free = [j for j in free if j not in source.index_columns] or free
        if free:
            finder.check_not_repeated(free[-1])
            return free[-1]
    index = finder.one(target, option("target"))
    if index in other_roles:
        raise DataError(
            f"The class, {quoted(source.names[index])}, cannot also be named in "
            f"{other_roles[index]}."
        )
    return index


_PERIOD = re.compile(r"([0-9]{4})[-_ ]?([QWHM])([0-9]{1,2})", re.IGNORECASE)  # As in 2024-Q3.


def row_requests(
    source: Source, roles: RowRoles, time_spelling: ColumnSpelling | None = None
) -> list[ColumnRequest]:
    """What `with_row_columns` needs, in the order in which it takes them."""
    requests = [ColumnRequest(j, "nominal", as_written=True) for j in roles.kept]
    requests += [ColumnRequest(j, "nominal") for j in (roles.fold, roles.group) if j is not None]
    if roles.time is not None:
        kind = source.kind(roles.time) or "nominal"
        requests.append(
            ColumnRequest(roles.time, kind, infer_kind=kind == "nominal", remembered=time_spelling)
        )
    if roles.weight is not None:
        requests.append(ColumnRequest(roles.weight, "numeric", remembered=ColumnSpelling()))
    return requests


def with_row_columns(
    data: Dataset,
    roles: RowRoles,
    columns: Sequence[Column],
    has_file_weights: bool,
    weights_are: WeightsAre | None,
) -> Dataset:
    """`data`, which has all its file's rows, with these columns and only the rows with a class."""
    table, needed = data.table, data.labelled
    remaining = iter(columns)
    kept = tuple(cells_as_labels(next(remaining)).sorted_labels() for _ in roles.kept)
    data = replace(data, kept=kept)
    if roles.fold is not None:
        data = replace(data, folds=merged_codes(next(remaining)).sorted_labels())
    if roles.group is not None:
        data = replace(data, groups=_groups(next(remaining), table, needed))
    if roles.time is not None:
        data = replace(data, times=_times(next(remaining), table, needed))
    if roles.weight is not None:
        column = next(remaining)
        if has_file_weights:
            note(f"{data.source}: its own row weights are multiplied by {quoted(column.name)}.")
        data = replace(data, weights=data.weights * checked_weights(column, table, needed))
        data = replace(data, weight_column=column.name)
        weights_are = weights_are or "relative"
    data = data.labelled_rows()
    if roles.weight is None and not has_file_weights:
        return data
    return data.with_weights_as(weights_are or infer_weights_are(data.weights, data.source))


def checked_weights(column: Column, table: Table, needed: np.ndarray | bool = True) -> np.ndarray:
    """The column's values as weights. The rows that are not `needed` may lack one."""
    weights = column.values
    _refuse_missing(column.missing & needed, column, table, "weight")
    out_of_range = ((weights < 0) | (weights > HEAVIEST)) & needed
    if out_of_range.any():
        row = int(out_of_range.argmax())
        raise DataError(
            f"{table.where(row)}, column {quoted(column.name)}: the weight is {weights[row]:g}. "
            f"Give a number from 0 to {HEAVIEST:g}."
        )
    return np.where(needed, weights, 0.0)


def _groups(column: Column, table: Table, needed: np.ndarray) -> Column:
    column = merged_codes(without_null_marks(column))
    _refuse_missing(column.missing & needed, column, table, "group")
    return column.sorted_labels()


def _times(column: Column, table: Table, needed: np.ndarray) -> Column:
    if column.kind == "nominal":
        column = _periods_as_numbers(column, table)
    _refuse_missing(~np.isfinite(column.values) & needed, column, table, "time")
    return column


def _periods_as_numbers(column: Column, table: Table) -> Column:
    """2024-Q3 becomes 2024.03, which keeps the periods in order."""
    column = column.renamed([None if is_missing(label) else label for label in column.labels])
    periods = [_PERIOD.fullmatch(label) for label in column.labels]
    unit = next((period[2].upper() for period in periods if period), None)
    others = [i for i, period in enumerate(periods) if not period or period[2].upper() != unit]
    if others:
        row = column.first_row_with(others)
        raise DataError(
            f"{table.where(row)}, column {quoted(column.name)}: {quoted(column.label_at(row))} is "
            f"not a time. {option('time')} needs dates, numbers or periods such as 2024-Q3."
        )
    numbers = [float(f"{period[1]}.{period[3]:0>2}") for period in periods if period]
    return Column(column.name, "numeric", column.looked_up(np.array([*numbers, np.nan])))


def _refuse_missing(missing: np.ndarray, column: Column, table: Table, role: str) -> None:
    if count := int(missing.sum()):
        more = f", as in {counted(count - 1, 'more row')}" if count > 1 else ""
        raise DataError(
            f"{table.where(int(missing.argmax()))}, column {quoted(column.name)}: the {role} is "
            f"missing{more}. {option(role)} needs one in every row. Fill it in, or remove "
            "the row."
        )
