"""Fitting a card's few lines to the full model's probabilities.

The classes themselves would reward the very noise that placed the cuts. The full model's
probabilities carry its learned penalty instead, and let each line make up for those that went.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bmfi.core.table import Table, code_type
from bmfi.learn.fitted import tuning
from bmfi.learn.fitted.design import Design, log_loss, probabilities_of
from bmfi.learn.fitted.fit import FullModel
from bmfi.learn.fitted.lines import Draft
from bmfi.learn.fitted.rows import Rows
from bmfi.learn.fitted.solver import solve
from bmfi.learn.fitted.terms import FitTerm
from bmfi.learn.ties import first_least, greatest_first

_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Voted:
    """Drafts with (lines, vote columns) votes for each, and the base vote."""

    drafts: Sequence[Draft]
    votes: Sequence[np.ndarray]
    base: np.ndarray
    converged: bool = True


@dataclass(frozen=True, eq=False)
class Teacher:
    """Rows, weighted to stand for the whole table, with the full model's scores for them."""

    rows: Rows
    scores: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, full: FullModel) -> Self:
        rows = _with_mixed_rows(full)
        scores = rows.scores(full.terms, full.base)
        return cls(rows, scores, probabilities_of(scores))

    def lines(self, draft: Draft) -> np.ndarray:
        """The line of each row."""
        line_of_bin = draft.line_of_bin.astype(code_type(len(draft.rows)))
        return line_of_bin.take(self.rows.bins(draft.source))

    def scores_on(self, card: Voted) -> np.ndarray:
        """(rows, vote columns): the sum of each row's votes."""
        scores = np.tile(card.base, (len(self.rows), 1))
        for draft, votes in zip(card.drafts, card.votes, strict=True):
            scores += votes.take(self.lines(draft), axis=0)
        return scores

    def loss(self, scores: np.ndarray) -> float:
        """How much more log loss these scores have than the full model, were it right."""
        return log_loss(scores, self.probabilities, self.rows.weights) - self._own_loss

    @cached_property
    def _own_loss(self) -> float:
        return log_loss(self.scores, self.probabilities, self.rows.weights)

    def fit(self, drafts: Sequence[Draft]) -> Voted:
        """The votes of these lines. They depend on nothing but the lines and the full model."""
        if not drafts:
            mean = self.rows.weights @ self.probabilities / self.rows.weights.sum()
            return Voted([], [], np.log(mean / (1 - mean) if len(mean) == 1 else mean))
        card = Voted(drafts, [draft.votes for draft in drafts], 0 * self.scores[0])
        return self.refit(self.recentred(card))

    def recentred(self, card: Voted) -> Voted:
        """With the base vote that gives it the teacher's mean score, as a start for fitting."""
        curvature = self.rows.weights[:, None] * (
            self.probabilities * (1 - self.probabilities) + 1e-12
        )
        shift = np.average(self.scores - self.scores_on(card), axis=0, weights=curvature)
        return replace(card, base=card.base + shift)

    def refit(self, card: Voted, held: np.ndarray | None = None) -> Voted:
        """With better votes, but for those that are `held`: (all lines, vote columns).

        A vote is drawn a little toward where it starts. That settles what the rows leave open, as
        between two copies of a feature.
        """
        lines, sizes = list(map(self.lines, card.drafts)), list(map(len, card.votes))
        columns = len(card.base)
        design = Design(
            lambda rows: [one[rows] for one in lines], sizes, self.rows.weights, columns
        )
        design.observed = design.sums(self.probabilities * self.rows.weights[:, None])
        terms = [
            replace(FitTerm.of_labels(draft.source, *votes.shape), prior_votes=votes)
            for draft, votes in zip(card.drafts, card.votes, strict=True)
        ]
        terms, base, converged = solve(design, terms, card.base, _TOLERANCE, held)
        return Voted(card.drafts, [term.votes for term in terms], base, converged)


def _with_mixed_rows(full: FullModel) -> Rows:
    """A small table, filled up so that no step can suit its few real rows by luck.

    Each new row mixes the features of a real one with those of a partner of its class. The partner
    is a like row, so that the features stay as correlated as they were.
    """
    rows, rng = full.rows, np.random.default_rng(0)
    copies = int(tuning.MIXED_ROWS / rows.class_weights.sum() + 1e-6)
    if copies < 2 or not full.terms:
        return rows
    sizes, drawn = np.ceil(rows.class_weights * copies - 1e-6).clip(1).astype(int), []
    for k in dict.fromkeys(rows.y.tolist()):
        # Rows are drawn by weight, so a count of 3 gives what three copies give.
        members = np.flatnonzero(rows.y == k)
        below = rows.weights[members].cumsum() / rows.class_weights[k]
        evenly = (np.arange(sizes[k]) + 0.49) / sizes[k]
        places = np.vstack([evenly, rng.random((tuning.PARTNERS, sizes[k]))])
        drawn.append(members[below.searchsorted(places)])
    original, *_ = each = np.hstack(drawn)
    votes = (term.votes[rows.bins(term.source)[each]] for term in full.terms)
    distances = sum((((one[1:] - one[0]) ** 2).sum(axis=2) for one in votes), 0.0 * each[1:])
    partner, columns = each[1 + first_least(distances), np.arange(len(original))], []
    # The features go by their effect, so that their names have no say in what is drawn.
    strongest = greatest_first(np.array([term.effect for term in full.terms]))
    for name in dict.fromkeys(name for j in strongest for name in full.terms[j].feature_names):
        is_swapped = rng.random(len(original)) < tuning.SWAPPED_SHARE
        columns.append(rows.table[name].take(np.where(is_swapped, partner, original)))
    table = Table(rows.table.source, tuple(columns), rows.table.lines[original])
    y = rows.y[original]
    return Rows(table, rows.classes, y, (rows.class_weights / sizes)[y], rows.design_effect)
