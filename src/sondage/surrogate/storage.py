"""A saved model: one JSON document with the inputs, the data and each member's hyperparameters."""

import json
import os
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from sondage.errors import InputError, SondageError
from sondage.files import write_for_user
from sondage.gp.kinds import member_from
from sondage.gp.linalg import suitable_threads
from sondage.gp.member import Data
from sondage.limits import MAX_FILE_BYTES, MAX_FIT_ROWS
from sondage.space import Space
from sondage.surrogate.pool import Pool

FORMAT, VERSION = "sondage model", 1
DAMAGE = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, SondageError


def write(path: str | os.PathLike[str], fields: dict[str, Any]) -> None:
    pool: Pool = fields["pool"]
    noise = None if pool.data.noise is None else pool.data.noise.tolist()
    document = {
        "format": FORMAT,
        "version": VERSION,
        "output": fields["output"],
        "inputs": list(fields["space"].state().items()),
        "blank_rows": fields["blank_rows"],
        "excluded": fields["excluded"],
        "weights": pool.weights.tolist(),
        "members": [member.state() for member in pool.members],
        "data": {"X": pool.data.X.tolist(), "y": pool.data.y.tolist(), "noise": noise},
    }
    write_for_user(path, json.dumps(document, allow_nan=False).encode())


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The fields of a `Surrogate`."""
    try:
        file = Path(path).expanduser()
        if file.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than {MAX_FILE_BYTES >> 20} MB, so it is not a saved model.")
        content = file.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot open the model {path}: {error.strerror}. Check the path.") from None
    try:
        document = json.loads(content, parse_constant=_refuse)
        version = {FORMAT: int(document["version"])}[document["format"]]
        if version <= VERSION:
            with np.errstate(invalid="raise", divide="raise", over="raise"):
                return _fields(document)
    except DAMAGE as error:
        raise InputError(
            f"{path} is not a saved model, or is damaged. Give a file written by save or --save."
        ) from error
    raise InputError(f"{path} has format {version}, and this sondage reads up to {VERSION}. Upgrade sondage.")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is never written")


def _fields(document: dict[str, Any]) -> dict[str, Any]:
    space, stored = Space.from_state(dict(document["inputs"])), document["data"]
    y = np.asarray_chkfinite(stored["y"], float)
    X = np.asarray_chkfinite(stored["X"], float).reshape(len(y), len(space))
    noise = None if stored["noise"] is None else np.asarray_chkfinite(stored["noise"], float).reshape(len(y))
    weights = np.asarray_chkfinite(document["weights"], float).reshape(len(document["members"]))
    if len(y) > MAX_FIT_ROWS or (weights <= 0).any() or abs(weights.sum() - 1) > 1e-9:
        raise ValueError("rows or weights out of range")
    data = Data(X, y, noise, space.categorical)
    with suitable_threads(len(y)):
        pool = Pool([member_from(state, data) for state in document["members"]], weights, data)
        trial = pool.predict(X[:1], noise=True)
        np.asarray_chkfinite([trial.std, trial.cdf(y[0]), *np.log(trial.latent_variances)])
    blank, excluded = int(document["blank_rows"]), tuple(map(str, document["excluded"]))
    return {
        "space": space,
        "pool": pool,
        "output": str(document["output"]),
        "blank_rows": blank,
        "excluded": excluded,
    }
