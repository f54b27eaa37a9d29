"""Dakota's parameters and results files, in the standard format, so that its drivers run unchanged."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

PARAMETERS = "params.in"
RESULTS = "results.out"


def responses(outputs: Mapping[str, Any]) -> list[str]:
    """The outputs that the results file holds, in order."""
    return [name for name, output in outputs.items() if not (output["pattern"] or output["key"])]


def parameters(run_id: int, inputs: Mapping[str, object], names: Sequence[str]) -> str:
    """A parameters file that asks for the values of the responses `names`, and for no derivatives."""
    continuous = [(n, name) for n, (name, x) in enumerate(inputs.items(), 1) if isinstance(x, float)]
    rows = [
        (len(inputs), "variables"),
        *((f"{x:.16e}" if isinstance(x, float) else x, name) for name, x in inputs.items()),
        (len(names), "functions"),
        *((1, f"ASV_{n}:{name}") for n, name in enumerate(names, 1)),
        (len(continuous), "derivative_variables"),
        *((position, f"DVV_{n}:{name}") for n, (position, name) in enumerate(continuous, 1)),
        (0, "analysis_components"),
        (run_id, "eval_id"),
    ]
    return "".join(f"{value!s:>43} {tag}\n" for value, tag in rows)


def results(text: str, names: Sequence[str]) -> dict[str, str]:
    """Each response's number as written: by label where all are labelled with `names`, else by order."""
    if text.lstrip().lower().startswith("fail"):
        raise ValueError(f"the driver reported a failure in {RESULTS}.")
    words = text.partition("[")[0].split()  # Gradients and Hessians follow the values, in brackets.
    labelled = dict(zip(words[1::2], words[::2], strict=False))
    if labelled.keys() >= set(names):
        return labelled
    values = [word for word in words if re.match(r"[-+]?(\.?\d|(nan|inf|infinity)$)", word, re.IGNORECASE)]
    if len(values) != len(names):
        raise ValueError(f"{RESULTS} has {len(values)} values, but {len(names)} were asked for.")
    return dict(zip(names, values, strict=True))
