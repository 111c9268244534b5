"""How much one model earns on rows that it has not seen."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from bmfi.audit.feed import feed_findings, held_out_findings
from bmfi.audit.table import audited
from bmfi.audit.training_rows import findings_for_model, findings_for_test_set
from bmfi.card.derived import with_derived_features
from bmfi.card.model import Model
from bmfi.card.settings import Settings
from bmfi.core.dataset import Dataset, important_class
from bmfi.core.errors import DataError
from bmfi.core.findings import Finding
from bmfi.evaluation.answers import Answers, answers_of
from bmfi.evaluation.breakdown import ByColumn
from bmfi.evaluation.methods import Method, Trial, intervals_and_votes
from bmfi.evaluation.plan import Plan
from bmfi.evaluation.result import Evaluation, WithoutStrong, evaluation_of
from bmfi.evaluation.runner import Run, Work
from bmfi.evaluation.scoring import Outcome, Scorer, findings_on_the_mix
from bmfi.evaluation.validation import Validation
from bmfi.evaluation.what_if import on_the_final_scale, size_results, smaller_cards, sweep_of
from bmfi.learn.train import check_inputs, select_and_fit
from bmfi.stakes.matrix import BenefitMatrix

_MODEL, _WITHOUT_STRONG = "model", "without strong columns"


def evaluate(
    data: Dataset,
    matrix: BenefitMatrix | None,
    settings: Settings,
    validation: Validation,
    *,
    sweep: bool = False,
    sizes: bool = False,
) -> Evaluation:
    """Cross-validate on `data`, or train on it and score on the test rows of `validation`."""
    data, matrix, settings = check_inputs(data, matrix, settings)
    others = smaller_cards(settings) if sizes else {}
    with ThreadPoolExecutor(1) as spare_core:  # It must have ended before any process is forked.
        digest = spare_core.submit(data.fingerprint)
        scorer, findings = prepared(data, matrix, settings, validation)
    grouping = None if validation.by is None else ByColumn.of(scorer.plan.scored, validation.by)
    if strong := tuple(dict.fromkeys(str(f.column) for f in findings if f.kind == "strong")):
        others[_WITHOUT_STRONG] = partial(_without_columns, strong)

    def retrained(scaled: Scorer) -> Outcome:
        return scaled.outcome(_run_model(scaled, validation.jobs, {})[0].answers)

    run, runs = _run_model(scorer, validation.jobs, others)
    run = with_final_points(scorer, run)
    result = evaluation_of(scorer, run.answers, digest.result(), grouping, findings)
    if strong and not (weaker := runs.pop(_WITHOUT_STRONG)).error:
        earned = scorer.benefit(weaker.answers, scorer.outcome(weaker.answers))
        without = WithoutStrong(strong, earned.net_benefit_per_instance, earned.interval)
        result = replace(result, without_strong=without)
    if sweep:
        result = replace(result, sweep=sweep_of(scorer, run.answers, retrained))
    if sizes:
        result = replace(result, sizes=size_results(scorer, runs, run))
    return result


def prepared(
    data: Dataset, matrix: BenefitMatrix, settings: Settings, validation: Validation
) -> tuple[Scorer, list[Finding]]:
    """The audited table in its splits, and all that is found before any training."""
    data = audited(data, matrix, settings).data
    test = None if validation.test is None else with_derived_features(validation.test, settings)
    plan = Plan.of(data, replace(validation, test=test))
    scorer = Scorer(plan, matrix, settings)
    findings = [*data.findings, *plan.findings, *findings_on_the_mix(scorer)]
    if test is not None:
        findings += findings_for_test_set(data, plan.scored)
        amounts = filter(None, [*matrix.columns, settings.spend])
        findings += held_out_findings(
            data, test, amounts, lambda: select_and_fit(data, matrix, settings)
        )
    return scorer, findings


def evaluate_model(
    model: Model,
    test: Dataset,
    *,
    seed: int = 1,
    sweep: bool = False,
    important: str | None = None,
    by: str | None = None,
) -> Evaluation:
    """Score a trained model on `test`. `important` is the class to watch, if not the model's."""
    settings = model.settings
    if important is not None:
        label = model.classes[important_class(str(important), model.classes, model.class_weights)]
        settings = replace(settings, important=label)
    test = rows_for(model, test)
    scorer = Scorer(Plan.without_training(test, seed), model.matrix, settings)
    grouping = None if by is None else ByColumn.of(test, by)
    answers = [answers_of(model, test.table, scorer.caps[0])]
    findings = [*findings_on(model, test), *findings_on_the_mix(scorer)]
    result = evaluation_of(scorer, answers, model.training.sha256, grouping, findings)
    return replace(
        result,
        per_fold=(replace(result.per_fold[0], training_rows=model.training.rows),),
        sweep=sweep_of(scorer, answers, None) if sweep else None,
    )


def rows_for(model: Model, test: Dataset) -> Dataset:
    """`test` with its classes numbered as the model's."""
    test = test.with_classes(model.classes)
    if test.target.missing.any():
        raise DataError(f"{test.source} has classes that the model does not know.")
    return test


def findings_on(model: Model, test: Dataset) -> list[Finding]:
    """What changes how a saved model's score is to be read. `test` comes from `rows_for`."""
    of_training = [finding for finding in model.findings if finding.response.leads]
    return [*feed_findings(model, test), *findings_for_model(model, test), *of_training]


def _without_columns(names: tuple[str, ...], trial: Trial) -> Answers:
    data = trial.task.data.without_features(names)
    return intervals_and_votes(replace(trial, task=replace(trial.task, data=data)))


def with_final_points(scorer: Scorer, run: Run) -> Run:
    """A run of bmfi's own model, with any small points as the card of all the rows has them."""
    plan, settings = scorer.plan, scorer.settings
    if settings.points != "small" or plan.held_out.split == "test" or run.error:
        return run
    final = select_and_fit(plan.whole, scorer.matrix, settings)
    return replace(run, answers=on_the_final_scale(scorer, run.answers, final))


def _run_model(
    scorer: Scorer, jobs: int, others: Mapping[str, Method]
) -> tuple[Run, dict[str, Run]]:
    """The model's run, which must succeed, and the runs of `others` on the same splits."""
    methods = {_MODEL: intervals_and_votes, **others}
    runs = Work(scorer.plan, scorer.matrix, scorer.settings, methods).run(jobs)
    run = runs.pop(_MODEL)
    if run.error:
        raise run.error
    return run, runs
