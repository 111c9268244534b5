"""The bins that a column's values fall into: how each is worded, and how a value finds its own."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bmfi.core.errors import DataError
from bmfi.core.messages import quoted
from bmfi.core.names import Names
from bmfi.core.table import Column, Kind, class_counts, code_type, looked_up, row_blocks
from bmfi.core.text.dates import spell_date

OTHER = "other"  # The name of the group that holds a feature's rare or unlisted labels.
# With few cuts and many rows, comparing the column with each cut beats a binary search.
_FEW_CUTS = 100
_MANY_ROWS = 2000
_ROWS_IN_CACHE = 1 << 15


def value_text(value: float, kind: Kind = "numeric") -> str:
    """A number or date with all its digits, as a cut must be shown."""
    if kind == "date":
        return spell_date(value)
    return repr(float(value) + 0.0).removesuffix(".0")


@dataclass(frozen=True)
class Range:
    """The numbers or dates above `above`, up to and including `up_to`. None is an open end.

    `only` is the one value that training saw in it, if the input is a flag of 0 and 1.
    """

    above: float | None
    up_to: float | None
    kind: Kind = "numeric"
    only: int | None = None

    @property
    def text(self) -> str:
        if self.only is not None:
            return str(self.only)
        if self.above is None:
            return "any value" if self.up_to is None else f"<= {self._spell(self.up_to)}"
        if self.up_to is None:
            return f"> {self._spell(self.above)}"
        return f"> {self._spell(self.above)} to {self._spell(self.up_to)}"

    def condition(self, column: str) -> str:
        if self.only is not None:
            return f"{column} = {self.only}"
        if self.above is None and self.up_to is None:
            return f"{column} is known"
        if self.above is None or self.up_to is None:
            return f"{column} {self.text}"
        above, up_to = self._spell(self.above), self._spell(self.up_to)
        if above.startswith("-"):  # A spreadsheet would run a cell that starts with a sign.
            return f"{column} > {above} and <= {up_to}"
        return f"{above} < {column} <= {up_to}"

    def _spell(self, value: float) -> str:
        return value_text(value, self.kind)


@dataclass(frozen=True)
class LabelSet:
    """Labels that share a vote. `name` is the analyst's name for the group, OTHER, or empty."""

    labels: tuple[str, ...]
    name: str = ""

    @property
    def text(self) -> str:
        return ", ".join(self.labels)

    def condition(self, column: str) -> str:
        return f"{column} = {self.text}" if len(self.labels) == 1 else f"{column} in ({self.text})"


@dataclass(frozen=True)
class SpecialCode:
    """A number that is a code, such as -9 for "no record", and so lies in none of the ranges."""

    code: float

    @property
    def text(self) -> str:
        return f"code {value_text(self.code)}"

    def condition(self, column: str) -> str:
        return f"{column} = {value_text(self.code)}"


@dataclass(frozen=True)
class Missing:
    """A missing value, or a label that training never saw."""

    @property
    def text(self) -> str:
        return "(missing)"

    def condition(self, column: str) -> str:
        return f"{column} is missing"


Single = Range | LabelSet | SpecialCode | Missing


@dataclass(frozen=True)
class Joined:
    """Ranges, special codes, labels or the missing value that the analyst has put on one line."""

    parts: tuple[Single, ...]
    name: str = ""

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(x for part in self.parts if isinstance(part, LabelSet) for x in part.labels)

    @property
    def text(self) -> str:
        return " or ".join(part.text for part in self._worded_parts())

    def condition(self, column: str) -> str:
        return " or ".join(part.condition(column) for part in self._worded_parts())

    def _worded_parts(self) -> list[Single]:
        """Ranges that touch read as one, and so do all the labels."""
        worded: list[Single] = [LabelSet(self.labels)] if self.labels else []
        for part in self.parts:
            last = worded[-1] if worded else None
            if isinstance(part, Range) and isinstance(last, Range) and last.up_to == part.above:
                worded[-1] = replace(last, up_to=part.up_to)
            elif not isinstance(part, LabelSet):
                worded.append(part)
        return worded


Group = LabelSet | Joined
Bin = Single | Joined


def group_of(parts: Sequence[Single], name: str) -> Group:
    """The line of these slots' bins."""
    joined = Joined(tuple(parts), name)
    return LabelSet(joined.labels, name) if len(joined.labels) == len(parts) else joined


def parts_of(group: Group) -> tuple[Single, ...]:
    """What each of a group's slots holds."""
    if isinstance(group, Joined):
        return group.parts
    return tuple(LabelSet((label,)) for label in group.labels)


