"""`show`: a model's intervals, counts and votes."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from bmfi.formats.model_file import model_document
from bmfi.messages import counted
from bmfi.model import Feature, Model
from bmfi.report.parts import Bar, Cell, Grid, Part, Report, Text, VoteChart
from bmfi.report.words import (
    count,
    interval_text,
    settings_record,
    signed,
    stakes_parts,
    value_text,
)

_MOST_ROWS = 200
_MOST_CHARTS = 60
_MOST_NUMBER_COLUMNS = 8


class VoteColumns:
    """How a model's counts and votes fit in a table 80 characters wide."""

    def __init__(self, model: Model) -> None:
        self.model = model
        # With two classes, all of a fitted vote goes to the important one.
        self.log_odds = model.fitted and len(model.classes) == 2
        self.shown = [
            c
            for c, name in enumerate(model.candidates)
            if not self.log_odds or name == model.settings.important
        ]
        self.names = [model.candidates[c] for c in self.shown]
        self.in_full = len(model.classes) + len(self.shown) <= _MOST_NUMBER_COLUMNS

    @property
    def headers(self) -> list[str]:
        if not self.in_full:
            return ["most rows", "highest votes"]
        return [
            *(f"rows\n{k}" for k in self.model.classes),
            *(f"vote for\n{c}" for c in self.names),
        ]

    @property
    def align(self) -> str:
        return ("r" if self.in_full else "l") * len(self.headers)

    def cells(self, counts: np.ndarray | None, votes: np.ndarray) -> list[str]:
        classes = self.model.classes
        if self.in_full:
            rows = [""] * len(classes) if counts is None else [*map(count, counts)]
            return [*rows, *map(signed, votes[self.shown])]
        most = (
            []
            if counts is None
            else [k for k in np.argsort(-counts, kind="stable")[:2] if counts[k]]
        )
        highest = np.argsort(-votes, kind="stable")[:2]
        return [
            ", ".join(f"{classes[k]}: {count(counts[k])}" for k in most)
            if counts is not None
            else "",
            ", ".join(f"{self.names[c]}: {signed(votes[c])}" for c in highest),
        ]

    def lean(self, votes: np.ndarray) -> np.ndarray:
        """Votes as one number, for a bar: the gap between two, or the spread of more."""
        if self.log_odds:
            return votes[..., self.shown[0]]
        if len(self.shown) == 2:
            return (votes[..., 1] - votes[..., 0]) * (-1 if self.toward == self.names[0] else 1)
        return np.ptp(votes, axis=-1)

    @property
    def toward(self) -> str:
        important = self.model.settings.important
        return important if important in self.names else self.names[-1]


def by_influence(model: Model) -> list[Feature]:
    return sorted(model.features, key=lambda feature: -feature.influence)


def model_sentence(model: Model) -> str:
    return (
        f"The model predicts {model.target} from {len(model.features):,} of "
        f"{counted(len(model.schema), 'feature')}, learned on {counted(model.rows, 'row')}. "
        f"Voting: {model.voting}."
    )


def some(names: Sequence[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def unused_parts(model: Model) -> Iterator[Part]:
    used = {feature.name for feature in model.features}
    if unused := [name for name in model.schema if name not in used]:
        reason = "not worth their cost" if model.cost_steps else "adding nothing"
        yield Text(f"Left out as {reason}: {some(unused)}.", "quiet")


def scorecard_report(model: Model, name: str) -> Report:
    record = [
        ("model", name),
        ("training data SHA-256", model.data_sha256),
        *settings_record(model.settings),
    ]
    return Report(
        f"Scorecard for {model.target}",
        partial(_parts, model),
        partial(model_document, model),
        partial(_rows, model),
        record,
    )


def _how_to_read(columns: VoteColumns) -> str:
    model = columns.model
    start = "Look up one interval a feature and add the votes"
    if not model.fitted:
        bars = f" Bars to the right favour {columns.toward}." * (len(columns.names) == 2)
        return f"{start}; the highest sum wins. The sums are not probabilities.{bars}"
    base = (model.base + model.prior_votes)[columns.shown]
    if columns.log_odds:
        return (
            f"{start} to the base vote, {signed(base[0])}. The sum is the log odds of "
            f"{columns.names[0]}, and the action with the best expected outcome is taken."
        )
    bases = some([f"{name} {signed(vote)}" for name, vote in zip(columns.names, base, strict=True)])
    return (
        f"{start} to the base votes ({bases}). The softmax of the sums gives the probabilities, "
        "and the action with the best expected outcome is taken."
    )


def _parts(model: Model) -> Iterator[Part]:
    columns, features = VoteColumns(model), by_influence(model)
    yield Text(model_sentence(model), "headline")
    yield from stakes_parts(model.matrix, model.settings)
    if limits := model.settings.limits:
        yield Text(
            "Limits: "
            + ", ".join(f"{a} for at most {n} rows" for a, n in limits.items()).replace(
                "% rows", "% of the rows"
            )
            + "."
        )
    yield Text(_how_to_read(columns) + " An interval includes its upper end.")
    if not columns.in_full:
        yield Text(
            "With this many classes, only the leading ones fit; --format csv has all.", "quiet"
        )
    longest = max((float(np.abs(columns.lean(f.votes)).max()) for f in features), default=0) or 1
    votes = np.concatenate([[0], *(f.votes[:, columns.shown].ravel() for f in features)])
    for place, feature in enumerate(features):
        chart = None
        if place < _MOST_CHARTS and feature.intervals.count <= _MOST_ROWS:
            shown, reach = feature.votes[:, columns.shown], (votes.min(), votes.max())
            chart = VoteChart(
                feature.intervals, columns.names, shown, model.classes, feature.counts, reach
            )
        yield _feature_grid(feature, columns, longest, chart)
    yield from unused_parts(model)


def _feature_grid(
    feature: Feature, columns: VoteColumns, longest: float, chart: VoteChart | None
) -> Grid:
    own = feature.intervals
    slots = list(range(min(own.count, _MOST_ROWS)))
    if feature.counts[-1].any():
        slots.append(own.count)
    with_bars = not columns.in_full or len(columns.headers) <= 6
    rows: list[list[Cell]] = [
        [
            interval_text(own, slot),
            *columns.cells(feature.counts[slot], feature.votes[slot]),
            *[Bar(float(columns.lean(feature.votes[slot])) / longest)] * with_bars,
        ]
        for slot in slots
    ]
    return Grid(
        feature.name,
        ["", *columns.headers, *[""] * with_bars],
        "l" + columns.align + "l" * with_bars,
        rows,
        f"and {own.count - _MOST_ROWS:,} more; --format csv has all" * (own.count > _MOST_ROWS),
        chart,
    )


def _rows(model: Model) -> Iterator[Sequence[object]]:
    counts, votes = (f"count_{k}" for k in model.classes), (f"vote_{c}" for c in model.candidates)
    yield ["feature", "kind", "interval", "above", "up_to", *counts, *votes]
    base = (model.base + model.prior_votes).tolist()
    yield [None, "base", None, None, None, *model.class_weights.tolist(), *base]
    for feature in by_influence(model):
        own = feature.intervals
        ends = [None, *(value_text(cut, own.kind) for cut in own.cuts), None, None]
        for slot in range(own.count + 1):
            missing = slot == own.count
            span = [None, None] if missing or own.kind == "nominal" else ends[slot : slot + 2]
            numbers = [*feature.counts[slot].tolist(), *feature.votes[slot].tolist()]
            yield [
                own.name,
                "missing" if missing else own.kind,
                interval_text(own, slot),
                *span,
                *numbers,
            ]
