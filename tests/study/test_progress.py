import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import sondage as sd
from sondage.study import progress


def simulate(x):
    return np.sin(5 * x) if x < 0.75 else np.nan


def test_a_terminal_shows_failures_and_the_answer_and_the_runs_stay_the_same(monkeypatch, capsys):
    watched, unwatched = (sd.Study({"x": (0, 1)}, sd.Minimize("y"), pool=sd.GP()) for _ in range(2))
    frames, count = [], progress._Bar.count

    def counted(bar, *figures):
        count(bar, *figures)
        with bar.console.capture() as frame:
            bar.console.print(bar._drawn())
        frames.append(frame.get())

    monkeypatch.setattr(progress._Bar, "count", counted)
    monkeypatch.setattr(progress._Bar, "seconds_between_answers", 0.0)
    monkeypatch.setattr(progress, "LOOKING_SHARE", np.inf)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    watched.run(simulate, 7)
    unwatched.run(simulate, 7, progress=False)
    pd.testing.assert_frame_equal(watched.runs, unwatched.runs)
    failed = (watched.runs.status == "failed").sum()
    assert failed
    assert re.search(rf"7/7 .* 0 running, {failed} failed.*So far: The best design has x =", frames[-1], re.S)
    assert any(re.search(r"1 running, \d failed, about 0:00:\d\d left", frame) for frame in frames)


@pytest.mark.parametrize(("now", "left"), [(60, "0:04:00"), (70, "0:03:50")])
def test_the_time_left_goes_by_this_drivers_pace(monkeypatch, now, left):
    clock = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    shown = progress._Lines(Decimal(20), "")
    shown.count(Decimal(10), 2, 0)
    clock[0] = 60
    shown.count(Decimal(12), 2, 1)
    clock[0] = now
    assert shown.state() == f"2 running, 1 failed, about {left} left"
