"""A saved model: one JSON document with the inputs, the data and each member's hyperparameters."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from sondage.arrays import Array
from sondage.errors import InputError, SondageError
from sondage.files import write_for_user
from sondage.gp.formulas import UnknownKernel
from sondage.gp.kinds import member_from
from sondage.gp.linalg import suitable_threads
from sondage.gp.links import Affine
from sondage.gp.member import Data
from sondage.limits import MAX_FILE_BYTES, MAX_FIT_ROWS
from sondage.space import Space
from sondage.space.packing import packed, unpacked
from sondage.surrogate.ladder import Ladder, footing_of, tiered_from
from sondage.surrogate.pool import Pool
from sondage.surrogate.progress import showing_progress

Built = TypeVar("Built")
FORMAT, VERSION = "sondage model", 1
# More rows than this are written as Base64: as text, a million take seconds and a gigabyte to read.
MOST_ROWS_AS_TEXT = 12_000
DAMAGE = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, SondageError


def write(path: str | os.PathLike[str], document: dict[str, Any]) -> None:
    content = json.dumps({"format": FORMAT, "version": VERSION, **document}, allow_nan=False).encode()
    if len(content) > MAX_FILE_BYTES:
        raise InputError(
            f"The model would take {len(content) >> 20:,} MB, and no file past {MAX_FILE_BYTES >> 20} MB is opened. "
            "Fit fewer rows or outputs."
        )
    write_for_user(path, content)


def _packed(values: Array) -> Any:
    return values.tolist() if len(values) <= MOST_ROWS_AS_TEXT else packed(values)


def _unpacked(stored: Any) -> Array:
    return np.asarray_chkfinite(unpacked(stored) if isinstance(stored, str) else stored, float)


def document_of(fields: dict[str, Any]) -> dict[str, Any]:
    """From the fields of a `Surrogate`."""
    plain = {key: fields[key] for key in ("output", "blank_rows", "excluded", "fidelities")}
    return {**plain, "inputs": list(fields["space"].state().items()), **_pool_state(fields["pool"])}


def _pool_state(pool: Pool) -> dict[str, Any]:
    noise = None if pool.data.noise is None else _packed(pool.data.noise)
    state = {
        "weights": pool.weights.tolist(),
        "members": [member.state() for member in pool.members],
        "findings": pool.findings,
        "data": {"X": _packed(pool.data.X), "y": _packed(pool.data.y), "noise": noise},
    }
    if isinstance(pool, Ladder):
        state["below"] = {"gap": pool.gap, "link": vars(pool.footing.blend.link), **_pool_state(pool.below)}
    return state


def read(path: str | os.PathLike[str], build: Callable[[dict[str, Any]], Built]) -> Built:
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
            with np.errstate(invalid="raise", divide="raise", over="raise"), showing_progress():
                return build(document)
    except UnknownKernel as error:
        raise InputError(f"{path} cannot be opened yet. {error}") from None
    except DAMAGE as error:
        raise InputError(
            f"{path} is not a saved model, or is damaged. Give a file written by save or --save."
        ) from error
    raise InputError(f"{path} has format {version}, and this sondage reads up to {VERSION}. Upgrade sondage.")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is never written")


def _pool(state: dict[str, Any], space: Space) -> Pool:
    stored = state["data"]
    y = _unpacked(stored["y"])
    X = _unpacked(stored["X"]).reshape(len(y), len(space))
    noise = None if stored["noise"] is None else _unpacked(stored["noise"]).reshape(len(y))
    weights = np.asarray_chkfinite(state["weights"], float).reshape(len(state["members"]))
    if len(y) > MAX_FIT_ROWS or (weights <= 0).any() or abs(weights.sum() - 1) > 1e-9:
        raise ValueError("rows or weights out of range")
    data, findings = Data(X, y, noise, space.categorical), dict(state.get("findings", {}))
    with suitable_threads(len(y)):
        if "below" in state:
            below, link = (
                _pool(state["below"], space),
                Affine(**{k: float(v) for k, v in state["below"]["link"].items()}),
            )
            footing, gap = footing_of(below, link), int(state["below"]["gap"])
            members = [tiered_from(each, data, footing) for each in state["members"]]
            pool: Pool = Ladder(members, weights, data, findings, below=below, footing=footing, gap=gap)
        else:
            pool = Pool([member_from(each, data) for each in state["members"]], weights, data, findings)
        trial = pool.predict(X[:1], noise=True)
        np.asarray_chkfinite([trial.std, trial.cdf(y[0]), *np.log(trial.latent_variances)])
    return pool


def fields_of(document: dict[str, Any], space: Space | None = None) -> dict[str, Any]:
    """The fields of a `Surrogate`."""
    space = space or Space.from_state(dict(document["inputs"]))
    return {
        "space": space,
        "pool": _pool(document, space),
        "output": str(document["output"]),
        "blank_rows": int(document["blank_rows"]),
        "excluded": tuple(map(str, document["excluded"])),
        "fidelities": tuple(document.get("fidelities", ())),
    }
