"""`sondage report`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from sondage.errors import InputError

app = typer.Typer()


@app.command()
def report(
    source: Annotated[Path, Argument(metavar="DIR|MODEL", help="A study's folder, or a saved model.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="By default report.html in the folder, or the model's name with .html."),
    ] = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The heading.")] = None,
) -> None:
    """Write the answer, the trust in it and the figures as one HTML file."""
    source = source.expanduser()
    if source.name in ("study.toml", "journal.jsonl"):
        source = source.parent
    if source.suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls", ".ods") and source.is_file():
        raise InputError(f"{source} is a table. Fit it first, with sondage fit --save MODEL, and report on that model.")
    if not source.exists():
        raise InputError(f"There is no {source}. Give a study's folder, or a model that sondage fit --save wrote.")
    import sondage as sd

    subject = sd.load(source) if source.is_file() else sd.Study.open(source)
    default = source.with_suffix(".html") if source.is_file() else source / "report.html"
    if (out or default).expanduser().resolve() == source.resolve():
        raise InputError(f"The report would replace {source}. Name another file with --out.")
    print(f"Wrote {sd.write_report(subject, out or default, title=title)}.")
