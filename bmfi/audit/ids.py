"""IDs: columns that name each row, and those that repeat, as a patient's number does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from bmfi.core import hints
from bmfi.core.content import row_hashes
from bmfi.core.findings import Finding
from bmfi.core.messages import quoted
from bmfi.core.table import Column
from bmfi.core.threads import for_columns

_DISTINCT_SHARE = 0.9
_FEWEST_ROWS = 8
_FEWEST_UNNAMED_ROWS = 20
_ROWS_TO_TELL_SPREAD = 200  # With fewer, a bell curve can pass for an even spread.
_NEIGHBOURS = 10  # The density of the values is measured over this many gaps.
_TELLING_TIES = 9  # Chance gives no tie where it should give this many once in 8,000 times.
_REGULAR_GAPS = 4  # This is in standard errors.
_PHONE_DIGITS = 9
_FEWEST_PEOPLE, _FEWEST_GROUPS, _MANY_GROUPS = 6, 15, 50
# A value with more than this share of the rows is a category.
_LARGEST_GROUP, _LARGEST_PERSON = 0.2, 0.4
_LEAST_REPEATED = 0.1
_LEAST_KAPPA, _LEAST_KAPPA_IF_NAMED, _LEAST_KAPPA_IF_FEW = 0.35, 0.1, 0.9
_LEAST_Z = 5
_HEAPED = 3
_FEW_ROWS_EACH, _MOST_ROWS_EACH = 10, 100
_ROWS_CHECKED = 50_000
_LABELS_READ = 1000
_SERIAL_LABEL = re.compile(r"[\w-]*[^\W\d][\w-]*\d{2,}|[0-9a-fA-F-]{8,}")
_EMAIL = re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+")


def whole_numbers(column: Column) -> np.ndarray | None:
    """The known values of a numeric column, if there are some and all are whole."""
    if column.kind != "numeric":
        return None
    values = column.values
    # Most columns of measurements show a fraction at once, which spares a pass over them.
    if any((some > np.floor(some)).any() for some in (values[:100], values)):
        return None
    known = np.abs(values) < 2.0**64
    if not known.any():
        return None
    return values if known.all() else values[known]


def is_id(column: Column, sample: np.ndarray | None, is_first: bool) -> bool:
    """Whether nearly every row has a value of its own, which is a name and not a measurement.

    In a long table, the random rows `sample` rule out most columns without a pass over them.
    The first column of a file is an ID on less evidence. The classes have no say.
    """
    rows = len(column.values)
    if column.kind == "nominal":
        if len(column.labels) <= _DISTINCT_SHARE * rows / 2:
            return False
        counts = column.label_counts()
        return _nearly_all_differ(int(np.count_nonzero(counts)), counts.sum())
    named = hints.names_an_id(column.name)
    if not named and (hints.names_a_measurement(column.name) or hints.names_a_time(column.name)):
        return False
    if sample is not None and _ties_too_often(column.take(sample).values, rows):
        return False
    values = whole_numbers(column)
    if values is None or 2 * len(values) < rows:
        return False
    # A narrow range has too few whole numbers for an ID, and seeing that spares a sort.
    if not _nearly_all_differ(np.ptp(values) + 1, len(values)):
        return False
    ordered = np.sort(values)
    gaps = np.diff(ordered)
    if not _nearly_all_differ(int(np.count_nonzero(gaps)) + 1, len(values)):
        return False
    if named or (hints.names_a_record(column.name) and is_spread_evenly(ordered)):
        return True
    if len(values) < _FEWEST_UNNAMED_ROWS:
        return False
    if _avoids_ties(gaps) or _are_regular(gaps):
        return True
    # What is left are numbers so far apart that they could as well be measurements.
    return not hints.is_placeholder(column.name) and _is_long_code(ordered, is_first)


def _ties_too_often(sample: np.ndarray, rows: int) -> bool:
    """Whether far more values repeat in a sample than they would in an ID with a few repeats."""
    counts = np.unique(sample, return_counts=True)[1]
    allowed = (1 - _DISTINCT_SHARE) * len(sample) ** 2 / rows
    return bool((counts > 1).sum() > 3 * allowed or len(counts) < len(sample) / 3)


def _nearly_all_differ(distinct: float, rows: int) -> bool:
    return bool(rows >= _FEWEST_ROWS and distinct > _DISTINCT_SHARE * rows)


def _avoids_ties(gaps: np.ndarray) -> bool:
    """Measurements that lie this close together would often tie. Numbers handed out never do."""
    steps = gaps[gaps > 0]
    ties = len(gaps) - len(steps)
    steps = steps / np.gcd.reduce(np.minimum(steps[:10_000], 2.0**62).astype(np.int64))
    spans = np.add.reduceat(steps, np.arange(0, len(steps), _NEIGHBOURS))
    sizes = np.diff(np.arange(0, len(steps), _NEIGHBOURS), append=len(steps))
    # Among n values drawn from s possible ones, n * n / 2s pairs tie: the birthday problem.
    expected = float((sizes * sizes / (2 * spans)).sum())
    return expected >= _TELLING_TIES and ties <= expected / 4


def _are_regular(gaps: np.ndarray) -> bool:
    """Gaps between measurements vary at least as much as they are wide. A counter's do not."""
    variation = gaps.var() / gaps.mean() ** 2
    return bool(variation < min(np.exp(-_REGULAR_GAPS * 2 / np.sqrt(len(gaps))), 0.6))


