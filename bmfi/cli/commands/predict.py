from functools import partial
from typing import Any

import click

from bmfi.api.inputs import NEW_ROW_ROLES, MatrixOptions, under_stakes
from bmfi.card.saved.model_file import load_model
from bmfi.card.settings import StakeSettings
from bmfi.cli.command import command
from bmfi.cli.options import INPUT_FILE, OutputFile, choice, takes
from bmfi.cli.outputs import Output, output_option, output_to
from bmfi.core.text.spelling import Spelling
from bmfi.feed.predict import decided_batches
from bmfi.report.predictions import OutputColumns, draw_rows
from bmfi.tables.open import open_table
from bmfi.tables.roles import ColumnFinder, Roles
from bmfi.tables.writing.rows import ROW_FORMATS, check_format, write_rows


@command(weka=("-l", "-T"), everyday="--output --keep --scores --reasons --limit")
@click.argument("model_path", metavar="MODEL", type=INPUT_FILE)
@click.argument("data_path", metavar="DATA", type=INPUT_FILE)
@output_option(OutputFile("decisions"))
@click.option(
    "--scores",
    is_flag=True,
    help="Add probabilities, expected benefits, any points and the unfamiliar columns.",
)
@click.option(
    "--reasons",
    metavar="N",
    type=click.IntRange(0, 100),
    default=0,
    help="Add each row's N strongest reasons, as sentences.",
)
@click.option(
    "--keep",
    metavar="COLUMNS",
    multiple=True,
    help="Copy these columns to the output; 1-last for all.",
)
@click.option(
    "--format",
    "output_format",
    type=choice(*ROW_FORMATS, "table"),
    metavar="FORM",
    help=f"The output's form: {', '.join(ROW_FORMATS)} or table.  "
    "[default: by the ending of --output, or csv]",
)
@takes(MatrixOptions, StakeSettings)
@takes(Roles, only=NEW_ROW_ROLES)
@takes(Spelling)
@takes(Output, into="output", only=["verbatim"])
def predict(
    model_path: str,
    data_path: str,
    output_path: str | None,
    scores: bool,
    reasons: int,
    keep: tuple[str, ...],
    output_format: str | None,
    output: Output,
    **options: Any,
) -> None:
    """Decide on each row of DATA.

    Writes one row for each row read, in order. Columns are matched by name, and no class column
    is needed. A new matrix, priors, limits or budgets take the place of the model's.

    \b
    Example:
        bmfi predict loans.model.json new.csv --keep id --reasons 3
    """
    check_format(output_path, output_format)
    model = under_stakes(load_model(model_path), options)
    with open_table(data_path, Spelling.among(options)) as source:
        kept = ColumnFinder(source).several(keep, "--keep")
        layout = OutputColumns.of(model, source, kept, scores, reasons)
        trust = options.get("trust", ())
        decided = decided_batches(model, source, kept, with_features=reasons > 0, trust=trust)
        batches = layout.batches(decided)
        write = partial(write_rows, output_format=output_format, verbatim=output.verbatim)
        if output_format == "table":
            with output_to(output_path) as file:
                draw_rows(file, list(layout.types), batches)
        elif output_path is None or output_path == "-":
            with output_to(None) as file:
                write(file, layout.types, batches)
        else:
            write(output_path, layout.types, batches)
