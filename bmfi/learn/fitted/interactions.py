"""Adding interactions to the full model: the clear ones, then weak ones that help together."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import compress, islice

import numpy as np

from bmfi.card.given import BASE
from bmfi.card.settings import Settings
from bmfi.card.terms import AllOf
from bmfi.learn.fitted import tuning
from bmfi.learn.fitted.bin import FirstTerms
from bmfi.learn.fitted.candidates import Shortlist
from bmfi.learn.fitted.conditions import Candidate, Conditions, searched_features
from bmfi.learn.fitted.design import log_loss, probabilities_of
from bmfi.learn.fitted.evidence import Evidence, directions_of
from bmfi.learn.fitted.penalty import learn_penalty
from bmfi.learn.fitted.rows import Rows
from bmfi.learn.fitted.solver import Fit, best_line
from bmfi.learn.fitted.terms import FitTerm
from bmfi.learn.given_bins import given_feature
from bmfi.learn.ties import first_greatest, first_least, greatest_first


class Search:
    """The search among all the `offered` features, beside the additive model `fit`.

    stands_for: for each row of a sample, the number of rows that it stands for.
    directions: the features that `monotone` binds, each with its direction.
    """

    def __init__(
        self,
        rows: Rows,
        stands_for: np.ndarray,
        offered: FirstTerms,
        fit: Fit,
        directions: Mapping[str, int],
        settings: Settings,
    ) -> None:
        self.rows, self.counts = rows, rows.as_counts(rows.weights * stands_for)
        wanted = settings.interactions
        self.most = wanted if isinstance(wanted, int) else tuning.MOST_IN_AUTO
        self.least_rows = max(tuning.LEAST_ROWS, settings.least_rows(self.counts.sum()))
        self.only_rising = settings.points == "small"  # Small points are never negative.
        self.found: dict[AllOf, Candidate] = {}

        fitted = {term.feature_names[0]: term for term in fit.terms}
        slopes = _residuals(rows, fit)[0][0, 0]
        strengths = {name: math.sqrt(term.effect) for name, term in fitted.items()}
        total, even = sum(strengths.values()) or 1.0, tuning.EVEN_SHARE
        terms, costs = [], []
        for first in offered.terms(searched_features(offered.names, fit.terms, rows, slopes)):
            (name,) = first.feature_names
            # The more a feature matters alone, the likelier it is to interact, and the cheaper to
            # name. A part of the chance is spread evenly, for those that matter only together.
            chance = (1 - even) * strengths.get(name, 0) / total + even / len(offered.names)
            costs.append(-math.log(chance))
            terms.append(fitted.get(name, first))
            # No condition cuts inside the analyst's bins. A whole card leaves the search as it was.
            if name in settings.bins and BASE not in settings.bins:
                given = given_feature(rows.table[name], settings).binning.with_missing_apart()
                given = given if given.kind == "nominal" else replace(given, groups=())
                terms[-1] = FitTerm.of_labels(given, len(given.bins), rows.vote_columns)
        if terms:
            self.conditions = Conditions(terms, rows, directions, costs)
        if not terms or len({feature for feature, _ in self.conditions.coarse}) < 2:
            self.most = 0

    def sign(self, candidate: Candidate) -> int | None:
        """The sign that its vote must have; 0 for either, and None if neither will do."""
        signs = {int(self.only_rising), *(int(self.conditions.signs[part]) for part in candidate)}
        return None if {1, -1} <= signs else sum(signs)

    def with_clear(self, fit: Fit) -> Fit:
        """With those that each have the evidence to stand alone."""
        # A number above what `auto` stops at gets more rounds to reach it.
        for _ in range(max(tuning.SEARCH_ROUNDS, self.most // 5)):
            if not (more := self._next(self.rows, fit, tuning.MOST_IN_A_ROUND, clear=True)):
                break
            fit = self.rows.solved(fit.terms + more, fit.base)
        if not self.found:
            return fit
        # A later interaction can leave an earlier one with nothing to do.
        idle = [t for t in fit.terms if t.source in self.found and t.effect < tuning.LEAST_EFFECT]
        kept = [term for term in fit.terms if term not in idle]
        return learn_penalty(self.rows, kept, fit.base)

    def with_weak(self, fit: Fit, groups: np.ndarray) -> Fit | None:
        """With weak ones too, and calibrated, if held-out rows are clearly the better for them.

        The search goes on below its bar. Such votes have been picked for looking large, so the
        model moves only part of the way toward them. Rows of one of the `groups` share a fold.
        """
        _, first_rows, group = np.unique(groups, return_index=True, return_inverse=True)
        # Like rows stand side by side, so dealing them in turn would make all folds alike.
        dealt = np.random.default_rng(0).permutation(len(first_rows)) % tuning.WEAK_FOLDS
        fold = dealt[first_rows.argsort().argsort()][group]
        rounds, share, factor, shift = self._cross_validated(fit, fold)
        if not rounds:
            return None
        *_, far = islice(self._weak_rounds(self.rows, fit), rounds + 1)
        near = [term.coefficients for term in fit.terms] + [0] * (len(far.terms) - len(fit.terms))
        terms = [
            replace(term, coefficients=factor * (start + share * (term.coefficients - start)))
            for term, start in zip(far.terms, near, strict=True)
        ]
        base = factor * (fit.base + share * (far.base - fit.base)) + shift
        return Fit(terms, base, fit.converged)

    def _cross_validated(self, fit: Fit, fold: np.ndarray) -> tuple[int, float, float, np.ndarray]:
        """The rounds and the share of the way that suit held-out rows, and their calibration."""
        rows, outcomes = self.rows, self.rows.outcomes
        runs = [self._weak_rounds(rows.weighted(fold != k), fit) for k in range(tuning.WEAK_FOLDS)]
        trials, losses, near = [], [], None
        for rounds, fits in enumerate(zip(*runs, strict=True)):
            far = np.choose(fold[:, None], [rows.scores(one.terms, one.base) for one in fits])
            near = far if near is None else near
            price = tuning.WEAK_PRICE * (len(fits[0].terms) - len(fit.terms))
            for share in tuning.WEAK_SHARES if rounds else (0.0,):
                scores = near + share * (far - near)
                shift, factor = best_line(scores, outcomes, rows.weights, tuning.FACTOR_PRECISION)
                trials.append((rounds, share, factor, shift))
                losses.append(log_loss(factor * scores + shift, outcomes, rows.weights) + price)
            best = int(first_least(np.array(losses)))
            gain, idle_rounds = losses[0] - losses[best], rounds - trials[best][0]
            if gain < tuning.WEAK_PACE * rounds or idle_rounds == tuning.WEAK_PATIENCE:
                break
        return trials[best if gain > tuning.WEAK_EVIDENCE else 0]

    def _weak_rounds(self, rows: Rows, fit: Fit) -> Iterator[Fit]:
        """The model on these rows: as it is, and then with more and more weak interactions."""
        yield (fit := rows.solved(fit.terms, fit.base))
        for count in tuning.WEAK_ROUNDS:
            yield (fit := rows.solved(fit.terms + self._next(rows, fit, count, False), fit.base))

    def _next(self, rows: Rows, fit: Fit, count: int, clear: bool) -> list[FitTerm]:
        """Up to `count` more, each the best beside the model's terms and those before it."""
        taken = [self.found[term.source] for term in fit.terms if term.source in self.found]
        if (count := min(count, self.most - len(taken))) <= 0:
            return []
        residuals, p = _residuals(rows, fit)
        drawn, weights = _telling_rows(residuals[0])
        cells, of_drawn = self.conditions.cells, residuals[:, :, drawn] * weights
        listed = Shortlist(self.conditions, cells[:, drawn], of_drawn).candidates()
        met = self.conditions.met(listed, cells)
        is_open = [
            one not in taken
            and self.sign(one) is not None
            and self.counts @ of_one >= self.least_rows * (1 - 1e-9)
            for one, of_one in zip(listed, met, strict=True)
        ]
        if not (candidates := list(compress(listed, is_open))):
            return []
        met, directions = met[is_open], directions_of(rows, fit.terms, drawn)
        families = [tuple((j, number // 2) for j, number in one) for one in candidates]
        evidence = [
            Evidence(met, families, residuals[:, k], p[k], directions, drawn, weights)
            for k in range(len(p))
        ]
        signs, terms = np.array(list(map(self.sign, candidates))), []
        for _ in range(count):
            nats = np.max([one.log_bayes_factors() for one in evidence], axis=0)
            costs = self.conditions.naming_costs(candidates, taken) + math.log(len(p))
            allowance = tuning.ALLOWANCES[min(len(taken), len(tuning.ALLOWANCES) - 1)]
            bar = np.maximum(costs - allowance, tuning.LEAST_EVIDENCE) if clear else 0
            passes = (nats > bar) & (signs * evidence[0].slopes >= 0)
            if not passes.any():
                break
            surplus = nats - (bar if clear else tuning.WEAK_COST_SHARE * costs)
            best = first_greatest(np.where(passes, surplus, -np.inf))
            for one in evidence:
                one.accept(best)
            taken.append(candidates[best])
            self.found[source := self.conditions.as_source(taken[-1])] = taken[-1]
            terms.append(FitTerm.of_interaction(source, rows.vote_columns))
        return terms


def _residuals(rows: Rows, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    """The (2, columns, rows) slopes and curvature of the least sure vote columns, and their `p`."""
    p = probabilities_of(rows.scores(fit.terms, fit.base))
    residuals = np.stack([one.T for one in rows.residuals(p)])
    least_sure = greatest_first(residuals[1].sum(axis=1))[: tuning.MOST_COLUMNS]
    return residuals[:, least_sure], p.T[least_sure]


def _telling_rows(slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows drawn by the size of their residuals, and how many each stands for.

    A row that the model gets right says next to nothing, so the few that are drawn say nearly all.
    """
    sizes = np.abs(slopes).max(axis=0)
    chances = np.minimum(1, sizes / max(tuning.TELLING_RESIDUAL, sizes.sum() / tuning.TELLING_ROWS))
    chances[sizes.argmax()] = 1
    drawn = np.flatnonzero(np.random.default_rng(0).random(len(sizes)) < chances)
    return drawn, 1 / chances[drawn]
