"""Means of bounded numbers."""

from ldpsim.protocols.numbers.design import mean_bound, rounding
from ldpsim.protocols.request import Method

__all__ = ["METHODS", "mean_bound"]

METHODS = {"rounding": Method(rounding)}