def _is_long_code(ordered: np.ndarray, is_first: bool) -> bool:
    """Numbers too far apart to tie are told by their look: long, and spread evenly or alike."""
    low, high = ordered[0], ordered[-1]
    if low < 0:
        return False
    digits = len(f"{high:.0f}")
    same_length = len(f"{low:.0f}") == digits
    if same_length and digits >= _PHONE_DIGITS:
        return is_first or is_spread_evenly(ordered)
    if digits < (6 if same_length else 8) or len(ordered) < _ROWS_TO_TELL_SPREAD:
        return False
    return is_first and is_spread_evenly(ordered)


def is_spread_evenly(ordered: np.ndarray) -> bool:
    """By the Kolmogorov-Smirnov test of a uniform spread, at the 1% level."""
    low, high = ordered[0], ordered[-1]
    distance = np.abs((ordered - low) / (high - low) - np.linspace(0, 1, len(ordered))).max()
    return bool(distance < 1.63 / np.sqrt(len(ordered)))


def id_finding(name: str) -> Finding:
    message = (
        f"{quoted(name)} is left out as an ID: nearly every row has a value of its own. If it "
        "describes the row, keep it with {trust}."
    )
    return Finding("id", name, message, ignore=[name], trust=[name])


class Look(IntEnum):
    """What a column's name and labels say that it is."""

    PERSON = 0
    ID = 1
    UNKNOWN = 2
    MEASUREMENT = 3
    CATEGORY = 4


@dataclass(frozen=True, eq=False)
class Grouping:
    """A column whose rows belong together when they share its value.

    kappa: how far the classes of two such rows agree beyond chance, from 0 to 1.
    consecutive: whether its values run on without a gap.
    """

    column: Column
    look: Look
    rows_each: float
    kappa: float
    consecutive: bool

    @property
    def named(self) -> bool:
        return self.look <= Look.ID

    @property
    def is_id(self) -> bool:
        """A patient's income tells whose row it is, but is a feature all the same."""
        return self.look < Look.MEASUREMENT


def find_groups(
    columns: Sequence[Column],
    target: Column,
    hashes: np.ndarray,
    known: Column | None,
    sample: np.ndarray | None,
) -> list[Grouping]:
    """The likeliest grouping first. One that `known` or an earlier one explains must be named.

    A patient's date of birth and income repeat with the patient's number, and are features once
    that is known. `hashes` are those of the rows. In a long table, the random rows `sample` rule
    out most columns without a pass over them.
    """
    looks = {column: look for column in columns if (look := _look(column)) != Look.CATEGORY}

    def grouping_by(column: Column) -> Grouping | None:
        if (
            sample is not None
            and looks[column] > Look.ID
            and not _might_group(column.take(sample).values, target.values[sample])
        ):
            return None
        return _grouping(column, looks[column], target)

    found = list(filter(None, for_columns(grouping_by, looks, len(hashes))))
    found.sort(
        key=lambda g: (
            g.look,
            g.column.kind != "nominal",
            not g.consecutive,
            -round(g.kappa, 2),
            g.column.name,
        )
    )
    kept = []
    for grouping in found:
        if known is not None and not grouping.named:
            rows = one_row_of_each(known.values, hashes)
            if not _grouping(grouping.column.take(rows), grouping.look, target.take(rows)):
                continue
        kept.append(grouping)
        known = grouping.column if known is None else known
    return kept


