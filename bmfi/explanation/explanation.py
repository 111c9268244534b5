"""Why a row got its decision: the votes behind it, strongest first."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bmfi.card.bins import value_text
from bmfi.card.model import Model
from bmfi.card.terms import Term
from bmfi.core.records import Result, columns, written_as
from bmfi.core.table import Column, Table
from bmfi.explanation.flips import Flip
from bmfi.explanation.reasons import runners_up, vote_slopes
from bmfi.stakes.rule import Decisions


@dataclass(frozen=True, eq=False)
class Contribution:
    """One term's part in a decision: a feature's, or an interaction's whose conditions are met.

    value: a number or None as it is; otherwise text, which for an interaction lists its values.
    line: the line of the card that the row is on.
    counts: the training rows by class. For a label, they are its own and not its group's.
    push: positive if the line favours the action taken.
    points: None in a model without points.
    reason: the analyst's wording for the line, or None.
    """

    feature: str
    value: float | str | None
    line: str
    counts: dict[str, float] = written_as("counts", column="count")
    votes: dict[str, float] = written_as("votes", column="vote")
    points: int | None = written_as("points")
    reason: str | None = written_as("reason")
    push: float = written_as(None)
    term: Term = written_as(None)
    slot: int = written_as(None)

    @property
    def value_text(self) -> str | None:
        """A computed number, such as a ratio, is shortened if that leaves it on its line."""
        if not isinstance(self.value, float):
            return self.value
        if self.value != float(f"{self.value:.14g}") and not self.value.is_integer():
            short = float(f"{self.value:.6g}")
            if self.term.slot_of({self.feature: short}) == self.slot:
                return value_text(short)
        return value_text(self.value)


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Result):
    """A decision, taken apart. The contributions, base vote and prior votes add up to `sums`.

    margin: the decision's score less the runner-up's. It is negative only if a cut-off, a limit or
        a budget kept the row from its best action.
    points: the row's total, or None in a model without points.
    flips: the smallest changes that change the decision, or None if they were not asked for.
    flips_exhaustive: False if the model has so many lines that only its strongest features were
        tried together.
    """

    model: Model
    row: int
    contributions: tuple[Contribution, ...]
    sums: np.ndarray
    probabilities: np.ndarray | None
    scores: np.ndarray
    decision: str
    runner_up: str
    margin: float
    points: int | None = None
    flips: tuple[Flip, ...] | None = None
    flips_exhaustive: bool = True

    headline = ("row", "decision", "runner_up", "margin", "contributions")

    def to_dict(self) -> dict[str, Any]:
        """A row for each contribution and one for the base vote, so that the votes add up."""
        model = self.model
        base: dict[str, Any] = {"feature": None, "value": None, "line": "(base)"}
        base |= {f"count_{k}": n for k, n in named(model.classes, model.class_weights).items()}
        base |= {f"vote_{c}": v for c, v in named(model.candidates, model.shifted_base).items()}
        base |= {"points": model.points and model.points.base, "reason": None}
        table = columns([*(replace(p, value=p.value_text) for p in self.contributions), base])
        if model.points is None:
            del table["points"]
        if not any(term.reasons for term in model.terms):
            del table["reason"]
        return table


def named(names: tuple[str, ...], values: np.ndarray) -> dict[str, float]:
    return dict(zip(names, values.tolist(), strict=True))


def explain_row(model: Model, table: Table, row: int, chosen: int) -> Explanation:
    """Explain a table of one row. `chosen` is its action, which limits or budgets may have set."""
    scores, probabilities, totals = model.scored(table)
    decisions = Decisions(model.actions, np.array([chosen]), scores, probabilities)
    runner_up = runners_up(decisions)
    # A push is the term's votes times the rate at which each sum of votes widens the margin.
    slopes = vote_slopes(model, table, probabilities, decisions.chosen, runner_up)[0]
    parts, table = [], model.card.with_derived(table)
    for term in model.terms:
        slot = int(term.slots(table)[0])
        if (line := term.line_at(slot)) is None:
            continue
        votes, points = term.votes[slot], None
        if model.points is not None:
            points = int(model.points.points_of(votes[model.important_class]))
        values = [_first_value(table[binning.name]) for binning in term.binnings]
        part = Contribution(
            feature=term.name,
            value=values[0] if term.is_feature else ", ".join(map(_listed, values)),
            line=line.condition,
            counts=named(model.classes, term.counts[slot]),
            votes=named(model.candidates, votes),
            points=points,
            reason=term.reasons.get(slot),
            push=float(votes @ slopes),
            term=term,
            slot=slot,
        )
        parts.append(part)
    parts.sort(key=lambda part: (-abs(part.push), -np.ptp(part.term.votes[part.slot])))
    return Explanation(
        model=model,
        row=row,
        contributions=tuple(parts),
        sums=model.vote_sums(table)[0],
        probabilities=None if probabilities is None else probabilities[0],
        scores=scores[0],
        decision=model.actions[chosen],
        runner_up=model.actions[runner_up[0]],
        margin=float(scores[0, chosen] - scores[0, runner_up[0]]),
        points=None if totals is None else int(totals[0]),
    )


def _first_value(column: Column) -> float | str | None:
    """JSON has no dates and no infinity, so those are text."""
    if column.missing[0]:
        return None
    if column.kind == "nominal":
        return column.label_at(0)
    value = float(column.values[0])
    return value_text(value, column.kind) if column.kind == "date" or math.isinf(value) else value


def _listed(value: float | str | None) -> str:
    if value is None:
        return "missing"
    return value if isinstance(value, str) else value_text(value)
