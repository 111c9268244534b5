import math
import sys
from typing import Any

import click

from bmfi.api.inputs import training_rows
from bmfi.cli.command import check_output_file, command
from bmfi.cli.options import INPUT_FILE, OutputFile, takes
from bmfi.cli.outputs import Output, is_standard_output, output_option, write_table
from bmfi.cli.stderr import say
from bmfi.core.dataset import Dataset
from bmfi.core.errors import MatrixError
from bmfi.core.messages import listed, note, option, quoted
from bmfi.core.names import Names
from bmfi.core.text.numbers import reads_both_ways
from bmfi.core.text.spelling import Spelling
from bmfi.stakes.matrix import BenefitMatrix
from bmfi.tables.files.input import stem
from bmfi.tables.roles import Roles

Amount = float | str  # An amount is a number or a formula.
_MOST_CLASSES_IN_PAIRS = 4  # With more, all the mistakes about one class get one question.
_MOST_CLASSES_ASKED = 12


@command(weka=("-t",), everyday="--class --output")
@click.argument("data_path", metavar="DATA", type=INPUT_FILE)
@output_option(OutputFile("matrix"), "loans.stakes.csv for loans.csv; in a pipe, standard output")
@takes(Output, into="output", only=["verbatim"])
@takes(Roles, Spelling, without=["fold_column", "keep"])
def matrix(data_path: str, output_path: str | None, output: Output, **options: Any) -> None:
    """Ask what each outcome is worth, and write that as a matrix.

    In a pipe, or with very many classes, it asks nothing and writes a template to fill in.

    \b
    Example:
        bmfi matrix loans.csv --class outcome -o stakes.csv
    """
    from bmfi.stakes.matrix_file import template

    data = training_rows(data_path, options)
    header, *rows = template(data.classes)
    # In a workbook, the amounts should be numbers that can be added up, not text.
    cells: list[list[Any]] = [[name, *map(int, amounts)] for name, *amounts in rows]
    on_terminal = sys.stdin.isatty() and sys.stdout.isatty() and data_path != "-"
    if not on_terminal or len(data.classes) > _MOST_CLASSES_ASKED:
        write_table(output_path, [header, *cells], output.verbatim)
        note(
            "Each row is a prediction and each column an actual class. Put in what each outcome "
            "earns, with losses below 0, and pass the file with --benefit."
        )
        return
    if output_path is None:
        output_path = f"{stem(data_path)}.stakes.csv"
        check_output_file(output_path, "matrix")
    say(f"The class is {quoted(data.target.name)}: {listed(data.classes, _MOST_CLASSES_ASKED)}.")
    say("Say what one row earns in each case, in any one unit. A loss is below 0.")
    say("Type a number, or a formula of the columns such as -0.6 * amount.")
    by_class = [_worth_of_class(actual, data) for actual in data.classes]
    cells = [[action, *(worth[action] for worth in by_class)] for action in data.classes]
    write_table(output_path, [header, *cells], output.verbatim)
    if not is_standard_output(output_path):
        say("")
        say(f"Wrote {output_path}. Give it to evaluate and train: {option('benefit', output_path)}")


def _worth_of_class(actual: str, data: Dataset) -> dict[str, Amount]:
    """What each prediction earns on a row of this class."""
    others = [label for label in data.classes if label != actual]
    while True:
        say("")
        say(f"A row is really {quoted(actual)}. What does it earn")
        right = _asked(f"if you rightly treat it as {quoted(actual)}", 1, data)
        if len(data.classes) <= _MOST_CLASSES_IN_PAIRS:
            wrong = [_asked(f"if you take it for {quoted(label)}", 0, data) for label in others]
        else:
            wrong = [_asked("if you take it for any other class", 0, data)] * len(others)
        numbers = [amount for amount in wrong if not isinstance(amount, str)]
        mistake_pays = not isinstance(right, str) and max(numbers, default=right) > right
        doubt = "So a mistake earns more than being right, though a loss is below 0. Is that so?"
        if not mistake_pays or click.confirm(doubt, err=True):
            return {actual: right, **dict(zip(others, wrong, strict=True))}


def _asked(question: str, default: int, data: Dataset) -> Amount:
    return click.prompt(
        f"  {question}?",
        default=str(default),
        prompt_suffix=" ",
        value_proc=lambda text: _amount(text.strip().removeprefix("="), data),
        err=True,
    )


def _amount(text: str, data: Dataset) -> Amount:
    """What was typed, if a matrix file can hold it. Click asks again after a `BadParameter`."""
    if "," in text and "(" not in text:
        raise click.BadParameter("Write numbers without commas, such as 1500 or 2.5.")
    try:
        columns = BenefitMatrix.of([[text, 0], [0, 0]], ["a", "b"]).columns
    except MatrixError as error:
        raise click.BadParameter(str(error)) from None
    amounts = Names([column.name for column in data.table.columns if column.kind != "nominal"])
    for name in columns:
        if amounts.find(name) is None:
            advice = amounts.advice(name) if amounts.names else "Type a number."
            raise click.BadParameter(f"No column of numbers is named {quoted(name)}. {advice}")
    try:
        number = float(text)
    except ValueError:
        # A spreadsheet would run a cell that starts with a sign.
        return f"({text})" if text.startswith(("-", "+")) else text
    if reads_both_ways(text) or not math.isfinite(number):
        raise click.BadParameter(f"That reads two ways. Leave out the point, or write {text}0.")
    return int(number) if number.is_integer() else number
