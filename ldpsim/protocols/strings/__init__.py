"""Frequencies over an open vocabulary. The module `heavy` builds on whole protocols."""

from ldpsim.protocols.request import Method
from ldpsim.protocols.strings.sketch import frequency_bound, sketch

__all__ = ["METHODS", "frequency_bound"]

METHODS = {"sketch": Method(sketch)}