@dataclass(frozen=True, eq=False)
class Binning:
    """How one column is divided.

    Each value falls into one numbered *slot*, which is a row in a table of counts or votes:

    1. the intervals: a range up to each of `cuts` and one above the last, or else each of `labels`;
    2. each of the `special` codes;
    3. one last slot for missing values and unseen labels.

    A *bin* is what the card prints as a line. It is a single slot, except that the slots of one
    of the `groups` share a bin. If a feature with labels has groups, each label is in exactly one.

    `is_flag` says that training saw only 0 and 1. It changes how ranges are worded, and no slot.
    """

    name: str
    kind: Kind
    cuts: tuple[float, ...] = ()
    labels: tuple[str, ...] = ()
    groups: tuple[Group, ...] = ()
    special: tuple[float, ...] = ()
    is_flag: bool = False

    @property
    def interval_count(self) -> int:
        return len(self.labels) if self.kind == "nominal" else len(self.cuts) + 1

    @property
    def missing_slot(self) -> int:
        return self.interval_count + len(self.special)

    @property
    def slot_count(self) -> int:
        return self.missing_slot + 1

    @cached_property
    def label_names(self) -> Names:
        return Names(self.labels)

    @cached_property
    def slot_bins(self) -> tuple[Single, ...]:
        """What each slot holds, taken by itself: a label is not joined with its group."""
        intervals: list[Single]
        if self.kind == "nominal":
            intervals = [LabelSet((label,)) for label in self.labels]
        elif self.is_flag and not self.groups and len(self.cuts) == 1 and 0 <= self.cuts[0] < 1:
            intervals = [Range(None, self.cuts[0], only=0), Range(self.cuts[0], None, only=1)]
        else:
            ends = zip((None, *self.cuts), (*self.cuts, None), strict=True)
            intervals = [Range(above, up_to, self.kind) for above, up_to in ends]
        return (*intervals, *map(SpecialCode, self.special), Missing())

    @cached_property
    def _line_of_slot(self) -> list[Bin]:
        grouped: dict[Single, Bin] = {
            part: group for group in self.groups for part in parts_of(group)
        }
        return [grouped.get(held, held) for held in self.slot_bins]

    @cached_property
    def bins(self) -> tuple[Bin, ...]:
        """Groups of labels keep their order. Any other bin stands where its first slot does."""
        first = self.groups if self.kind == "nominal" else ()
        # Bins are told apart by identity, as hashing a group takes as long as the group is.
        return tuple({id(one): one for one in (*first, *self._line_of_slot)}.values())

    @cached_property
    def bin_of_slot(self) -> np.ndarray:
        """For each slot, its position in `bins`."""
        if not self.groups:
            return np.arange(self.slot_count)
        position = {id(one): i for i, one in enumerate(self.bins)}
        return np.array([position[id(one)] for one in self._line_of_slot])

    @property
    def interval_bins(self) -> int:
        """The number of bins that hold a range or a label. They come first."""
        return len(np.unique(self.bin_of_slot[: self.interval_count]))

    def with_missing_apart(self) -> Self:
        """The same bins, but with the missing value on the last line, by itself."""
        known = (([p for p in parts_of(g) if p != Missing()], g.name) for g in self.groups)
        return replace(self, groups=tuple(group_of(parts, name) for parts, name in known if parts))

    def slots(self, column: Column) -> np.ndarray:
        """The slot of each value in `column`."""
        if column.kind != self.kind:
            raise DataError(
                f"The column {quoted(self.name)} is {column.kind}, but was {self.kind} in training."
            )
        if self.kind == "nominal":
            positions = self.label_names.positions(column.labels)
            # A missing value has the code -1, and so takes the entry that is appended last.
            lookup = np.append(
                np.where(positions < 0, self.missing_slot, positions), self.missing_slot
            )
            return looked_up(lookup.astype(code_type(self.slot_count)), column.values)
        slots = self._ranges(column.values)
        for slot, code in enumerate(self.special, self.interval_count):
            slots[column.values == code] = slot
        slots[np.isnan(column.values)] = self.missing_slot
        return slots

    def slot_of(self, value: Any) -> int:
        """The slot of one value: a number, which is NaN if missing, or else a label or None."""
        if self.kind == "nominal":
            position = None if value is None else self.label_names.find_label(value)
            return self.missing_slot if position is None else position
        if value in self.special:
            return self.interval_count + self.special.index(value)
        return self.missing_slot if math.isnan(value) else bisect_left(self.cuts, value)

    def _ranges(self, values: np.ndarray) -> np.ndarray:
        """The number of cuts below each value."""
        if self.slot_count > _FEW_CUTS or len(values) < _MANY_ROWS:
            return np.searchsorted(self.cuts, values).astype(code_type(self.slot_count))
        cuts_below = np.zeros(len(values), np.int8)
        for part in row_blocks(len(values), _ROWS_IN_CACHE):
            some_values, some_counts = values[part], cuts_below[part]
            for cut in self.cuts:
                some_counts += (some_values > cut).view(np.int8)
        return cuts_below

    def counts(self, slots: np.ndarray, target: Column, weights: np.ndarray) -> np.ndarray:
        """The weight of each class in each slot: (slots, classes)."""
        return class_counts(slots, self.slot_count, target.values, len(target.labels), weights)


def seen_labels(column: Column) -> Binning:
    """A slot for each label that has rows."""
    counts = column.label_counts().tolist()
    labels = tuple(label for label, count in zip(column.labels, counts, strict=True) if count)
    return Binning(column.name, "nominal", labels=labels)
