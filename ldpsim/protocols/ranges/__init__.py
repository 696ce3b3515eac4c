"""Prefixes and ranges over many ordered values."""

from ldpsim.protocols.ranges.bound import long_bound
from ldpsim.protocols.ranges.trees import haar, hierarchical
from ldpsim.protocols.ranges.waves import fourier

__all__ = ["fourier", "haar", "hierarchical", "long_bound"]
