"""Decoding ranges over very many ordered values, in near-linear time."""

from ldpsim.server.ranges.decoders import line_decoder
from ldpsim.server.ranges.line import Line
from ldpsim.server.ranges.trees import Haar, Hierarchy
from ldpsim.server.ranges.waves import Waves

__all__ = ["Haar", "Hierarchy", "Line", "Waves", "line_decoder"]
