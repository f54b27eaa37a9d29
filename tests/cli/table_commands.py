"""Running the commands that work on tables, in this process, and tables to run them on."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from sondage.cli import main

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="needs ../shared/data")


@dataclass
class Printed:
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def table(self):
        return pd.read_csv(io.StringIO(self.out))


def sondage(*words, code=0):
    with (
        patch("sys.argv", ["sondage", *map(str, words)]),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as err,
        pytest.raises(SystemExit) as stop,
    ):
        main()
    assert stop.value.code == code, err.getvalue()
    return Printed(out.getvalue(), err.getvalue())


def refusal(*words):
    printed = sondage(*words, code=2)
    assert not printed.out
    return printed.err.splitlines()[-1]


def response(a, b):
    return np.sin(3 * a) + 0.1 * b


def smooth_runs(count=14):
    """Inputs a from 0 to 1 and b from 10.5 to 19.5, and the result y."""
    a = np.linspace(0, 1, count).round(3)
    b = np.random.default_rng(1).permutation(np.linspace(10.5, 19.5, count)).round(3)
    return pd.DataFrame({"a": a, "b": b, "y": response(a, b)})


def saved(table, folder, name="runs.csv"):
    """The first run is on line 2."""
    pd.DataFrame(table).to_csv(folder / name, index=False)
    return folder / name
