"""Options of the commands that read a table of runs."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Table = Annotated[Path, Argument(metavar="TABLE", help="A text table or a workbook, with a row for each run.")]
Output = Annotated[list[str], Option("--output", metavar="COLUMN", help="The column that holds the result.")]
Outputs = Annotated[
    list[str],
    Option("--output", metavar="COLUMNS", help="The result; or for a curve or field, several: a,b,c or 'p_*'."),
]
Fidelity = Annotated[
    str | None, Option("--fidelity", metavar="COLUMN", help="The column of each run's fidelity, if not 'fidelity'.")
]
Inputs = Annotated[
    list[str] | None, Option("--inputs", metavar="COLUMNS", help="Take exactly these columns as inputs: a,b,c.")
]
Ignore = Annotated[
    list[str] | None, Option("--ignore", metavar="COLUMNS", help="Leave these out, such as a second result.")
]
Categories = Annotated[
    list[str] | None, Option("--category", metavar="COLUMNS", help="Inputs whose numbers are labels, with no order.")
]
Results = Annotated[
    Path | None, Option("--results", metavar="FILE", help="Take the output from this second table, row by row.")
]
Noise = Annotated[
    str | None,
    Option(
        "--noise",
        metavar="STD",
        help="The results' standard deviation, or the column that holds it; 0 if they are exact. Learnt if not given.",
    ),
]
DecimalMark = Annotated[
    str | None, Option("--decimal", metavar="MARK", help="'.' or ',', for a file that leaves 1,234 in doubt.")
]
Seed = Annotated[int, Option("--seed", min=0, metavar="N", help="The same seed gives the same result.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON, for scripts.")]
Out = Annotated[Path | None, Option("--out", metavar="FILE", help="Write the CSV here, not to standard output.")]
