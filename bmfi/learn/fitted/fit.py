"""Stage 2, fit: the full model, with fine bins and perhaps interactions, on all rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bmfi.card.bins import Binning
from bmfi.card.given import lines_of
from bmfi.card.settings import Settings
from bmfi.card.terms import AllOf
from bmfi.core.dataset import Dataset
from bmfi.core.messages import progress
from bmfi.core.threads import for_columns
from bmfi.learn import shapes
from bmfi.learn.fitted import lines, screening, tuning
from bmfi.learn.fitted.bin import FirstTerms
from bmfi.learn.fitted.design import probabilities_of
from bmfi.learn.fitted.directions import feature_directions
from bmfi.learn.fitted.lines import Draft
from bmfi.learn.fitted.penalty import calibrated, learn_penalty
from bmfi.learn.fitted.rows import Rows
from bmfi.learn.fitted.solver import CURVATURE_FLOOR, Fit, solve
from bmfi.learn.fitted.terms import FitTerm
from bmfi.learn.given_bins import given_interactions, identity
from bmfi.learn.sample import balanced_sample

STAGES = 4  # The progress bar counts these.
_TOLERANCE_ON_ALL_ROWS = 0.5  # In nats. A smaller gain is well within the votes' standard errors.


@dataclass(frozen=True, eq=False)
class FullModel:
    """What a card is made from.

    counts: each term's (bins, classes) training rows.
    directions: for each term, the shape that its votes must have, as `shapes.py` numbers them.
    rows: the rows, or on a long table some of them, weighted to stand for all.
    price: the effect that a line must add to be on the card.
    unsupported: the features that `monotone` keeps off the card, as their own rates are flat.
    """

    terms: list[FitTerm]
    base: np.ndarray
    converged: bool
    counts: list[np.ndarray]
    directions: list[int]
    rows: Rows
    price: float
    unsupported: frozenset[str] = frozenset()


def fit_full_model(data: Dataset, rows: Rows, settings: Settings) -> FullModel:
    """The given lines change it only if they hold something that it would lack.

    So a card that is given back is made from the very model that it was first made from.
    """
    given = [term.source for term in given_interactions(data, settings)]
    if settings.interactions or not given:
        full = _full_model(data, rows, settings, [])
        if {*map(identity, given)} <= {identity(term.source) for term in full.terms}:
            return full
    return _full_model(data, rows, settings, [one for one in given if isinstance(one, AllOf)])


def _full_model(data: Dataset, rows: Rows, settings: Settings, given: list[AllOf]) -> FullModel:
    progress("Fitting", 0, STAGES)
    most_rows = max(tuning.SAMPLE_ROWS // 3, tuning.SAMPLE_CELLS // rows.vote_columns)
    positions, weights, stands_for = balanced_sample(data, min(tuning.SAMPLE_ROWS, most_rows))
    sample = replace(rows.take(positions), weights=weights / rows.design_effect)
    is_long = len(rows) > min(tuning.SAMPLE_ROWS, most_rows)

    progress("Fitting", 1, STAGES)
    offered = FirstTerms(data, sample, settings)
    required = {*offered.names} & {*settings.bins}
    # Beside the kept features, these may hold a small group that the sample has missed.
    missed = [name for name in offered.names if is_long and len(rows.table[name].labels) > 1]
    if required:
        added_anyway = _with_small_groups([], offered.terms(missed), rows)
        required -= {term.feature_names[0] for term in added_anyway}
    fit = _additive(sample, offered, required)
    of_features, unsupported = feature_directions(offered, fit.terms, sample, settings)
    search = None
    if settings.interactions:
        from bmfi.learn.fitted.interactions import Search

        search = Search(sample, stands_for, offered, fit, of_features, settings)
        fit = search.with_clear(fit)

    progress("Fitting", 2, STAGES)
    for_all = sample.weighted(stands_for)
    terms = _with_small_groups(fit.terms, offered.terms(missed), rows)
    found = {identity(term.source) for term in terms}
    terms += [FitTerm.of_interaction(s, len(fit.base)) for s in given if identity(s) not in found]
    if not terms:
        return FullModel([], rows.plain_base, True, [], [], for_all, 0)
    if is_long:
        finest = _line_price(sample, fit.terms) / tuning.FINER
        terms = [_with_fewer_cuts(term, finest, settings) for term in terms]
        design = rows.large_design(terms)
        design.pilot = design.pilot_from(positions, for_all.weights)
        # Sampling by class has shifted the base vote, and no other.
        base = fit.base + rows.plain_base - sample.plain_base
        terms, base, converged = solve(design, terms, base, _TOLERANCE_ON_ALL_ROWS)
    else:
        if terms != fit.terms:
            fit = sample.solved(terms, fit.base)
        if len(sample) <= tuning.MANY_ROWS:
            groups = positions if data.groups is None else data.groups.values[positions]
            fit = (search and search.with_weak(fit, groups)) or calibrated(sample, fit)
        design, (terms, base, converged) = sample.design(fit.terms), fit
        curvature = design.curvature(np.vstack([term.votes for term in terms]), base)
        parts = zip(terms, design.by_term(curvature + CURVATURE_FLOOR), strict=True)
        terms = [replace(term, curvature=part) for term, part in parts]
    # Small points are never negative. Where two directions clash, the interaction has none.
    signs = {s: sum(shapes.interaction_signs(s, of_features)) for s in given}
    signs = dict.fromkeys(given, 1) if settings.points == "small" else signs
    signs |= {s: search.sign(one) or 0 for s, one in search.found.items()} if search else {}
    directions = [
        signs[source] if isinstance(source, AllOf) else of_features.get(source.name, 0)
        for source in (term.source for term in terms)
    ]
    counts, price = design.by_term(rows.as_counts(design.counts)), _line_price(rows, terms)
    return FullModel(terms, base, converged, counts, directions, for_all, price, unsupported)


def _additive(rows: Rows, offered: FirstTerms, required: Collection[str]) -> Fit:
    """The features that are `required` or pass the test for noise, under a learned penalty.

    A feature passes alone or given the others' votes. The first test keeps correlated features,
    which hide each other in the second. The second keeps those that only matter beside another.
    """
    base = rows.plain_base
    passed = screening.passing(offered.names, offered, rows, rows.scores([], base), known=0)
    kept, doubtful = offered.terms(passed), sorted({*offered.names} - {*passed})
    if kept and doubtful:
        first = [replace(t, variances=tuning.FIRST_VARIANCE * t.prior_shape) for t in kept]
        kept, base, _ = rows.solved(first, base)
        more = screening.passing(doubtful, offered, rows, rows.scores(kept, base), len(kept))
        kept, passed = kept + offered.terms(more), passed + more
    kept += offered.terms(sorted({*required} - {*passed}))
    return learn_penalty(rows, kept, base)


def _with_small_groups(
    terms: Sequence[FitTerm], others: Sequence[FitTerm], rows: Rows
) -> list[FitTerm]:
    """With a loose prior for each small label that stands out on all rows, and its feature added.

    A sample can miss such a label, and the penalty that suits the other labels would flatten it.
    """
    by_source = {term.source: term for term in terms}
    each = {t.source: replace(t, variances=t.variances / 100) for t in others} | by_source
    nominal = [t for t in each.values() if isinstance(t.source, Binning) and t.source.labels]
    p = probabilities_of(rows.plain_base[None])
    all_counts = for_columns(rows.counts, [term.source for term in nominal], len(rows))
    for term, counts in zip(nominal, all_counts, strict=True):
        sizes = counts.sum(axis=1, keepdims=True)
        residuals = counts[:, -rows.vote_columns :] - sizes * p
        loose = screening.standing_out(residuals, sizes * p * (1 - p) + CURVATURE_FLOOR)
        loose &= sizes[:, 0] < tuning.SMALL_GROUP * sizes.sum()
        if loose.any():
            by_source[term.source] = replace(term, variances=np.maximum(term.variances, loose))
    return list(by_source.values())


def _line_price(rows: Rows, terms: Sequence[FitTerm]) -> float:
    """A share of the Gini impurity of the rows, which measures how much there is to tell apart.

    Effects grow with the rows as that does, so a longer table gets no longer card. Where the model
    is nearly certain, effects are small however much a line matters, so the price falls with the
    impurity that its `terms` leave.
    """
    impurity = rows.class_weights @ (1 - rows.class_weights / rows.class_weights.sum())
    left = terms[0].curvature.sum() if terms else impurity
    left = max(left, tuning.LEAST_VARIANCE_SHARE * impurity)
    return tuning.PRICE_SHARE * float(min(impurity, tuning.MOST_IMPURITY_OVER_LEFT * left))


def _with_fewer_cuts(term: FitTerm, price: float, settings: Settings) -> FitTerm:
    """Without the cuts that no card would keep, which makes each pass over all rows quicker."""
    source = term.source
    if not isinstance(source, Binning) or not source.cuts:
        return term
    draft = Draft.uncounted(term)
    kept = lines.merged(draft, lines.cut_prices(draft, price), tuning.RANGES_ON_ALL_ROWS).kept_cuts
    ends = (line.up_to for line in lines_of(settings.bins.get(source.name, ())))
    given = np.flatnonzero(np.isin(source.cuts, [end for end in ends if isinstance(end, float)]))
    return term.keeping_cuts(np.union1d(kept, given))
