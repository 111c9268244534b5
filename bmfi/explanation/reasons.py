"""Reasons: the lines on which a row lost most points, as sentences that a customer could be told.

Each row has a *rival*, the action that it missed. A term's *loss* is the distance from the row's
line to the term's best line for that rival. Among many classes, a row that is answered with a class
is told instead what speaks for that class. A row whose decision no score could change is told that
the stakes decide. `export/sql/reasons.py` takes the same steps in SQL, with the words given here.
"""

import math
from dataclasses import dataclass

import numpy as np

from bmfi.card.bins import OTHER, Binning, Group, Joined, LabelSet, value_text
from bmfi.card.model import Model
from bmfi.card.terms import Term
from bmfi.core.table import Column, Table
from bmfi.stakes.rule import Decisions, softmax

NO_LOSS = "no line loses points: the stakes decide"
MISSING_VALUE = "missing"
TOWARD = " toward "
ADDS, LOSES, AVOIDS = range(3)
LEAST_PROBABILITY = 1e-9  # With this floor, a near certainty still has reasons.
# A little over one half, so that rounding noise cannot decide how an exact half is rounded.
HALF = 0.500001
VALUE_DIGITS = 12
TINY_VALUE, HUGE_VALUE = 1e-290, 1e290  # Values past these are shown as 0 and as inf.
DAY_MS = 86_400_000
_MOST_LABELS_LISTED = 4

# The words of a sentence. A `Binning` stands for the row's value in that column.
Phrase = tuple[str | Binning, ...]


@dataclass(frozen=True)
class LossUnit:
    """Losses are rounded to whole units. `size` is one unit in votes; `decimals` places the point.

    A unit is one point in a model with points, and otherwise the last digit that the card prints.
    """

    size: float
    decimals: int

    @classmethod
    def of(cls, model: Model) -> "LossUnit":
        if model.points is not None:
            return cls(abs(model.points.log_odds_per_point), 0)
        decimals = 3
        if model.card.voting.votes_are_amounts:  # They may be of any size, so four digits are kept.
            widest = max((float(np.ptp(term.votes)) for term in model.terms), default=0)
            decimals -= math.floor(math.log10(widest or 1))
        return cls(10.0**-decimals, decimals)

    def text(self, units: int) -> str:
        if self.decimals <= 0:
            number = str(units) + "0" * -self.decimals
            return "1 point" if number == "1" else f"{number} points"
        digits = str(units).rjust(self.decimals + 1, "0")
        return f"{digits[: -self.decimals]}.{digits[-self.decimals :]} points"


def reason_columns(model: Model, table: Table, decisions: Decisions, count: int) -> list[Column]:
    """The columns `reason_1` to `reason_<count>`, with the greatest loss first."""
    table = model.card.with_derived(table)
    rivals, adverse, turned_away = _rivals(model, table, decisions)
    rates = _rates(vote_slopes(model, table, decisions.probabilities, rivals, decisions.chosen))
    classes = np.array([-1 if k is None else k for k in own_classes(model)])[decisions.chosen]
    if (own := (classes >= 0) & ~turned_away).any():
        assert decisions.probabilities is not None
        rates[own] = _rates_against(model, decisions.probabilities[own], classes[own])
        adverse &= ~own
    unit = LossUnit.of(model)
    slots = [term.slots(table) for term in model.terms]
    losses = np.zeros((len(table), len(model.terms)), np.int64)
    for j, term in enumerate(model.terms):
        best = np.full(len(table), -np.inf)
        for votes in contending_votes(term):
            np.maximum(best, rates @ votes, out=best)
        earned = np.einsum("ij,ij->i", term.votes[slots[j]], rates)
        losses[:, j] = np.floor((best - earned) / unit.size + HALF)
    no_loss = adverse & ~(losses > 0).any(axis=1)
    by_stakes = np.flatnonzero(_settled(model, table, decisions.chosen) & ~no_loss)
    losses[by_stakes] = 0
    ranking = np.argsort(-losses, axis=1, kind="stable")
    named = np.where(adverse, rivals, decisions.chosen)
    fewer_points = adverse
    if model.points is not None:
        # On a scale where more points mean more risk, a bad line has more points, not fewer.
        fewer_points = rates[:, model.important_class] * model.points.log_odds_per_point > 0
    verbs = np.where(fewer_points, np.where(adverse, LOSES, AVOIDS), ADDS)

    columns = []
    for place in range(count):
        sentences = np.full(len(table), None, object)
        if place == 0:
            sentences[no_loss] = NO_LOSS
            sentences[by_stakes] = _filled(stakes_sentence(model), table, by_stakes)
        for j, term in enumerate(model.terms if place < len(model.terms) else ()):
            rows = np.flatnonzero((ranking[:, place] == j) & (losses[:, j] > 0))
            if len(rows):
                starts = _starts(term, slots[j][rows], table, rows)
                plural = len(term.binnings) > 1
                ends = _endings(model, unit, plural, verbs[rows], named[rows], losses[rows, j])
                worded = _own_wording(term)[slots[j][rows]]
                sentences[rows] = np.where(worded != "", worded, starts + ends)
        columns.append(Column.of_texts(f"reason_{place + 1}", sentences.tolist()))
    return columns


