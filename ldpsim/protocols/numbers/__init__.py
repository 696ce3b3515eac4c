"""Means of bounded numbers."""

from ldpsim.protocols.numbers.design import mean_bound, rounding

__all__ = ["mean_bound", "rounding"]
