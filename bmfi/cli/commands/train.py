import shutil
from pathlib import Path
from typing import Any

import click

import bmfi
from bmfi.api.inputs import MatrixOptions, training_rows, without_roles
from bmfi.api.outputs import holds_something
from bmfi.card.model import Model
from bmfi.card.settings import CardSettings, StakeSettings
from bmfi.cli.command import check_output_file, command
from bmfi.cli.options import INPUT_FILE, OutputFile, takes
from bmfi.cli.outputs import Output, is_standard_output, write_model
from bmfi.core.findings import log_findings
from bmfi.core.messages import note
from bmfi.core.text.spelling import Spelling
from bmfi.tables.files.input import stem
from bmfi.tables.files.output import atomic_binary_output
from bmfi.tables.roles import Roles


@command(
    weka=("-t",), everyday="--class --benefit --cost --ratio --ignore --max-lines --points --output"
)
@click.argument("data_path", metavar="DATA", type=INPUT_FILE)
@click.option(
    "--output",
    "-o",
    "-d",
    "model_path",
    type=OutputFile("model"),
    metavar="MODEL",
    help="Where to save the model.  [default: loans.model.json for loans.csv]",
)
@takes(MatrixOptions, StakeSettings)
@takes(Roles, Spelling, without=["fold_column", "keep"])
@takes(CardSettings)
@takes(Output, into="output", without=["html"])
def train(
    data_path: str,
    model_path: str | None,
    output: Output,
    **options: Any,
) -> None:
    """Learn a model from DATA and save it.

    DATA is an ARFF, CSV, TSV, JSON lines or Parquet file, a workbook, a folder of Parquet parts,
    or - for standard input.

    \b
    Example:
        bmfi train loans.csv --class outcome --benefit stakes.csv
    """
    # These are imported here so that --help does not wait for them.
    from bmfi.evaluation.yardstick import training_score
    from bmfi.report.training import training_report

    previous_path = None
    if model_path is None:
        model_path = f"{stem(data_path)}.model.json"
        check_output_file(model_path, "model")
        if holds_something(model_path):
            previous_path = f"{stem(data_path)}.model.previous.json"
            check_output_file(previous_path, "model")
    data = training_rows(data_path, options)
    model = bmfi.train(data, **without_roles(options))
    report = training_report(model, model_path, *training_score(model, data), data.findings)
    if previous_path is not None:
        _keep_previous(model_path, model, previous_path)
    write_model(model, model_path)
    if is_standard_output(model_path):
        log_findings(model.findings, data.source)
    else:
        output.deliver(report)


def _keep_previous(path: str, new: Model, previous_path: str) -> None:
    """The user never typed `path`, and so may not know that a model is there."""
    from bmfi.card.saved.model_file import model_text

    if (old := Path(path).read_bytes()) != model_text(new).encode():
        with atomic_binary_output(previous_path) as file:
            file.write(old)
        shutil.copymode(path, previous_path)
        note(f"The earlier {path} is kept as {previous_path}.")
