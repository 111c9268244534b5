"""What answers earn on the scored rows, and how sure that figure is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bmfi.card.settings import Settings
from bmfi.core.dataset import Dataset
from bmfi.core.errors import DataError
from bmfi.core.findings import Finding
from bmfi.core.messages import listed, option, quoted
from bmfi.core.records import Interval
from bmfi.core.splits import group_numbers
from bmfi.core.table import class_counts
from bmfi.evaluation.answers import Answers
from bmfi.evaluation.plan import Plan
from bmfi.evaluation.significance import Estimate, Sample, corrected_t, resampled, widest
from bmfi.evaluation.yardstick import Constant, without_lines, yardstick
from bmfi.stakes.caps import spend_of
from bmfi.stakes.matrix import BenefitMatrix
from bmfi.stakes.priors import prior_ratios

Selection = np.ndarray | slice
_ALL_ROWS = slice(None)
_CHANCE_ERRORS = 2.58  # Chance alone moves a share by this many standard errors once in 100 times.
_LEAST_SHIFT = 0.1  # A class that is off by less than this part of its prior changes little.


class Outcome(NamedTuple):
    """A method's answers for all the scored rows, and what it paid in each for features.

    `chosen` and `paid` are (repeats, rows). `shares` are those of `Answers`, for each repeat.
    """

    chosen: np.ndarray
    paid: np.ndarray
    shares: np.ndarray | None = None

    def take(self, rows: Selection) -> "Outcome":
        shares = None if self.shares is None else self.shares[:, rows]
        return Outcome(self.chosen[:, rows], self.paid[:, rows], shares)

    def picked(self, values: np.ndarray) -> np.ndarray:
        """Of `values`, whose last axis is the actions, the one for each row's action."""
        if self.shares is not None:
            return np.asarray(np.einsum("...a,...a", self.shares, values))
        values = np.broadcast_to(values, (*self.chosen.shape, values.shape[-1]))
        return np.take_along_axis(values, self.chosen[..., None], axis=-1)[..., 0].astype(float)


@dataclass(frozen=True, eq=False, kw_only=True)
class Benefit:
    """What a method earned. Amounts are benefits, even if the matrix was given as costs.

    interval: 95%, for the net benefit, which is after feature costs.
    observed_benefit_per_instance: on the rows as they are. All other figures are weighted to the
        priors, if there are any.
    share_of_attainable: 0 for the yardstick and 1 for perfect answers; None if those are equal.
    lines: the mean size of the folds' cards, for bmfi's models.
    """

    benefit_per_instance: float
    feature_cost_per_instance: float
    net_benefit_per_instance: float
    interval: Interval
    observed_benefit_per_instance: float
    share_of_attainable: float | None
    lines: float | None


