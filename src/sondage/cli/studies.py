"""Commands that work on a study's folder."""

import typer

app = typer.Typer()
