import multiprocessing
import os
import pickle
import shutil
import signal
from pathlib import Path

import pytest

import sondage as sd
from benchmarks.campaigns import kill_tellers
from sondage.goals import adviser
from tests.study.helpers import quick, statuses

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX processes and limits")


@pytest.fixture
def journal(tmp_path):
    study = quick(path=tmp_path)
    study.ask(3)
    study.tell(1, 0.1 + 0.2)
    study.tell(2, 2.0)
    return tmp_path / "journal.jsonl"


def test_a_write_cut_at_any_byte_loses_only_what_was_never_acknowledged(journal):
    whole = journal.read_bytes()
    start = whole.rindex(b"\n", 0, -1) + 1
    for end in range(start, len(whole)):
        journal.write_bytes(whole[:end])
        sd.Study.open(journal.parent).tell(3, 3.0)
        study = sd.Study.open(journal.parent)
        assert statuses(study) == ["done", "done" if end == len(whole) - 1 else "pending", "done"]
        assert study[1].outputs == {"y": 0.1 + 0.2}


def test_zeros_left_by_a_power_cut_are_repaired(journal):
    whole = journal.read_bytes()
    journal.write_bytes(whole + bytes(500))
    sd.Study.open(journal.parent)
    assert journal.read_bytes() == whole


@pytest.mark.parametrize(
    ("number", "damage", "message"),
    [
        (1, lambda line: line.replace(b"1", b"2"), "line 1: the journal has format 2.*Upgrade"),
        (1, lambda line: b"a,b\n", "line 1, does not begin"),
        (4, lambda line: line[:30] + b"\n", "line 4, is damaged"),
        (4, lambda line: b"\xff\x00" + line, "line 4, is damaged"),
        (4, lambda line: line.replace(b'"id": 2', b'"id": 1'), "line 4, is damaged. Run 1 comes after"),
        (6, lambda line: line.replace(b'"id": 1', b'"id": 8'), "line 6, is damaged. There is no run 8"),
        (6, lambda line: line.replace(b"result", b"exec"), "line 6, is damaged"),
        (7, lambda line: line.replace(b"2.0", b'"2.0"'), "line 7, is damaged"),
        (7, lambda line: line.replace(b"2.0", b"NaN"), "line 7, is damaged"),
    ],
)
def test_damage_is_refused_by_line_and_the_file_is_untouched(journal, number, damage, message):
    lines = journal.read_bytes().splitlines(keepends=True)
    lines[number - 1] = damage(lines[number - 1])
    journal.write_bytes(content := b"".join(lines) + b'{"event": "res')
    with pytest.raises(sd.InputError, match=message):
        sd.Study.open(journal.parent)
    assert journal.read_bytes() == content


def test_any_text_can_be_a_reason(journal):
    sd.Study.open(journal.parent).fail(3, 'µ\n"\u2028\0\udcff')
    assert sd.Study.open(journal.parent)[3].reason == 'µ\n"\u2028\0?'


def test_a_journal_replaced_under_an_open_study_is_noticed(journal):
    older = journal.read_bytes()
    study = sd.Study.open(journal.parent)
    study.tell(3, 3.0)
    journal.write_bytes(older)
    with pytest.raises(sd.SondageError, match="cut short or replaced"):
        study.ask()


@posix
def test_a_full_disk_is_explained_and_records_nothing_by_halves(journal):
    import resource

    study, before = sd.Study.open(journal.parent), journal.read_bytes()
    rows = [{"a": i / 10, "b": 0.5, "y": i} for i in range(10)]
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 400, limits[1]))
    try:
        with pytest.raises(sd.SondageError, match=r"not recorded.*Make room"):
            study.add(rows)
        assert statuses(sd.Study.open(journal.parent)) == ["done", "done", "pending"]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert journal.read_bytes() == before
    assert len(study.add(rows).added) == 10


@posix
def test_a_forked_process_and_a_pickled_copy_share_the_study(journal):
    study = sd.Study.open(journal.parent)
    child = multiprocessing.get_context("fork").Process(target=study.tell, args=(3, 3.0))
    child.start()
    child.join()
    pickle.loads(pickle.dumps(study)).withdraw(2)
    assert statuses(study) == ["done", "withdrawn", "done"]
    with pytest.raises(sd.InputError, match="Give it a folder"):
        pickle.dumps(quick())


def test_a_look_takes_up_the_last_fit_until_there_is_news(journal, monkeypatch):
    study, fits, fit_rows = sd.Study.open(journal.parent), [], adviser.fit_rows
    monkeypatch.setattr(adviser, "fit_rows", lambda *given: fits.append(given) or fit_rows(*given))
    study.status()
    expected, other = study.result(), sd.Study.open(journal.parent)
    assert (other.result(), len(fits)) == (expected, 1)
    other.tell(3, 3.0)
    assert sd.Study.open(journal.parent).model().rows == 3
    study.status()
    (journal.parent / ".sondage" / "models.json").write_text("{")
    assert sd.Study.open(journal.parent).model().rows == 3


@posix
def test_kills_among_eight_tellers_lose_nothing(tmp_path):
    found = kill_tellers(tmp_path, kills=15, tellers=8, seed=1)
    assert found.pop("acknowledged") >= 10
    assert found == {"lost": 0, "ids used twice": 0, "errors": 0}


@pytest.mark.parametrize("with_file", [True, False])
def test_a_study_of_format_1_opens_and_goes_on(tmp_path, with_file):
    folder = shutil.copytree(Path(__file__).with_name("format-1"), tmp_path / "study")
    if not with_file:
        (folder / "study.toml").unlink()
    study = sd.Study.open(folder)
    first = ["dropped", "done", "failed", "blank", "withdrawn", "cancelled", "lost"]
    assert statuses(study) == [*first, *["done"] * 10, "pending"]
    assert study[2].inputs == {"rate": 0.01, "ribs": 3, "alloy": "6061", "load": 100.0}
    assert (study[2].outputs, study[8].inputs["ribs"]) == ({"stress": 2.5, "mass": 1.0}, 4)
    study.tell(18, 3.0)
    assert [run.id for run in study.ask(2)] == [19, 20]
    assert study.model().rows == 12