class Scorer:
    """Scores the answers to a plan. Arrays of actions and amounts are (repeats, scored rows).

    important: the position of the important class.
    weights: each scored row's weight, with the classes brought to the mix of any priors.
    earnings: (scored rows, actions), what each action would earn.
    caps: each split's share of the limits and budgets.
    constant, constant_answers: the yardstick, and its answers for each split.
    """

    def __init__(self, plan: Plan, matrix: BenefitMatrix, settings: Settings) -> None:
        data = plan.scored
        _check_priors(data, settings)
        if settings.spend is not None:
            spend_of(data.table, settings.spend)  # A bad price is refused before any training.
        self.plan, self.matrix, self.settings = plan, matrix, settings
        self.important = matrix.classes.index(str(settings.important))
        self.is_important = data.y == self.important
        self._prior_ratios = prior_ratios(settings.priors, data.class_weights)[data.y]
        self.weights = data.weights * self._prior_ratios
        self.earnings = matrix.earnings(data.y, data.table)
        self.perfect = self.mean(self.earnings.max(axis=1)[None])
        self.caps = plan.caps(settings, matrix)
        self.constant, self.constant_answers = self._yardstick(self.weights)

    @property
    def has_caps(self) -> bool:
        return bool(self.settings.limits or self.settings.budgets)

    @cached_property
    def constant_outcome(self) -> Outcome:
        return self.outcome(self.constant_answers)

    @property
    def observed_constant(self) -> Constant:
        """The yardstick on the rows as they are, whatever the priors say."""
        if self.settings.priors is None:
            return self.constant
        return self._yardstick(self.plan.scored.weights)[0]

    def _yardstick(self, weights: np.ndarray) -> tuple[Constant, list[Answers]]:
        plan, matrix, blind, answers = self.plan, self.matrix, None, []
        if self.has_caps:
            mix = np.bincount(plan.scored.y, weights, len(matrix.classes))
            for table, caps in zip(plan.test_tables(), self.caps, strict=True):
                answers.append(without_lines(mix, table, matrix, self.settings, caps))
            outcome = self.outcome(answers)
            given = np.bincount(outcome.chosen.ravel(), minlength=len(matrix.actions))
            blind = _weighted_mean(self.earned(outcome), weights), given
        benefits = [_weighted_mean(earned[None], weights) for earned in self.earnings.T]
        constant = yardstick(benefits, matrix, self.settings, blind)
        action = matrix.actions.index(constant.action)
        if constant.benefit_per_instance == benefits[action]:
            answers = [Answers(np.full(len(split.rows), action)) for split in plan.splits]
        return constant, answers

    @cached_property
    def right_actions(self) -> np.ndarray:
        """Each class's action: the one of its name, or else the one that earns most on it."""
        named = self.matrix.class_actions
        return self.mean_matrix.argmax(axis=0) if named is None else named

    @cached_property
    def flags(self) -> np.ndarray:
        """Whether each action flags a row.

        With two classes every action does but that of the class which is not the important one,
        so a review is a flag too. With more, the important class's own action does.
        """
        actions = np.arange(len(self.matrix.actions))
        if len(self.matrix.classes) == 2:
            return np.asarray(actions != self.right_actions[1 - self.important])
        return np.asarray(actions == self.right_actions[self.important])

    def gathered(self, per_split: Sequence[np.ndarray | float]) -> np.ndarray:
        """Each split's values, put back in the places of its rows."""
        first = np.asarray(per_split[0])
        whole = np.empty((self.plan.repeats, len(self.weights), *first.shape[1:]), first.dtype)
        for split, values in zip(self.plan.splits, per_split, strict=True):
            whole[split.repeat][split.rows] = values
        return whole

    def outcome(self, answers: Sequence[Answers]) -> Outcome:
        """One method's answers for each split, put together."""
        shares = None
        if any(one.shares is not None for one in answers):
            whole = np.eye(len(self.matrix.actions))
            shares = self.gathered(
                [whole[one.chosen] if one.shares is None else one.shares for one in answers]
            )
        chosen = self.gathered([one.chosen for one in answers])
        return Outcome(chosen, self.gathered([one.feature_cost for one in answers]), shares)

    def earned(self, outcome: Outcome) -> np.ndarray:
        return outcome.picked(self.earnings)

    def net(self, outcome: Outcome) -> np.ndarray:
        return self.earned(outcome) - outcome.paid

    def benefit(self, answers: Sequence[Answers], outcome: Outcome) -> Benefit:
        earned, cost = self.earned(outcome), self.mean(outcome.paid)
        benefit, constant = self.mean(earned), self.constant.benefit_per_instance
        attainable = self.perfect - constant
        can_gain = attainable > 1e-12 * abs(self.perfect)
        lines = [one.lines for one in answers if one.lines is not None]
        return Benefit(
            benefit_per_instance=benefit,
            feature_cost_per_instance=cost,
            net_benefit_per_instance=benefit - cost,
            interval=self.net_interval(outcome),
            observed_benefit_per_instance=_weighted_mean(earned, self.plan.scored.weights),
            share_of_attainable=(benefit - constant) / attainable if can_gain else None,
            lines=float(np.mean(lines)) if lines else None,
        )

    def mean(self, amounts: np.ndarray) -> float:
        return _weighted_mean(amounts, self.weights)

    def mean_within(self, rows: np.ndarray, amounts: np.ndarray) -> float | None:
        """The mean over some of the rows; None if they have no weight."""
        weights = self.weights[rows]
        return _weighted_mean(amounts.take(rows, axis=1), weights) if weights.any() else None

    def important_rate(self, shares: np.ndarray) -> float | None:
        """The important class's part of some rows. `shares` says how far each row is among them."""
        among = self.mean(shares)
        return self.mean(shares * self.is_important) / among if among > 1e-12 else None

    def by_cell(
        self, outcome: Outcome, amounts: np.ndarray | None = None, rows: Selection = _ALL_ROWS
    ) -> np.ndarray:
        """The weight in each (action, class), or its sum of (rows, actions) `amounts`."""
        outcome, y, weights = outcome.take(rows), self.plan.scored.y[rows], self.weights[rows]
        actions, classes = self.matrix.numbers.shape
        if outcome.shares is not None:
            shares = outcome.shares.mean(axis=0) * (1 if amounts is None else amounts[rows])
            return np.array([np.bincount(y, weights * share, classes) for share in shares.T])
        repeats = len(outcome.chosen)
        each = np.ones(outcome.chosen.shape) if amounts is None else outcome.picked(amounts[rows])
        chosen, y = outcome.chosen.ravel(), np.tile(y, repeats)
        return class_counts(chosen, actions, y, classes, (weights * each).ravel()) / repeats

    def net_interval(self, outcome: Outcome, rows: Selection = _ALL_ROWS) -> Interval:
        """The 95% interval of the benefit per row, less feature costs, over all rows or some."""
        outcome = outcome.take(rows)
        net = outcome.picked(self.earnings[rows]) - outcome.paid
        estimate = self._estimate(net, self._net_cells(outcome), rows)
        return estimate.low, estimate.high

    def difference(self, outcome: Outcome, reference: Outcome) -> Estimate:
        """How much more `outcome` earns per row than `reference`, less feature costs."""
        ours, theirs = self._net_cells(outcome), self._net_cells(reference)
        possible = np.array(
            [ours.min(axis=0) - theirs.max(axis=0), ours.max(axis=0) - theirs.min(axis=0)]
        )
        return self._estimate(self.net(outcome) - self.net(reference), possible)

    def _estimate(
        self, amounts: np.ndarray, possible: np.ndarray, rows: Selection = _ALL_ROWS
    ) -> Estimate:
        """The mean of the `amounts` of `rows`. `possible` holds what a row might have come to."""
        bounds = min(possible.min(), amounts.min()), max(possible.max(), amounts.max())
        rng = np.random.default_rng(self.plan.seed)
        # Repeats score the same rows again, so they add no rows to draw from.
        over_rows = resampled(amounts.mean(axis=0), self.sample.take(rows), bounds, rng)
        per_split = self.split_means(amounts, rows)
        # Rows that lie in only some of the folds, such as one month's, cannot show how folds vary.
        if len(per_split) < max(2, self._weighted_split_count):
            return over_rows
        mean = _weighted_mean(amounts, self.weights[rows])
        # A few small folds can agree by chance, and that must not pass for certainty.
        estimate = widest(corrected_t(per_split, self.plan.folds, mean), over_rows)
        # The t interval can reach past what is possible, such as an accuracy of 1.
        low, high = np.clip([estimate.low, estimate.high], *bounds).tolist()
        return replace(estimate, low=low, high=high)

    def widened(
        self, interval: Interval, mean: float, per_split: Sequence[float] | np.ndarray
    ) -> Interval:
        """The interval of a figure from 0 to 1, made to hold the t interval of the folds.

        A pooled AUC also ranks rows across folds, whose models differ, so it can lie well off the
        folds' own. The interval reaches around both.
        """
        if len(per_split) < 2:
            return interval
        own = corrected_t(np.asarray(per_split), self.plan.folds)
        shift = mean - own.mean
        low, high = own.low + min(shift, 0), own.high + max(shift, 0)
        return max(min(interval[0], low), 0.0), min(max(interval[1], high), 1.0)

    def split_means(self, amounts: np.ndarray, rows: Selection = _ALL_ROWS) -> np.ndarray:
        """The mean amount in each split where `rows` have weight."""
        splits, weights = self._split_numbers[:, rows].ravel(), self.weights[rows]
        totals = np.bincount(splits, (amounts * weights).ravel())
        sizes = np.bincount(splits, np.tile(weights, len(amounts)))
        return totals[sizes > 0] / sizes[sizes > 0]

    @cached_property
    def _split_numbers(self) -> np.ndarray:
        return self.gathered(range(len(self.plan.splits)))

    @cached_property
    def _weighted_split_count(self) -> int:
        return sum(bool(self.weights[split.rows].any()) for split in self.plan.splits)

    def _net_cells(self, outcome: Outcome) -> np.ndarray:
        """The matrix's rows for the actions that were taken, less the mean feature cost."""
        if outcome.shares is None:
            taken = np.flatnonzero(np.bincount(outcome.chosen.ravel()))
        else:
            taken = np.flatnonzero(outcome.shares.any(axis=(0, 1)))
        return self.mean_matrix[taken] - outcome.paid.mean()

    @cached_property
    def mean_matrix(self) -> np.ndarray:
        """(actions, classes), with each formula averaged over the scored rows."""
        return self.matrix.mean(self.plan.scored.table, self.weights)

    @cached_property
    def sample(self) -> Sample:
        data = self.plan.scored
        if data.weights_are == "counts":
            return Sample(data.weights, self._prior_ratios, group_numbers(data))
        return Sample(np.ones(len(data)), self.weights, group_numbers(data))


