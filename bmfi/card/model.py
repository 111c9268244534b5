"""The model: a card, the stakes that turn its votes into decisions, and the record of training."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from bmfi.card.card import IMPOSSIBLE, Card
from bmfi.card.derived import check_not_derived
from bmfi.card.record import Recalibration, Training
from bmfi.card.settings import (
    Settings,
    StakeSettings,
    checked_budgets,
    checked_limits,
    checked_per,
    checked_priors,
)
from bmfi.card.terms import PointScale, Term
from bmfi.core.errors import SettingsError
from bmfi.core.findings import Finding
from bmfi.core.messages import option, quoted
from bmfi.core.names import Names
from bmfi.core.table import Column, Kind, Table
from bmfi.core.text.spelling import ColumnSpelling
from bmfi.stakes.allocation import Allocation
from bmfi.stakes.cut_off import CutOff
from bmfi.stakes.matrix import BenefitMatrix
from bmfi.stakes.priors import prior_ratios
from bmfi.stakes.rule import DecisionRule, Decisions


class Scored(NamedTuple):
    """Rows that are scored but not yet decided. The fields are those of `Decisions`."""

    scores: np.ndarray
    probabilities: np.ndarray | None
    points: np.ndarray | None


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model. `bmfi.Model`, in api/model.py, adds what needs the layers above this one.

    The stakes are the `matrix`, and the priors, limits and budgets among the `settings`. They can
    change while the card stays.
    """

    card: Card
    matrix: BenefitMatrix
    settings: Settings
    training: Training

    def with_card(self, **changes: Any) -> Self:
        return replace(self, card=replace(self.card, **changes))

    def with_training(self, **changes: Any) -> Self:
        return replace(self, training=msgspec.structs.replace(self.training, **changes))

    @property
    def target(self) -> str:
        return self.card.target

    @cached_property
    def schema(self) -> dict[str, Kind]:
        """The kind of every feature offered in training, used or not."""
        return {one.name: one.kind for one in self.card.inputs}

    @property
    def spellings(self) -> Mapping[str, ColumnSpelling]:
        return self.card.spellings

    @property
    def missing_marks(self) -> tuple[str, ...]:
        return self.card.missing_marks

    @property
    def points(self) -> PointScale | None:
        return self.card.points

    @cached_property
    def class_weights(self) -> np.ndarray:
        return np.array(self.training.class_weights, float)

    @property
    def recalibration(self) -> Recalibration | None:
        return self.training.recalibration

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.training.findings

    @property
    def classes(self) -> tuple[str, ...]:
        return self.matrix.classes

    @property
    def actions(self) -> tuple[str, ...]:
        return self.matrix.actions

    @property
    def voting(self) -> str:
        """The voting, as reports name it."""
        return self.card.voting.name + (", unscaled" if self.settings.unscaled else "")

    @property
    def gives_probabilities(self) -> bool:
        return self.card.voting.gives_probabilities

    @property
    def gives_log_odds(self) -> bool:
        """Whether a row's votes come to one number, the log odds of the important class."""
        return self.gives_probabilities and len(self.classes) == 2

    @property
    def candidates(self) -> tuple[str, ...]:
        """What the votes are for."""
        return self.card.voting.candidates(self.matrix)

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.card.terms

    @cached_property
    def features(self) -> tuple[Term, ...]:
        return tuple(term for term in self.terms if term.is_feature)

    @cached_property
    def interactions(self) -> tuple[Term, ...]:
        return tuple(term for term in self.terms if not term.is_feature)

    @property
    def line_count(self) -> int:
        """The size of the card: the number of bins that hold training rows."""
        return sum(line.has_rows for term in self.terms for line in term.lines)

    @cached_property
    def used_features(self) -> dict[str, Kind]:
        """The features that any term reads."""
        return {name: one.kind for name, one in self.card.used.items()}

    @property
    def important_class(self) -> int:
        return self.classes.index(str(self.settings.important))

    @property
    def formula_columns(self) -> tuple[str, ...]:
        """The columns of the matrix's formulas that deciding reads."""
        return self.card.voting.formula_columns(self.matrix)

    @property
    def scored_columns(self) -> dict[str, Kind]:
        """The columns of a new row that its scores and its price come from. None is derived."""
        amounts = list(self.formula_columns)
        if self.settings.spend is not None:
            amounts.append(self.settings.spend)
        return {name: self.schema.get(name, "numeric") for name in amounts} | self.card.columns

    @property
    def needed_columns(self) -> dict[str, Kind]:
        """All the columns that deciding reads: those, and any that the caps hold within."""
        needed = self.scored_columns
        if (per := self.settings.per) is not None:
            needed.setdefault(per, self.schema.get(per, "nominal"))
        return needed

    @property
    def declares_class_order(self) -> bool:
        # Formats 1 and 2 do not record it, but classes that were not declared were sorted.
        return self.training.declares_class_order or list(self.classes) != sorted(self.classes)

    @property
    def feature_cost(self) -> float:
        """The price, for one row, of the features in use and of those they are derived from."""
        costs = self.settings.feature_costs or {}
        return float(sum(costs.get(name, 0) for name in self.card.columns | self.used_features))

    @property
    def base_class_weights(self) -> np.ndarray:
        """The mix of classes that the base vote stands for, which priors correct from."""
        if self.recalibration is None:
            return self.class_weights
        return np.array(self.recalibration.class_weights)

    @cached_property
    def prior_votes(self) -> np.ndarray:
        """Margineantu's correction as one more vote: adding a log multiplies the probability."""
        if self.settings.priors is None:
            return np.zeros(len(self.card.base))
        ratios = prior_ratios(self.settings.priors, self.base_class_weights)
        return np.log(ratios, out=np.full(len(ratios), IMPOSSIBLE), where=ratios > 0)

    @property
    def shifted_base(self) -> np.ndarray:
        """What every row's sum starts from: the base vote, under the priors."""
        return self.card.base + self.prior_votes

    @cached_property
    def rule(self) -> DecisionRule:
        settings = self.settings
        return DecisionRule.of(
            self.matrix,
            self.training.constant_benefits,
            settings.limits,
            self.card.voting.score_scale,
            budgets=settings.budgets,
            spend=settings.spend,
            per=settings.per,
            cut_off=self._cut_off(),
        )

    def _cut_off(self) -> CutOff | None:
        if not self.settings.cut_off:
            return None
        self.card.voting.require_probabilities(f"decide at a {option('cut_off')}")
        if (amounts := self.matrix.amid(self.training.ranges)) is None:
            raise SettingsError(
                f"{option('cut_off')} cannot tell which action goes on which side, as the model "
                "has no record of the columns in the matrix's formulas. Train it with this matrix."
            )
        scale = 0 if self.points is None else self.points.log_odds_per_point
        return CutOff.of(self.settings.cut_off, amounts, self.important_class, scale)

    def empty_table(self) -> Table:
        """The needed columns without any rows. Deciding on it shows the shape of any result."""
        columns = (
            Column(name, kind, np.zeros(0, int if kind == "nominal" else float))
            for name, kind in self.needed_columns.items()
        )
        return Table("", tuple(columns), np.zeros(0, int))

    def vote_sums(self, table: Table) -> np.ndarray:
        """The base vote and every term's votes, added up: (rows, candidates)."""
        if self.points is not None:
            return self.sums_of_points(self.total_points(table))
        table = self.card.with_derived(table)
        sums = np.tile(self.shifted_base, (len(table), 1))
        for term in self.terms:
            sums += np.take(term.votes, term.slots(table), axis=0)
        return sums

    def total_points(self, table: Table) -> np.ndarray:
        """Each row's total, for a model with points."""
        assert self.points is not None
        table = self.card.with_derived(table)
        totals = np.full(len(table), self.points.base, np.int64)
        for term in self.terms:
            totals += self.points.points_of(term.votes[:, self.important_class])[term.slots(table)]
        return totals

    def sums_of_points(self, totals: np.ndarray) -> np.ndarray:
        """Whole numbers add up exactly, so rows with equal totals get equal probabilities."""
        assert self.points is not None
        sums = np.tile(self.shifted_base, (len(totals), 1))
        line_points = totals - self.points.base
        sums[:, self.important_class] += line_points * self.points.log_odds_per_point
        return sums

    def scored(self, table: Table) -> Scored:
        totals = None if self.points is None else self.total_points(table)
        sums = self.vote_sums(table) if totals is None else self.sums_of_points(totals)
        return Scored(*self.card.voting.scores(sums, self.matrix, table), totals)

    def scores(self, table: Table) -> tuple[np.ndarray, np.ndarray | None]:
        """The scores that the rule chooses by, and the class probabilities if there are any."""
        scored = self.scored(table)
        return self.rule.steered(*scored), scored.probabilities

    def decide(self, table: Table) -> Decisions:
        """Decide on all the rows of one run: limits and budgets apply to them together."""
        scored = self.scored(table)
        decisions = self.rule.decide(scored.scores, scored.probabilities, table, scored.points)
        return replace(decisions, classes=self.classes)

    def decisions(self, scored: Scored, allocation: Allocation | None) -> Decisions:
        """The decisions for scored rows, once any capped actions have been given out."""
        return replace(self.rule.decide_with(allocation, *scored), classes=self.classes)

    def uncapped(self) -> Self:
        """The model without its limits and budgets, so that each row is decided by itself."""
        settings = replace(self.settings, limits={}, budgets={}, spend=None, per=None)
        return replace(self, settings=settings)

    def with_stakes(self, matrix: BenefitMatrix | None = None, **stakes: Any) -> Self:
        """The same votes under a new matrix, `priors`, caps or `cut_off`.

        What is not given stays as it is. `{}` lifts the priors, the limits or the budgets, and
        "none" lifts any of them.
        """
        changeable = [field.name for field in fields(StakeSettings) if field.name != "important"]
        if unknown := stakes.keys() - set(changeable):
            raise SettingsError(
                f"{option(min(unknown))} is not a stake of a trained model. "
                f"Those are {', '.join(map(option, changeable))}."
            )
        stakes = {name: value for name, value in stakes.items() if value is not None}
        matrix = self.matrix if matrix is None else matrix.for_classes(self.classes)
        same_cells = (matrix.actions, matrix.cells) == (self.actions, self.matrix.cells)
        if stakes.get("priors") or not same_cells:
            self.card.voting.require_probabilities("decide under a new matrix or priors")
        old = self.settings
        for caps in ("limits", "budgets"):
            if caps not in stakes:
                _check_still_applying(caps, getattr(old, caps), matrix)
        settings = replace(old, **stakes)
        if not settings.budgets and "spend" not in stakes:
            settings = replace(settings, spend=None)
        if not (settings.limits or settings.budgets or "per" in stakes):
            settings = replace(settings, per=None)
        settings = self._checked_stakes(settings, matrix)
        restaked = replace(self, matrix=matrix, settings=settings)
        restaked._cut_off()  # This refuses one that cannot apply.
        if same_cells and (settings.priors, settings.cut_off) == (old.priors, old.cut_off):
            return restaked
        if self.training.scores is not None:
            restaked = restaked.with_training(scores=self.training.scores.without_stakes())
        if same_cells and matrix.per_row:
            return restaked
        # Without the training rows, formulas count as 0 here. These figures only order ties.
        mix = self.base_class_weights * prior_ratios(settings.priors, self.base_class_weights)
        constants = (matrix.numbers * mix).sum(axis=1) / mix.sum()
        return restaked.with_training(constant_benefits=tuple(constants.tolist()))

    def _checked_stakes(self, settings: Settings, matrix: BenefitMatrix) -> Settings:
        """`settings` with every name spelled as the model spells it."""
        spend = settings.spend
        if spend is not None:
            known = list(dict.fromkeys([*self.schema, *matrix.columns]))
            if (position := Names(known).find(spend)) is not None:
                spend = known[position]
            if (kind := self.schema.get(spend, "numeric")) != "numeric":
                raise SettingsError(
                    f"{option('spend')}: {quoted(spend)} was {kind} in training. "
                    "Name a numeric column."
                )
        check_not_derived(settings.derive, matrix, spend)
        per = checked_per(settings)
        if per is not None and (position := Names(list(self.schema)).find(per)) is not None:
            per = list(self.schema)[position]
        return replace(
            settings,
            per=per,
            priors=checked_priors(settings.priors, self.classes, self.class_weights.tolist()),
            limits=checked_limits(settings.limits, matrix.actions),
            budgets=checked_budgets(settings.budgets, spend, matrix.actions),
            spend=spend,
        )


def _check_still_applying(parameter: str, caps: Mapping[str, Any], matrix: BenefitMatrix) -> None:
    """A model's stored limits or budgets must name actions of its new matrix too."""
    actions = Names(matrix.actions)
    for action in caps:
        if actions.find(action) is None:
            raise SettingsError(
                f"The model has a {option(parameter)} for {quoted(action)}, which is no action of "
                f"the new matrix. Lift it with {option(parameter, {})}."
            )
