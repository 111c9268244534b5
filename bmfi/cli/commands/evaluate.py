from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import click

import bmfi
from bmfi.api.arguments import taken_by
from bmfi.api.inputs import (
    Keywords,
    MatrixOptions,
    matrix_for,
    settings_for,
    training_and_test_rows,
    under_stakes,
)
from bmfi.card.saved.model_file import load_model
from bmfi.card.settings import CardSettings, StakeSettings
from bmfi.cli.command import command
from bmfi.cli.options import INPUT_FILE, OutputFile, refuse, takes
from bmfi.cli.outputs import ValidationOutput, is_standard_output, write_model
from bmfi.core.messages import note
from bmfi.core.text.spelling import Spelling
from bmfi.evaluation.runner import all_cores
from bmfi.evaluation.validation import Validation
from bmfi.report.evaluation import evaluation_report, failure_text
from bmfi.tables.roles import Roles

# A saved model has no use for these.
FOR_TRAINING = (*CardSettings.declared(), "folds", "repeats", "holdout", "fold_column")


@command(
    weka=("-t",),
    everyday="--class --benefit --cost --ratio --ignore --group --time --max-lines --html",
)
@click.argument("data_path", metavar="[DATA]", type=INPUT_FILE, required=False)
@click.option(
    "--model",
    "-l",
    "model_path",
    type=INPUT_FILE,
    metavar="MODEL",
    help="Score this saved model on DATA.",
)
@click.option("--details", is_flag=True, help="Also show cut-offs, calibration and each fold.")
@click.option("--sizes", is_flag=True, help="Also try cards of at most 5, 10, 20 and 40 lines.")
@click.option(
    "--sweep", is_flag=True, help="Also scale the important class's stakes from 0.1 to 10 times."
)
@click.option(
    "--save",
    "-d",
    "save_path",
    type=OutputFile("model"),
    metavar="MODEL",
    help="Also train on all of DATA and save that model.",
)
@takes(MatrixOptions, StakeSettings)
@takes(Validation, Roles, Spelling)
@takes(CardSettings)
@takes(ValidationOutput, into="output")
def evaluate(
    data_path: str | None,
    model_path: str | None,
    details: bool,
    sizes: bool,
    sweep: bool,
    save_path: str | None,
    output: ValidationOutput,
    **options: Any,
) -> None:
    """Measure what a model earns on rows it has not seen.

    Cross-validates on DATA, unless --holdout, --test or --model is given. If rows belong together,
    as one customer's do, add --group. If the model will score later rows, add --time.

    \b
    Example:
        bmfi evaluate loans.csv --class outcome --benefit stakes.csv
    """
    if output.format == "csv" and [sweep, sizes, "by" in options].count(True) > 1:
        raise click.UsageError(
            "CSV holds one table, so give only one of --sweep, --sizes and --by, or use JSON."
        )
    needs_sweep = sweep or output.html is not None  # The page always has the sweep.
    if model_path is not None:
        refuse([*FOR_TRAINING, "sizes", "save_path"], "A saved model is already trained")
        path = scored_path([data_path] if data_path else [], options)
        model = under_stakes(load_model(model_path), options)
        taken: dict[str, Any] = taken_by(bmfi.evaluate_model, options) | {"test": path}
        result = bmfi.evaluate_model(model, sweep=needs_sweep, **taken)
    elif data_path is None:
        raise click.UsageError("Missing argument 'DATA'.")
    else:
        # A file may be a pipe, so each is read once for both the evaluation and the saved model.
        data, test = training_and_test_rows(data_path, options)
        matrix, settings = matrix_for(data, options), settings_for(data, options)
        split: dict[str, Any] = split_options(options) | {"test": test}
        result = bmfi.evaluate(data, matrix, settings, sweep=needs_sweep, sizes=sizes, **split)
        if save_path is not None:
            write_model(bmfi.train(data, matrix, settings), save_path)
            if not is_standard_output(save_path):
                note(f"Saved {save_path}")
    output.save({"model": result.predictions})
    output.deliver(
        evaluation_report(result if sweep else replace(result, sweep=None), details),
        for_page=evaluation_report(result, details=True),
        failure=failure_text(result) if output.fail_if_worse else None,
    )


def split_options(options: Keywords) -> dict[str, Any]:
    """The options that say how to hold rows out. Unlike the library, a command uses all cores."""
    return {"jobs": all_cores(), **Validation.keywords_in(options)}


def scored_path(data_paths: Sequence[str], options: Keywords) -> str:
    """The one file that saved models are scored on."""
    paths = [*data_paths, options["test"]] if "test" in options else data_paths
    if len(paths) != 1:
        raise click.UsageError("With --model, name the rows to score once: as DATA or with --test.")
    return paths[0]
