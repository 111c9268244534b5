"""The `bmfi` command: finds the subcommand, and turns errors into messages and exit codes."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import click

from bmfi import __version__
from bmfi.cli.options import as_flag
from bmfi.cli.stderr import discard_writes, messages_shown, say
from bmfi.core.errors import BmfiError, CheckFailed
from bmfi.core.messages import options_spelled_by

# In the order of the work. With the summaries here, `bmfi --help` has to import no command.
COMMANDS = {
    "inspect": "Look at a table before training: its columns, and its traps.",
    "matrix": "Ask what each outcome is worth, and write that as a matrix.",
    "evaluate": "Measure what a model earns on rows it has not seen.",
    "compare": "Compare methods, or saved models, on the same rows.",
    "train": "Learn a model and save it.",
    "show": "Print a model's card: its lines, counts and votes.",
    "report": "Write the document that gets a model signed off.",
    "predict": "Decide on each row.",
    "explain": "Show the votes behind one decision, and what would change it.",
    "export": "Write a model as one SQL query, or its bins to edit.",
    "monitor": "Compare new rows with those that a model was trained on.",
    "update": "Save a model under new stakes, or recalibrated.",
}
BAD_INPUT, CHECK_FAILED, INTERRUPTED = 1, 3, 130
_NO_MEMORY = "There is not enough memory. Use fewer rows, columns or --jobs, or a larger machine."
# Under a cap on memory, loading a library or starting a thread may be the first thing to fail.
_SIGNS_OF_NO_MEMORY = ("failed to map segment", "can't start new thread")


class _Commands(click.Group):
    """Imports only the command that is run, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        return getattr(import_module(f"bmfi.cli.commands.{name}"), name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _errors_shown(ctx):  # Help and the version are written here.
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _errors_shown(ctx), messages_shown(), options_spelled_by(as_flag):
            super().invoke(ctx)
            sys.stdout.flush()


@contextmanager
def _errors_shown(ctx: click.Context) -> Iterator[None]:
    try:
        yield
        return
    except CheckFailed as failure:
        say(f"Failed: {failure}")
        ctx.exit(CHECK_FAILED)
    except BmfiError as error:
        message = str(error)
    except MemoryError:
        message = _NO_MEMORY
    except (ImportError, RuntimeError) as error:
        if not any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY):
            raise
        message = f"{_NO_MEMORY} The system said: {error}."
    except KeyboardInterrupt:
        ctx.exit(INTERRUPTED)
    except OSError as error:
        discard_writes(sys.stdout)
        if _is_closed_pipe(error):  # The reader has had enough, as `head` does.
            ctx.exit()
        message = _system_message(error)
    say(f"Error: {message}")
    ctx.exit(BAD_INPUT)


def _is_closed_pipe(error: OSError) -> bool:
    # Windows reports a write to a closed pipe as an invalid argument.
    on_windows = sys.platform == "win32" and error.errno == errno.EINVAL and not error.filename
    return on_windows or isinstance(error, BrokenPipeError)


def _system_message(error: OSError) -> str:
    if error.errno == errno.ENOMEM:
        return _NO_MEMORY
    message = f"{error.filename or 'Reading or writing failed'}: {error.strerror or error}."
    if error.errno == errno.ENOSPC:
        message += " Free some space, or write to another disk; TMPDIR places temporary files."
    return message


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="bmfi")
def bmfi() -> None:
    """Learn the decisions that earn most, as a scorecard that you can read.

    \b
    Example:
        bmfi matrix loans.csv --class outcome -o stakes.csv
        bmfi evaluate loans.csv --class outcome --benefit stakes.csv
        bmfi train loans.csv --class outcome --benefit stakes.csv
        bmfi predict loans.model.json new.csv -o decisions.csv
    """
