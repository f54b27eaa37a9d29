"""`sd.write_report`."""

import base64
import hashlib
import os
import warnings
from datetime import date
from importlib.resources import files
from pathlib import Path

import matplotlib.style

from sondage.errors import InputError
from sondage.files import write_for_user
from sondage.gp.linalg import suitable_threads
from sondage.report.models import report_on_model
from sondage.report.parts import templates
from sondage.report.studies import report_on_study
from sondage.study.study import Study
from sondage.surrogate.fields import FieldSurrogate
from sondage.surrogate.model import Surrogate

# Text stays text in a figure, so that the reader's fonts draw any alphabet. The salt makes ids repeatable,
# and a fixed place for titles spares measuring the axes.
STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sondage",
    "font.size": 9.5,
    "axes.titley": 1.0,
    "axes.formatter.limits": (-4, 6),
}


def write_report(
    subject: Study | Surrogate | FieldSurrogate, path: str | os.PathLike[str], *, title: str | None = None
) -> Path:
    """Write one HTML file on a study or a model, which needs no network, and return its path. It lists every run."""
    if not isinstance(subject, Study | Surrogate | FieldSurrogate):
        raise InputError(
            f"A report is on a study or a model, not a {type(subject).__name__}. "
            "Give what sd.Study, sd.Study.open, sd.fit or sd.load returns."
        )
    file = Path(path).expanduser()
    # This also keeps a slip of the hand from replacing a journal or a table.
    if file.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} does not name a web page. End it with .html.")
    if not file.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {file.parent}. Make it, or choose another.")
    if isinstance(subject, Study):
        with subject.core.journal.reading() as ledger:
            rows = ledger.counted
    else:
        rows = subject.rows
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings(), suitable_threads(rows):
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        report = report_on_study(subject, title) if isinstance(subject, Study) else report_on_model(subject, title)
    script = (files("sondage.report") / "templates" / "sort.js").read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = templates().get_template("report.html").render(report=report, script=script, digest=digest, day=date.today())
    write_for_user(file, page.encode(errors="replace"))
    return file
