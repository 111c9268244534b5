from collections.abc import Sequence
from functools import partial
from typing import Any

import click

import bmfi
from bmfi.api.arguments import taken_by
from bmfi.api.inputs import MatrixOptions, matrix_for, under_stakes
from bmfi.card.saved.model_file import load_model
from bmfi.card.settings import CardSettings, StakeSettings
from bmfi.cli.command import command
from bmfi.cli.commands.evaluate import FOR_TRAINING, scored_path, split_options
from bmfi.cli.options import INPUT_FILE, TitledOption, files_by_name, parsed_as, refuse, takes
from bmfi.cli.outputs import ValidationOutput
from bmfi.cli.suite import sets_of_files, sets_of_suite
from bmfi.core.names import first_repeat
from bmfi.core.options import Form
from bmfi.core.text.spelling import Spelling
from bmfi.evaluation import compare as comparing
from bmfi.evaluation.compare import check_same_classes
from bmfi.evaluation.comparison import Case
from bmfi.evaluation.methods import CONSTANT
from bmfi.evaluation.validation import Validation
from bmfi.report.comparison import comparison_report
from bmfi.tables.files.input import stem
from bmfi.tables.roles import Roles

_RATIO = MatrixOptions.declared()["ratio"]


@command(weka=("-t",), everyday="--class --benefit --cost --ratio --ignore --methods --model")
@click.argument("data_paths", metavar="[DATA]...", type=INPUT_FILE, nargs=-1)
@click.option(
    "--methods",
    metavar="A,B",
    callback=parsed_as(Form(comparing.method_names)),
    help=f"Any of {', '.join(comparing.METHOD_NAMES)}, or all. The first is the reference.  "
    "[default: bmfi, bmfi-paper and the BMFI paper's eight baselines]",
)
@click.option(
    "--model",
    "-l",
    "model_paths",
    type=INPUT_FILE,
    metavar="MODEL",
    multiple=True,
    help="Score saved models on DATA, and train nothing. Repeat it; the first is the reference.",
)
@click.option(
    "--predictions",
    type=INPUT_FILE,
    metavar="NAME=FILE",
    multiple=True,
    callback=files_by_name,
    help="Another tool's answers: a `prediction` or `score` column, for each scored row.",
)
@click.option(
    "--suite",
    "suite_path",
    type=INPUT_FILE,
    metavar="FILE",
    help="In the place of DATA, a table of data sets with the columns data, class, benefit, cost, "
    "ratio and important.",
)
@takes(MatrixOptions, only=["benefit", "cost"])
@click.option(
    "--ratio",
    "ratios",
    cls=TitledOption,
    title=MatrixOptions.topic,
    family="matrix",
    metavar="B,...",
    callback=parsed_as(Form(lambda text: list(map(_RATIO.form.plain, text.split(","))))),
    help=_RATIO.help,
)
@takes(MatrixOptions, StakeSettings, without=["benefit", "cost", "ratio"])
@takes(Validation, Roles, Spelling)
@takes(CardSettings)
@takes(ValidationOutput, into="output")
def compare(
    data_paths: tuple[str, ...],
    methods: list[str] | None,
    model_paths: tuple[str, ...],
    predictions: dict[str, str],
    suite_path: str | None,
    ratios: list[float] | None,
    output: ValidationOutput,
    **options: Any,
) -> None:
    """Compare methods on the same folds, or saved models on the same rows.

    Several DATA files, a --suite, or several ratios such as --ratio 2,5,10 give a table with a row
    for each.

    \b
    Examples:
        bmfi compare loans.csv --benefit stakes.csv --methods bmfi,c2nb,metaj48
        bmfi compare march.csv --model champion.json --model challenger.json
    """
    if model_paths:
        refuse([*FOR_TRAINING, "methods", "suite_path"], "Saved models are already trained")
        if len(ratios or ()) > 1:
            raise click.UsageError("With --model, give one --ratio.")
        options["ratio"] = ratios[0] if ratios else None
        cases = _of_saved_models(model_paths, data_paths, predictions, options)
    else:
        _check_data_options(data_paths, suite_path, bool(predictions) or "test" in options)
        if output.save_predictions and (len(data_paths) != 1 or len(ratios or ()) > 1):
            raise click.UsageError("--save-predictions goes with one DATA file and one matrix.")
        run = partial(bmfi.compare, methods=methods, predictions=predictions)
        run = partial(run, **Spelling.keywords_in(options), **split_options(options))
        if suite_path is None:
            sets = sets_of_files(data_paths, ratios, options)
        else:
            sets = sets_of_suite(suite_path, ratios, options, output)
        cases = [one_set.compared(run) for one_set in sets]
    output.save(cases[0].comparison.predictions)
    tests_across = suite_path is not None or len(data_paths) > 1
    failure = _failure(cases) if output.fail_if_worse else None
    output.deliver(comparison_report(cases, tests_across), failure=failure)


def _check_data_options(
    data_paths: Sequence[str], suite_path: str | None, needs_one_file: bool
) -> None:
    if not data_paths and suite_path is None:
        raise click.UsageError("Missing argument 'DATA'.")
    if data_paths and suite_path is not None:
        raise click.UsageError("Give DATA or --suite, not both.")
    if len(data_paths) != 1 and needs_one_file:
        raise click.UsageError("--test and --predictions go with one DATA file.")


def _of_saved_models(
    model_paths: Sequence[str],
    data_paths: Sequence[str],
    predictions: dict[str, str],
    options: dict[str, Any],
) -> list[Case]:
    path = scored_path(data_paths, options)
    models = dict(zip(_model_names(model_paths), map(load_model, model_paths), strict=True))
    check_same_classes(models)
    # Weka's matrices go by the order of the classes, so the matrix is read once, for one model.
    matrix = matrix_for(next(iter(models.values())), options)
    stakes = options | {"benefit": matrix, "cost": None, "ratio": None}
    taken: dict[str, Any] = taken_by(bmfi.compare_models, options) | {"test": path}
    comparison = bmfi.compare_models(
        {name: under_stakes(model, stakes) for name, model in models.items()},
        predictions=predictions,
        **taken,
    )
    return [Case(stem(path), options["ratio"], comparison)]


def _model_names(paths: Sequence[str]) -> list[str]:
    """The files' names without their endings, or else enough to tell them apart."""
    names = [stem(path).removesuffix(".model") for path in paths]
    for candidates in (names, list(paths)):
        if first_repeat([*candidates, CONSTANT]) is None:
            return candidates
    return [f"{path} ({number})" for number, path in enumerate(paths, 1)]


def _failure(cases: Sequence[Case]) -> str | None:
    failures = [(case.dataset, case.comparison.failure) for case in cases]
    if len(cases) == 1:
        return failures[0][1]
    return " ".join(f"In {name}: {failure}" for name, failure in failures if failure) or None
