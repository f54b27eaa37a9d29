"""Inputs as the command line spells them, in --range and --choices."""

from collections.abc import Sequence
from dataclasses import dataclass

from sondage.errors import InputError
from sondage.names import naming
from sondage.space import Real
from sondage.space.inputs import label_key


@dataclass(frozen=True)
class Given:
    """What the options say of the inputs, by the names as they were typed."""

    ranges: dict[str, Real]
    choices: dict[str, list[str]]

    @staticmethod
    def parse(ranges: Sequence[str], choices: Sequence[str]) -> "Given":
        return Given(dict(map(_range, ranges)), dict(map(_choices, choices)))

    @property
    def labelled(self) -> list[str]:
        """The inputs that have text among their choices."""
        return [name for name, typed in self.choices.items() if any(isinstance(label_key(t), str) for t in typed)]


def _range(text: str) -> tuple[str, Real]:
    name, _, rest = text.rpartition("=")
    parts = [part.strip().lower() for part in rest.split(":")]
    try:
        low, high, *step = (float(part) for part in parts if part != "log")
        if not name.strip() or len(step) > 1:
            raise ValueError
    except ValueError:
        raise InputError(
            f"--range {text!r} is not NAME=LOW:HIGH, with :STEP or :log after it if needed. Write it like "
            "thickness=0.5:4 or ribs=2:9:1. To hold an input at one value, give --rule 'thickness = 2'."
        ) from None
    with naming(f"--range {text!r}"):
        return name, Real(low, high, "log" in parts, *step)


def _choices(text: str) -> tuple[str, list[str]]:
    name, _, rest = text.partition("=")
    labels = [label.strip() for label in rest.split(",")]
    if not name.strip() or not all(labels):
        raise InputError(f"--choices {text!r} is not NAME=A,B,C. Write it like alloy=6061,7075.")
    return name, labels