def one_row_of_each(values: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """For each distinct value, the row with the least hash."""
    order = np.argsort(hashes)
    return order[np.unique(values[order], return_index=True)[1]]


def _might_group(values: np.ndarray, y: np.ndarray) -> bool:
    """A loose test on a sample: whether rows with the same value tend to have the same class."""
    _, group, sizes = np.unique(values, return_inverse=True, return_counts=True, equal_nan=False)
    if (sizes > 1).sum() < _FEWEST_GROUPS:
        return False
    return _agreement(group, y, sizes, is_scale=False)[0] >= _LEAST_KAPPA / 2


def _grouping(column: Column, look: Look, target: Column) -> Grouping | None:
    if column.kind == "nominal":
        most_values = len(column.labels)
    elif (numbers := whole_numbers(column)) is not None:
        most_values = int(np.ptp(numbers)) + 1
    elif column.kind == "numeric":
        most_values, look = len(column.values), Look.MEASUREMENT
    else:
        return None
    if most_values < (_FEWEST_PEOPLE if look == Look.PERSON else _FEWEST_GROUPS):
        return None
    rows, share_checked = _rows_to_check(column, most_values)
    if not len(rows):
        return None
    distinct, group, sizes = np.unique(column.values[rows], return_inverse=True, return_counts=True)
    rows_each, largest = len(rows) / len(sizes), sizes.max() / len(rows)
    consecutive = bool((np.diff(distinct) == 1).all())
    is_number = column.kind == "numeric"
    if _is_id_by_name(column, look, distinct, sizes):
        return Grouping(column, look, rows_each, 1, consecutive)
    repeated, row_count = sizes > 1, len(column.values)
    if (
        repeated.sum() < _FEWEST_GROUPS
        or largest > _LARGEST_GROUP
        or sizes[repeated].sum() < _LEAST_REPEATED * share_checked * row_count
    ):
        return None
    named = look <= Look.ID
    is_scale = is_number and not named
    if is_scale and _is_heaped(sizes):
        return None
    # Doctors and agents are numbered too, and differ somewhat, but each has many rows.
    least_kappa = _LEAST_KAPPA_IF_NAMED if rows_each <= _FEW_ROWS_EACH else _LEAST_KAPPA
    if not named:
        # A column with few values for so many rows is a category, unless each all but fixes the
        # class, as the subjects of a small study do.
        has_few_values = len(sizes) / share_checked < 2 * np.sqrt(row_count)
        least_kappa = _LEAST_KAPPA_IF_FEW if has_few_values else _LEAST_KAPPA
    y = target.values[rows]
    kappa, z = _agreement(group, y, sizes, is_scale=False)
    # What rows agree beyond their neighbours on a scale is never more, and takes longer to find.
    if is_scale and kappa >= least_kappa:
        kappa, z = _agreement(group, y, sizes, is_scale=True)
    if z < _LEAST_Z or kappa < least_kappa:
        return None
    return Grouping(column, look, rows_each, kappa, consecutive)


def _is_id_by_name(column: Column, look: Look, distinct: np.ndarray, sizes: np.ndarray) -> bool:
    """Whether the column is an ID whatever the classes are."""
    largest, is_called_id = sizes.max() / sizes.sum(), hints.names_an_id(column.name)
    if look == Look.ID:
        is_fine = len(sizes) >= _MANY_GROUPS and sizes.mean() <= _FEW_ROWS_EACH
        return bool(is_called_id and is_fine and largest <= _LARGEST_GROUP)
    if look != Look.PERSON or largest > _LARGEST_PERSON:
        return False
    if is_called_id:
        return len(sizes) >= _FEWEST_PEOPLE
    # A bare `household` may as well hold its kind, its size or its income.
    if len(sizes) < _FEWEST_GROUPS:
        return False
    return column.kind == "nominal" or (is_spread_evenly(distinct) and not _is_heaped(sizes))


def _look(column: Column) -> Look:
    name, labels = column.name, column.labels[:_LABELS_READ]
    emails = sum(bool(_EMAIL.fullmatch(label)) for label in labels)
    if hints.names_a_person(name) or 2 * emails > len(labels):
        return Look.PERSON
    if hints.names_a_category(name):
        return Look.CATEGORY
    if hints.names_an_id(name) or hints.names_a_record(name):
        return Look.ID
    if column.kind != "nominal":
        is_feature = hints.names_a_measurement(name) or hints.is_placeholder(name)
        return Look.MEASUREMENT if is_feature else Look.UNKNOWN
    # Branch and product codes are numbered too, but each has far more rows than a person would.
    few_rows_each = len(column.values) <= _MOST_ROWS_EACH * len(column.labels)
    return Look.ID if few_rows_each and all(map(_SERIAL_LABEL.fullmatch, labels)) else Look.UNKNOWN


def _is_heaped(sizes: np.ndarray) -> bool:
    """Measurements repeat far more in one part of their range. Numbers handed out do not."""
    means = [part.mean() for part in np.array_split(sizes, 5)]
    return bool(max(means) > _HEAPED * min(means))


def _rows_to_check(column: Column, most_values: int) -> tuple[np.ndarray, float]:
    """The rows with a value; in a long table, those of a share of the values, and that share."""
    known, rows = ~column.missing, len(column.values)
    share = max(_ROWS_CHECKED / rows, 1000 / most_values)
    if share >= 1:
        return np.flatnonzero(known), 1.0
    chosen = np.flatnonzero(known & (row_hashes([column], rows) < np.uint64(share * 2**64)))
    if len(np.unique(column.values[chosen])) < 10 * _FEWEST_GROUPS:
        return np.flatnonzero(known), 1.0
    return chosen, share


def _agreement(
    group: np.ndarray, y: np.ndarray, sizes: np.ndarray, is_scale: bool
) -> tuple[float, float]:
    """Fleiss's kappa for the classes within groups, and its size in standard errors.

    On a scale, rows with the same value agree because the value matters, but then so do rows with
    the next value. Only what they agree beyond those counts.
    """
    class_count, repeated = int(y.max()) + 1, sizes > 1
    if not is_scale:  # A row that is alone with its value then has no say.
        in_company = np.flatnonzero(repeated[group])
        group, y = group[in_company], y[in_company]
    cells, counts = np.unique(group * class_count + y, return_counts=True)
    cell_group, cell_class = np.divmod(cells, class_count)
    pairs = (sizes * (sizes - 1.0))[repeated]
    within = np.bincount(cell_group, counts * (counts - 1.0), len(sizes))[repeated] / pairs
    class_shares = np.bincount(cell_class, counts * repeated[cell_group]) / sizes[repeated].sum()
    chance = float((class_shares**2).sum())
    weights = sizes[repeated] / sizes[repeated].sum()
    if is_scale:
        above = np.minimum(cells.searchsorted(cells + class_count), len(cells) - 1)
        matches = counts * counts[above] * (cells[above] == cells + class_count)
        with_next = np.bincount(cell_group, matches)[:-1] / (sizes[:-1] * sizes[1:])
        beside = (np.r_[with_next[0], with_next] + np.r_[with_next, with_next[-1]]) / 2
        of_neighbours = float((weights * beside[repeated]).sum())
        if 1 - of_neighbours < (1 - chance) / 2:
            return 0.0, 0.0  # The scale itself tells most of the class.
        chance = max(chance, of_neighbours)
    if chance > 1 - 1e-9:
        return 0.0, 0.0
    kappa = (float((weights * within).sum()) - chance) / (1 - chance)
    # With rare classes a few lucky pairs make a high kappa, so the pairs that agree must be many.
    lucky = float((1 - chance) * sizes[repeated].sum())
    error = np.sqrt((2 * weights**2 / pairs).sum())
    return kappa, min(kappa / error, max(kappa, 0) * lucky)
