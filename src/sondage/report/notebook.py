"""Objects as small tables in a notebook. Nothing is fitted to show one."""

from typing import Any

from sondage.goals.goal import Answer
from sondage.report import tables
from sondage.report.parts import Table, templates
from sondage.surrogate.model import Surrogate
from sondage.surrogate.sensitivity import Sensitivity

LAST_RUNS, MOST_COLUMNS = 8, 20


def _parts(shown: Any) -> list[str | Table]:
    if isinstance(shown, Sensitivity):
        return ["Shares of the output's variance.", tables.indices(shown)]
    if isinstance(shown, Answer):
        return [*tables.answer_parts(shown), *[f"Stopped: {shown.stopped}."] * bool(shown.stopped)]
    if isinstance(shown, Surrogate):
        words = [line for line in repr(shown).splitlines() if not line.startswith(" ")]
        return [*words, tables.members(shown), tables.inputs(shown.space)]
    runs = shown.runs
    last = {name: values.tolist() for name, values in runs.iloc[-LAST_RUNS:, :MOST_COLUMNS].items()}
    caption = f"The last {LAST_RUNS} runs. All are in .runs, and .status() has the answer." * (len(runs) > LAST_RUNS)
    return [repr(shown)[1:-1], *[Table.of(last, caption)] * bool(len(runs))]


def as_html(shown: Any) -> str:
    """A study, a model, its Sobol indices or a goal's answer."""
    return templates().get_template("notebook.html").render(items=_parts(shown))
