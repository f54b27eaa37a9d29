"""The `sondage` command: parse, call, print. Commands import what they need when they run, so that help is quick."""

import atexit
import gc
import io
import sys

import typer

from sondage.cli import reporting, studies, surrogates
from sondage.errors import InputError, SondageError

app = typer.Typer(
    help="Which run next, and is it worth it?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(surrogates.app)
app.add_typer(studies.app)
app.add_typer(reporting.app)


def main() -> None:
    # A fifth of a short command would go on searching the libraries' objects for garbage, as they load and at the end.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected output gets the local code page, which may lack the letters of a user's labels.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except SondageError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
