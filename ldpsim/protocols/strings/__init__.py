"""Frequencies over an open vocabulary. The module `heavy` builds on whole protocols."""

from ldpsim.protocols.strings.sketch import frequency_bound, sketch

__all__ = ["frequency_bound", "sketch"]
