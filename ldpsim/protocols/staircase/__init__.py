"""Finite channels, optimised for a workload. docs/channel-design.md describes the method."""

from ldpsim.protocols.staircase.design import VERSION, Staircase, design_staircase, probabilities

__all__ = ["VERSION", "Staircase", "design_staircase", "probabilities"]