def findings_on_the_mix(scorer: Scorer) -> list[Finding]:
    """A finding if a test set's classes are mixed otherwise than the priors assume.

    Folds are cut from the training sample, whose mix is known to differ: that is what priors are
    for. A test set may hold real outcomes, and weighting those can turn a loss into a gain.
    """
    data, priors = scorer.plan.scored, scorer.settings.priors
    if priors is None or scorer.plan.held_out.split != "test":
        return []
    assumed = np.array(list(priors.values())) / sum(priors.values())
    found = data.class_weights / data.class_weights.sum()
    by_chance = _CHANCE_ERRORS * np.sqrt(assumed * (1 - assumed) / data.effective_rows)
    differs = np.abs(found - assumed) > np.maximum(by_chance, _LEAST_SHIFT * assumed)
    if not differs.any():
        return []
    k = scorer.important if differs[scorer.important] else int(differs.argmax())
    message = (
        f"{data.source} is {found[k]:.1%} {quoted(data.classes[k])}, but the priors assume "
        f"{assumed[k]:.1%}, and the scores are weighted to them. If these rows are mixed as in "
        "real use, the priors are wrong: correct them, or use {priors}."
    )
    return [Finding("other_mix", None, message, priors={})]


def _weighted_mean(amounts: np.ndarray, weights: np.ndarray) -> float:
    # Adding zero turns -0.0, which reports would print with its sign, into 0.0.
    return float((amounts.mean(axis=0) * weights).sum() / weights.sum()) + 0.0


def _check_priors(data: Dataset, settings: Settings) -> None:
    if settings.priors is None:
        return
    shares = zip(settings.priors.items(), data.class_weights, strict=True)
    if absent := [label for (label, share), weight in shares if share and not weight]:
        raise DataError(
            f"The scored rows of {data.source} have none of {listed(absent)}, so they cannot be "
            f"weighted to the priors. Score other rows, or use {option('priors', {})}."
        )
