"""An evaluation's record, and putting it together from a model's held-out answers."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from bmfi.card.settings import Settings
from bmfi.core.findings import Finding, standing
from bmfi.core.messages import listed, quoted
from bmfi.core.records import Interval, Result, written_as
from bmfi.evaluation import breakdown, what_if
from bmfi.evaluation.answers import Answers
from bmfi.evaluation.breakdown import ByColumn, Confusion, FoldResult, GroupResult
from bmfi.evaluation.calibration import Calibration, calibration_of
from bmfi.evaluation.predictions import Predictions
from bmfi.evaluation.ranking import Ranking, class_scores, ranking_of
from bmfi.evaluation.scoring import Benefit, Scorer
from bmfi.evaluation.significance import Estimate, verdict
from bmfi.evaluation.validation import HeldOut
from bmfi.evaluation.yardstick import Constant
from bmfi.stakes.matrix import BenefitMatrix

_LEAST_MISS = 0.1  # A promise that is off by less than this part of the gain misleads no one.


@dataclass(frozen=True)
class LimitResult:
    """A limit over all the folds. `next_slot` is what the model expects of one more, on average."""

    action: str
    slots: int
    used: int
    next_slot: float | None


@dataclass(frozen=True)
class BudgetResult:
    """A budget over all the folds. `next_unit` is what the model expects of more money."""

    action: str
    amount: float
    spent: float
    rows: int
    next_unit: float | None


@dataclass(frozen=True)
class WithoutStrong:
    """What the model earns on the same splits without the `columns` that all but give the class."""

    columns: tuple[str, ...]
    benefit_per_instance: float
    interval: Interval


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Result, Calibration, Ranking, Confusion, Benefit, HeldOut):
    """What a model earned. Amounts are benefits, even if the matrix was given as costs.

    Every key of the JSON report is a field, here or in a base class. Three have other names:
    `gain`, `observed_constant` and `source`. As a frame it has a row for each fold.

    best_constant: the yardstick. Under caps it is a model with no lines.
    gain: the net benefit less the yardstick's; `verdict` is "better", "worse" or "cannot tell".
    observed_constant: the yardstick on the rows as they are, whatever the priors say.
    auc_within_folds: the mean of the folds' AUCs, which gains nothing from a drifting base rate.
    break_even_benefit_per_instance: under a stated cut-off, what the rows earn without it.
    cut_offs: with two classes. `cut_offs_in` says whether they are "points" or a "probability".
    flags_high: whether the rows above a cut-off are flagged. On a credit scale those below it are.
    by: a result for each value of `by_column`. Impact ratios are of the `favourable_action`.
    remarks: what a reader must know so as not to misread the figures.
    predictions: the answer and the scores for each scored row. It converts to a frame too.
    """

    headline = (
        "target", "rows", "split", "verdict", "benefit_per_instance", "interval", "best_constant",
        "share_of_attainable", "auc", "findings",
    )  # fmt: skip
    frame = "per_fold"

    source: str = written_as("dataset")
    target: str
    voting: str
    verdict: str
    total_benefit: float
    best_constant: Constant
    observed_constant: Constant = written_as("observed_best_constant")
    perfect_per_instance: float
    gain: Estimate = written_as("gain_over_constant")
    important: str
    auc_within_folds: float | None
    limits: tuple[LimitResult, ...]
    budgets: tuple[BudgetResult, ...]
    cap_sizes: tuple[what_if.CapSize, ...]
    break_even_benefit_per_instance: float | None
    cut_offs_in: str | None
    flags_high: bool
    cut_offs: tuple[what_if.CutOffResult, ...] | None
    per_fold: tuple[FoldResult, ...]
    by_column: str | None
    favourable_action: str | None
    by: tuple[GroupResult, ...]
    sizes: tuple[what_if.SizeResult, ...] = ()
    sweep: what_if.Sweep | None = None
    without_strong: WithoutStrong | None = None
    remarks: tuple[str, ...]
    findings: tuple[Finding, ...]
    priors: dict[str, float] | None
    data_sha256: str
    matrix: BenefitMatrix = written_as(None)
    settings: Settings = written_as(None)
    predictions: Predictions = written_as(None)


def evaluation_of(
    scorer: Scorer,
    answers: Sequence[Answers],
    data_sha256: str,
    grouping: ByColumn | None = None,
    findings: Iterable[Finding] = (),
) -> Evaluation:
    """Every figure that needs no more training."""
    plan, matrix, settings = scorer.plan, scorer.matrix, scorer.settings
    predictions, outcome = Predictions.of(scorer, answers), scorer.outcome(answers)
    probabilities = predictions.probabilities
    scores = class_scores(matrix, probabilities, predictions.scores)
    # Cards without lines differ only from fold to fold, which says nothing about any row.
    has_lines = any(one.lines for one in answers)
    with ThreadPoolExecutor(1) as spare_core:
        calibrating = spare_core.submit(calibration_of, scorer, probabilities, outcome, has_lines)
        cutting = spare_core.submit(_cut_offs, scorer, predictions, has_lines)
        benefit = scorer.benefit(answers, outcome)
        gain = scorer.difference(outcome, scorer.constant_outcome)
        confusion = breakdown.confusion_of(scorer, outcome)
        ranking = ranking_of(scorer, scores)
        per_fold = breakdown.results_per_fold(scorer, answers, outcome, scores)
    calibration, (cut_offs_in, flags_high, cut_offs) = calibrating.result(), cutting.result()
    areas = [fold.auc for fold in per_fold if fold.auc is not None]
    if ranking.auc is not None and ranking.auc_interval is not None:
        widened = scorer.widened(ranking.auc_interval, ranking.auc, areas)
        ranking = replace(ranking, auc_interval=widened)
    findings = standing([*findings, *_findings_on_the_promise(scorer, benefit, calibration)])
    votings = Counter(answer.voting for answer in answers)
    return Evaluation(
        **vars(plan.held_out),
        **vars(benefit),
        **vars(confusion),
        **vars(ranking),
        **vars(calibration),
        source=plan.scored.source,
        target=plan.scored.target.name,
        voting=" or ".join(name for name, _ in votings.most_common()),
        verdict=verdict(gain, gain.p_value, findings),
        total_benefit=float((scorer.earned(outcome).mean(axis=0) * scorer.weights).sum()),
        best_constant=scorer.constant,
        observed_constant=scorer.observed_constant,
        perfect_per_instance=scorer.perfect,
        gain=gain,
        important=matrix.classes[scorer.important],
        auc_within_folds=float(np.mean(areas)) if areas else None,
        limits=tuple(_limits(answers, plan.repeats)),
        budgets=tuple(_budgets(answers, plan.repeats)),
        cap_sizes=tuple(what_if.cap_sizes(scorer, answers)),
        break_even_benefit_per_instance=what_if.benefit_at_break_even(scorer, answers),
        cut_offs_in=cut_offs_in,
        flags_high=flags_high,
        cut_offs=cut_offs,
        per_fold=per_fold,
        by_column=None if grouping is None else grouping.column,
        favourable_action=breakdown.favourable_action(scorer),
        by=breakdown.results_by(scorer, grouping, outcome, scores),
        remarks=tuple(_remarks(scorer, ranking)),
        findings=findings,
        priors=None if settings.priors is None else dict(settings.priors),
        data_sha256=data_sha256,
        matrix=matrix,
        settings=settings,
        predictions=predictions,
    )


def _cut_offs(
    scorer: Scorer, predictions: Predictions, has_lines: bool
) -> tuple[str | None, bool, tuple[what_if.CutOffResult, ...] | None]:
    """What a cut-off is stated in, whether it flags the rows above it, and what some would earn."""
    if predictions.probabilities is None or len(scorer.matrix.classes) != 2:
        return None, True, None
    risks, points = predictions.probabilities[..., scorer.important], predictions.points
    unit, scores = ("probability", risks) if points is None else ("points", points)
    flags_high = bool(risks.flat[scores.argmax()] >= risks.flat[scores.argmin()])
    return unit, flags_high, what_if.cut_offs(scorer, scores, flags_high) if has_lines else ()


def _remarks(scorer: Scorer, ranking: Ranking) -> Iterator[str]:
    if scorer.has_caps:
        cap = "limit" if scorer.settings.limits else "budget"
        yield (
            f"The share of attainable does not compare with one without the {cap}: the yardstick "
            "keeps to it, and perfect answers do not. Compare the amounts per row."
        )
    classes = scorer.matrix.classes
    class_weights = np.bincount(scorer.plan.scored.y, scorer.weights)
    if np.count_nonzero(class_weights) < 2:
        label = classes[class_weights.argmax()]
        yield f"The scored rows are all {quoted(label)}, so there is no AUC."
    elif ranking.auc is not None and not ranking.gains:
        yield f"No scored row is {quoted(classes[scorer.important])}, so there are no gains."


def _findings_on_the_promise(
    scorer: Scorer, benefit: Benefit, calibration: Calibration
) -> Iterator[Finding]:
    """A cap picks the rows with the highest scores, where probabilities are least to be trusted."""
    expected = calibration.expected_benefit_per_instance
    if expected is None or not scorer.has_caps:
        return
    low, high = (end + benefit.feature_cost_per_instance for end in benefit.interval)
    earned, gain = benefit.benefit_per_instance, expected - scorer.constant.benefit_per_instance
    if low <= expected <= high or abs(expected - earned) <= _LEAST_MISS * abs(gain):
        return
    word, sign = ("cost", -1) if scorer.matrix.as_costs else ("benefit", 1)
    low, high = sorted((sign * low, sign * high))
    capped = listed(dict.fromkeys([*scorer.settings.limits, *scorer.settings.budgets]))
    yield Finding(
        "expected_gain",
        None,
        f"The model expected a {word} of {_figure(sign * expected)} per row, but held-out rows "
        f"gave {_figure(sign * earned)} ({_figure(low)} to {_figure(high)}). It "
        f"{'overrates' if expected > earned else 'underrates'} the rows that get {capped}, so plan "
        "with the held-out figures, and not with the gains that it expects.",
    )


def _figure(amount: float) -> str:
    return f"{amount:,.0f}" if abs(amount) >= 1000 else f"{amount + 0.0:.4g}"


def _limits(answers: Sequence[Answers], repeats: int) -> Iterator[LimitResult]:
    for uses in zip(*(answer.limits for answer in answers), strict=True):
        yield LimitResult(
            uses[0].action,
            round(sum(use.slots for use in uses) / repeats),
            round(sum(use.used for use in uses) / repeats),
            _expected([use.next_slot for use in uses], answers),
        )


def _budgets(answers: Sequence[Answers], repeats: int) -> Iterator[BudgetResult]:
    for uses in zip(*(answer.budgets for answer in answers), strict=True):
        yield BudgetResult(
            uses[0].action,
            _per_repeat([use.amount for use in uses], repeats),
            _per_repeat([use.spent for use in uses], repeats),
            round(sum(use.rows for use in uses) / repeats),
            _expected([use.next_unit for use in uses], answers),
        )


def _expected(gains: Sequence[float], answers: Sequence[Answers]) -> float | None:
    """Published votes rank the rows, but they are not amounts."""
    return None if answers[0].probabilities is None else float(np.mean(gains))


def _per_repeat(amounts: Sequence[float], repeats: int) -> float:
    # Money is added as decimals, so that the folds' shares of 100 come to exactly 100.
    return float(sum(Decimal(str(amount)) for amount in amounts) / repeats)
