"""Commands that work on a table or a saved model, with no study."""

import typer

app = typer.Typer()
