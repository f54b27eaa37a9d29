"""Named inputs in the user's units on one side, scaled float64 columns on the other."""

from sondage.space.inputs import Choice, Integer, Real
from sondage.space.kind import Input, Value
from sondage.space.laws import Uncertain
from sondage.space.maps import LatentMap
from sondage.space.region import Region
from sondage.space.space import Space

__all__ = ["Choice", "Input", "Integer", "LatentMap", "Real", "Region", "Space", "Uncertain", "Value"]
