"""The tables of inputs, runs, members, answers and versions."""

import platform
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from sondage.goals.goal import Answer
from sondage.goals.optimise import Front
from sondage.report.parts import Table
from sondage.space import Real, Space
from sondage.space.wording import describe
from sondage.surrogate.model import Surrogate
from sondage.surrogate.sensitivity import Sensitivity
from sondage.surrogate.validation import Validation

# A browser still opens and sorts this many in a few seconds.
MOST_CELLS = 200_000
LIBRARIES = ("sondage", "numpy", "scipy")
Columns = list[tuple[str, Sequence[Any]]]


def with_unit(name: str, units: Mapping[str, str]) -> str:
    return f"{name} ({units[name]})" if units.get(name) else name


def inputs(space: Space, units: Mapping[str, str] | None = None) -> Table:
    names = [with_unit(name, units or {}) for name in space.names]
    return Table.of({"input": names, "values": list(map(describe, space.inputs.values()))})


def _rounded(values: Sequence[float], digits: int) -> list[float]:
    return [float(f"{value:.{digits}g}") for value in values]


def _figures(checks: Sequence[Validation | None]) -> dict[str, list[float]]:
    q2, rmse, inside = zip(*((c.q2, c.rmse, c.coverage) if c else [np.nan] * 3 for c in checks), strict=True)
    return {"Q²": _rounded(q2, 5), "RMSE": _rounded(rmse, 3), "% inside 95% intervals": _percent(inside)}


def _percent(shares: Any) -> list[float]:
    return [round(100 * float(share), 1) for share in shares]


def members(model: Surrogate, check: Validation | None = None) -> Table:
    weights = model.weights
    figures = _figures([check.members.get(name) for name in weights]) if check else {}
    return Table.of({"member": list(weights), "weight, %": _percent(weights.values()), **figures})


def outputs(checks: Mapping[str, Validation]) -> Table:
    return Table.of({"output": list(checks), **_figures(list(checks.values()))})


def indices(found: Sensitivity) -> Table:
    names = sorted(found.total, key=lambda name: -found.total[name])
    columns: Columns = [("input", names)]
    for words, values, ends in (
        ("alone", found.first, found.first_interval),
        ("in all", found.total, found.total_interval),
    ):
        columns.append((f"{words}, %", _percent(values[name] for name in names)))
        columns.append(("95% interval", ["{} to {}".format(*_percent(ends[name])) for name in names]))
    return Table.of(columns)


def answer_parts(answer: Answer) -> list[str | Table]:
    """The answer's sentences, with a real table where they lay one out in text."""
    if not isinstance(answer, Front) or not answer.designs:
        return list(answer.sentences())
    front = Table.of({name: [design[name] for design in answer.designs] for name in answer.designs[0]})
    return [front if "\n" in sentence else sentence for sentence in answer.sentences()]


def runs(columns: Columns, count: int) -> Table:
    most = MOST_CELLS // len(columns)
    caption = f"Only the last {most:,} of the {count:,} runs are listed." * (len(columns[0][1]) > most)
    return Table.of([(name, values[-most:]) for name, values in columns], caption)


def columns_of_model(space: Space, models: Sequence[Surrogate]) -> Columns:
    """The rows that were fitted. A model keeps neither their ids nor their order, so they are sorted by input."""
    rows: dict[tuple[Any, ...], dict[str, float]] = {}
    for model in models:
        for depth in model.pool.depths:
            data, seen = model.pool.level(depth).data, Counter[tuple[float, ...]]()
            data = data.take(np.lexsort([data.y, *data.X.T[::-1]])[-(MOST_CELLS // len(space)) - 1 :])
            for x, y in zip(map(tuple, data.X.tolist()), data.y.tolist(), strict=True):
                seen[x] += 1
                rows.setdefault((depth, x, seen[x]), {})[model.output] = y
    keys, labels = sorted(rows), models[0].fidelities
    return [
        *([("fidelity", [labels[-1 - key[0]] for key in keys])] if labels else []),
        *columns_of_points(space, np.array([key[1] for key in keys])),
        *((model.output, [rows[key].get(model.output) for key in keys]) for model in models),
    ]


def columns_of_points(space: Space, X: Any) -> Columns:
    # Decoding would move runs that lie off today's bounds or steps.
    return [
        (name, (kind.unrounded(column) if isinstance(kind, Real) else kind.decode(column)).tolist())
        for (name, kind), column in zip(space.inputs.items(), X.T, strict=True)
    ]


def versions() -> str:
    return ", ".join([*(f"{name} {version(name)}" for name in LIBRARIES), f"Python {platform.python_version()}"])
