from typing import Any

import click

import bmfi
from bmfi.api.arguments import taken_by
from bmfi.api.inputs import OUTCOME_ROLES, under_stakes
from bmfi.card.saved.model_file import load_model
from bmfi.card.settings import StakeSettings
from bmfi.cli.command import command
from bmfi.cli.options import INPUT_FILE, parsed_as, takes, typed
from bmfi.cli.outputs import Output
from bmfi.core.options import Form, number
from bmfi.core.text.spelling import Spelling
from bmfi.report.monitoring import failure_text, monitoring_report
from bmfi.tables.roles import Roles


def _psi_limit(text: str) -> float:
    if (limit := number(text)) < 0:
        raise click.BadParameter("a PSI is never negative; 0.1 and 0.25 are usual")
    return limit


@command(weka=("-l", "-T"), everyday="--by --fail-above --html")
@click.argument("model_path", metavar="MODEL", type=INPUT_FILE)
@click.argument("data_path", metavar="DATA", type=INPUT_FILE)
@click.option("--by", metavar="COLUMN", help="Also compare each period or segment in this column.")
@click.option(
    "--fail-above",
    metavar="PSI",
    callback=parsed_as(Form(_psi_limit)),
    help="Exit 3 if a PSI is above this, such as 0.25, and beyond chance, or if a finding raises "
    "the alarm.",
)
@takes(StakeSettings, only=["priors"])
@takes(Roles, only=OUTCOME_ROLES)
@takes(Spelling)
@takes(Output, into="output")
def monitor(
    model_path: str,
    data_path: str,
    by: str | None,
    fail_above: float | None,
    output: Output,
    **options: Any,
) -> None:
    """Compare new rows with those that MODEL was trained on.

    It says what moved, by how much, and what that costs. DATA needs no classes; if it has the
    class column, the report adds what the decisions really earned.

    \b
    Example:
        bmfi monitor loans.model.json march.csv --fail-above 0.25 --html march.html
    """
    model = under_stakes(load_model(model_path), options)
    if options.get("target") == model.target and not typed(["target"]):
        del options["target"]  # A settings file names it for training, and new rows may lack it.
    found = bmfi.monitor(model, data_path, by=by, **taken_by(bmfi.monitor, options))
    output.deliver(
        monitoring_report(model, found),
        for_page=monitoring_report(model, found, for_page=True),
        failure=None if fail_above is None else failure_text(found, fail_above),
    )
