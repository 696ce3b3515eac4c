"""Frequencies and heavy hitters over an open vocabulary."""

from ldpsim.protocols.request import Method
from ldpsim.protocols.strings.heavy import HeavyHitters, Hitters, heavy_hitters
from ldpsim.protocols.strings.sketch import frequency_bound, sketch

__all__ = ["METHODS", "HeavyHitters", "Hitters", "frequency_bound", "heavy_hitters"]

METHODS = {"sketch": Method(sketch)}
