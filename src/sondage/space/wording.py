"""What an input may be, in words."""

from sondage.names import listing
from sondage.space.fields import Coordinate
from sondage.space.inference import Constant
from sondage.space.inputs import Choice, Integer, Real
from sondage.space.kind import Input
from sondage.space.laws import Uncertain
from sondage.space.listed import Listed


def describe(kind: Input) -> str:
    if isinstance(kind, Choice):
        return f"one of {listing(kind.options, 30)}"
    if isinstance(kind, Listed):
        return f"one of {listing(f'{value:.10g}' for value in kind.values)}"
    if isinstance(kind, Coordinate):
        return f"coordinate {kind.place + 1} of the field {kind.field} ({kind.map.method}, {kind.map.count:,} values)"
    if isinstance(kind, Real):
        grid = ", whole numbers" if isinstance(kind, Integer) else f" in steps of {kind.step:g}" if kind.step else ""
        return f"{kind.low:.10g} to {kind.high:.10g}{grid}{', log scale' * kind.log}"
    if isinstance(kind, Uncertain):
        return f"{kind!r}: mean {kind.law.mean():.6g}, std {kind.law.std():.4g}"
    return f"always {kind.value:.10g}" if isinstance(kind, Constant) else repr(kind)