def _own_wording(term: Term) -> np.ndarray:
    """For each slot, the analyst's words, which stand in the place of the whole sentence."""
    return np.array([term.reasons.get(slot, "") for slot in range(len(term.votes))], object)


def runners_up(decisions: Decisions) -> np.ndarray:
    others = decisions.scores.copy()
    others[np.arange(len(others)), decisions.chosen] = -np.inf
    return others.argmax(axis=1)


def usual_class(model: Model) -> int:
    """The commonest class other than the important one, such as the loans that are repaid."""
    weights = model.class_weights.astype(float)
    weights[model.important_class] = -1
    return int(weights.argmax())


def favourable_published_action(model: Model) -> int | None:
    """The favourable action, if a cut-off or the votes themselves name one for all rows."""
    if (cut_off := model.rule.cut_off) is not None:
        safe_end = -1 if model.points and model.points.log_odds_per_point < 0 else 0
        return cut_off.actions[safe_end]
    return model.card.voting.favoured_action(model.terms, usual_class(model))


def _rivals(
    model: Model, table: Table, decisions: Decisions
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's rival, whether its decision is adverse, and whether a cap turned it away.

    A decision is adverse if a limit or budget kept the row from its best action, or if it is not
    the favourable action: the one that earns most on the usual class. The action that was missed
    is then the rival. The rival of any other decision is the runner-up.
    """
    chosen, rows = decisions.chosen, np.arange(len(table))
    if (favoured := favourable_published_action(model)) is None:
        earnings = model.matrix.earnings(np.full(len(table), usual_class(model)), table)
        preference = np.array(model.rule.preference)
        favourable = preference[earnings[:, preference].argmax(axis=1)]
        adverse = earnings[rows, chosen] < earnings[rows, favourable]
    else:
        favourable = np.full(len(table), favoured)
        adverse = chosen != favourable
    rivals = np.where(adverse, favourable, runners_up(decisions))
    best = chosen
    if model.rule.capped:
        free = model.uncapped().rule
        best = free.decide(
            decisions.scores, decisions.probabilities, points=decisions.points
        ).chosen
    turned_away = best != chosen
    return np.where(turned_away, best, rivals), adverse | turned_away, turned_away


def own_classes(model: Model) -> list[int | None]:
    """For each action, the class that its reasons speak for; None if they are about a rival."""
    if not model.gives_probabilities or len(model.classes) == 2:
        return [None] * len(model.actions)
    position = {label: k for k, label in enumerate(model.classes) if model.class_weights[k]}
    return [position.get(action) for action in model.actions]


def _rates_against(model: Model, probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The slopes of the log odds against each row's class, for each sum of votes.

    Those log odds are convex in the sums. So on the line that a loss is measured to, the class
    really is less likely, and by at least that loss.
    """
    rows, rates = np.arange(len(classes)), _shares(model, probabilities)
    rates[rows, classes] = 0
    rates /= np.maximum(rates.sum(axis=1, keepdims=True), LEAST_PROBABILITY)
    rates[rows, classes] = -1
    return rates


def _shares(model: Model, probabilities: np.ndarray) -> np.ndarray:
    return np.where(model.class_weights > 0, np.maximum(probabilities, LEAST_PROBABILITY), 0)


def extreme_probabilities(model: Model) -> np.ndarray:
    """Probabilities that those of every possible row are a mix of: (extremes, classes).

    An action that is best at each of them is best whatever the row's lines. There are none if
    the votes give no probabilities, or if a cut-off decides in the place of the stakes.
    """
    if not model.gives_probabilities or model.rule.cut_off is not None:
        return np.zeros((0, len(model.classes)))
    if not model.gives_log_odds:
        return np.eye(len(model.classes))[model.class_weights > 0]
    sums = np.tile(model.shifted_base, (2, 1))
    for term in model.terms:
        lean = term.votes[:, 1] - term.votes[:, 0]
        sums += term.votes[[lean.argmin(), lean.argmax()]]
    return softmax(sums)


def _settled(model: Model, table: Table, chosen: np.ndarray) -> np.ndarray:
    """Whether the stakes give each row its action at any score that the card can give."""
    extremes = extreme_probabilities(model)
    settled = np.full(len(table), len(extremes) > 0)
    for probabilities in extremes:
        if not settled.any():
            break
        scores = model.matrix.expected(np.tile(probabilities, (len(table), 1)), table)
        settled &= scores[np.arange(len(table)), chosen] >= scores.max(axis=1)
    return settled


def stakes_sentence(model: Model) -> Phrase:
    """The one reason of a row whose decision the stakes settle, with its amounts in them."""
    words: list[str | Binning] = ["the stakes decide: "]
    for name in model.formula_columns:
        words += [f"{'with' if len(words) == 1 else ' and'} {name} = ", Binning(name, "numeric")]
    return (*words, f"{', ' if model.formula_columns else ''}no score gets another decision")


def vote_slopes(
    model: Model,
    table: Table,
    probabilities: np.ndarray | None,
    ahead: np.ndarray,
    behind: np.ndarray,
) -> np.ndarray:
    """How much each sum of votes helps one action against another: (rows, candidates).

    `ahead` and `behind` give the two actions for each row. The result is the slope of the gap
    between their scores, at the row's own probabilities. With more than two classes, it therefore
    describes a large loss only roughly.
    """
    rows = np.arange(len(table))
    if probabilities is None:
        slopes = np.zeros((len(table), len(model.candidates)))
        slopes[rows, ahead] += 1
        slopes[rows, behind] -= 1
        return slopes
    gaps = np.empty(probabilities.shape)
    for k in range(len(model.classes)):
        earnings = model.matrix.earnings(np.full(len(table), k), table)
        gaps[:, k] = earnings[rows, ahead] - earnings[rows, behind]
    shares = _shares(model, probabilities)
    shares /= shares.sum(axis=1, keepdims=True)
    # Measuring from the likeliest class keeps the digits that a near certainty would cancel.
    gaps -= gaps[rows, shares.argmax(axis=1)][:, None]
    return shares * (gaps - (shares * gaps).sum(axis=1, keepdims=True))


def _rates(slopes: np.ndarray) -> np.ndarray:
    """The slopes, scaled so that the positive ones add up to 1, which leaves losses in votes.

    With two classes, or with published votes, the rates are 1 and -1.
    """
    size = np.abs(slopes).sum(axis=1, keepdims=True) / 2
    return slopes / np.where(size > 0, size, 1)


def contending_votes(term: Term) -> np.ndarray:
    """The votes of the lines with training rows that can be the term's best for some rival."""
    votes = np.unique(term.votes[term.counts.any(axis=1)], axis=0)
    if votes.shape[1] == 2:
        lean = votes[:, 1] - votes[:, 0]
        return votes[np.unique([lean.argmin(), lean.argmax()])]
    return votes


def sentence_start(term: Term, slot: int) -> Phrase:
    """A reason up to its verb: the line, a colon and the row's value."""
    if not term.is_feature:
        words: list[str | Binning] = [term.name if slot else f"not ({term.name})", ": the values "]
        for binning in term.binnings[:-1]:
            words += [binning, ", "]
        return (*words[:-1], " and ", term.binnings[-1])
    binning = term.binning
    condition, line_bin = (
        binning.slot_bins[slot].condition(term.name),
        term.lines[term.line_of_slot[slot]].bin,
    )
    if slot == binning.missing_slot and binning.kind == "nominal":
        return (f"{condition} or new: this",)
    if slot >= binning.interval_count:
        return (
            f"{condition}: this" if slot == binning.missing_slot else f"{condition}: this code",
        )
    if binning.kind != "nominal":
        return (f"{condition}: the value ", binning)
    assert isinstance(line_bin, LabelSet | Joined)
    if len(line_bin.labels) == 1:
        return (f"{condition}: this",)
    return (f"{condition}: its group ({_group_text(line_bin)})",)


def sentence_verbs(plural: bool) -> list[str]:
    """At the positions ADDS, LOSES and AVOIDS."""
    return [" add ", " lose ", " avoid "] if plural else [" adds ", " loses ", " avoids "]


def _group_text(group: Group) -> str:
    """A group by its name, or else by its first few labels."""
    if group.name:
        return "other labels" if group.name == OTHER else group.name
    if len(group.labels) <= _MOST_LABELS_LISTED:
        return group.text
    shown = group.labels[: _MOST_LABELS_LISTED - 1]
    return f"{', '.join(shown)} and {len(group.labels) - len(shown)} more"


def _starts(term: Term, slots: np.ndarray, table: Table, rows: np.ndarray) -> np.ndarray:
    starts = np.full(len(rows), "", object)
    order = np.argsort(slots, kind="stable")
    distinct, firsts = np.unique(slots[order], return_index=True)
    for slot, places in zip(distinct.tolist(), np.split(order, firsts[1:]), strict=True):
        starts[places] = _filled(sentence_start(term, slot), table, rows[places])
    return starts


def _filled(phrase: Phrase, table: Table, rows: np.ndarray) -> np.ndarray:
    """The phrase for each of the rows, with that row's values in it."""
    texts = np.full(len(rows), "", object)
    for word in phrase:
        if isinstance(word, Binning):
            texts += _value_texts(word, table[word.name].take(rows))
        else:
            texts += np.array(word, object)
    return texts


def _endings(
    model: Model,
    unit: LossUnit,
    plural: bool,
    verbs: np.ndarray,
    named: np.ndarray,
    units: np.ndarray,
) -> np.ndarray:
    """The verb, the loss and, in a model without points, the action that the points are for."""
    words = np.array(sentence_verbs(plural), object)
    distinct, places = np.unique(units, return_inverse=True)
    amounts = np.array([unit.text(loss) for loss in distinct.tolist()], object)
    endings = words[verbs] + amounts[places]
    if model.points is None:
        endings += np.array([TOWARD + action for action in model.actions], object)[named]
    return endings


def _value_texts(binning: Binning, column: Column) -> np.ndarray:
    if binning.kind == "nominal":
        return np.array([*binning.labels, MISSING_VALUE], object)[binning.slots(column)]
    spell = _day_text if binning.kind == "date" else _number_text
    distinct, places = np.unique(column.values, return_inverse=True)
    texts = [MISSING_VALUE if math.isnan(value) else spell(value) for value in distinct.tolist()]
    return np.array(texts, object)[places]


def _day_text(milliseconds: float) -> str:
    return value_text(milliseconds // DAY_MS * DAY_MS, "date")


def _number_text(value: float) -> str:
    """Rounded by plain arithmetic, because each database rounds its own way when it prints."""
    size, sign = abs(value), "-" if value < 0 else ""
    if size < TINY_VALUE:
        return "0"
    if size > HUGE_VALUE:
        return f"{sign}inf"
    scale = 10.0 ** (VALUE_DIGITS - 1 - math.floor(math.log10(size)))
    return f"{sign}{math.floor(size * scale + 0.5) / scale:.15g}"
