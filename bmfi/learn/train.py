"""Training, from a user's data, matrix and settings."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from bmfi.audit.correlated import correlated_findings, rows_to_correlate
from bmfi.audit.rare_labels import without_rare_labels
from bmfi.audit.stakes import class_at_stake, matrix_findings
from bmfi.audit.table import audited
from bmfi.audit.training_rows import row_sketch
from bmfi.card.card import Card
from bmfi.card.derived import check_not_derived, inputs_of, with_derived_features
from bmfi.card.familiar import records_to_keep
from bmfi.card.given import BASE
from bmfi.card.model import Model
from bmfi.card.record import Training
from bmfi.card.settings import Settings
from bmfi.card.voting import asks_for_probabilities
from bmfi.core.dataset import Dataset
from bmfi.core.errors import DataError
from bmfi.core.findings import Finding, for_a_model, settled
from bmfi.core.messages import option, quoted
from bmfi.core.table import Column
from bmfi.core.threads import one_blas_thread
from bmfi.learn.checks import card_option_findings, checked_settings, with_checked_formulas
from bmfi.learn.given_bins import given_names
from bmfi.learn.profile import profile_sample, score_profile
from bmfi.learn.published.votes import published_votes
from bmfi.learn.sample import in_effective_rows
from bmfi.stakes.matrix import BenefitMatrix
from bmfi.stakes.priors import prior_ratios

FullModels = dict[tuple[str, ...], Any] | None


@one_blas_thread()
def train(
    data: Dataset, matrix: BenefitMatrix | None = None, settings: Settings | None = None
) -> Model:
    """Learn a model from all rows of `data`. With no matrix, right earns 1 and wrong 0."""
    data, matrix, settings = check_inputs(data, matrix, settings)
    audit = audited(data, matrix, settings)
    data, roles, to_correlate = audit.data, data.roles, rows_to_correlate(audit.hashes)
    del audit  # Its hashes take as much memory as a column does.
    with ThreadPoolExecutor(1) as spare_core:
        digest = spare_core.submit(data.fingerprint)
        sample = spare_core.submit(profile_sample, data)
        model = select_and_fit(data, matrix, settings)
        sketch = spare_core.submit(row_sketch, data, list(model.card.columns))
        as_learned = without_rare_labels(data.without_weightless_rows(), settings.bins)
        columns = records_to_keep(model, as_learned, *sample.result())
        profile = score_profile(model, data, sample.result())
        correlated = correlated_findings(data, to_correlate, model.card.used)
        return model.with_training(
            sha256=digest.result(),
            scores=profile,
            columns=columns,
            declares_class_order=data.declares_class_order,
            findings=for_a_model([*data.findings, *model.training.findings, *correlated]),
            trusted=data.trusted,
            roles=roles,
            row_sketch=sketch.result(),
        )


def check_inputs(
    data: Dataset, matrix: BenefitMatrix | None, settings: Settings | None
) -> tuple[Dataset, BenefitMatrix, Settings]:
    """The matrix and settings, with defaults filled in and checked against the data.

    The data comes back with any findings on the settings.
    """
    if np.count_nonzero(data.class_weights) < 2:
        raise DataError(
            f"{data.source}: there is only one class, {quoted(data.classes[data.rarest_class])}, "
            f"in {quoted(data.target.name)}, so there is nothing to learn. "
            f"Check {option('target')}."
        )
    matrix = BenefitMatrix.accuracy(data.classes) if matrix is None else matrix
    matrix = matrix.for_classes(data.classes)
    given = with_checked_formulas(settings or Settings(), data)
    check_not_derived(given.derive, matrix, given.spend)
    settled(matrix_findings(matrix, data))
    with_derived = with_derived_features(data, given)
    checked = checked_settings(given, with_derived, matrix)
    is_told = given.important is not None or class_at_stake(matrix, data) is not None
    findings = card_option_findings(with_derived, checked, important_was_given=is_told)
    return replace(data, findings=(*data.findings, *findings)), matrix, checked


@one_blas_thread()
def select_and_fit(
    data: Dataset, matrix: BenefitMatrix, settings: Settings, full_models: FullModels = None
) -> Model:
    """Choose the features that are worth their price, if they have one, and fit a model on them.

    `matrix` and `settings` come from `check_inputs`, on these rows or on a table that holds them.
    Calls that differ only in `max_lines` can share their work through one dict of `full_models`.
    """
    if settings.feature_costs is None:
        return fit_model(data, matrix, settings, full_models)
    from bmfi.learn.feature_costs import select_features  # Most runs need not wait for this.

    # The choice has no say over a whole card, but gives it the full model that it came from.
    is_whole = BASE in settings.bins
    choosing = replace(settings, bins={}) if is_whole else settings
    kept, steps = select_features(data, matrix, choosing, fit_model)
    if is_whole:
        needed = {*kept, *given_names(data, settings)}
        kept = tuple(name for name in data.feature_names if name in needed)
    model = fit_model(replace(data, feature_names=kept), matrix, settings, full_models)
    inputs = tuple(model.card.used.get(one.name, one) for one in inputs_of(data))
    return model.with_card(inputs=inputs).with_training(cost_steps=steps)


def fit_model(
    data: Dataset, matrix: BenefitMatrix, settings: Settings, full_models: FullModels = None
) -> Model:
    """One model from the given rows and features, by either kind of voting."""
    data = in_effective_rows(without_rare_labels(data.without_weightless_rows(), settings.bins))
    card, findings = _voted_card(data, matrix, settings, full_models)
    read = {*card.columns, *matrix.columns, settings.spend, data.times.name if data.times else None}
    spellings = {name: spelling for name, spelling in data.spellings.items() if name in read}
    ranges = _training_ranges(data, {*card.used, *card.columns, *matrix.columns})
    flags = {name for name in card.used if _is_flag(data.table[name], ranges.get(name))}
    inputs = tuple(replace(one, is_flag=True) if one.name in flags else one for one in card.inputs)
    training = Training(
        rows=len(data),
        class_weights=tuple(data.class_weights.tolist()),
        constant_benefits=constant_benefits(data, matrix, settings),
        ranges=ranges,
        findings=findings,
    )
    card = replace(card, inputs=inputs, spellings=spellings, missing_marks=data.missing_marks)
    return Model(card, matrix, settings, training)


def _voted_card(
    data: Dataset, matrix: BenefitMatrix, settings: Settings, full_models: FullModels
) -> tuple[Card, tuple[Finding, ...]]:
    target, inputs = data.target.name, inputs_of(data)
    if not asks_for_probabilities(settings.voting):
        voting, features = published_votes(data, matrix, settings)
        return Card(target, inputs, np.zeros(len(matrix.actions)), features, voting), ()
    from bmfi.learn.fitted.stages import fit_votes  # Published voting needs none of this.

    fitted = fit_votes(data, settings, full_models)
    return Card(target, inputs, fitted.base, fitted.terms, points=fitted.points), fitted.findings


def _is_flag(column: Column, known_range: tuple[float, float] | None) -> bool:
    return known_range == (0, 1) and not ((column.values > 0) & (column.values < 1)).any()


def _training_ranges(data: Dataset, used: set[str]) -> dict[str, tuple[float, float]]:
    """The least and greatest finite value of each numeric or date column in use."""
    ranges = {}
    for column in data.table.columns:
        if column.name not in used or column.kind == "nominal":
            continue
        values = column.values
        if not np.isfinite([np.fmin.reduce(values), np.fmax.reduce(values)]).all():
            values = values[np.isfinite(values)]
        if len(values):
            ranges[column.name] = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    return ranges


def constant_benefits(
    data: Dataset, matrix: BenefitMatrix, settings: Settings
) -> tuple[float, ...]:
    """What each action earns per row if it is always taken."""
    ratios = prior_ratios(settings.priors, data.class_weights)
    if not ratios.any():  # This fold has none of the classes that the priors ask for.
        ratios += 1
    if matrix.per_row:
        earnings, weights = matrix.earnings(data.y, data.table), data.weights * ratios[data.y]
    else:
        earnings, weights = matrix.numbers.T, data.class_weights * ratios
    return tuple((weights @ earnings / weights.sum()).tolist())
