"""Finite channels, optimised for a workload. docs/channel-design.md describes the method."""

from ldpsim.protocols.staircase.design import Staircase, design_staircase, probabilities

__all__ = ["Staircase", "design_staircase", "probabilities"]
