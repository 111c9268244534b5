"""Labels that so few rows have that they could stand for a person. No model holds them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bmfi.card.bins import Binning, LabelSet
from bmfi.card.given import GivenBins, lines_of
from bmfi.card.model import Model
from bmfi.core.dataset import Dataset
from bmfi.core.findings import Finding
from bmfi.core.messages import counted, quoted
from bmfi.core.table import Column

HANDFUL = 5
# In a table of a dozen rows every label has a handful, and none of them singles anyone out.
_RARE_SHARE = 0.05
_FIRST_ROWS = slice(0, 20_000)
_SHARE_WORTH_A_FINDING = 0.02


def without_rare_labels(data: Dataset, given: Mapping[str, GivenBins]) -> Dataset:
    """`data` with its features' rare labels missing, so that they share one vote and no name.

    `given` are the labels that the user listed for a feature, which stay. The classes have no say.
    """
    changed = {}
    for column in data.features:
        if column.labels and (is_rare := _rare_labels(column, data, given)).any():
            codes = np.append(np.where(is_rare, -1, np.arange(len(is_rare))), -1)
            values = column.looked_up(codes.astype(column.values.dtype))
            changed[column.name] = replace(column, values=values)
    if not changed:
        return data
    columns = tuple(changed.get(column.name, column) for column in data.table.columns)
    return replace(data, table=replace(data.table, columns=columns))


def with_rare_labels_masked(model: Model, data: Dataset) -> tuple[Model, Dataset]:
    """A model and its training rows with a number in the place of each rare label.

    Only a model of format 1 or 2 holds such labels. It scores the masked rows as it did the others.
    """
    masks, columns = {}, []
    for column in data.table.columns:
        if column.name in model.card.used:
            rare = np.flatnonzero(_rare_labels(column, data, model.settings.bins))
            masks[column.name] = {column.labels[j]: f"(rare label {j + 1})" for j in rare}
        mask = masks.get(column.name, {})
        columns.append(replace(column, labels=tuple(mask.get(x, x) for x in column.labels)))

    def masked(binning: Binning) -> Binning:
        def names(labels: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(masks[binning.name].get(label, label) for label in labels)

        groups = tuple(
            replace(group, labels=names(group.labels)) if isinstance(group, LabelSet) else group
            for group in binning.groups
        )
        return replace(binning, labels=names(binning.labels), groups=groups)

    terms = tuple(term.with_binnings(masked) for term in model.terms)
    table = replace(data.table, columns=tuple(columns))
    return model.with_card(terms=terms), replace(data, table=table)


def rare_label_findings(data: Dataset, given: Mapping[str, GivenBins]) -> list[Finding]:
    findings = []
    for column in data.features:
        if not column.labels or not (is_rare := _rare_labels(column, data, given)).any():
            continue
        share = column.label_counts()[is_rare].sum() / len(data)
        if share >= _SHARE_WORTH_A_FINDING:
            message = (
                f"In {quoted(column.name)}, {share:.0%} of the rows have one of "
                f"{counted(int(is_rare.sum()), 'rare label')}, which could stand for a person. "
                "These count as missing values, so that no model holds them. To keep them, use "
                "{trust}."
            )
            findings.append(Finding("rare_labels", column.name, message, trust=[column.name]))
    return findings


def _rare_labels(column: Column, data: Dataset, given: Mapping[str, GivenBins]) -> np.ndarray:
    """For each label, whether it is that of a handful of rows, or of a handful of groups."""
    label_count = len(column.labels)
    # A grade, such as 0 to 3, names nobody, just as the same number in a numeric column does not.
    is_graded = all(len(label) == 1 and label.isdigit() for label in column.labels)
    if is_graded or column.name in data.trusted:
        return np.zeros(label_count, bool)
    # The first rows of a long table mostly show that no label is rare, which spares a pass.
    if data.groups is None and column.take(_FIRST_ROWS).label_counts().min() > HANDFUL:
        return np.zeros(label_count, bool)
    sizes, total = column.label_counts().astype(float), float(len(data))
    if data.weights_are == "counts" and ((sizes > 0) & (sizes <= HANDFUL)).any():
        # A row with a count stands for that many.
        counts = np.maximum(data.weights, 1)
        sizes, total = np.bincount(column.values + 1, counts, label_count + 1)[1:], counts.sum()
    is_rare = (sizes > 0) & (sizes <= HANDFUL) & (sizes < _RARE_SHARE * total)
    if data.groups is not None:
        is_rare |= _of_few_groups(column, data.groups, sizes)
    if is_rare.any() and column.name in given:
        listed = {line.label.casefold() for line in lines_of(given[column.name])}
        is_rare &= [label.casefold() not in listed for label in column.labels]
    return is_rare


def _of_few_groups(column: Column, groups: Column, sizes: np.ndarray) -> np.ndarray:
    """The labels that are one person's, or a few people's, however many rows these have."""
    group_sizes = np.bincount(groups.values)
    few = min(HANDFUL, np.ceil(_RARE_SHARE * np.count_nonzero(group_sizes)) - 1)
    rows = np.flatnonzero(np.append(sizes <= few * group_sizes.max(), False)[column.values])
    pairs = np.unique(column.values[rows].astype(np.int64) * len(group_sizes) + groups.values[rows])
    group_counts = np.bincount(pairs // len(group_sizes), minlength=len(sizes))
    # A row with a count of thousands is no person, though it is a single group.
    has_no_counts = sizes <= column.label_counts()
    return (group_counts > 0) & (group_counts <= few) & has_no_counts
