"""The core works without what only POSIX has, and without the extras."""

import subprocess
import sys

# Libraries choose their own way for each system, so they are loaded first, and filelock keeps its own lock.
SCRIPT = """
import os, signal, sys
import filelock, jinja2, loky, matplotlib.figure, pandas, psutil, pydantic, rich.console, scipy.stats, typer

for name in "fcntl grp posix pty pwd resource termios tty distributed gest_api jax optax sklearn".split():
    sys.modules[name] = None
for name in (
    "chown fdatasync fork forkpty getegid getgid getloadavg getpgid getsid getuid killpg lockf mkfifo "
    "nice pread pwrite sched_getaffinity setpgid setsid statvfs symlink sysconf uname wait wait4 O_DIRECTORY"
).split():
    if hasattr(os, name):
        delattr(os, name)
for name in "SIGALRM SIGCHLD SIGHUP SIGKILL SIGPIPE SIGQUIT SIGUSR1 alarm pthread_sigmask setitimer".split():
    if hasattr(signal, name):
        delattr(signal, name)

import importlib, pkgutil
import sondage as sd

for module in pkgutil.walk_packages(sd.__path__, "sondage."):
    if module.name not in ("sondage.__main__", "sondage.gest", "sondage.sklearn"):
        importlib.import_module(module.name)

study = sd.Study({"x": (0, 1)}, sd.Learn("y"), path="función", pool=sd.GP())
study.run(lambda x: x**2, budget=2)
study.tell(study.ask()[0].id, 0.3)
study.model().save("model.json")
assert sd.load("model.json").rows == len(sd.Study.open("función").runs) == 3
sd.write_report(study, "report.html")
sd.plots.save(sd.plots.prior_samples(), "figure.png")
assert "matplotlib.pyplot" not in sys.modules
"""


def test_a_study_and_its_report_need_no_posix_no_extra_and_no_pyplot(tmp_path):
    # Text files must name their encoding, since the default is not UTF-8 everywhere.
    strict = ["-X", "warn_default_encoding", "-W", "always::EncodingWarning"]
    done = subprocess.run([sys.executable, *strict, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    warned = [line for line in done.stderr.splitlines() if "EncodingWarning" in line]
    assert not [line for line in warned if "sondage" in line.split("site-packages")[-1]]
    assert (tmp_path / "report.html").stat().st_size > 10_000


def test_importing_sondage_loads_no_library():
    script = "import sys, sondage; assert not {'numpy', 'pandas', 'pydantic', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
