"""Prefixes and ranges over many ordered values."""

from ldpsim.protocols.ranges.bound import long_bound
from ldpsim.protocols.ranges.trees import haar, hierarchical
from ldpsim.protocols.ranges.waves import fourier
from ldpsim.protocols.request import Method

__all__ = ["METHODS", "long_bound"]

METHODS = {"hierarchical": Method(hierarchical), "haar": Method(haar), "fourier": Method(fourier)}
