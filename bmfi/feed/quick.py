"""The quick way to decide on one row or a few, for a service that answers a request at a time.

`Model.decide` works on whole columns, and for a few rows its fixed costs outweigh the work many
times over. This reads single values and finds their lines on the card.

It takes only values that can mean one thing. For any other it gives up, and the rows are read as a
table, with that reader's errors and warnings. A test holds the two ways to the same answers.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from bmfi.audit.feed import FeedCheck, may_look_broken
from bmfi.card.familiar import familiar_values, records_of
from bmfi.card.model import Model
from bmfi.core.errors import BmfiError
from bmfi.core.findings import Finding, log_findings, settled
from bmfi.core.table import Column, Table
from bmfi.feed.plain_values import PlainReader
from bmfi.stakes import formula
from bmfi.stakes.matrix import LARGEST_AMOUNT
from bmfi.stakes.rule import Decisions
from bmfi.tables.few_rows import NotPlain, few_rows, may_be_few_rows

_Columns = Mapping[str, Sequence[Any]]


class _RowScorer:
    """What can be worked out once for a model. It must not keep the model alive."""

    def __init__(self, model: Model) -> None:
        self._reader = PlainReader(model)
        self._rule, self._matrix, self._points = model.rule, model.matrix, model.points
        self._gives_probabilities, self._base = model.gives_probabilities, model.shifted_base
        self._formulas = [cell for cell in model.matrix.each_cell() if type(cell[2]) is not float]
        # One table holds the base vote and then the votes of each term's slots.
        self._votes = np.vstack([self._base, *(term.votes for term in model.terms)])
        starts = np.cumsum([1, *(len(term.votes) for term in model.terms)]).tolist()
        self._slot_finders = list(zip(starts, (term.slot_of for term in model.terms), strict=False))
        self._derived, self._familiar = model.card.derived, familiar_values(model)
        self._records, self._kinds = records_of(model), model.needed_columns
        self._amounts = [name for name in (*model.formula_columns, model.settings.spend) if name]
        if model.points is not None:
            self._important = model.important_class
            self._line_points = model.points.points_of(self._votes[:, self._important])

    def decide_rows(self, model: Model, data: Any, source: str) -> Decisions:
        """From the sums of the votes on, this is the general way, to the last bit."""
        columns = self._reader.columns(few_rows(data, self._kinds))
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        odd = [
            one.name
            for one in self._familiar
            if not all(map(one.holds, columns[one.name]))
            or may_look_broken(one.kind, self._records[one.name], columns[one.name])
        ]
        unfamiliar, findings = self._checked(model, columns, odd, source)
        lines, totals = np.array([[0, *self._lines(values)] for values in rows]), None
        if self._points is None:
            sums = self._votes.take(lines, axis=0).sum(axis=1)
        else:
            totals = self._points.base + self._line_points[lines[:, 1:]].sum(axis=1)
            sums = model.sums_of_points(totals)
        table = self._table(columns, self._amounts, source)
        scores, probabilities = model.card.voting.scores(sums, self._matrix, table)
        decisions = self._rule.decide(scores, probabilities, table, totals)
        log_findings(findings, source)
        return replace(decisions, classes=self._matrix.classes, unfamiliar_column=unfamiliar)

    def decide_one(self, model: Model, record: Mapping[str, Any], source: str) -> Decisions:
        """One dict stays in single numbers to the end, which halves its time."""
        values = self._reader.values(record)
        odd = [one.name for one in self._familiar if not one.holds(values[one.name])]
        lines = self._lines(values)
        totals = None
        if self._points is None:
            sums = np.add.reduce(self._votes.take([0, *lines], axis=0))
        else:
            line_points = sum(self._line_points.take(lines).tolist())
            totals = np.array([self._points.base + line_points])
            sums = self._base.copy()
            sums[self._important] += line_points * self._points.log_odds_per_point
        scores, probabilities = sums, None
        if self._gives_probabilities:
            powers = np.exp(sums - max(sums.tolist()))
            probabilities = powers / sum(powers.tolist())
            scores = self._expected(probabilities, values)
        if (cut_off := self._rule.cut_off) is None:
            chosen = self._rule.best_of(scores.tolist())
        else:
            chosen = int(cut_off.chosen(np.array([probabilities]), totals)[0])
        unfamiliar = None
        if odd:
            columns = {name: [values[name]] for name in odd}
            unfamiliar, findings = self._checked(model, columns, odd, source)
            log_findings(findings, source)
        return Decisions(
            self._rule.actions,
            np.array([chosen]),
            scores[None],
            None if probabilities is None else probabilities[None],
            classes=self._matrix.classes,
            points=totals,
            unfamiliar_column=unfamiliar,
        )

    def _lines(self, values: dict[str, Any]) -> list[int]:
        """Where the row's votes are in the table of votes."""
        for name, derived in self._derived.items():
            value = formula.compute_one(derived, values)
            values[name] = value if math.isfinite(value) else math.nan
        return [start + slot_of(values) for start, slot_of in self._slot_finders]

    def _checked(
        self, model: Model, columns: _Columns, odd: Sequence[str], source: str
    ) -> tuple[Column | None, tuple[Finding, ...]]:
        """The column `unfamiliar` and the findings, from the `odd` columns that may have any."""
        if not odd:
            return None, ()
        check = FeedCheck(self._records, {name: self._kinds[name] for name in odd}, model)
        return check.add(self._table(columns, odd, source)), settled(check.findings())

    def _table(self, columns: _Columns, names: Sequence[str], source: str) -> Table:
        chosen = tuple(
            Column.of_texts(name, columns[name])
            if self._kinds[name] == "nominal"
            else Column(name, self._kinds[name], np.array(columns[name]))
            for name in names
        )
        return Table(source, chosen, np.arange(1, len(next(iter(columns.values()))) + 1), "row")

    def _expected(self, probabilities: np.ndarray, values: Mapping[str, Any]) -> np.ndarray:
        expected = self._matrix.numbers.dot(probabilities)
        for action, actual, cell in self._formulas:
            amount = formula.compute_one(cell, values)
            if not abs(amount) <= LARGEST_AMOUNT:
                raise NotPlain
            expected[action] += probabilities[actual] * amount
        return expected


_SCORERS: WeakKeyDictionary[Model, _RowScorer] = WeakKeyDictionary()


def decide_quickly(model: Model, data: Any, source: str = "the table") -> Decisions | None:
    """The decisions for a dict, or a short list or frame; None if they need the general way."""
    if type(data) is not dict and not may_be_few_rows(data):
        return None
    if model.rule.per or any(model.schema.get(n) == "nominal" for n in model.matrix.columns):
        return None
    if (scorer := _SCORERS.get(model)) is None:
        scorer = _SCORERS[model] = _RowScorer(model)
    try:
        if type(data) is dict and not model.rule.capped:
            return scorer.decide_one(model, data, source)
        return scorer.decide_rows(model, data, source)
    except (NotPlain, BmfiError):  # The general way decides which error comes first.
        return None
